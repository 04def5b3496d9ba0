//! Tells a message that the broker sends again, for want of an acknowledgement, from a new one.
//!
//! After a restart only the packet's id and its topic are known: a digest of a reading would give
//! the reading away to whoever has the disk.

use std::collections::{HashSet, VecDeque};

use crate::journal::{Mark, Taken};

/// Twice what a broker may have in flight, and far fewer than it takes for ids to come round.
const REMEMBERED_MAX: usize = 16_384;
/// A broker that hands out the lowest free id repeats one within so many messages.
const REUSE_DISTANCE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Delivery {
    id: u16,
    id_and_topic: Mark,
    payload: Mark,
}

pub fn mark(parts: &[&[u8]]) -> Mark {
    let mut hasher = blake3::Hasher::new();
    parts.iter().for_each(|part| _ = hasher.update(part));
    let hash = hasher.finalize();
    std::array::from_fn(|byte| hash.as_bytes()[byte])
}

impl Delivery {
    pub fn of(id: u16, topic: &str, payload: &[u8]) -> Self {
        Self {
            id,
            id_and_topic: mark(&[&id.to_be_bytes(), topic.as_bytes()]),
            payload: mark(&[payload]),
        }
    }
}

pub struct Resends {
    subscription: Mark,
    taken: VecDeque<Delivery>,
    /// Those whose acknowledgements the last process could not be sure of.
    inherited: HashSet<Mark>,
    unsaved: Vec<Mark>,
    /// How many marks have been saved, and how many of those the broker will not resend.
    saved: u64,
    confirmed: u64,
    in_journal: usize,
    /// For each ping that has no answer yet, how many marks were saved before it.
    pings: VecDeque<u64>,
    /// With such a broker a mark could match a new reading, which would be lost. So none is saved.
    reuses_ids: bool,
}

impl Resends {
    pub fn new(subscription: Mark, inherited: Vec<Mark>) -> Self {
        Self {
            subscription,
            taken: VecDeque::new(),
            unsaved: Vec::new(),
            saved: inherited.len() as u64,
            confirmed: 0,
            in_journal: inherited.len(),
            pings: VecDeque::new(),
            reuses_ids: false,
            inherited: inherited.into_iter().collect(),
        }
    }

    pub fn has(&mut self, delivery: Delivery) -> bool {
        self.inherited.remove(&delivery.id_and_topic) || self.taken.contains(&delivery)
    }

    pub fn note(&mut self, delivery: Delivery, is_resent: bool) {
        let mut recent = self.taken.iter().rev().take(REUSE_DISTANCE);
        if !is_resent && !self.reuses_ids && recent.any(|earlier| earlier.id == delivery.id) {
            self.reuses_ids = true;
            tracing::warn!(
                "the broker reuses packet ids at once, so a power cut can make a message count twice"
            );
        }
        if self.taken.len() == REMEMBERED_MAX {
            self.taken.pop_front();
        }
        self.taken.push_back(delivery);
        self.unsaved.push(delivery.id_and_topic);
    }

    /// What the journal lacks. It must become durable in one step with the messages' frames.
    pub fn change(&self) -> Option<Taken> {
        let added = if self.reuses_ids { Vec::new() } else { self.unsaved.clone() };
        let in_doubt = self.in_doubt();
        let has_changed = !added.is_empty() || in_doubt != self.in_journal;
        has_changed.then_some(Taken { subscription: self.subscription, added, in_doubt })
    }

    /// The journal has the [change](Self::change).
    pub fn note_saved(&mut self) {
        self.in_journal = self.in_doubt();
        self.saved += self.unsaved.len() as u64;
        self.unsaved.clear();
    }

    fn in_doubt(&self) -> usize {
        let unconfirmed = (self.saved - self.confirmed) as usize + self.unsaved.len();
        if self.reuses_ids { 0 } else { unconfirmed.min(REMEMBERED_MAX) }
    }

    /// A new session resends nothing from before it, and starts its ids anew.
    pub fn note_connection(&mut self, has_session: bool) {
        self.pings.clear();
        if !has_session {
            self.taken.clear();
            self.inherited.clear();
            self.unsaved.clear();
            self.confirmed = self.saved;
        }
    }

    pub fn note_ping(&mut self) {
        self.pings.push_back(self.saved);
    }

    /// The broker has all that was acknowledged before the ping, and has resent what it was going to.
    pub fn note_pong(&mut self) {
        if let Some(saved) = self.pings.pop_front() {
            self.confirmed = saved;
            self.inherited.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn save(resends: &mut Resends) -> Option<usize> {
        let change = resends.change();
        resends.note_saved();
        change.map(|change| change.in_doubt)
    }

    #[test]
    fn a_mark_stays_until_a_later_ping_is_answered() {
        let delivery = Delivery::of(7, "hall", b"21.5");
        let mut resends = Resends::new([0; 8], Vec::new());
        resends.note(delivery, false);
        assert!(resends.has(delivery) && !resends.has(Delivery::of(7, "hall", b"22")));
        resends.note_ping();
        resends.note_ping();
        assert_eq!(save(&mut resends), Some(1));
        resends.note_ping();
        for expected in [None, None, Some(0)] {
            resends.note_pong();
            assert_eq!(save(&mut resends), expected);
        }
    }

    #[test]
    fn no_mark_is_kept_where_it_could_match_a_new_reading() {
        let delivery = Delivery::of(1, "hall", b"21.5");
        let mut resends = Resends::new([0; 8], vec![delivery.id_and_topic]);
        resends.note_connection(false);
        assert!(!resends.has(delivery));
        assert_eq!(save(&mut resends), Some(0));
        for expected in [Some(1), Some(0), None] {
            resends.note(delivery, false);
            assert_eq!(save(&mut resends), expected);
        }
    }
}
