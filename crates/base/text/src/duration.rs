//! Lengths of time, as people write them.

use jiff::{SignedDuration, Span, SpanRelativeTo};
use priviot_error::{Code, Result, shown};

/// Reads a positive length of time such as 90s, 15m, 1h30m, 7d or 1w. A day has 24 hours.
pub fn parse_duration(text: &str) -> Result<SignedDuration> {
    let span = text.trim().parse::<Span>();
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    duration.ok().filter(SignedDuration::is_positive).ok_or_else(|| {
        Code::Usage.error(
            format!("{} is not a positive length of time", shown(text)),
            "write it as 500ms, 90s, 15m, 1h, 7d or 1w",
        )
    })
}
