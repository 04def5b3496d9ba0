//! The readings themselves. They are decrypted on this machine, whatever the engine.

pub use priviot_readings::{Exported, Exposure, Latest, StoredFrame};
use std::{io::Write, path::PathBuf};

use priviot_error::{Result, Warning};
use priviot_readings::{Scope, Style, Tail};
use serde::{Deserialize, Serialize};

use crate::{Owner, Request, Rows, User};

/// Writes the rows sender by sender. They are whole only if this succeeds.
pub struct Export<'a> {
    pub stream: String,
    pub rows: Rows,
    pub out: &'a mut dyn Write,
    pub style: Style,
}

impl Request for Export<'_> {
    type Reply = Exported;
    const IS_QUERY: bool = true;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Exported> {
        let scope = self.rows.scope(self.stream, owner)?;
        let progress = |progress| user.progress(progress);
        let exported = owner.readings(user)?.export(&scope, self.out, self.style, &progress)?;
        user.warn_all(&exported.warnings);
        Ok(exported)
    }
}

/// Writes what has arrived since a cursor was saved, late readings too.
pub struct ExportNew {
    pub stream: String,
    pub rows: Rows,
    pub cursor: Option<PathBuf>,
    /// It is added to. The standard output, if there is none.
    pub file: Option<PathBuf>,
    pub style: Style,
    /// Go on until an error that waiting cannot mend.
    pub follow: bool,
}

#[derive(Serialize)]
pub struct ExportedNew {
    pub rows: u64,
    pub warnings: Vec<Warning>,
}

impl Request for ExportNew {
    type Reply = ExportedNew;
    const IS_QUERY: bool = true;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<ExportedNew> {
        let scope = self.rows.scope(self.stream, owner)?;
        let readings = &mut owner.readings(user)?;
        let mut tail = Tail::new(readings, scope, self.cursor, self.file.as_deref(), self.style)?;
        if self.follow {
            return Err(tail.follow(readings, &mut |warnings| user.warn_all(warnings)));
        }
        let (rows, warnings) = tail.advance(readings, false)?;
        user.warn_all(&warnings);
        Ok(ExportedNew { rows, warnings })
    }
}

/// Each device's newest reading.
#[derive(Deserialize)]
pub struct ShowLatest {
    pub stream: String,
    /// All, if empty.
    pub devices: Vec<String>,
}

impl Request for ShowLatest {
    type Reply = Latest;
    const IS_QUERY: bool = true;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Latest> {
        let scope = Scope { devices: self.devices, ..Scope::of(&self.stream) };
        let latest = owner.readings(user)?.latest(&scope)?;
        user.warn_all(&latest.warnings);
        Ok(latest)
    }
}

/// What the cloud holds of this owner, as the cloud sees it. No key is used.
pub struct ShowExposure {
    /// How many frames to show.
    pub samples: usize,
}

impl Request for ShowExposure {
    type Reply = Exposure;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Exposure> {
        owner.readings(user)?.exposure(self.samples)
    }
}
