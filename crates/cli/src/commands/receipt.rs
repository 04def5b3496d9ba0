use std::path::PathBuf;

use priviot_error::Result;
use priviot_job::Counts;
use priviot_sdk::receipts::{ListReceipts, ReceiptInfo, VerifiedReceipt, VerifyReceipt};

use super::attest::ExpectedFlags;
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
    expected: ExpectedFlags,
    /// Judge the evidence as of this time [default: when the receipt says that it was checked]
    #[arg(long, value_name = "UNIX", value_parser = flags::unix_time)]
    at: Option<u64>,
}

impl Receipt {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List => context.show(ListReceipts, |receipts| list(receipts)),
            Self::Verify(Verify { receipt, expected, at }) => {
                context.show(VerifyReceipt { receipt, expected: expected.expected(), at }, text)
            }
        }
    }
}

fn list(receipts: &[ReceiptInfo]) -> String {
    let rows = receipts.iter().map(|receipt| {
        [receipt.job.clone(), output::name_of(receipt.kind), receipt.at.to_string()]
    });
    let empty = "No receipts yet. `priviot stats` and `priviot train` write them.";
    output::listing(["job", "kind", "at"], rows, empty)
}

fn text(receipt: &VerifiedReceipt) -> String {
    let signer = match &receipt.evidence {
        Some(verdict) => format!("a worker with measurement {}", verdict.findings.measurement),
        None => "the job's own party: this receipt is only self-asserted".into(),
    };
    let result = match receipt.result {
        Some(_) => "in the receipt, and as signed; --json shows it",
        None => "not disclosed",
    };
    let Counts { used, duplicate, rejected, .. } = receipt.frames;
    let mut facts = vec![
        ("trust", receipt.trust.statement().into()),
        ("signed by", signer),
        ("job", receipt.job.to_string()),
        ("party", receipt.party.to_string()),
        ("frames", format!("{used} used, {duplicate} duplicate, {rejected} rejected")),
        ("result", result.into()),
    ];
    facts.extend(
        receipt.oblivious.and_then(|oblivious| priviot_model::mode_fact(receipt.trust, oblivious)),
    );
    if let shards @ 1.. = receipt.shards.len() {
        facts.push(("shards", format!("{shards}, each counted once")));
    }
    format!("The receipt verifies.\n{}", output::facts(facts))
}
