//! What an owner accepts. Debug enclaves and revoked platforms have no setting: they never pass.

use std::collections::{BTreeMap, BTreeSet};

use priviot_error::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::{
    AmdProduct, Bytes, Check, Enclave, Evidence, Findings, Release, SnpTcb, Trust,
    gap::Gap,
    refusal::{date, refuse},
    release::{COPY_HINT, Format, parse_hex},
};

const UP_TO_DATE: &str = "UpToDate";
const ONLY_FIRMWARE: &str = "this SEV-SNP measurement is from no release manifest, so it may cover \
    only the firmware, on which any kernel can boot";
const ONLY_FIRMWARE_HINT: &str = "measure the image with `enclave/release`, and allow its manifest \
    with `priviot trust release`; if you have measured its kernel, initramfs and command line \
    yourself, pass --skip-check kernel to `priviot trust allow`";

/// The default trusts nothing. An unknown field is an error, since it might be a restriction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    format: Format,
    enclaves: Vec<AllowedEnclave>,
    tcb_statuses: BTreeSet<String>,
    snp_minimums: BTreeMap<AmdProduct, SnpTcb>,
    platforms: BTreeSet<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AllowedEnclave {
    pub enclave: Enclave,
    pub release: Option<String>,
    /// The first second at which it is refused.
    pub until_unix: Option<u64>,
    /// The owner vouches that a bare SEV-SNP measurement covers the kernel.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_kernel_check: bool,
}

impl AllowedEnclave {
    /// A launch measurement is one digest, and nothing in it or in a report says what went in.
    fn may_cover_only_firmware(&self) -> bool {
        self.enclave.kind == Trust::Snp && self.release.is_none()
    }
}

impl Policy {
    /// For enclaves, and for pinned platforms.
    pub const ENTRIES_MAX: usize = 4096;

    /// Intel's statuses that an owner may accept besides `UpToDate`.
    pub const TCB_STATUSES: [&str; 7] = [
        "SWHardeningNeeded",
        "ConfigurationNeeded",
        "ConfigurationAndSWHardeningNeeded",
        "OutOfDate",
        "OutOfDateConfigurationNeeded",
        "TDRelaunchAdvised",
        "TDRelaunchAdvisedConfigurationNeeded",
    ];

    /// Allows one measurement, for whichever hardware `evidence` is from. It serves to compare
    /// evidence with that measurement, and never to release keys.
    pub fn expecting(evidence: &Evidence, measurement: &str, rtmrs: &[String]) -> Result<Self> {
        let bytes = parse_hex("measurement", measurement)?;
        let kind = evidence.kind()?;
        // A length that suits other hardware is a mismatch with the evidence, not a usage error.
        Enclave { kind, measurement: bytes, rtmrs: Vec::new() }
            .check_shape()
            .map_err(|problem| refuse("measurement", problem, COPY_HINT))?;
        let mut policy = Self::default();
        policy.allow_skipping_kernel_check(Enclave::from_hex(kind, measurement, rtmrs)?, None)?;
        Ok(policy)
    }

    /// Allowing an enclave again replaces its end date.
    pub fn allow(&mut self, enclave: Enclave, until_unix: Option<u64>) -> Result<()> {
        let allowed =
            AllowedEnclave { enclave, release: None, until_unix, skips_kernel_check: false };
        if allowed.may_cover_only_firmware() {
            return Err(Code::TrustRefused.error(ONLY_FIRMWARE, ONLY_FIRMWARE_HINT));
        }
        self.insert(allowed)
    }

    /// Like [`Self::allow`], but takes the owner's word for what a SEV-SNP measurement covers.
    pub fn allow_skipping_kernel_check(
        &mut self,
        enclave: Enclave,
        until_unix: Option<u64>,
    ) -> Result<()> {
        let skips_kernel_check = enclave.kind == Trust::Snp;
        self.insert(AllowedEnclave { enclave, release: None, until_unix, skips_kernel_check })
    }

    /// Allows the release's enclaves with no end date. With `others_until_unix`, every other
    /// enclave ends then, or earlier if it did already.
    pub fn allow_release(
        &mut self,
        release: &Release,
        others_until_unix: Option<u64>,
    ) -> Result<()> {
        let mut next = self.clone();
        for other in &mut next.enclaves {
            other.until_unix = other.until_unix.into_iter().chain(others_until_unix).min();
        }
        for enclave in release.enclaves().iter().cloned() {
            let release = Some(release.name().into());
            next.insert(AllowedEnclave {
                enclave,
                release,
                until_unix: None,
                skips_kernel_check: false,
            })?;
        }
        *self = next;
        Ok(())
    }

    /// Drops the enclaves with this measurement in hex or this release name, and counts them.
    pub fn remove(&mut self, measurement_or_release: &str) -> Result<usize> {
        let measurement = parse_hex("measurement", measurement_or_release).ok();
        let before = self.enclaves.len();
        self.enclaves.retain(|allowed| {
            allowed.release.as_deref() != Some(measurement_or_release)
                && Some(&allowed.enclave.measurement) != measurement.as_ref()
        });
        match before - self.enclaves.len() {
            0 => Err(absent("measurement or release", measurement_or_release)),
            removed => Ok(removed),
        }
    }

    pub fn allow_tcb_status(&mut self, status: &str) -> Result<()> {
        if !status.eq_ignore_ascii_case(UP_TO_DATE) {
            self.tcb_statuses.insert(tcb_status_named(status)?.into());
        }
        Ok(())
    }

    pub fn refuse_tcb_status(&mut self, status: &str) -> Result<()> {
        let removed = self.tcb_statuses.remove(tcb_status_named(status)?);
        removed.then_some(()).ok_or_else(|| absent("TCB status", status))
    }

    /// Generations number their firmware apart, so each has its own minimum.
    pub fn set_snp_minimum(&mut self, product: AmdProduct, minimum: SnpTcb) {
        self.snp_minimums.insert(product, minimum);
    }

    /// Once any platform is pinned, all others are refused. `id` is a finding's `platform`, in hex.
    pub fn pin_platform(&mut self, id: &str) -> Result<()> {
        let id = parse_hex("platform id", id)?;
        if ![8, 16, 64].contains(&id.len()) {
            return Err(Code::Usage.error(
                "a platform id has 32 hex digits (Intel), 128 (Milan, Genoa) or 16 (Turin)",
                "copy `platform` from `priviot attest verify --json`",
            ));
        }
        if self.platforms.len() >= Self::ENTRIES_MAX && !self.platforms.contains(&id) {
            return Err(full("platforms"));
        }
        self.platforms.insert(id);
        Ok(())
    }

    pub fn unpin_platform(&mut self, id: &str) -> Result<()> {
        let removed = self.platforms.remove(&parse_hex("platform id", id)?);
        removed.then_some(()).ok_or_else(|| absent("platform", id))
    }

    pub fn enclaves(&self) -> &[AllowedEnclave] {
        &self.enclaves
    }

    pub fn tcb_statuses(&self) -> &BTreeSet<String> {
        &self.tcb_statuses
    }

    pub fn snp_minimums(&self) -> &BTreeMap<AmdProduct, SnpTcb> {
        &self.snp_minimums
    }

    pub fn platforms(&self) -> &BTreeSet<Bytes> {
        &self.platforms
    }

    fn insert(&mut self, allowed: AllowedEnclave) -> Result<()> {
        allowed.enclave.check_shape().map_err(|problem| Code::Usage.error(problem, COPY_HINT))?;
        self.enclaves.retain(|other| other.enclave != allowed.enclave);
        if self.enclaves.len() >= Self::ENTRIES_MAX {
            return Err(full("enclaves"));
        }
        self.enclaves.push(allowed);
        Ok(())
    }

    /// Judges findings that are already known to come from the vendor's hardware, and adds the
    /// checks that it cannot make to `gaps`.
    pub(crate) fn judge(
        &self,
        found: &mut Findings,
        gaps: &mut Vec<Gap>,
        now_unix: u64,
    ) -> Result<()> {
        self.judge_enclave(found, gaps, now_unix)?;
        match found.amd_product.zip(found.snp_tcb) {
            Some((product, tcb)) => self.judge_snp_tcb(product, tcb, found, gaps)?,
            None => self.judge_intel_tcb(found)?,
        }
        if !self.platforms.is_empty() && !self.platforms.contains(&found.platform) {
            return Err(refuse(
                "platform",
                format!("platform {} is not among the pinned ones", found.platform),
                "if you know this machine, pin it with `priviot trust`",
            ));
        }
        Ok(())
    }

    fn judge_enclave(
        &self,
        found: &mut Findings,
        gaps: &mut Vec<Gap>,
        now_unix: u64,
    ) -> Result<()> {
        let Findings { kind, measurement, rtmrs, .. } = &*found;
        let same_measurement = || {
            let all = self.enclaves.iter();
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
        if found.kind == Trust::Tdx && exact.is_none() {
            gaps.push(Gap {
                check: Check::Rtmr,
                name: "RTMR",
                detail: "the RTMRs are not pinned, and the MRTD covers the firmware but not the \
                         worker"
                    .into(),
                remedy: "pin the four RTMRs with --rtmr",
            });
        }
        if allowed.may_cover_only_firmware() {
            if !allowed.skips_kernel_check {
                return Err(refuse("kernel", ONLY_FIRMWARE, ONLY_FIRMWARE_HINT));
            }
            found.warnings.push(ONLY_FIRMWARE.into());
        }
        Ok(())
    }

    fn judge_intel_tcb(&self, found: &mut Findings) -> Result<()> {
        let status = &found.tcb_status;
        if status == UP_TO_DATE {
            return Ok(());
        }
        let mut state = format!("the platform's TCB status is {status}");
        if !found.advisories.is_empty() {
            state += &format!(" ({})", found.advisories.join(", "));
        }
        if !self.tcb_statuses.contains(status) {
            let remedy = format!(
                "have the operator update the platform, or read Intel's advisories and allow \
                 {status} by name (`priviot trust`, or --allow-tcb)"
            );
            return Err(refuse("TCB status", state, remedy));
        }
        found.warnings.push(state);
        Ok(())
    }

    fn judge_snp_tcb(
        &self,
        product: AmdProduct,
        tcb: SnpTcb,
        found: &mut Findings,
        gaps: &mut Vec<Gap>,
    ) -> Result<()> {
        let Some(minimum) = self.snp_minimums.get(&product) else {
            gaps.push(Gap {
                check: Check::Tcb,
                name: "minimum TCB",
                detail: format!("no minimum TCB is set for {product}, and this platform has {tcb}"),
                remedy: "set a minimum from AMD's security bulletins (`priviot trust snp-minimum`, \
                         or --snp-minimum)",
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

fn tcb_status_named(name: &str) -> Result<&'static str> {
    Policy::TCB_STATUSES.into_iter().find(|known| known.eq_ignore_ascii_case(name)).ok_or_else(
        || {
            Code::Usage.error(
                format!("{name:?} is not a TCB status that can be allowed or refused by name"),
                format!("choose one of: {}", Policy::TCB_STATUSES.join(", ")),
            )
        },
    )
}

fn absent(what: &str, name: &str) -> Error {
    Code::NotFound.error(
        format!("the trust policy has no {what} {name:?}"),
        "see what it holds with `priviot trust`",
    )
}

fn full(what: &str) -> Error {
    Code::Limit.error(
        format!("a trust policy holds at most {} {what}", Policy::ENTRIES_MAX),
        "remove those that are no longer in use",
    )
}
