//! What `priviot cipher` does: known-answer checks and benchmarks.

pub mod bench;
mod chart;
pub mod known_answers;
