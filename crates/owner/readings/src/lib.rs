//! [`Readings`] imports, opens, follows and erases an owner's readings. It is also the only way to
//! their frame keys, which it [releases](Readings::release) for one [`Query`] at a time.

mod activity;
mod checkpoints;
mod completeness;
mod derived;
mod download;
mod engine;
mod erase;
mod export;
mod exposure;
mod filter;
mod health;
mod import;
mod labels;
mod live;
mod losses;
mod query;
mod readings;
mod release;
mod revocation;
mod rhythm;
mod scope;
pub mod sealing;
mod selected;
mod sifting;
mod tallies;
mod walk;

pub use activity::{Activity, DeviceActivity, Heard};
pub use completeness::name_some;
pub use download::{Download, Progress};
pub use engine::Engine;
pub use erase::{Erasure, parse_cutoff, parse_retention};
pub use export::{Columns, Exported, Style, value};
pub use exposure::{Exposure, StoredFrame};
pub use health::{DeviceHealth, Health};
pub use import::{FileReport, ImportRequest, OnConflict};
pub use live::{Aged, CLOCK_SLACK_MICROSECONDS, Cursor, Latest, Reading, Recency, Tail};
pub use losses::Losses;
pub use query::Query;
pub use readings::Readings;
pub use release::{Checked, Release};
pub use revocation::Revoked;
pub use scope::Scope;
pub use selected::Selected;
