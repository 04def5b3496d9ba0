//! The security agent, and the protocols that it speaks. `docs/reference/sharing.md` describes them.
//!
//! `admission` lets in a device or the authority, `line` is what a device then asks, and
//! `conversation` runs between a sender and a receiver, or between their agents. The `worker` is the
//! enclave: it sees its host's connections as `events` on one byte stream, and trusts none of them.

pub mod admission;
mod channel;
pub mod conversation;
pub mod events;
pub mod frame;
pub mod line;
mod worker;

pub use channel::Channel;
pub use worker::serve;
