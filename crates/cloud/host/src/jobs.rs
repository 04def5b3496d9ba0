//! The jobs under way. Each has one worker, and a watchdog that outlives neither.

use std::{
    collections::HashMap,
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::{Duration, Instant},
};

use priviot_api::{Blob, Feed, JobStatus, OpenJob, Opened, Progress, StartJob, WorkerKind};
use priviot_attest::{Collateral, Evidence, Platform};
use priviot_error::{
    Code, Error, Result,
    setting::{ENGINE, MEMORY},
};
use priviot_frame::Segment;
use priviot_job::{Attestation, Job, JobId, decode, encode, wire::Kind};
use priviot_store::{OwnerId, Store};

use crate::{
    LEASE, Settings,
    meetings::Meeting,
    scheduler::Sharded,
    threads::{lock, spawn},
    unix_time,
    worker::{Channel, Introduction, Process},
};

const STATUS_WAIT: Duration = Duration::from_millis(250);

pub struct Host {
    pub store: Store,
    pub(crate) settings: Settings,
    /// By the hashes of their jobs.
    pub(crate) meetings: Mutex<HashMap<[u8; 32], Arc<Meeting>>>,
    sessions: Mutex<HashMap<(OwnerId, JobId), Arc<Session>>>,
}

pub struct Session {
    job: Job,
    worker: WorkerKind,
    process: Mutex<Process>,
    /// Taken when the job starts.
    channel: Mutex<Option<Channel>>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    status: JobStatus,
    last_heard: Instant,
    closed: bool,
}

impl Host {
    pub fn new(store: Store, settings: Settings) -> Arc<Self> {
        Arc::new(Self { store, settings, meetings: Mutex::default(), sessions: Mutex::default() })
    }

    pub(crate) fn open(self: &Arc<Self>, owner: OwnerId, request: &OpenJob) -> Result<Opened> {
        let session = self.admit(owner, request)?;
        let host = self.clone();
        let watched = session.clone();
        let attest = || {
            spawn(move || {
                watched.watch(&host.settings);
                lock(&host.sessions).retain(|_, session| !Arc::ptr_eq(session, &watched));
            })?;
            self.vouch(session.converse(|channel| {
                channel.send(Kind::Job, &encode(&request.job))?;
                channel.challenge(&request.nonce)
            })?)
        };
        attest().inspect_err(|_| self.close(owner, request.job.id))
    }

    /// Adds the collateral that a party needs to verify the evidence.
    pub(crate) fn vouch(
        &self,
        Introduction { keys, evidence, notes }: Introduction,
    ) -> Result<Opened> {
        Ok(Opened {
            attestation: Attestation { collateral: self.collateral(&evidence)?, keys, evidence },
            notes,
        })
    }

    /// `busy` workers serve jobs of the same sort. Those that wait for parties have their own allowance.
    pub(crate) fn start_worker(
        &self,
        job: &Job,
        worker: WorkerKind,
        busy: usize,
    ) -> Result<(Process, Channel)> {
        let settings = &self.settings;
        job.check()?;
        if job.memory_bytes > settings.memory_bytes_max {
            let mebibytes = settings.memory_bytes_max >> 20;
            return Err(Code::Limit.error(
                format!("this server gives a job at most {mebibytes} MiB"),
                format!("pass {}", MEMORY.to(format_args!("{mebibytes}MiB"))),
            ));
        }
        settings.check_vacancy(busy)?;
        let local = ENGINE.to("local");
        match (worker, settings) {
            // A hardware enclave's size is fixed by its manifest or its virtual machine.
            (WorkerKind::Enclave, Settings { enclave: Some(command), .. }) => command.spawn(None),
            (WorkerKind::InsecureSimulator, Settings { simulator: Some(command), .. }) => {
                command.spawn(Some(job.memory_bytes))
            }
            (_, Settings { remote: Some(remote), .. }) => remote.connect(job.memory_bytes),
            (WorkerKind::Enclave, _) => Err(Code::TrustRefused.error(
                "there is no enclave where the store is",
                format!("use {local}, or have the operator run `priviot doctor` on the server"),
            )),
            (WorkerKind::InsecureSimulator, _) => Err(Code::Unavailable
                .error("this server does not run the simulator", format!("use {local}"))),
        }
    }

    fn admit(&self, owner: OwnerId, OpenJob { job, worker, .. }: &OpenJob) -> Result<Arc<Session>> {
        // Reaching a worker can take seconds, in which other jobs must go on.
        let busy = lock(&self.sessions).len();
        let (process, channel) = self.start_worker(job, *worker, busy)?;
        let mut sessions = lock(&self.sessions);
        if sessions.contains_key(&(owner, job.id)) {
            return Err(
                Code::AlreadyExists.error("this job is open already", "give each job a random id")
            );
        }
        self.settings.check_vacancy(sessions.len())?;
        let state = State {
            status: JobStatus::Running(Progress::default()),
            last_heard: Instant::now(),
            closed: false,
        };
        let session = Session {
            job: job.clone(),
            worker: *worker,
            process: process.into(),
            channel: Some(channel).into(),
            state: state.into(),
            changed: Condvar::new(),
        };
        Ok(sessions.entry((owner, job.id)).or_insert(Arc::new(session)).clone())
    }

    fn collateral(&self, evidence: &Evidence) -> Result<Collateral> {
        if priviot_attest::is_simulated(evidence) {
            return Ok(priviot_attest::simulator_collateral());
        }
        if matches!(evidence.platform()?, Platform::SelfContained) {
            return Ok(Collateral::default());
        }
        let fetcher = self.settings.collateral.as_ref().ok_or_else(|| {
            Code::TrustRefused.error(
                "the server has no collateral for its enclave",
                "have the operator pass --pccs or --kds to `priviot serve`",
            )
        })?;
        fetcher.collateral(evidence, unix_time().as_secs())
    }

    pub(crate) fn session(&self, owner: OwnerId, job: JobId) -> Result<Arc<Session>> {
        let session = lock(&self.sessions).get(&(owner, job)).cloned();
        let session = session.ok_or_else(|| {
            Code::NotFound
                .error(format!("the server has no job {job}"), "it may have restarted; try again")
        })?;
        lock(&session.state).last_heard = Instant::now();
        Ok(session)
    }

    pub(crate) fn start(self: &Arc<Self>, owner: OwnerId, request: StartJob) -> Result<()> {
        let host = self.clone();
        let session = self.session(owner, request.job)?;
        let mut channel = lock(&session.channel).take().ok_or_else(started_already)?;
        spawn(move || {
            let outcome = host.feed(owner, &request.feed, &session, &mut channel);
            session.end(
                outcome.map_or_else(
                    |error| JobStatus::Failed(session.explain(error)),
                    JobStatus::Ended,
                ),
            );
        })
    }

    fn feed(
        &self,
        owner: OwnerId,
        feed: &Feed,
        session: &Session,
        channel: &mut Channel,
    ) -> Result<Blob> {
        let scheduler = self.settings.scheduler.as_ref();
        let offer = scheduler.map(|scheduler| encode(&scheduler.offer));
        channel.send(Kind::Run, &offer.unwrap_or_default())?;
        let expected = [Kind::Outcome, Kind::Pass, Kind::Round];
        let mut pass = 0;
        loop {
            pass += 1;
            let progress = |frames| session.show(Progress { pass, frames });
            match (channel.from.expect(&expected)?, scheduler) {
                ((Kind::Outcome, outcome), _) => return Ok(Blob(outcome.into())),
                ((Kind::Round, round), Some(scheduler)) => {
                    let round = decode("the round", round)?;
                    let Session { job, worker, .. } = session;
                    let job = Sharded { owner, job, worker: *worker, feed, progress: &progress };
                    if let Some(outcome) = scheduler.run_round(&job, round, channel)? {
                        return Ok(outcome);
                    }
                }
                _ => {
                    let mut frames = 0;
                    self.store.read_frames(owner, feed, &mut |chunk| {
                        frames += Segment::count_frames(chunk);
                        progress(frames)?;
                        channel.send(Kind::Segments, chunk)
                    })?;
                    channel.send(Kind::End, &[])?;
                }
            }
        }
    }

    pub(crate) fn close(&self, owner: OwnerId, job: JobId) {
        let session = lock(&self.sessions).remove(&(owner, job));
        session.inspect(|session| session.close());
    }

    /// Stops all workers.
    pub fn shut_down(&self) {
        let sessions = std::mem::take(&mut *lock(&self.sessions));
        sessions.values().for_each(|session| session.close());
        self.end_meetings();
    }
}

fn started_already() -> Error {
    Code::Conflict.error("the job has started already", "ask for its status")
}

impl Session {
    pub(crate) fn relay(&self, message: &[u8]) -> Result<()> {
        self.converse(|channel| {
            channel.send(Kind::Input, message)?;
            channel.from.expect(&[Kind::Received]).map(drop)
        })
    }

    pub(crate) fn status(&self) -> JobStatus {
        let running = |state: &mut State| matches!(state.status, JobStatus::Running(_));
        let waited = self.changed.wait_timeout_while(lock(&self.state), STATUS_WAIT, running);
        waited.unwrap_or_else(PoisonError::into_inner).0.status.clone()
    }

    /// Fails once the job is over.
    fn show(&self, progress: Progress) -> Result<()> {
        match &mut lock(&self.state).status {
            JobStatus::Running(shown) => *shown = progress,
            JobStatus::Failed(cause) => return Err(cause.clone()),
            JobStatus::Ended(_) => {}
        }
        Ok(())
    }

    fn converse<T>(&self, talk: impl FnOnce(&mut Channel) -> Result<T>) -> Result<T> {
        talk(lock(&self.channel).as_mut().ok_or_else(started_already)?)
            .map_err(|error| self.explain(error))
    }

    /// A broken stream has a cause: the watchdog, or the worker's death.
    fn explain(&self, error: Error) -> Error {
        if let JobStatus::Failed(cause) = &lock(&self.state).status {
            return cause.clone();
        }
        lock(&self.process).explain(error)
    }

    /// The first ending stands.
    fn end(&self, ending: JobStatus) {
        let mut state = lock(&self.state);
        if matches!(state.status, JobStatus::Running(_)) {
            state.status = ending;
        }
        drop(state);
        self.changed.notify_all();
    }

    fn fail(&self, error: Error) {
        self.end(JobStatus::Failed(error));
        lock(&self.process).stop();
    }

    fn close(&self) {
        lock(&self.state).closed = true;
        self.fail(Code::Unavailable.error("the job was stopped", "try again"));
    }

    /// Returns when the job is closed or its lease has run out.
    fn watch(&self, settings: &Settings) {
        let opened = Instant::now();
        loop {
            let waited = self
                .changed
                .wait_timeout_while(lock(&self.state), STATUS_WAIT, |state| !state.closed);
            let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            let over = state.closed || state.last_heard.elapsed() > LEASE;
            drop(state);
            if over {
                return self.close();
            }
            if opened.elapsed() > settings.duration_max {
                self.fail(settings.overtime());
            }
        }
    }
}
