//! A store in one file.

use std::{
    fs::OpenOptions,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use priviot_error::{Code, Error, Result};
use rusqlite::{Connection, ErrorCode, TransactionBehavior, types::ValueRef};

use crate::{
    Attempt, Failure, damaged,
    sql::{COLUMNS_MAX, Row, Sql, Value, Visit},
};

const FORMAT: i64 = 1;
/// "prvt", so that another program's database is not taken for a store.
const APPLICATION_ID: i64 = 0x7072_7674;
pub const PAGE_BYTES: i64 = 16 << 10;
const LOG_AHEAD: &str = "PRAGMA journal_mode = WAL";
const BUSY_WAIT: Duration = Duration::from_secs(60);
const IDLE_CONNECTIONS_MAX: usize = 8;
const STATEMENTS_MAX: usize = 64;

/// The file beside a store's whose name has this suffix, such as its write-ahead log.
pub fn companion(store: &Path, suffix: &str) -> PathBuf {
    let mut name = store.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub struct Sqlite {
    pub path: PathBuf,
    idle: Mutex<Vec<Connection>>,
    /// SQLite makes a waiting writer sleep and poll. Within one process they queue here instead.
    writer: Mutex<()>,
}

impl Sqlite {
    /// Opens the file, and makes it first if it is not there.
    pub fn create(path: &Path) -> Result<Self> {
        // Closing any descriptor of an open database would drop this process's locks on it.
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
                Err(Error::file("create", path, &error))
            }
            _ => {
                // A backup has no write-ahead log, without which each reader keeps writers out.
                let store = Self::open(path)?;
                store.with_connection(|database| Ok(database.execute_batch(LOG_AHEAD)?))?;
                Ok(store)
            }
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        path.metadata().map_err(|error| Error::file("open the store", path, &error))?;
        let store = Self { path: path.into(), idle: Mutex::default(), writer: Mutex::default() };
        if store.read(|database| Self::is_empty(database, path))? {
            store.with_connection(|database| {
                database.pragma_update(None, "page_size", PAGE_BYTES)?;
                Ok(database.execute_batch(LOG_AHEAD)?)
            })?;
            store.write(|database| {
                if Self::is_empty(database, path)? { Self::make_tables(database) } else { Ok(()) }
            })?;
        }
        Ok(store)
    }

    pub fn make_tables(database: &Connection) -> Attempt<()> {
        database.execute_batch(include_str!("schema.sql"))?;
        database.pragma_update(None, "application_id", APPLICATION_ID)?;
        Ok(database.pragma_update(None, "user_version", FORMAT)?)
    }

    /// Fails unless the file is empty or a store of this format.
    pub fn is_empty(database: &Connection, path: &Path) -> Attempt<bool> {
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

    pub fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> Attempt<T>,
    ) -> Result<T> {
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
        connection.set_prepared_statement_cache_capacity(STATEMENTS_MAX);
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864;")?;
        // Otherwise erased keys and frames would stay readable in the file's free space.
        connection.pragma_update(None, "secure_delete", true)?;
        Ok(connection)
    }

    /// Empties the write-ahead log of what was just deleted. A reader may put that off until the
    /// next checkpoint.
    pub fn scrub(&self) -> Result<()> {
        self.with_connection(|database| {
            database.busy_timeout(Duration::from_secs(2))?;
            let scrubbed = database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
            Ok(database.busy_timeout(BUSY_WAIT).and(scrubbed)?)
        })
    }

    /// Sees one state of the store throughout.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Attempt<T>) -> Result<T> {
        self.with_connection(|connection| work(&*connection.transaction()?))
    }

    pub fn write<T>(&self, work: impl FnOnce(&Connection) -> Attempt<T>) -> Result<T> {
        let _turn = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        self.with_connection(|connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }
}

impl Sql for Connection {
    fn run(&self, statement: &str, calls: &[&Row<'_>], visit: Visit<'_>) -> Attempt<u64> {
        let mut statement = self.prepare_cached(statement)?;
        let width = statement.column_count();
        let mut changed = 0;
        for (index, parameters) in calls.iter().enumerate() {
            for (number, parameter) in (1_usize..).zip(*parameters) {
                let parameter = match *parameter {
                    Value::Null => ValueRef::Null,
                    Value::Integer(integer) => ValueRef::Integer(integer),
                    Value::Bytes(bytes) => ValueRef::Blob(bytes),
                };
                statement.raw_bind_parameter(number, parameter)?;
            }
            let mut rows = statement.raw_query();
            while let Some(row) = rows.next()? {
                let mut values = [Value::Null; COLUMNS_MAX];
                for (column, value) in values[..width].iter_mut().enumerate() {
                    *value = match row.get_ref(column)? {
                        ValueRef::Null => Value::Null,
                        ValueRef::Integer(integer) => Value::Integer(integer),
                        ValueRef::Blob(bytes) => Value::Bytes(bytes),
                        _ => return Err(damaged("a column holds text or a fraction").into()),
                    };
                }
                visit(index, &values[..width])?;
            }
            changed += self.changes();
        }
        Ok(changed)
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        let (code, hint) = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                return damaged(error).into();
            }
            Some(ErrorCode::DiskFull) => (Code::Io, "free some space on the store's disk"),
            Some(ErrorCode::DatabaseBusy) => {
                (Code::Unavailable, "another process holds it; try again")
            }
            _ => (Code::Io, "check the store's disk and permissions"),
        };
        code.error(format!("the store failed: {error}"), hint).into()
    }
}
