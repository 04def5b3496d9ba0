//! All that a server sees and does. Nothing here takes a key.

use std::fmt;

use priviot_error::{Code, Error, Result};
use priviot_job::Digest;
use priviot_lattice::fv::Scheme;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{DEGREE, FIELDS_MAX, FORMAT, OWNERS_MAX, SCHEMES, authenticator, moments};

const MAGIC: &[u8] = b"priviot sum\0";

/// How many ciphertexts each prime takes.
pub const fn part_count(fields: usize) -> usize {
    (authenticator::FORMS + moments::value_count(fields)).div_ceil(DEGREE)
}

/// One for each owner and study. It links no two studies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ContributionId(pub(crate) [u8; 16]);

/// The part of a study that whoever adds must know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub owners_min: u32,
    /// The hash of what the analyst shows to close the study.
    pub(crate) closer: Digest,
    /// The hash of the rest of the study.
    pub(crate) rest: Digest,
}

/// One contribution, or the sum of several.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sum {
    pub(crate) terms: Terms,
    /// In order, and each only once.
    pub(crate) contributions: Vec<ContributionId>,
    /// Those of the first prime, then those of the next.
    pub(crate) ciphertexts: Vec<ByteBuf>,
}

impl ContributionId {
    pub(crate) fn new(study: Digest, owner: Digest) -> Self {
        let digest = Digest::of("priviot 1 contribution", &[&study.0, &owner.0]);
        Self(std::array::from_fn(|place| digest.0[place]))
    }
}

impl Terms {
    pub fn id(&self) -> Digest {
        Digest::of(
            "priviot 1 study",
            &[&self.owners_min.to_le_bytes(), &self.closer.0, &self.rest.0],
        )
    }

    pub(crate) fn closer(proof: Digest) -> Digest {
        Digest::of("priviot 1 study closer", &[&proof.0])
    }

    pub fn is_closed_by(&self, proof: Digest) -> bool {
        Self::closer(proof) == self.closer
    }
}

impl Sum {
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub fn contributions(&self) -> &[ContributionId] {
        &self.contributions
    }

    pub fn plus(mut self, other: &Self) -> Result<Self> {
        if self.terms != other.terms || self.ciphertexts.len() != other.ciphertexts.len() {
            return Err(Code::BadInput
                .error("the contributions are to different studies", "add those of one study"));
        }
        self.contributions.extend(&other.contributions);
        self.contributions.sort();
        self.check_contributions()?;
        for (own, (scheme, other)) in self.ciphertexts.iter_mut().zip(other.parts()) {
            let sum = scheme.add(&scheme.read_ciphertext(own)?, &scheme.read_ciphertext(other)?)?;
            *own = scheme.write_ciphertext(&sum).into();
        }
        Ok(self)
    }

    /// Fails while the sum would say too much about one owner.
    pub fn require_enough(&self) -> Result<()> {
        let count = self.contributions.len();
        let needed = self.terms.owners_min;
        if count >= needed as usize {
            return Ok(());
        }
        let cause = format!("the study has {count} of the {needed} contributions that it needs");
        Err(Code::NoResult.error(cause, "wait for more owners"))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [MAGIC, &[FORMAT as u8], &priviot_job::encode(self)].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let malformed = || {
            let hint = "give a file that `priviot he contribute` or `priviot he add` wrote";
            Code::BadInput.error("this is not a whole contribution or total", hint)
        };
        let (&format, body) =
            bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first).ok_or_else(malformed)?;
        if u64::from(format) != FORMAT {
            return Err(Error::newer_format("the sum", format));
        }
        let sum: Self = priviot_job::decode("the sum", body).map_err(|_| malformed())?;
        let mut counts = (1..=part_count(FIELDS_MAX)).map(|parts| parts * SCHEMES.len());
        if !counts.any(|count| count == sum.ciphertexts.len()) || !sum.contributions.is_sorted() {
            return Err(malformed());
        }
        sum.check_contributions()?;
        sum.parts().try_for_each(|(scheme, bytes)| scheme.read_ciphertext(bytes).map(drop))?;
        Ok(sum)
    }

    fn parts(&self) -> impl Iterator<Item = (&'static Scheme, &ByteBuf)> {
        let each = self.ciphertexts.len() / SCHEMES.len();
        SCHEMES
            .iter()
            .flat_map(move |scheme| std::iter::repeat_n(scheme, each))
            .zip(&self.ciphertexts)
    }

    fn check_contributions(&self) -> Result<()> {
        if let Some(pair) = self.contributions.windows(2).find(|pair| pair[0] == pair[1]) {
            let cause = format!("the owner of contribution {} is there twice", pair[0]);
            return Err(Code::AlreadyExists.error(cause, "add one contribution of each owner"));
        }
        if self.contributions.len() > OWNERS_MAX as usize {
            let cause = format!("more than {OWNERS_MAX} contributions would overflow the sums");
            return Err(Code::Limit.error(cause, "start another study"));
        }
        Ok(())
    }
}

impl fmt::Display for ContributionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}
