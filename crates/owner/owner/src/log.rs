//! Every entry that this home has accepted, as the store had it. It is what shows a rollback, and
//! what mends one.

use std::path::PathBuf;

use priviot_api::Entry;
use priviot_error::{Code, Error, Result};
use priviot_job::Digest;
use priviot_store::{OwnerId, Store};

use crate::Home;

const FILE: &str = "catalogue.sqlite";
/// The log is a store with this one owner.
const OWNER: OwnerId = OwnerId(1);

pub(crate) struct Log {
    store: Store,
    path: PathBuf,
}

/// The errors of a store would send the user to mend the real one, which is sound.
fn blame(path: &std::path::Path, error: Error) -> Error {
    let path = path.display();
    match error.code {
        Code::Tampered | Code::BadInput => Code::BadInput.error(
            format!("the home's file {path} is damaged; the store is not at fault"),
            "delete that file, and the next command fetches its entries again",
        ),
        Code::Io => Code::Io.error(
            format!("cannot use the home's file {path} ({})", error.cause),
            "check the free space and the permissions of the home's disk",
        ),
        _ => error,
    }
}

impl Home {
    pub(crate) fn log(&self) -> Result<Log> {
        let path = self.folder().join(FILE);
        let store = Store::create(&path).map_err(|error| blame(&path, error))?;
        Ok(Log { store, path })
    }

    /// What a former home left in this folder is about another catalogue.
    pub(crate) fn forget_log(&self) {
        for suffix in ["", "-wal", "-shm"] {
            // Usually there is none.
            let _ = std::fs::remove_file(self.folder().join(format!("{FILE}{suffix}")));
        }
    }
}

impl Log {
    fn blamed<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| blame(&self.path, error))
    }

    /// The number of entries and the digest of the last, if there is one.
    pub fn head(&self) -> Result<Option<(u64, Digest)>> {
        self.blamed(self.store.head(OWNER))
    }

    /// Those after the snapshot come with their keys.
    pub fn entries(&self, from: u64) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        loop {
            let mut page = self.blamed(self.store.entries(OWNER, from + entries.len() as u64))?;
            entries.append(&mut page.entries);
            if !page.more {
                return Ok(entries);
            }
        }
    }

    pub fn append(&self, entries: &[Entry]) -> Result<()> {
        self.blamed(self.store.append_entries(OWNER, entries, true))
    }

    pub fn forget_secrets(&self) -> Result<()> {
        self.blamed(self.store.forget_secrets(OWNER))
    }
}
