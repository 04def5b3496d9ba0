//! Times each cipher in this process and inside a worker.

use std::time::Instant;

use priviot_attest::Trust;
use priviot_cipher::{Cipher, Operation, Trial};
use priviot_error::{Code, Result};
use priviot_host::{TrialWorker, WorkerCommand};
use serde::Serialize;

const SAMPLES: usize = 15;
/// Sampling goes on while noise hides the work altogether.
const SAMPLES_MAX: usize = 300;
/// Long beside the trip to the worker, and short beside a scheduler's time slice.
const SAMPLE_NS: f64 = 1e6;
const LENGTHS_MAX: usize = 16;

#[derive(Debug, Serialize)]
pub struct Report {
    /// What the worker's evidence claims. It is not verified.
    pub enclave: Trust,
    /// A request to the worker and its answer, with no message between. No row includes it.
    pub round_trip_ns: f64,
    pub rows: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub cipher: Cipher,
    pub message_bytes: u16,
    pub encrypt: Timing,
    pub decrypt: Timing,
}

/// For one message.
#[derive(Debug, Serialize)]
pub struct Timing {
    pub process_ns: f64,
    pub worker_ns: f64,
    /// The worker's time over the process's.
    pub overhead: f64,
}

/// `progress` gets the rows that are done and their total.
pub fn run(
    command: &WorkerCommand,
    ciphers: &[Cipher],
    lengths: &[u16],
    progress: &dyn Fn(usize, usize),
) -> Result<Report> {
    if lengths.len() > LENGTHS_MAX || lengths.iter().any(|&n| n > Trial::MESSAGE_BYTES_MAX) {
        let hint = format!(
            "give at most {LENGTHS_MAX} lengths, each up to {} bytes",
            Trial::MESSAGE_BYTES_MAX
        );
        return Err(Code::Limit.error("the message lengths are past a limit", hint));
    }
    let (mut worker, enclave) = TrialWorker::start(command)?;
    let mut rows = Vec::new();
    for &message_bytes in lengths {
        for &cipher in ciphers {
            let mut time = |operation| {
                time_both(&mut worker, Trial { cipher, operation, message_bytes, messages: 0 })
            };
            let encrypt = time(Operation::Encrypt)?;
            let decrypt = time(Operation::Decrypt)?;
            rows.push(Row { cipher, message_bytes, encrypt, decrypt });
            progress(rows.len(), lengths.len() * ciphers.len());
        }
    }
    let cipher = Cipher::default();
    let operation = Operation::Encrypt;
    let nothing = Trial { cipher, operation, message_bytes: 0, messages: 0 };
    let round_trip_ns = least_of(SAMPLES, || nanoseconds(|| worker.run(nothing)))?;
    Ok(Report { enclave, round_trip_ns, rows })
}

impl Report {
    /// Says where the worker ran, for the head of a table or a chart.
    pub fn worker_label(&self) -> String {
        match self.enclave {
            Trust::Simulated => "simulated worker (an ordinary process, not hardware)".into(),
            kind => format!("{kind} worker (by its own evidence, not verified)"),
        }
    }
}

/// `set_up` has no messages. Its time is taken off that of a trial which has many.
fn time_both(worker: &mut TrialWorker, set_up: Trial) -> Result<Timing> {
    let mut full = Trial { messages: 1, ..set_up };
    let messages_max = Trial::TOTAL_BYTES_MAX / usize::from(set_up.message_bytes).max(128);
    // Twice, because one run that was preempted would end the search early.
    while 2 * usize::from(full.messages) <= messages_max
        && (full.messages < 4 || least_of(2, || in_process(full))? < SAMPLE_NS)
    {
        full.messages *= 2;
    }
    let mut least = [f64::INFINITY; 4];
    for sample in 1..=SAMPLES_MAX {
        let mut in_worker = |trial| nanoseconds(|| worker.run(trial));
        // The first request after a burst of work here often waits for the scheduler.
        let worker_set_up = least_of(4, || in_worker(set_up))?;
        let times = [worker_set_up, in_worker(full)?, in_process(set_up)?, in_process(full)?];
        least = std::array::from_fn(|index| least[index].min(times[index]));
        let [worker_ns, process_ns] =
            [least[1] - least[0], least[3] - least[2]].map(|time| time / f64::from(full.messages));
        if sample >= SAMPLES && worker_ns > 0.0 && process_ns > 0.0 {
            return Ok(Timing { process_ns, worker_ns, overhead: worker_ns / process_ns });
        }
    }
    Err(Code::NoResult.error("the times are too noisy to use", "try again on an idle machine"))
}

/// Other work on the machine only ever adds time, so the least is the best estimate.
fn least_of(samples: usize, mut time: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..samples).try_fold(f64::INFINITY, |least, _| Ok(time()?.min(least)))
}

fn in_process(trial: Trial) -> Result<f64> {
    nanoseconds(|| {
        trial.run().map_err(|_| Code::Limit.error("the trial is too large", "use shorter messages"))
    })
}

fn nanoseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1e9)
}
