//! Local times around the two changes of the clocks in a year.
//!
//! In autumn an hour comes twice, and only the order of all its rows shows which is which. So a first
//! pass notes those rows, and later passes go by the verdicts.

use std::collections::BTreeMap;

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
    tz::{AmbiguousOffset, Offset, TimeZone},
};
use priviot_error::{
    Code, Result,
    setting::{REPEATED_HOUR, TIMEZONE},
};

use super::Misfit;
use crate::{RepeatedHour, input::Input};

const INSTANT: SignedDuration = SignedDuration::from_nanos(1);

/// For each time that came twice, in the order of the file, whether the second is meant.
#[derive(Debug, Default)]
pub struct Verdicts(Vec<bool>);

#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub cell: usize,
    pub device: &'a str,
    pub line: u64,
}

#[derive(Clone, Copy)]
struct Doubt {
    /// Its place among the verdicts.
    number: usize,
    line: u64,
    local: DateTime,
    /// It is the very end of the repeated hour, which an interval that ends there bears twice.
    is_end: bool,
}

#[derive(Clone, Default)]
struct Column {
    previous: Option<(DateTime, Timestamp)>,
    /// How many more of its steps went forward in time than back.
    rises: i64,
    /// It changes whenever the column leaves the repeated hour, as it does between two series.
    visit: u64,
}

pub struct ClockChanges<'a> {
    verdicts: Option<&'a Verdicts>,
    columns: Vec<Column>,
    doubts: usize,
    /// By cell, visit, day and device.
    visits: BTreeMap<(usize, u64, Date, String), Vec<Doubt>>,
}

impl<'a> ClockChanges<'a> {
    pub fn new(verdicts: Option<&'a Verdicts>) -> Self {
        Self { verdicts, columns: Vec::new(), doubts: 0, visits: BTreeMap::new() }
    }

    pub(super) fn place(
        &mut self,
        local: DateTime,
        zone: &TimeZone,
        occasion: Occasion<'_>,
    ) -> Result<Timestamp, Misfit> {
        if self.columns.len() <= occasion.cell {
            self.columns.resize(occasion.cell + 1, Column::default());
        }
        let just_before = || {
            local.checked_sub(INSTANT).ok().map(|local| zone.to_ambiguous_timestamp(local).offset())
        };
        let is_on_the_hour = local.minute() == 0 && local.second() == 0;
        let mut is_skipped = false;
        let offset = match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Fold { before, after } => {
                self.settle(local, before, after, false, occasion)
            }
            // An interval may end, and a day begin, just as the clocks skip.
            AmbiguousOffset::Gap { before, .. }
                if matches!(just_before(), Some(AmbiguousOffset::Unambiguous { .. })) =>
            {
                is_skipped = true;
                before
            }
            AmbiguousOffset::Gap { .. } => return Err(Misfit::Skipped),
            AmbiguousOffset::Unambiguous { offset } => {
                match is_on_the_hour.then(just_before).flatten() {
                    Some(AmbiguousOffset::Fold { before, after }) => {
                        self.settle(local, before, after, true, occasion)
                    }
                    other => {
                        is_skipped = matches!(other, Some(AmbiguousOffset::Gap { .. }));
                        self.columns[occasion.cell].visit += 1;
                        offset
                    }
                }
            }
        };
        let instant = offset.to_timestamp(local).map_err(|_| Misfit::Time)?;
        let column = &mut self.columns[occasion.cell];
        let previous = column.previous.replace((local, instant));
        column.rises += previous.map_or(0, |(previous, _)| local.cmp(&previous) as i64);
        // A clock that shows both 02:00 and 03:00 on that day did not skip.
        let did_not_skip = is_skipped
            && previous.is_some_and(|(its_local, its_instant)| {
                its_local != local && its_instant == instant
            });
        if did_not_skip { Err(Misfit::Skipped) } else { Ok(instant) }
    }

    fn settle(
        &mut self,
        local: DateTime,
        before: Offset,
        after: Offset,
        is_end: bool,
        occasion: Occasion<'_>,
    ) -> Offset {
        let number = self.doubts;
        self.doubts += 1;
        let Some(Verdicts(verdicts)) = self.verdicts else {
            let Occasion { cell, device, line } = occasion;
            let day = local.checked_sub(SignedDuration::from_hours(12)).unwrap_or(local).date();
            let visit = (cell, self.columns[cell].visit, day, device.to_owned());
            self.visits.entry(visit).or_default().push(Doubt { number, line, local, is_end });
            return after;
        };
        if verdicts.get(number) == Some(&false) { before } else { after }
    }

    /// `given` counts where the order of the rows shows nothing.
    pub fn judge(self, given: Option<RepeatedHour>, input: &Input) -> Result<Verdicts> {
        let mut verdicts = vec![true; self.doubts];
        for ((cell, ..), mut doubts) in self.visits {
            if self.columns[cell].rises < 0 {
                doubts.reverse();
            }
            let by_flag = || {
                given.map(|given| {
                    doubts
                        .iter()
                        .map(|doubt| doubt.is_end || given == RepeatedHour::Second)
                        .collect()
                })
            };
            let seconds = by_order(&doubts).or_else(by_flag).ok_or_else(|| {
                let Doubt { line, local, .. } = doubts[0];
                input.error_at(
                    Code::Ambiguous,
                    line,
                    format!("{local} comes twice as the clocks go back, and the order of the rows does not show which is meant"),
                    format!("pass {}; or a fixed offset such as {}, if this clock has no summer time", REPEATED_HOUR.to("first or second"), TIMEZONE.to("+01:00")),
                )
            })?;
            doubts
                .iter()
                .zip(seconds)
                .for_each(|(doubt, is_second)| verdicts[doubt.number] = is_second);
        }
        Ok(Verdicts(verdicts))
    }
}

/// For each of the rows, oldest first, whether it lies in the second hour.
fn by_order(doubts: &[Doubt]) -> Option<Vec<bool>> {
    let steps_back =
        Vec::from_iter((1..doubts.len()).filter(|&row| doubts[row].local < doubts[row - 1].local));
    match steps_back[..] {
        [second_hour] => Some((0..doubts.len()).map(|row| row >= second_hour).collect()),
        [] => by_halves(doubts),
        _ => None,
    }
}

/// Rows that are sorted by the clock have each time twice, first for the first hour.
fn by_halves(doubts: &[Doubt]) -> Option<Vec<bool>> {
    let within =
        doubts.iter().take_while(|doubt| !doubt.is_end && doubt.local == doubts[0].local).count();
    let mut seconds = Vec::new();
    for equal in doubts.chunk_by(|a, b| a.local == b.local) {
        let is_doubled = if equal[0].is_end { within > 0 && equal.len() > within } else { true };
        if is_doubled && equal.len() % 2 == 1 {
            // Intervals that end on the hour have 02:00 once and 03:00 twice.
            let ends = doubts.iter().filter(|doubt| doubt.is_end).count();
            (ends == 2 * equal.len()).then_some(())?;
            seconds.extend(equal.iter().map(|_| false));
        } else {
            seconds.extend((0..equal.len()).map(|row| !is_doubled || row >= equal.len() / 2));
        }
    }
    Some(seconds)
}
