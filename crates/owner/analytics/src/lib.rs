//! [`Analytics`] turns a question in names into a plan, runs that at home or in an enclave, and gives
//! the answer its names back.

mod anomalies;
mod attesting;
mod bearings;
mod contest;
mod forecast;
mod groups;
mod history;
mod newest;
mod predicted;
mod run;
mod sparse;
mod statistics;
mod statistics_table;
mod train;
mod warnings;
pub mod zone;

pub use anomalies::{Anomalies, CALM_ERRORS, Episode, Kind, ODD_ERRORS, oddity};
pub use attesting::{Attested, attest};
pub use contest::Contest;
pub use forecast::{GridRequest, PredictRequest};
pub use groups::{Bin, Distribution, FieldStats, Group, groups};
pub use newest::{predict_reading, value_in};
pub use predicted::{Estimate, Predicted, Predictions};
pub use run::{Analytics, MEMORY_BYTES_DEFAULT, Ran, RunOptions, read_result};
pub use statistics::{GroupNames, Statistics, StatsGroup, StatsRequest};
pub use train::{Holdout, TrainRequest, Trained, usable};
pub use warnings::add_new_warnings;
