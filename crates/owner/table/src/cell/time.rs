//! Turns written dates and counts into instants.

use jiff::{
    SignedDuration, Timestamp,
    civil::{self, Date, DateTime},
};
use priviot_error::{Code, Result, shown};
use priviot_senml::instant;
use priviot_text::parse_duration;

use super::{
    calendar::Written,
    clock::{Clock, Zone},
    number::Digits,
    zone::{self, parse_zone},
};
use crate::{Decimal, TimeUnit};

/// Reads a time given on the command line. One that names no zone is in `timezone`, else in UTC.
pub fn parse_time(text: &str, timezone: Option<&str>) -> Result<Timestamp> {
    let zone = parse_zone(timezone)?;
    let text = text.trim();
    let hint = "write it as 2024-03-01, 2024-03-01T14:30:00Z or Unix seconds";
    let unreadable = || Code::Usage.error(format!("{} is not a time", shown(text)), hint);
    let moment = match Written::parse(text) {
        Some(written) => {
            let cause = || format!("{} may have its day or its month first", shown(text));
            let date = written.only_date().ok_or_else(|| Code::Ambiguous.error(cause(), hint))?;
            Moment::of(date, written.clock, false)
        }
        None => Digits::parse(text, Decimal::Point)
            .filter(|digits| !is_day_number(digits.value))
            .and_then(|digits| Moment::counted(&digits, None)),
    };
    match moment.ok_or_else(unreadable)? {
        Moment::Instant(instant) => Ok(instant),
        Moment::Named(local, name) => zone::named(&name)
            .and_then(|zone| zone.to_ambiguous_timestamp(local).unambiguous().ok())
            .or_else(|| zone::instant_by_abbreviation(local, &name, &zone))
            .ok_or_else(unreadable),
        Moment::Local(local) => zone.to_ambiguous_timestamp(local).unambiguous().map_err(|_| {
            Code::Ambiguous.error(
                format!("the clocks change at {local}, so it names no single time"),
                "add its offset from UTC, such as +01:00",
            )
        }),
    }
}

/// A time, or a duration that stands for so long ago.
pub fn parse_moment(text: &str, timezone: Option<&str>) -> Result<Timestamp> {
    let ago = parse_duration(text).ok().filter(|_| text.ends_with(char::is_alphabetic));
    ago.and_then(|ago| Timestamp::now().checked_sub(ago).ok())
        .map_or_else(|| parse_time(text, timezone), Ok)
}

/// Whether a spreadsheet would show the number as a day from 1954 to 2119.
pub(crate) fn is_day_number(value: f64) -> bool {
    (20_000.0..80_000.0).contains(&value)
}

#[derive(Clone, Debug)]
pub(crate) enum Moment {
    Instant(Timestamp),
    /// A reading of the wall clock, which needs a zone.
    Local(DateTime),
    /// With the name of its zone.
    Named(DateTime, String),
}

impl Moment {
    /// `is_range` settles a clock such as 04:00-05:00.
    pub fn of(date: Date, clock: Option<Clock>, is_range: bool) -> Option<Self> {
        let Some(clock) = clock else { return Some(Self::Local(date.into())) };
        let date = if clock.next_day { date.tomorrow().ok()? } else { date };
        let local = date.to_datetime(clock.time);
        match clock.zone {
            Zone::Unstated => Some(Self::Local(local)),
            Zone::OffsetOrEnd(_) if is_range => Some(Self::Local(local)),
            Zone::Offset(offset) | Zone::OffsetOrEnd(offset) => {
                offset.to_timestamp(local).ok().map(Self::Instant)
            }
            Zone::Named(name) => Some(Self::Named(local, name)),
        }
    }

    /// A time written as a number. With no unit given, its size must make one plain.
    pub fn counted(digits: &Digits, unit: Option<TimeUnit>) -> Option<Self> {
        let Some(unit) = unit.or_else(|| unit_by_size(digits.value)) else {
            return packed(digits.as_str()).map(Self::Local);
        };
        let power = match unit {
            TimeUnit::S => 9,
            TimeUnit::Ms => 6,
            TimeUnit::Us => 3,
            TimeUnit::Ns => 0,
            TimeUnit::Packed => return packed(digits.as_str()).map(Self::Local),
            TimeUnit::Days => {
                // A day number is a float with about a microsecond of noise.
                let since = SignedDuration::from_millis((digits.value * 86_400e3).round() as i64);
                let epoch = civil::datetime(1899, 12, 30, 0, 0, 0, 0);
                return epoch.checked_add(since).ok().map(Self::Local);
            }
        };
        instant(digits.scaled(power)?).map(Self::Instant)
    }
}

/// The unit that puts a count between 1979 and 2128. The ranges do not overlap.
pub(crate) fn unit_by_size(value: f64) -> Option<TimeUnit> {
    let units = [(TimeUnit::S, 1.0), (TimeUnit::Ms, 1e3), (TimeUnit::Us, 1e6), (TimeUnit::Ns, 1e9)];
    let unix = units.into_iter().find(|(_, per_second)| (3e8..5e9).contains(&(value / per_second)));
    unix.map(|(unit, _)| unit).or(is_day_number(value).then_some(TimeUnit::Days))
}

/// A date such as 20240301, and perhaps its hour, minute and second.
pub(crate) fn packed(digits: &str) -> Option<DateTime> {
    let digits = digits.strip_suffix(".0").unwrap_or(digits);
    (matches!(digits.len(), 8 | 10 | 12 | 14) && digits.starts_with(['1', '2'])).then_some(())?;
    let local = DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).ok()?;
    (1900..2200).contains(&local.year()).then_some(local)
}
