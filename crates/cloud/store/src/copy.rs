//! Moves a store into PostgreSQL. Rows are committed in order, so those in the target say where to
//! go on. No server takes the target until it is verified.

use priviot_error::{Code, Error, Result};
use priviot_job::Digest;

use crate::{
    Attempt, Store,
    postgres::{self, Postgres, Purpose},
    sql::{Lock, Sql, values},
    tables::{Fingerprint, TABLES},
};

#[derive(Clone, Copy, Debug)]
pub struct Copied {
    pub rows: u64,
    /// Of those, how many an earlier attempt had copied.
    pub rows_found: u64,
    pub bytes: u64,
    /// Of all rows, and the same for both stores.
    pub digest: Digest,
}

const START_AGAIN: &str = "drop its schema, or name another with `schema=` in the URL";

impl Store {
    /// `settings` are those that all servers will share. `progress` gets the rows done, and in all.
    pub fn copy_to(
        &self,
        url: &str,
        settings: &[(&str, &[u8])],
        progress: &dyn Fn(u64, u64),
    ) -> Result<Copied> {
        let target = Postgres::open(url, Purpose::Fill)?;
        let (source, rows_found) = self.stream(|from| {
            let source = Fingerprint::of(from)?;
            let counts = target.write(Lock::Everything, |to| reserve(to, source))?;
            let rows_found: u64 = counts.iter().sum();
            let mut done = rows_found;
            for (table, &count) in TABLES.iter().zip(&counts) {
                table.in_lots(from, count, &mut |rows| {
                    target.write(Lock::Rows, |to| table.insert(to, rows))?;
                    done += rows.len() as u64;
                    progress(done, source.rows);
                    Ok(())
                })?;
            }
            Ok((source, rows_found))
        })?;
        if target.stream(Fingerprint::of)? != source {
            let cause = "the copy in the database differs from the store";
            return Err(Code::Tampered.error(cause, START_AGAIN));
        }
        if self.stream(Fingerprint::of)? != source {
            return Err(source_changed());
        }
        target.write(Lock::Everything, |to| {
            for (name, value) in settings {
                postgres::replace_setting(to, name, value)?;
            }
            postgres::pass_used_ids(to)?;
            to.execute("UPDATE format SET copying = NULL", &[])
        })?;
        Ok(Copied { rows: source.rows, rows_found, bytes: source.bytes, digest: source.digest })
    }
}

fn source_changed() -> Error {
    Code::Conflict.error(
        "the database holds an unfinished copy of another store, or of this one before it changed",
        format!("stop the store's server; then for the database, {START_AGAIN}"),
    )
}

/// Marks the target as this source's, and counts the rows of its tables.
fn reserve(target: &dyn Sql, source: Fingerprint) -> Attempt<Vec<u64>> {
    let counts: Vec<u64> =
        TABLES.iter().map(|table| table.count(target)).collect::<Attempt<_>>()?;
    match target.one::<Option<Digest>>("SELECT copying FROM format", &[])? {
        Some(digest) if digest == source.digest => {}
        Some(_) => return Err(source_changed().into()),
        None if counts.iter().all(|&count| count == 0) => {
            target.execute("UPDATE format SET copying = ?1", &values![&source.digest])?;
        }
        // The copy is finished, and nothing has been written since.
        None if counts.iter().sum::<u64>() == source.rows && Fingerprint::of(target)? == source => {
        }
        None => {
            let cause = "the database holds a store already, which differs from this one";
            let hint =
                "nothing was changed; use an empty database, or another `schema=` in the URL";
            return Err(Code::AlreadyExists.error(cause, hint).into());
        }
    }
    Ok(counts)
}
