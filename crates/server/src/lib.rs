//! The HTTPS service: TLS, tokens and routes around a [`priviot_host::Host`].

mod identity;
mod listen;
mod routes;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use priviot_api::{Address, Invite};
use priviot_error::{Code, Error, Result};
use priviot_host::Host;
use priviot_store::Store;

pub struct Config {
    pub data: PathBuf,
    pub listen: SocketAddr,
    /// The `host:port` that the invite names, if it is not the one listened on.
    pub advertise: Option<String>,
    /// The operator's chain and key, as PEM files. Without them the server signs its own.
    pub certificate: Option<(PathBuf, PathBuf)>,
    /// Leave the pin out of the invite, since a public authority vouches for the certificate.
    pub public_authority: bool,
    /// Replace the invite's token, so that earlier invites create no more owners.
    pub new_invite: bool,
    pub host: priviot_host::Settings,
}

impl Config {
    /// On any free port, with a certificate of its own.
    pub fn on_loopback(data: PathBuf, host: priviot_host::Settings) -> Self {
        let listen = SocketAddr::from(([127, 0, 0, 1], 0));
        Self {
            data,
            listen,
            advertise: None,
            certificate: None,
            public_authority: false,
            new_invite: false,
            host,
        }
    }
}

/// Serves in the background until it is dropped.
pub struct Server {
    runtime: tokio::runtime::Runtime,
    invite: Invite,
    host: Arc<Host>,
    stop: tokio::sync::watch::Sender<bool>,
    listening: Option<tokio::task::JoinHandle<()>>,
}

pub fn store_path(data: &Path) -> PathBuf {
    data.join("store.sqlite")
}

impl Server {
    pub fn start(config: Config) -> Result<Self> {
        priviot_files::create_folder(&config.data)?;
        let (tls, pin) = identity::tls(&config)?;
        let token = identity::invite_token(&config)?;
        let host = Host::new(Store::create(&store_path(&config.data))?, config.host);

        let failed = |error: std::io::Error| -> Error {
            Code::Io.error(
                format!("cannot listen on {}: {error}", config.listen),
                "stop what uses that port, or choose another with --listen",
            )
        };
        let runtime =
            tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(failed)?;
        let listener =
            runtime.block_on(tokio::net::TcpListener::bind(config.listen)).map_err(failed)?;
        let bound = listener.local_addr().map_err(failed)?;
        if bound.ip().is_unspecified() && config.advertise.is_none() {
            return Err(Code::Usage.error(
                format!("an invite cannot name {bound}, which stands for every address"),
                "say where clients reach this server, with --advertise HOST:PORT",
            ));
        }
        let authority = config.advertise.unwrap_or_else(|| bound.to_string());
        let address = Address::new(&authority, Some(pin).filter(|_| !config.public_authority))?;

        let (stop, stopped) = tokio::sync::watch::channel(false);
        let router = routes::router(host.clone(), token.hash());
        runtime.spawn(listen::compact_periodically(host.clone()));
        let listening = Some(runtime.spawn(listen::accept(listener, tls, router, stopped)));
        Ok(Self { runtime, invite: Invite { address, token }, host, stop, listening })
    }

    pub fn invite(&self) -> &Invite {
        &self.invite
    }

    /// Calls `ready` once signals are caught, and returns at SIGINT or SIGTERM.
    pub fn wait_for_signal(&self, ready: impl FnOnce() -> Result<()>) -> Result<()> {
        use tokio::signal::unix::{SignalKind, signal};
        self.runtime.block_on(async {
            let catch = |kind| {
                signal(kind).map_err(|error| {
                    Code::Io.error(format!("cannot catch signals: {error}"), "try again")
                })
            };
            let (mut interrupt, mut terminate) =
                (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
            ready()?;
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            Ok(())
        })
    }
}

impl Drop for Server {
    /// Lets requests under way finish.
    fn drop(&mut self) {
        self.stop.send_replace(true);
        self.host.shut_down();
        if let Some(listening) = self.listening.take()
            && let Err(error) = self.runtime.block_on(listening)
        {
            tracing::error!(%error, "the listener failed");
        }
    }
}
