//! Jobs with other owners, who share a server with this one and nothing else.
//!
//! `propose` makes one, `describe` puts it into words, `join` attests the enclave and sends this
//! home's input, and `result` opens the reply. `consent` refuses what this home has not allowed,
//! and `stored` keeps large inputs at the host.

mod consent;
mod describe;
mod join;
mod propose;
mod result;
mod shortfall;
mod stored;
mod units;

use jiff::Timestamp;
use priviot_api::{Cancellation, Inquiry, Invitee, JointRef, Standing, WorkerKind};
use priviot_engine::joint::Terms;
use priviot_error::{Code, Error, Result, setting::TIMEOUT};
use priviot_job::{Digest, Envelope, Job, PublicKeys};
use serde::{Deserialize, Serialize};

pub use describe::PartyInfo;
pub use join::{Brought, Joined, Joining};
pub use priviot_engine::joint::Demands;
pub use propose::{Party, Plan, Proposing};
pub use result::{JointResult, RuleResults};

use crate::{Owner, Place, members};

const FORMAT: u64 = 1;

/// A home's public keys, which its holder hands to the other parties. It holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    format: u64,
    keys: PublicKeys,
}

/// A job that names this home, after checking it against its hash.
pub struct Invitation {
    pub job: Job,
    pub terms: Terms,
    pub role: u16,
    /// By the server's word. Only evidence shows what runs.
    pub is_simulated: bool,
    json: String,
    salt: [u8; 32],
}

#[derive(Clone, Debug, Serialize)]
pub struct JointStatus {
    /// `waiting`, `running`, `ended`, `timed_out`, `cancelled` or `failed`.
    pub state: &'static str,
    /// Who has not joined.
    pub missing: Vec<String>,
    pub deadline: Timestamp,
    pub error: Option<Error>,
}

impl Card {
    pub fn from_json(json: &[u8]) -> Result<Self> {
        members::parse("a party's card", "priviot job card", json)
    }

    pub fn fingerprint(&self) -> String {
        self.keys.fingerprint().spoken()
    }
}

pub fn parse_hash(text: &str) -> Result<Digest> {
    hex::FromHex::from_hex(text.trim()).map(Digest).map_err(|_| {
        Code::Usage.error(
            "a job is named by the 64 hexadecimal digits of its hash",
            "get them from whoever made it, and not through the server",
        )
    })
}

impl Invitation {
    fn inquiry(&self, wait: bool) -> Inquiry {
        Inquiry { job: self.job.hash(), role: self.role, wait }
    }

    fn status(&self, standing: &Standing) -> JointStatus {
        let deadline = Timestamp::from_second(self.terms.deadline).unwrap_or(Timestamp::MAX);
        let (Standing::Waiting(missing) | Standing::TimedOut(missing)) = standing else {
            let (state, error) = match standing {
                Standing::Cancelled(role) => (
                    "cancelled",
                    Some(Code::NoResult.error(
                        format!("{:?} cancelled the job", self.terms.name(*role)),
                        "make it again",
                    )),
                ),
                Standing::Failed(error) => ("failed", Some(error.clone().untrusted())),
                Standing::Ended(_) => ("ended", None),
                _ => ("running", None),
            };
            return JointStatus { state, missing: Vec::new(), deadline, error };
        };
        let missing = Vec::from_iter(missing.iter().map(|role| self.terms.name(*role).to_owned()));
        let cause = format!(
            "the job timed out at {deadline}, since {} did not join",
            crate::completeness::name_some(missing.iter().map(String::as_str))
        );
        let error = matches!(standing, Standing::TimedOut(_)).then(|| {
            Code::NoResult.error(cause, format!("make it again, with a longer {TIMEOUT}"))
        });
        JointStatus {
            state: if error.is_some() { "timed_out" } else { "waiting" },
            missing,
            deadline,
            error,
        }
    }
}

impl Owner {
    pub fn card(&self) -> Card {
        Card { format: FORMAT, keys: self.identity.public().clone() }
    }

    fn require_server(&self) -> Result<()> {
        match self.place {
            Place::Server(_) => Ok(()),
            Place::Embedded(_) => Err(Code::Usage.error(
                "this home has an embedded store, which no other party can reach",
                "all parties use one server: `priviot init --server INVITE`",
            )),
        }
    }

    pub fn invitation(&self, hash: Digest) -> Result<Invitation> {
        self.require_server()?;
        let priviot_api::Proposal { job, worker, envelope, .. } =
            self.cloud.proposal(JointRef { job: hash })?;
        if job.hash() != hash {
            return Err(Code::TrustRefused.error(
                "the server shows another job than the one with this hash",
                "do not trust this server",
            ));
        }
        job.check()?;
        let role = job.parties.iter().position(|party| party == self.identity.public());
        let role = role.ok_or_else(|| {
            Code::Denied.error(
                "this home is no party to that job",
                "send its maker your card, from `priviot job card`",
            )
        })? as u16;
        let salt = envelope.open_salt(&job, &self.identity, role)?;
        let json = Envelope::open_terms(&job, &salt, &envelope.terms)?;
        Ok(Invitation {
            terms: Terms::parse(&json, &job)?,
            job,
            role,
            is_simulated: worker == WorkerKind::InsecureSimulator,
            json,
            salt,
        })
    }

    /// The jobs that wait for this home, by the server's word. Anyone who has its card can make one.
    pub fn invitations(&self) -> Result<Vec<Invitation>> {
        const SHOWN_MAX: usize = 100;
        let hashes = self.cloud.invitations(Invitee {
            keys: self.identity.public().clone(),
            signature: self.identity.sign(Invitee::request()),
        })?;
        // A stranger's malformed job must not hide the others.
        Ok(hashes
            .into_iter()
            .take(SHOWN_MAX)
            .filter_map(|hash| self.invitation(hash).ok())
            .collect())
    }

    /// By the server's word.
    pub fn job_status(&self, invitation: &Invitation) -> Result<JointStatus> {
        Ok(invitation.status(&self.cloud.standing(invitation.inquiry(false))?))
    }

    pub fn cancel_job(&self, invitation: &Invitation) -> Result<()> {
        let job = invitation.job.hash();
        self.cloud
            .cancel(Cancellation {
                job,
                role: invitation.role,
                signature: self.identity.sign(priviot_job::cancellation(job)),
            })
            .map(drop)
    }
}
