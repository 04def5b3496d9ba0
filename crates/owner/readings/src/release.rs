//! Derives the frame keys that a job needs, and no others.
//!
//! Only the store knows which epochs a live sender has used, and a forged frame can claim any. So
//! the walk past a sender's last authenticated epoch is bounded, and what lies beyond is reported.

use std::collections::HashMap;

use priviot_api::{Cloud, Feed, Span, Spans};
use priviot_catalogue::Origin;
use priviot_engine::{Coverage, Hole, Mark, Sender};
use priviot_error::{Code, Result, Warning};
use priviot_frame::{Chain, Epoch, NO_TIME, Position, Salt, Segment};
use priviot_job::Counts;
use priviot_model::Frames;
use rayon::prelude::*;

use crate::{
    Download, Progress, Readings,
    checkpoints::Checkpoints,
    completeness,
    query::{Part, Query},
    walk::{Walk, total},
};

/// Empty epochs that one sender may skip: a device that reboots each minute, unheard for 6 months.
pub const WALK_DEFAULT: u32 = 1 << 18;
/// A job walks this many times as far in all.
const WALKS_PER_JOB: u64 = 4;
/// What each sender may skip even when forgeries have used up the job's share.
const WALK_FREE: u64 = 16;

/// The keys and the frames of one job.
pub struct Release {
    pub senders: Vec<Sender>,
    pub feed: Feed,
    walks: Vec<Walk>,
    checkpoints: Checkpoints,
}

/// What a job covered of its query.
pub struct Checked {
    pub frames: Frames,
    pub warnings: Vec<Warning>,
    /// For each of the query's parts.
    pub coverage: Vec<Coverage>,
    /// The number of the store's last batch that it read.
    pub last_batch: u64,
}

impl Release {
    /// For each sender, whether its walk came to the last epoch that the store claims.
    pub(crate) fn reaches_every_frame(&self) -> impl Iterator<Item = bool> {
        self.walks.iter().map(|walk| walk.unreached == 0)
    }

    pub fn download<'a>(
        &'a self,
        cloud: &'a dyn Cloud,
        progress: &'a dyn Fn(Progress),
    ) -> Download<'a> {
        let total = self.walks.iter().map(|walk| walk.expected).sum();
        Download { cloud, feed: &self.feed, total, progress }
    }
}

/// A gateway that comes back after a long time skips ahead for all of its devices at once.
fn free_walk(part: &Part<'_>) -> u64 {
    WALK_FREE + if part.sender.by_gateway { Salt::SKIPPED_EPOCHS_MAX.into() } else { 0 }
}

/// The last frame that can count.
fn last_position(part: &Part<'_>) -> Option<Position> {
    let length = u64::from(part.sender.epoch_length.max(1));
    match part.sender.origin {
        Origin::Live | Origin::Replaced | Origin::Erased(_) => None,
        Origin::Revoked(last) => last,
        Origin::Import(_, sealed) => {
            let last = sealed?.commitment.frames.checked_sub(1)?;
            Some(Position::from_rank((last / length) << 16 | (last % length)))
        }
    }
}

impl Readings<'_> {
    pub fn release(&self, query: &Query<'_>) -> Result<Release> {
        self.release_from(query, self.checkpoints())
    }

    pub(crate) fn release_from(
        &self,
        query: &Query<'_>,
        checkpoints: Checkpoints,
    ) -> Result<Release> {
        let mut walks = self.start_walks(query, &checkpoints)?;
        let cursor = self.find_epochs(query, &mut walks)?;
        self.count_under_erased_keys(query, &checkpoints, cursor, &mut walks)?;
        let window = u64::from(query.scope.walk.unwrap_or(WALK_DEFAULT));
        walks.iter_mut().for_each(|walk| walk.shorten(window));
        // The shortest walks go first, so that forgeries on a few senders starve no others.
        let mut by_cost: Vec<_> = (query.parts.iter().map(free_walk).zip(&mut walks))
            .filter_map(|(free, walk)| {
                Some((walk.skipped().last().filter(|cost| *cost > free)?, free, walk))
            })
            .collect();
        by_cost.sort_by_key(|(cost, ..)| *cost);
        let mut budget = Some(WALKS_PER_JOB * window);
        for (cost, free, walk) in by_cost {
            budget = budget.and_then(|budget| budget.checked_sub(cost));
            if budget.is_none() {
                walk.shorten(free);
            }
        }
        let parts = query.parts.par_iter().zip(&mut walks);
        let senders: Vec<_> = parts.map(|(part, walk)| self.derive(part, walk)).collect();
        let spans =
            senders.iter().zip(&walks).flat_map(|(sender, walk)| spans(sender, walk.unread));
        Ok(Release { feed: Feed { cursor, spans: spans.collect() }, senders, walks, checkpoints })
    }

    /// Holds what a job saw against what this home knows, and remembers it. `uses_time` says whether
    /// the result depends on when rows were measured.
    pub fn check(
        &self,
        query: &Query<'_>,
        release: Release,
        counts: Counts,
        coverage: Vec<Coverage>,
        uses_time: bool,
    ) -> Result<Checked> {
        let Release { feed, walks, checkpoints, .. } = release;
        self.check_revocations(query, &coverage)?;
        self.advance_checkpoints(checkpoints, query, &walks, &coverage)?;
        let (frames, warnings) = completeness::assess(query, &walks, &coverage, counts, uses_time);
        Ok(Checked { frames, warnings, coverage, last_batch: feed.cursor })
    }

    fn start_walks(&self, query: &Query<'_>, checkpoints: &Checkpoints) -> Result<Vec<Walk>> {
        let keys = query.streams().into_iter().map(|stream| {
            Ok((stream, self.catalogue().stream_keys(stream, self.session.identity())?))
        });
        let keys: HashMap<_, _> = keys.collect::<Result<_>>()?;
        let (from, to) = query.scope.times().unwrap_or((NO_TIME, i64::MAX));
        let start = |part: &Part<'_>| {
            let sender = part.sender;
            let mark_before = |time, position| {
                checkpoints.before(sender.id, time, position).filter(|(mark, _)| {
                    mark.position >= sender.first
                        && last_position(part).is_none_or(|last| mark.position <= last)
                })
            };
            let mut checkpoint = mark_before(from, part.resume);
            let mut unread = None;
            if let Some((mark, _)) =
                checkpoint.filter(|(mark, _)| Some(mark.position) > part.resume)
                && let Some(ahead) = checkpoints.frames_ahead(sender.id, to)
                && ahead.first <= mark.position
                && ahead.last >= sender.first
            {
                checkpoint = mark_before(NO_TIME, Some(ahead.first));
                unread = between_epoch_and(ahead.last.epoch, mark.position);
            }
            let (start, start_key) = match checkpoint {
                Some(checkpoint) => checkpoint.clone(),
                None => (
                    Mark { position: sender.first, time: NO_TIME },
                    keys[&part.stream].first_key(sender)?,
                ),
            };
            let known = if sender.is_open() {
                checkpoints.last(part.sender.id)
            } else {
                last_position(part)
            };
            let holes = self.catalogue().registers.holes_of(sender.id);
            let is_erased = |position| holes.around(position).is_some();
            Ok(Walk {
                start,
                start_key,
                known: known.filter(|known| *known >= sender.first && !is_erased(*known)),
                unread,
                expected: 0,
                unreached: 0,
                revoked: 0,
                under_erased_keys: 0,
                epochs: Vec::new(),
            })
        };
        query.parts.par_iter().map(start).collect()
    }

    /// A sealer that was restored from an old backup may be behind what the owner has erased.
    fn count_under_erased_keys(
        &self,
        query: &Query<'_>,
        checkpoints: &Checkpoints,
        cursor: u64,
        walks: &mut [Walk],
    ) -> Result<()> {
        for (part, walk) in query.parts.iter().zip(walks) {
            let first = part.sender.first;
            if !part.sender.is_active() || !checkpoints.has_frames_before(part.sender.id, first) {
                continue;
            }
            let span = Span { sender: part.sender.id, first: Position::FIRST, last: first.epoch };
            self.session.cloud().read(&Feed { cursor, spans: vec![span] }, &mut |mut chunk| {
                while let Ok(segment) = Segment::take(&mut chunk) {
                    let early = segment.records().filter(|record| record.position < first);
                    walk.under_erased_keys += early.count() as u64;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Fills in the epochs of each walk, and returns the store's cursor.
    fn find_epochs(&self, query: &Query<'_>, walks: &mut [Walk]) -> Result<u64> {
        let mut live = Vec::new();
        let mut spans = Vec::new();
        for (part, walk) in query.parts.iter().zip(walks) {
            if let Some(commitment) = part.sender.commitment() {
                let all = std::iter::successors(Some(Epoch::FIRST), |epoch| epoch.next());
                walk.epochs = all
                    .take_while(|epoch| Some(epoch.at(0)) <= walk.known)
                    .map(|epoch| (epoch, 0))
                    .collect();
                walk.expected = commitment.frames;
            } else {
                spans.push(Span {
                    sender: part.sender.id,
                    first: walk.start.position,
                    last: Epoch::LAST,
                });
                live.push((part, walk));
            }
        }
        let inventory = self.session.cloud().inventory(Spans { spans })?;
        let in_order = |((_, walk), epochs): (&(_, &mut Walk), &Vec<(Epoch, u64)>)| {
            epochs.is_sorted_by(|a, b| a.0 < b.0)
                && epochs.first().is_none_or(|first| first.0 >= walk.start.position.epoch)
        };
        if inventory.epochs.len() != live.len() || !live.iter().zip(&inventory.epochs).all(in_order)
        {
            return Err(Code::Tampered.error(
                "the store's list of epochs is not the one that was asked for",
                "the server misbehaves; try again",
            ));
        }
        for ((part, walk), epochs) in live.into_iter().zip(inventory.epochs) {
            walk.epochs = epochs;
            if let Some(unread) = walk.unread {
                let resumed = Position::from_rank(unread.last.rank() + 1).epoch;
                walk.epochs.retain(|(epoch, _)| !(unread.first.epoch..resumed).contains(epoch));
            }
            if let Origin::Revoked(last) = part.sender.origin {
                let counted = walk.epochs.partition_point(|(epoch, _)| Some(epoch.at(0)) <= last);
                walk.revoked = total(&walk.epochs.split_off(counted));
            }
        }
        Ok(inventory.cursor)
    }

    fn derive(&self, part: &Part<'_>, walk: &mut Walk) -> Sender {
        let sender = part.sender;
        let mut chain =
            Chain::new(sender.id, sender.suite, walk.start.position.epoch, walk.start_key.clone());
        walk.expected += total(&walk.epochs);
        let mut keys = Vec::with_capacity(walk.epochs.len());
        for (epoch, _) in std::mem::take(&mut walk.epochs) {
            chain.seek(epoch);
            keys.extend(chain.advance());
        }
        let registers = &self.catalogue().registers;
        let mut holes = registers.holes_of(sender.id);
        holes.add(walk.unread);
        Sender {
            id: sender.id,
            suite: sender.suite,
            epoch_length: sender.epoch_length,
            device: part.device,
            version_table: part.version_table,
            first: walk.start.position,
            last: last_position(part),
            last_batch: self.session.last_batch(sender.id),
            holes,
            erased_runs: registers
                .cuts_of(sender.id)
                .iter()
                .flat_map(|cut| cut.runs.clone())
                .collect(),
            commitment: sender.commitment(),
            frames_expected: match sender.origin {
                // What a shard has to do goes by its rows, of which an import's frames have many.
                Origin::Import(_, Some(sealed)) => sealed.rows,
                _ => walk.expected,
            },
            keys,
        }
    }
}

/// The positions after an epoch and before a frame. The store ends a span only with an epoch.
fn between_epoch_and(epoch: Epoch, end: Position) -> Option<Hole> {
    let first = epoch.next()?.at(0);
    (first < end).then(|| Hole { first, last: Position::from_rank(end.rank() - 1) })
}

/// All that has a key, but for the unread frames.
fn spans(sender: &Sender, unread: Option<Hole>) -> Vec<Span> {
    let Some(&(last, _)) = sender.keys.last() else { return Vec::new() };
    let all = Span { sender: sender.id, first: sender.first, last };
    let Some(unread) = unread else { return vec![all] };
    vec![
        Span { last: Position::from_rank(unread.first.rank() - 1).epoch, ..all },
        Span { first: Position::from_rank(unread.last.rank() + 1), ..all },
    ]
}
