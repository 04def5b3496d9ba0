use std::path::PathBuf;

use priviot_attest::Check;
use priviot_error::Result;
use priviot_sdk::evidence::{Expected, SnpMinimum, Verdict, VerifyEvidence};

use crate::{context::Context, flags, output};

#[derive(clap::Subcommand)]
pub enum Attest {
    /// Verify an SGX or TDX quote or a SEV-SNP report, up to the vendor's pinned root
    #[command(mut_arg("measurement", |argument| argument.required(true)))]
    Verify {
        /// The quote or report
        evidence: PathBuf,
        /// Intel's collateral as JSON, or AMD's VCEK, chain and revocation list
        #[arg(long, value_name = "FILE", num_args = 1..)]
        collateral: Vec<PathBuf>,
        #[command(flatten)]
        expected: ExpectedFlags,
        /// Go on if this check cannot be made: rtmr, tcb or revocation; may be repeated
        #[arg(long, value_name = "CHECK", value_delimiter = ',')]
        skip_check: Vec<Check>,
        /// Judge it as of this time [default: now]
        #[arg(long, value_name = "UNIX", value_parser = flags::unix_time)]
        at: Option<u64>,
    },
}

/// A trust policy on the command line.
#[derive(clap::Args)]
pub struct ExpectedFlags {
    /// The MRENCLAVE, MRTD or launch measurement to expect
    #[arg(long, value_name = "HEX")]
    measurement: Option<String>,
    /// For TDX, the RTMRs to expect, from RTMR0 on
    #[arg(long, value_name = "HEX", requires = "measurement")]
    rtmr: Vec<String>,
    /// Accept this TCB status beside UpToDate; may be repeated
    #[arg(long, value_name = "STATUS", requires = "measurement")]
    allow_tcb: Vec<String>,
    /// For SEV-SNP, the lowest TCB to accept on a generation of processors
    #[arg(long, num_args = 2, value_names = ["PRODUCT", "TCB"], requires = "measurement")]
    snp_minimum: Vec<String>,
    /// Accept only this platform; may be repeated
    #[arg(long, value_name = "ID", requires = "measurement")]
    platform: Vec<String>,
}

impl ExpectedFlags {
    /// None without a measurement, which the other flags need.
    pub fn expected(self) -> Option<Expected> {
        let minimum = |[product, tcb]: &[String; 2]| SnpMinimum {
            product: product.clone(),
            tcb: tcb.clone(),
        };
        Some(Expected {
            measurement: self.measurement?,
            rtmrs: self.rtmr,
            tcb_statuses: self.allow_tcb,
            snp_minimums: self.snp_minimum.as_chunks().0.iter().map(minimum).collect(),
            platforms: self.platform,
        })
    }
}

impl Attest {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self::Verify { evidence, collateral, expected, skip_check, at } = self;
        let expected = expected.expected().expect("clap requires the measurement");
        let but = if skip_check.is_empty() { "" } else { ", but for the checks that were skipped" };
        let request =
            VerifyEvidence { evidence, collateral, expected, skipped_checks: skip_check, at };
        context.show(request, |verdict| format!("The evidence verifies{but}.\n{}", facts(verdict)))
    }
}

fn facts(Verdict { findings, .. }: &Verdict) -> String {
    let mut facts = vec![
        ("kind", findings.kind.to_string()),
        ("measurement", findings.measurement.to_string()),
    ];
    let rtmrs = findings.rtmrs.iter().map(ToString::to_string);
    facts.extend(["rtmr0", "rtmr1", "rtmr2", "rtmr3"].into_iter().zip(rtmrs));
    facts.push(("tcb status", findings.tcb_status.clone()));
    if let Some((product, tcb)) = findings.amd_product.zip(findings.snp_tcb) {
        facts.push(("snp tcb", format!("{product} {tcb}")));
    }
    let advisories = Some(findings.advisories.join(", ")).filter(|list| !list.is_empty());
    facts.extend([
        ("advisories", advisories.unwrap_or("none".into())),
        ("platform", findings.platform.to_string()),
        ("report data", hex::encode(findings.report_data)),
    ]);
    output::facts(facts)
}
