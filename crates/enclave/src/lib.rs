//! The trusted worker. It runs one job over one byte stream, and ends.

mod sandbox;
mod simulator;
mod worker;

pub use simulator::run_insecure_simulator;
pub use worker::serve;
