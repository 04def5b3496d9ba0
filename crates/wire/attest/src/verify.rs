//! The verifiers: first the vendor's signatures, then the owner's policy.

use priviot_error::{Error, Result};
use serde::Serialize;

use crate::{
    AmdProduct, Bytes, Check, Collateral, Enclave, Evidence, Policy, SIMULATOR_MEASUREMENT, SnpTcb,
    Trust,
    collateral::too_large,
    dcap,
    evidence::Parsed,
    gap::Purpose,
    is_simulated,
    refusal::refuse,
    simulator::TEST_ROOT,
    snp::{self, AMD_ROOTS, AmdRoot},
};

/// Evidence that passed every check, and so may be given keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Verified(Findings);

/// What evidence says. This is a report for people, and no ground for releasing keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Findings {
    pub kind: Trust,
    pub measurement: Bytes,
    /// Intel's status, or for SEV-SNP `MeetsMinimum` or `Unchecked`.
    pub tcb_status: String,
    pub advisories: Vec<String>,
    #[serde(serialize_with = "crate::bytes::serialize")]
    pub report_data: [u8; 64],
    /// Empty but for TDX.
    pub rtmrs: Vec<Bytes>,
    /// Intel's PPID or AMD's chip id.
    pub platform: Bytes,
    pub amd_product: Option<AmdProduct>,
    pub snp_tcb: Option<SnpTcb>,
    /// The release whose manifest allowed the measurement.
    pub release: Option<String>,
    pub warnings: Vec<String>,
}

/// Accepts only real hardware, under the vendors' pinned roots, with no check left out.
pub fn verify_hardware(
    evidence: &Evidence,
    collateral: &Collateral,
    policy: &Policy,
    now_unix: u64,
) -> Result<Verified> {
    check_hardware(evidence, collateral, policy, Purpose::ReleaseKeys, now_unix).map(Verified)
}

/// Like [`verify_hardware`], but a check in `skipped` that cannot be made is only a warning.
pub fn inspect_hardware(
    evidence: &Evidence,
    collateral: &Collateral,
    policy: &Policy,
    skipped: &[Check],
    now_unix: u64,
) -> Result<Findings> {
    check_hardware(evidence, collateral, policy, Purpose::Inspect(skipped), now_unix)
}

/// Accepts the simulator's quotes, which anyone can make. It proves nothing.
pub fn verify_insecure_simulator(
    evidence: &Evidence,
    collateral: &Collateral,
    now_unix: u64,
) -> Result<Verified> {
    let mut policy = Policy::default();
    let measurement = SIMULATOR_MEASUREMENT[..].into();
    policy.allow(Enclave { kind: Trust::Sgx, measurement, rtmrs: Vec::new() }, None)?;
    let roots = Roots { intel: Some(TEST_ROOT), amd: &[] };
    let findings = roots.check(evidence, collateral, &policy, Purpose::ReleaseKeys, now_unix);
    let mut findings = findings.map_err(|refusal| Error {
        hint: "run the same version of priviot on both sides; \
               for real hardware use --engine enclave"
            .into(),
        ..refusal
    })?;
    findings.kind = Trust::Simulated;
    findings.warnings.push("the simulator gives no protection against the server".into());
    Ok(Verified(findings))
}

fn check_hardware(
    evidence: &Evidence,
    collateral: &Collateral,
    policy: &Policy,
    purpose: Purpose,
    now_unix: u64,
) -> Result<Findings> {
    // Only for the message: a quote that hides its test root still has no chain to Intel's.
    if is_simulated(evidence) {
        return Err(refuse(
            "root of trust",
            "the evidence comes from the insecure simulator, not from hardware",
            "use a server with SGX, TDX or SEV-SNP, or --engine local; \
             for development only, --engine insecure-simulator",
        ));
    }
    Roots { intel: None, amd: &AMD_ROOTS }.check(evidence, collateral, policy, purpose, now_unix)
}

/// Longer than a job, whose shards are judged by the clock of its start.
const ISSUED_AHEAD_SECONDS_MAX: u64 = 24 * 3600;

pub(crate) struct Roots<'a> {
    /// A certificate to use in place of Intel's root.
    pub intel: Option<&'a [u8]>,
    pub amd: &'a [AmdRoot<'a>],
}

impl Roots<'_> {
    pub fn check(
        &self,
        evidence: &Evidence,
        collateral: &Collateral,
        policy: &Policy,
        purpose: Purpose,
        now_unix: u64,
    ) -> Result<Findings> {
        if !collateral.is_within_limits() {
            let Error { cause, hint, .. } = too_large();
            return Err(refuse("collateral", cause, hint));
        }
        // A vendor may sign collateral on request, and so after the owner read its clock. Judging it
        // as of that later time lets nothing pass that has expired.
        let soon = now_unix..=now_unix.saturating_add(ISSUED_AHEAD_SECONDS_MAX);
        let is_fresh =
            |issued: &u64| matches!(purpose, Purpose::ReleaseKeys) && soon.contains(issued);
        let now_unix = collateral.issued_unix().filter(is_fresh).unwrap_or(now_unix);
        let mut gaps = Vec::new();
        let mut findings = match evidence.parse()? {
            Parsed::Dcap(_) => dcap::authenticate(evidence, collateral, self.intel, now_unix)?,
            Parsed::Snp(report) => {
                snp::authenticate(&report, collateral, self.amd, &mut gaps, now_unix)?
            }
        };
        policy.judge(&mut findings, &mut gaps, now_unix)?;
        findings.warnings.extend(purpose.settle(&gaps)?);
        Ok(findings)
    }
}

impl Findings {
    pub(crate) fn new(
        enclave: Enclave,
        report_data: [u8; 64],
        platform: Bytes,
        tcb_status: String,
    ) -> Self {
        Self {
            kind: enclave.kind,
            measurement: enclave.measurement,
            tcb_status,
            advisories: Vec::new(),
            report_data,
            rtmrs: enclave.rtmrs,
            platform,
            amd_product: None,
            snp_tcb: None,
            release: None,
            warnings: Vec::new(),
        }
    }
}

impl Verified {
    pub fn trust(&self) -> Trust {
        self.0.kind
    }

    pub fn measurement(&self) -> &[u8] {
        &self.0.measurement
    }

    pub fn report_data(&self) -> &[u8; 64] {
        &self.0.report_data
    }

    pub fn tcb_status(&self) -> &str {
        &self.0.tcb_status
    }

    pub fn advisories(&self) -> &[String] {
        &self.0.advisories
    }

    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    pub fn findings(&self) -> &Findings {
        &self.0
    }
}
