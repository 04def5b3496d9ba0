//! The zone in which a home's days start.

use std::path::PathBuf;

use priviot_error::{Code, Error, Result};
use priviot_table::parse_zone;

use crate::Home;

impl Home {
    /// It stands in wherever no zone is given. None for UTC, as where there is no home.
    pub fn timezone(&self) -> Result<Option<String>> {
        let path = self.timezone_path();
        let name = match priviot_files::read(&path, 1 << 10) {
            Err(error) if error.code == Code::NotFound => return Ok(None),
            bytes => priviot_text::decode(&bytes?).trim().to_owned(),
        };
        parse_zone(Some(&name)).map_err(|error| Error {
            cause: format!("{}: {}", path.display(), error.cause).into(),
            hint: "set the home's zone again with `priviot timezone ZONE`".into(),
            ..error
        })?;
        Ok(Some(name).filter(|name| name != "UTC"))
    }

    /// The name is checked when it is read, so that a machine that lacks the zone can still recover.
    pub fn set_timezone(&self, name: &str) -> Result<()> {
        let line = format!("{name}\n");
        priviot_files::replace_private(&self.timezone_path(), line.as_bytes())
    }

    /// Not sealed, so that a command's times can be read before its home is unlocked.
    fn timezone_path(&self) -> PathBuf {
        self.folder().join("timezone")
    }
}
