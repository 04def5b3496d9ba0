//! One member's open catalogue, between their home and their store.

mod notes;
mod opening;
mod restoring;
mod tidy;
mod timezone;

use std::collections::HashMap;

use priviot_api::{Cloud, Entry};
use priviot_error::{Code, Result};
use priviot_frame::SenderId;
use priviot_home::{Home, Place};
use priviot_job::{Digest, Identity, Receipt};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Catalogue, Receipts,
    chain::{Draft, Witness},
    replica::{self, Log, OpenLog, Replica, Senders},
};

pub use notes::Note;

/// A member's way to their store.
pub struct Connection {
    pub home: Home,
    pub place: Place,
    pub identity: Identity,
    pub cloud: Box<dyn Cloud>,
    pub open_log: OpenLog,
}

/// With the catalogue as of the last sync.
pub struct Session {
    connection: Connection,
    replica: Replica,
}

impl Session {
    pub fn home(&self) -> &Home {
        &self.connection.home
    }

    pub fn place(&self) -> &Place {
        &self.connection.place
    }

    pub fn identity(&self) -> &Identity {
        &self.connection.identity
    }

    /// What the cloud itself can see and do.
    pub fn cloud(&self) -> &dyn Cloud {
        &*self.connection.cloud
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.replica.catalogue
    }

    /// A sealed file of the home. None if there is no such file.
    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.home().load(self.identity(), name)
    }

    pub fn save(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.home().save(self.identity(), name, value)
    }

    /// `streams` are the indices of those that the job read. Returns the file's path.
    pub fn keep_receipt(&self, receipt: &Receipt, streams: Vec<usize>) -> Result<String> {
        Receipts::of(self.home()).keep(receipt, streams, self.identity(), self.catalogue())
    }

    pub fn require_admin(&self) -> Result<()> {
        let role = &self.catalogue().member(self.identity().public())?.role;
        if role.is_admin() { Ok(()) } else { Err(role.refusal()) }
    }

    /// For a process that runs for long. It fails once this member has been removed.
    pub fn refresh(&mut self) -> Result<()> {
        self.accept(self.later_entries()?)
    }

    /// Appends the entry that `build` drafts. It drafts again if another member came first.
    pub fn commit<T>(&mut self, mut build: impl FnMut(&mut Draft<'_>) -> Result<T>) -> Result<T> {
        loop {
            let Connection { cloud, identity, .. } = &self.connection;
            match self.replica.append(&**cloud, identity, &mut build) {
                Err(error) if error.code == Code::Conflict && self.replica.has_missed_changes() => {
                    self.load_all_senders()?
                }
                built => return built.and_then(|built| self.remember().map(|()| built)),
            }
        }
    }

    /// Whether a sender that is left on disk may have rows of these times, in microseconds.
    pub fn may_lack_rows(&self, stream: usize, times: (i64, i64)) -> bool {
        self.replica.may_lack_rows(stream, times)
    }

    pub fn load_all_senders(&mut self) -> Result<()> {
        if !self.replica.has_all_senders() {
            let Connection { home, identity, cloud, .. } = &self.connection;
            let id = self.catalogue().id;
            self.replica =
                Replica::current(home, identity, &**cloud, &*self.log()?, id, Senders::All)?;
        }
        Ok(())
    }

    /// The store's last batch in which frames of the sender count, if its key has ended.
    pub fn last_batch(&self, sender: SenderId) -> Option<u64> {
        let recorded = self.catalogue().registers.last_batches.get(&sender);
        recorded.or(self.replica.ended_keys.get(&sender)).copied()
    }

    /// Holds replaced keys to these last batches, though no admin has put them on record yet.
    pub fn assume_ended(&mut self, last_batches: &HashMap<SenderId, u64>) {
        self.replica.ended_keys.extend(last_batches);
    }

    /// Fetches the whole log, checks every signature up to the head that this home knows, and shows
    /// each change. Returns the digest of each entry.
    pub(crate) fn replay(&self, witness: &mut Witness<'_>) -> Result<Vec<Digest>> {
        let mut entries = replica::fetch(self.cloud(), 0, None)?;
        entries.truncate(self.catalogue().length as usize);
        let mut replay = Catalogue::unlock(&entries, self.identity())?;
        entries.iter().try_for_each(|entry| replay.accept(entry, self.identity(), witness))?;
        if replay.head != self.catalogue().head {
            return Err(Code::Rollback.error(
                "the store's log does not lead to the head that this home knows",
                "do not trust this store",
            ));
        }
        Ok(entries.iter().map(Entry::digest).collect())
    }

    fn later_entries(&self) -> Result<Vec<Entry>> {
        replica::fetch(self.cloud(), self.catalogue().length, Some(self.catalogue().head))
    }

    fn accept(&mut self, entries: Vec<Entry>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        self.replica.accept(entries, &self.connection.identity)?;
        self.remember()
    }

    fn remember(&mut self) -> Result<()> {
        let log = self.log()?;
        let Connection { home, identity, cloud, .. } = &self.connection;
        self.replica.remember(home, identity, &**cloud, &*log)
    }

    fn log(&self) -> Result<Box<dyn Log>> {
        (self.connection.open_log)(self.home())
    }
}
