//! Jobs of several parties. They belong to no one owner: knowing a job's hash is what reaches it.

use priviot_api::{Proposal, Standing};
use priviot_error::{Code, Result};
use priviot_job::{Digest, decode, encode};
use rusqlite::{OptionalExtension, params};

use crate::Store;

/// After its deadline.
const KEPT_SECONDS: u64 = 30 * 86_400;

impl Store {
    pub fn add_proposal(&self, proposal: &Proposal, now: u64) -> Result<()> {
        self.write(|database| {
            database.execute(
                "DELETE FROM endings WHERE job IN (SELECT job FROM proposals WHERE expires < ?)",
                [now as i64],
            )?;
            database.execute("DELETE FROM proposals WHERE expires < ?", [now as i64])?;
            let values = params![
                proposal.job.hash().0,
                proposal.deadline.saturating_add(KEPT_SECONDS) as i64,
                *encode(proposal)
            ];
            match database.execute("INSERT OR IGNORE INTO proposals VALUES (?, ?, ?)", values)? {
                0 => Err(Code::AlreadyExists
                    .error("this job exists already", "give each job a random id")
                    .into()),
                _ => Ok(()),
            }
        })
    }

    pub fn proposal(&self, job: Digest) -> Result<Proposal> {
        let bytes: Option<Vec<u8>> = self.read(|database| {
            Ok(database
                .query_row("SELECT proposal FROM proposals WHERE job = ?", [job.0], |row| {
                    row.get(0)
                })
                .optional()?)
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
        self.write(|database| {
            let mut insert = database.prepare("INSERT OR IGNORE INTO endings VALUES (?, ?, ?)")?;
            Ok((0..).zip(endings).try_for_each(|(role, ending): (u16, _)| {
                insert.execute(params![job.0, role, *encode(ending)]).map(drop)
            })?)
        })
    }

    pub fn ending(&self, job: Digest, role: u16) -> Result<Option<Standing>> {
        let find = "SELECT standing FROM endings WHERE job = ? AND role = ?";
        let bytes: Option<Vec<u8>> = self.read(|database| {
            Ok(database.query_row(find, params![job.0, role], |row| row.get(0)).optional()?)
        })?;
        bytes.map(|bytes| decode("a job's stored ending", &bytes)).transpose()
    }
}
