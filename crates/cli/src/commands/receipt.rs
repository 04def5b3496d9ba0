use std::path::PathBuf;

use jiff::Timestamp;
use priviot_attest::{Policy, Trust};
use priviot_error::Result;
use priviot_owner::ReceiptFile;
use serde_json::{Value, json};

use super::attest::{self, Expected};
use crate::{context::Context, flags, output};

#[derive(clap::Subcommand)]
pub enum Receipt {
    /// List the receipts of this home's jobs
    List,
    /// Check a receipt offline, and derive its trust level from its evidence
    #[command(
        after_help = "Hardware evidence is held to --measurement if that is given, else to this home's trust policy."
    )]
    Verify(Verify),
}

#[derive(clap::Args)]
pub struct Verify {
    /// A receipt's file, or the id of one of this home's jobs
    receipt: PathBuf,
    #[command(flatten)]
    expected: Expected,
    /// Judge the evidence as of this time [default: when the receipt says that it was checked]
    #[arg(long, value_name = "UNIX", value_parser = flags::unix_time)]
    at: Option<u64>,
}

impl Receipt {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Verify(verify) => verify.run(context),
            Self::List => list(context),
        }
    }
}

fn list(context: &Context) -> Result<()> {
    let (receipts, warnings) = context.home()?.receipts()?;
    output::warn_all(&warnings);
    context.print(&receipts, |receipts| {
        let rows = receipts.iter().map(|receipt| {
            let kind = json!(receipt.kind).as_str().unwrap_or_default().into();
            [receipt.job.clone(), kind, receipt.at.to_string()]
        });
        let empty = "No receipts yet. `priviot stats` and `priviot train` write them.";
        output::listing(["job", "kind", "at"], rows, empty)
    })
}

impl Verify {
    fn run(self, context: &Context) -> Result<()> {
        let own = context
            .home()
            .ok()
            .filter(|_| !self.receipt.exists())
            .and_then(|home| home.receipt_path(&self.receipt));
        let file = ReceiptFile::read(own.as_ref().unwrap_or(&self.receipt))?;
        let has_home = || context.home().and_then(|home| home.is_locked()).is_ok();
        let receipt = if file.is_sealed() && has_home() {
            context.unlock(|home, access| file.open(&home, access))?
        } else {
            file.into_receipt()
        };
        if self.expected.measurement.is_some() {
            receipt.require_hardware()?;
        }
        let policy = match receipt.attestation.as_ref().filter(|_| receipt.claims_hardware()) {
            Some(attestation) if self.expected.measurement.is_some() => {
                self.expected.policy(&attestation.evidence)?
            }
            Some(_) => context.unlock(|home, access| home.remembered_policy(access))?,
            None => Policy::default(),
        };
        let at = self.at.unwrap_or(receipt.attested_at);
        let verified = receipt.verify(&policy, at)?;
        let trust = verified.as_ref().map_or(Trust::Local, |verified| verified.trust());
        let disclosed = |json: &str| serde_json::from_str::<Value>(json).ok();
        let job = &receipt.job;
        let frames = receipt.statement.frames;
        let owner = receipt.job.parties[0].fingerprint();
        let checked_at = i64::try_from(at).ok().and_then(|at| Timestamp::from_second(at).ok());
        let evidence = verified.as_ref().map(|found| attest::document(found, found.warnings()));
        let document = json!({
            "trust": trust, "self_asserted": verified.is_none(), "job": job.id, "job_hash": job.hash(), "kind": job.kind, "party": owner,
            "frames": frames, "shards": receipt.statement.shards, "checked_at": checked_at, "evidence": evidence,
            "task": receipt.disclosure.as_ref().and_then(|disclosure| disclosed(&disclosure.task)),
            "result": receipt.disclosure.as_ref().and_then(|disclosure| disclosed(&disclosure.result)),
        });
        context.print(&document, |_| {
            let signer = verified.as_ref().map_or(
                "the job's own party: this receipt is only self-asserted".into(),
                |verified| {
                    format!("a worker with measurement {}", hex::encode(verified.measurement()))
                },
            );
            let result = if receipt.disclosure.is_some() {
                "in the receipt, and as signed; --json shows it"
            } else {
                "not disclosed"
            };
            let facts = [
                ("trust", trust.statement().into()),
                ("signed by", signer),
                ("job", job.id.to_string()),
                ("party", owner.to_string()),
                (
                    "frames",
                    format!(
                        "{} used, {} duplicate, {} rejected",
                        frames.used, frames.duplicate, frames.rejected
                    ),
                ),
                ("result", result.into()),
            ];
            let shards = receipt.statement.shards.len();
            let sharded = (shards > 0).then(|| ("shards", format!("{shards}, each counted once")));
            format!("The receipt verifies.\n{}", output::facts(facts.into_iter().chain(sharded)))
        })
    }
}
