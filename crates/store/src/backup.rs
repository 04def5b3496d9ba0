//! Copies of a whole store, made and put back while it is in use.

use std::path::Path;

use priviot_error::{Code, Result};
use priviot_files::Draft;
use rusqlite::{
    Connection, OpenFlags,
    backup::{Backup, StepResult},
};

use crate::{Attempt, Store};

/// In one step, so that the copy is of one moment and lands whole or not at all.
fn copy(from: &Connection, to: &mut Connection) -> Attempt<()> {
    match Backup::new(from, to)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(Code::Unavailable.error("the store stayed busy", "try again").into()),
    }
}

impl Store {
    /// The file must not exist yet.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        let draft = Draft::new(path)?;
        self.read(|database| {
            let mut backup = Connection::open(draft.temporary_path())?;
            copy(database, &mut backup)?;
            // One file, which a read-only medium can hold.
            Ok(backup.execute_batch("PRAGMA journal_mode = DELETE")?)
        })?;
        draft.create()
    }

    /// Replaces all that the store holds, after checking the backup.
    pub fn restore(&self, path: &Path) -> Result<()> {
        path.metadata().map_err(|error| priviot_error::Error::file("read", path, &error))?;
        let _turn = self.turn_to_write();
        self.with_connection(|database| {
            let backup = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            let is_sound =
                |verdict: rusqlite::Result<String>| verdict.is_ok_and(|verdict| verdict == "ok");
            if !is_sound(backup.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)))
                || Self::is_empty(&backup, path)?
            {
                return Err(Code::BadInput
                    .error(
                        format!("{} is not a whole backup", path.display()),
                        "nothing was changed; use another one",
                    )
                    .into());
            }
            copy(&backup, database)?;
            // Followers hold batch numbers from after the backup, which new batches must not take again.
            Ok(database.execute_batch(
                "UPDATE owners SET cursor = cursor + (1 << 26) + (random() & 0x3ffffff)",
            )?)
        })
    }
}
