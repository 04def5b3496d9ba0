//! Joins a home to its stores: a server or an embedded host, and the home's own log of entries.

use std::{
    fs,
    path::{Path, PathBuf},
};

use priviot_api::{Cloud, Entry, Invite};
use priviot_catalogue::{Connection, Log};
use priviot_client::Client;
use priviot_error::{Code, Error, Result};
use priviot_home::{Home, Place, store_token};
use priviot_host::{Account, Host, WorkerCommand};
use priviot_job::{Digest, Identity};
use priviot_store::{OwnerId, Store};

const LOG_FILE: &str = "catalogue.sqlite";
/// The log is a store with this one owner.
const LOG_OWNER: OwnerId = OwnerId(1);

pub fn connect(
    home: Home,
    place: Place,
    identity: Identity,
    simulator: &Option<WorkerCommand>,
) -> Result<Connection> {
    let token = store_token(&identity);
    let cloud: Box<dyn Cloud> = match &place {
        Place::Server(address) => Box::new(Client::new(Invite { address: address.clone(), token })),
        Place::Embedded(path) => {
            let store = Store::open(&home.folder().join(path))?;
            let caller = store.authenticate(token.hash())?;
            let settings = priviot_host::Settings::unlimited(simulator.clone());
            Box::new(Account { host: Host::new(store, settings), caller })
        }
    };
    Ok(Connection { home, place, identity, cloud, open_log })
}

struct StoredLog {
    store: Store,
    path: PathBuf,
}

pub fn open_log(home: &Home) -> Result<Box<dyn Log>> {
    let path = home.folder().join(LOG_FILE);
    let store = Store::create(&path).map_err(|error| blame(&path, error))?;
    Ok(Box::new(StoredLog { store, path }))
}

/// What a former home left in this folder is about another catalogue.
pub fn forget_log(home: &Home) {
    for suffix in ["", "-wal", "-shm"] {
        // Usually there is none.
        let _ = fs::remove_file(home.folder().join(format!("{LOG_FILE}{suffix}")));
    }
}

/// The errors of a store would send the user to mend the real one, which is sound.
fn blame(path: &Path, error: Error) -> Error {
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

impl StoredLog {
    fn blamed<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| blame(&self.path, error))
    }
}

impl Log for StoredLog {
    fn head(&self) -> Result<Option<(u64, Digest)>> {
        self.blamed(self.store.head(LOG_OWNER))
    }

    fn entries(&self, from: u64) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        loop {
            let mut page =
                self.blamed(self.store.entries(LOG_OWNER, from + entries.len() as u64))?;
            entries.append(&mut page.entries);
            if !page.more {
                return Ok(entries);
            }
        }
    }

    fn append(&self, entries: &[Entry]) -> Result<()> {
        self.blamed(self.store.append_entries(LOG_OWNER, entries, true))
    }

    fn forget_secrets(&self) -> Result<()> {
        self.blamed(self.store.forget_secrets(LOG_OWNER))
    }
}
