//! Everything that an owner does. [`Owner`] is the way in; each module adds one task to it.

mod analytics;
mod catalogue;
mod checkpoints;
mod completeness;
mod devices;
mod export;
mod fields;
mod filter;
mod fleet;
mod home;
mod import;
mod query;
mod receipts;
mod recovery;
mod release;
mod run;
mod sealing;
mod secret;
mod setup;
mod streams;
mod sync;
mod tokens;
mod trust;

use priviot_api::Cloud;
use priviot_job::Identity;

pub use analytics::{Holdout, Statistics, StatsGroup, StatsRequest, TrainRequest, Trained};
pub use devices::{DeviceInfo, Enrolled, Enrolment, Revoked};
pub use export::Exported;
pub use fields::{describe_type, parse_schema};
pub use fleet::read_device_names;
pub use home::{Home, Place};
pub use import::{FileReport, ImportRequest};
pub use query::Scope;
pub use receipts::ReceiptInfo;
pub use recovery::RecoveryKey;
pub use run::{Engine, MEMORY_BYTES_DEFAULT, Progress, RunOptions};
pub use setup::Access;
pub use streams::{ImportInfo, StreamDetails, StreamInfo};
pub use tokens::TokenInfo;

/// One member's open home, with the catalogue as of the last sync.
pub struct Owner {
    home: Home,
    place: Place,
    identity: Identity,
    cloud: Box<dyn Cloud>,
    catalogue: catalogue::Catalogue,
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
