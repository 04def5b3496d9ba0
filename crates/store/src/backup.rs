//! Copies of a whole store, made and put back while it is in use.

use std::path::Path;

use priviot_error::{Code, Result};
use priviot_files::Draft;
use rusqlite::{
    Connection, OpenFlags,
    backup::{Backup, StepResult},
};

use crate::{
    Attempt, Backend, Store, postgres,
    sql::{Lock, Sql},
    sqlite::{PAGE_BYTES, Sqlite},
    tables::TABLES,
};

/// In one step, so that the copy is of one moment and lands whole or not at all.
fn copy(from: &Connection, to: &mut Connection) -> Attempt<()> {
    match Backup::new(from, to)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(Code::Unavailable.error("the store stayed busy", "try again").into()),
    }
}

/// Followers hold batch numbers from after the backup, which new batches must not take again.
fn skip_cursors(database: &dyn Sql) -> Attempt<()> {
    let skipped = (1 << 26) + (u32::from_le_bytes(priviot_job::random()) >> 6);
    database.execute("UPDATE owners SET cursor = cursor + ?1", &[skipped.into()]).map(drop)
}

fn open_backup(path: &Path) -> Attempt<Connection> {
    path.metadata().map_err(|error| priviot_error::Error::file("read", path, &error))?;
    let backup = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let verdict = backup.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0));
    if !verdict.is_ok_and(|verdict| verdict == "ok") || Sqlite::is_empty(&backup, path)? {
        let cause = format!("{} is not a whole backup", path.display());
        return Err(Code::BadInput.error(cause, "nothing was changed; use another one").into());
    }
    Ok(backup)
}

impl Store {
    /// The file must not exist yet. It is a SQLite store, whichever kind this one is.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        let draft = Draft::new(path)?;
        let fill = || -> Attempt<()> {
            let mut backup = Connection::open(draft.temporary_path())?;
            match &self.0 {
                Backend::Sqlite(file) => file.read(|database| copy(database, &mut backup))?,
                Backend::Postgres(server) => {
                    backup.pragma_update(None, "page_size", PAGE_BYTES)?;
                    let backup = backup.transaction()?;
                    Sqlite::make_tables(&backup)?;
                    server.stream(|from| {
                        TABLES.iter().try_for_each(|table| table.copy(from, &*backup))
                    })?;
                    backup.commit()?;
                }
            }
            // One file, which a read-only medium can hold.
            Ok(backup.execute_batch("PRAGMA journal_mode = DELETE")?)
        };
        fill()?;
        draft.create()
    }

    /// Replaces all that the store holds, after checking the backup.
    pub fn restore(&self, path: &Path) -> Result<()> {
        let backup = open_backup(path)?;
        match &self.0 {
            Backend::Sqlite(file) => {
                let _turn = file.turn_to_write();
                file.with_connection(|database| {
                    copy(&backup, database)?;
                    skip_cursors(database)
                })
            }
            Backend::Postgres(server) => server.write(Lock::Everything, |database| {
                for table in TABLES {
                    database.execute(&format!("DELETE FROM {}", table.name), &[])?;
                    table.copy(&backup, database)?;
                }
                postgres::pass_used_ids(database)?;
                skip_cursors(database)
            }),
        }
    }
}
