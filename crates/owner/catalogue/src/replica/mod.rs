//! Keeps the home's copy of the catalogue in step with the store's, and appends to it.

mod cache;
mod outline;

use std::{collections::HashMap, time::Duration};

use priviot_api::{Cloud, EntriesFrom, Entry};
use priviot_error::{Code, Error, Result};
use priviot_frame::SenderId;
use priviot_home::Home;
use priviot_job::{Digest, Identity};

use self::cache::{Base, Unloaded};
use crate::{
    Receipts,
    chain::{Catalogue, Draft, OlderSenders},
};

const ATTEMPTS_MAX: u64 = 200;
/// Each command reads the entries since the snapshot again, so they are kept few and small.
const TAIL_ENTRIES_MAX: u64 = 32;
const TAIL_BYTES_MAX: usize = 256 << 10;

/// Every entry that a home has accepted, as the store had it. It is what shows a rollback, and what
/// mends one.
pub trait Log {
    /// The number of entries and the digest of the last, if there is one.
    fn head(&self) -> Result<Option<(u64, Digest)>>;
    /// Those after the snapshot come with their keys.
    fn entries(&self, from: u64) -> Result<Vec<Entry>>;
    fn append(&self, entries: &[Entry]) -> Result<()>;
    fn forget_secrets(&self) -> Result<()>;
}

/// A log is opened for each use, since its user may delete a damaged one at any time.
pub type OpenLog = fn(&Home) -> Result<Box<dyn Log>>;

/// Which of the catalogue's senders are read into memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Senders {
    All,
    /// Enough to enrol or import, in a time that does not grow with the fleet or its history.
    Recent,
}

/// The catalogue as this home last saw it, with no word to the store.
pub fn remembered_catalogue(home: &Home, identity: &Identity, log: &dyn Log) -> Result<Catalogue> {
    Ok(Replica::remembered(home, identity, log)?.catalogue)
}

/// The catalogue as far as this process has read it.
pub struct Replica {
    pub catalogue: Catalogue,
    /// Set while the snapshot's senders are left on disk.
    unloaded: Option<Unloaded>,
    base: Base,
    snapshot_length: u64,
    tail_bytes: usize,
    /// Accepted, but perhaps not in the home's log yet.
    unlogged: Vec<Entry>,
    /// The last batches of replaced keys that have ended, which only an admin can put on record.
    pub ended_keys: HashMap<SenderId, u64>,
}

fn rollback() -> Error {
    Code::Rollback.error(
        "the store shows an older catalogue than this home has seen, or another one",
        "if the store was restored from a backup, an admin runs `priviot republish`, and a member whose latest entries that did not bring back needs a new home; otherwise do not trust it",
    )
}

/// The entries from number `from` on, after checking that the one before has the digest `previous`.
pub fn fetch(cloud: &dyn Cloud, from: u64, previous: Option<Digest>) -> Result<Vec<Entry>> {
    let mut page = cloud.entries(EntriesFrom { number: from })?;
    if page.previous != previous {
        return Err(rollback());
    }
    let mut entries = Vec::new();
    while page.more && !page.entries.is_empty() {
        entries.append(&mut page.entries);
        page = cloud.entries(EntriesFrom { number: from + entries.len() as u64 })?;
    }
    entries.append(&mut page.entries);
    // Nothing signs these two, and they decide what the home's log keeps.
    for (entry, number) in entries.iter_mut().zip(from..) {
        entry.number = number;
        entry.destroys = Vec::new();
    }
    Ok(entries)
}

impl Replica {
    pub fn new(catalogue: Catalogue) -> Self {
        Self {
            snapshot_length: catalogue.length,
            catalogue,
            unloaded: None,
            base: Base::default(),
            tail_bytes: 0,
            unlogged: Vec::new(),
            ended_keys: HashMap::new(),
        }
    }

    /// The snapshot, and then the entries that `later` gives for its length and head.
    fn resume(
        home: &Home,
        identity: &Identity,
        senders: Senders,
        later: impl FnOnce(u64, Option<Digest>) -> Result<Vec<Entry>>,
    ) -> Result<Self> {
        let snapshot = cache::open(home, identity, senders == Senders::All)
            .map(|(catalogue, base, unloaded)| Self { base, unloaded, ..Self::new(catalogue) });
        let (start, previous) = snapshot
            .as_ref()
            .map_or((0, None), |replica| (replica.catalogue.length, Some(replica.catalogue.head)));
        let entries = later(start, previous)?;
        let mut replica =
            snapshot.map_or_else(|| Catalogue::unlock(&entries, identity).map(Self::new), Ok)?;
        replica.accept(entries, identity)?;
        Ok(replica)
    }

    /// The catalogue as this home last saw it, with no word to the store.
    pub fn remembered(home: &Home, identity: &Identity, log: &dyn Log) -> Result<Self> {
        Self::resume(home, identity, Senders::All, |start, _| log.entries(start))
    }

    /// The current catalogue, which starts with the entry `id` and holds all that this home has seen.
    pub fn current(
        home: &Home,
        identity: &Identity,
        cloud: &dyn Cloud,
        log: &dyn Log,
        id: Digest,
        senders: Senders,
    ) -> Result<Self> {
        // This is read before the store is asked, so that a concurrent append is no rollback.
        let (length, head) = log.head()?.unwrap_or((1, id));
        let mut replica = Self::resume(home, identity, senders, |start, previous| {
            let entries = fetch(cloud, start, previous)?;
            let at_head = length
                .checked_sub(start + 1)
                .map(|index| entries.get(index as usize).map(Entry::digest));
            if at_head.is_some_and(|digest| digest != Some(head)) {
                Err(rollback())
            } else {
                Ok(entries)
            }
        })?;
        if replica.unloaded.is_some() && replica.base.is_stale(&replica.catalogue, false) {
            return Self::current(home, identity, cloud, log, id, Senders::All);
        }
        if replica.catalogue.length > length || replica.needs_snapshot() {
            replica.remember(home, identity, cloud, log)?;
        }
        Ok(replica)
    }

    pub fn accept(&mut self, entries: Vec<Entry>, identity: &Identity) -> Result<()> {
        self.catalogue.accept_all(&entries, identity)?;
        self.tail_bytes += entries.iter().map(|entry| entry.sealed.0.len()).sum::<usize>();
        self.unlogged.extend(entries);
        Ok(())
    }

    pub fn has_all_senders(&self) -> bool {
        self.unloaded.is_none()
    }

    /// Whether an entry has changed senders that are left on disk.
    pub fn has_missed_changes(&self) -> bool {
        self.unloaded.is_some() && self.base.is_outdated(&self.catalogue)
    }

    pub fn may_lack_rows(&self, stream: usize, times: (i64, i64)) -> bool {
        self.unloaded.is_some() && self.base.may_have_rows(stream, times)
    }

    fn needs_snapshot(&self) -> bool {
        self.base.is_stale(&self.catalogue, self.unloaded.is_none())
            || self.catalogue.erased_at > self.snapshot_length
            || self.catalogue.length - self.snapshot_length > TAIL_ENTRIES_MAX
            || self.tail_bytes > TAIL_BYTES_MAX
    }

    pub fn remember(
        &mut self,
        home: &Home,
        identity: &Identity,
        cloud: &dyn Cloud,
        log: &dyn Log,
    ) -> Result<()> {
        let _lock = home.lock("cache.lock")?;
        let (logged, head) = log.head()?.unzip();
        let mut entries = std::mem::take(&mut self.unlogged);
        if entries.first().is_some_and(|first| first.number > logged.unwrap_or(0)) {
            // The log was deleted. What is fetched for it must lead to the head that was verified.
            entries = fetch(cloud, logged.unwrap_or(0), head)?;
            entries.retain(|entry| entry.number < self.catalogue.length);
            entries
                .last()
                .filter(|last| last.digest() == self.catalogue.head)
                .ok_or_else(rollback)?;
        }
        entries.retain(|entry| entry.number >= logged.unwrap_or(0));
        if self.catalogue.erased_at > self.snapshot_length {
            home.forget_checkpoints()?;
            Receipts::of(home).forget_erased(identity, &self.catalogue)?;
        }
        let is_due = self.needs_snapshot() && logged <= Some(self.catalogue.length);
        if is_due && self.base.save(home, identity, &self.catalogue, self.unloaded.is_none())? {
            self.snapshot_length = self.catalogue.length;
            self.tail_bytes = 0;
            // The log holds only the keys that the snapshot lacks, so it keeps none that is erased.
            entries.iter_mut().for_each(|entry| entry.secrets.clear());
            log.forget_secrets()?;
        }
        log.append(&entries)
    }

    /// Appends what `build` drafts. If another writer came first, it catches up and drafts again.
    pub fn append<T>(
        &mut self,
        cloud: &dyn Cloud,
        author: &Identity,
        mut build: impl FnMut(&mut Draft<'_>) -> Result<T>,
    ) -> Result<T> {
        for attempt in 0..ATTEMPTS_MAX {
            if self.has_missed_changes() {
                break;
            }
            let older = self.unloaded.as_ref().map(|older| older as &dyn OlderSenders);
            let mut draft = Draft::new(&self.catalogue, author, older);
            let built = build(&mut draft)?;
            let entry = draft.seal()?;
            match cloud.append_entry(entry.clone()) {
                Ok(_) => return self.accept(vec![entry], author).map(|()| built),
                Err(error) if error.code == Code::Conflict => {}
                Err(error) => return Err(error),
            }
            let [jitter] = priviot_job::random();
            std::thread::sleep(Duration::from_micros(attempt.min(20) * 20 * u64::from(jitter)));
            self.accept(fetch(cloud, self.catalogue.length, Some(self.catalogue.head))?, author)?;
        }
        Err(Code::Conflict.error(
            "the store refused the catalogue's next entry again and again",
            "try again when fewer members write",
        ))
    }
}
