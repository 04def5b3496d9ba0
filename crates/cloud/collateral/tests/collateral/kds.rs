use std::collections::HashMap;

use priviot_attest::{Collateral, Evidence, simulator_collateral};
use priviot_collateral::Endpoints;
use rcgen::{CertificateParams, KeyPair};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair},
};
use sev::certs::snp::builtin::genoa;

use crate::{
    NOW, assert_unavailable, fetcher,
    mock::{Answer, Mock},
};

/// A key, and a certificate for it that ends in 2030.
struct Chip {
    key: EcdsaKeyPair,
    vcek: Vec<u8>,
}

impl Chip {
    fn new() -> Self {
        let pair = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
        let mut params = CertificateParams::default();
        params.not_after = rcgen::date_time_ymd(2030, 1, 1);
        let algorithm = &ECDSA_P384_SHA384_FIXED_SIGNING;
        let random = SystemRandom::new();
        let key = EcdsaKeyPair::from_pkcs8(algorithm, pair.serialized_der(), &random).unwrap();
        Self { key, vcek: params.self_signed(&pair).unwrap().der().to_vec() }
    }

    /// The TCB's bytes are 1 to 8.
    fn report(&self, version: u8, cpuid: [u8; 2]) -> Evidence {
        let mut report = vec![0; 0x4A0];
        report[0] = version;
        report[0x34] = 1;
        report[0x180..0x188].copy_from_slice(&[1, 2, 3, 4, 5, 6, 7, 8]);
        report[0x188..0x18A].copy_from_slice(&cpuid);
        report[0x1A0..0x1E0].fill(0xab);
        let signature = self.key.sign(&SystemRandom::new(), &report[..0x2A0]).unwrap();
        for (offset, scalar) in [0x2A0, 0x2E8].into_iter().zip(signature.as_ref().chunks(48)) {
            report[offset..][..48].copy_from_slice(scalar);
            report[offset..][..48].reverse();
        }
        Evidence(report)
    }

    /// The fetcher checks no issuer, so any chain and list will do.
    fn files(&self) -> [Vec<u8>; 3] {
        let list = simulator_collateral().intel.unwrap().root_ca_crl.0;
        [self.vcek.clone(), [genoa::ASK, b"\n", genoa::ARK].concat(), list]
    }

    fn kds(&self, product: &str) -> (Mock, Endpoints) {
        let base = format!("/vcek/v1/{product}");
        let paths = [vcek_path(product), format!("{base}/cert_chain"), format!("{base}/crl")];
        let routes: HashMap<_, _> = paths.into_iter().zip(self.files().map(Answer::ok)).collect();
        let kds = Mock::start(routes, None);
        let endpoints = Endpoints { kds_url: Some(kds.url.clone()), ..Endpoints::default() };
        (kds, endpoints)
    }
}

fn vcek_path(product: &str) -> String {
    let (id_bytes, query) = match product {
        "Turin" => (8, "fmcSPL=1&blSPL=2&teeSPL=3&snpSPL=4&ucodeSPL=8"),
        _ => (64, "blSPL=1&teeSPL=2&snpSPL=7&ucodeSPL=8"),
    };
    format!("/vcek/v1/{product}/{}?{query}", "ab".repeat(id_bytes))
}

#[test]
fn each_generation_is_asked_for_in_its_own_terms_and_cached_until_a_part_ends() {
    for (product, cpuid) in [("Milan", [0x19, 1]), ("Genoa", [0x19, 0xA0]), ("Turin", [0x1A, 2])] {
        let chip = Chip::new();
        let (kds, endpoints) = chip.kds(product);
        let (fetcher, _cache) = fetcher(&endpoints);
        for _ in 0..2 {
            let fetched = fetcher.collateral(&chip.report(3, cpuid), NOW);
            assert_eq!(fetched, Collateral::from_files(&chip.files()));
        }
        assert_eq!(kds.requests(), 3);
        assert_unavailable(fetcher.collateral(&chip.report(3, cpuid), 1_900_000_000), "expired");
    }
}

#[test]
fn a_firmware_update_does_not_get_the_old_vcek() {
    let chip = Chip::new();
    let (_kds, endpoints) = chip.kds("Milan");
    let (fetcher, _cache) = fetcher(&endpoints);
    let mut report = chip.report(3, [0x19, 1]);
    fetcher.collateral(&report, NOW).unwrap();
    report.0[0x187] = 9;
    assert_unavailable(fetcher.collateral(&report, NOW), "ucodeSPL=9");
}

#[test]
fn a_version_2_report_finds_its_generation_by_the_key_that_signed_it() {
    for from_milan in [Answer::status(404), Answer::ok(Chip::new().vcek)] {
        let chip = Chip::new();
        let (kds, endpoints) = chip.kds("Genoa");
        kds.state().routes.insert(vcek_path("Milan"), from_milan);
        let (fetcher, _cache) = fetcher(&endpoints);
        let fetched = fetcher.collateral(&chip.report(2, [0, 0]), NOW);
        assert_eq!(fetched, Collateral::from_files(&chip.files()));
    }
}

#[test]
fn a_throttled_request_is_made_again_once() {
    let throttled = Answer::status(429).with("Retry-After", 0);
    let chip = Chip::new();
    let (kds, endpoints) = chip.kds("Milan");
    kds.state().once = Some(throttled.clone());
    kds.change("/crl", |answer| *answer = throttled);
    let (fetcher, _cache) = fetcher(&endpoints);
    assert_unavailable(fetcher.collateral(&chip.report(3, [0x19, 1]), NOW), "429");
    assert_eq!(kds.requests(), 5);
}

#[test]
fn each_bad_answer_is_named() {
    let chip = Chip::new();
    let report = chip.report(3, [0x19, 1]);
    for (route, body, cause) in [
        ("blSPL", Chip::new().vcek, "no Milan key"),
        ("cert_chain", genoa::ARK.to_vec(), "unreadable chain"),
        ("/crl", b"<html>".to_vec(), "revocation list"),
    ] {
        let (kds, endpoints) = chip.kds("Milan");
        kds.change(route, |answer| answer.body = body);
        assert_unavailable(fetcher(&endpoints).0.collateral(&report, NOW), cause);
    }
    assert_unavailable(fetcher(&Endpoints::default()).0.collateral(&report, NOW), "no AMD KDS");
}
