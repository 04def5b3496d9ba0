//! What a measurement on the command line does and does not vouch for.

use crate::support::{User, plane};

#[test]
fn a_receipt_from_no_enclave_meets_no_measurement() {
    let user = User::new();
    user.import("s", &plane(10, 1), "");
    for (engine, place) in [("local", "own machine"), ("insecure-simulator", "simulator")] {
        user.ok(&format!("stats s --engine {engine} --receipt {engine}.json"));
        user.ok(&format!("receipt verify {engine}.json"));
        for measurement in ["ab".repeat(32), hex::encode(priviot_attest::SIMULATOR_MEASUREMENT)] {
            user.fails(
                &format!("receipt verify {engine}.json --measurement {measurement}"),
                3,
                place,
            );
        }
    }
}

#[test]
fn a_bare_snp_measurement_is_pinned_only_on_the_owners_word() {
    let user = User::new();
    let allow = format!("trust allow snp {}", "ab".repeat(48));
    user.fails(&allow, 3, "only the firmware");
    user.ok(&format!("{allow} --skip-check kernel"));
    assert_eq!(user.json("trust show")["enclaves"][0]["skips_kernel_check"], true);
}
