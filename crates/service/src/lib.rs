//! What the server and the gateway share as long-running services.

mod identity;
mod listen;
mod status;

pub use identity::Identity;
pub use listen::{Service, Stop, Stream, secure};
pub use status::{Metrics, Status, status_routes};
