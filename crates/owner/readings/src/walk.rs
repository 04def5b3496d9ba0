//! How far a job goes along one sender's chain of keys.

use priviot_engine::{Hole, Mark};
use priviot_frame::{Epoch, Key, Position};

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
    /// The frames between some that are dated ahead and the mark where the query really starts.
    pub unread: Option<Hole>,
    pub epochs: Vec<(Epoch, u64)>,
}

impl Walk {
    /// After each epoch, how many empty ones lie between it and the last authenticated one.
    pub fn skipped(&self) -> impl Iterator<Item = u64> {
        let first_unknown =
            self.known.map_or(self.start.position.epoch.get(), |known| known.epoch.get() + 1);
        self.epochs.iter().scan((first_unknown, 0), |(next, skipped), (epoch, _)| {
            *skipped += u64::from(epoch.get().saturating_sub(*next));
            *next = (*next).max(epoch.get() + 1);
            Some(*skipped)
        })
    }

    pub fn shorten(&mut self, skipped_max: u64) {
        let reached = self.skipped().take_while(|skipped| *skipped <= skipped_max).count();
        self.unreached += total(&self.epochs.split_off(reached));
    }
}

pub fn total(epochs: &[(Epoch, u64)]) -> u64 {
    epochs.iter().fold(0_u64, |total, (_, frames)| total.saturating_add(*frames)).min(1 << 40)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_empty_epochs_past_the_last_authentic_one_count_against_the_bound() {
        let epoch = |number: u32| Epoch::try_from(number).unwrap();
        let mut walk = Walk {
            start: Mark { position: Position::FIRST, time: 0 },
            start_key: Key::new([0; 16]),
            known: Some(epoch(100).at(0)),
            expected: 0,
            unreached: 0,
            revoked: 0,
            under_erased_keys: 0,
            unread: None,
            epochs: [(0, 1), (100, 2), (101, 4), (105, 8), (1_000, 16)]
                .map(|(number, frames)| (epoch(number), frames))
                .into(),
        };
        assert_eq!(Vec::from_iter(walk.skipped()), [0, 0, 0, 3, 897]);
        walk.shorten(3);
        assert_eq!((total(&walk.epochs), walk.unreached), (15, 16));
    }
}
