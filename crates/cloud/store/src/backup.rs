//! Copies of a whole store, made while it is in use.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
};

use priviot_error::{Code, Error, Result};
use priviot_files::NamedDraft;
use priviot_job::Digest;
use rusqlite::{Connection, OpenFlags, backup::StepResult};

use crate::{
    Attempt, Backend, Store,
    sql::{Sql, values},
    sqlite::{PAGE_BYTES, Sqlite, companion},
    tables::TABLES,
};

/// A backup that has been checked. It is only ever read.
pub struct Backup(pub(crate) Connection);

impl Backup {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Attempt<_> {
            let backup = open_read_only(path)?;
            let verdict = backup.query_row("PRAGMA quick_check(1)", [], |row| row.get(0));
            let is_sound = verdict.is_ok_and(|verdict: String| verdict == "ok");
            if !is_sound || Sqlite::is_empty(&backup, path)? {
                let cause = format!("{} is not a whole backup", path.display());
                let hint = "nothing was changed; use another one";
                return Err(Code::BadInput.error(cause, hint).into());
            }
            Ok(Self(backup))
        };
        Ok(open()?)
    }

    /// Whether the file is a backup, rather than a store that has been in use. Only the latter has
    /// a write-ahead log, which byte 18 of a SQLite file shows.
    pub fn is_one(path: &Path) -> bool {
        let mut header = [0; 19];
        let read = File::open(path).and_then(|mut file| file.read_exact(&mut header));
        read.is_ok() && header.starts_with(b"SQLite format 3") && header[18] == 1
    }

    /// The digest of each entry of the catalogue that starts with the entry `id`.
    pub fn catalogue(&self, id: Digest) -> Result<Vec<Digest>> {
        let digests = "SELECT digest FROM entries
                       WHERE owner IN (SELECT owner FROM entries WHERE number = 0 AND digest = ?1)
                       ORDER BY number";
        Ok(<dyn Sql>::all(&self.0, digests, &values![&id])?)
    }
}

impl Store {
    /// The file must not exist yet. It is a SQLite store, whichever kind this one is.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        write_backup(path, |backup| match &self.0 {
            Backend::Sqlite(file) => Ok(file.read(|database| copy_pages(database, backup))?),
            Backend::Postgres(server) => Ok(server.stream(|from| copy_tables(from, backup))?),
        })
    }

    /// The same for a store's file, to which it writes nothing, so its disk may be read-only or full.
    pub fn back_up_file(store: &Path, path: &Path) -> Result<()> {
        let copy_from = |source: &Path, backup: &mut Connection| {
            let source = open_read_only(source)?;
            Sqlite::is_empty(&source, store)?;
            copy_pages(&source, backup)
        };
        write_backup(path, |backup| match copy_from(store, backup) {
            // SQLite reads a store only with an index file beside it. If that cannot be made, no
            // process has the store open, so plain copies of its files are of one moment.
            Err(failure) if failure.0.code == Code::Io && !companion(store, "-shm").exists() => {
                let folder = tempfile::tempdir_in(priviot_files::folder_of(path))
                    .map_err(|error| Error::file("write", path, &error))?;
                let copy = folder.path().join("store");
                for suffix in ["", "-wal"] {
                    let source = companion(store, suffix);
                    if source.exists() {
                        fs::copy(&source, companion(&copy, suffix))
                            .map_err(|error| Error::file("copy", &source, &error))?;
                    }
                }
                copy_from(&copy, backup)
            }
            outcome => outcome,
        })
    }
}

pub(crate) fn open_read_only(path: &Path) -> Attempt<Connection> {
    path.metadata().map_err(|error| Error::file("read", path, &error))?;
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?)
}

pub(crate) fn write_backup(
    path: &Path,
    fill: impl FnOnce(&mut Connection) -> Attempt<()>,
) -> Result<()> {
    let draft = NamedDraft::new(path)?;
    let write = || -> Attempt<()> {
        let mut backup = Connection::open(draft.temporary_path())?;
        fill(&mut backup)?;
        // One file, which a read-only medium can hold.
        Ok(backup.execute_batch("PRAGMA journal_mode = DELETE")?)
    };
    write()?;
    draft.create()
}

/// In one step, so that the copy is of one moment.
fn copy_pages(from: &Connection, to: &mut Connection) -> Attempt<()> {
    match rusqlite::backup::Backup::new(from, to)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(Code::Unavailable.error("the store stayed busy", "try again").into()),
    }
}

pub(crate) fn copy_tables(from: &dyn Sql, to: &mut Connection) -> Attempt<()> {
    to.pragma_update(None, "page_size", PAGE_BYTES)?;
    let to = to.transaction()?;
    Sqlite::make_tables(&to)?;
    TABLES.iter().try_for_each(|table| table.copy(from, &*to))?;
    Ok(to.commit()?)
}
