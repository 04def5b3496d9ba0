//! Lengths of time as PostgreSQL has them: months and days follow the calendar.

use priviot_learn::{DAY, HOUR, SECOND};

const MINUTE: i64 = 60 * SECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub microseconds: i64,
}

impl Interval {
    /// Such as `1 day 02:00:00`, `1.5 hours`, `1h30m`, `3 mons ago` or `P1DT2H`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        if let Some(span) = text.starts_with('p').then(|| text.parse::<jiff::Span>().ok()).flatten()
        {
            return Self::parse(&format!("{span:#}"));
        }
        let (mut rest, sign) = text.strip_suffix("ago").map_or((&*text, 1.0), |rest| (rest, -1.0));
        let mut total = None;
        while !rest.is_empty() {
            let amount = take(&mut rest, |next| next.is_ascii_digit() || "+-.:".contains(next));
            let part = match take(&mut rest, char::is_alphabetic) {
                "" if amount.contains(':') => Self::of_clock(amount)?,
                "" => Self::unit("second")?.times(amount.parse().ok()?)?,
                unit => Self::unit(unit)?.times(amount.parse().ok()?)?,
            };
            total = Some(part.plus(total.unwrap_or_default())?);
        }
        total?.times(sign)
    }

    pub fn unit(name: &str) -> Option<Self> {
        let of_months = |months| Self { months, ..Self::default() };
        let of_days = |days| Self { days, ..Self::default() };
        Some(match name {
            "us" | "usec" | "usecs" | "microsecond" | "microseconds" => Self::of_length(1),
            "ms" | "msec" | "msecs" | "millisecond" | "milliseconds" => Self::of_length(1_000),
            "s" | "sec" | "secs" | "second" | "seconds" => Self::of_length(SECOND),
            "m" | "min" | "mins" | "minute" | "minutes" => Self::of_length(MINUTE),
            "h" | "hr" | "hrs" | "hour" | "hours" => Self::of_length(HOUR),
            "d" | "day" | "days" => of_days(1),
            "w" | "week" | "weeks" => of_days(7),
            "mo" | "mon" | "mons" | "month" | "months" => of_months(1),
            "quarter" | "quarters" => of_months(3),
            "y" | "yr" | "yrs" | "year" | "years" => of_months(12),
            "decade" | "decades" => of_months(120),
            _ => return None,
        })
    }

    pub fn of_length(microseconds: i64) -> Self {
        Self { microseconds, ..Self::default() }
    }

    fn of_clock(text: &str) -> Option<Self> {
        let (digits, sign) = text.strip_prefix('-').map_or((text, 1.0), |digits| (digits, -1.0));
        let parts: Vec<f64> =
            digits.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let seconds = parts.iter().zip([3_600.0, 60.0, 1.0]).map(|(part, unit)| part * unit);
        Self::of_length(SECOND).times(sign * seconds.sum::<f64>()).filter(|_| parts.len() <= 3)
    }

    /// With 30 days to a month and 24 hours to a day, as intervals are compared.
    pub fn length(self) -> i64 {
        let days = i64::from(self.months) * 30 + i64::from(self.days);
        days.saturating_mul(DAY).saturating_add(self.microseconds)
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        Some(Self {
            months: self.months.checked_add(other.months)?,
            days: self.days.checked_add(other.days)?,
            microseconds: self.microseconds.checked_add(other.microseconds)?,
        })
    }

    /// A fraction of a month becomes days, and one of a day becomes hours.
    pub fn times(self, factor: f64) -> Option<Self> {
        let months = f64::from(self.months) * factor;
        let days = f64::from(self.days) * factor + months.fract() * 30.0;
        let microseconds = self.microseconds as f64 * factor + days.fract() * DAY as f64;
        let fits = months.abs().max(days.abs()) < f64::from(i32::MAX) && microseconds.abs() < 9e18;
        fits.then(|| Self {
            months: months as i32,
            days: days as i32,
            microseconds: microseconds.round() as i64,
        })
    }
}

/// The longest start of such characters. Spaces and commas around it go too.
fn take<'t>(rest: &mut &'t str, belongs: impl Fn(char) -> bool) -> &'t str {
    let (taken, after) = rest.split_at(rest.find(|next| !belongs(next)).unwrap_or(rest.len()));
    *rest = after.trim_start_matches([' ', ',']);
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_read_as_postgresql_reads_them() {
        for (text, months, days, seconds) in [
            ("1 day 02:00:00", 0, 1, 7_200),
            ("1.5 Days", 0, 1, 43_200),
            ("1h30m", 0, 0, 5_400),
            ("300.000s", 0, 0, 300),
            ("1 year -2 mons", 10, 0, 0),
            ("2 weeks ago", 0, -14, 0),
            ("-01:30", 0, 0, -5_400),
            ("P1M2DT3S", 1, 2, 3),
            ("90", 0, 0, 90),
        ] {
            let microseconds = seconds * SECOND;
            assert_eq!(
                Interval::parse(text),
                Some(Interval { months, days, microseconds }),
                "{text}"
            );
        }
        for text in ["", "day", "1 fortnight", "2026-03-01", "1e400 days", "1:2:3:4", "?"] {
            assert_eq!(Interval::parse(text), None, "{text}");
        }
    }
}
