//! A stand-in for Intel's PKI and quoting enclave, with every key derived from its role's name.

use dcap_qvl::INTEL_QE_VENDOR_ID;
use p256::ecdsa::{Signature, SigningKey, signature::Signer};
use rcgen::{CustomExtension, Issuer, PublicKeyData, SignatureAlgorithm};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use x509_cert::der::{
    Encode, Tag,
    asn1::{Any, ObjectIdentifier},
};

use super::x509::{certificate, pem_chain, revocation_list};
use crate::{
    Bytes, Collateral, Evidence, IntelCollateral, SIMULATOR_MEASUREMENT, simulator::public_secret,
};

pub const PPID: [u8; 16] = *b"simulated host 1";
pub const MRTD: [u8; 48] = [0xd0; 48];
pub const RTMRS: [[u8; 48]; 4] = [[0xa0; 48], [0xa1; 48], [0xa2; 48], [0xa3; 48]];
pub const PCK_CA_SERIAL: u64 = 2;
pub const TCB_SIGNER_SERIAL: u64 = 3;
pub const PCK_SERIAL: u64 = 4;
const QE_MRSIGNER: [u8; 32] = [0x51; 32];

/// The default is the simulator's platform. Tests change one field at a time.
#[derive(Clone)]
pub struct IntelHost {
    /// 3 is SGX; 4 and 5 are TDX.
    pub quote_version: u16,
    pub root_role: &'static str,
    /// The first eight bytes of the enclave's or trust domain's attributes.
    pub attributes: u64,
    pub report_data: [u8; 64],
    pub qe_mrsigner: [u8; 32],
    pub tcb_status: &'static str,
    pub tcb_fmspc: &'static str,
    pub tcb_pce_svn: u16,
    pub tcb_info_end_year: i32,
    pub qe_identity_end_year: i32,
    pub list_end_year: i32,
    pub pck_end_year: i32,
    pub revoked: Vec<u64>,
}

impl Default for IntelHost {
    fn default() -> Self {
        Self {
            quote_version: 3,
            root_role: "root",
            attributes: 0b101,
            report_data: [0; 64],
            qe_mrsigner: QE_MRSIGNER,
            tcb_status: "UpToDate",
            tcb_fmspc: "000000000000",
            tcb_pce_svn: 1,
            tcb_info_end_year: 9999,
            qe_identity_end_year: 9999,
            list_end_year: 9999,
            pck_end_year: 9999,
            revoked: Vec::new(),
        }
    }
}

pub struct Attested {
    pub root: Vec<u8>,
    pub evidence: Evidence,
    pub collateral: Collateral,
}

impl IntelHost {
    pub fn tdx(quote_version: u16) -> Self {
        const SEPT_VE_DISABLE: u64 = 1 << 28;
        Self { quote_version, attributes: SEPT_VE_DISABLE, ..Self::default() }
    }

    pub fn attest(&self) -> Attested {
        let [root_key, ca_key, tcb_key, pck_key] =
            [self.root_role, "PCK CA", "TCB signing", "PCK"].map(Key::of);
        let named = |role: &str, serial, is_ca| {
            certificate(&format!("priviot INSECURE test {role}"), serial, is_ca, 9999)
        };
        let root_params = named("root", 1, true);
        let ca_params = named("PCK Processor CA", PCK_CA_SERIAL, true);
        let by_root = Issuer::from_params(&root_params, &root_key);
        let by_ca = Issuer::from_params(&ca_params, &ca_key);
        let mut pck_params = named("PCK", PCK_SERIAL, false);
        pck_params.not_after = rcgen::date_time_ymd(self.pck_end_year, 1, 1);
        pck_params.custom_extensions.push(sgx_extension());

        let root = root_params.self_signed(&root_key).unwrap();
        let ca = ca_params.signed_by(&ca_key, &by_root).unwrap();
        let pck = pck_params.signed_by(&pck_key, &by_ca).unwrap();
        let tcb = named("TCB signing", TCB_SIGNER_SERIAL, false);
        let tcb_chain = pem_chain(&[tcb.signed_by(&tcb_key, &by_root).unwrap().der(), root.der()]);

        let tcb_info = self.tcb_info().to_string();
        let qe_identity = self.qe_identity().to_string();
        let intel = IntelCollateral {
            pck_crl_issuer_chain: pem_chain(&[ca.der(), root.der()]),
            root_ca_crl: revocation_list(&by_root, &self.revoked, self.list_end_year),
            pck_crl: revocation_list(&by_ca, &self.revoked, self.list_end_year),
            tcb_info_issuer_chain: tcb_chain.clone(),
            tcb_info_signature: Bytes(tcb_key.sign_fixed(tcb_info.as_bytes())),
            tcb_info,
            qe_identity_issuer_chain: tcb_chain,
            qe_identity_signature: Bytes(tcb_key.sign_fixed(qe_identity.as_bytes())),
            qe_identity,
            pck_certificate_chain: None,
        };
        Attested {
            root: root.der().to_vec(),
            evidence: self.quote(&pck_key, &pem_chain(&[pck.der(), ca.der(), root.der()])),
            collateral: Collateral { intel: Some(intel), ..Collateral::default() },
        }
    }

    fn is_tdx(&self) -> bool {
        self.quote_version > 3
    }

    fn quote(&self, pck_key: &Key, pck_chain: &str) -> Evidence {
        let attestation_key = Key::of("attestation");
        let point = &attestation_key.point[1..];
        let qe_authentication = [0x0a; 32];
        let binding = digest(&SHA256, &[point, &qe_authentication].concat());
        let qe_report =
            laid_out(384, &[(128, &self.qe_mrsigner), (258, &[1]), (320, binding.as_ref())]);
        let mut certification = [
            &qe_report[..],
            &pck_key.sign_fixed(&qe_report),
            &32u16.to_le_bytes(),
            &qe_authentication,
            &typed(5, pck_chain.as_bytes()),
        ]
        .concat();
        if self.is_tdx() {
            certification = typed(6, &certification);
        }
        let signed = [self.header(), self.body()].concat();
        let proof = [&attestation_key.sign_fixed(&signed), point, &certification].concat();
        Evidence([&signed[..], &(proof.len() as u32).to_le_bytes(), &proof].concat())
    }

    fn header(&self) -> Vec<u8> {
        let version = self.quote_version.to_le_bytes();
        let tee = if self.is_tdx() { 0x81 } else { 0 };
        laid_out(48, &[(0, &version), (2, &[2]), (4, &[tee]), (12, &INTEL_QE_VENDOR_ID)])
    }

    fn body(&self) -> Vec<u8> {
        let attributes = &self.attributes.to_le_bytes();
        let data = &self.report_data;
        let rtmrs = RTMRS.as_flattened();
        let domain = |length| {
            laid_out(length, &[(120, attributes), (136, &MRTD), (328, rtmrs), (520, data)])
        };
        match self.quote_version {
            3 => laid_out(384, &[(48, attributes), (64, &SIMULATOR_MEASUREMENT), (320, data)]),
            4 => domain(584),
            _ => typed(3, &domain(648)),
        }
    }

    fn tcb_info(&self) -> Value {
        let components = vec![json!({"svn": 0}); 16];
        let advisories = if self.tcb_status == "UpToDate" { vec![] } else { vec!["TEST-SA-1"] };
        let mut info = json!({
            "id": "SGX", "version": 3, "issueDate": new_year(1970),
            "nextUpdate": new_year(self.tcb_info_end_year), "fmspc": self.tcb_fmspc,
            "pceId": "0000", "tcbType": 0, "tcbEvaluationDataNumber": 1,
            "tcbLevels": [{
                "tcb": {"sgxtcbcomponents": components, "pcesvn": self.tcb_pce_svn},
                "tcbDate": new_year(1970), "tcbStatus": self.tcb_status, "advisoryIDs": advisories,
            }],
        });
        if self.is_tdx() {
            info["id"] = json!("TDX");
            info["tcbLevels"][0]["tcb"]["tdxtcbcomponents"] = json!(components);
            info["tdxModule"] = json!({
                "mrsigner": "00".repeat(48), "attributes": "00".repeat(8),
                "attributesMask": "FF".repeat(8),
            });
        }
        info
    }

    fn qe_identity(&self) -> Value {
        json!({
            "id": if self.is_tdx() { "TD_QE" } else { "QE" }, "version": 2,
            "issueDate": new_year(1970), "nextUpdate": new_year(self.qe_identity_end_year),
            "tcbEvaluationDataNumber": 1, "miscselect": "00000000", "miscselectMask": "FFFFFFFF",
            "attributes": "00".repeat(16), "attributesMask": "FF".repeat(16),
            "mrsigner": hex::encode(QE_MRSIGNER), "isvprodid": 0,
            "tcbLevels": [
                {"tcb": {"isvsvn": 1}, "tcbDate": new_year(1970), "tcbStatus": "UpToDate"},
            ],
        })
    }
}

/// Zeros, with each field at its offset.
pub fn laid_out(length: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; length];
    for (offset, field) in fields {
        bytes[*offset..][..field.len()].copy_from_slice(field);
    }
    bytes
}

fn typed(kind: u16, body: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &(body.len() as u32).to_le_bytes(), body].concat()
}

fn new_year(year: i32) -> String {
    format!("{year}-01-01T00:00:00Z")
}

fn sgx_extension() -> CustomExtension {
    let value = |tag, bytes: &[u8]| Any::new(tag, bytes).unwrap().to_der().unwrap();
    let entry = |arc: &str, tag, bytes: &[u8]| {
        let oid = ObjectIdentifier::new(&format!("1.2.840.113741.1.13.1.{arc}")).unwrap();
        value(Tag::Sequence, &[oid.to_der().unwrap(), value(tag, bytes)].concat())
    };
    let mut tcb: Vec<_> = (1..=16).map(|n| entry(&format!("2.{n}"), Tag::Integer, &[0])).collect();
    tcb.extend([entry("2.17", Tag::Integer, &[1]), entry("2.18", Tag::OctetString, &[0; 16])]);
    let entries = [
        entry("1", Tag::OctetString, &PPID),
        entry("2", Tag::Sequence, &tcb.concat()),
        entry("3", Tag::OctetString, &[0; 2]),
        entry("4", Tag::OctetString, &[0; 6]),
        entry("5", Tag::Enumerated, &[0]),
    ];
    let content = value(Tag::Sequence, &entries.concat());
    CustomExtension::from_oid_content(&[1, 2, 840, 113741, 1, 13, 1], content)
}

/// Signs by RFC 6979, so that the simulator's files come out the same each time.
struct Key {
    secret: SigningKey,
    point: Vec<u8>,
}

impl Key {
    fn of(role: &str) -> Self {
        let secret = SigningKey::from_slice(public_secret(role).as_ref()).unwrap();
        let point = secret.verifying_key().to_sec1_point(false).as_bytes().to_vec();
        Self { secret, point }
    }

    fn sign_fixed(&self, message: &[u8]) -> Vec<u8> {
        Signer::<Signature>::sign(&self.secret, message).to_vec()
    }
}

impl PublicKeyData for Key {
    fn der_bytes(&self) -> &[u8] {
        &self.point
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P256_SHA256
    }
}

impl rcgen::SigningKey for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        Ok(Signer::<Signature>::sign(&self.secret, message).to_der().as_bytes().to_vec())
    }
}
