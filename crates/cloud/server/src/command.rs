//! The flags of `priviot serve` and `priviot-server`.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use priviot_collateral::{Endpoints, Fetcher, PccsCertificate};
use priviot_error::{Code, Result};
use priviot_host::{Capacity, RemoteWorkers, Scheduler, Settings, WorkerCommand};
use priviot_job::shards::{Offer, SHARDS_MAX};
use priviot_program::{bytes, duration, print, start_log};
use priviot_remote::{Address, ServerKey};
use serde_json::json;

use crate::{CertificateFiles, Config, Server, TokenLimits};

pub const DATABASE_VARIABLE: &str = "PRIVIOT_DATABASE";

#[derive(clap::Args)]
pub struct Serve {
    /// The folder for the store, the TLS key and the invite's token
    #[arg(long, value_name = "DIR", required_unless_present = "database")]
    data: Option<PathBuf>,
    /// Keep those in PostgreSQL instead, where many servers can share them: a postgres:// URL
    #[arg(long, value_name = "URL", env = DATABASE_VARIABLE, hide_env_values = true)]
    database: Option<String>,
    /// Port 0 takes any free one
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7443")]
    listen: SocketAddr,
    /// The address that the invite names [default: the one listened on]
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// Make a new invite; older ones then create no more owners
    #[arg(long)]
    new_invite: bool,
    /// Serve /health and /metrics here, over plain HTTP
    #[arg(long, value_name = "IP:PORT")]
    status: Option<SocketAddr>,
    /// What one ingest token may send in a minute
    #[arg(long, value_name = "SIZE", value_parser = bytes, default_value = "1GiB")]
    token_rate: u64,
    /// What one ingest token may send in all
    #[arg(long, value_name = "SIZE", value_parser = bytes, default_value = "256GiB")]
    token_storage: u64,
    /// What an owner's or a member's token may send in a minute; a request counts as at least 256KiB
    #[arg(long, value_name = "SIZE", value_parser = bytes, default_value = "64GiB")]
    owner_rate: u64,
    /// Your certificate chain, as PEM [default: a self-signed one]
    #[arg(long, value_name = "FILE", requires = "key", help_heading = "TLS")]
    cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "cert", help_heading = "TLS")]
    key: Option<PathBuf>,
    /// Leave the pin out of the invite: clients check the certificate by their system's authorities
    #[arg(long, requires_all = ["cert", "advertise"], help_heading = "TLS")]
    no_pin: bool,
    #[command(flatten)]
    programs: Programs,
    #[command(flatten)]
    workers: Workers,
    #[command(flatten)]
    collateral: Collateral,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Workers")]
pub struct Programs {
    /// The command that starts a hardware worker on its standard input and output
    #[arg(long, value_name = "COMMAND")]
    enclave: Option<WorkerCommand>,
    /// A worker that stays up, as HOST:PORT or vsock:CID:PORT; may be repeated
    #[arg(long, value_name = "ADDRESS", requires = "worker_key", conflicts_with = "enclave")]
    worker: Vec<Address>,
    /// The Ed25519 key, as PEM, whose public half is in those workers' image
    #[arg(long, value_name = "FILE", requires = "worker")]
    worker_key: Option<PathBuf>,
    /// The command that starts a simulated worker [default: this program, or for priviot-server the priviot-enclave beside it]
    #[arg(long, value_name = "COMMAND")]
    simulator: Option<WorkerCommand>,
    /// Run no simulated workers
    #[arg(long, conflicts_with = "simulator")]
    no_simulator: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Jobs")]
struct Workers {
    /// Jobs at once [default: 8, or that for each --worker; with --enclave, as many default images as fit this machine]
    #[arg(long, value_name = "N")]
    workers: Option<usize>,
    /// The largest --memory that a job may ask for [default: 8GiB; with --enclave, 3584MiB, which fits the default image]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    job_memory: Option<u64>,
    /// How long a job may take
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "6h")]
    job_time: Duration,
    /// Spread large jobs over a cluster, through the socket of `python -m priviot.cluster`
    #[arg(long, value_name = "SOCKET")]
    scheduler: Option<PathBuf>,
    /// The most shards of one job
    #[arg(long, value_name = "N", default_value_t = 8, requires = "scheduler", value_parser = clap::value_parser!(u32).range(1..=SHARDS_MAX.into()))]
    shards: u32,
    /// The fewest frames that are worth a shard
    #[arg(long, value_name = "N", default_value_t = 1_000_000, requires = "scheduler")]
    shard_frames: u64,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Collateral")]
pub struct Collateral {
    /// A PCCS, for SGX and TDX
    #[arg(long, value_name = "URL")]
    pccs: Option<String>,
    /// The PEM certificate that signs the PCCS's own
    #[arg(long, value_name = "FILE", requires = "pccs")]
    pccs_ca: Option<PathBuf>,
    /// Accept any certificate from the PCCS; owners verify its collateral either way
    #[arg(long, requires = "pccs", conflicts_with = "pccs_ca")]
    pccs_any_certificate: bool,
    /// The revocation list of Intel's root, for a service that does not pass it on
    #[arg(long, value_name = "URL", requires = "pccs")]
    intel_root_crl: Option<String>,
    /// AMD's key distribution service, or a cache of it, for SEV-SNP
    #[arg(long, value_name = "URL")]
    kds: Option<String>,
    /// An HTTP proxy for those
    #[arg(long, value_name = "URL")]
    collateral_proxy: Option<String>,
}

impl Programs {
    /// With no limits.
    pub fn settings(self, usual_simulator: Option<WorkerCommand>) -> Result<Settings> {
        let key = self.worker_key.as_deref().map(read_worker_key).transpose()?;
        let remote = key.map(|key| RemoteWorkers::new(self.worker, key));
        let usual_simulator = usual_simulator.filter(|_| remote.is_none() && !self.no_simulator);
        let simulator = self.simulator.or(usual_simulator);
        Ok(Settings { enclave: self.enclave, remote, ..Settings::unlimited(simulator) })
    }

    fn capacity(&self) -> Capacity {
        match self.enclave {
            Some(_) => Capacity::of_default_images(),
            None => Capacity::of_machines(self.worker.len().max(1)),
        }
    }
}

fn read_worker_key(path: &Path) -> Result<ServerKey> {
    let pem = priviot_files::read(path, 1 << 20)?;
    ServerKey::from_pem(&priviot_text::decode(&pem)).map_err(|error| error.within(path.display()))
}

impl Collateral {
    pub fn fetcher(self, cache: PathBuf) -> Result<Option<Fetcher>> {
        if self.pccs.is_none() && self.kds.is_none() {
            return Ok(None);
        }
        let pccs_certificate = match self.pccs_ca {
            Some(path) => PccsCertificate::SignedBy(priviot_files::read(&path, 1 << 20)?.to_vec()),
            None if self.pccs_any_certificate => PccsCertificate::Unchecked,
            None => PccsCertificate::Public,
        };
        let endpoints = Endpoints {
            pccs_url: self.pccs,
            pccs_certificate,
            intel_root_crl_url: self.intel_root_crl,
            kds_url: self.kds,
            proxy_url: self.collateral_proxy,
        };
        Fetcher::new(&endpoints, &cache).map(Some)
    }
}

impl Serve {
    pub fn run(self, json: bool, usual_simulator: Option<WorkerCommand>) -> Result<()> {
        start_log(json);
        self.data.as_deref().map(priviot_files::create_folder).transpose()?;
        let collateral = match &self.data {
            Some(data) => self.collateral.fetcher(data.join("collateral"))?,
            None if self.collateral.pccs.is_none() && self.collateral.kds.is_none() => None,
            None => {
                return Err(
                    Code::Usage.error("collateral needs a folder for its cache", "pass --data")
                );
            }
        };
        let capacity = self.programs.capacity();
        let workers = self.workers;
        let offer = Offer { shards_max: workers.shards, frames_min: workers.shard_frames };
        let host = Settings {
            scheduler: workers.scheduler.map(|socket| Scheduler { socket, offer }),
            collateral,
            workers_max: workers.workers.unwrap_or(capacity.workers),
            memory_bytes_max: workers.job_memory.unwrap_or(capacity.job_bytes),
            duration_max: workers.job_time,
            ..self.programs.settings(usual_simulator)?
        };
        let server = Server::start(Config {
            data: self.data,
            database: self.database,
            listen: self.listen,
            advertise: self.advertise,
            certificate: self
                .cert
                .zip(self.key)
                .map(|(chain, key)| CertificateFiles { chain, key }),
            public_authority: self.no_pin,
            new_invite: self.new_invite,
            status: self.status,
            token_limits: TokenLimits {
                ingest_bytes_per_minute: self.token_rate,
                ingest_bytes_in_all: self.token_storage,
                owner_bytes_per_minute: self.owner_rate,
            },
            host,
        })?;
        let address = &server.invite().address.authority;
        let invite = server.invite().expose();
        server.wait_for_signal(|| {
            let started = json!({"address": address, "invite": invite, "status": server.status_address()});
            print(json, &started, |_| {
                format!("Serving at https://{address}. Whoever has this invite can join as a new owner:\n\n  priviot init --server {invite}")
            })
        })
    }
}
