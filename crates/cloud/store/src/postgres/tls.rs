//! libpq's `sslmode` and its files, except that no connection to another machine falls back to
//! plaintext, and that the default there is `verify-full`.

use std::path::PathBuf;

use priviot_api::{CertificateCheck, Pem, crypto_provider};
use priviot_error::Result;
use rustls::{
    RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::{Parameters, unusable};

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
        Some(path) => Some(Pem::read(&path)?.certificates()?),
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
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().flatten().cloned());
    let builder = Authorities { trusted, roots, checks_name: name == "verify-full" }.into_client();
    let mut config = match (get("sslcert"), get("sslkey")) {
        (None, None) => builder.with_no_client_auth(),
        (Some(chain), Some(key)) => {
            let chain = Pem::read(chain.as_ref())?;
            let key = Pem::read(key.as_ref())?;
            builder
                .with_client_auth_cert(chain.certificates()?, key.key()?)
                .map_err(|error| key.unusable(error))?
        }
        _ => return Err(unusable("it has only one of `sslcert` and `sslkey`", "give both")),
    };
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok((mode, MakeRustlsConnect::new(config)))
}

#[derive(Debug)]
struct Authorities {
    /// None takes any certificate, as `require` does without a root.
    trusted: Option<Vec<CertificateDer<'static>>>,
    roots: RootCertStore,
    checks_name: bool,
}

impl CertificateCheck for Authorities {
    fn check(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // OpenSSL marks a self-signed certificate as an authority, which no chain may end in. One
        // that the file itself holds is taken as pinned.
        if !trusted.iter().any(|own| own[..] == certificate[..]) {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                crypto_provider().signature_verification_algorithms.all,
            )?;
        }
        if self.checks_name { verify_server_name(&parsed, name) } else { Ok(()) }
    }
}
