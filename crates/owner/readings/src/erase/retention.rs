//! Lengths of time that decide what is erased, where a guess at the unit would cost data.

use std::time::Duration;

use jiff::{Span, Timestamp};
use priviot_error::{Code, Result};

/// Such as 90d, 6mo or 2y. Months and years are taken at their longest, so that nothing goes early.
pub fn parse_retention(text: &str) -> Result<Duration> {
    let text = text.trim();
    if let Some(number) = text.strip_suffix(['m', 'M']).map(str::trim)
        && number.parse::<f64>().is_ok()
    {
        return Err(Code::Ambiguous.error(
            format!("{text:?} could mean minutes or months"),
            format!("write {number}min or {number}mo"),
        ));
    }
    let seconds = text.parse::<Span>().ok().filter(|span| span.is_positive()).and_then(|span| {
        let days = 366 * u64::try_from(span.get_years()).ok()?
            + 31 * u64::try_from(span.get_months()).ok()?;
        let rest = span.years(0).months(0).to_duration(jiff::SpanRelativeTo::days_are_24_hours());
        Some(days * 24 * 3600 + rest.ok()?.unsigned_abs().as_secs())
    });
    seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs).ok_or_else(|| {
        Code::Usage.error(
            format!("{text:?} is not a length of time of a second or more"),
            "write it as 30min, 12h, 90d, 6mo or 2y",
        )
    })
}

/// A time, or a retention that stands for so long ago.
pub fn parse_cutoff(text: &str, timezone: Option<&str>) -> Result<Timestamp> {
    match parse_retention(text) {
        Ok(age) if text.ends_with(char::is_alphabetic) => {
            Ok(Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN))
        }
        Err(error) if error.code == Code::Ambiguous => Err(error),
        _ => priviot_table::parse_time(text, timezone),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_m_is_refused_and_a_month_is_never_short() {
        for text in ["6m", "6M", "6 m", "1.5m"] {
            assert_eq!(parse_retention(text).unwrap_err().code, Code::Ambiguous, "{text}");
            assert_eq!(parse_cutoff(text, None).unwrap_err().code, Code::Ambiguous, "{text}");
        }
        let seconds = |text| parse_retention(text).unwrap().as_secs();
        assert_eq!(
            ["6min", "1h30m", "6mo", "1y"].map(seconds),
            [360, 5400, 186 * 86400, 366 * 86400]
        );
        assert!(["0d", "-1d", "500ms", "soon"].iter().all(|text| parse_retention(text).is_err()));
    }
}
