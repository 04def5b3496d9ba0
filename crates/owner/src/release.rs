//! Derives the frame keys that a job needs, and no others.
//!
//! Only the store knows which epochs a live sender has used, and a forged frame can claim any. So
//! the walk past a sender's last authenticated epoch is bounded, and what lies beyond is reported.

use std::collections::HashMap;

use priviot_api::{Feed, Span, Spans};
use priviot_engine::{Mark, Sender};
use priviot_error::{Code, Result};
use priviot_frame::{Chain, Epoch, Key, NO_TIME, Position, Salt, Segment};
use rayon::prelude::*;

use crate::{
    Owner,
    catalogue::Origin,
    checkpoints::Checkpoints,
    query::{Part, Query},
};

/// Empty epochs that one sender may skip: a device that reboots each minute, unheard for 6 months.
const WALK_DEFAULT: u32 = 1 << 18;
/// A job walks this many times as far in all.
const WALKS_PER_JOB: u64 = 4;
/// What each sender may skip even when forgeries have used up the job's share.
const WALK_FREE: u64 = 16;

pub struct Release {
    pub senders: Vec<Sender>,
    pub feed: Feed,
    pub walks: Vec<Walk>,
}

/// The owner's own record of one sender in a job.
pub struct Walk {
    pub start: Mark,
    pub start_key: Key,
    /// The last frame that this home had authenticated before the job.
    pub known: Option<Position>,
    /// By the store's word: frames that get a key, frames past the walk, and frames after a revocation.
    pub expected: u64,
    pub unreached: u64,
    pub revoked: u64,
    /// By the store's word: frames that it holds although their keys were erased.
    pub under_erased_keys: u64,
    epochs: Vec<(Epoch, u64)>,
}

impl Walk {
    /// After each epoch, how many empty ones lie between it and the last authenticated one.
    fn skipped(&self) -> impl Iterator<Item = u64> {
        let first_unknown =
            self.known.map_or(self.start.position.epoch.get(), |known| known.epoch.get() + 1);
        self.epochs.iter().scan((first_unknown, 0), |(next, skipped), (epoch, _)| {
            *skipped += u64::from(epoch.get().saturating_sub(*next));
            *next = (*next).max(epoch.get() + 1);
            Some(*skipped)
        })
    }

    fn shorten(&mut self, skipped_max: u64) {
        let reached = self.skipped().take_while(|skipped| *skipped <= skipped_max).count();
        self.unreached += total(&self.epochs.split_off(reached));
    }
}

pub fn total(epochs: &[(Epoch, u64)]) -> u64 {
    epochs.iter().fold(0_u64, |total, (_, frames)| total.saturating_add(*frames)).min(1 << 40)
}

/// A gateway that comes back after a long time skips ahead for all of its devices at once.
fn free_walk(part: &Part<'_>) -> u64 {
    WALK_FREE + if part.sender.by_gateway { Salt::SKIPPED_EPOCHS_MAX.into() } else { 0 }
}

/// The last frame that can count.
fn last_position(part: &Part<'_>) -> Option<Position> {
    let length = u64::from(part.sender.epoch_length.max(1));
    match part.sender.origin {
        Origin::Live | Origin::Erased(_) => None,
        Origin::Revoked(last) => last,
        Origin::Import(_, sealed) => {
            let last = sealed?.commitment.frames.checked_sub(1)?;
            Some(Position::from_rank((last / length) << 16 | (last % length)))
        }
    }
}

impl Owner {
    pub(crate) fn release(&self, query: &Query<'_>, checkpoints: &Checkpoints) -> Result<Release> {
        let mut walks = self.start_walks(query, checkpoints)?;
        let cursor = self.find_epochs(query, &mut walks)?;
        self.count_under_erased_keys(query, checkpoints, cursor, &mut walks)?;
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
        let senders: Vec<_> =
            query.parts.par_iter().zip(&mut walks).map(|(part, walk)| derive(part, walk)).collect();
        let span = |sender: &Sender| {
            Some(Span { sender: sender.id, first: sender.first, last: sender.keys.last()?.0 })
        };
        Ok(Release {
            feed: Feed { cursor, spans: senders.iter().filter_map(span).collect() },
            senders,
            walks,
        })
    }

    fn start_walks(&self, query: &Query<'_>, checkpoints: &Checkpoints) -> Result<Vec<Walk>> {
        let streams =
            query.parts.chunk_by(|a, b| a.stream == b.stream).map(|parts| parts[0].stream);
        let keys = streams
            .map(|stream| Ok((stream, self.catalogue().stream_keys(stream, &self.identity)?)));
        let keys: HashMap<_, _> = keys.collect::<Result<_>>()?;
        let from = query.scope.times().map_or(NO_TIME, |(from, _)| from);
        let start = |part: &Part<'_>| {
            let (start, start_key) =
                match checkpoints.before(part.sender.id, from, part.resume).filter(|(mark, _)| {
                    mark.position >= part.sender.first
                        && last_position(part).is_none_or(|last| mark.position <= last)
                }) {
                    Some(checkpoint) => checkpoint.clone(),
                    None => (
                        Mark { position: part.sender.first, time: NO_TIME },
                        keys[&part.stream].first_key(part.sender)?,
                    ),
                };
            let known = if matches!(part.sender.origin, Origin::Live) {
                checkpoints.last(part.sender.id)
            } else {
                last_position(part)
            };
            Ok(Walk {
                start,
                start_key,
                known: known.filter(|known| *known >= part.sender.first),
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
            self.cloud.read(&Feed { cursor, spans: vec![span] }, &mut |mut chunk| {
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
        let (mut live, mut spans) = (Vec::new(), Vec::new());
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
        let inventory = self.cloud.inventory(Spans { spans })?;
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
            if let Origin::Revoked(last) = part.sender.origin {
                let counted = walk.epochs.partition_point(|(epoch, _)| Some(epoch.at(0)) <= last);
                walk.revoked = total(&walk.epochs.split_off(counted));
            }
        }
        Ok(inventory.cursor)
    }
}

fn derive(part: &Part<'_>, walk: &mut Walk) -> Sender {
    let sender = part.sender;
    let mut chain =
        Chain::new(sender.id, sender.suite, walk.start.position.epoch, walk.start_key.clone());
    walk.expected += total(&walk.epochs);
    let mut keys = Vec::with_capacity(walk.epochs.len());
    for (epoch, _) in std::mem::take(&mut walk.epochs) {
        chain.seek(epoch);
        keys.extend(chain.advance());
    }
    Sender {
        id: sender.id,
        suite: sender.suite,
        epoch_length: sender.epoch_length,
        device: part.device,
        version_table: part.version_table,
        first: walk.start.position,
        last: last_position(part),
        commitment: sender.commitment(),
        frames_expected: walk.expected,
        keys,
    }
}
