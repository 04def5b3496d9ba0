//! The HTTPS service: TLS, tokens and routes around a [`priviot_host::Host`].

mod bodies;
pub mod command;
mod compaction;
mod identity;
mod limits;
mod relay;
mod routes;
mod status;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use priviot_api::{Address, Invite};
use priviot_error::{Code, Result};
use priviot_host::Host;
use priviot_service::{Identity, Service, status_routes};
use priviot_store::Store;

use crate::{identity::InviteToken, relay::Relay};

pub use identity::copy_to_database;
pub use limits::TokenLimits;

const BLOCKING_THREADS_MAX: usize = 512;

pub struct Config {
    /// Holds the store and the identity, unless `database` does.
    pub data: Option<PathBuf>,
    /// A `postgres://` URL.
    pub database: Option<String>,
    pub listen: SocketAddr,
    /// The `host:port` that the invite names, if it is not the one listened on.
    pub advertise: Option<String>,
    /// The operator's own. Without one the server signs its own.
    pub certificate: Option<CertificateFiles>,
    /// Leave the pin out of the invite, since a public authority vouches for the certificate.
    pub public_authority: bool,
    /// Replace the invite's token, so that earlier invites create no more owners.
    pub new_invite: bool,
    /// Where `/health` and `/metrics` are served, over plain HTTP.
    pub status: Option<SocketAddr>,
    pub token_limits: TokenLimits,
    pub host: priviot_host::Settings,
}

/// Both are PEM.
pub struct CertificateFiles {
    pub chain: PathBuf,
    pub key: PathBuf,
}

impl Config {
    /// On any free port, with a certificate of its own.
    pub fn on_loopback(data: PathBuf, host: priviot_host::Settings) -> Self {
        let listen = SocketAddr::from(([127, 0, 0, 1], 0));
        Self {
            data: Some(data),
            database: None,
            listen,
            advertise: None,
            certificate: None,
            public_authority: false,
            new_invite: false,
            status: None,
            token_limits: TokenLimits::NONE,
            host,
        }
    }

    fn folder(&self) -> Result<&Path> {
        let missing = || Code::Usage.error("the server has no store", "pass --data or --database");
        self.data.as_deref().ok_or_else(missing)
    }

    fn open_store(&self) -> Result<Store> {
        if let Some(url) = &self.database {
            return Store::connect(url);
        }
        priviot_files::create_folder(self.folder()?)?;
        Store::create_with_reserve(&store_path(self.folder()?))
    }
}

/// Serves in the background until it is dropped.
pub struct Server {
    service: Service,
    invite: Invite,
    status: Option<SocketAddr>,
    host: Arc<Host>,
}

pub fn store_path(data: &Path) -> PathBuf {
    data.join("store.sqlite")
}

impl Server {
    pub fn start(config: Config) -> Result<Self> {
        let store = config.open_store()?;
        let member = store.join()?.map(Arc::new);
        let Identity { tls, pin } = identity::tls(&config, member.as_deref())?;
        let invite_token = InviteToken::new(&config, member.clone())?;
        let token = invite_token.current()?;
        let job_time = config.host.duration_max;
        let host = Host::new(store, config.host);
        let start_relay = |member| Relay::start(host.clone(), member, job_time);
        let relay = member.clone().map(start_relay).transpose()?;

        let mut service = Service::new(BLOCKING_THREADS_MAX)?;
        let monitor = Arc::new(status::Monitor::new(host.clone(), member));
        let serve_status =
            |address| service.serve_http(address, None, status_routes(monitor.clone()));
        let status = config.status.map(serve_status).transpose()?;
        let router =
            routes::router(host.clone(), relay, invite_token, config.token_limits, monitor);
        let bound = service.serve_http(config.listen, Some(tls), router)?;
        if bound.ip().is_unspecified() && config.advertise.is_none() {
            return Err(Code::Usage.error(
                format!("an invite cannot name {bound}, which stands for every address"),
                "say where clients reach this server, with --advertise HOST:PORT",
            ));
        }
        let authority = config.advertise.unwrap_or_else(|| bound.to_string());
        let address = Address::new(&authority, Some(pin).filter(|_| !config.public_authority))?;

        service.runtime.spawn(compaction::compact_periodically(host.clone()));
        Ok(Self { service, invite: Invite { address, token }, status, host })
    }

    pub fn invite(&self) -> &Invite {
        &self.invite
    }

    pub fn status_address(&self) -> Option<SocketAddr> {
        self.status
    }

    /// Calls `ready` once signals are caught, and returns at SIGINT or SIGTERM.
    pub fn wait_for_signal(&self, ready: impl FnOnce() -> Result<()>) -> Result<()> {
        self.service.wait_for_signal(ready)
    }
}

impl Drop for Server {
    /// Ends the jobs, so that the requests under way can finish.
    fn drop(&mut self) {
        self.host.shut_down();
    }
}
