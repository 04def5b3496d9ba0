//! Damaged evidence and collateral: always a refusal, never a panic.

use priviot_error::{Code, Result};
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};

use super::{
    NOW,
    amd_pki::{AmdHost, Reported},
    assert_refused,
    dcap::{allowing, sgx_enclave, tdx_enclave},
    intel_pki::{Attested, IntelHost},
    snp::policy_for,
};
use crate::*;

/// Flips a bit in every 16-bit word, the smallest field, up to the PEM chain. That chain is
/// checked as certificates, and so tolerates changes to its white space and its copy of the root.
pub fn assert_every_flip_is_refused(
    evidence: &Evidence,
    check: impl Fn(&Evidence) -> Result<Findings>,
) {
    check(evidence).unwrap();
    let bytes = &evidence.0;
    let chain = bytes.windows(10).position(|window| window == b"-----BEGIN");
    // The lengths and type tags around the signatures are framing, which nothing signs.
    let framing = match (chain, dcap_qvl::quote::Quote::parse(bytes)) {
        (Some(chain), Ok(quote)) => {
            let end = quote.signed_length();
            let inner = if quote.header.is_sgx() { 0..0 } else { end + 132..end + 138 };
            vec![end..end + 4, inner, chain - 6..chain]
        }
        _ => Vec::new(),
    };
    for offset in (0..chain.unwrap_or(bytes.len())).step_by(2) {
        let mut altered = evidence.clone();
        altered.0[offset] ^= 1 << (offset / 2 % 8);
        match check(&altered) {
            Err(error) => assert_eq!(error.code, Code::TrustRefused, "byte {offset}"),
            Ok(found) => {
                assert!(framing.iter().any(|range| range.contains(&offset)), "byte {offset}");
                assert_eq!(found, check(evidence).unwrap());
            }
        }
    }
}

fn intel_hosts() -> [Attested; 3] {
    [IntelHost::default(), IntelHost::tdx(4), IntelHost::tdx(5)].map(|host| host.attest())
}

fn amd_host() -> AmdHost {
    AmdHost::new(AmdProduct::Turin, 5)
}

#[test]
fn a_change_in_any_field_is_refused() {
    let policy = allowing([sgx_enclave(), tdx_enclave()]);
    for Attested { root, evidence, collateral } in intel_hosts() {
        assert_every_flip_is_refused(&evidence, |evidence| {
            let root = root.clone();
            let evidence = evidence.clone();
            let collateral = collateral.clone();
            Attested { root, evidence, collateral }.strictly(&policy)
        });
    }
    let made = amd_host().attest();
    assert_every_flip_is_refused(&made.evidence, |evidence| {
        Reported { evidence: evidence.clone(), ..made.clone() }.strictly(&policy_for(&amd_host()))
    });
}

#[test]
fn evidence_that_is_cut_short_or_too_long_is_refused() {
    let all =
        intel_hosts().map(|made| made.evidence).into_iter().chain([amd_host().attest().evidence]);
    for Evidence(mut bytes) in all {
        let whole = bytes.len();
        bytes.resize(Evidence::BYTES_MAX + 1, 0);
        for length in (0..whole).chain([bytes.len()]) {
            let evidence = Evidence(bytes[..length].to_vec());
            let outcome =
                verify_hardware(&evidence, &Collateral::default(), &Policy::default(), NOW);
            assert_refused(outcome, "format");
        }
    }
}

fn runner() -> proptest::test_runner::TestRunner {
    let config = Config { cases: 500, rng_seed: RngSeed::Fixed(4), ..Config::default() };
    proptest::test_runner::TestRunner::new(Config { failure_persistence: None, ..config })
}

#[test]
fn random_evidence_is_refused() {
    let openings = prop_oneof![
        Just(vec![]),
        (2..6u8).prop_map(|version| vec![version, 0, 0, 0]),
        (3..6u8, prop_oneof![Just(0), Just(0x81)])
            .prop_map(|(v, tee)| vec![v, 0, 2, 0, tee, 0, 0, 0]),
    ];
    let noise = prop::collection::vec(prop_oneof![Just(0), any::<u8>()], 1184..3000);
    let collateral = simulator_collateral();
    let property = |(opening, noise, report_sized): (Vec<u8>, Vec<u8>, bool)| {
        let mut evidence = Evidence([opening, noise].concat());
        evidence.0.truncate(if report_sized { 1184 } else { usize::MAX });
        let error = verify_insecure_simulator(&evidence, &collateral, NOW).unwrap_err();
        prop_assert_eq!(error.code, Code::TrustRefused);
        prop_assert!(evidence.platform().is_err() && !is_simulated(&evidence));
        Ok(())
    };
    runner().run(&(openings, noise, any::<bool>()), property).unwrap();
}

#[test]
fn damage_anywhere_in_evidence_or_collateral_never_changes_the_findings() {
    let intel = IntelHost::tdx(4).attest();
    let amd = amd_host().attest();
    let mut policy = policy_for(&amd_host());
    policy.allow(tdx_enclave(), None).unwrap();
    let check = |is_amd: bool, (evidence, collateral)| match is_amd {
        true => Reported { evidence, collateral, ..amd.clone() }.strictly(&policy),
        false => Attested { evidence, collateral, root: intel.root.clone() }.strictly(&policy),
    };
    let sent = [(&intel.evidence, &intel.collateral), (&amd.evidence, &amd.collateral)]
        .map(|pair| postcard::to_stdvec(&pair).unwrap());
    let property = |(is_amd, place, byte): (bool, Index, u8)| {
        let mut bytes = sent[usize::from(is_amd)].clone();
        let expected = check(is_amd, postcard::from_bytes(&bytes).unwrap()).unwrap();
        *place.get_mut(&mut bytes) = byte;
        match postcard::from_bytes(&bytes).map(|received| check(is_amd, received)) {
            Ok(Ok(found)) => prop_assert_eq!(found, expected),
            Ok(Err(error)) => prop_assert_eq!(error.code, Code::TrustRefused),
            Err(_) => {}
        }
        Ok(())
    };
    runner().run(&any::<(bool, Index, u8)>(), property).unwrap();
}
