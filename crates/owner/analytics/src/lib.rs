//! [`Analytics`] turns a question in names into a plan, runs that at home or in an enclave, and gives
//! the answer its names back.

mod attesting;
mod bearings;
mod forecast;
mod groups;
mod newest;
mod run;
mod sparse;
mod statistics;
mod statistics_table;
mod train;
pub mod zone;

pub use attesting::{Attested, attest};
pub use forecast::{GridRequest, PredictRequest, Predicted, Predictions};
pub use groups::{Bin, Distribution, FieldStats, Group, groups};
pub use run::{Analytics, MEMORY_BYTES_DEFAULT, Ran, RunOptions, read_result};
pub use statistics::{GroupNames, Statistics, StatsGroup, StatsRequest};
pub use train::{Holdout, TrainRequest, Trained, usable};
