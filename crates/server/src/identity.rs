//! What makes the server the same one after a restart: its TLS key and its invite's token.

use std::{path::Path, sync::Arc};

use priviot_api::{Pin, Token, crypto_provider};
use priviot_error::{Code, Error, Result};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use crate::Config;

const FILE_BYTES_MAX: u64 = 1 << 20;
const TOKEN_PREFIX: &str = "priviot-invite-1:";

fn unusable(path: &Path, reason: impl std::fmt::Display) -> Error {
    Code::BadInput.error(
        format!("cannot use {} for TLS: {reason}", path.display()),
        "give the certificate chain and its unencrypted key as PEM files",
    )
}

pub fn tls(config: &Config) -> Result<(Arc<ServerConfig>, Pin)> {
    let own = config.data.join("tls.pem");
    let (chain_path, key_path) =
        config.certificate.as_ref().map_or((&own, &own), |(chain, key)| (chain, key));
    if config.certificate.is_none() && !own.exists() {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])
            .map_err(|error| unusable(&own, error))?;
        priviot_files::create_private(
            &own,
            (made.cert.pem() + &made.signing_key.serialize_pem()).as_bytes(),
        )?;
    }
    let chain: Vec<_> =
        CertificateDer::pem_slice_iter(&priviot_files::read(chain_path, FILE_BYTES_MAX)?)
            .collect::<Result<_, _>>()
            .map_err(|error| unusable(chain_path, error))?;
    let key = PrivateKeyDer::from_pem_slice(&priviot_files::read(key_path, FILE_BYTES_MAX)?)
        .map_err(|error| unusable(key_path, error))?;
    let leaf = chain.first().ok_or_else(|| unusable(chain_path, "it holds no certificate"))?;
    let pin = Pin::of(leaf).map_err(|error| unusable(chain_path, error))?;
    let tls = ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| unusable(key_path, error))?;
    Ok((Arc::new(tls), pin))
}

pub fn invite_token(config: &Config) -> Result<Token> {
    let path = config.data.join("invite-token");
    if config.new_invite || !path.exists() {
        priviot_files::replace_private(
            &path,
            format!("{TOKEN_PREFIX}{}\n", *Token::generate().expose_hex()).as_bytes(),
        )?;
    }
    let bytes = priviot_files::read(&path, FILE_BYTES_MAX)?;
    let token = str::from_utf8(&bytes)
        .ok()
        .and_then(|text| Token::from_hex(text.trim().strip_prefix(TOKEN_PREFIX)?));
    token.ok_or_else(|| {
        Code::BadInput.error(format!("{} is damaged", path.display()), "pass --new-invite")
    })
}
