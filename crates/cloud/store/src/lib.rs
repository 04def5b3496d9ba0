//! Keeps ciphertext for many owners, in one SQLite file or in PostgreSQL. It holds no key that
//! opens a frame, and every query is confined to one owner. A write has returned only once it is
//! durable.

mod backup;
mod blobs;
mod catalogue;
mod copy;
mod discard;
mod frames;
mod joint;
mod news;
mod placement;
mod pools;
mod postgres;
mod reserve;
mod restore;
mod sql;
mod sqlite;
mod tables;
mod tokens;
mod usage;
mod waiting;

use std::path::Path;

use priviot_error::{Code, Error, Result};

use crate::{
    postgres::{Postgres, Purpose},
    sql::{Lock, Sql},
    sqlite::Sqlite,
};

pub use backup::Backup;
pub use copy::Copied;
pub use postgres::{Member, ServerId};
pub use restore::Restored;
pub use tokens::Caller;
pub use usage::Usage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OwnerId(pub i64);

pub struct Store(Backend);

enum Backend {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

/// Lets `?` take the errors of the databases, of stored frames and our own alike.
struct Failure(Error);

type Attempt<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<priviot_frame::Error> for Failure {
    fn from(error: priviot_frame::Error) -> Self {
        Self(damaged(error))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    Code::Tampered.error(format!("the store is damaged: {reason}"), "restore it from a backup")
}

impl Store {
    /// Opens the file, and makes it first if it is not there.
    pub fn create(path: &Path) -> Result<Self> {
        Sqlite::create(path).map(Backend::Sqlite).map(Self)
    }

    pub fn open(path: &Path) -> Result<Self> {
        Sqlite::open(path).map(Backend::Sqlite).map(Self)
    }

    /// Opens the store at a `postgres://` URL, and first makes or migrates its tables.
    pub fn connect(url: &str) -> Result<Self> {
        Postgres::open(url, Purpose::Serve).map(Box::new).map(Backend::Postgres).map(Self)
    }

    /// Opens a store that exists, by its file's path or its `postgres://` URL.
    pub fn open_at(location: &str) -> Result<Self> {
        if !location.contains("://") {
            return Self::open(location.as_ref());
        }
        Postgres::open(location, Purpose::Use).map(Box::new).map(Backend::Postgres).map(Self)
    }

    /// What to call the store at a `postgres://` URL. It has no password in it.
    pub fn name_of(url: &str) -> Result<String> {
        postgres::name_of(url)
    }

    /// For one statement, which needs no transaction.
    fn glance<T>(&self, work: impl FnOnce(&dyn Sql) -> Attempt<T>) -> Result<T> {
        match &self.0 {
            Backend::Sqlite(file) => file.with_connection(|database| work(database)),
            Backend::Postgres(server) => server.glance(work),
        }
    }

    /// Sees one state of the store throughout.
    fn read<T>(&self, work: impl FnOnce(&dyn Sql) -> Attempt<T>) -> Result<T> {
        match &self.0 {
            Backend::Sqlite(file) => file.read(|database| work(database)),
            Backend::Postgres(server) => server.read(work),
        }
    }

    /// The same, for work that goes at the pace of whoever takes the rows.
    fn stream<T>(&self, work: impl FnOnce(&dyn Sql) -> Attempt<T>) -> Result<T> {
        match &self.0 {
            Backend::Sqlite(_) => self.read(work),
            Backend::Postgres(server) => server.stream(work),
        }
    }

    fn write<T>(&self, lock: Lock, work: impl FnOnce(&dyn Sql) -> Attempt<T>) -> Result<T> {
        match &self.0 {
            Backend::Sqlite(file) => file.write(|database| work(database)),
            Backend::Postgres(server) => server.write(lock, work),
        }
    }

    /// Overwrites what was just deleted. PostgreSQL has no way to.
    fn scrub(&self) -> Result<()> {
        match &self.0 {
            Backend::Sqlite(file) => file.scrub(),
            Backend::Postgres(_) => Ok(()),
        }
    }
}
