//! Runs a plan at home or in an enclave.

use jiff::Timestamp;
use priviot_api::{Blob, Cloud, JobInput, JobRef, JobStatus, OpenJob, StartJob};
use priviot_attest::Trust;
use priviot_catalogue::{Catalogue, Session};
use priviot_engine::{
    Coverage, Input, Plan,
    tasks::{AnyTask, Circumstances, Task},
};
use priviot_error::{Code, Doubt, Result, Warning, setting::MEMORY};
use priviot_job::{
    Conclusion, Job, Outcome, Receipt, VerifiedEnclave, decode, encode,
    shards::{self, Mandate},
};
use priviot_model::{Memory, Provenance};
use priviot_readings::{Checked, Download, Engine, Progress, Query, Readings};
use serde::de::DeserializeOwned;

use crate::{Attested, attesting::attest};

pub const MEMORY_BYTES_DEFAULT: u64 = 1 << 30;
const SENDER_BYTES: usize = 350;
const PART_BYTES: usize = 450;
/// So much fits in the margin of the engine's own memory.
const HOME_BYTES_FREE: u64 = 4 << 20;

#[derive(Clone, Copy)]
pub struct RunOptions<'a> {
    pub engine: Engine,
    pub memory_bytes: u64,
    /// Unless set, a job is oblivious wherever it has a host.
    pub oblivious: Option<bool>,
    /// False for a mere view, such as a chart.
    pub keeps_receipt: bool,
    pub progress: &'a dyn Fn(Progress),
}

impl Default for RunOptions<'_> {
    fn default() -> Self {
        Self {
            engine: Engine::Local,
            memory_bytes: MEMORY_BYTES_DEFAULT,
            oblivious: None,
            keeps_receipt: true,
            progress: &|_| {},
        }
    }
}

impl RunOptions<'_> {
    pub fn is_oblivious(&self) -> bool {
        self.oblivious.unwrap_or(self.engine != Engine::Local)
    }
}

pub struct Ran<O> {
    pub outcome: O,
    pub provenance: Provenance,
    pub warnings: Vec<Warning>,
    pub receipt: Receipt,
}

/// Closes the job however its run ends, so that the server's worker is freed.
struct RemoteJob<'a> {
    cloud: &'a dyn Cloud,
    job: &'a Job,
}

impl Drop for RemoteJob<'_> {
    fn drop(&mut self) {
        // A server that does not hear this drops the job when its lease runs out.
        let _ = self.cloud.close_job(JobRef { job: self.job.id });
    }
}

/// One of the things that the engine's JSON reads as.
pub fn read_result<T: DeserializeOwned>(result: &str) -> Result<T> {
    priviot_api::parse_json("the engine's answer", result.as_bytes())
}

/// Of one member. It reaches frames only through their readings, and cannot change the catalogue.
pub struct Analytics<'a> {
    pub readings: Readings<'a>,
}

impl<'a> Analytics<'a> {
    pub fn of(readings: Readings<'a>) -> Self {
        Self { readings }
    }

    pub(crate) fn session(&self) -> &Session {
        self.readings.session()
    }

    pub(crate) fn catalogue(&self) -> &Catalogue {
        self.readings.catalogue()
    }

    pub fn run_with_receipt<T: Task + Into<AnyTask>>(
        &self,
        query: &Query<'_>,
        plan: Plan<T>,
        options: &RunOptions<'_>,
    ) -> Result<Ran<T::Outcome>> {
        let mut ran = self.run(query, plan, options)?;
        ran.warnings.extend(self.session().home().standing_warnings());
        if options.keeps_receipt && !self.session().home().is_scratch() {
            ran.provenance.receipt =
                Some(self.session().keep_receipt(&ran.receipt, query.streams())?);
        }
        Ok(ran)
    }

    pub(crate) fn run<T: Task + Into<AnyTask>>(
        &self,
        query: &Query<'_>,
        plan: Plan<T>,
        options: &RunOptions<'_>,
    ) -> Result<Ran<T::Outcome>> {
        let plan = Plan { oblivious: options.is_oblivious(), ..plan.erase() };
        let memory_bytes = self.engine_memory(query, options)?;
        let mut release = self.readings.release(query)?;
        let mut input = Input::new(&plan, std::mem::take(&mut release.senders));
        let job = Job::new(
            plan.task.needs().kind,
            input.task_digest(),
            memory_bytes,
            self.session().identity().public(),
        );
        let nonce = priviot_job::random();
        let now = Timestamp::now().as_second().unsigned_abs();
        let mut download = release.download(self.session().cloud(), options.progress);

        let mut warnings = Vec::new();
        let (conclusion, trust, attestation) = if options.engine == Engine::Local {
            (
                priviot_engine::run(&job, input, &mut download, self.session().identity())?,
                Trust::Local,
                None,
            )
        } else {
            let remote = RemoteJob { cloud: self.session().cloud(), job: &job };
            let opened = self.session().cloud().open_job(OpenJob {
                job: job.clone(),
                worker: options.engine.worker()?,
                nonce,
            })?;
            let Attested { enclave, attestation, warnings: of_evidence } =
                attest(opened, &job, options.engine, self.catalogue(), nonce, now)?;
            warnings.extend(of_evidence);
            let policy = (options.engine == Engine::Enclave)
                .then(|| self.catalogue().trust_policy())
                .transpose()?;
            input.mandate = Some(Mandate::new(
                &job,
                self.session().identity(),
                policy.as_ref(),
                &attestation,
                nonce,
                now,
            ));
            let conclusion = self.run_remotely(&remote, &enclave, &input, &download)?;
            if let Some(policy) = &policy {
                let doubts = shards::admit_all(&conclusion.statement.shards, policy, now)?;
                let doubt = |doubt| Doubt::Attestation.warning(format!("of a shard: {doubt}"));
                warnings.extend(doubts.into_iter().map(doubt));
            }
            (conclusion, enclave.trust(), Some(attestation))
        };

        let Circumstances { held, oblivious } = read_result(&conclusion.disclosure.result)?;
        let outcome = read_result(&conclusion.disclosure.result)?;
        let coverage: Vec<Coverage> = decode("the engine's coverage", &conclusion.coverage)?;

        let counts = conclusion.statement.frames;
        let Checked { frames, warnings: gaps, .. } =
            self.readings.check(query, release, counts, coverage, plan.uses_time())?;
        warnings.extend(gaps);
        let memory = Memory { held, passes: counts.passes };
        let provenance =
            Provenance { trust, oblivious, frames, memory, job: job.id.to_string(), receipt: None };
        Ok(Ran {
            outcome,
            provenance,
            warnings,
            receipt: Receipt::new(job, conclusion, attestation, nonce, now),
        })
    }

    /// At home, the catalogue's senders and the walks along their keys share the engine's process.
    fn engine_memory(&self, query: &Query<'_>, options: &RunOptions<'_>) -> Result<u64> {
        let senders: usize =
            self.catalogue().streams.iter().map(|stream| stream.senders.len()).sum();
        let home_bytes = (senders * SENDER_BYTES + query.parts.len() * PART_BYTES) as u64;
        if options.engine != Engine::Local || home_bytes <= HOME_BYTES_FREE {
            return Ok(options.memory_bytes);
        }
        let least_bytes = home_bytes + priviot_engine::MEMORY_BYTES_MIN as u64;
        if options.memory_bytes < least_bytes {
            return Err(Code::Limit.error(
                format!(
                    "a job among {senders} senders takes at least {} MiB",
                    least_bytes.div_ceil(1 << 20)
                ),
                format!("raise {MEMORY}"),
            ));
        }
        Ok(options.memory_bytes - home_bytes)
    }

    fn run_remotely(
        &self,
        remote: &RemoteJob<'_>,
        enclave: &VerifiedEnclave,
        input: &Input,
        download: &Download<'_>,
    ) -> Result<Conclusion> {
        let job = remote.job.id;
        let send = |message| JobInput { job, message: Blob(message) };
        enclave.send_input(self.session().identity(), 0, &encode(input), |message| {
            self.session().cloud().send_input(send(message)).map(drop)
        })?;
        self.session().cloud().start_job(StartJob { job, feed: download.feed.clone() })?;
        loop {
            match self.session().cloud().job_status(JobRef { job })? {
                JobStatus::Running(progress) => {
                    (download.progress)(Progress {
                        stage: "opening frames",
                        done: progress.frames,
                        total: download.total,
                    });
                }
                JobStatus::Failed(error) => return Err(error.untrusted()),
                JobStatus::Ended(outcome) => {
                    let outcome: Outcome = decode("the result", &outcome.0)
                        .map_err(|error| Code::Tampered.error(error.cause, error.hint))?;
                    return outcome.open(remote.job, enclave.keys(), self.session().identity());
                }
            }
        }
    }
}
