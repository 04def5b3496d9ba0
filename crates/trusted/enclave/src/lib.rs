//! The trusted worker. It runs one job over one byte stream, and ends.

#[cfg(target_os = "linux")]
mod guest;
mod joint;
#[cfg(target_os = "linux")]
mod port;
mod program;
mod sandbox;
mod shards;
mod worker;

pub use program::{Program, main, simulate};
pub use worker::serve;
