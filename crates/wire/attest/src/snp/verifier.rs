//! SEV-SNP reports: signed by a chip's VCEK, which AMD's ASK and ARK certify.

mod chain;
mod report;
mod tcb;

use priviot_error::Result;

pub(crate) use chain::{AMD_ROOTS, AmdRoot};
pub use report::SnpReport;
pub use tcb::{AmdProduct, SnpTcb};

use crate::{
    Check, Collateral, Enclave, Findings, Trust,
    gap::Gap,
    refusal::{FORGED, debug_enclave, refuse},
};

pub(crate) fn authenticate(
    report: &SnpReport,
    collateral: &Collateral,
    roots: &[AmdRoot],
    gaps: &mut Vec<Gap>,
    now_unix: u64,
) -> Result<Findings> {
    let chain = chain::Chain::build(report, collateral, roots)?;
    chain.check_dates(now_unix)?;
    let product = chain.product;
    let reported = report.reported_tcb(product);
    let certified = chain.certified_tcb()?;
    if reported != certified {
        return Err(refuse(
            "VCEK",
            format!("the report claims TCB {reported}, but the VCEK certifies {certified}"),
            "get the VCEK for the TCB in the report; it changes with each firmware update",
        ));
    }
    if !chain.has_signed(report) {
        return Err(refuse("signature", "the VCEK did not sign this report", FORGED));
    }
    check_guest(report)?;

    let enclave =
        Enclave { kind: Trust::Snp, measurement: report.measurement(), rtmrs: Vec::new() };
    let chip_id = report.chip_id(product).into();
    // AMD publishes no status. The policy replaces this one if it has a minimum.
    let mut findings = Findings::new(enclave, report.report_data(), chip_id, "Unchecked".into());
    findings.amd_product = Some(product);
    // A firmware update under a running guest does not undo what older firmware exposed.
    findings.snp_tcb = Some(reported.lowest_of_each(report.launch_tcb(product)));
    if !chain.check_revocation(collateral, now_unix)? {
        gaps.push(Gap {
            check: Check::Revocation,
            name: "revocation",
            detail: format!("AMD's revocation list for {product} is missing"),
            remedy: "add the list, from AMD's key distribution service, to the collateral",
        });
    }
    // With two addresses for one cell (BadRAM, CVE-2024-21944), a host can replay a guest's
    // memory, and so forge any measurement.
    if !report.has_passed_alias_check() {
        gaps.push(Gap {
            check: Check::Tcb,
            name: "memory alias",
            detail: "the platform has not shown that its memory has no aliases".into(),
            remedy: "have the operator install firmware with AMD's alias check, and reboot",
        });
    }
    Ok(findings)
}

fn check_guest(report: &SnpReport) -> Result<()> {
    if report.allows_debug() {
        return Err(debug_enclave());
    }
    if report.allows_migration_agent() {
        return Err(refuse(
            "migration",
            "the guest's policy lets a migration agent export its memory",
            "have the operator clear bit 18 (MIGRATE_MA) of the guest policy",
        ));
    }
    if report.vmpl() != 0 {
        return Err(refuse(
            "VMPL",
            format!("the report is for privilege level {}, not 0", report.vmpl()),
            "have the operator boot the worker directly, with no SVSM or paravisor above it",
        ));
    }
    Ok(())
}
