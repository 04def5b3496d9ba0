//! What the server, the gateway and the bridge share as long-running services.

mod backoff;
mod identity;
mod listen;
pub mod mqtt;
pub mod socket;
mod status;
mod unread;

pub use backoff::Backoff;
pub use identity::Identity;
pub use listen::{Service, Stop, Stream, secure};
pub use status::{Metrics, Status, status_routes};
