//! Putting a backup back. What it replaces is kept, and what must never go back in time does not:
//! tokens stay revoked, and studies stay closed.

use std::{
    fs,
    path::{Path, PathBuf},
};

use priviot_error::{Code, Error, Result};
use priviot_job::Digest;

use crate::{
    Attempt, Backend, Backup, Store,
    backup::{copy_tables, open_read_only, write_backup},
    postgres,
    sql::{Lock, Sql, values},
    sqlite::companion,
    tables::TABLES,
};

/// A second total of a study would give away whoever is in only one of the two.
const STUDY_TABLES: [&str; 2] = ["pools", "contributors"];

/// Of a SQLite store's files.
const FILE_SUFFIXES: [&str; 3] = ["", "-wal", "-shm"];

#[derive(Debug)]
pub struct Restored {
    /// Where the former content is, unless there was none.
    pub replaced: Option<PathBuf>,
    /// No former store could say which tokens were revoked, and which studies closed, since the backup.
    pub has_old_tokens: bool,
}

/// With the id of its owner's catalogue, since another store may number its owners differently.
struct Token {
    catalogue: Digest,
    hash: Digest,
    scope: i64,
    revoked: bool,
}

impl Store {
    /// Replaces what the store holds, after writing that to the new file `keep`.
    pub fn restore(&self, Backup(backup): &Backup, keep: &Path) -> Result<Restored> {
        self.write(Lock::Everything, |database| {
            check_related(database, backup)?;
            let is_empty = database.one::<u64>("SELECT count(*) FROM owners", &[])? == 0;
            // Writers wait meanwhile, so no frame falls between the copy and the replacement.
            if !is_empty {
                write_backup(keep, |kept| copy_tables(database, kept))?;
            }
            let tokens = tokens(database)?;
            let cursors = cursors(database)?;
            for table in TABLES {
                if !STUDY_TABLES.contains(&table.name) {
                    database.execute(&format!("DELETE FROM {}", table.name), &[])?;
                }
                table.copy(backup, database)?;
            }
            if matches!(self.0, Backend::Postgres(_)) {
                postgres::pass_used_ids(database)?;
            }
            put_tokens(database, &tokens)?;
            put_cursors(database, &cursors)?;
            Ok(Restored { replaced: (!is_empty).then(|| keep.into()), has_old_tokens: is_empty })
        })
    }

    /// The same for a store's file, which may be missing or damaged.
    pub fn restore_file(path: &Path, backup: &Backup, keep: &Path) -> Result<Restored> {
        if let Some(taken) =
            FILE_SUFFIXES.iter().map(|suffix| companion(keep, suffix)).find(|file| file.exists())
        {
            let cause = format!("{} exists already", taken.display());
            return Err(Code::AlreadyExists
                .error(cause, "nothing was changed; name another file with --keep"));
        }
        match Self::create(path).and_then(|store| store.restore(backup, keep)) {
            Err(error) if error.code == Code::Tampered => Self::replace_damaged(path, backup, keep),
            outcome => outcome,
        }
    }

    fn replace_damaged(path: &Path, backup: &Backup, keep: &Path) -> Result<Restored> {
        for suffix in FILE_SUFFIXES {
            let damaged = companion(path, suffix);
            if damaged.exists() {
                fs::rename(&damaged, companion(keep, suffix))
                    .map_err(|error| Error::file("move", &damaged, &error))?;
            }
        }
        let store = Self::create(path)?;
        store.restore(backup, keep)?;
        let salvaged = store.write(Lock::Everything, |database| {
            let damaged = open_read_only(keep)?;
            put_tokens(database, &tokens(&damaged)?)?;
            let mut studies = TABLES.iter().filter(|table| STUDY_TABLES.contains(&table.name));
            studies.try_for_each(|table| {
                database.execute(&format!("DELETE FROM {}", table.name), &[])?;
                table.copy(&damaged, database)
            })
        });
        Ok(Restored { replaced: Some(keep.into()), has_old_tokens: salvaged.is_err() })
    }
}

fn check_related(database: &dyn Sql, backup: &dyn Sql) -> Attempt<()> {
    let catalogues = "SELECT digest FROM entries WHERE number = 0";
    let present: Vec<Digest> = database.all(catalogues, &[])?;
    let backed_up: Vec<Digest> = backup.all(catalogues, &[])?;
    if present.is_empty() || present.iter().any(|id| backed_up.contains(id)) {
        return Ok(());
    }
    let cause = "the backup is of another store: it has none of this one's owners";
    let hint = "nothing was changed; check the file, or restore it into an empty store";
    Err(Code::BadInput.error(cause, hint).into())
}

fn tokens(database: &dyn Sql) -> Attempt<Vec<Token>> {
    let all = "SELECT digest, hash, scope, revoked FROM tokens
               JOIN entries ON entries.owner = tokens.owner AND number = 0 ORDER BY id";
    let token = |(catalogue, hash, scope, revoked)| Token { catalogue, hash, scope, revoked };
    Ok(database.all(all, &[])?.into_iter().map(token).collect())
}

fn put_tokens(database: &dyn Sql, tokens: &[Token]) -> Attempt<()> {
    let put = "INSERT INTO tokens (hash, owner, scope, revoked)
               SELECT ?2, owner, ?3, ?4 FROM entries WHERE number = 0 AND digest = ?1
               ON CONFLICT (hash) DO UPDATE SET revoked = tokens.revoked | excluded.revoked";
    let rows = tokens
        .iter()
        .map(|token| values![&token.catalogue, &token.hash, token.scope, token.revoked]);
    database.execute_each(put, rows).map(drop)
}

/// Each owner's catalogue, and the number of its last batch.
fn cursors(database: &dyn Sql) -> Attempt<Vec<(Digest, u64)>> {
    let all = "SELECT digest, cursor FROM owners JOIN entries ON owner = owners.id AND number = 0";
    database.all(all, &[])
}

/// Followers hold batch numbers from after the backup, which new batches must not take again.
fn put_cursors(database: &dyn Sql, cursors: &[(Digest, u64)]) -> Attempt<()> {
    let put = "UPDATE owners SET cursor = ?2 WHERE cursor < ?2
               AND id IN (SELECT owner FROM entries WHERE number = 0 AND digest = ?1)";
    let rows = cursors.iter().map(|(catalogue, cursor)| values![catalogue, *cursor]);
    database.execute_each(put, rows).map(drop)
}
