//! One job, from its document to its receipt. `docs/reference/protocol.md` describes the protocol.
//!
//! The host links this crate too, so it treats tasks, inputs and answers as opaque bytes.

mod digest;
mod document;
mod identity;
mod input;
mod joint;
mod outcome;
mod receipt;
mod secret;
pub mod shards;
pub mod wire;

pub use digest::Digest;
pub use document::{Attestation, Job, JobId, JobKind};
pub use identity::{Identity, PublicKeys, Sealed, Signature};
pub use input::{InputReceiver, VerifiedEnclave};
pub use joint::{Ending, Envelope, ReplyKey, cancellation};
pub use outcome::{Conclusion, Counts, Outcome, Statement};
pub use priviot_attest::{Profile, bytes};
pub use receipt::{Disclosure, Receipt};
pub use secret::SecretKey;

use priviot_error::{Code, Result};
use serde::{Serialize, de::DeserializeOwned};
use zeroize::Zeroizing;

/// Bytes from the operating system's generator.
///
/// # Panics
/// If it has none: nothing here is safe without them.
pub fn random<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    bytes
}

/// The canonical bytes of a value. They are sized first, so that growing leaves no copy behind.
pub fn encode(value: &impl Serialize) -> Zeroizing<Vec<u8>> {
    let size = postcard::experimental::serialized_size(value).expect("messages have known lengths");
    let mut bytes = Zeroizing::new(vec![0; size]);
    postcard::to_slice(value, &mut bytes).expect("the buffer has the value's size");
    bytes
}

/// Ignores what follows the value, which is padding.
pub fn decode<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| {
        Code::BadInput.error(
            format!("{what} is malformed"),
            "use one version of priviot at home, on the server and in the enclave",
        )
    })
}

/// `bytes`, then zeros up to a power of two, so that the length says little about the content.
pub fn padded(bytes: &[u8], bytes_min: usize) -> Zeroizing<Vec<u8>> {
    let mut padded = Zeroizing::new(vec![0; bytes.len().next_power_of_two().max(bytes_min)]);
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}

const PADDED_BYTES_MIN: usize = 32 << 10;

/// A backstop for a worker's process: the engine keeps within the job's memory by itself. The
/// margin is for thread stacks and allocator arenas, which are reserved but mostly never touched.
pub fn process_bytes_max(job_bytes: u64) -> u64 {
    let threads = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    job_bytes.saturating_mul(2).saturating_add((256 << 20) + threads * (8 << 20))
}
