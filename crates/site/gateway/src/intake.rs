//! What all links share: the spool, the journal, the sealers, and the tally of what became of each message.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError, RwLock, RwLockReadGuard},
};

use priviot_error::{Result, printable};
use priviot_frame::{Batch, BatchBuilder};
use priviot_service::{Metrics, Status};

use crate::{
    admission::{Found, Rejection},
    adoption::Adopter,
    disk::Folder,
    journal::{Group, Held, Journal, Taken},
    lock, now_ms,
    seal::Sealers,
    spool::{Patience, Spool},
};

/// A link's name in metrics and logs.
pub type Link = &'static str;

pub struct Intake {
    pub spool: Mutex<Spool<Folder>>,
    /// It is locked after the adopter, and before the spool.
    pub journal: Mutex<Journal<Folder>>,
    /// Replaced when the settings are read again.
    sealers: RwLock<Sealers>,
    /// If the gateway has a home.
    pub adopter: Option<Mutex<Adopter>>,
    pub counts: Mutex<Counts>,
    problems: Mutex<BTreeMap<String, String>>,
}

#[derive(Default)]
pub struct Counts {
    spooled: BTreeMap<Link, u64>,
    ignored: BTreeMap<Link, u64>,
    rejected: BTreeMap<(Link, &'static str), u64>,
    pub forwarded: u64,
    pub forward_failures: u64,
}

impl Intake {
    pub fn new(
        spool: Spool<Folder>,
        journal: Journal<Folder>,
        sealers: Sealers,
        adopter: Option<Adopter>,
    ) -> Self {
        Self {
            spool: spool.into(),
            journal: journal.into(),
            sealers: sealers.into(),
            adopter: adopter.map(Mutex::new),
            counts: Mutex::default(),
            problems: Mutex::default(),
        }
    }

    pub fn sealers(&self) -> RwLockReadGuard<'_, Sealers> {
        self.sealers.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the messages that are being sealed.
    pub fn replace_sealers(&self, sealers: Sealers) {
        *self.sealers.write().unwrap_or_else(PoisonError::into_inner) = sealers;
    }

    /// Only after this succeeds may a source be told that its frames arrived.
    pub fn store(&self, link: Link, batch: &BatchBuilder, patience: Patience) -> Result<()> {
        if batch.is_empty() { Ok(()) } else { self.append(link, batch.batch(), patience) }
    }

    fn append(&self, link: Link, batch: Batch<'_>, patience: Patience) -> Result<()> {
        let stored = lock(&self.spool).append(batch, patience);
        self.watch("spool", stored)?;
        *lock(&self.counts).spooled.entry(link).or_default() += batch.frames().count() as u64;
        Ok(())
    }

    /// The same for a group that may be more than its frames. [`Self::finish_journal`] must follow.
    pub fn commit(
        &self,
        link: Link,
        taken: Option<Taken>,
        group: &Group,
        patience: Patience,
    ) -> Result<()> {
        if taken.is_none() && group.held.is_empty() && group.released.is_empty() {
            return self.store(link, &group.frames, patience);
        }
        if !group.frames.is_empty() {
            let room = lock(&self.spool).room(patience);
            room.inspect_err(|error| self.report("spool", Some(&error.cause)))?;
        }
        let spool = |batch: Batch<'_>| self.append(link, batch, Patience::CannotWait);
        let committed = lock(&self.journal).commit(taken, group, spool);
        self.watch("journal", committed)
    }

    /// Passes the last group's frames on to the spool. After a failure the next call tries again.
    pub fn finish_journal(&self, link: Link) {
        let spool = |batch: Batch<'_>| self.append(link, batch, Patience::CannotWait);
        let finished = lock(&self.journal).finish(spool);
        let _ = self.watch("finishing the journal", finished);
    }

    /// Held messages may take a quarter as much room as the spool.
    pub fn can_hold(&self) -> bool {
        let bytes_max = lock(&self.spool).bytes_max() / 4;
        lock(&self.journal).held_bytes() < bytes_max
    }

    pub fn claim_held(&self) -> Option<Held> {
        let claimed = lock(&self.journal).claim();
        self.watch("held messages", claimed).ok()?
    }

    fn watch<T>(&self, part: &str, outcome: Result<T>) -> Result<T> {
        self.report(part, outcome.as_ref().err().map(|error| &*error.cause));
        outcome
    }

    /// Counts a message that did not become whole frames.
    pub fn count(&self, link: Link, found: Result<Found, Rejection>) {
        match found {
            Ok(Found::Frames) => {}
            Ok(Found::FramesWithout(misfit)) => {
                self.reject(link, &Rejection { reason: "value_left_out", ..misfit }, 1)
            }
            Ok(Found::OtherEvent) => *lock(&self.counts).ignored.entry(link).or_default() += 1,
            Err(rejection) => self.reject(link, &rejection, 1),
        }
    }

    /// Logs each time that the count doubles, so that a flood cannot fill the log.
    pub fn reject(&self, link: Link, Rejection { reason, detail }: &Rejection, count: u64) {
        let mut counts = lock(&self.counts);
        let total = counts.rejected.entry((link, reason)).or_default();
        let before = std::mem::replace(total, *total + count);
        if before.leading_zeros() != total.leading_zeros() {
            let detail = printable(&detail.chars().take(300).collect::<String>());
            tracing::warn!(link, reason, total = *total, detail, "rejected");
        }
    }

    /// Records whether a part works, and logs each change.
    pub fn report(&self, part: &str, problem: Option<&str>) {
        let mut problems = lock(&self.problems);
        match problem {
            None if problems.remove(part).is_some() => tracing::info!(part, "working"),
            Some(problem) if problems.get(part).is_none_or(|known| known != problem) => {
                tracing::warn!(part, problem, "not working");
                problems.insert(part.into(), problem.into());
            }
            _ => {}
        }
    }

    /// The gateway is not healthy until the part reports, but its log has nothing to warn of.
    pub fn expect(&self, part: &str) {
        lock(&self.problems).insert(part.into(), "starting".into());
    }
}

impl Status for Intake {
    fn problems(&self) -> Vec<String> {
        lock(&self.problems).iter().map(|(part, problem)| format!("{part}: {problem}")).collect()
    }

    fn measure(&self, metrics: &mut Metrics) {
        let (backlog, damaged_bytes) = {
            let spool = lock(&self.spool);
            (spool.backlog(), spool.damaged_bytes())
        };
        let age_ms = backlog.oldest_ms.map_or(0, |oldest| now_ms().saturating_sub(oldest));
        let held_bytes = lock(&self.journal).held_bytes();
        let counts = lock(&self.counts);
        metrics
            .family("priviot_gateway_oldest_frame_seconds", "How long the oldest frame has waited");
        metrics.value(age_ms as f64 / 1e3);
        for (name, help, value) in [
            ("priviot_gateway_backlog_frames", "Frames in the spool", backlog.frames),
            ("priviot_gateway_backlog_bytes", "The size of the spool", backlog.bytes),
            ("priviot_gateway_held_bytes", "Messages that wait for the server", held_bytes),
            ("priviot_gateway_damaged_bytes_total", "Unreadable bytes in the spool", damaged_bytes),
            ("priviot_gateway_forwarded_frames_total", "Frames the server took", counts.forwarded),
            (
                "priviot_gateway_forward_failures_total",
                "Failed deliveries",
                counts.forward_failures,
            ),
        ] {
            metrics.family(name, help).value(value);
        }
        for (name, help, by_link) in [
            ("priviot_gateway_spooled_frames_total", "Frames made durable", &counts.spooled),
            ("priviot_gateway_ignored_total", "Events that carry no reading", &counts.ignored),
        ] {
            metrics.family(name, help);
            by_link.iter().for_each(|(link, count)| metrics.labelled(&[("link", link)], count));
        }
        metrics.family("priviot_gateway_rejected_total", "Messages refused or lost");
        for ((link, reason), count) in &counts.rejected {
            metrics.labelled(&[("link", link), ("reason", reason)], count);
        }
    }
}
