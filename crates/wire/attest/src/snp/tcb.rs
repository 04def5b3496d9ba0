//! AMD's processor generations and firmware versions.

use std::{fmt, str::FromStr};

use priviot_error::{Code, Error, Result};
use serde::{Deserialize, Serialize};

/// A generation with a root key of its own. Bergamo and Siena count as Genoa.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AmdProduct {
    Milan,
    Genoa,
    Turin,
}

/// As AMD spells it in certificates and addresses.
impl fmt::Display for AmdProduct {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl FromStr for AmdProduct {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Milan, Self::Genoa, Self::Turin]
            .into_iter()
            .find(|product| product.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let hint = "use milan, genoa (also for Bergamo and Siena) or turin";
                Code::Usage.error(format!("{name:?} is no AMD processor generation"), hint)
            })
    }
}

/// Security patch levels. They have no order as a whole: each is compared by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SnpTcb {
    pub bootloader: u8,
    pub tee: u8,
    pub snp: u8,
    pub microcode: u8,
    /// Zero before Turin.
    pub fmc: u8,
}

impl SnpTcb {
    pub(super) fn decode(bytes: [u8; 8], product: AmdProduct) -> Self {
        match (product, bytes) {
            (AmdProduct::Turin, [fmc, bootloader, tee, snp, .., microcode]) => {
                Self { bootloader, tee, snp, microcode, fmc }
            }
            (_, [bootloader, tee, .., snp, microcode]) => {
                Self { bootloader, tee, snp, microcode, fmc: 0 }
            }
        }
    }

    pub(crate) fn meets(self, minimum: Self) -> bool {
        self.lowest_of_each(minimum) == minimum
    }

    pub(super) fn lowest_of_each(self, other: Self) -> Self {
        Self {
            bootloader: self.bootloader.min(other.bootloader),
            tee: self.tee.min(other.tee),
            snp: self.snp.min(other.snp),
            microcode: self.microcode.min(other.microcode),
            fmc: self.fmc.min(other.fmc),
        }
    }
}

impl fmt::Display for SnpTcb {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bootloader, tee, snp, microcode, fmc } = self;
        write!(formatter, "bootloader={bootloader},tee={tee},snp={snp},microcode={microcode}")?;
        if *fmc > 0 {
            write!(formatter, ",fmc={fmc}")?;
        }
        Ok(())
    }
}

/// Reads what `Display` writes. A part that is left out is zero.
impl FromStr for SnpTcb {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut tcb = Self::default();
        let mut unset = vec![
            ("bootloader", &mut tcb.bootloader),
            ("tee", &mut tcb.tee),
            ("snp", &mut tcb.snp),
            ("microcode", &mut tcb.microcode),
            ("fmc", &mut tcb.fmc),
        ];
        for part in text.split(',') {
            let bad = || {
                Code::Usage.error(
                    format!("{part:?} is not a patch level, or repeats one"),
                    "write bootloader=N,tee=N,snp=N,microcode=N,fmc=N with each N from 0 to 255",
                )
            };
            let (name, level) = part.split_once('=').ok_or_else(bad)?;
            let index = unset.iter().position(|slot| slot.0 == name.trim()).ok_or_else(bad)?;
            *unset.swap_remove(index).1 = level.trim().parse().map_err(|_| bad())?;
        }
        Ok(tcb)
    }
}
