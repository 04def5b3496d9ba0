//! What this home has authenticated of each live sender. It bounds the walk along a key chain, lets
//! a query on recent times skip old epochs, and shows when a store has lost frames that it had.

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

impl Checkpoints {
    pub fn last(&self, sender: SenderId) -> Option<Position> {
        Some(self.0.get(&sender)?.last)
    }

    /// The latest mark before which no row was as late as `time`.
    pub fn before(&self, sender: SenderId, time: i64) -> Option<&(Mark, Key)> {
        self.0.get(&sender)?.marks.iter().take_while(|(mark, _)| mark.time < time).last()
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
                .filter(|(mark, _)| mark.epoch >= walk.start.epoch)
                .map_or((walk.start, &walk.start_key), |(mark, key)| (*mark, key));
            let mut chain = Chain::new(sender.id, sender.suite, start.epoch, key.clone());
            for mark in coverage.marks.iter().filter(|mark| mark.epoch > start.epoch) {
                chain.seek(mark.epoch);
                // The job saw nothing before its first epoch, so its times say nothing of those rows.
                seen.marks.push((
                    Mark { epoch: mark.epoch, time: mark.time.max(start.time) },
                    chain.key().clone(),
                ));
            }
            Mark::thin(&mut seen.marks, |(mark, _)| mark.epoch);
            changed = true;
        }
        if changed { self.home.save(&self.identity, FILE, &checkpoints) } else { Ok(()) }
    }
}
