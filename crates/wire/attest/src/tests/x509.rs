//! Certificates and revocation lists for both test PKIs. All start in 1970.

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, DistinguishedName,
    DnType, IsCa, Issuer, KeyIdMethod, KeyUsagePurpose, RevokedCertParams, SigningKey,
    date_time_ymd,
};

use crate::Bytes;

pub fn certificate(name: &str, serial: u64, is_ca: bool, end_year: i32) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.serial_number = Some(serial.into());
    params.key_identifier_method = KeyIdMethod::PreSpecified(serial.to_be_bytes().to_vec());
    params.not_before = date_time_ymd(1970, 1, 1);
    params.not_after = date_time_ymd(end_year, 1, 1);
    if is_ca {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    }
    params
}

pub fn revocation_list(issuer: &Issuer<impl SigningKey>, revoked: &[u64], end_year: i32) -> Bytes {
    let start = date_time_ymd(1970, 1, 1);
    let entry = |serial: &u64| RevokedCertParams {
        serial_number: (*serial).into(),
        revocation_time: start,
        reason_code: None,
        invalidity_date: None,
    };
    let params = CertificateRevocationListParams {
        this_update: start,
        next_update: date_time_ymd(end_year, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: revoked.iter().map(entry).collect(),
        key_identifier_method: KeyIdMethod::PreSpecified(vec![1]),
    };
    params.signed_by(issuer).unwrap().der()[..].into()
}

pub fn pem_chain(certificates: &[&[u8]]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let encode = |der: &&[u8]| pem::encode_config(&pem::Pem::new("CERTIFICATE", *der), config);
    certificates.iter().map(encode).collect()
}
