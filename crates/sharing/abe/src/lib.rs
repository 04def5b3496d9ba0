//! Attribute-based encryption and group signatures on BLS12-381, and the authority behind both.
//!
//! A `policy` becomes a `formula` over labels, with `tree` for numbers and revocations. `fabeo` is
//! the published scheme, `capsule` makes it secure against chosen ciphertexts, and `envelope` puts
//! a payload under it, as `archive` does the parts of a share. `docs/reference/sharing.md` gives the constructions.

mod archive;
mod authority;
mod bulletin;
mod capsule;
mod curve;
mod document;
pub mod envelope;
mod fabeo;
mod formula;
mod group;
mod key;
mod outsource;
mod policy;
mod sequence;
mod tree;

pub use archive::{Appender, Archive};
pub use authority::{Authority, HomeLock, Protection, Record, Role};
pub use bulletin::{Bulletin, Parameters, REVOKED_MAX};
pub use capsule::{CAPSULE_BYTES_MAX, Capsule};
pub use document::{Document, decode_exact};
pub use group::{GroupSignature, Proof, Signer, SigningKit};
pub use key::{Holder, Key};
pub use outsource::{TransformKey, Transformed};
pub use policy::{Access, Attributes, Policy};
pub use sequence::{Secret, Sequence};
