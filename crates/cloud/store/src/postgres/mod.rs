//! A store in PostgreSQL, which any number of processes may share.

mod address;
mod connection;
mod member;
mod migrations;
mod parameters;
mod tls;

use std::time::Duration;

use deadpool_postgres::Pool;
use priviot_error::{Error, Result};
use priviot_job::Digest;

use self::{address::Address, connection::Connection};
use crate::{
    Attempt,
    sql::{Lock, Sql},
};

pub use member::{Member, ServerId, replace_setting};

const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// For a statement that may go through a whole store.
const LONG_SILENCE: Duration = Duration::from_secs(86_400);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Makes or migrates the tables.
    Serve,
    /// Changes no table's shape.
    Use,
    /// Like `Serve`, and takes an unfinished copy too.
    Fill,
}

#[derive(Clone)]
pub struct Postgres {
    address: Address,
    purpose: Purpose,
    brief: Pool,
    /// Apart, so that slow readers and compactions cannot keep batches out.
    lengthy: Pool,
}

pub fn name_of(url: &str) -> Result<String> {
    Ok(Address::parse(url)?.name())
}

/// After rows came with their ids.
pub fn pass_used_ids(database: &dyn Sql) -> Attempt<()> {
    ["owners", "tokens", "segments"].iter().try_for_each(|table| {
        let sequence = format!("pg_get_serial_sequence('{table}', 'id')");
        let pass = format!(
            "SELECT setval({sequence}, greatest(max(id), nextval({sequence}))) FROM {table}"
        );
        database.execute(&pass, &[]).map(drop)
    })
}

impl Postgres {
    pub fn open(url: &str, purpose: Purpose) -> Result<Self> {
        let address = Address::parse(url)?;
        let brief = connection::pool(&address)?;
        let lengthy = connection::pool(&address)?;
        let store = Self { address, purpose, brief, lengthy };
        store.migrate(migrations::ALL).map_err(|failure| {
            let error = Error::from(failure);
            error.within(store.address.name())
        })?;
        Ok(store)
    }

    pub fn glance<T>(&self, work: impl FnOnce(&dyn Sql) -> Attempt<T>) -> Result<T> {
        Ok(work(&Connection::take(&self.brief)?)?)
    }

    pub fn read<T>(&self, work: impl FnOnce(&dyn Sql) -> Attempt<T>) -> Result<T> {
        Ok(Connection::begin(&self.brief, SNAPSHOT)?.0.finish(work)?)
    }

    pub fn stream<T>(&self, work: impl FnOnce(&dyn Sql) -> Attempt<T>) -> Result<T> {
        Ok(Connection::begin(&self.lengthy, SNAPSHOT)?.0.finish(work)?)
    }

    /// Each statement sees all that was committed before it, and so all that the lock's last holder
    /// wrote. The format is read under the lock that a migration needs, so that a server which was
    /// left running writes nothing to tables that it does not know.
    pub fn write<T>(&self, lock: Lock, work: impl FnOnce(&dyn Sql) -> Attempt<T>) -> Result<T> {
        let pool = if matches!(lock, Lock::Segments(_)) { &self.lengthy } else { &self.brief };
        let begin = self.begin_write(lock) + migrations::READ_FORMAT;
        let (mut connection, format) = Connection::begin(pool, &begin)?;
        if matches!(lock, Lock::Everything) {
            connection.silence_max = LONG_SILENCE;
        }
        self.require_current(&format, migrations::ALL)?;
        Ok(connection.finish(work)?)
    }

    fn begin_write(&self, lock: Lock) -> String {
        // Advisory locks belong to the database, and each schema in it is a store of its own.
        let key = |lock: Lock| {
            let (kind, owner) = match lock {
                Lock::Rows | Lock::Everything => (0, 0),
                Lock::Segments(owner) => (1, owner.0),
                Lock::Catalogue(owner) => (2, owner.0),
                Lock::Tokens(owner) => (3, owner.0),
                Lock::Pieces(owner) => (4, owner.0),
                Lock::Proposals => (5, 0),
                Lock::Studies => (6, 0),
            };
            let parts: [&[u8]; 3] = [self.address.schema.as_bytes(), &[kind], &owner.to_le_bytes()];
            let digest = Digest::of("priviot 1 lock", &parts).0;
            u64::from_le_bytes(std::array::from_fn(|byte| digest[byte])) >> 1
        };
        let shared = format!("SELECT pg_advisory_xact_lock_shared({});", key(Lock::Everything));
        let own = format!("SELECT pg_advisory_xact_lock({});", key(lock));
        let locks = match lock {
            Lock::Rows => shared,
            Lock::Everything => own,
            _ => shared + &own,
        };
        // A server that hangs in a write must not keep its locks.
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SET LOCAL idle_in_transaction_session_timeout = '60s'; {locks}"
        )
    }
}
