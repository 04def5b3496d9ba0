//! Brings the tables up to this version's format, in one transaction that keeps all writers out.

use priviot_error::{Code, Error};

use super::{
    LONG_SILENCE, Postgres, Purpose,
    connection::{Connection, Texts},
};
use crate::{
    Attempt, damaged,
    sql::{Lock, Sql},
};

/// The nth makes format n of the one before. A released one never changes.
pub const ALL: &[&str] = &[include_str!("1.sql")];

pub const READ_FORMAT: &str = "SELECT version, copying IS NOT NULL FROM format";
/// `copying` is the fingerprint of a store whose copy is not verified yet.
const MAKE_FORMAT: &str = "CREATE TABLE format (version bigint NOT NULL, copying bytea);
                           COMMENT ON TABLE format IS 'priviot';
                           INSERT INTO format VALUES (0, NULL)";

fn version(format: &Texts) -> Attempt<usize> {
    let version = format.first().and_then(|text| text.parse().ok());
    version.ok_or_else(|| damaged("it has no format").into())
}

/// None if the schema is empty or absent.
fn read_format(connection: &Connection) -> Attempt<Option<Texts>> {
    let relations = "SELECT count(*), count(*) FILTER (
                         WHERE relname = 'format' AND obj_description(pg_class.oid, 'pg_class') = 'priviot'
                     ) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
                     WHERE nspname = current_schema()";
    match <dyn Sql>::one::<(u64, u64)>(connection, relations, &[])? {
        (0, _) => Ok(None),
        (_, 0) => Err(Code::BadInput
            .error(
                "the schema holds something that is not a priviot store",
                "nothing was changed; name another with `schema=` in the URL",
            )
            .into()),
        _ => connection.script(READ_FORMAT).map(Some),
    }
}

impl Postgres {
    pub(super) fn migrate(&self, migrations: &[&str]) -> Attempt<()> {
        match read_format(&Connection::take(&self.brief)?)? {
            Some(format)
                if version(&format)? >= migrations.len() || self.purpose == Purpose::Use =>
            {
                return self.require_current(&format, migrations);
            }
            None if self.purpose == Purpose::Use => {
                let hint = "check the URL; `priviot serve --database` makes one";
                return Err(Code::NotFound.error("there is no store", hint).into());
            }
            _ => {}
        }
        let (mut connection, _) =
            Connection::begin(&self.brief, &self.begin_write(Lock::Everything))?;
        connection.silence_max = LONG_SILENCE;
        // The session's list of schemas may be from before another server made this one.
        let schema = &self.address.schema;
        let exists = connection.script(&format!(
            "LOCK TABLE pg_namespace IN ACCESS SHARE MODE; SELECT 1 FROM pg_namespace WHERE nspname = '{schema}'"
        ))?;
        if exists.is_empty() {
            connection.script(&format!("CREATE SCHEMA \"{schema}\""))?;
        }
        // Another server may have come first.
        let done = match read_format(&connection)? {
            Some(format) => version(&format)?,
            None => connection.script(MAKE_FORMAT).map(|_| 0)?,
        };
        for (version, migration) in (1..).zip(migrations).skip(done) {
            connection.script(&format!("{migration}; UPDATE format SET version = {version}"))?;
        }
        self.require_current(&connection.script(READ_FORMAT)?, migrations)?;
        connection.finish(|_| Ok(()))
    }

    pub(super) fn require_current(&self, format: &Texts, migrations: &[&str]) -> Attempt<()> {
        let version = version(format)?;
        let error = if version > migrations.len() {
            // Not `NewerFormat`, which would tell a gateway that its batch is at fault.
            Error { code: Code::Unavailable, ..Error::newer_format("the store", version) }
        } else if version < migrations.len() {
            let cause = format!("the store has the older format {version}");
            Code::Unavailable
                .error(cause, "start this version's `priviot serve`, which migrates it")
        } else if format.get(1).is_some_and(|copying| copying == "t")
            && self.purpose != Purpose::Fill
        {
            Code::Unavailable
                .error("the store is an unfinished copy", "run `priviot store copy` again")
        } else {
            return Ok(());
        };
        Err(error.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
    fn a_migration_runs_once_and_whole_and_stops_older_servers() {
        let url = priviot_testdata::postgres();
        let old = Postgres::open(&url, Purpose::Serve).unwrap();
        let second = "CREATE TABLE later (x bigint)";
        assert!(old.migrate(&[ALL, &[second, "nonsense"]].concat()).is_err());
        old.write(Lock::Rows, |_| Ok(())).unwrap();

        let newer = [ALL, &[second]].concat();
        std::thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(|| assert!(old.migrate(&newer).is_ok())));
        });
        let refusals =
            [old.write(Lock::Rows, |_| Ok(())).err(), Postgres::open(&url, Purpose::Serve).err()];
        for refusal in refusals {
            assert!(refusal.unwrap().cause.contains(&format!("has format {}", newer.len())));
        }
        assert!(old.migrate(&newer).is_ok());
    }
}
