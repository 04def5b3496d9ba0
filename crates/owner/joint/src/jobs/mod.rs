//! Jobs of several parties.
//!
//! `propose` makes one, `describe` puts it into words, `join` attests the enclave and sends this
//! home's input, and `result` opens the reply. `consent` refuses what this home has not allowed,
//! `fitting` what would make a private job fail. `spending` charges the privacy budget, and
//! `stored` keeps large inputs at the host.

mod brought;
mod consent;
mod describe;
mod fitting;
mod join;
mod propose;
mod result;
mod shortfall;
mod spending;
mod stored;
mod units;

use jiff::Timestamp;
use priviot_api::{Cancellation, Inquiry, Invitee, JointRef, Standing, WorkerKind};
use priviot_catalogue::{Catalogue, Session};
use priviot_engine::joint::Terms;
use priviot_error::{Code, Error, Result, setting::TIMEOUT};
use priviot_home::Place;
use priviot_job::{Digest, Envelope, Job, PublicKeys};
use priviot_readings::{Readings, name_some};
use serde::{Deserialize, Serialize};

pub use brought::{Brought, Joining};
pub use describe::PartyInfo;
pub use join::Joined;
pub use priviot_engine::joint::Demands;
pub use propose::{Party, Plan, Proposing};
pub use result::{CircuitOutputs, JointResult, RuleResults};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Waiting,
    Running,
    Ended,
    TimedOut,
    Cancelled,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct JointStatus {
    pub state: JobState,
    /// Who has not joined.
    pub missing: Vec<String>,
    pub deadline: Timestamp,
    pub error: Option<Error>,
}

impl Card {
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let malformed = |error| {
            let cause = format!("this is not a party's card: {error}");
            Code::BadInput.error(cause, "`priviot job card` writes one")
        };
        priviot_json::parse("a party's card", FORMAT, json, malformed)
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
                    JobState::Cancelled,
                    Some(Code::NoResult.error(
                        format!("{:?} cancelled the job", self.terms.name(*role)),
                        "make it again",
                    )),
                ),
                Standing::Failed(error) => (JobState::Failed, Some(error.clone().untrusted())),
                Standing::Ended(_) => (JobState::Ended, None),
                _ => (JobState::Running, None),
            };
            return JointStatus { state, missing: Vec::new(), deadline, error };
        };
        let missing = Vec::from_iter(missing.iter().map(|role| self.terms.name(*role).to_owned()));
        let cause = format!(
            "the job timed out at {deadline}, since {} did not join",
            name_some(missing.iter().map(String::as_str))
        );
        let error = matches!(standing, Standing::TimedOut(_)).then(|| {
            Code::NoResult.error(cause, format!("make it again, with a longer {TIMEOUT}"))
        });
        JointStatus {
            state: if error.is_some() { JobState::TimedOut } else { JobState::Waiting },
            missing,
            deadline,
            error,
        }
    }
}

/// Those that this home makes, or is a party to.
pub struct Jobs<'a> {
    readings: Readings<'a>,
}

impl<'a> Jobs<'a> {
    pub fn of(readings: Readings<'a>) -> Self {
        Self { readings }
    }

    fn session(&self) -> &Session {
        self.readings.session()
    }

    fn catalogue(&self) -> &Catalogue {
        self.readings.catalogue()
    }

    pub fn card(&self) -> Card {
        Card { format: FORMAT, keys: self.session().identity().public().clone() }
    }

    fn require_server(&self) -> Result<()> {
        match self.session().place() {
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
            self.session().cloud().proposal(JointRef { job: hash })?;
        if job.hash() != hash {
            return Err(Code::TrustRefused.error(
                "the server shows another job than the one with this hash",
                "do not trust this server",
            ));
        }
        job.check()?;
        let role = job.parties.iter().position(|party| party == self.session().identity().public());
        let role = role.ok_or_else(|| {
            Code::Denied.error(
                "this home is no party to that job",
                "send its maker your card, from `priviot job card`",
            )
        })? as u16;
        let salt = envelope.open_salt(&job, self.session().identity(), role)?;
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
        let hashes = self.session().cloud().invitations(Invitee {
            keys: self.session().identity().public().clone(),
            signature: self.session().identity().sign(Invitee::request()),
        })?;
        // A stranger's malformed job must not hide the others.
        Ok(hashes
            .into_iter()
            .take(SHOWN_MAX)
            .filter_map(|hash| self.invitation(hash).ok())
            .collect())
    }

    /// By the server's word.
    pub fn status(&self, invitation: &Invitation) -> Result<JointStatus> {
        Ok(invitation.status(&self.session().cloud().standing(invitation.inquiry(false))?))
    }

    pub fn cancel(&self, invitation: &Invitation) -> Result<()> {
        let job = invitation.job.hash();
        self.session()
            .cloud()
            .cancel(Cancellation {
                job,
                role: invitation.role,
                signature: self.session().identity().sign(priviot_job::cancellation(job)),
            })
            .map(drop)
    }
}
