//! Jobs of several parties. They belong to no one owner: knowing a job's hash is what reaches it.

use priviot_api::{Proposal, Standing};
use priviot_error::{Code, Result};
use priviot_job::{Digest, decode, encode};

use crate::{
    Store,
    sql::{Lock, values},
};

/// After its deadline.
const KEPT_SECONDS: u64 = 30 * 86_400;

impl Store {
    pub fn add_proposal(&self, proposal: &Proposal, now: u64) -> Result<()> {
        self.write(Lock::Proposals, |database| {
            database.execute(
                "DELETE FROM endings WHERE job IN (SELECT job FROM proposals WHERE expires < ?1)",
                &values![now],
            )?;
            database.execute("DELETE FROM proposals WHERE expires < ?1", &values![now])?;
            let expires = proposal.deadline.saturating_add(KEPT_SECONDS);
            let added = database.execute(
                "INSERT INTO proposals VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
                &values![&proposal.job.hash(), expires, &encode(proposal)[..]],
            )?;
            match added {
                0 => Err(Code::AlreadyExists
                    .error("this job exists already", "give each job a random id")
                    .into()),
                _ => Ok(()),
            }
        })
    }

    pub fn proposal(&self, job: Digest) -> Result<Proposal> {
        let bytes: Option<Vec<u8>> = self.glance(|database| {
            database.optional("SELECT proposal FROM proposals WHERE job = ?1", &values![&job])
        })?;
        let bytes = bytes.ok_or_else(|| {
            Code::NotFound.error(
                format!("the server has no job {job}"),
                "check the hash, and that all parties use one server; a job is kept for 30 days",
            )
        })?;
        decode("a stored job", &bytes)
    }

    /// One for each role.
    pub fn end_job(&self, job: Digest, endings: &[Standing]) -> Result<()> {
        let insert = "INSERT INTO endings VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        self.write(Lock::Proposals, |database| {
            (0_u16..).zip(endings).try_for_each(|(role, ending)| {
                database.execute(insert, &values![&job, role, &encode(ending)[..]]).map(drop)
            })
        })
    }

    pub fn ending(&self, job: Digest, role: u16) -> Result<Option<Standing>> {
        let find = "SELECT standing FROM endings WHERE job = ?1 AND role = ?2";
        let bytes: Option<Vec<u8>> =
            self.glance(|database| database.optional(find, &values![&job, role]))?;
        bytes.map(|bytes| decode("a job's stored ending", &bytes)).transpose()
    }
}
