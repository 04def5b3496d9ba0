//! The attesters against fakes of Gramine's /dev/attestation (its "Attestation and Secret
//! Provisioning" page) and of Linux's configfs-tsm (Documentation/ABI/testing/configfs-tsm).
#![cfg(unix)]

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread::{self, JoinHandle},
};

use priviot_error::{Code, Result};
use tempfile::{TempDir, tempdir};

use super::{
    NOW,
    amd_pki::AmdHost,
    dcap::{allowing, tdx_enclave},
    intel_pki::{Attested, IntelHost},
};
use crate::{attester::ReportEntry, *};

/// Named pipes act as the real files do: the answer is made only once the request is written
/// and closed. `answer` is called once for each of `requests`.
fn serve(
    folder: &Path,
    names: [&str; 2],
    requests: usize,
    answer: impl Fn([u8; 64]) -> Evidence + Send + 'static,
) -> JoinHandle<()> {
    let [input, output] = names.map(|name| folder.join(name));
    assert!(Command::new("mkfifo").args([&input, &output]).status().unwrap().success());
    thread::spawn(move || {
        for _ in 0..requests {
            let request = fs::read(&input).unwrap().try_into().expect("exactly 64 bytes");
            fs::write(&output, answer(request).0).unwrap();
        }
    })
}

fn gramine(
    requests: usize,
    answer: impl Fn([u8; 64]) -> Evidence + Send + 'static,
) -> (TempDir, Gramine, JoinHandle<()>) {
    let root = tempdir().unwrap();
    fs::write(root.path().join("attestation_type"), "dcap").unwrap();
    let kernel = serve(root.path(), ["user_report_data", "quote"], requests, answer);
    let attester = Gramine::open(root.path()).unwrap();
    (root, attester, kernel)
}

fn only_entry(root: &TempDir) -> PathBuf {
    fs::read_dir(root).unwrap().next().unwrap().unwrap().path()
}

/// Fills a new entry as the kernel does at mkdir, and asks it twice.
fn ask_tsm(
    provider: &str,
    writes_per_request: u64,
    answer: impl Fn([u8; 64]) -> Evidence + Send + 'static,
) -> Result<Evidence> {
    let root = tempdir().unwrap();
    let entry = ReportEntry::create(root.path())?;
    let folder = only_entry(&root);
    let generation = folder.join("generation");
    fs::write(folder.join("provider"), format!("{provider}\n")).unwrap();
    fs::write(&generation, "0\n").unwrap();
    let attester = ConfigfsTsm::from_entry(entry)?;
    let kernel = serve(&folder, ["inblob", "outblob"], 2, move |request| {
        let count: u64 = fs::read_to_string(&generation).unwrap().trim().parse().unwrap();
        fs::write(&generation, format!("{}\n", count + writes_per_request)).unwrap();
        answer(request)
    });
    let [first, second] = [1, 2].map(|byte| attester.evidence(&[byte; 64]));
    kernel.join().unwrap();
    assert_eq!(first?.kind()?, attester.kind());
    second
}

fn tdx_quote(report_data: [u8; 64]) -> Evidence {
    IntelHost { report_data, ..IntelHost::tdx(4) }.attest().evidence
}

fn snp_report(report_data: [u8; 64]) -> Evidence {
    AmdHost { report_data, ..AmdHost::new(AmdProduct::Genoa, 3) }.attest().evidence
}

#[track_caller]
fn assert_unavailable<T: std::fmt::Debug>(outcome: Result<T>, cause: &str, hint: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.code, Code::Unavailable);
    assert!(error.cause.contains(cause) && error.hint.contains(hint), "{error:?}");
}

#[test]
fn gramine_gives_a_fresh_quote_for_each_request() {
    let (_root, attester, kernel) =
        gramine(2, |request| InsecureSimulator::default().evidence(&request).unwrap());
    for request in [[1; 64], [2; 64]] {
        let evidence = attester.evidence(&request).unwrap();
        let verified = verify_insecure_simulator(&evidence, &simulator_collateral(), NOW).unwrap();
        assert_eq!(verified.report_data(), &request);
    }
    kernel.join().unwrap();
}

#[test]
fn gramine_with_a_stale_quote_is_an_error() {
    let (_root, attester, kernel) = gramine(1, |_| IntelHost::default().attest().evidence);
    assert_unavailable(attester.evidence(&[1; 64]), "another request", "aesmd");
    kernel.join().unwrap();
}

#[test]
fn gramine_without_dcap_names_the_manifest_option() {
    let root = tempdir().unwrap();
    assert_unavailable(Gramine::open(root.path()), "attestation_type", "remote_attestation");
    for scheme in ["none", "epid"] {
        fs::write(root.path().join("attestation_type"), scheme).unwrap();
        assert_unavailable(Gramine::open(root.path()), scheme, "remote_attestation");
    }
}

#[test]
fn configfs_gives_tdx_quotes_and_snp_reports() {
    let evidence = ask_tsm("tdx_guest", 1, tdx_quote).unwrap();
    let made = Attested { evidence, ..IntelHost::tdx(4).attest() };
    assert_eq!(made.strictly(&allowing([tdx_enclave()])).unwrap().report_data, [2; 64]);
    let report = ask_tsm("sev_guest", 1, snp_report).unwrap();
    assert_eq!(report.label().unwrap().report_data, [2; 64]);
}

#[test]
fn configfs_notices_another_writer() {
    assert_eq!(ask_tsm("tdx_guest", 2, tdx_quote).unwrap_err().code, Code::Conflict);
}

#[test]
fn configfs_with_a_wrong_provider_or_answer_is_an_error() {
    assert_unavailable(ask_tsm("arm_cca_guest", 1, tdx_quote), "arm_cca_guest", "SEV-SNP");
    assert_unavailable(ask_tsm("sev_guest", 1, tdx_quote), "another request", "SEV-SNP");
    assert_unavailable(
        ask_tsm("tdx_guest", 1, |_| Evidence(vec![])),
        "unusable",
        "quote generation",
    );
}

#[test]
fn an_ordinary_machine_is_told_what_it_lacks_and_keeps_no_entry() {
    let root = tempdir().unwrap();
    assert_unavailable(ConfigfsTsm::open(&root.path().join("absent")), "cannot create", "6.7");
    assert_unavailable(ConfigfsTsm::open(root.path()), "provider", "6.7");
    assert_eq!(fs::read_dir(&root).unwrap().count(), 0);
}
