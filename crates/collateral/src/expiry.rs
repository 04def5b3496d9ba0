//! When collateral stops being valid, by its own unverified word.

use jiff::Timestamp;
use priviot_attest::Collateral;
use serde::Deserialize;
use x509_cert::{Certificate, certificate::Rfc5280, crl::CertificateList, der::Decode};

/// The earliest end of any part, or `None` if one has no readable end.
pub(crate) fn next_update_unix(collateral: &Collateral) -> Option<u64> {
    let intel = || collateral.intel.iter();
    let lists = intel().flat_map(|intel| [&intel.root_ca_crl, &intel.pck_crl]);
    let lists = lists.chain(&collateral.revocation_lists).map(|der| list_end(der));
    let documents = intel().flat_map(|intel| [&intel.tcb_info, &intel.qe_identity]);
    let certificates = collateral.certificates.iter().map(|der| certificate_end(der));
    // `None` sorts first, so one unreadable part makes the whole unreadable.
    lists.chain(documents.map(|json| document_end(json))).chain(certificates).min()?
}

fn list_end(der: &[u8]) -> Option<u64> {
    let list = CertificateList::<Rfc5280>::from_der(der).ok()?;
    Some(list.tbs_cert_list.next_update?.to_unix_duration().as_secs())
}

fn certificate_end(der: &[u8]) -> Option<u64> {
    let certificate = Certificate::from_der(der).ok()?;
    Some(certificate.tbs_certificate().validity().not_after.to_unix_duration().as_secs())
}

fn document_end(json: &str) -> Option<u64> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Document {
        next_update: Timestamp,
    }
    serde_json::from_str::<Document>(json).ok()?.next_update.as_second().try_into().ok()
}
