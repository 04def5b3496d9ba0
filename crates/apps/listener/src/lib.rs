//! The PostgreSQL protocol, for psql, Grafana and the like. It runs on the owner's machine, since
//! its answers are plaintext.
//!
//! `login` decides who may ask, `connection` reads their messages, `statements` carries them out,
//! and `wire` converts values and errors.

mod connection;
mod login;
mod statements;
mod wire;

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use priviot_error::{Code, Result};
use priviot_sdk::{Owner, queries::Desk, statistics::JobSettings};
use priviot_service::Service;
use priviot_sql::{Settings, USER};
use zeroize::Zeroizing;

use crate::login::Login;

const PASSWORD_BYTES_MIN: usize = 8;
const ESCAPED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Listen {
    pub address: SocketAddr,
    /// A random one, unless set.
    pub password: Option<Zeroizing<String>>,
    /// The files of a certificate chain and of its key. Beyond loopback there is TLS even without
    /// them, with a certificate that is kept in the home.
    pub tls: Option<[PathBuf; 2]>,
    /// The home's, unless set. Each connection can change its own.
    pub timezone: Option<String>,
    pub job: JobSettings,
}

/// Serves in the background until it is dropped.
pub struct Listener {
    service: Service,
    /// With its password, which is all that it takes to read everything.
    pub url: String,
    /// By which a client can tell this server from another.
    pub certificate: Option<PathBuf>,
}

/// What all connections share.
struct Shared {
    /// Queries take turns.
    desk: Arc<tokio::sync::Mutex<Desk>>,
    login: Login,
    settings: Settings,
}

impl Listen {
    pub fn start(self, owner: Owner) -> Result<Listener> {
        let password =
            self.password.unwrap_or_else(|| hex::encode(priviot_job::random::<16>()).into());
        if password.len() < PASSWORD_BYTES_MIN {
            let cause = format!("the password has fewer than {PASSWORD_BYTES_MIN} characters");
            return Err(Code::Usage.error(cause, "choose a longer one, or none for a random one"));
        }
        let tls = match self.tls {
            None if !self.address.ip().is_loopback() => {
                Some(login::own_certificate(&owner, self.address)?)
            }
            given => given,
        };
        let login = Login::new(&password, tls.as_ref())?;
        let settings = Settings::new(self.timezone.or(owner.timezone()?).as_deref())?;
        let shared =
            Arc::new(Shared { desk: Arc::new(Desk::new(owner, self.job).into()), login, settings });

        let mut service = Service::new(1)?;
        let address = service.accept(self.address, move |socket, stop| {
            connection::serve(socket, shared.clone(), stop)
        })?;
        let password = utf8_percent_encode(&password, ESCAPED_IN_URL);
        let mode = if tls.is_some() { "?sslmode=require" } else { "" };
        let url = format!("postgresql://{USER}:{password}@{address}/{USER}{mode}");
        Ok(Listener { service, url, certificate: tls.map(|[chain, _]| chain) })
    }
}

impl Listener {
    /// Calls `ready` once signals are caught, and returns at SIGINT or SIGTERM.
    pub fn wait_for_signal(&self, ready: impl FnOnce() -> Result<()>) -> Result<()> {
        self.service.wait_for_signal(ready)
    }
}
