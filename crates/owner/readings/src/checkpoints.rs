//! What this home has authenticated of each live sender. It bounds the walk along a key chain, lets
//! a query on recent times skip old frames, and shows when a store has lost frames that it had.

use std::collections::{HashMap, HashSet};

use priviot_api::{News, NewsSince};
use priviot_engine::{Ahead, Coverage, Hole, Mark};
use priviot_error::Result;
use priviot_frame::{Chain, Key, Position, SenderId};
use priviot_home::CHECKPOINTS;
use serde::{Deserialize, Serialize};

use crate::{Readings, query::Query, walk::Walk};

#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoints {
    senders: HashMap<SenderId, Seen>,
    /// The store's latest batch that the rest accounts for.
    cursor: u64,
    /// The senders that have lost marks since their frames were last read.
    overtaken: HashSet<SenderId>,
    /// For each sender, a position at or before all of its frames in the store.
    lowest: HashMap<SenderId, Position>,
    /// Only of the senders that have such rows.
    ahead: HashMap<SenderId, Ahead>,
    salted: HashSet<SenderId>,
    #[serde(skip)]
    has_news: bool,
}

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
        Some(self.senders.get(&sender)?.last)
    }

    /// No frame before it has the sender's newest row.
    pub fn before_newest(&self, sender: SenderId) -> Option<Position> {
        let (last, _) = self.senders.get(&sender)?.marks.last()?;
        if !self.salted.contains(&sender) {
            return Some(last.position);
        }
        self.before(sender, last.time, None).map(|(mark, _)| mark.position)
    }

    /// Where the sender's rows lie that its marks leave out, if one may be dated before `time`.
    pub fn frames_ahead(&self, sender: SenderId, time: i64) -> Option<Hole> {
        let ahead = self.ahead.get(&sender).filter(|ahead| ahead.earliest_time < time)?;
        let position = |rank: i64| Position::from_rank(rank as u64);
        Some(Hole { first: position(ahead.first), last: position(ahead.last) })
    }

    /// Whether the store may hold frames of the sender before that position.
    pub fn has_frames_before(&self, sender: SenderId, position: Position) -> bool {
        self.lowest.get(&sender).is_some_and(|lowest| *lowest < position)
    }

    /// A sealer that was restored from a backup sends new rows at old positions, and a mark says
    /// nothing of rows that arrived after it was made.
    fn drop_overtaken_marks(&mut self, News { cursor, senders }: News) {
        for (sender, first) in senders {
            let lowest = self.lowest.entry(sender).or_insert(first);
            *lowest = first.min(*lowest);
            if let Some(seen) = self.senders.get_mut(&sender) {
                seen.marks.retain(|(mark, _)| mark.position < first);
                self.overtaken.insert(sender);
            }
        }
        self.has_news = cursor != self.cursor;
        self.cursor = cursor;
    }

    /// The latest mark before which no row was as late as `time`, or that is not past `position`.
    pub fn before(
        &self,
        sender: SenderId,
        time: i64,
        position: Option<Position>,
    ) -> Option<&(Mark, Key)> {
        self.senders
            .get(&sender)?
            .marks
            .iter()
            .take_while(|(mark, _)| mark.time < time || Some(mark.position) <= position)
            .last()
    }
}

impl Readings<'_> {
    /// Losing them costs only time, so a file that does not open counts as empty.
    pub(crate) fn checkpoints(&self) -> Checkpoints {
        let stored = self.session.load(CHECKPOINTS).or_else(|_| {
            // A file of format 1 ends after the senders.
            let senders = self.session.load(CHECKPOINTS)?;
            Result::<_>::Ok(
                senders.map(|senders| Checkpoints { senders, ..Checkpoints::default() }),
            )
        });
        let mut checkpoints: Checkpoints = stored.ok().flatten().unwrap_or_default();
        let since = |after| self.session.cloud().news(NewsSince { after, wait: false });
        let news = match since(checkpoints.cursor) {
            // The store was restored, and numbers its batches anew.
            Ok(news) if news.cursor < checkpoints.cursor => since(0),
            news => news,
        };
        match news {
            Ok(news) => checkpoints.drop_overtaken_marks(news),
            Err(_) => checkpoints.senders.values_mut().for_each(|seen| seen.marks.clear()),
        }
        checkpoints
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
            let is_overtaken = checkpoints.overtaken.remove(&sender.id);
            let is_news = |last: &Position| {
                sender.commitment().is_none()
                    && (is_overtaken || checkpoints.last(sender.id) < Some(*last))
            };
            let Some(last) = coverage.last.filter(is_news) else { continue };
            let seen =
                checkpoints.senders.entry(sender.id).or_insert(Seen { last, marks: Vec::new() });
            seen.last = seen.last.max(last);
            checkpoints.salted.extend(coverage.is_salted.then_some(sender.id));
            if coverage.ahead != Ahead::default() {
                checkpoints.ahead.entry(sender.id).or_default().add(coverage.ahead);
            }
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
        if !changed && !checkpoints.has_news {
            return Ok(());
        }
        // The next query can ask for the same news again.
        self.session
            .save(CHECKPOINTS, &checkpoints)
            .or_else(|error| if changed { Err(error) } else { Ok(()) })
    }
}
