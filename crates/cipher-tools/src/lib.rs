//! What `priviot cipher` does: known-answer checks and benchmarks.

pub mod known_answers;
