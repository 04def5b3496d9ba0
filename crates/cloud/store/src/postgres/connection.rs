//! Pooled connections, for callers that block. Every wait has an end.

use std::{
    cell::Cell,
    error::Error as _,
    pin::{Pin, pin},
    sync::LazyLock,
    time::Duration,
};

use bytes::BytesMut;
use deadpool_postgres::{Connect, Manager, ManagerConfig, Object, Pool, PoolError};
use futures_util::{FutureExt, StreamExt, future::maybe_done};
use priviot_error::Code;
use tokio::{runtime::Runtime, task::JoinHandle};
use tokio_postgres::{
    Client, SimpleQueryMessage, Statement,
    error::SqlState,
    types::{IsNull, ToSql, Type, to_sql_checked},
};

use super::address::Address;
use crate::{
    Attempt, Failure,
    sql::{COLUMNS_MAX, Row, Sql, Value, Visit},
};

const CONNECT_TIME: Duration = Duration::from_secs(20);
const TURN_TIME: Duration = Duration::from_secs(60);
/// Longer than a wait for a lock, and shorter than a client waits for the server.
const SILENCE_MAX: Duration = Duration::from_secs(100);
const IDLE_TIME: Duration = Duration::from_secs(60);

/// The store's tables grow from nothing within one transaction, faster than their statistics, so
/// the planner is held to the indexes. A commit waits for the disk whatever the default is. The
/// keepalives free the locks of a machine that has vanished.
const SESSION: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET plan_cache_mode = force_generic_plan; SET lock_timeout = '60s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// The columns of a row, as text.
pub type Texts = Vec<String>;

/// Drives the sockets of all stores in this process.
pub fn runtime() -> Attempt<&'static Runtime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()
    });
    RUNTIME.as_ref().map_err(|error| {
        Code::Io.error(format!("cannot start threads: {error}"), "check the system's limits").into()
    })
}

fn wait<T>(patience: Duration, work: impl Future<Output = T>) -> Attempt<T> {
    let mut work = pin!(work);
    let _inside = runtime()?.enter();
    if let Some(ready) = work.as_mut().now_or_never() {
        return Ok(ready);
    }
    runtime()?.block_on(tokio::time::timeout(patience, work)).map_err(|_| silent())
}

fn silent() -> Failure {
    Code::Unavailable.error("the database does not answer", "check it and the network").into()
}

pub fn pool(address: &Address) -> Attempt<Pool> {
    let manager =
        Manager::from_connect(address.config.clone(), address.clone(), ManagerConfig::default());
    let pool = Pool::builder(manager)
        .max_size(address.pool_size)
        .runtime(deadpool_postgres::Runtime::Tokio1)
        .create_timeout(Some(CONNECT_TIME))
        .wait_timeout(Some(TURN_TIME));
    Ok(pool.build().map_err(|error| Code::Io.error(error.to_string(), "report this as a bug"))?)
}

impl Address {
    pub fn session(&self) -> String {
        format!("SET search_path = \"{}\"; {SESSION}", self.schema)
    }
}

type Connecting<'a> = Pin<
    Box<dyn Future<Output = Result<(Client, JoinHandle<()>), tokio_postgres::Error>> + Send + 'a>,
>;

impl Connect for Address {
    fn connect(&self, _: &tokio_postgres::Config) -> Connecting<'_> {
        Box::pin(async {
            let (client, connection) = self.config.connect(self.tls.clone()).await?;
            // The client's next request reports a failure.
            let driver = tokio::spawn(connection.map(drop));
            client.batch_execute(&self.session()).await?;
            Ok((client, driver))
        })
    }
}

/// Goes back to its pool only if it is in no transaction and no answer is under way. Otherwise it is
/// closed, which rolls back.
pub struct Connection {
    pooled: Option<Object>,
    pub silence_max: Duration,
    in_transaction: bool,
    /// Stays set after a failure.
    is_busy: Cell<bool>,
}

impl Connection {
    /// The pool drops connections that the database has closed, and makes new ones.
    pub fn take(pool: &Pool) -> Attempt<Self> {
        pool.retain(|_, metrics| metrics.last_used() < IDLE_TIME);
        let pooled = match wait(TURN_TIME + CONNECT_TIME, pool.get())? {
            Ok(pooled) => pooled,
            Err(PoolError::Backend(error)) => return Err(error.into()),
            Err(PoolError::Timeout(deadpool_postgres::TimeoutType::Wait)) => {
                let hint = "try again, or have the operator raise `pool_size`";
                let cause = "all the server's connections to the database stayed busy";
                return Err(Code::Unavailable.error(cause, hint).into());
            }
            Err(_) => return Err(silent()),
        };
        Ok(Self {
            pooled: Some(pooled),
            silence_max: SILENCE_MAX,
            in_transaction: false,
            is_busy: false.into(),
        })
    }

    /// Also gives the last row of the script.
    pub fn begin(pool: &Pool, script: &str) -> Attempt<(Self, Texts)> {
        let mut connection = Self::take(pool)?;
        connection.in_transaction = true;
        let row = connection.script(script)?;
        Ok((connection, row))
    }

    /// Commits if `work` succeeds.
    pub fn finish<T>(mut self, work: impl FnOnce(&dyn Sql) -> Attempt<T>) -> Attempt<T> {
        let result = work(&self);
        if self.is_busy.get() {
            // After a failed statement, COMMIT rolls back and reports no error.
            return result.and_then(|_| Err(silent()));
        }
        let ended = self.script(if result.is_ok() { "COMMIT" } else { "ROLLBACK" });
        self.in_transaction = false;
        result.and_then(|result| ended.map(|_| result))
    }

    /// Runs statements without parameters in one trip, and gives the last one's row, if it has one.
    pub fn script(&self, script: &str) -> Attempt<Texts> {
        let was_busy = self.is_busy.replace(true);
        let messages = wait(self.silence_max, self.client().simple_query(script))??;
        self.is_busy.set(was_busy);
        Ok(match messages.iter().nth_back(1) {
            Some(SimpleQueryMessage::Row(row)) => {
                (0..row.len()).map(|column| row.get(column).unwrap_or_default().into()).collect()
            }
            _ => Texts::new(),
        })
    }

    fn client(&self) -> &Object {
        self.pooled.as_ref().expect("it is taken only when the connection is dropped")
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.in_transaction || self.is_busy.get() {
            drop(self.pooled.take().map(Object::take));
        }
    }
}

impl Sql for Connection {
    fn run(&self, statement: &str, calls: &[&Row<'_>], visit: Visit<'_>) -> Attempt<u64> {
        let Some(first) = calls.first() else { return Ok(0) };
        let statement = self.prepare(statement, first)?;
        self.pipeline(calls.iter().map(|parameters| (&statement, *parameters)), visit)
    }

    fn execute_all(&self, statements: &[(&str, &Row<'_>)]) -> Attempt<()> {
        let prepared =
            statements.iter().map(|(statement, parameters)| self.prepare(statement, parameters));
        let prepared: Vec<_> = prepared.collect::<Attempt<_>>()?;
        let calls = prepared.iter().zip(statements.iter().map(|(_, parameters)| *parameters));
        self.pipeline(calls, &mut |_, _| Ok(())).map(drop)
    }
}

impl Connection {
    fn prepare(&self, statement: &str, parameters: &Row<'_>) -> Attempt<Statement> {
        let was_busy = self.is_busy.replace(true);
        let kind = |value: &Value<'_>| {
            if matches!(value, Value::Bytes(_)) { Type::BYTEA } else { Type::INT8 }
        };
        let statement = translate(statement);
        let kinds = Vec::from_iter(parameters.iter().map(kind));
        let prepared =
            wait(self.silence_max, self.client().prepare_typed_cached(&statement, &kinds))??;
        self.is_busy.set(was_busy);
        Ok(prepared)
    }

    fn pipeline<'a>(
        &self,
        calls: impl Iterator<Item = (&'a Statement, &'a Row<'a>)>,
        visit: Visit<'_>,
    ) -> Attempt<u64> {
        let client = self.client();
        let was_busy = self.is_busy.replace(true);
        // The first poll of a query sends it, so all are on their way before any is waited for.
        let queries = Vec::from_iter(calls.map(|(statement, parameters)| {
            let mut query = Box::pin(maybe_done(client.query_raw(statement, parameters.iter())));
            query.as_mut().now_or_never();
            query
        }));
        let mut changed = 0;
        for (index, mut query) in queries.into_iter().enumerate() {
            wait(self.silence_max, query.as_mut())?;
            let mut rows = pin!(query.as_mut().take_output().ok_or_else(silent)??);
            while let Some(row) = wait(self.silence_max, rows.next())?.transpose()? {
                let mut values = [Value::Null; COLUMNS_MAX];
                let values = &mut values[..row.len().min(COLUMNS_MAX)];
                for (column, value) in values.iter_mut().enumerate() {
                    *value = read(&row, column)?;
                }
                visit(index, values)?;
            }
            changed += rows.rows_affected().unwrap_or(0);
        }
        self.is_busy.set(was_busy);
        Ok(changed)
    }
}

/// PostgreSQL writes parameters as `$1`, and takes no advice on indexes.
fn translate(statement: &str) -> String {
    let statement = statement.replace('?', "$");
    match statement.split_once(" INDEXED BY ") {
        Some((before, after)) => {
            before.to_owned() + after.trim_start_matches(|c: char| !c.is_whitespace())
        }
        None => statement,
    }
}

fn read(row: &tokio_postgres::Row, column: usize) -> Attempt<Value<'_>> {
    let value = match *row.columns()[column].type_() {
        Type::BYTEA => row.try_get::<_, Option<&[u8]>>(column)?.map(Value::Bytes),
        Type::BOOL => row.try_get::<_, Option<bool>>(column)?.map(Value::from),
        Type::INT4 => row.try_get::<_, Option<i32>>(column)?.map(|int| Value::Integer(int.into())),
        Type::VOID => None,
        _ => row.try_get::<_, Option<i64>>(column)?.map(Value::Integer),
    };
    Ok(value.unwrap_or(Value::Null))
}

impl ToSql for Value<'_> {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Send + Sync>> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(integer) => integer.to_sql_checked(kind, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::BYTEA)
    }

    to_sql_checked!();
}

/// Whatever went wrong, a client's request is not at fault and may be sent again.
impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let reason = match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(source)) => format!("{error}: {source}"),
            (None, None) => error.to_string(),
        };
        let hint = match error.code() {
            Some(&SqlState::DISK_FULL) => "free some space on the database's disk",
            Some(&SqlState::LOCK_NOT_AVAILABLE) => "another server is writing; try again",
            Some(&SqlState::TOO_MANY_CONNECTIONS) => "lower `pool_size`, or raise max_connections",
            Some(&SqlState::INVALID_CATALOG_NAME) => "make the database first, with createdb",
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                "let the role own the database or the schema"
            }
            Some(code) if code.code().starts_with("28") => {
                "check the role, its password and pg_hba.conf"
            }
            // In TLS 1.3 a client hears of this only after its handshake has ended.
            None if reason.contains("fatal alert") => {
                "check that the database's ssl_ca_file vouches for `sslcert`, and its log"
            }
            None if reason.contains("TLS") => {
                "check `sslmode`, `sslrootcert` and the database's certificate"
            }
            _ => "check that PostgreSQL runs there, and its log; then try again",
        };
        Code::Unavailable.error(format!("the database failed: {reason}"), hint).into()
    }
}
