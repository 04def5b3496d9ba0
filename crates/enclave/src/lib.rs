//! The trusted worker. It runs one job over one byte stream, and ends.

#[cfg(target_os = "linux")]
pub mod guest;
mod joint;
pub mod sandbox;
mod stdio;
mod worker;

pub use stdio::{run_insecure_simulator, serve_standard_streams};
pub use worker::serve;
