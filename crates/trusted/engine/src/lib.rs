//! Runs a task over sealed frames, at home or in an enclave. Whoever feeds the frames is hostile.
//!
//! `reader` opens chunks of segments, `coverage` decides which frames count, `opened` cuts those
//! into rows, `decode` turns rows into columns, and `blocks` offers those to one of the `tasks`,
//! held in memory or streamed. `shards` spreads that work over many enclaves.

mod blocks;
mod bodies;
mod coverage;
mod decode;
mod feed;
mod holes;
mod input;
pub mod joint;
mod memory;
mod opened;
mod reader;
mod result;
mod run;
pub mod shards;
pub mod tasks;
mod wave;

pub use coverage::{Ahead, CLOCK_LEAD_MAX_MICROSECONDS, Coverage, Mark};
pub use feed::{Arrival, Cluster, Frames};
pub use holes::{Hole, Holes};
pub use input::{Commitment, Input, Plan, Selection, Sender, Timeline};
pub use memory::{MEMORY_BYTES_MIN, input_bytes_max};
pub use opened::Row;
pub use reader::Seen;
pub use result::Packed;
pub use run::{export, run, survey, survey_and_count};
pub use wave::Wave;
