//! The JSON files that people pass around, and binary messages that have only one spelling.

use std::path::Path;

use priviot_error::{Code, Result};
use priviot_job::{decode, encode};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use zeroize::Zeroizing;

const FORMAT: u64 = 1;
const BYTES_MAX: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Labelled<T> {
    format: u64,
    kind: String,
    content: T,
}

/// A file that says what it is, so that a mix-up gets a clear error.
pub trait Document: Serialize + DeserializeOwned {
    const KIND: &str;
    /// The command that writes one.
    const SOURCE: &str;

    fn to_json(&self) -> Zeroizing<Vec<u8>> {
        let labelled = Labelled { format: FORMAT, kind: Self::KIND.into(), content: self };
        // Room for a key of usual size, so that growing leaves no copy behind.
        let mut json = Zeroizing::new(Vec::with_capacity(64 << 10));
        serde_json::to_writer_pretty(&mut *json, &labelled).expect("it has only string keys");
        json.push(b'\n');
        json
    }

    fn read(path: &Path) -> Result<Self> {
        let file = priviot_files::read(path, BYTES_MAX)?;
        let name = path.display().to_string();
        let refuse = |cause| Code::BadInput.error(cause, format!("`{}` writes one", Self::SOURCE));
        let Labelled { kind, content: IgnoredAny, .. } =
            priviot_json::parse(&name, FORMAT, &file, |_| {
                refuse(format!("{name} holds no {}", Self::KIND))
            })?;
        if kind != Self::KIND {
            return Err(refuse(format!("{name} is of the kind {kind:?}, not {:?}", Self::KIND)));
        }
        let damaged = |error| refuse(format!("{name} is damaged: {error}"));
        priviot_json::parse(&name, FORMAT, &file, damaged).map(|Labelled { content, .. }| content)
    }
}

/// None unless `bytes` are just what the value encodes to.
pub fn decode_exact<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    decode("", bytes).ok().filter(|value| **encode(value) == *bytes)
}
