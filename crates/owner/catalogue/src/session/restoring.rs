//! After a store is put back from a backup, an admin's home sends it the newer catalogue.

use priviot_error::{Code, Result};

use super::{Connection, Session};
use crate::{
    Change,
    replica::{self, Replica},
};

impl Session {
    /// Opens on what the home remembers, whatever the store shows.
    pub fn remembered(connection: Connection) -> Result<Self> {
        let Connection { home, identity, open_log, .. } = &connection;
        let replica = Replica::remembered(home, identity, &*open_log(home)?)?;
        let mut session = Self { connection, replica };
        session.require_admin()?;
        // Another admin may have republished already.
        if let Ok(later) = session.later_entries() {
            session.accept(later)?;
        }
        Ok(session)
    }

    /// How many of this home's entries the store has. It must have no others.
    pub fn stored_length(&self) -> Result<u64> {
        let stored = replica::fetch(self.cloud(), 0, None)?;
        let last = stored.len().checked_sub(1).map(|last| (last as u64, stored[last].digest()));
        let logged = self.log()?.entries(last.map_or(0, |last| last.0))?;
        if last.is_some_and(|last| logged.first().is_none_or(|entry| entry.digest() != last.1)) {
            return Err(Code::Rollback.error(
                "the store's catalogue has entries that this home's does not, so the two have forked",
                "restore the backup once more, and republish before any other home writes",
            ));
        }
        Ok(stored.len() as u64)
    }

    /// Sends the missing entries and every key, and applies the tombstones again.
    pub fn republish(&mut self) -> Result<()> {
        self.mark_untidy()?;
        let from = self.stored_length()?;
        for entry in self.log()?.entries(from)? {
            self.cloud().append_entry(entry)?;
        }
        self.commit_and_tidy(|draft| {
            draft.changes.push(Change::Republished { from });
            draft.store_keys_again()
        })?;
        self.home().forget_checkpoints()
    }
}
