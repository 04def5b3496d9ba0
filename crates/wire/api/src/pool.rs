//! The messages of homomorphic aggregation. A study is named by the hash of its terms.

use priviot_job::Digest;
use serde::{Deserialize, Serialize};

use crate::Blob;

/// One contribution, or a study's total.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EncryptedSum {
    pub sum: Blob,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StudyRef {
    pub study: Digest,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Closing {
    pub study: Digest,
    /// Only the analyst has it.
    pub proof: Digest,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StudyStatus {
    pub contributions: u32,
    pub closed: bool,
}
