//! The signed trail of who did what. Reading it checks every signature.

use std::path::PathBuf;

use priviot_error::Result;
use serde::Serialize;

use crate::{Owner, Request, User};

pub use priviot_catalogue::Event;

const EXPORT_BYTES_MAX: u64 = 1 << 30;

pub struct ListEvents;

impl Request for ListEvents {
    type Reply = Vec<Event>;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Self::Reply> {
        owner.session(user)?.audit_trail()
    }
}

pub struct VerifyTrail {
    /// An earlier export, which must be the start of the trail.
    pub export: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct VerifiedTrail {
    pub events: usize,
    pub exported_events: Option<usize>,
}

impl Request for VerifyTrail {
    type Reply = VerifiedTrail;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<VerifiedTrail> {
        let events = owner.session(user)?.audit_trail()?;
        let check = |path: PathBuf| {
            Event::check_export(&events, &priviot_files::read(&path, EXPORT_BYTES_MAX)?)
        };
        Ok(VerifiedTrail {
            events: events.len(),
            exported_events: self.export.map(check).transpose()?,
        })
    }
}
