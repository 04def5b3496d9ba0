//! Finds times that are spread over several columns.

use super::{Request, request::Wish};
use crate::{
    DateOrder, Options,
    cell::names::{self, spells},
    evidence::Evidence,
};

const YEAR: &str = "year yyyy yy yr jahr année año ano anno jaar rok år";
const MONTH: &str = "month mm mo mon monat mois mes mês mese maand";
const DAY: &str = "day dd dy tag jour día dia giorno dag";
const DAY_OF_YEAR: &str = "doy dayofyear julianday jday";
const HOUR: &str = "hour hr hh hourending hora ora heure stunde uur godzina";
const MINUTE: &str = "minute min mm mn minuto";
const SECOND: &str = "second sec ss sekunde";
const PACKED_CLOCK: &str = "hhmm hhmmss hrmin hourminute hour time";

/// A column of bare dates, and the column of times of day that belongs to it.
#[derive(Clone, Copy)]
pub struct Pair {
    pub date: usize,
    pub clock: usize,
}

/// The cells that make up a time.
#[derive(Clone, Copy, Debug)]
pub struct Parts {
    pub day: DayCells,
    /// An hour, or a whole time of day.
    pub hour: Option<usize>,
    /// Such as 4, where 930 stands for 09:30.
    pub packed_digits: Option<usize>,
    pub minute: Option<usize>,
    pub second: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum DayCells {
    Date { cell: usize, order: Option<DateOrder> },
    Calendar { year: usize, month: usize, day: usize },
    Ordinal { year: usize, day: usize },
}

impl Parts {
    pub fn cells(self) -> Vec<usize> {
        let day = match self.day {
            DayCells::Date { cell, .. } => vec![cell],
            DayCells::Calendar { year, month, day } => vec![year, month, day],
            DayCells::Ordinal { year, day } => vec![year, day],
        };
        day.into_iter().chain(self.hour).chain(self.minute).chain(self.second).collect()
    }
}

pub struct Columns<'a> {
    pub request: &'a Request,
    pub evidence: &'a [Evidence],
    pub options: &'a Options,
}

impl Columns<'_> {
    fn name(&self, cell: usize) -> &str {
        &self.request.columns[cell].heading
    }

    /// Those that no flag has made labels.
    fn cells(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.evidence.len()).filter(|&cell| {
            let column = &self.request.columns[cell];
            !column.is_dropped && !matches!(column.wish, Some(Wish::Label(_) | Wish::Bool))
        })
    }

    fn is_clock(&self, cell: usize) -> bool {
        let seen = &self.evidence[cell];
        seen.mostly(seen.clocks) && seen.clocks > seen.dates
    }

    fn is_bare_date(&self, cell: usize) -> bool {
        let seen = &self.evidence[cell];
        let is_counted = names::names_a_date(self.name(cell))
            && seen.mostly(seen.day_numbers + seen.packed_days)
            && seen.uncounted == 0;
        (seen.mostly(seen.dates) && seen.dates_with_clock == 0 || is_counted)
            && !self.is_clock(cell)
    }

    pub fn may_hold_times(&self, cell: usize) -> bool {
        let seen = &self.evidence[cell];
        let counted = if names::names_a_time(self.name(cell)) { seen.stamps } else { 0 };
        seen.mostly(seen.dates + counted)
            || self.is_bare_date(cell)
            || self.request.time.contains(&cell)
    }

    pub fn dates_with_clocks(&self) -> Vec<Pair> {
        match self.request.time[..] {
            _ if self.options.no_time_column => return Vec::new(),
            [date, clock] if !self.evidence[clock].counts_up_to(240_000.0) => {
                return vec![Pair { date, clock }];
            }
            _ => {}
        }
        let mut pairs: Vec<Pair> = Vec::new();
        for date in self.cells().filter(|&cell| self.is_bare_date(cell)) {
            let belongs = |&clock: &usize| {
                let is_next = clock == date + 1
                    && (!self.request.columns[clock].is_named
                        || names::names_a_start_or_end(self.name(clock)));
                let is_free = pairs.iter().all(|pair| pair.clock != clock);
                is_free
                    && self.is_clock(clock)
                    && (is_next || names::names_a_time(self.name(clock)))
            };
            // Of two that are as near, a date's own clock comes after it.
            let clock = self
                .cells()
                .filter(belongs)
                .min_by_key(|&clock| (clock.abs_diff(date), clock < date));
            pairs.extend(clock.map(|clock| Pair { date, clock }));
        }
        pairs
    }

    /// None unless they say more of the rows' time than any one column does.
    pub fn parts(&self, pairs: &[Pair]) -> Option<Parts> {
        let has_whole_time = |cell| self.may_hold_times(cell) && !self.is_bare_date(cell);
        match self.request.time[..] {
            _ if self.options.no_time_column || !pairs.is_empty() => None,
            [] if !self.cells().any(has_whole_time) => self.parts_by_name(),
            [] | [_] => None,
            [cell, hour] => {
                Some(self.with_clock(DayCells::Date { cell, order: None }, Some(hour), None, None))
            }
            [year, month, day, ref clock @ ..] => {
                let [hour, minute, second] = [0, 1, 2].map(|place| clock.get(place).copied());
                Some(self.with_clock(DayCells::Calendar { year, month, day }, hour, minute, second))
            }
        }
    }

    fn parts_by_name(&self) -> Option<Parts> {
        let counted = |words, greatest, after: Option<usize>| {
            let mut later = self.cells().filter(|&cell| Some(cell) > after);
            later.find(|&cell| {
                spells(self.name(cell), words) && self.evidence[cell].counts_up_to(greatest)
            })
        };
        let year = || counted(YEAR, 2200.0, None);
        let date = self.cells().find(|&cell| self.is_bare_date(cell));
        let day = date.map(|cell| DayCells::Date { cell, order: None }).or_else(|| {
            let calendar = counted(MONTH, 12.0, None).zip(counted(DAY, 31.0, None));
            let calendar = calendar
                .and_then(|(month, day)| Some(DayCells::Calendar { year: year()?, month, day }));
            calendar.or_else(|| {
                Some(DayCells::Ordinal { year: year()?, day: counted(DAY_OF_YEAR, 366.0, None)? })
            })
        })?;
        let packed = counted(PACKED_CLOCK, 240_000.0, None).filter(|&cell| {
            self.evidence[cell].greatest >= 100.0 && self.evidence[cell].unlike_clocks == 0
        });
        let written =
            self.cells().find(|&cell| self.is_clock(cell) && names::names_a_time(self.name(cell)));
        let hour = counted(HOUR, 24.0, None);
        let minute = hour.and_then(|_| counted(MINUTE, 59.0, hour));
        let second = minute.and_then(|_| counted(SECOND, 59.0, minute));
        let hour = hour.or(packed).or(written);
        (date.is_none() || hour.is_some()).then(|| self.with_clock(day, hour, minute, second))
    }

    fn with_clock(
        &self,
        day: DayCells,
        hour: Option<usize>,
        minute: Option<usize>,
        second: Option<usize>,
    ) -> Parts {
        let packed_digits = hour.and_then(|hour| match self.evidence[hour].greatest {
            greatest if greatest > 2400.0 || spells(self.name(hour), "hhmmss") => Some(6),
            greatest if greatest > 24.0 || spells(self.name(hour), "hhmm") => Some(4),
            _ => None,
        });
        Parts { day, hour, packed_digits, minute, second }
    }
}
