//! libpq's `sslmode` and its files, except that no connection to another machine falls back to
//! plaintext, and that the default there is `verify-full`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use priviot_error::{Code, Error, Result};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Parameters, unusable};

const FILE_BYTES_MAX: u64 = 4 << 20;

pub fn settings(parameters: &Parameters, is_local: bool) -> Result<(SslMode, MakeRustlsConnect)> {
    let get = |name| parameters.get(name).map(String::as_str);
    let is_system = get("sslrootcert") == Some("system");
    let name =
        get("sslmode").unwrap_or(if is_local && !is_system { "prefer" } else { "verify-full" });
    let mode = match name {
        "disable" => SslMode::Disable,
        "allow" | "prefer" if is_local => SslMode::Prefer,
        "allow" | "prefer" => {
            let reason = format!("sslmode={name} may send plaintext to another machine unnoticed");
            return Err(unusable(
                reason,
                "use verify-full, or disable on a network that you trust",
            ));
        }
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => {
            let hint = "choose disable, require, verify-ca or verify-full";
            return Err(unusable("`sslmode` is not one of libpq's", hint));
        }
    };
    let usual = std::env::home_dir().map(|home| home.join(".postgresql/root.crt"));
    let file = get("sslrootcert").filter(|_| !is_system).map(PathBuf::from);
    let trusted = match file.or(usual.filter(|path| !is_system && path.exists())) {
        _ if mode == SslMode::Disable => None,
        Some(path) => Some(certificates(&path)?),
        None if name == "verify-full" => Some(rustls_native_certs::load_native_certs().certs),
        // Anybody can have a certificate from a public authority, for some name.
        None if name == "verify-ca" || is_system => {
            let hint = "name the authority's PEM file with `sslrootcert=`, or use verify-full";
            return Err(unusable(
                format!("sslmode={name} has no authority of its own to check by"),
                hint,
            ));
        }
        None => None,
    };
    let provider = priviot_api::crypto_provider();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().flatten().cloned());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { trusted, roots, checks_name: name == "verify-full", algorithms };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match (get("sslcert").map(Path::new), get("sslkey").map(Path::new)) {
        (None, None) => builder.with_no_client_auth(),
        (Some(chain), Some(path)) => {
            let key = PrivateKeyDer::from_pem_slice(&priviot_files::read(path, FILE_BYTES_MAX)?)
                .map_err(|error| unreadable(path, error))?;
            builder
                .with_client_auth_cert(certificates(chain)?, key)
                .map_err(|error| unreadable(path, error))?
        }
        _ => return Err(unusable("it has only one of `sslcert` and `sslkey`", "give both")),
    };
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok((mode, MakeRustlsConnect::new(config)))
}

fn unreadable(path: &Path, reason: impl std::fmt::Display) -> Error {
    Code::BadInput.error(
        format!("cannot use {} for TLS to the database: {reason}", path.display()),
        "give an unencrypted PEM file",
    )
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = priviot_files::read(path, FILE_BYTES_MAX)?;
    let found: Vec<_> =
        CertificateDer::pem_slice_iter(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem))
            .collect::<Result<_, _>>()
            .map_err(|error| unreadable(path, error))?;
    if found.is_empty() { Err(unreadable(path, "it holds no certificate")) } else { Ok(found) }
}

#[derive(Debug)]
struct Verifier {
    /// None takes any certificate, as `require` does without a root.
    trusted: Option<Vec<CertificateDer<'static>>>,
    roots: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // OpenSSL marks a self-signed certificate as an authority, which no chain may end in. One
        // that the file itself holds is taken as pinned.
        if !trusted.iter().any(|own| own[..] == certificate[..]) {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
