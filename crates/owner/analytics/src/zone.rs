//! Periods of the calendar, and the clock that an engine is sent.

use std::{
    num::{NonZeroU32, NonZeroU64},
    time::Duration,
};

use jiff::{Span, Timestamp, tz::TimeZone};
use priviot_error::{Code, Result};
use priviot_learn::{Clock, Period};
use priviot_table::{parse_duration, parse_zone};

/// The first of 2100. A zone's rules go on for ever.
const OFFSETS_END_SECONDS: i64 = 4_102_444_800;

/// A length such as 15m or 1d, or calendar months such as 1mo, 3mo or 1y.
pub fn parse_period(text: &str) -> Result<Period> {
    let span = text.trim().parse::<Span>().unwrap_or_default();
    let months = i32::from(span.get_years()) * 12 + span.get_months();
    let period = match months {
        0 => parse_duration(text).ok().and_then(|length| {
            NonZeroU64::new(length.as_micros().try_into().ok()?).map(Period::Microseconds)
        }),
        _ if !span.years(0).months(0).is_zero() => None,
        _ => months.try_into().ok().and_then(NonZeroU32::new).map(Period::Months),
    };
    period.ok_or_else(|| {
        let hint = "write a length such as 15m, 1h, 1d or 1w, or whole months such as 1mo or 1y";
        Code::Usage.error(format!("{text:?} is not a period"), hint)
    })
}

/// The lesser of winter's and summer's.
pub(crate) fn standard_offset(zone: &TimeZone) -> i32 {
    let now = Timestamp::now();
    let months = (0..12).map(|month| now - Duration::from_secs(month * 30 * 86_400));
    months.map(|time| zone.to_offset(time).seconds()).min().unwrap_or(0)
}

pub fn clock(name: Option<&str>) -> Result<Clock> {
    let zone = parse_zone(name)?;
    let offsets = zone
        .following(Timestamp::MIN)
        .take_while(|change| change.timestamp().as_second() < OFFSETS_END_SECONDS)
        .map(|change| (change.timestamp().as_microsecond(), change.offset().seconds()));
    Ok(Clock { standard_offset: standard_offset(&zone), offsets: offsets.collect() })
}

/// Whether another party's clock is that zone's. Databases of zones differ before 1970.
pub fn is_clock_of(name: Option<&str>, other: &Clock) -> Result<bool> {
    let changes = |clock: &Clock| {
        let pairs = clock.offsets.windows(2).filter(|pair| pair[0].1 != pair[1].1);
        Vec::from_iter(pairs.map(|pair| pair[1]).filter(|(from, _)| *from >= 0))
    };
    let zone = parse_zone(name)?;
    let is_true = |&(from, offset): &(i64, i32)| {
        Timestamp::from_microsecond(from.max(0))
            .is_ok_and(|time| zone.to_offset(time).seconds() == offset)
    };
    let in_force = other.offsets.partition_point(|(from, _)| *from <= 0).saturating_sub(1);
    let own = clock(name)?;
    Ok(other.offsets.is_sorted()
        && other.offsets[in_force..].iter().all(is_true)
        && other.standard_offset == own.standard_offset
        && changes(other) == changes(&own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_a_length_or_whole_months() {
        let months = |count| Ok(Period::Months(NonZeroU32::new(count).unwrap()));
        assert_eq!(["1mo", "1y", "1y 6mo"].map(parse_period), [1, 12, 18].map(months));
        assert_eq!(parse_period("1m"), parse_period("60s"));
        for text in ["", "0mo", "-1mo", "1mo 2d", "1ns", "soon"] {
            assert!(parse_period(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_clock_passes_only_for_its_own_zone() {
        let names = ["UTC", "+05:30", "Europe/Berlin", "Europe/London", "Asia/Tokyo"].map(Some);
        for name in names {
            let mut own = clock(name).unwrap();
            for other in names {
                assert_eq!(is_clock_of(other, &own).unwrap(), other == name);
            }
            own.offsets.push((OFFSETS_END_SECONDS * 1_000_000, 60));
            assert!(!is_clock_of(name, &own).unwrap());
        }
    }
}
