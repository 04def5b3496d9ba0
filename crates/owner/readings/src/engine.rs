//! Where readings are decrypted.

use priviot_api::WorkerKind;
use priviot_error::{Code, Result, setting::ENGINE};
use serde::Deserialize;

/// Only the owner chooses. Nothing falls back from one to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    #[default]
    Local,
    Enclave,
    InsecureSimulator,
}

impl Engine {
    pub fn worker(self) -> Result<WorkerKind> {
        match self {
            Self::Enclave => Ok(WorkerKind::Enclave),
            Self::InsecureSimulator => Ok(WorkerKind::InsecureSimulator),
            Self::Local => Err(Code::Usage.error(
                "a job of several parties cannot run in one party's process",
                format!(
                    "leave out {ENGINE}, or pass {} to try it out",
                    ENGINE.to("insecure-simulator")
                ),
            )),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Enclave => "enclave",
            Self::InsecureSimulator => "insecure-simulator",
        }
    }
}
