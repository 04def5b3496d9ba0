//! Takes frames from sensors' links, spools them on disk and forwards them to the server.
//!
//! `links` receive messages, `message` finds their frames or has `seal` make some,
//! `intake` puts those in the [`spool`], and `forward` empties it. [`adoption`] finds sensors by itself.
//! Plain messages from a broker pass through the [`journal`] first, so that each counts once.

mod admission;
pub mod adoption;
pub mod command;
mod config;
pub mod disk;
pub mod emit;
mod format;
mod forward;
mod intake;
pub mod journal;
mod key_file;
mod links;
mod message;
mod readings;
mod record;
mod reload;
mod seal;
mod sensor;
mod settings;
pub mod spool;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use priviot_api::{Cloud, Invite};
use priviot_client::Client;
use priviot_error::{Code, Error, Result};
use priviot_service::{Identity, Service, status_routes};

pub use config::{Config, TEMPLATE};
pub use format::Format;
pub use message::unpack;
pub use seal::Sealers;
pub use sensor::Sensor;

use crate::{
    adoption::{Adopter, Home, Listener},
    disk::Folder,
    forward::Deliver,
    intake::Intake,
    journal::Journal,
    links::{Start, Wiring},
    spool::Spool,
};

/// They only wait for the spool, which takes one writer at a time.
const BLOCKING_THREADS_MAX: usize = 8;
const LAST_DELIVERY_TIME: Duration = Duration::from_secs(5);

/// Opens the home in a folder. A program with none of the owner's code can only refuse.
pub type OpenHome = fn(&Path) -> Result<Arc<dyn Home>>;

/// A configuration with all the files that it names. Making one changes nothing.
pub struct Plan {
    config: Config,
    invite: Option<Invite>,
    home: Option<Arc<dyn Home>>,
    listener: Option<Listener>,
    identity: Option<Identity>,
    links: Vec<Start>,
    sealers: Sealers,
}

/// Runs in the background until it is dropped.
pub struct Gateway {
    wiring: Wiring,
    forwarder: Option<Forwarder>,
}

struct Forwarder {
    /// Dropping it asks the forwarder to finish.
    finish: mpsc::Sender<()>,
    /// Closes when it has.
    finished: mpsc::Receiver<()>,
}

impl Plan {
    pub fn new(config: Config, open_home: OpenHome) -> Result<Self> {
        let invite = config.invite_file.as_deref().map(read_invite).transpose()?;
        let own = config.certificate.chain_file.as_ref().zip(config.certificate.key_file.as_ref());
        let links = config.links().into_iter().map(|link| link.prepare(&config.folder));
        Ok(Self {
            invite,
            home: config.home.as_deref().map(open_home).transpose()?,
            listener: None,
            identity: own.map(|(chain, key)| Identity::read(chain, key)).transpose()?,
            links: links.collect::<Result<_>>()?,
            sealers: config.sealers()?,
            config,
        })
    }

    pub fn server(&self) -> &str {
        self.invite.as_ref().map_or("the home's store", |invite| &invite.address.authority)
    }

    /// The gateway goes on with the listener's connection, and first seals what that has heard.
    pub fn after(self, listener: Listener) -> Self {
        Self { listener: Some(listener), ..self }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn start(self) -> Result<Gateway> {
        let Self { config, invite, home, listener, identity, links, sealers } = self;
        let spool = Spool::open(Folder::lock(&config.state.join("spool"))?, config.spool_limit)?;
        let journal = Journal::open(Folder::lock(&config.state.join("journal"))?)?;
        let adopter = home.clone().map(|home| {
            Adopter::new(
                home,
                config.state.clone(),
                config.family.clone(),
                config.waiting_max as usize,
            )
        });
        let adopter = adopter.transpose()?;
        let intake = Arc::new(Intake::new(spool, journal, sealers, adopter));
        intake.finish_journal(links::mqtt::LINK);
        let tls = match identity {
            Some(identity) => identity.tls,
            None => Identity::self_signed(&config.state, &config.certificate.names)?.tls,
        };
        let wiring = Wiring {
            intake: intake.clone(),
            service: Service::new(BLOCKING_THREADS_MAX)?,
            tls,
            frames_per_minute: config.frames_per_minute,
            handover: listener.map(Listener::hand_over),
            addresses: BTreeMap::new(),
            threads: Vec::new(),
        };
        // If a link fails to start, dropping this stops the others.
        let mut gateway = Gateway { wiring, forwarder: None };
        let wiring = &mut gateway.wiring;
        if let Some(address) = config.status {
            let routes = status_routes(intake.clone());
            wiring.addresses.insert("status", wiring.service.serve_http(address, None, routes)?);
        }
        links.into_iter().try_for_each(|start| start(wiring))?;
        let hangup = wiring.service.flag_hangups()?;
        let reloaded = intake.clone();
        wiring.run(move |stop| reload::watch(config, &reloaded, &hangup, stop))?;
        if home.is_some() {
            let intake = intake.clone();
            let stop = wiring.service.stop_signal();
            // A stop does not wait for it, since it may be waiting for the server.
            spawn(move || reload::follow_owner(&intake, &stop))?;
        }

        let deliver: Box<Deliver> = match (invite.map(Client::new), home) {
            (Some(client), _) => Box::new(move |batch| client.ingest(batch)),
            (None, home) => {
                let home = home.expect("the settings name an invite or a home");
                Box::new(move |batch| home.ingest(batch))
            }
        };
        let (finish, finishing) = mpsc::channel();
        let (alive, finished) = mpsc::channel();
        spawn(move || {
            forward::run(&intake, &*deliver, &finishing);
            drop(alive);
        })?;
        gateway.forwarder = Some(Forwarder { finish, finished });
        Ok(gateway)
    }
}

impl Gateway {
    /// Where each listener is, by its name in the settings.
    pub fn addresses(&self) -> &BTreeMap<&'static str, SocketAddr> {
        &self.wiring.addresses
    }

    /// Calls `ready` once signals are caught, and returns at SIGINT or SIGTERM.
    pub fn wait_for_signal(&self, ready: impl FnOnce() -> Result<()>) -> Result<()> {
        self.wiring.service.wait_for_signal(ready)
    }
}

impl Drop for Gateway {
    /// Spools what the links hold, and gives the server a last chance to take it.
    fn drop(&mut self) {
        self.wiring.service.stop();
        if self.wiring.threads.drain(..).filter_map(|link| link.join().err()).count() > 0 {
            tracing::error!("a link had failed");
        }
        if let Some(Forwarder { finish, finished }) = self.forwarder.take() {
            drop(finish);
            if finished.recv_timeout(LAST_DELIVERY_TIME) == Err(mpsc::RecvTimeoutError::Timeout) {
                tracing::warn!("stopping with frames in the spool; the next start sends them");
            }
        }
    }
}

fn read_invite(file: &Path) -> Result<Invite> {
    let invite = settings::secret(file).map_err(|error| Error {
        hint: "at home, run `priviot token add`, and save what it prints as that file".into(),
        ..error
    })?;
    invite.parse()
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    thread::Builder::new().spawn(work).map_err(|error| {
        Code::Io.error(format!("cannot start a thread: {error}"), "check the system's limits")
    })
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn now_ms() -> u64 {
    jiff::Timestamp::now().as_millisecond().max(1) as u64
}
