use std::path::PathBuf;

use priviot_attest::{AmdProduct, Check, Evidence, Policy, SnpTcb};
use priviot_error::{Doubt, Result, Warning};
use serde_json::{Value, json};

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
        expected: Expected,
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
pub struct Expected {
    /// The MRENCLAVE, MRTD or launch measurement to expect
    #[arg(long, value_name = "HEX")]
    pub measurement: Option<String>,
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

impl Expected {
    pub fn policy(&self, evidence: &Evidence) -> Result<Policy> {
        let mut policy = Policy::expecting(
            evidence,
            self.measurement.as_deref().unwrap_or_default(),
            &self.rtmr,
        )?;
        self.allow_tcb.iter().try_for_each(|status| policy.allow_tcb_status(status))?;
        self.platform.iter().try_for_each(|platform| policy.pin_platform(platform))?;
        for [product, minimum] in self.snp_minimum.as_chunks().0 {
            policy.set_snp_minimum(product.parse::<AmdProduct>()?, minimum.parse::<SnpTcb>()?);
        }
        Ok(policy)
    }
}

/// Findings for programs, with warnings in the shape of all others.
pub fn document(findings: &impl serde::Serialize, warnings: &[String]) -> Value {
    let mut document = json!(findings);
    document["warnings"] = json!(coded(warnings));
    document
}

fn coded(warnings: &[String]) -> Vec<Warning> {
    warnings.iter().map(|warning| Doubt::Attestation.warning(warning)).collect()
}

impl Attest {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self::Verify { evidence, collateral, expected, skip_check, at } = self;
        let evidence = priviot_collateral::read_evidence(&evidence)?;
        let collateral = priviot_collateral::read_collateral(&collateral)?;
        let at = at.unwrap_or_else(|| priviot_host::unix_time().as_secs());
        let findings = priviot_attest::inspect_hardware(
            &evidence,
            &collateral,
            &expected.policy(&evidence)?,
            &skip_check,
            at,
        )?;
        context.print(&document(&findings, &findings.warnings), |_| {
            let mut facts = vec![
                ("kind", findings.kind.to_string()),
                ("measurement", findings.measurement.to_string()),
            ];
            facts.extend(
                ["rtmr0", "rtmr1", "rtmr2", "rtmr3"]
                    .into_iter()
                    .zip(findings.rtmrs.iter().map(ToString::to_string)),
            );
            facts.push(("tcb status", findings.tcb_status.clone()));
            facts.extend(
                findings
                    .amd_product
                    .zip(findings.snp_tcb)
                    .map(|(product, tcb)| ("snp tcb", format!("{product} {tcb}"))),
            );
            facts.push((
                "advisories",
                if findings.advisories.is_empty() {
                    "none".into()
                } else {
                    findings.advisories.join(", ")
                },
            ));
            facts.extend([
                ("platform", findings.platform.to_string()),
                ("report data", hex::encode(findings.report_data)),
            ]);
            let but =
                if skip_check.is_empty() { "" } else { ", but for the checks that were skipped" };
            format!("The evidence verifies{but}.\n{}", output::facts(facts))
        })?;
        output::warn_all(&coded(&findings.warnings));
        Ok(())
    }
}
