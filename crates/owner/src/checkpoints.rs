//! What this home has authenticated of each live sender. It bounds the walk along a key chain, lets
//! a query on recent times skip old frames, and shows when a store has lost frames that it had.

use std::collections::HashMap;

use priviot_engine::{Coverage, Mark};
use priviot_error::Result;
use priviot_frame::{Chain, Key, Position, SenderId};
use serde::{Deserialize, Serialize};

use crate::{Owner, query::Query, release::Walk};

const FILE: &str = "checkpoints.cache";

#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoints(HashMap<SenderId, Seen>);

#[derive(Serialize, Deserialize)]
struct Seen {
    last: Position,
    /// With the chain key of each mark's epoch.
    marks: Vec<(Mark, Key)>,
}

impl Seen {
    /// Keeps a few marks for each doubling of the distance from the last frame, so that a query reads
    /// a small multiple of the frames that it needs.
    fn thin(&mut self, epoch_length: u32) {
        let ordinal = |at: Position| {
            u64::from(at.epoch.get()) * u64::from(epoch_length) + u64::from(at.index)
        };
        let last = ordinal(self.last);
        self.marks.dedup_by_key(|(mark, _)| {
            let octave = (last.saturating_sub(ordinal(mark.position)) + 1).ilog2();
            (octave, ordinal(mark.position) >> octave)
        });
    }
}

impl Checkpoints {
    pub fn last(&self, sender: SenderId) -> Option<Position> {
        Some(self.0.get(&sender)?.last)
    }

    /// The latest mark before which no row was as late as `time`, or that is not past `position`.
    pub fn before(
        &self,
        sender: SenderId,
        time: i64,
        position: Option<Position>,
    ) -> Option<&(Mark, Key)> {
        self.0
            .get(&sender)?
            .marks
            .iter()
            .take_while(|(mark, _)| mark.time < time || Some(mark.position) <= position)
            .last()
    }
}

impl crate::Home {
    /// They hold chain keys, which an erasure must not leave behind.
    pub(crate) fn forget_checkpoints(&self) -> Result<()> {
        self.remove(FILE)
    }
}

impl Owner {
    /// Losing them costs only time, so a file that does not open counts as empty.
    pub(crate) fn checkpoints(&self) -> Checkpoints {
        self.home.load(&self.identity, FILE).ok().flatten().unwrap_or_default()
    }

    pub(crate) fn advance_checkpoints(
        &self,
        mut checkpoints: Checkpoints,
        query: &Query<'_>,
        walks: &[Walk],
        coverage: &[Coverage],
    ) -> Result<()> {
        let mut changed = false;
        for ((part, walk), coverage) in query.parts.iter().zip(walks).zip(coverage) {
            let sender = part.sender;
            let is_news = |last: &Position| {
                sender.commitment().is_none() && checkpoints.last(sender.id) < Some(*last)
            };
            let Some(last) = coverage.last.filter(is_news) else { continue };
            let seen = checkpoints.0.entry(sender.id).or_insert(Seen { last, marks: Vec::new() });
            seen.last = last;
            let (start, key) = seen
                .marks
                .last()
                .filter(|(mark, _)| mark.position >= walk.start.position)
                .map_or((walk.start, &walk.start_key), |(mark, key)| (*mark, key));
            let mut chain = Chain::new(sender.id, sender.suite, start.position.epoch, key.clone());
            for mark in coverage.marks.iter().filter(|mark| mark.position > start.position) {
                chain.seek(mark.position.epoch);
                // The job saw nothing before its start, so its times say nothing of those rows.
                seen.marks
                    .push((Mark { time: mark.time.max(start.time), ..*mark }, chain.key().clone()));
            }
            seen.thin(sender.epoch_length);
            changed = true;
        }
        if changed { self.home.save(&self.identity, FILE, &checkpoints) } else { Ok(()) }
    }
}
