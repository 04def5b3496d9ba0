//! Raw evidence, and what can be read from it before it is verified.

use std::{fmt, str::FromStr};

use dcap_qvl::quote::Quote;
use priviot_error::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::{IntelPlatform, SnpReport, dcap, refusal::refuse};

/// Where a job ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trust {
    Local,
    Simulated,
    Sgx,
    Tdx,
    Snp,
}

impl fmt::Display for Trust {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Local => "local",
            Self::Simulated => "simulated",
            Self::Sgx => "sgx",
            Self::Tdx => "tdx",
            Self::Snp => "snp",
        })
    }
}

impl FromStr for Trust {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Local, Self::Simulated, Self::Sgx, Self::Tdx, Self::Snp]
            .into_iter()
            .find(|trust| trust.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                Code::Usage.error(format!("{name:?} is no kind of enclave"), "use sgx, tdx or snp")
            })
    }
}

/// A DCAP quote or a SEV-SNP report, as the hardware gave it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Evidence(#[serde(with = "crate::bytes")] pub Vec<u8>);

/// The machine that evidence claims to come from: enough to ask its vendor for collateral.
#[derive(Clone, Debug)]
pub enum Platform {
    Intel(IntelPlatform),
    Amd(Box<SnpReport>),
}

pub(crate) enum Parsed {
    Dcap(Box<Quote>),
    Snp(Box<SnpReport>),
}

impl Evidence {
    /// Real quotes have about 5 KiB.
    pub const BYTES_MAX: usize = 64 << 10;

    /// The hardware whose format this has. Unverified: the simulator's quotes say `Sgx`.
    pub fn kind(&self) -> Result<Trust> {
        Ok(match self.parse()? {
            Parsed::Dcap(quote) if quote.report.is_sgx() => Trust::Sgx,
            Parsed::Dcap(_) => Trust::Tdx,
            Parsed::Snp(_) => Trust::Snp,
        })
    }

    /// Unverified.
    pub fn platform(&self) -> Result<Platform> {
        match self.parse()? {
            Parsed::Dcap(quote) => IntelPlatform::of(&quote).map(Platform::Intel),
            Parsed::Snp(report) => Ok(Platform::Amd(report)),
        }
    }

    pub(crate) fn unverified_report_data(&self) -> Result<[u8; 64]> {
        Ok(match self.parse()? {
            Parsed::Dcap(quote) => dcap::identify(&quote.report).1,
            Parsed::Snp(report) => report.report_data(),
        })
    }

    pub(crate) fn parse(&self) -> Result<Parsed> {
        if self.0.len() > Self::BYTES_MAX {
            return Err(malformed(format!("the evidence exceeds {} bytes", Self::BYTES_MAX)));
        }
        // A report opens with a 32-bit version; a quote with a 16-bit one and a non-zero key type.
        match self.0[..] {
            [_, 0, 0, 0, ..] => Ok(Parsed::Snp(Box::new(SnpReport::parse(&self.0)?))),
            _ => match Quote::parse(&self.0) {
                Ok(quote) => Ok(Parsed::Dcap(Box::new(quote))),
                Err(_) => Err(malformed("this is not a whole DCAP quote or SEV-SNP report")),
            },
        }
    }
}

pub(crate) fn malformed(detail: impl fmt::Display) -> Error {
    refuse(
        "format",
        detail,
        "give the raw bytes, not hex or base64, of an SGX quote (version 3), \
         a TDX quote (4 or 5) or a SEV-SNP report (2 to 5)",
    )
}
