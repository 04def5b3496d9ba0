use std::{path::Path, sync::Arc};

use priviot_api::{Pin, crypto_provider};
use priviot_error::{Code, Error, Result};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

const FILE_BYTES_MAX: u64 = 1 << 20;

/// A certificate with its key.
pub struct Identity {
    pub tls: Arc<ServerConfig>,
    pub pin: Pin,
}

fn unusable(path: &Path, reason: impl std::fmt::Display) -> Error {
    Code::BadInput.error(
        format!("cannot use {} for TLS: {reason}", path.display()),
        "give the certificate chain and its unencrypted key as PEM files",
    )
}

impl Identity {
    /// Keeps `tls.pem` in `folder`, and beside it `certificate.pem`, which has no key.
    pub fn self_signed(folder: &Path, names: &[String]) -> Result<Self> {
        let own = folder.join("tls.pem");
        if !own.exists() {
            let made =
                rcgen::generate_simple_self_signed(names).map_err(|error| unusable(&own, error))?;
            let certificate = made.cert.pem();
            priviot_files::replace_private(
                &folder.join("certificate.pem"),
                certificate.as_bytes(),
            )?;
            let both = certificate + &made.signing_key.serialize_pem();
            priviot_files::create_private(&own, both.as_bytes())?;
        }
        Self::read(&own, &own)
    }

    /// A self-signed certificate and its key, for [`Self::from_pem`].
    pub fn generate_pem(names: &[String]) -> Result<Vec<u8>> {
        let made = rcgen::generate_simple_self_signed(names)
            .map_err(|error| unusable("a new key".as_ref(), error))?;
        Ok((made.cert.pem() + &made.signing_key.serialize_pem()).into())
    }

    pub fn from_pem(pem: &[u8]) -> Result<Self> {
        let name = Path::new("the stored key");
        let certificate =
            CertificateDer::from_pem_slice(pem).map_err(|error| unusable(name, error))?;
        Self::new((vec![certificate], name), (pem, name))
    }

    pub fn read(chain_path: &Path, key_path: &Path) -> Result<Self> {
        let chain = Self::certificates(chain_path)?;
        Self::new((chain, chain_path), (&priviot_files::read(key_path, FILE_BYTES_MAX)?, key_path))
    }

    fn new(
        (chain, chain_path): (Vec<CertificateDer<'static>>, &Path),
        (key, key_path): (&[u8], &Path),
    ) -> Result<Self> {
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|error| unusable(key_path, error))?;
        let pin = Pin::of(&chain[0]).map_err(|error| unusable(chain_path, error))?;
        let tls = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| unusable(key_path, error))?;
        Ok(Self { tls: Arc::new(tls), pin })
    }

    /// At least one, from a PEM file.
    pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
        let found: Vec<_> =
            CertificateDer::pem_slice_iter(&priviot_files::read(path, FILE_BYTES_MAX)?)
                .collect::<Result<_, _>>()
                .map_err(|error| unusable(path, error))?;
        if found.is_empty() { Err(unusable(path, "it holds no certificate")) } else { Ok(found) }
    }
}
