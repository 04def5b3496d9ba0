//! The rows of all owners, weighed so that those of one protected unit weigh at most one together.

use std::collections::HashMap;

use priviot_error::{Code, Result, setting::MEMORY};
use priviot_learn::{
    Block, Rows,
    oblivious::{Mode, larger, masked, opaque, select, sort},
};

use crate::{Privacy, Protected};

pub struct Population<'a> {
    pub(crate) privacy: &'a Privacy,
    pub(crate) periods: Periods<'a>,
    owners: Vec<(&'a mut dyn Rows, Sizes)>,
}

/// Their starts, in order. With none, all time is one period.
#[derive(Clone, Copy)]
pub(crate) struct Periods<'a>(pub &'a [i64]);

/// How many of an owner's rows count, of each row's unit in its period. These are secrets.
enum Sizes {
    Single,
    ByDevice(HashMap<(u32, usize), f64>),
    /// In the order of the scan. Zero for a row with no unit.
    ByRow(Vec<f64>),
}

impl Periods<'_> {
    pub fn count(self) -> usize {
        self.0.len().max(1)
    }

    pub fn of(self, time: i64) -> usize {
        self.0.partition_point(|start| *start <= time).saturating_sub(1)
    }
}

impl<'a> Population<'a> {
    /// Of a row while it is sorted by its unit, or of a device in a period.
    pub const ENTRY_BYTES: usize = 48;

    /// A protected column is at `unit_place` in the blocks. Units of two owners are never the same.
    /// Each owner has made sure of `entries_max` before it joined, since a failure here would tell.
    pub fn new(
        privacy: &'a Privacy,
        owners: Vec<&'a mut dyn Rows>,
        unit_place: usize,
        period_starts: &'a [i64],
        entries_max: usize,
    ) -> Result<Self> {
        let periods = Periods(period_starts);
        let mut weighed = Vec::new();
        for rows in owners {
            let sizes = match privacy.protects {
                Protected::Row => Sizes::Single,
                Protected::Device => by_device(rows, periods, entries_max)?,
                Protected::Column(_) => by_column(rows, unit_place, periods, entries_max)?,
            };
            weighed.push((rows, sizes));
        }
        Ok(Self { privacy, periods, owners: weighed })
    }

    pub(crate) fn rows_per_unit(&self) -> f64 {
        self.privacy.rows_per_unit(self.periods.count())
    }

    /// Shows each block with the weights of its rows. A row that does not count weighs nothing.
    pub(crate) fn scan(&mut self, mut visit: impl FnMut(&Block, &[f64]) + Send) -> Result<()> {
        let periods = self.periods;
        let max_rows = f64::from(self.privacy.max_rows);
        let full_weight = 1.0 / self.rows_per_unit();
        for (rows, sizes) in &mut self.owners {
            let mut first_row = 0;
            rows.scan(&mut |blocks| {
                for block in blocks {
                    let weight = |row: usize| {
                        // A scan that shows other rows than the first fails at its end.
                        let size = match sizes {
                            Sizes::Single => 1.0,
                            Sizes::ByDevice(sizes) => {
                                let unit = (block.device[row], periods.of(block.time[row]));
                                sizes.get(&unit).copied().unwrap_or(0.0)
                            }
                            Sizes::ByRow(sizes) => {
                                sizes.get(first_row + row).copied().unwrap_or(0.0)
                            }
                        };
                        let weight = full_weight * max_rows / larger(size, max_rows);
                        masked(block.keep[row] & opaque(size > 0.0), weight)
                    };
                    visit(block, &Vec::from_iter((0..block.rows).map(weight)));
                    first_row += block.rows;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

fn require_room(entries: usize, entries_max: usize) -> Result<()> {
    if entries <= entries_max {
        return Ok(());
    }
    Err(Code::Limit.error(
        "the protected units do not fit in the job's memory",
        format!("make the job again with more {MEMORY}"),
    ))
}

fn by_device(rows: &mut dyn Rows, periods: Periods<'_>, entries_max: usize) -> Result<Sizes> {
    let mut sizes = HashMap::new();
    rows.scan(&mut |blocks| {
        for block in blocks {
            for row in 0..block.rows {
                let unit = (block.device[row], periods.of(block.time[row]));
                *sizes.entry(unit).or_default() += masked(block.keep[row], 1.0);
            }
        }
        require_room(sizes.len(), entries_max)
    })?;
    Ok(Sizes::ByDevice(sizes))
}

/// The column's values are secrets, so the rows are sorted by them, counted, and sorted back.
fn by_column(
    rows: &mut dyn Rows,
    place: usize,
    periods: Periods<'_>,
    entries_max: usize,
) -> Result<Sizes> {
    let [mut units, mut times, mut counted] = [const { Vec::new() }; 3];
    rows.scan(&mut |blocks| {
        for block in blocks {
            require_room(units.len() + block.rows, entries_max)?;
            for (row, &unit) in block.columns[place][..block.rows].iter().enumerate() {
                let counts = block.keep[row] & opaque(!unit.is_nan());
                units.push(masked(counts, unit));
                times.push(periods.of(block.time[row]) as f64);
                counted.push(masked(counts, 1.0));
            }
        }
        Ok(())
    })?;
    let mut places = Vec::from_iter((0..units.len()).map(|place| place as f64));
    sort(Mode::Oblivious, [&mut units, &mut times, &mut places, &mut counted]);

    let continues =
        |row: usize| opaque(units[row] == units[row - 1]) & opaque(times[row] == times[row - 1]);
    let mut sizes = counted.clone();
    for row in 1..sizes.len() {
        sizes[row] += masked(continues(row), sizes[row - 1]);
    }
    for row in (1..sizes.len()).rev() {
        sizes[row - 1] = select(continues(row), sizes[row], sizes[row - 1]);
    }
    sizes.iter_mut().zip(&counted).for_each(|(size, counts)| *size *= counts);
    sort(Mode::Oblivious, [&mut places, &mut sizes]);
    Ok(Sizes::ByRow(sizes))
}
