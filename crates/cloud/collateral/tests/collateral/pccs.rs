use std::{collections::HashMap, fs, sync::Arc, thread};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use priviot_attest::*;
use priviot_collateral::*;
use priviot_error::Code;
use priviot_testdata::{needs_data, reference};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};

use crate::{
    NOW, assert_unavailable, fetcher,
    mock::{Answer, Mock},
};

/// The routes of Intel's PCCS, version 4.
fn routes(intel: &IntelCollateral, tee: &str, fmspc: &str, ca: &str) -> HashMap<String, Answer> {
    let escaped = |chain| utf8_percent_encode(chain, NON_ALPHANUMERIC);
    let signed = |name, text, signature| {
        Answer::ok(format!(r#"{{"{name}":{text},"signature":"{signature}"}}"#))
    };
    HashMap::from([
        (
            format!("/{tee}/certification/v4/tcb?fmspc={fmspc}"),
            signed("tcbInfo", &intel.tcb_info, &intel.tcb_info_signature)
                .with("TCB-Info-Issuer-Chain", escaped(&intel.tcb_info_issuer_chain)),
        ),
        (
            format!("/{tee}/certification/v4/qe/identity"),
            signed("enclaveIdentity", &intel.qe_identity, &intel.qe_identity_signature).with(
                "SGX-Enclave-Identity-Issuer-Chain",
                escaped(&intel.qe_identity_issuer_chain),
            ),
        ),
        (
            format!("/sgx/certification/v4/pckcrl?ca={ca}&encoding=der"),
            Answer::ok(&*intel.pck_crl)
                .with("SGX-PCK-CRL-Issuer-Chain", escaped(&intel.pck_crl_issuer_chain)),
        ),
        ("/sgx/certification/v4/rootcacrl".into(), Answer::ok(intel.root_ca_crl.to_string())),
    ])
}

fn simulator_routes() -> HashMap<String, Answer> {
    routes(&simulator_collateral().intel.unwrap(), "sgx", "000000000000", "processor")
}

/// Moves the TCB info's next update, at the cost of its signature.
fn expire_at(pccs: &Mock, unix: u64) {
    let date = jiff::Timestamp::from_second(unix as i64).unwrap();
    let dates = format!(r#""issueDate":"2020-01-01T00:00:00Z","nextUpdate":"{date}""#);
    let body = format!(r#"{{"tcbInfo":{{{dates}}},"signature":"00"}}"#);
    pccs.change("/tcb", |answer| answer.body = body.into());
}

fn endpoints(pccs: &Mock) -> Endpoints {
    Endpoints { pccs_url: Some(pccs.url.clone()), ..Endpoints::default() }
}

fn quote() -> Evidence {
    InsecureSimulator::default().evidence(&[0; 64]).unwrap()
}

#[test]
fn fetched_collateral_verifies_and_is_fetched_once_across_threads_and_restarts() {
    let pccs = Mock::start(simulator_routes(), None);
    let (first, cache) = fetcher(&endpoints(&pccs));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(first.collateral(&quote(), NOW), Ok(simulator_collateral())));
        }
    });
    let pccs_url = Some(format!("{}/sgx/certification/v4/", pccs.url));
    let restarted =
        Fetcher::new(&Endpoints { pccs_url, ..Endpoints::default() }, cache.path()).unwrap();
    let collateral = restarted.collateral(&quote(), NOW).unwrap();
    assert!(verify_insecure_simulator(&quote(), &collateral, NOW).is_ok());
    assert_eq!(pccs.requests(), 4);
}

#[needs_data]
#[test]
fn intels_own_collateral_passes_through_with_its_signatures_whole() {
    let folder = reference("attestation");
    for (stem, ca, now) in [
        ("sgx/sgx_quote", "processor", 1750334171),
        ("tdx/tdx_quote", "platform", 1750332747),
        ("tdx/tdx_quote_td15ex", "platform", 1791422906),
    ] {
        let evidence = read_evidence(&folder.join(format!("{stem}.bin"))).unwrap();
        let recorded = read_collateral(&[folder.join(format!("{stem}_collateral.json"))]).unwrap();
        let intel = IntelCollateral { pck_certificate_chain: None, ..recorded.intel.unwrap() };
        let info: serde_json::Value = serde_json::from_str(&intel.tcb_info).unwrap();
        let fmspc = info["fmspc"].as_str().unwrap().to_uppercase();
        let pccs = Mock::start(routes(&intel, &stem[..3], &fmspc, ca), None);
        let fetched = {
            let (fetcher, _cache) = fetcher(&endpoints(&pccs));
            fetcher.collateral(&evidence, now).unwrap()
        };
        assert_eq!(fetched.intel, Some(intel));
        // The policy is consulted last, so this refusal means that all of Intel's checks passed.
        let refusal = verify_hardware(&evidence, &fetched, &Policy::default(), now).unwrap_err();
        assert!(refusal.cause.contains("measurement check"), "{refusal:?}");
    }
}

#[test]
fn the_cache_is_renewed_near_its_end_outlasts_an_outage_and_is_never_served_expired() {
    let pccs = Mock::start(simulator_routes(), None);
    let end = NOW + 86_400;
    let (fetcher, _cache) = fetcher(&endpoints(&pccs));
    expire_at(&pccs, end);
    let first = fetcher.collateral(&quote(), NOW).unwrap();
    assert_eq!(fetcher.collateral(&quote(), end - 3601).as_ref(), Ok(&first));
    assert_eq!(pccs.requests(), 4);

    pccs.state().once = Some(Answer::status(503));
    assert_eq!(fetcher.collateral(&quote(), end - 1), Ok(first));
    assert_eq!(pccs.requests(), 5);
    assert_unavailable(fetcher.collateral(&quote(), end), "expired");

    pccs.state().routes = simulator_routes();
    assert_eq!(fetcher.collateral(&quote(), end - 1), Ok(simulator_collateral()));
}

#[test]
fn a_damaged_cache_file_is_replaced_and_a_whole_one_is_a_collateral_file() {
    let pccs = Mock::start(simulator_routes(), None);
    let (fetcher, cache) = fetcher(&endpoints(&pccs));
    fetcher.collateral(&quote(), NOW).unwrap();
    let file = fs::read_dir(&cache).unwrap().next().unwrap().unwrap().path();
    fs::write(&file, "{\"intel\"").unwrap();
    assert_eq!(fetcher.collateral(&quote(), NOW), Ok(simulator_collateral()));
    assert_eq!(read_collateral(&[file]), Ok(simulator_collateral()));
}

#[test]
fn each_bad_answer_is_named_and_not_cached() {
    let elsewhere = Mock::start(HashMap::new(), None);
    let undated = r#"{"tcbInfo":{},"signature":"00"}"#;
    for (route, answer, cause) in [
        ("/tcb", Answer::status(404), "404"),
        ("/tcb", Answer::status(302).with("Location", &elsewhere.url), "302"),
        ("/tcb", Answer::status(429).with("Retry-After", 600), "429"),
        ("/tcb", Answer::ok("<html>"), "no signed tcbInfo"),
        ("/tcb", Answer::ok(undated), "no TCB-Info-Issuer-Chain header"),
        ("/tcb", Answer::ok(undated).with("SGX-TCB-Info-Issuer-Chain", "x"), "no date"),
        ("/identity", Answer::ok(r#"{"enclaveIdentity":{}}"#), "no signed enclaveIdentity"),
        ("/pckcrl", Answer::ok(vec![0; Collateral::BYTES_MAX + 1]), "no whole answer"),
        ("/rootcacrl", Answer::ok("3003020100"), "unreadable revocation list"),
    ] {
        let pccs = Mock::start(simulator_routes(), None);
        pccs.change(route, |old| *old = answer);
        let (fetcher, cache) = fetcher(&endpoints(&pccs));
        assert_unavailable(fetcher.collateral(&quote(), NOW), cause);
        assert_eq!(fs::read_dir(&cache).unwrap().count(), 0);
    }
    assert_eq!(elsewhere.requests(), 0);
}

#[test]
fn the_roots_list_can_come_from_its_own_address() {
    let pccs = Mock::start(simulator_routes(), None);
    pccs.change("/rootcacrl", |answer| answer.status = 404);
    let list = Answer::ok(simulator_collateral().intel.unwrap().root_ca_crl.0);
    pccs.state().routes.insert("/root.der".into(), list);
    let intel_root_crl_url = Some(format!("{}/root.der", pccs.url));
    let (fetcher, _cache) = fetcher(&Endpoints { intel_root_crl_url, ..endpoints(&pccs) });
    assert_eq!(fetcher.collateral(&quote(), NOW), Ok(simulator_collateral()));
}

#[test]
fn a_configured_proxy_is_asked_in_place_of_the_service() {
    let pccs = Mock::start(simulator_routes(), None);
    let proxy = Mock::start(HashMap::new(), None);
    let (fetcher, _cache) =
        fetcher(&Endpoints { proxy_url: Some(proxy.url.clone()), ..endpoints(&pccs) });
    assert_unavailable(fetcher.collateral(&quote(), NOW), "PCCS");
    assert_eq!((pccs.requests(), proxy.requests()), (0, 1));
}

#[test]
fn a_private_tls_certificate_needs_its_root_or_an_explicit_waiver() {
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    #[expect(deprecated, reason = "the workspace enables one provider, and this picks it")]
    let config = ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(vec![own.cert.der().clone()], key.into()).unwrap();
    let pccs = Mock::start(simulator_routes(), Some(Arc::new(config)));
    let fetch = |pccs_certificate| {
        let (fetcher, _cache) = fetcher(&Endpoints { pccs_certificate, ..endpoints(&pccs) });
        fetcher.collateral(&quote(), NOW)
    };
    assert_unavailable(fetch(PccsCertificate::Public), "invalid peer certificate");
    assert_unavailable(
        fetch(PccsCertificate::SignedBy(other.cert.pem().into())),
        "invalid peer certificate",
    );
    assert_eq!(fetch(PccsCertificate::SignedBy(own.cert.pem().into())), Ok(simulator_collateral()));
    assert_eq!(fetch(PccsCertificate::Unchecked), Ok(simulator_collateral()));
}

#[test]
fn a_missing_or_malformed_setting_is_named() {
    let (unconfigured, cache) = fetcher(&Endpoints::default());
    assert_unavailable(unconfigured.collateral(&quote(), NOW), "no Intel PCCS");
    let code = |endpoints| Fetcher::new(&endpoints, cache.path()).err().map(|error| error.code);
    for url in
        ["", "localhost:8081", "ftp://localhost", "http://localhost?a", "http://u:p@localhost"]
    {
        assert_eq!(
            code(Endpoints { pccs_url: Some(url.into()), ..Endpoints::default() }),
            Some(Code::Usage)
        );
    }
    let pccs_url = Some("https://localhost".into());
    let pccs_certificate = PccsCertificate::SignedBy(b"no PEM".into());
    assert_eq!(
        code(Endpoints { pccs_url, pccs_certificate, ..Endpoints::default() }),
        Some(Code::BadInput)
    );
}
