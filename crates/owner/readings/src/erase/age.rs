//! How old a row is. Where its own time cannot be right, its arrival stands in.

use std::ops::Range;

use jiff::Timestamp;
use priviot_catalogue::{Sender, Stream};
use priviot_engine::{CLOCK_LEAD_MAX_MICROSECONDS, Row};

const SECOND: i64 = 1_000_000;
/// No live reading waits for delivery for ten years.
const DELAY_MAX: i64 = 10 * 365 * 24 * 3600 * SECOND;
/// A clock that was never set starts in 1970, 1980 or 2000. These are the years up to 1980, and 2000.
const UNSET_CLOCK_TIMES: [Range<i64>; 2] =
    [i64::MIN..347_155_200 * SECOND, 946_684_800 * SECOND..978_307_200 * SECOND];

/// Tells which of one sender's rows lie before a time. All times are in microseconds.
#[derive(Clone, Copy)]
pub(super) struct Cutoff {
    time: i64,
    /// None for a live sender.
    imported_at: Option<i64>,
}

impl Cutoff {
    pub fn new(before: Timestamp, stream: &Stream, sender: &Sender) -> Self {
        let finished_at = sender.import().and_then(|import| stream.imports[import].finished_at);
        Self { time: before.as_microsecond(), imported_at: finished_at.map(|at| at * SECOND) }
    }

    /// Whether an import whose earliest row has this time may have an old one.
    pub fn reaches(self, earliest: Option<i64>) -> bool {
        earliest.into_iter().chain(self.imported_at).any(|time| time < self.time)
    }

    pub fn is_after(self, row: &Row<'_>) -> bool {
        let arrival = self.imported_at.unwrap_or(row.arrival.time_ms as i64 * 1_000);
        self.is_after_time(row.time, arrival)
    }

    fn is_after_time(self, own: i64, arrival: i64) -> bool {
        let is_too_early = |time: i64| match self.imported_at {
            Some(_) => UNSET_CLOCK_TIMES.iter().any(|times| times.contains(&time)),
            None => time < arrival - DELAY_MAX,
        };
        // Whoever names so early a time means the rows' own.
        let is_meant = own != priviot_frame::NO_TIME && is_too_early(self.time);
        let is_wrong =
            own > arrival + CLOCK_LEAD_MAX_MICROSECONDS || is_too_early(own) && !is_meant;
        (if is_wrong { arrival } else { own }) < self.time
    }
}

#[cfg(test)]
mod tests {
    use priviot_frame::NO_TIME;

    use super::*;

    fn year(year: i32) -> i64 {
        format!("{year}-06-01T00:00Z").parse::<Timestamp>().unwrap().as_microsecond()
    }

    #[test]
    fn a_row_goes_by_its_arrival_only_where_its_own_time_cannot_be_right() {
        let arrival = year(2026);
        for imported_at in [None, Some(arrival)] {
            let is_old = |own, before| {
                Cutoff { time: year(before), imported_at }.is_after_time(own, arrival)
            };
            for wrong in [year(1970), year(1980), year(2000), year(2099)] {
                assert!(!is_old(wrong, 2025) && is_old(wrong, 2027));
            }
            assert!(is_old(year(2020), 2025) && !is_old(year(2020), 2019));
            assert!(is_old(year(1970), 1971), "such a time is meant");
        }
        let of_an_import = |before| Cutoff { time: year(before), imported_at: Some(arrival) };
        assert!(of_an_import(2025).is_after_time(year(2004), arrival), "a file may hold history");
        assert!(!of_an_import(1971).is_after_time(NO_TIME, arrival));
        assert!(of_an_import(2027).is_after_time(NO_TIME, arrival));
    }
}
