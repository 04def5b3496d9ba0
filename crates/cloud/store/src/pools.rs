//! Each study's running total. A contribution itself is never kept.

use priviot_api::StudyStatus;
use priviot_error::{Code, Result};
use priviot_job::Digest;

use crate::{
    Attempt, OwnerId, Store,
    sql::{Lock, Sql, values},
};

/// From a study's first contribution.
const LIFE_SECONDS: i64 = 365 * 24 * 3600;
const STUDIES_PER_OWNER_MAX: i64 = 1_000;

fn find(database: &dyn Sql, study: Digest) -> Attempt<Option<(Vec<u8>, bool)>> {
    database.optional("SELECT total, closed FROM pools WHERE study = ?1", &values![&study])
}

fn status(database: &dyn Sql, study: Digest) -> Attempt<StudyStatus> {
    let query = "SELECT count(*), coalesce(max(closed), 0) FROM pools JOIN contributors USING (study) WHERE study = ?1";
    let (contributions, closed) = database.one(query, &values![&study])?;
    Ok(StudyStatus { contributions, closed })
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
        self.write(Lock::Studies, |database| {
            let expired = "DELETE FROM contributors WHERE study IN (SELECT study FROM pools WHERE expires < ?1)";
            database.execute(expired, &values![unix_time])?;
            database.execute("DELETE FROM pools WHERE expires < ?1", &values![unix_time])?;

            let last = find(database, study)?;
            if last.as_ref().is_some_and(|(_, closed)| *closed) {
                let cause = "the study is closed: its analyst has taken the total";
                return Err(Code::Denied.error(cause, "ask the analyst for a new study").into());
            }
            if database.execute("INSERT INTO contributors VALUES (?1, ?2) ON CONFLICT DO NOTHING", &values![&study, owner])? == 0 {
                let cause = "this owner has contributed to the study already";
                return Err(Code::AlreadyExists.error(cause, "a contribution is final; the first one stands").into());
            }
            let query = "SELECT count(*) FROM contributors WHERE owner = ?1";
            if database.one::<i64>(query, &values![owner])? > STUDIES_PER_OWNER_MAX {
                let cause = format!("an owner contributes to at most {STUDIES_PER_OWNER_MAX} studies in a year");
                return Err(Code::Limit.error(cause, "write the contribution to a file with -o").into());
            }
            let total = add(last.as_ref().map(|(total, _)| &total[..]))?;
            database.execute(
                "INSERT INTO pools VALUES (?1, ?2, 0, ?3) ON CONFLICT (study) DO UPDATE SET total = excluded.total",
                &values![&study, unix_time + LIFE_SECONDS, &total[..]],
            )?;
            status(database, study)
        })
    }

    pub fn study_status(&self, study: Digest) -> Result<StudyStatus> {
        self.glance(|database| status(database, study))
    }

    /// Fixes the total for good and returns it, unless `allow` refuses it.
    pub fn close_study(
        &self,
        study: Digest,
        allow: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<Vec<u8>> {
        self.write(Lock::Studies, |database| {
            let (total, _) = find(database, study)?.ok_or_else(|| {
                let hint = "wait for the owners, and check that they use this server";
                Code::NotFound.error("the server has no contribution to the study", hint)
            })?;
            allow(&total)?;
            database.execute("UPDATE pools SET closed = 1 WHERE study = ?1", &values![&study])?;
            Ok(total)
        })
    }
}
