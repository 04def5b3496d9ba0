//! Takes frames from sensors' links, spools them on disk and forwards them to the server.
//!
//! `links` and `mqtt` receive messages, `message` finds their frames or has `seal` make some,
//! `intake` puts those in the [`spool`], and `forward` empties it.

mod admission;
pub mod command;
mod config;
pub mod disk;
pub mod emit;
mod format;
mod forward;
mod intake;
mod key_file;
mod links;
mod message;
mod mqtt;
mod readings;
mod seal;
mod sensor;
pub mod spool;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use priviot_api::Invite;
use priviot_client::Client;
use priviot_error::{Code, Error, Result};
use priviot_service::{Identity, Service, status_routes};

pub use config::{Config, TEMPLATE};
pub use format::Format;
pub use message::unpack;
pub use seal::Sealers;
pub use sensor::Sensor;

use crate::{disk::Folder, intake::Intake, links::lossy::Queue, spool::Spool};

/// They only wait for the spool, which takes one writer at a time.
const BLOCKING_THREADS_MAX: usize = 8;
const LAST_DELIVERY_TIME: Duration = Duration::from_secs(5);

/// A configuration with all the files that it names. Making one changes nothing.
pub struct Plan {
    config: Config,
    invite: Invite,
    identity: Option<Identity>,
    webhook_secret: Option<blake3::Hash>,
    subscriptions: Vec<mqtt::Subscription>,
    sealers: Sealers,
}

/// Runs in the background until it is dropped.
pub struct Gateway {
    /// Where each listener is, by its name in the configuration.
    pub addresses: BTreeMap<&'static str, SocketAddr>,
    service: Service,
    links: Vec<JoinHandle<()>>,
    /// Dropping the first asks the forwarder to finish, and the second closes when it has.
    forwarder: Option<(mpsc::Sender<()>, mpsc::Receiver<()>)>,
}

impl Plan {
    pub fn new(config: Config) -> Result<Self> {
        let invite = config::secret(&config.invite_file).map_err(|error| Error {
            hint: "at home, run `priviot token add`, and save what it prints as that file".into(),
            ..error
        })?;
        let invite = invite.parse()?;
        let own = config.certificate.chain_file.as_ref().zip(config.certificate.key_file.as_ref());
        let webhook = config.webhook.as_ref();
        Ok(Self {
            invite,
            identity: own.map(|(chain, key)| Identity::read(chain, key)).transpose()?,
            webhook_secret: webhook.map(links::webhook::secret).transpose()?,
            subscriptions: config
                .mqtt
                .iter()
                .map(mqtt::Subscription::new)
                .collect::<Result<_>>()?,
            sealers: Sealers::new(&config)?,
            config,
        })
    }

    pub fn server(&self) -> &str {
        &self.invite.address.authority
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn start(self) -> Result<Gateway> {
        let Self { config, invite, identity, webhook_secret, subscriptions, sealers } = self;
        let spool = Spool::open(Folder::lock(&config.state.join("spool"))?, config.spool_limit)?;
        let intake = Arc::new(Intake::new(spool, sealers));
        let tls = match identity {
            Some(identity) => identity.tls,
            None => Identity::self_signed(&config.state, &config.certificate.names)?.tls,
        };
        let mut gateway = Gateway {
            addresses: BTreeMap::new(),
            service: Service::new(BLOCKING_THREADS_MAX)?,
            links: Vec::new(),
            forwarder: None,
        };
        let Gateway { addresses, service, links: threads, forwarder } = &mut gateway;

        if let Some(address) = config.status {
            let routes = status_routes(intake.clone());
            addresses.insert("status", service.serve_http(address, None, routes)?);
        }
        if let Some((webhook, secret)) = config.webhook.zip(webhook_secret) {
            let routes = links::webhook::routes(intake.clone(), secret);
            let tls = webhook.tls.then(|| tls.clone());
            addresses.insert("webhook", service.serve_http(webhook.listen, tls, routes)?);
        }
        if let Some(listener) = config.tls {
            let intake = intake.clone();
            let serve =
                move |socket, stop| links::tls::serve(socket, tls.clone(), intake.clone(), stop);
            addresses.insert("tls", service.accept(listener.listen, serve)?);
        }
        let mut queue = |link| -> Result<_> {
            let (queue, writer) = Queue::new(link, intake.clone(), config.frames_per_minute);
            threads.push(spawn(writer)?);
            Ok((queue, service.stop_signal()))
        };
        let mut readers: Vec<Box<dyn FnOnce() + Send>> = Vec::new();
        if let Some(listener) = config.udp {
            let (socket, address) = links::lossy::bind(listener.listen)?;
            addresses.insert("udp", address);
            let (queue, stop) = queue("udp")?;
            readers.push(Box::new(move || links::lossy::read_udp(&socket, queue, &stop)));
        }
        for serial in config.serial {
            let (queue, stop) = queue("serial")?;
            readers.push(Box::new(move || links::lossy::read_serial(&serial, queue, &stop)));
        }
        for subscription in subscriptions {
            subscription.announce(&intake);
            let intake = intake.clone();
            let stop = service.stop_signal();
            readers.push(Box::new(move || subscription.run(&intake, &stop)));
        }
        for reader in readers {
            threads.push(spawn(reader)?);
        }

        let (finish, finishing) = mpsc::channel();
        let (alive, finished) = mpsc::channel();
        spawn(move || {
            forward::run(&intake, &Client::new(invite), &finishing);
            drop(alive);
        })?;
        *forwarder = Some((finish, finished));
        Ok(gateway)
    }
}

impl Gateway {
    /// Calls `ready` once signals are caught, and returns at SIGINT or SIGTERM.
    pub fn wait_for_signal(&self, ready: impl FnOnce() -> Result<()>) -> Result<()> {
        self.service.wait_for_signal(ready)
    }
}

impl Drop for Gateway {
    /// Spools what the links hold, and gives the server a last chance to take it.
    fn drop(&mut self) {
        self.service.stop();
        if self.links.drain(..).filter_map(|link| link.join().err()).count() > 0 {
            tracing::error!("a link had failed");
        }
        if let Some((finish, finished)) = self.forwarder.take() {
            drop(finish);
            if finished.recv_timeout(LAST_DELIVERY_TIME) == Err(mpsc::RecvTimeoutError::Timeout) {
                tracing::warn!("stopping with frames in the spool; the next start sends them");
            }
        }
    }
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
