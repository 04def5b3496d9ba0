//! Keeps ciphertext for many owners in one SQLite file. It holds no key, and every query is
//! confined to one owner. A write has returned only once it is durable.

mod backup;
mod blobs;
mod catalogue;
mod frames;
mod joint;
mod news;
mod placement;
mod pools;
mod tokens;
mod usage;

use std::{
    fs::OpenOptions,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use priviot_error::{Code, Error, Result};
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

pub use tokens::Caller;
pub use usage::Usage;

const FORMAT: i64 = 1;
/// "prvt", so that another program's database is not taken for a store.
const APPLICATION_ID: i64 = 0x7072_7674;
const BUSY_WAIT: Duration = Duration::from_secs(60);
const IDLE_CONNECTIONS_MAX: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OwnerId(pub i64);

pub struct Store {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
    /// SQLite makes a waiting writer sleep and poll. Within one process they queue here instead.
    writer: Mutex<()>,
}

/// Lets `?` take the errors of SQLite and our own alike.
enum Failure {
    Sqlite(rusqlite::Error),
    Other(Error),
}

type Attempt<T> = Result<T, Failure>;

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<rusqlite::types::FromSqlError> for Failure {
    fn from(error: rusqlite::types::FromSqlError) -> Self {
        Self::Other(damaged(error))
    }
}

impl From<priviot_frame::Error> for Failure {
    fn from(error: priviot_frame::Error) -> Self {
        Self::Other(damaged(error))
    }
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    Code::Tampered.error(format!("the store is damaged: {reason}"), "restore it from a backup")
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let error = match failure {
            Failure::Sqlite(error) => error,
            Failure::Other(error) => return error,
        };
        let (code, hint) = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => return damaged(error),
            Some(ErrorCode::DiskFull) => (Code::Io, "free some space on the store's disk"),
            Some(ErrorCode::DatabaseBusy) => {
                (Code::Unavailable, "another process holds it; try again")
            }
            _ => (Code::Io, "check the store's disk and permissions"),
        };
        code.error(format!("the store failed: {error}"), hint)
    }
}

impl Store {
    /// Opens the file, and makes it first if it is not there.
    pub fn create(path: &Path) -> Result<Self> {
        // Closing any descriptor of an open database would drop this process's locks on it.
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
                Err(Error::file("create", path, &error))
            }
            _ => Self::open(path),
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        path.metadata().map_err(|error| Error::file("open the store", path, &error))?;
        let store = Self { path: path.into(), idle: Mutex::default(), writer: Mutex::default() };
        if store.read(|database| Self::is_empty(database, path))? {
            store.with_connection(|database| {
                Ok(database
                    .execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;")?)
            })?;
            store.write(|database| {
                if Self::is_empty(database, path)? {
                    database.execute_batch(include_str!("schema.sql"))?;
                    database.pragma_update(None, "application_id", APPLICATION_ID)?;
                    database.pragma_update(None, "user_version", FORMAT)?;
                }
                Ok(())
            })?;
        }
        Ok(store)
    }

    /// Fails unless the file is empty or a store of this format.
    fn is_empty(database: &Connection, path: &Path) -> Attempt<bool> {
        let pragma = |name| database.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
        let tables: i64 =
            database.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
        match (pragma("application_id")?, pragma("user_version")?) {
            (0, 0) if tables == 0 => Ok(true),
            (APPLICATION_ID, FORMAT) => Ok(false),
            (APPLICATION_ID, format) => Err(Error::newer_format("the store", format).into()),
            _ => Err(Code::BadInput
                .error(format!("{} is not a priviot store", path.display()), "check the path")
                .into()),
        }
    }

    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> Attempt<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let connection = idle().pop();
        let mut connection = connection.map_or_else(|| self.connect(), Ok)?;
        let result = work(&mut connection);
        if idle().len() < IDLE_CONNECTIONS_MAX {
            idle().push(connection);
        }
        Ok(result?)
    }

    fn connect(&self) -> Attempt<Connection> {
        let flags =
            rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE | rusqlite::OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(BUSY_WAIT)?;
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864;")?;
        // Otherwise erased keys and frames would stay readable in the file's free space.
        connection.pragma_update(None, "secure_delete", true)?;
        Ok(connection)
    }

    /// Empties the write-ahead log of what was just deleted. A reader may put that off until the
    /// next checkpoint.
    fn scrub(&self) -> Result<()> {
        self.with_connection(|database| {
            database.busy_timeout(Duration::from_secs(2))?;
            let scrubbed = database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
            Ok(database.busy_timeout(BUSY_WAIT).and(scrubbed)?)
        })
    }

    /// Sees one state of the store throughout.
    fn read<T>(&self, work: impl FnOnce(&Transaction<'_>) -> Attempt<T>) -> Result<T> {
        self.with_connection(|connection| work(&connection.transaction()?))
    }

    fn turn_to_write(&self) -> MutexGuard<'_, ()> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write<T>(&self, work: impl FnOnce(&Transaction<'_>) -> Attempt<T>) -> Result<T> {
        let _turn = self.turn_to_write();
        self.with_connection(|connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }
}
