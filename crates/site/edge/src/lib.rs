//! All that surrounds a security agent: the `host` that connects its enclave to the network, the
//! authority's `provision`, and the `device`. The `helper` is an agent with no enclave.

mod device;
pub mod helper;
mod host;
mod provision;
mod socket;
mod verifier;

pub use device::{AgentAccess, Device, Event, Receiver, Route, Sender};
pub use host::{CollateralSource, Host};
pub use priviot_agent::conversation::{MESSAGE_BYTES_MAX, Tally};
pub use provision::Provisioned;
pub use socket::{bytes_exchanged, check_address, listen};
pub use verifier::Verifier;
