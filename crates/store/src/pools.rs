//! Each study's running total. A contribution itself is never kept.

use priviot_api::StudyStatus;
use priviot_error::{Code, Result};
use priviot_job::Digest;
use rusqlite::{Connection, OptionalExtension, params};

use crate::{Attempt, OwnerId, Store};

/// From a study's first contribution.
const LIFE_SECONDS: i64 = 365 * 24 * 3600;
const STUDIES_PER_OWNER_MAX: i64 = 1_000;

fn find(database: &Connection, study: Digest) -> Attempt<Option<(Vec<u8>, bool)>> {
    let query = "SELECT total, closed FROM pools WHERE study = ?";
    Ok(database.query_row(query, [study.0], |row| Ok((row.get(0)?, row.get(1)?))).optional()?)
}

fn status(database: &Connection, study: Digest) -> Attempt<StudyStatus> {
    let query = "SELECT count(*), coalesce(max(closed), 0) FROM pools JOIN contributors USING (study) WHERE study = ?";
    Ok(database.query_row(query, [study.0], |row| {
        Ok(StudyStatus { contributions: row.get(0)?, closed: row.get(1)? })
    })?)
}

impl Store {
    /// `add` makes the new total from the last one, if there is one.
    pub fn contribute(
        &self,
        owner: OwnerId,
        study: Digest,
        unix_time: i64,
        add: impl FnOnce(Option<&[u8]>) -> Result<Vec<u8>>,
    ) -> Result<StudyStatus> {
        self.write(|database| {
            let expired = "DELETE FROM contributors WHERE study IN (SELECT study FROM pools WHERE expires < ?)";
            database.execute(expired, [unix_time])?;
            database.execute("DELETE FROM pools WHERE expires < ?", [unix_time])?;

            let last = find(database, study)?;
            if last.as_ref().is_some_and(|(_, closed)| *closed) {
                let cause = "the study is closed: its analyst has taken the total";
                return Err(Code::Denied.error(cause, "ask the analyst for a new study").into());
            }
            if database.execute("INSERT OR IGNORE INTO contributors VALUES (?, ?)", params![study.0, owner.0])? == 0 {
                let cause = "this owner has contributed to the study already";
                return Err(Code::AlreadyExists.error(cause, "a contribution is final; the first one stands").into());
            }
            let query = "SELECT count(*) FROM contributors WHERE owner = ?";
            if database.query_row(query, [owner.0], |row| row.get::<_, i64>(0))? > STUDIES_PER_OWNER_MAX {
                let cause = format!("an owner contributes to at most {STUDIES_PER_OWNER_MAX} studies in a year");
                return Err(Code::Limit.error(cause, "write the contribution to a file with -o").into());
            }
            database.execute(
                "INSERT INTO pools VALUES (?, ?, 0, ?) ON CONFLICT DO UPDATE SET total = excluded.total",
                params![study.0, unix_time + LIFE_SECONDS, add(last.as_ref().map(|(total, _)| &total[..]))?],
            )?;
            status(database, study)
        })
    }

    pub fn study_status(&self, study: Digest) -> Result<StudyStatus> {
        self.read(|database| status(database, study))
    }

    /// Fixes the total for good and returns it, unless `allow` refuses it.
    pub fn close_study(
        &self,
        study: Digest,
        allow: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<Vec<u8>> {
        self.write(|database| {
            let (total, _) = find(database, study)?.ok_or_else(|| {
                let hint = "wait for the owners, and check that they use this server";
                Code::NotFound.error("the server has no contribution to the study", hint)
            })?;
            allow(&total)?;
            database.execute("UPDATE pools SET closed = 1 WHERE study = ?", [study.0])?;
            Ok(total)
        })
    }
}
