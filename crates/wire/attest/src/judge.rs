//! The one judgement of claims by a policy, whatever the kind of evidence.

use priviot_error::{
    Result,
    setting::{ALLOW_TCB, RTMR, SNP_MINIMUM},
};
use serde::Serialize;

use crate::{
    AmdProduct, Bytes, Check, Enclave, Policy, SnpTcb, Trust,
    claims::{Claims, Firmware},
    gap::{Gap, Purpose},
    policy::{ONLY_FIRMWARE, UP_TO_DATE, only_firmware_hint},
    refusal::{date, refuse},
    trust::Covers,
};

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
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Policy {
    pub(crate) fn judge(
        &self,
        claims: Claims,
        purpose: Purpose,
        now_unix: u64,
    ) -> Result<Findings> {
        let Claims { enclave, report_data, platform, firmware, mut gaps } = claims;
        let Enclave { kind, measurement, rtmrs } = enclave;
        let mut found = Findings {
            kind,
            measurement,
            tcb_status: "Unchecked".into(),
            advisories: Vec::new(),
            report_data,
            rtmrs,
            platform,
            amd_product: None,
            snp_tcb: None,
            release: None,
            warnings: Vec::new(),
        };
        self.judge_enclave(&mut found, &mut gaps, now_unix)?;
        match firmware {
            Firmware::Rated { status, advisories } => {
                found.tcb_status = status;
                found.advisories = advisories;
                self.judge_rating(&mut found)?;
            }
            Firmware::Numbered { product, tcb } => {
                found.amd_product = Some(product);
                found.snp_tcb = Some(tcb);
                self.judge_versions(product, tcb, &mut found, &mut gaps)?;
            }
        }
        if !self.platforms().is_empty() && !self.platforms().contains(&found.platform) {
            return Err(refuse(
                "platform",
                format!("platform {} is not among the pinned ones", found.platform),
                "if you know this machine, pin it with `priviot trust`",
            ));
        }
        found.warnings.extend(purpose.settle(&gaps)?);
        Ok(found)
    }

    fn judge_enclave(
        &self,
        found: &mut Findings,
        gaps: &mut Vec<Gap>,
        now_unix: u64,
    ) -> Result<()> {
        let Findings { kind, measurement, rtmrs, .. } = &*found;
        let same_measurement = || {
            let all = self.enclaves().iter();
            all.filter(|a| a.enclave.kind == *kind && a.enclave.measurement == *measurement)
        };
        let Some(newest) = same_measurement().next_back() else {
            return Err(refuse(
                "measurement",
                format!("the {kind} enclave measures {measurement}, which is not allowed"),
                "compare it with a build that you trust, and only then allow it with \
                 `priviot trust`",
            ));
        };
        let exact = same_measurement().find(|allowed| allowed.enclave.rtmrs == *rtmrs);
        let unpinned = || same_measurement().find(|allowed| allowed.enclave.rtmrs.is_empty());
        let Some(allowed) = exact.or_else(unpinned) else {
            let same = rtmrs.iter().zip(&newest.enclave.rtmrs).take_while(|(a, b)| a == b).count();
            let value = rtmrs.get(same).cloned().unwrap_or_default();
            return Err(refuse(
                "RTMR",
                format!("RTMR{same} is {value}, which is not allowed with this MRTD"),
                "have the operator boot the release's kernel, initramfs and command line unchanged",
            ));
        };
        if let Some(until_unix) = allowed.until_unix {
            let end = date(until_unix);
            if now_unix >= until_unix {
                return Err(refuse(
                    "measurement",
                    format!("{measurement} was allowed only until {end}"),
                    "have the operator upgrade the worker, or allow it again with `priviot trust`",
                ));
            }
            found.warnings.push(format!("this enclave is allowed only until {end}"));
        }
        found.release.clone_from(&allowed.release);
        if matches!(found.kind.covers(), Some(Covers::Firmware { .. })) && exact.is_none() {
            gaps.push(Gap {
                check: Check::Rtmr,
                name: "RTMR",
                detail: "the RTMRs are not pinned, and the MRTD covers the firmware but not the \
                         worker"
                    .into(),
                remedy: format!("pin the four RTMRs with {RTMR}"),
            });
        }
        if allowed.may_cover_only_firmware() {
            if !allowed.skips_kernel_check {
                return Err(refuse("kernel", ONLY_FIRMWARE, only_firmware_hint()));
            }
            found.warnings.push(ONLY_FIRMWARE.into());
        }
        Ok(())
    }

    fn judge_rating(&self, found: &mut Findings) -> Result<()> {
        let status = &found.tcb_status;
        if status == UP_TO_DATE {
            return Ok(());
        }
        let mut state = format!("the platform's TCB status is {status}");
        if !found.advisories.is_empty() {
            state += &format!(" ({})", found.advisories.join(", "));
        }
        if !self.tcb_statuses().contains(status) {
            let remedy = format!(
                "have the operator update the platform, or read Intel's advisories and allow \
                 {status} by name (`priviot trust`, or {ALLOW_TCB})"
            );
            return Err(refuse("TCB status", state, remedy));
        }
        found.warnings.push(state);
        Ok(())
    }

    fn judge_versions(
        &self,
        product: AmdProduct,
        tcb: SnpTcb,
        found: &mut Findings,
        gaps: &mut Vec<Gap>,
    ) -> Result<()> {
        let Some(minimum) = self.snp_minimums().get(&product) else {
            gaps.push(Gap {
                check: Check::Tcb,
                name: "minimum TCB",
                detail: format!("no minimum TCB is set for {product}, and this platform has {tcb}"),
                remedy: format!(
                    "set a minimum from AMD's security bulletins (`priviot trust snp-minimum`, \
                         or {SNP_MINIMUM})"
                ),
            });
            return Ok(());
        };
        if !tcb.meets(*minimum) {
            return Err(refuse(
                "minimum TCB",
                format!("the {product} platform has {tcb}, below the minimum {minimum}"),
                "have the operator update the firmware and microcode, then restart the worker",
            ));
        }
        found.tcb_status = "MeetsMinimum".into();
        Ok(())
    }
}
