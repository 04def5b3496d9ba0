//! One of the servers that share a store. They never connect to each other: a call is a row, and a
//! notification says to look at it. A server is present while its listening session holds the
//! advisory lock of its id, which PostgreSQL frees when the process dies.

use std::{
    collections::HashMap,
    future::poll_fn,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    time::{Duration, Instant},
};

use priviot_error::{Code, Result};
use tokio::task::JoinHandle;
use tokio_postgres::AsyncMessage;

use super::{Postgres, address::Address, connection::runtime};
use crate::{
    Attempt, Backend, Store,
    sql::{Lock, Sql, values},
};

/// Notifications are lost while a session reconnects, so rows are also looked for this often.
const LOOK_TIME: Duration = Duration::from_millis(500);
const RECONNECT_TIME: Duration = Duration::from_millis(250);
const CONNECT_TIME: Duration = Duration::from_secs(20);
/// A server that is absent for longer is not just reconnecting.
const ABSENCE_MAX: Duration = Duration::from_secs(4);
const CALL_TIME: Duration = Duration::from_secs(110);

/// The ids of the servers that are present.
const PRESENT: &str = "SELECT CAST(classid AS bigint) << 32 | CAST(objid AS bigint) FROM pg_locks
                       WHERE locktype = 'advisory' AND objsubid = 1 AND granted";

/// New at each start, since the workers of the last one are gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServerId(i64);

pub struct Member {
    pub id: ServerId,
    database: Postgres,
    bells: Arc<Bells>,
    /// Rings under the server's own id when a call has come.
    doorbell: Mutex<Receiver<()>>,
    listener: JoinHandle<()>,
}

/// By the id that a notification carries.
#[derive(Default)]
struct Bells(Mutex<HashMap<i64, SyncSender<()>>>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn random_id() -> i64 {
    i64::from_le_bytes(priviot_job::random()) & i64::MAX
}

impl Bells {
    fn hang(&self, id: i64) -> Receiver<()> {
        let (ringer, bell) = sync_channel(1);
        lock(&self.0).insert(id, ringer);
        bell
    }

    fn ring(&self, id: i64) {
        // If it is full, it has been rung already.
        lock(&self.0).get(&id).map(|ringer| ringer.try_send(()));
    }
}

pub fn replace_setting(database: &dyn Sql, name: &str, value: &[u8]) -> Attempt<()> {
    let upsert = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
    database.execute(upsert, &values![name.as_bytes(), value]).map(drop)
}

impl Store {
    /// Makes this process one of the store's servers. None for a file, which has one server.
    pub fn join(&self) -> Result<Option<Member>> {
        let Backend::Postgres(database) = &self.0 else { return Ok(None) };
        let id = random_id();
        let bells = Arc::<Bells>::default();
        let doorbell = bells.hang(id);
        let address = database.address.clone();
        let rung = bells.clone();
        let listener = runtime()?.spawn(async move {
            loop {
                listen(&address, id, &rung).await;
                tokio::time::sleep(RECONNECT_TIME).await;
            }
        });
        let has_listened = doorbell.recv_timeout(CONNECT_TIME).is_ok();
        let database = Postgres::clone(database);
        let doorbell = doorbell.into();
        let member = Member { id: ServerId(id), database, bells, doorbell, listener };
        if !has_listened {
            let hint = "check max_connections, and connect to the primary itself";
            return Err(Code::Unavailable.error("cannot listen to the database", hint));
        }
        Ok(Some(member))
    }
}

/// Returns when the session has ended.
async fn listen(address: &Address, id: i64, bells: &Bells) {
    let connecting =
        tokio::time::timeout(CONNECT_TIME, address.config.connect(address.tls.clone()));
    let Ok(Ok((client, mut connection))) = connecting.await else { return };
    let announce = async {
        // The lock is shared, since the last session may linger.
        let script = format!(
            "{}; LISTEN priviot_{id}; SELECT pg_advisory_lock_shared({id})",
            address.session()
        );
        if client.batch_execute(&script).await.is_ok() {
            bells.ring(id);
            std::future::pending::<()>().await;
        }
    };
    let hear = async {
        while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(notification) = message {
                bells.ring(notification.payload().parse().unwrap_or(id));
            }
        }
    };
    tokio::select! { () = announce => {}, () = hear => {} }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

impl Member {
    /// What all servers share under this name. The first to ask makes it.
    pub fn setting(&self, name: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let find = "SELECT value FROM settings WHERE name = ?1";
        let key = values![name.as_bytes()];
        if let Some(value) = self.database.glance(|database| database.optional(find, &key))? {
            return Ok(value);
        }
        let value = make()?;
        self.database.write(Lock::Rows, |database| {
            let insert = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            database.execute(insert, &values![name.as_bytes(), &value[..]])?;
            database.one(find, &key)
        })
    }

    pub fn replace_setting(&self, name: &str, value: &[u8]) -> Result<()> {
        self.database.write(Lock::Rows, |database| replace_setting(database, name, value))
    }

    /// Commits a write that changes nothing.
    pub fn try_writing(&self) -> Result<()> {
        let touch = "UPDATE format SET version = version";
        self.database.write(Lock::Rows, |database| database.execute(touch, &[]).map(drop))
    }

    /// Makes this server the job's holder for `life`. If it has one already, returns that.
    pub fn claim(&self, job: &[u8], life: Duration) -> Result<Option<ServerId>> {
        let insert = "INSERT INTO holders VALUES (?1, ?2, now() + ?3 * interval '1 second') ON CONFLICT DO NOTHING";
        let values = values![job, self.id.0, life.as_secs().min(u32::MAX.into())];
        // The holder may let go between the two statements.
        while self.database.glance(|database| database.execute(insert, &values))? == 0 {
            if let Some(holder) = self.holder(job)? {
                return Ok(Some(holder));
            }
        }
        Ok(None)
    }

    pub fn holder(&self, job: &[u8]) -> Result<Option<ServerId>> {
        let find = "SELECT server FROM holders WHERE job = ?1";
        Ok(self.database.glance(|database| database.optional(find, &values![job]))?.map(ServerId))
    }

    pub fn release(&self, job: &[u8]) -> Result<()> {
        let delete = "DELETE FROM holders WHERE job = ?1";
        self.database.glance(|database| database.execute(delete, &values![job]).map(drop))
    }

    /// The holder of a joint job, unless that has ended: any server can then answer for it.
    pub fn chair(&self, job: &[u8]) -> Result<Option<ServerId>> {
        let find = "SELECT server FROM holders WHERE job = ?1 AND NOT EXISTS (SELECT FROM endings WHERE job = ?1)";
        Ok(self.database.glance(|database| database.optional(find, &values![job]))?.map(ServerId))
    }

    /// The servers that are present and hold a joint job which has not ended.
    pub fn chairs(&self) -> Result<Vec<ServerId>> {
        let find = format!(
            "SELECT DISTINCT server FROM holders JOIN proposals USING (job)
             WHERE NOT EXISTS (SELECT FROM endings WHERE job = holders.job) AND server IN ({PRESENT})"
        );
        Ok(self
            .database
            .glance(|database| database.all(&find, &[]))?
            .into_iter()
            .map(ServerId)
            .collect())
    }

    /// Waits for the reply. None if the server is gone.
    pub fn call(&self, callee: ServerId, request: &[u8]) -> Result<Option<Vec<u8>>> {
        let id = random_id();
        let reply = self.exchange(id, callee, request, &self.bells.hang(id));
        lock(&self.bells.0).remove(&id);
        // What this fails to delete is swept later.
        let delete = "DELETE FROM calls WHERE id = ?1";
        drop(self.database.glance(|database| database.execute(delete, &values![id])));
        reply
    }

    fn exchange(
        &self,
        id: i64,
        callee: ServerId,
        request: &[u8],
        bell: &Receiver<()>,
    ) -> Result<Option<Vec<u8>>> {
        let send = "WITH sent AS (INSERT INTO calls VALUES (?1, ?2, ?3, ?4) RETURNING callee)
                    SELECT pg_notify('priviot_' || callee, CAST(callee AS text)) FROM sent";
        self.database.glance(|database| {
            database.execute(send, &values![id, self.id.0, callee.0, request])
        })?;
        let look = format!(
            "SELECT reply, CASE WHEN reply IS NULL THEN callee IN ({PRESENT}) END FROM calls WHERE id = ?1"
        );
        let sent = Instant::now();
        let mut last_present = Instant::now();
        while sent.elapsed() < CALL_TIME {
            _ = bell.recv_timeout(LOOK_TIME);
            match self.database.glance(|database| database.optional(&look, &values![id]))? {
                Some((Some(reply), _)) => return Ok(Some(reply)),
                Some((None, Some(true))) => last_present = Instant::now(),
                Some(_) if last_present.elapsed() > ABSENCE_MAX => return Ok(None),
                Some(_) => {}
                None => {
                    let cause = "the database restarted while it carried a call between servers";
                    return Err(Code::Unavailable.error(cause, "try again"));
                }
            }
        }
        Err(Code::Unavailable.error("the server that has the job does not answer", "see its log"))
    }

    /// Waits a moment for calls to this server. Each is given out once, with its id.
    pub fn take_calls(&self) -> Result<Vec<(i64, Vec<u8>)>> {
        _ = lock(&self.doorbell).recv_timeout(LOOK_TIME);
        let take =
            "UPDATE calls SET taken = true WHERE callee = ?1 AND NOT taken RETURNING id, request";
        self.database.glance(|database| database.all(take, &values![self.id.0]))
    }

    pub fn reply(&self, call: i64, reply: &[u8]) -> Result<()> {
        let send = "WITH sent AS (UPDATE calls SET request = '', reply = ?2 WHERE id = ?1 RETURNING caller, id)
                    SELECT pg_notify('priviot_' || caller, CAST(id AS text)) FROM sent";
        self.database.glance(|database| database.execute(send, &values![call, reply]).map(drop))
    }

    /// Removes what servers that died have left.
    pub fn sweep(&self) -> Result<()> {
        self.database.glance(|database| {
            database
                .execute("DELETE FROM calls WHERE sent < now() - interval '10 minutes'", &[])?;
            database.execute("DELETE FROM holders WHERE expires < now()", &[]).map(drop)
        })
    }
}
