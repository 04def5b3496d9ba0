//! SQLite, all in memory, so that no plaintext reaches a disk. No text of the user's enters its
//! statements: tables and columns are numbered, and values are parameters.

mod folds;
mod functions;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use priviot_error::{Code, setting::MEMORY};
use priviot_readings::Progress;
use rusqlite::{
    Connection, ErrorCode, Statement, ToSql,
    limits::Limit,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};

use crate::{Fault, Problem, Value, Zone, fault::Result};

/// SQLite takes 32,766.
const LITERALS_MAX: usize = 32_000;
const TEXT_BYTES_MAX: i32 = 16 << 20;
const STEPS_BETWEEN_CHECKS: i32 = 20_000;
const TICK: Duration = Duration::from_millis(50);
const STACK_BYTES: usize = 16 << 20;

pub struct Database<'a> {
    connection: Connection,
    literals: Vec<Value>,
    /// Of each literal, by its `Debug` text.
    numbers: HashMap<String, usize>,
    /// Of the tables and functions that it has made.
    names: usize,
    must_stop: Arc<AtomicBool>,
    result_bytes_max: usize,
    progress: &'a dyn Fn(Progress),
}

/// Adds rows to one table.
pub struct Inserter<'c>(Statement<'c>);

/// Set on the way out, also if the user's interrupt unwinds.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Of all of SQLite's connections in this process.
#[expect(unsafe_code, reason = "rusqlite does not wrap this")]
fn bytes_in_use() -> i64 {
    // SAFETY: it takes no argument, and only reads a counter under SQLite's own lock.
    unsafe { rusqlite::ffi::sqlite3_memory_used() }
}

fn out_of_memory() -> Fault {
    let hint = format!(
        "choose fewer rows or columns, aggregate them, or raise {MEMORY}; `priviot export` writes any number of rows"
    );
    Problem::Limit.fault("the query holds more rows at home than fit in memory", hint)
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        let cause = match &error {
            _ if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) => {
                return out_of_memory();
            }
            rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
            other => other.to_string(),
        };
        Problem::Value.fault(
            format!("the query failed: {cause}"),
            "change the query so that this cannot happen",
        )
    }
}

impl<'a> Database<'a> {
    /// Its tables may take half of `memory_bytes`, and so may a result.
    pub fn new(zone: &Zone, memory_bytes: u64, progress: &'a dyn Fn(Progress)) -> Result<Self> {
        let mut connection = Connection::open_in_memory()?;
        connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF; BEGIN")?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, TEXT_BYTES_MAX)?;
        let half = (memory_bytes / 2).clamp(16 << 20, 1 << 50);
        functions::add_all(&connection, zone)?;
        folds::add_all(&connection, half as usize)?;
        let must_stop = Arc::new(AtomicBool::new(false));
        let bytes_max = bytes_in_use() + half as i64;
        let is_told = must_stop.clone();
        let stops = move || is_told.load(Ordering::Relaxed) || bytes_in_use() > bytes_max;
        connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(stops))?;
        Ok(Self {
            connection,
            literals: Vec::new(),
            numbers: HashMap::new(),
            names: 0,
            must_stop,
            result_bytes_max: half as usize,
            progress,
        })
    }

    /// How a statement refers to the value.
    pub fn literal(&mut self, value: &Value) -> Result<String> {
        let number = *self.numbers.entry(format!("{value:?}")).or_insert_with(|| {
            self.literals.push(value.clone());
            self.literals.len()
        });
        if number > LITERALS_MAX {
            let cause = format!("the query has more than {LITERALS_MAX} different values");
            return Err(Problem::Limit.fault(cause, "split it into several queries"));
        }
        Ok(format!("?{number}"))
    }

    fn new_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Returns its name. It gives null for null.
    pub fn function(
        &mut self,
        of_integer: impl Fn(i64) -> Value + Send + 'static,
    ) -> Result<String> {
        let name = self.new_name("f");
        functions::add(&self.connection, &name, move |[value]| {
            value.integer().map_or(Value::Null, &of_integer)
        })?;
        Ok(name)
    }

    /// Returns its name. Each column is called `c` and its number.
    pub fn table(&mut self, columns: impl IntoIterator<Item = usize>) -> Result<String> {
        let name = self.new_name("t");
        self.connection
            .execute_batch(&format!("CREATE TABLE {name} ({})", column_list(columns)))?;
        Ok(name)
    }

    /// Returns its name.
    pub fn table_of(&mut self, select: &str) -> Result<String> {
        let name = self.new_name("t");
        self.rows(&format!("CREATE TABLE {name} AS {select}"))?;
        Ok(name)
    }

    pub fn inserter(&self, table: &str, width: usize) -> Result<Inserter<'_>> {
        let places = vec!["?"; width].join(", ");
        Ok(Inserter(self.connection.prepare(&format!("INSERT INTO {table} VALUES ({places})"))?))
    }

    /// For a statement that is sure to be quick. Returns its values, row after row.
    pub fn rows_at_once(&self, statement: &str) -> Result<Vec<Value>> {
        read(&self.connection, statement, &self.literals, self.result_bytes_max)
    }

    /// Likewise on another thread, while this one shows progress, which is how a user interrupts.
    pub fn rows(&mut self, statement: &str) -> Result<Vec<Value>> {
        let Self { connection, literals, must_stop, result_bytes_max, progress, .. } = self;
        let (finish, finished) = mpsc::channel();
        let work = move || finish.send(read(connection, statement, literals, *result_bytes_max));
        let rows = std::thread::scope(|scope| {
            let _stop = StopOnDrop(must_stop);
            let failed =
                || Code::Io.error("cannot run the query's thread", "check the system's limits");
            std::thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, work)
                .map_err(|_| failed())?;
            loop {
                match finished.recv_timeout(TICK) {
                    Ok(rows) => return rows,
                    Err(RecvTimeoutError::Timeout) => {
                        progress(Progress { stage: "computing", done: 0, total: 0 })
                    }
                    Err(RecvTimeoutError::Disconnected) => return Err(failed().into()),
                }
            }
        });
        must_stop.store(false, Ordering::Relaxed);
        rows
    }
}

pub fn column_list(columns: impl IntoIterator<Item = usize>) -> String {
    Vec::from_iter(columns.into_iter().map(|column| format!("c{column}"))).join(", ")
}

fn read(
    connection: &Connection,
    statement: &str,
    literals: &[Value],
    bytes_max: usize,
) -> Result<Vec<Value>> {
    let mut statement = connection.prepare(statement)?;
    let width = statement.column_count();
    let parameters = rusqlite::params_from_iter(&literals[..statement.parameter_count()]);
    let mut rows = statement.query(parameters)?;
    let mut values = Vec::new();
    let mut bytes = 0;
    while let Some(row) = rows.next()? {
        for column in 0..width {
            let value: Value = row.get(column)?;
            bytes += size_of::<Value>() + value.text().map_or(0, |text| text.len() + 16);
            values.push(value);
        }
        if bytes > bytes_max {
            return Err(out_of_memory());
        }
    }
    Ok(values)
}

impl Inserter<'_> {
    pub fn insert(&mut self, row: &[Value]) -> Result<()> {
        Ok(self.0.execute(rusqlite::params_from_iter(row)).map(drop)?)
    }
}

impl ToSql for Value {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => place.assign_null(),
            Self::Integer(integer) => place.assign_int(*integer),
            Self::Float(number) => place.assign_real(*number),
            Self::Text(text) => place.assign_transient_text(text),
        }
    }
}

impl FromSql for Value {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(integer) => Self::Integer(integer),
            ValueRef::Real(number) => Self::of_number(number),
            ValueRef::Text(_) => value.as_str()?.into(),
            ValueRef::Blob(_) => return Err(FromSqlError::InvalidType),
        })
    }
}
