use std::{path::Path, sync::Arc};

use priviot_api::{Pem, Pin, crypto_provider};
use priviot_error::{Code, Result};
use rustls::ServerConfig;

/// A certificate with its key.
pub struct Identity {
    pub tls: Arc<ServerConfig>,
    pub pin: Pin,
}

/// A self-signed certificate, then its key.
fn generate(names: &[String]) -> Result<[String; 2]> {
    let made = rcgen::generate_simple_self_signed(names).map_err(|error| {
        Code::BadInput.error(
            format!("cannot make a certificate for {names:?}: {error}"),
            "use host names in ASCII, or IP addresses",
        )
    })?;
    Ok([made.cert.pem(), made.signing_key.serialize_pem()])
}

impl Identity {
    /// Keeps `tls.pem` in `folder`, and beside it `certificate.pem`, which has no key.
    pub fn self_signed(folder: &Path, names: &[String]) -> Result<Self> {
        let own = folder.join("tls.pem");
        if !own.exists() {
            let made = generate(names)?;
            priviot_files::replace_private(&folder.join("certificate.pem"), made[0].as_bytes())?;
            priviot_files::create_private(&own, made.concat().as_bytes())?;
        }
        Self::read(&own, &own)
    }

    /// A self-signed certificate and its key, for [`Self::from_pem`].
    pub fn generate_pem(names: &[String]) -> Result<Vec<u8>> {
        Ok(generate(names)?.concat().into())
    }

    pub fn from_pem(text: &[u8]) -> Result<Self> {
        let both = Pem::new("the stored key", text);
        Self::new(&both, &both)
    }

    pub fn read(chain: &Path, key: &Path) -> Result<Self> {
        Self::new(&Pem::read(chain)?, &Pem::read(key)?)
    }

    fn new(chain: &Pem, key: &Pem) -> Result<Self> {
        let certificates = chain.certificates()?;
        let secret = key.key()?;
        let pin = Pin::of(&certificates[0]).map_err(|error| chain.unusable(error))?;
        let tls = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder.with_no_client_auth().with_single_cert(certificates, secret)
            })
            .map_err(|error| key.unusable(error))?;
        Ok(Self { tls: Arc::new(tls), pin })
    }
}
