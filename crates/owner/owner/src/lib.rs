//! Everything that an owner does. [`Owner`] is the way in; each module adds one task to it.

mod activity;
mod analytics;
mod audit;
mod backup;
mod bearings;
mod cache;
mod catalogue;
mod checkpoints;
mod completeness;
mod departure;
mod devices;
mod erase;
mod export;
mod exposure;
mod external;
mod fields;
mod filter;
mod fleet;
mod forecast;
mod home;
mod import;
pub mod joint;
mod labels;
mod lineage;
mod live;
mod log;
mod members;
mod notes;
mod pool;
mod query;
mod receipts;
mod recovery;
mod release;
mod retention;
mod revocation;
mod run;
mod sealing;
mod setup;
mod share;
mod sifting;
mod sparse;
mod streams;
mod sync;
mod tidy;
mod tokens;
mod trust;
mod units;
mod zone;

use priviot_api::Cloud;
use priviot_job::Identity;

pub use activity::{DeviceActivity, Heard};
pub use analytics::{Holdout, Statistics, StatsGroup, StatsRequest, TrainRequest, Trained};
pub use audit::Event;
pub use backup::Losses;
pub use departure::Departure;
pub use devices::{DeviceInfo, Enrolled, Enrolling, Enrolment};
pub use erase::Erasure;
pub use export::Exported;
pub use exposure::Exposure;
pub use fields::{describe_type, parse_schema};
pub use fleet::read_device_names;
pub use forecast::{GridRequest, PredictRequest, Predicted, Predictions};
pub use home::{Home, Place};
pub use import::{FileReport, ImportRequest, OnConflict};
pub use labels::LabelInfo;
pub use live::{Cursor, Latest, Reading, Tail};
pub use members::{MemberInfo, MemberRequest, NewRole, Welcome};
pub use pool::{Contributing, Contribution, Formula, Pooled, PooledField};
pub use query::Scope;
pub use receipts::{ReceiptFile, ReceiptInfo};
pub use recovery::RecoveryKey;
pub use retention::{parse_cutoff, parse_retention};
pub use revocation::Revoked;
pub use run::{Engine, MEMORY_BYTES_DEFAULT, Progress, RunOptions};
pub use sealing::cell;
pub use setup::Access;
pub use share::{ShareRequest, Shared};
pub use streams::{ImportInfo, StreamDetails, StreamInfo};
pub use tokens::TokenInfo;
pub use zone::parse_period;

/// One member's open home, with the catalogue as of the last sync.
pub struct Owner {
    home: Home,
    place: Place,
    identity: Identity,
    cloud: Box<dyn Cloud>,
    replica: sync::Replica,
}

impl Owner {
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// What the cloud itself can see and do.
    pub fn cloud(&self) -> &dyn Cloud {
        &*self.cloud
    }
}
