//! Erasing frames and their keys: plan, confirm, erase.

use jiff::Timestamp;
use priviot_catalogue::Receipts;
use priviot_error::{Doubt, Result};
pub use priviot_readings::Erasure;
use priviot_readings::parse_cutoff;
use serde::{Deserialize, Serialize};

use crate::{Owner, Request, User};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Erase {
    Device {
        name: String,
        /// Needed only if several streams have a device of this name.
        stream: Option<String>,
        /// Only the readings before this time, or older than this, such as 2026-03-01 or 90d.
        before: Option<String>,
    },
    Stream(String),
    /// By its id in the list of imports.
    Import(String),
    /// What has outlived its stream's retention.
    Expired,
}

#[derive(Serialize)]
pub struct Erased {
    pub erased: Vec<Erasure>,
}

impl Erase {
    fn plan(self, owner: &mut Owner, user: &dyn User) -> Result<Vec<Erasure>> {
        let zone = owner.timezone()?;
        let readings = owner.readings(user)?;
        let plan = match self {
            Self::Device { name, stream, before } => {
                let before = before.map(|text| parse_cutoff(&text, zone.as_deref())).transpose()?;
                readings.plan_device_erasure(&name, stream.as_deref(), before)?
            }
            Self::Stream(name) => readings.plan_stream_deletion(&name)?,
            Self::Import(id) => readings.plan_import_undo(&id)?,
            Self::Expired => {
                let now = Timestamp::now();
                let plans = readings.plan_expiry(now)?;
                Receipts::of(readings.session().home()).expire(readings.catalogue(), now)?;
                return Ok(plans);
            }
        };
        Ok(vec![plan])
    }
}

impl Request for Erase {
    type Reply = Erased;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Erased> {
        let mut plans = self.plan(owner, user)?;
        plans.iter().for_each(|plan| user.warn_all(&plan.warnings));
        plans.retain(|plan| !plan.is_empty());
        if !plans.is_empty() {
            plans.iter().for_each(|plan| warn_of_what_stays(plan, user));
            user.confirm(&format!("This erases for good: {}.", describe(&plans)))?;
        }
        let mut readings = owner.readings(user)?;
        plans.iter().try_for_each(|plan| readings.erase(plan))?;
        Ok(Erased { erased: plans })
    }
}

fn warn_of_what_stays(plan: &Erasure, user: &dyn User) {
    if let count @ 1.. = plan.frames_whose_key_is_kept {
        let message = format!(
            "{count} of the frames have a key that a kept frame needs too: they leave the store, but that key stays until the kept frame is erased"
        );
        user.warn(&Doubt::KeyKept.warning(message));
    }
    if let count @ 1.. = plan.older_rows_kept {
        let message = format!("{count} older rows share a frame with a newer one, and stay");
        user.warn(&Doubt::OlderRowsKept.warning(message));
    }
}

/// How many frames of which streams and devices.
pub fn describe(plans: &[Erasure]) -> String {
    const NAMED_MAX: usize = 10;
    let one = |plan: &Erasure| {
        let mut devices = Vec::from_iter(plan.devices.iter().take(NAMED_MAX).cloned());
        let unnamed = plan.devices.len() - devices.len();
        devices.extend((unnamed > 0).then(|| format!("{unnamed} more")));
        let devices = if devices.is_empty() { "no device".into() } else { devices.join(", ") };
        let rows = match plan.imported_rows {
            0 => String::new(),
            rows => format!(", with {rows} imported rows"),
        };
        format!("{} frames of stream {}, from {devices}{rows}", plan.frames, plan.stream)
    };
    Vec::from_iter(plans.iter().map(one)).join("; ")
}
