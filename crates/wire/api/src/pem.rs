//! Certificates and keys for TLS, from PEM files.

use std::path::Path;

use priviot_error::{Code, Error, Result};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use zeroize::Zeroizing;

const FILE_BYTES_MAX: u64 = 1 << 20;

/// A PEM text, with what to call it in errors.
pub struct Pem {
    name: String,
    text: Zeroizing<Vec<u8>>,
}

impl Pem {
    pub fn new(name: impl ToString, text: &[u8]) -> Self {
        let text = priviot_text::decode(text).into_owned().into_bytes();
        Self { name: name.to_string(), text: Zeroizing::new(text) }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(path.display(), &priviot_files::read(path, FILE_BYTES_MAX)?))
    }

    /// At least one.
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        match CertificateDer::pem_slice_iter(&self.text).collect::<Result<Vec<_>, _>>() {
            Ok(found) if found.is_empty() => Err(self.unusable("it holds no certificate")),
            found => found.map_err(|error| self.unusable(error)),
        }
    }

    pub fn key(&self) -> Result<PrivateKeyDer<'static>> {
        PrivateKeyDer::from_pem_slice(&self.text).map_err(|error| self.unusable(error))
    }

    pub fn unusable(&self, reason: impl std::fmt::Display) -> Error {
        Code::BadInput.error(
            format!("cannot use {} for TLS: {reason}", self.name),
            "give certificates and their unencrypted key as PEM files",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_from_notepad_reads_like_any_other() {
        let block = |kind| format!("-----BEGIN {kind}-----\r\nAQID\r\n-----END {kind}-----\r\n");
        let saved = |kind| Pem::new("a.pem", format!("\u{feff}{}", block(kind)).as_bytes());
        assert_eq!(saved("CERTIFICATE").certificates().unwrap()[0][..], [1, 2, 3]);
        assert_eq!(saved("PRIVATE KEY").key().unwrap().secret_der(), [1, 2, 3]);
        assert!(saved("PRIVATE KEY").certificates().unwrap_err().cause.contains("a.pem"));
    }
}
