//! A home's zone lies in its folder. An admin's is in the catalogue too, so that it outlives the home.

use priviot_error::Result;

use super::Session;
use crate::Change;

impl Session {
    /// The catalogue comes first, so that no admin's home has a zone that a recovery would miss.
    pub fn set_timezone(&mut self, zone: &str) -> Result<()> {
        let is_recorded = self.catalogue().registers.timezone.as_deref() == Some(zone);
        if !is_recorded && self.require_admin().is_ok() {
            self.commit(|draft| {
                draft.changes.push(Change::TimezoneSet { zone: zone.into() });
                Ok(())
            })?;
        }
        self.home().set_timezone(zone)
    }
}
