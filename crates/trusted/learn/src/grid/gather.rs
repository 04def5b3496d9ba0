//! The one scan of the readings. Only periods near a reading take memory, so a stray date costs
//! a page, however far off it is.

use std::collections::BTreeMap;

use priviot_error::{
    Code, Result,
    setting::{EVERY, FEATURES, FROM, MEMORY},
};

use super::{Aggregate, Grid, GridReport, Series};
use crate::{Block, NO_TIME, Rows};

const PAGE_PERIODS: usize = 32;
/// With its share of the map.
const PAGE_BYTES: usize = PAGE_PERIODS * size_of::<Cell>() + 64;
const YEAR_1971: i64 = 365 * 86_400 * 1_000_000;
/// A clock that restarts in a zone east of Greenwich is still in 1969.
const CLOCK_RESTART: std::ops::Range<i64> = -86_400 * 1_000_000..YEAR_1971;

pub struct Gathered {
    /// For each series, the periods that have a value, in order.
    pub values: Vec<Vec<(i64, f64)>>,
    pub report: GridReport,
}

#[derive(Clone, Copy)]
struct Cell {
    value: f64,
    /// The time of the last reading, or the number of readings. [`NO_TIME`] while there is none.
    mark: i64,
}

type Pages = BTreeMap<i64, Box<[Cell; PAGE_PERIODS]>>;

struct Gatherer<'a> {
    grid: &'a Grid,
    series: Vec<Pages>,
    pages: usize,
    /// Readings of 1970 count only while there are no others, as in a file that numbers its seconds.
    has_real_dates: bool,
    dated_1970: BTreeMap<u32, u64>,
    dated_in_future: BTreeMap<u32, u64>,
    undated: BTreeMap<u32, u64>,
}

pub fn gather(grid: &Grid, rows: &mut dyn Rows, memory_bytes: usize) -> Result<Gathered> {
    let series = vec![Pages::new(); grid.series.len()];
    let mut gatherer = Gatherer {
        grid,
        series,
        pages: 0,
        has_real_dates: false,
        dated_1970: BTreeMap::new(),
        dated_in_future: BTreeMap::new(),
        undated: BTreeMap::new(),
    };
    // The list of one series is made while its pages are still there.
    let pages_max = memory_bytes / PAGE_BYTES / 2;
    rows.scan(&mut |blocks| blocks.iter().try_for_each(|block| gatherer.add(block, pages_max)))?;
    let Gatherer { series, has_real_dates, dated_1970, dated_in_future, undated, .. } = gatherer;
    let report = GridReport {
        dated_1970: dated_1970.into_iter().filter(|_| has_real_dates).collect(),
        dated_in_future: dated_in_future.into_iter().collect(),
        undated: undated.into_iter().collect(),
        ..GridReport::default()
    };
    let values = series.into_iter().zip(&grid.series).map(|(pages, series)| list(pages, series));
    Ok(Gathered { values: values.collect(), report })
}

fn list(pages: Pages, series: &Series) -> Vec<(i64, f64)> {
    let filled = pages.values().flat_map(|cells| &cells[..]).filter(|cell| cell.mark != NO_TIME);
    let mut values = Vec::with_capacity(filled.count());
    for (page, cells) in pages {
        for (period, cell) in
            (page * PAGE_PERIODS as i64..).zip(*cells).filter(|(_, cell)| cell.mark != NO_TIME)
        {
            values.push((
                period,
                if series.aggregate == Aggregate::Mean {
                    cell.value / cell.mark as f64
                } else {
                    cell.value
                },
            ));
        }
    }
    values
}

impl Cell {
    fn add(&mut self, aggregate: Aggregate, value: f64, time: i64) {
        let count = self.mark.max(0).saturating_add(1);
        *self = match aggregate {
            Aggregate::Last if time >= self.mark => Self { value, mark: time },
            Aggregate::Last => return,
            _ if count == 1 => Self { value, mark: count },
            Aggregate::Mean | Aggregate::Sum => Self { value: self.value + value, mark: count },
            Aggregate::Min => Self { value: self.value.min(value), mark: count },
            Aggregate::Max => Self { value: self.value.max(value), mark: count },
        };
    }
}

impl Gatherer<'_> {
    fn add(&mut self, block: &Block, pages_max: usize) -> Result<()> {
        let periods = self.periods(block);
        let mut start = 0;
        for run in block.device[..block.rows].chunk_by(|a, b| a == b) {
            let rows = start..start + run.len();
            start = rows.end;
            for (series, pages) in self
                .grid
                .series
                .iter()
                .zip(&mut self.series)
                .filter(|(series, _)| series.devices.contains(&run[0]))
            {
                let values = &block.columns[series.column];
                let counts = |&row: &usize| {
                    !values[row].is_nan()
                        && (!series.filtered || block.keep[row] != 0)
                        && series.label.is_none_or(|(column, level)| {
                            block.columns[column][row] == f64::from(level)
                        })
                };
                for (row, period) in
                    rows.clone().filter(counts).filter_map(|row| Some((row, periods[row]?)))
                {
                    let page =
                        pages.entry(period.div_euclid(PAGE_PERIODS as i64)).or_insert_with(|| {
                            self.pages += 1;
                            Box::new([Cell { value: 0.0, mark: NO_TIME }; PAGE_PERIODS])
                        });
                    page[period.rem_euclid(PAGE_PERIODS as i64) as usize].add(
                        series.aggregate,
                        values[row],
                        block.time[row],
                    );
                }
                if self.pages > pages_max {
                    return Err(Code::Limit.error("the grid has more periods than fit in memory", format!("choose a longer {EVERY}, fewer {FEATURES} or a later {FROM}, or raise {MEMORY}")));
                }
            }
        }
        Ok(())
    }

    /// The period of each row whose time can be believed, and was asked for.
    fn periods(&mut self, block: &Block) -> Vec<Option<i64>> {
        let grid = self.grid;
        let times = &block.time[..block.rows];
        let is_real =
            |time: &i64| *time != NO_TIME && *time < grid.future && !CLOCK_RESTART.contains(time);
        if !self.has_real_dates && times.iter().any(is_real) {
            self.series.iter_mut().for_each(Pages::clear);
            self.pages = 0;
            self.has_real_dates = true;
        }
        let period = |(&time, &device): (&i64, &u32)| {
            let (tally, counts) = match time {
                _ if is_real(&time) => (None, true),
                NO_TIME => (Some(&mut self.undated), false),
                _ if time >= grid.future => (Some(&mut self.dated_in_future), false),
                _ => (Some(&mut self.dated_1970), !self.has_real_dates),
            };
            if let Some(tally) = tally {
                *tally.entry(device).or_default() += 1;
            }
            (counts && grid.times.contains(&time)).then(|| grid.calendar.period(time))
        };
        times.iter().zip(&*block.device).map(period).collect()
    }
}
