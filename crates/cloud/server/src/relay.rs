//! A job's worker lives on the server where the job was opened. Where several servers share a store,
//! this takes each later call of the job there.

use std::{
    sync::{Arc, Weak},
    thread,
    time::{Duration, Instant},
};

use priviot_api::{
    Blob, Cloud, DELIVER_PATH, Delivery, JobRef, JointRef, Proposal, Scope, parse_json,
};
use priviot_error::{Code, Error, Result};
use priviot_host::{Account, Host};
use priviot_job::{Digest, JobId, decode, encode};
use priviot_store::{Caller, Member, OwnerId, ServerId};
use serde::{Deserialize, Serialize};

const CLOSE_PATH: &str = "/v1/jobs/close";
const INVITATIONS_PATH: &str = "/v1/joint/invitations";
/// Longer than a joint job waits for its parties.
const WAITING_MAX: Duration = Duration::from_secs(32 * 86_400);
const SWEEP_TIME: Duration = Duration::from_secs(300);
const RETRY_TIME: Duration = Duration::from_millis(500);
const REPLY_ATTEMPTS: usize = 20;

pub struct Relay {
    host: Arc<Host>,
    member: Arc<Member>,
    /// No job lasts longer.
    job_life: Duration,
}

/// A call that the first server has authenticated.
#[derive(Serialize, Deserialize)]
struct Call {
    owner: i64,
    scope: Scope,
    token: Option<i64>,
    path: String,
    body: Blob,
}

/// What a call is about. An owner's job is named by the owner too, so that no other can reach it.
enum Subject {
    NewJob(Vec<u8>),
    Job(Vec<u8>),
    JointJob(Digest),
    AllJointJobs,
    Store,
}

/// Answers a call on this server.
pub fn answer(account: &Account, path: &str, body: &[u8]) -> Result<Vec<u8>> {
    match path {
        DELIVER_PATH => Ok(encode(&account.deliver(decode("the request", body)?)?).to_vec()),
        _ => priviot_api::dispatch(account, path, body),
    }
}

fn subject(owner: OwnerId, path: &str, body: &[u8]) -> Result<Subject> {
    #[derive(Deserialize)]
    struct Opening {
        job: Named,
    }
    #[derive(Deserialize)]
    struct Named {
        id: JobId,
    }
    const WHAT: &str = "the request";
    let key = |job: JobId| [&owner.0.to_be_bytes()[..], &job.0].concat();
    Ok(match path {
        "/v1/jobs/open" => Subject::NewJob(key(parse_json::<Opening>(WHAT, body)?.job.id)),
        "/v1/jobs/input" | "/v1/jobs/start" | "/v1/jobs/status" | CLOSE_PATH => {
            Subject::Job(key(parse_json::<JobRef>(WHAT, body)?.job))
        }
        "/v1/joint/propose" => {
            Subject::NewJob(parse_json::<Proposal>(WHAT, body)?.job.hash().0.into())
        }
        "/v1/joint/challenge" | "/v1/joint/standing" | "/v1/joint/cancel" => {
            Subject::JointJob(parse_json::<JointRef>(WHAT, body)?.job)
        }
        DELIVER_PATH => Subject::JointJob(decode::<Delivery>(WHAT, body)?.inquiry.job),
        INVITATIONS_PATH => Subject::AllJointJobs,
        _ => Subject::Store,
    })
}

fn holder_gone() -> Error {
    Code::Unavailable.error(
        "the server that had the job has stopped, and its worker's keys are gone",
        "run the job again",
    )
}

impl Relay {
    /// Answers the other servers until it is dropped.
    pub fn start(host: Arc<Host>, member: Arc<Member>, job_time: Duration) -> Result<Arc<Self>> {
        let relay = Arc::new(Self { host, member, job_life: job_time.saturating_add(WAITING_MAX) });
        let weak = Arc::downgrade(&relay);
        thread::Builder::new().spawn(move || Self::receive(&weak)).map_err(|error| {
            Code::Io.error(format!("cannot start a thread: {error}"), "check the system's limits")
        })?;
        Ok(relay)
    }

    pub fn dispatch(&self, account: &Account, path: &str, body: &[u8]) -> Result<Vec<u8>> {
        let here = || answer(account, path, body);
        let at = |holder: Option<ServerId>| match holder {
            Some(holder) if holder != self.member.id => {
                self.call(holder, account.caller, path, body)
            }
            _ => here().map(Some),
        };
        match subject(account.caller.owner, path, body)? {
            Subject::Store => here(),
            Subject::NewJob(job) => match self.member.claim(&job, self.job_life)? {
                None => here().inspect_err(|_| drop(self.member.release(&job))),
                holder => at(holder)?.ok_or_else(holder_gone),
            },
            Subject::Job(job) if path == CLOSE_PATH => {
                let reply = at(self.member.holder(&job)?)?.map_or_else(here, Ok)?;
                self.member.release(&job).map(|()| reply)
            }
            Subject::Job(job) => at(self.member.holder(&job)?)?.ok_or_else(holder_gone),
            // Without its worker, a host says how the job ended, or that it was lost.
            Subject::JointJob(job) => at(self.member.chair(&job.0)?)?.map_or_else(here, Ok),
            Subject::AllJointJobs => {
                let mut jobs: Vec<Digest> = parse_json("a reply", &here()?)?;
                for chair in self.member.chairs()?.into_iter().filter(|&id| id != self.member.id) {
                    if let Some(reply) = at(Some(chair))? {
                        jobs.extend(parse_json::<Vec<Digest>>("another server's reply", &reply)?);
                    }
                }
                Ok(priviot_api::to_json(&jobs))
            }
        }
    }

    /// None if that server is gone.
    fn call(
        &self,
        server: ServerId,
        caller: Caller,
        path: &str,
        body: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        let Caller { owner: OwnerId(owner), scope, token } = caller;
        let call =
            encode(&Call { owner, scope, token, path: path.into(), body: Blob(body.into()) });
        let Some(reply) = self.member.call(server, &call)? else { return Ok(None) };
        decode::<Result<Blob>>("another server's reply", &reply)?.map(|reply| Some(reply.0))
    }

    fn receive(relay: &Weak<Self>) {
        let mut swept = Instant::now();
        let mut is_cut_off = false;
        while let Some(relay) = relay.upgrade() {
            let calls = relay.member.take_calls();
            match (&calls, std::mem::replace(&mut is_cut_off, calls.is_err())) {
                (Err(error), false) => tracing::error!(%error, "the database is out of reach"),
                (Ok(_), true) => tracing::info!("the database is back"),
                _ => {}
            }
            for (id, call) in calls.into_iter().flatten() {
                let relay = relay.clone();
                if let Err(error) = thread::Builder::new().spawn(move || relay.serve(id, &call)) {
                    tracing::error!(%error, "cannot start a thread for another server's call");
                }
            }
            if swept.elapsed() > SWEEP_TIME && relay.member.sweep().is_ok() {
                swept = Instant::now();
            }
        }
    }

    fn serve(&self, id: i64, call: &[u8]) {
        let reply = decode("another server's call", call).and_then(|call: Call| {
            let caller =
                Caller { owner: OwnerId(call.owner), scope: call.scope, token: call.token };
            answer(&Account { host: self.host.clone(), caller }, &call.path, &call.body.0).map(Blob)
        });
        let reply = encode(&reply);
        for _ in 0..REPLY_ATTEMPTS {
            match self.member.reply(id, &reply) {
                Ok(()) => return,
                Err(error) => tracing::warn!(%error, "cannot reply to another server"),
            }
            thread::sleep(RETRY_TIME);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_that_needs_a_worker_is_relayed() {
        for path in priviot_api::CALL_PATHS {
            let is_of_jobs = path.starts_with("/v1/jobs/") || path.starts_with("/v1/joint/");
            let stays = matches!(subject(OwnerId(1), path, b""), Ok(Subject::Store));
            assert_eq!(stays, !is_of_jobs || *path == "/v1/joint/proposal", "{path}");
        }
    }
}
