//! Runs a plan at home or in an enclave.

use priviot_api::{
    Blob, Cloud, Feed, JobInput, JobRef, JobStatus, OpenJob, Opened, StartJob, WorkerKind,
};
use priviot_attest::Trust;
use priviot_engine::{Answer, Coverage, Frames, Input, Plan};
use priviot_error::{Code, Doubt, Result, Warning, printable, setting::ENGINE};
use priviot_frame::Segment;
use priviot_job::{
    Attestation, Conclusion, Job, Outcome, Receipt, VerifiedEnclave, decode, encode,
    shards::{self, Mandate},
};
use priviot_model::{Memory, Provenance};

use crate::{Owner, completeness, query::Query, release::Release};

pub const MEMORY_BYTES_DEFAULT: u64 = 1 << 30;

/// Only the owner chooses. Nothing falls back from one to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    #[default]
    Local,
    Enclave,
    InsecureSimulator,
}

impl Engine {
    pub(crate) fn worker(self) -> Result<WorkerKind> {
        match self {
            Self::Enclave => Ok(WorkerKind::Enclave),
            Self::InsecureSimulator => Ok(WorkerKind::InsecureSimulator),
            Self::Local => Err(Code::Usage.error(
                "a job of several parties cannot run in one party's process",
                format!(
                    "leave out {ENGINE}, or pass {} to try it out",
                    ENGINE.to("insecure-simulator")
                ),
            )),
        }
    }

    pub fn name(self) -> &'static str {
        ["local", "enclave", "insecure-simulator"][self as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub stage: &'static str,
    pub done: u64,
    /// Zero if it is not known.
    pub total: u64,
}

#[derive(Clone, Copy)]
pub struct RunOptions<'a> {
    pub engine: Engine,
    pub memory_bytes: u64,
    pub oblivious: bool,
    /// False for a mere view, such as a chart.
    pub keeps_receipt: bool,
    pub progress: &'a dyn Fn(Progress),
}

impl Default for RunOptions<'_> {
    fn default() -> Self {
        Self {
            engine: Engine::Local,
            memory_bytes: MEMORY_BYTES_DEFAULT,
            oblivious: false,
            keeps_receipt: true,
            progress: &|_| {},
        }
    }
}

pub(crate) struct Ran {
    pub answer: Answer,
    pub coverage: Vec<Coverage>,
    pub provenance: Provenance,
    pub warnings: Vec<Warning>,
    pub receipt: Receipt,
    /// The number of the store's last batch that it read.
    pub last_batch: u64,
}

/// Ciphertext on its way from the store into this process.
pub(crate) struct Download<'a> {
    pub cloud: &'a dyn Cloud,
    pub feed: &'a Feed,
    pub total: u64,
    pub progress: &'a dyn Fn(Progress),
}

impl Frames for Download<'_> {
    fn idle(&mut self) {
        (self.progress)(Progress { stage: "fitting", done: self.total, total: self.total });
    }

    fn pass(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut done = 0;
        self.cloud.read(self.feed, &mut |chunk| {
            done += Segment::count_frames(chunk);
            (self.progress)(Progress { stage: "opening frames", done, total: self.total });
            visit(chunk)
        })
    }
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

impl Owner {
    pub(crate) fn run(
        &self,
        query: &Query<'_>,
        plan: Plan,
        options: &RunOptions<'_>,
    ) -> Result<Ran> {
        let checkpoints = self.checkpoints();
        let Release { senders, feed, walks } = self.release(query, &checkpoints)?;
        let mut input = Input::new(&plan, senders);
        let job = Job::new(
            plan.task.kind(),
            input.task_digest(),
            options.memory_bytes,
            self.identity.public(),
        );
        let nonce = priviot_job::random();
        let now = priviot_host::unix_time().as_secs();
        let total = walks.iter().map(|walk| walk.expected).sum();
        let mut download =
            Download { cloud: &*self.cloud, feed: &feed, total, progress: options.progress };

        let mut warnings = Vec::new();
        let (conclusion, trust, attestation) = if options.engine == Engine::Local {
            (priviot_engine::run(&job, input, &mut download, &self.identity)?, Trust::Local, None)
        } else {
            let remote = RemoteJob { cloud: &*self.cloud, job: &job };
            let opened = self.cloud.open_job(OpenJob {
                job: job.clone(),
                worker: options.engine.worker()?,
                nonce,
            })?;
            let (enclave, attestation) =
                self.verify(opened, &job, options.engine, (nonce, now), &mut warnings)?;
            let policy = (options.engine == Engine::Enclave).then(|| self.policy()).transpose()?;
            input.mandate = Some(Mandate::new(
                &job,
                &self.identity,
                policy.as_ref(),
                &attestation,
                (nonce, now),
            ));
            let conclusion = self.run_remotely(&remote, &enclave, &input, &download)?;
            if let Some(policy) = &policy {
                let doubts = shards::admit_all(&conclusion.statement.shards, policy, now)?;
                let doubt = |doubt| Doubt::Attestation.warning(format!("of a shard: {doubt}"));
                warnings.extend(doubts.into_iter().map(doubt));
            }
            (conclusion, enclave.trust(), Some(attestation))
        };

        let answer: Answer = priviot_api::parse_json(
            "the engine's answer",
            conclusion.disclosure.result.as_bytes(),
        )?;
        let coverage: Vec<Coverage> = decode("the engine's coverage", &conclusion.coverage)?;
        self.check_revocations(query, &coverage)?;
        let counts = conclusion.statement.frames;
        let (frames, gaps) =
            completeness::assess(query, &walks, &coverage, counts, plan.uses_time());
        warnings.extend(gaps);
        self.advance_checkpoints(checkpoints, query, &walks, &coverage)?;
        let memory = Memory { held: answer.held, passes: counts.passes };
        let provenance =
            Provenance { trust, frames, memory, job: job.id.to_string(), receipt: None };
        Ok(Ran {
            answer,
            coverage,
            provenance,
            warnings,
            last_batch: feed.cursor,
            receipt: Receipt::new(job, conclusion, attestation, nonce, now),
        })
    }

    /// Only `engine`, which the owner chose, decides whether the simulator's evidence will do.
    pub(crate) fn verify(
        &self,
        Opened { attestation, notes }: Opened,
        job: &Job,
        engine: Engine,
        (nonce, now): ([u8; 32], u64),
        warnings: &mut Vec<Warning>,
    ) -> Result<(VerifiedEnclave, Attestation)> {
        let simulated = engine == Engine::InsecureSimulator;
        let Attestation { keys, evidence, collateral } = &attestation;
        let verified = if simulated {
            priviot_attest::verify_insecure_simulator(evidence, collateral, now)?
        } else {
            priviot_attest::verify_hardware(evidence, collateral, &self.policy()?, now)?
        };
        let enclave = VerifiedEnclave::new(&verified, job, keys, &nonce)?;
        warnings.extend(
            verified
                .warnings()
                .iter()
                .filter(|_| !simulated)
                .map(|warning| Doubt::Attestation.warning(warning)),
        );
        if simulated {
            let message = "this ran in the simulator, which is no enclave: whoever runs the store could read the keys and the readings";
            warnings.push(Doubt::Simulated.warning(message));
            warnings
                .extend(notes.iter().take(4).map(|note| Doubt::Sandbox.warning(printable(note))));
        }
        Ok((enclave, attestation))
    }

    fn run_remotely(
        &self,
        remote: &RemoteJob<'_>,
        enclave: &VerifiedEnclave,
        input: &Input,
        download: &Download<'_>,
    ) -> Result<Conclusion> {
        let (job, send) =
            (remote.job.id, |message| JobInput { job: remote.job.id, message: Blob(message) });
        enclave.send_input((&self.identity, 0), &encode(input), |message| {
            self.cloud.send_input(send(message)).map(drop)
        })?;
        self.cloud.start_job(StartJob { job, feed: download.feed.clone() })?;
        loop {
            match self.cloud.job_status(JobRef { job })? {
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
                    return outcome.open(remote.job, enclave.keys(), &self.identity);
                }
            }
        }
    }
}
