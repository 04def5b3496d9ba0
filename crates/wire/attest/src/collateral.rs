//! What the vendors publish about a platform. All of it is untrusted until verified.

use std::{ops::Range, time::Duration};

use priviot_error::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use x509_cert::{
    Certificate,
    certificate::Rfc5280,
    crl::CertificateList,
    der::{DateTime, Decode},
};

use crate::{Bytes, refusal::printable};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Collateral {
    pub intel: Option<IntelCollateral>,
    /// AMD's VCEK, ASK and ARK, as DER, in any order.
    pub certificates: Vec<Bytes>,
    /// AMD's, as DER.
    pub revocation_lists: Vec<Bytes>,
}

/// The JSON that dcap-qvl reads and writes. Its own type skips an absent field, which binary
/// formats cannot read back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IntelCollateral {
    pub pck_crl_issuer_chain: String,
    pub root_ca_crl: Bytes,
    pub pck_crl: Bytes,
    pub tcb_info_issuer_chain: String,
    pub tcb_info: String,
    pub tcb_info_signature: Bytes,
    pub qe_identity_issuer_chain: String,
    pub qe_identity: String,
    pub qe_identity_signature: Bytes,
    /// For a quote that does not carry its own chain.
    pub pck_certificate_chain: Option<String>,
}

impl Collateral {
    /// Real collateral has under 30 KiB.
    pub const BYTES_MAX: usize = 1 << 20;
    /// Certificates and revocation lists together. Real collateral has four.
    pub const ITEMS_MAX: usize = 64;

    /// Sorts files by their content: dcap-qvl's JSON, this type's JSON, and certificates and
    /// revocation lists as PEM or DER.
    pub fn from_files(files: &[Vec<u8>]) -> Result<Self> {
        let mut collateral = Self::default();
        for (index, file) in files.iter().enumerate() {
            if file.len() > Self::BYTES_MAX {
                return Err(too_large());
            }
            collateral.add_file(file).map_err(|problem| {
                Code::BadInput.error(
                    format!("collateral file {} {}", index + 1, printable(&problem)),
                    "for SGX and TDX give one JSON file in dcap-qvl's format; for SEV-SNP give \
                     the VCEK, AMD's chain and its revocation list, as PEM or DER",
                )
            })?;
            if !collateral.is_within_limits() {
                return Err(too_large());
            }
        }
        Ok(collateral)
    }

    pub(crate) fn is_within_limits(&self) -> bool {
        let items = || self.certificates.iter().chain(&self.revocation_lists);
        let intel_bytes = self.intel.as_ref().map_or(0, IntelCollateral::byte_count);
        items().count() <= Self::ITEMS_MAX
            && intel_bytes + items().map(|item| item.len()).sum::<usize>() <= Self::BYTES_MAX
    }

    /// When the newest part says that it was issued. Nothing has verified that.
    pub(crate) fn issued_unix(&self) -> Option<u64> {
        self.periods().flatten().map(|period| period.start.as_secs()).max()
    }

    /// The earliest end that any part claims, or `None` if one has no readable end.
    pub fn next_update_unix(&self) -> Option<u64> {
        // `None` sorts first.
        self.periods().map(|period| Some(period?.end.as_secs())).min()?
    }

    /// When each part says that it is valid, in Unix time.
    fn periods(&self) -> impl Iterator<Item = Option<Range<Duration>>> {
        let intel = || self.intel.iter();
        let lists = intel().flat_map(|intel| [&intel.root_ca_crl, &intel.pck_crl]);
        let lists = lists.chain(&self.revocation_lists).map(|der| {
            let list = CertificateList::<Rfc5280>::from_der(der).ok()?.tbs_cert_list;
            Some(list.this_update.to_unix_duration()..list.next_update?.to_unix_duration())
        });
        let certificates = self.certificates.iter().map(|der| {
            let certificate = Certificate::from_der(der).ok()?;
            let validity = certificate.tbs_certificate().validity();
            Some(validity.not_before.to_unix_duration()..validity.not_after.to_unix_duration())
        });
        let documents = intel().flat_map(|intel| [&intel.tcb_info, &intel.qe_identity]);
        let documents = documents.map(|json| {
            let document: serde_json::Value = serde_json::from_str(json).ok()?;
            let date =
                |key: &str| Some(document[key].as_str()?.parse::<DateTime>().ok()?.unix_duration());
            Some(date("issueDate")?..date("nextUpdate")?)
        });
        lists.chain(certificates).chain(documents)
    }

    fn add_file(&mut self, file: &[u8]) -> Result<(), String> {
        let text = priviot_text::decode(file);
        let text = text.trim_start().as_bytes();
        if text.starts_with(b"{") {
            return self.add_json(text);
        }
        if self.add_der(file).is_ok() {
            return Ok(());
        }
        let blocks = pem::parse_many(text).map_err(|error| format!("is damaged PEM: {error}"))?;
        if blocks.is_empty() {
            return Err("is not JSON, PEM, a certificate or a revocation list".into());
        }
        blocks.iter().try_for_each(|block| self.add_der(block.contents()))
    }

    fn add_json(&mut self, json: &[u8]) -> Result<(), String> {
        let other = serde_json::from_slice::<Self>(json)
            .or_else(|_| {
                let intel = Some(serde_json::from_slice(json)?);
                Ok(Self { intel, ..Self::default() })
            })
            .map_err(|error: serde_json::Error| format!("is not collateral: {error}"))?;
        if let Some(intel) = other.intel {
            if self.intel.as_ref().is_some_and(|earlier| *earlier != intel) {
                return Err("is a second, different set of Intel collateral".into());
            }
            self.intel = Some(intel);
        }
        other.certificates.iter().chain(&other.revocation_lists).try_for_each(|d| self.add_der(d))
    }

    fn add_der(&mut self, der: &[u8]) -> Result<(), String> {
        let list = if Certificate::from_der(der).is_ok() {
            &mut self.certificates
        } else if CertificateList::<Rfc5280>::from_der(der).is_ok() {
            &mut self.revocation_lists
        } else {
            return Err("holds something that is no certificate or revocation list".into());
        };
        if !list.iter().any(|known| known.0 == der) {
            list.push(der.into());
        }
        Ok(())
    }
}

impl IntelCollateral {
    fn byte_count(&self) -> usize {
        self.pck_crl_issuer_chain.len()
            + self.root_ca_crl.len()
            + self.pck_crl.len()
            + self.tcb_info_issuer_chain.len()
            + self.tcb_info.len()
            + self.tcb_info_signature.len()
            + self.qe_identity_issuer_chain.len()
            + self.qe_identity.len()
            + self.qe_identity_signature.len()
            + self.pck_certificate_chain.as_ref().map_or(0, String::len)
    }
}

impl From<IntelCollateral> for dcap_qvl::QuoteCollateralV3 {
    fn from(intel: IntelCollateral) -> Self {
        Self {
            pck_crl_issuer_chain: intel.pck_crl_issuer_chain,
            root_ca_crl: intel.root_ca_crl.0,
            pck_crl: intel.pck_crl.0,
            tcb_info_issuer_chain: intel.tcb_info_issuer_chain,
            tcb_info: intel.tcb_info,
            tcb_info_signature: intel.tcb_info_signature.0,
            qe_identity_issuer_chain: intel.qe_identity_issuer_chain,
            qe_identity: intel.qe_identity,
            qe_identity_signature: intel.qe_identity_signature.0,
            pck_certificate_chain: intel.pck_certificate_chain,
        }
    }
}

pub(crate) fn too_large() -> Error {
    Code::Limit.error(
        format!(
            "the collateral exceeds {} bytes, or {} certificates and revocation lists",
            Collateral::BYTES_MAX,
            Collateral::ITEMS_MAX
        ),
        "give only the collateral of the platform that made the evidence",
    )
}
