//! Who may connect: whoever proves the password by SCRAM, over TLS if there is any.

use std::{collections::HashMap, fmt, net::SocketAddr, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use pgwire::{
    api::{
        ClientInfo, ConnectionManager,
        auth::{
            AuthSource, LoginInfo, Password, ServerParameterProvider,
            sasl::{
                SASLAuthStartupHandler,
                scram::{SCRAM_ITERATIONS, ScramAuth, gen_salted_password},
            },
        },
    },
    error::PgWireResult,
};
use priviot_error::Result;
use priviot_sdk::Owner;
use priviot_service::Identity;
use priviot_sql::Settings;
use tokio_rustls::TlsAcceptor;

const FOLDER: &str = "listener";
const PEM_BYTES_MAX: u64 = 1 << 20;

pub struct Login {
    scram: ScramAuth,
    pub tls: Option<TlsAcceptor>,
    /// Finds the connection that a request to cancel is for.
    pub connections: Arc<ConnectionManager>,
}

/// The same for any user's name.
struct Salted(Password);

/// What a client is told when it has logged in.
pub struct Announced(HashMap<String, String>);

/// The files of a self-signed certificate and of its key.
pub fn own_certificate(owner: &Owner, address: SocketAddr) -> Result<[PathBuf; 2]> {
    let folder = owner.home()?.folder().join(FOLDER);
    priviot_files::create_folder(&folder)?;
    Identity::self_signed(&folder, &[address.ip().to_string()])?;
    Ok(["certificate.pem", "tls.pem"].map(|name| folder.join(name)))
}

impl Login {
    pub fn new(password: &str, tls: Option<&[PathBuf; 2]>) -> Result<Self> {
        let salt = priviot_job::random::<16>();
        let salted = Password::new(
            Some(salt.into()),
            gen_salted_password(password, &salt, SCRAM_ITERATIONS),
        );
        let mut login = Self {
            scram: ScramAuth::new(Arc::new(Salted(salted))),
            tls: None,
            connections: Arc::default(),
        };
        if let Some([chain, key]) = tls {
            login.tls = Some(Identity::read(chain, key)?.tls.into());
            // Binding the proof to the certificate defeats a go-between. Not every kind of key allows it.
            let _ = login.scram.configure_certificate(&priviot_files::read(chain, PEM_BYTES_MAX)?);
        }
        Ok(login)
    }

    pub fn handler(&self, settings: &Settings) -> SASLAuthStartupHandler<Announced> {
        let announced =
            Announced(settings.all().map(|(name, value)| (name.into(), value.into())).collect());
        let handler =
            SASLAuthStartupHandler::new(Arc::new(announced)).with_scram(self.scram.clone());
        handler.with_connection_manager(self.connections.clone())
    }
}

#[async_trait]
impl AuthSource for Salted {
    async fn get_password(&self, _: &LoginInfo) -> PgWireResult<Password> {
        Ok(self.0.clone())
    }
}

impl fmt::Debug for Salted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a password")
    }
}

impl ServerParameterProvider for Announced {
    fn server_parameters<C: ClientInfo>(&self, _: &C) -> Option<HashMap<String, String>> {
        Some(self.0.clone())
    }
}
