//! An enclave that another enclave has verified, as far as a policy judges it.

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{
    AmdProduct, Bytes, Enclave, Findings, Policy, SnpTcb, Verified,
    claims::{Claims, Firmware},
    gap::Purpose,
};

/// It proves nothing by itself, and is as good as whoever signed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    enclave: Enclave,
    tcb_status: String,
    platform: Bytes,
    amd: Option<(AmdProduct, SnpTcb)>,
}

impl Verified {
    pub fn profile(&self) -> Profile {
        let Findings {
            kind, measurement, rtmrs, tcb_status, platform, amd_product, snp_tcb, ..
        } = self.findings().clone();
        let enclave = Enclave { kind, measurement, rtmrs };
        Profile { enclave, tcb_status, platform, amd: amd_product.zip(snp_tcb) }
    }
}

impl Policy {
    /// Fails unless such an enclave would be given keys. Returns the warnings.
    pub fn admit(&self, profile: &Profile, now_unix: u64) -> Result<Vec<String>> {
        let Profile { enclave, tcb_status, platform, amd } = profile.clone();
        let firmware = match amd {
            Some((product, tcb)) => Firmware::Numbered { product, tcb },
            None => Firmware::Rated { status: tcb_status, advisories: Vec::new() },
        };
        let claims = Claims { enclave, report_data: [0; 64], platform, firmware, gaps: Vec::new() };
        Ok(self.judge(claims, Purpose::ReleaseKeys, now_unix)?.warnings)
    }
}
