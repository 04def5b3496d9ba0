use priviot_error::Code;

use super::{amd_pki::AmdHost, intel_pki::IntelHost, x509::pem_chain};
use crate::*;

fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap()
}

#[test]
fn files_are_sorted_by_content_and_repeats_are_dropped() {
    let mut expected = AmdHost::new(AmdProduct::Milan, 3).attest().collateral;
    expected.intel = simulator_collateral().intel;
    let [vcek, ask, ark] = &expected.certificates[..] else { panic!("three certificates") };
    let list = &expected.revocation_lists[0];
    let peers = dcap_qvl::QuoteCollateralV3::from(expected.intel.clone().unwrap());
    let files = [
        list.to_vec(),
        vcek.to_vec(),
        ["\u{feff}\n".into(), json(&peers)].concat(),
        format!("AMD's chain\r\n{}", pem_chain(&[ask, ark, vcek]).replace('\n', "\r\n")).into(),
        pem::encode(&pem::Pem::new("X509 CRL", list.to_vec())).into(),
    ];
    assert_eq!(Collateral::from_files(&files).unwrap(), expected);
    assert_eq!(Collateral::from_files(&[json(&expected)]).unwrap(), expected);
    assert_eq!(Collateral::from_files(&[]).unwrap(), Collateral::default());
}

#[test]
fn a_bad_file_is_named_by_its_position() {
    let good = json(&simulator_collateral());
    for (bad, fault) in [
        (vec![], "is not JSON, PEM"),
        (vec![0x30, 0x82, 0xff], "is not JSON, PEM"),
        (b"{}".to_vec(), "missing field"),
        (good[..99].to_vec(), "is not collateral"),
        (pem_chain(&[b"no DER"]).into(), "no certificate"),
        (pem_chain(&[b"no DER"]).replace("bm8", "!!!").into(), "damaged PEM"),
        (json(&IntelHost::tdx(4).attest().collateral.intel), "second, different"),
    ] {
        let error = Collateral::from_files(&[good.clone(), bad]).unwrap_err();
        assert_eq!(error.code, Code::BadInput);
        assert!(error.cause.contains("file 2") && error.cause.contains(fault), "{error:?}");
    }
}

#[test]
fn too_many_bytes_or_certificates_hit_the_limit() {
    let root = simulator::TEST_ROOT;
    let variants =
        (0..=Collateral::ITEMS_MAX as u8).map(|n| [&root[..root.len() - 1], &[n]].concat());
    for files in [variants.collect(), vec![vec![b' '; Collateral::BYTES_MAX + 1]]] {
        assert_eq!(Collateral::from_files(&files).unwrap_err().code, Code::Limit);
    }
}
