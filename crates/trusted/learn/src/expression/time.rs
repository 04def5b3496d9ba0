//! Functions of the calendar. A local time is the instant at which UTC shows it.

use std::num::{NonZeroU32, NonZeroU64};

use jiff::{Span, Timestamp, civil::DateTime, tz::Offset};
use serde::{Deserialize, Serialize};

use crate::clock::{Clock, DAY, HOUR, Period};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeOperator {
    /// What the clock shows at an instant.
    Local,
    /// When the clock shows a local time. If it does so twice, the later.
    Instant,
    /// Of the period that holds an instant.
    Start(Period),
    /// Likewise for periods of one length, whatever the clock does.
    Bin {
        origin: i64,
        width: NonZeroU64,
    },
    Part(Part),
    /// To a local time. A day that the month lacks becomes its last.
    AddMonths(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Year,
    Quarter,
    Month,
    Day,
    Hour,
    Minute,
    /// From Sunday, which is 0.
    DayOfWeek,
    DayOfYear,
    IsoWeek,
    IsoYear,
}

impl TimeOperator {
    /// None outside the years -9999 to 9999.
    pub fn of(self, clock: &Clock, time: i64) -> Option<i64> {
        Timestamp::from_microsecond(time).ok()?;
        match self {
            Self::Local => Some(time + clock.offset(time)),
            Self::Instant => Some(clock.instant(time)),
            Self::Start(period) => Some(clock.start(period, time)),
            Self::Bin { origin, width } => {
                let width = width.get().try_into().ok()?;
                time.checked_sub(time.checked_sub(origin)?.rem_euclid(width))
            }
            Self::Part(part) => Some(part.of(civil(time + clock.offset(time))?).into()),
            Self::AddMonths(months) => {
                let later = civil(time)?.checked_add(Span::new().try_months(months).ok()?).ok()?;
                Some(Offset::UTC.to_timestamp(later).ok()?.as_microsecond())
            }
        }
    }

    /// What gives the start of the period throughout which this has one value.
    pub fn period_start(self) -> Option<Self> {
        match self {
            Self::Start(_) | Self::Bin { .. } => Some(self),
            Self::Part(part) => Some(Self::Start(part.period())),
            Self::Local | Self::Instant | Self::AddMonths(_) => None,
        }
    }

    /// Neighbouring rows mostly share a period, so its value is found once.
    pub(super) fn apply(self, clock: &Clock, times: &[f64], out: &mut [f64]) {
        let mut alike = 0.0..0.0;
        let mut value = f64::NAN;
        for (out, time) in out.iter_mut().zip(times) {
            if !alike.contains(time) {
                let instant = (!time.is_nan()).then_some(*time as i64);
                let found = instant.and_then(|time| self.of(clock, time));
                value = found.map_or(f64::NAN, |found| found as f64);
                let around = match (self.period_start(), instant.filter(|_| found.is_some())) {
                    (Some(Self::Start(period)), Some(time)) => clock.stretch_around(period, time),
                    (Some(Self::Bin { width, .. }), Some(_)) => {
                        value as i64..(value as i64).saturating_add_unsigned(width.get())
                    }
                    _ => 0..0,
                };
                alike = around.start as f64..around.end as f64;
            }
            *out = value;
        }
    }
}

fn civil(local: i64) -> Option<DateTime> {
    Some(Offset::UTC.to_datetime(Timestamp::from_microsecond(local).ok()?))
}

impl Part {
    fn of(self, time: DateTime) -> i16 {
        match self {
            Self::Year => time.year(),
            Self::Quarter => ((time.month() + 2) / 3).into(),
            Self::Month => time.month().into(),
            Self::Day => time.day().into(),
            Self::Hour => time.hour().into(),
            Self::Minute => time.minute().into(),
            Self::DayOfWeek => time.weekday().to_sunday_zero_offset().into(),
            Self::DayOfYear => time.day_of_year(),
            Self::IsoWeek => time.date().iso_week_date().week().into(),
            Self::IsoYear => time.date().iso_week_date().year(),
        }
    }

    fn period(self) -> Period {
        let months = |count| Period::Months(NonZeroU32::new(count).expect("it is not zero"));
        let length = |length: i64| Period::of_length(length).expect("it is positive");
        match self {
            Self::Year => months(12),
            Self::Quarter => months(3),
            Self::Month => months(1),
            Self::IsoWeek | Self::IsoYear => length(7 * DAY),
            Self::Day | Self::DayOfWeek | Self::DayOfYear => length(DAY),
            Self::Hour => length(HOUR),
            Self::Minute => length(HOUR / 60),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_gives_what_its_times_give_one_by_one() {
        // The clock goes back by an hour, and later forward by half an hour.
        let offsets = vec![(i64::MIN, 7_200), (40 * DAY + HOUR, 3_600), (45 * DAY, 5_400)];
        let clock = Clock { standard_offset: 3_600, offsets };
        let lengths = [HOUR / 4, HOUR, HOUR * 3 / 2, 7 * HOUR, DAY, 7 * DAY];
        let starts = lengths.map(|length| TimeOperator::Start(Period::of_length(length).unwrap()));
        let parts = [Part::Month, Part::Day, Part::Hour, Part::IsoWeek].map(TimeOperator::Part);
        let bin = TimeOperator::Bin { origin: 17, width: NonZeroU64::new(1 << 33).unwrap() };
        let mut times = Vec::from_iter((0..9_000).map(|step| (step * HOUR / 6) as f64));
        for operator in starts.into_iter().chain(parts).chain([bin]) {
            for _ in 0..2 {
                let mut found = vec![0.0; times.len()];
                operator.apply(&clock, &times, &mut found);
                let alone = times.iter().map(|time| operator.of(&clock, *time as i64).unwrap());
                assert!(alone.eq(found.iter().map(|value| *value as i64)), "{operator:?}");
                times.reverse();
            }
        }
    }
}
