use std::path::PathBuf;

use priviot_cipher_tools::{
    bench::{self, Report, Timing},
    known_answers,
};
use priviot_error::{Code, Result};
use priviot_files::Draft;
use priviot_frame::Cipher;
use priviot_host::WorkerCommand;
use priviot_sdk::{Engine, Progress};
use serde::Serialize;

use crate::{
    context::{Context, simulator},
    flags, output, terminal,
};

#[derive(clap::Subcommand)]
pub enum Ciphers {
    /// Show each cipher's name and parameters
    List,
    /// Run a known-answer file in NIST's format, in both directions
    Check {
        #[arg(value_name = "KAT_FILE")]
        file: PathBuf,
        #[arg(long, value_name = "NAME", value_parser = flags::cipher())]
        cipher: Cipher,
    },
    /// Time the ciphers in this process and inside a worker
    Bench(Bench),
}

#[derive(clap::Args)]
pub struct Bench {
    /// Only these ciphers
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = flags::cipher())]
    cipher: Vec<Cipher>,
    /// The message lengths
    #[arg(long, value_name = "N,M", value_delimiter = ',', default_value = "16,64,1024")]
    bytes: Vec<u16>,
    /// The command that starts a hardware worker on this machine [default: the simulator]
    #[arg(long, value_name = "COMMAND")]
    enclave: Option<WorkerCommand>,
    /// Also draw the times, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Serialize)]
struct Checked {
    cipher: Cipher,
    passed: usize,
}

#[derive(Serialize)]
struct CipherInfo {
    name: Cipher,
    title: &'static str,
    nonce_bytes: usize,
    tag_bytes: &'static [u8],
    standard: Option<&'static str>,
}

impl Ciphers {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List => list(context),
            Self::Check { file, cipher } => {
                let passed = known_answers::check_file(&file, cipher)?;
                context.print(&Checked { cipher, passed }, |_| {
                    format!("{passed} of {passed} records passed as {}.", cipher.title())
                })
            }
            Self::Bench(bench) => bench.run(context),
        }
    }
}

fn list(context: &Context) -> Result<()> {
    let describe = |&cipher: &Cipher| CipherInfo {
        name: cipher,
        title: cipher.title(),
        nonce_bytes: cipher.nonce_bytes(),
        tag_bytes: cipher.tag_lengths(),
        standard: cipher.standard(),
    };
    context.print(&Cipher::ALL.iter().map(describe).collect::<Vec<_>>(), |_| {
        let rows = Cipher::ALL.iter().map(|cipher| {
            let tags: Vec<_> = cipher.tag_lengths().iter().map(u8::to_string).collect();
            let nonce = cipher.nonce_bytes();
            let standard = cipher.standard().unwrap_or("none");
            [cipher.name(), cipher.title(), standard, &nonce.to_string(), &tags.join(",")]
                .map(String::from)
        });
        output::listing(["name", "cipher", "standard", "nonce bytes", "tag bytes"], rows, "")
    })
}

impl Bench {
    fn run(self, context: &Context) -> Result<()> {
        if context.engine() == Some(Engine::Enclave) && self.enclave.is_none() {
            return Err(Code::Usage.error(
                "the benchmark starts its own worker, not the server's",
                "run it on the enclave's machine, with --enclave COMMAND",
            ));
        }
        let command = self.enclave.map_or_else(simulator, Ok)?;
        let ciphers = if self.cipher.is_empty() { Cipher::ALL } else { &self.cipher };
        let chart = self.chart.as_deref().map(Draft::output).transpose()?;
        let report = terminal::with_progress(|progress| {
            bench::run(&command, ciphers, &self.bytes, &|done, total| {
                progress(Progress { stage: "timing", done: done as u64, total: total as u64 });
            })
        })?;
        chart.map(|file| file.with(report.chart()?.as_bytes())?.replace()).transpose()?;
        context.print(&report, text)
    }
}

fn text(report: &Report) -> String {
    let cells = |&Timing { process_ns, worker_ns, overhead }: &Timing| {
        [format!("{process_ns:.0}"), format!("{worker_ns:.0}"), format!("{overhead:.2}x")]
    };
    let header =
        ["cipher", "bytes", "encrypt", "in worker", "overhead", "decrypt", "in worker", "overhead"];
    let rows = report.rows.iter().map(|row| {
        let labels = [row.cipher.name().into(), row.message_bytes.to_string()];
        [&labels[..], &cells(&row.encrypt), &cells(&row.decrypt)].concat()
    });
    format!(
        "Nanoseconds a message, in this process and in the {}.\n\n{}\n\n\
         A request to the worker and its answer take {:.0} ns more.",
        report.worker_label(),
        output::table([header.map(String::from).to_vec()].into_iter().chain(rows), 1),
        report.round_trip_ns
    )
}
