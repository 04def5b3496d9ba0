//! The one scan of the readings. Only periods near a reading take memory, so a stray date costs
//! a page, however far off it is. Which periods have a row is public, and which have a value is not.

use std::collections::BTreeMap;

use priviot_error::{
    Code, Result,
    setting::{EVERY, FEATURES, FROM, MEMORY},
};

use super::{Aggregate, Grid, GridReport, Series};
use crate::{
    Block, NO_TIME, Rows,
    oblivious::{Mask, larger, masked, opaque, select, smaller},
};

const PAGE_PERIODS: usize = 32;
/// With its share of the map.
const PAGE_BYTES: usize = PAGE_PERIODS * size_of::<Cell>() + 72;
const YEAR_1971: i64 = 365 * 86_400 * 1_000_000;
/// A clock that restarts in a zone east of Greenwich is still in 1969.
const CLOCK_RESTART: std::ops::Range<i64> = -86_400 * 1_000_000..YEAR_1971;

pub struct Gathered {
    /// For each series, the periods that have a row, in order.
    pub values: Vec<Vec<Entry>>,
    pub report: GridReport,
}

pub struct Entry {
    pub period: i64,
    /// Of the latest period up to this one that has a value, or NaN.
    pub value: f64,
    value_period: f64,
}

#[derive(Clone, Copy)]
struct Cell {
    value: f64,
    /// The time of the last reading, or the number of readings. [`UNMARKED`] while there is none.
    mark: f64,
}

const UNMARKED: f64 = f64::NEG_INFINITY;

#[derive(Clone)]
struct Page {
    cells: [Cell; PAGE_PERIODS],
    /// A bit for each period that has a row.
    reached: u32,
}

type Pages = BTreeMap<i64, Box<Page>>;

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
    let pages_max = memory_bytes / (PAGE_BYTES + PAGE_PERIODS * size_of::<Entry>());
    rows.scan(&mut |blocks| blocks.iter().try_for_each(|block| gatherer.add(block, pages_max)))?;
    let Gatherer { series, has_real_dates, dated_1970, dated_in_future, undated, .. } = gatherer;
    let report = GridReport {
        dated_1970: dated_1970.into_iter().filter(|_| has_real_dates).collect(),
        dated_in_future: dated_in_future.into_iter().collect(),
        undated: undated.into_iter().collect(),
        ..GridReport::default()
    };
    let values = series.into_iter().zip(&grid.series).map(|(pages, series)| {
        let entries = list(pages, series);
        let Some(window) = series.window else { return entries };
        let values = window.values(&entries, grid.reach(series));
        carried(entries.iter().map(|entry| entry.period).zip(values))
    });
    Ok(Gathered { values: values.collect(), report })
}

fn list(pages: Pages, series: &Series) -> Vec<Entry> {
    let values = pages.into_iter().flat_map(|(number, page)| {
        let reached = page.reached;
        (0..PAGE_PERIODS).filter(move |place| reached >> place & 1 == 1).map(move |place| {
            let cell = page.cells[place];
            let divisor = if series.aggregate == Aggregate::Mean { cell.mark } else { 1.0 };
            let value = select(opaque(cell.mark > UNMARKED), cell.value / divisor, f64::NAN);
            (number * PAGE_PERIODS as i64 + place as i64, value)
        })
    });
    carried(values)
}

/// From periods with their own values.
fn carried(values: impl Iterator<Item = (i64, f64)>) -> Vec<Entry> {
    let mut value = f64::NAN;
    let mut value_period = f64::NAN;
    let mut entries = Vec::from_iter(values.map(|(period, own)| {
        let has_value = opaque(!own.is_nan());
        value = select(has_value, own, value);
        value_period = select(has_value, period as f64, value_period);
        Entry { period, value, value_period }
    }));
    entries.shrink_to_fit();
    entries
}

impl Entry {
    /// NaN unless the value is from at most `reach` periods before `period`.
    pub fn value_at(&self, period: i64, reach: i64) -> f64 {
        select(opaque(period as f64 - self.value_period <= reach as f64), self.value, f64::NAN)
    }

    pub fn own_value(&self) -> f64 {
        self.value_at(self.period, 0)
    }
}

impl Cell {
    fn add(&mut self, aggregate: Aggregate, value: f64, time: f64, mut counts: Mask) {
        let earlier = opaque(self.mark > UNMARKED);
        let count = masked(earlier, self.mark) + 1.0;
        let (value, mark) = match aggregate {
            Aggregate::Last => {
                counts &= opaque(time >= self.mark);
                (value, time)
            }
            Aggregate::Mean | Aggregate::Sum => (self.value + value, count),
            Aggregate::Min => (select(earlier, smaller(value, self.value), value), count),
            Aggregate::Max => (select(earlier, larger(value, self.value), value), count),
        };
        *self = Self {
            value: select(counts, value, self.value),
            mark: select(counts, mark, self.mark),
        };
    }
}

impl Series {
    fn counts(&self, block: &Block, row: usize) -> Mask {
        let has_label =
            |(column, level): (usize, u32)| opaque(block.columns[column][row] == level.into());
        let passes = if self.filtered { block.keep[row] } else { !0 };
        passes
            & opaque(!block.columns[self.column][row].is_nan())
            & self.label.map_or(!0, has_label)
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
                let eligible = rows.clone().filter(|&row| !series.filtered || block.eligible[row]);
                for (row, period) in eligible.filter_map(|row| Some((row, periods[row]?))) {
                    let page =
                        pages.entry(period.div_euclid(PAGE_PERIODS as i64)).or_insert_with(|| {
                            self.pages += 1;
                            let cells = [Cell { value: 0.0, mark: UNMARKED }; PAGE_PERIODS];
                            Box::new(Page { cells, reached: 0 })
                        });
                    let place = period.rem_euclid(PAGE_PERIODS as i64) as usize;
                    let value = block.columns[series.column][row];
                    let time = block.time[row] as f64;
                    page.cells[place].add(series.aggregate, value, time, series.counts(block, row));
                    page.reached |= 1 << place;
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
