//! Scans whose sums add up, so that shards of the rows can be scanned apart.

use postcard::de_flavors::{Flavor, Slice};
use priviot_error::{Code, Error, Result};
use priviot_secrecy::{classify, declassify};
use serde::{Serialize, de::DeserializeOwned};

use crate::Rows;

/// A task with more memory could gather more in one shard than a message carries.
pub const SHARD_BYTES_MAX: usize = 500 << 20;

/// A scan and its sums hold every secret as an `f64`, whose encoding has one length, and no text.
pub(crate) trait Scan: Serialize + DeserializeOwned {
    /// By which a shard finds it in `questions`.
    const NAME: &str;
    type Sums: Serialize + DeserializeOwned;

    /// Whether it can run on blocks of so many columns. A shard may be asked anything.
    fn fits(&self, columns: usize) -> bool;

    /// Whether these have the shape of its sums. A merger may be answered anything.
    fn could_give(&self, sums: &Self::Sums) -> bool;

    fn run(&self, rows: &mut dyn Rows) -> Result<Self::Sums>;

    /// Adds the sums of the next shard.
    fn merge(&self, total: &mut Self::Sums, later: Self::Sums) -> Result<()>;

    /// Whether shards would give what the whole does.
    fn is_divisible(&self) -> bool {
        true
    }

    /// The sums of all rows, wherever they lie.
    fn over(&self, rows: &mut dyn Rows) -> Result<Self::Sums> {
        let Some(shards) = rows.shards().filter(|_| self.is_divisible()) else {
            return self.run(rows);
        };
        let mut total = None;
        shards.ask(&encode(&(Self::NAME, self))?, &mut |answer| {
            let sums = decode(answer)?;
            if !self.could_give(&sums) {
                return Err(malformed("an answer does not fit its question"));
            }
            match &mut total {
                Some(total) => self.merge(total, sums)?,
                None => total = Some(sums),
            }
            Ok(())
        })?;
        total.ok_or_else(|| malformed("there is no shard"))
    }
}

/// The bytes count as public from here on, since they are only copied and sealed.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = postcard::to_stdvec(value).map_err(malformed)?;
    declassify(&mut bytes[..]);
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let source = MarkingSecrets { bytes: Slice::new(bytes), number: [0; 8] };
    T::deserialize(&mut postcard::Deserializer::from_flavor(source)).map_err(malformed)
}

/// Tells valgrind that each `f64` from another enclave is a secret.
struct MarkingSecrets<'de> {
    bytes: Slice<'de>,
    number: [u8; 8],
}

impl<'de> Flavor<'de> for MarkingSecrets<'de> {
    type Remainder = &'de [u8];
    type Source = &'de [u8];

    fn pop(&mut self) -> postcard::Result<u8> {
        self.bytes.pop()
    }

    fn size_hint(&self) -> Option<usize> {
        self.bytes.size_hint()
    }

    fn try_take_n(&mut self, count: usize) -> postcard::Result<&'de [u8]> {
        self.bytes.try_take_n(count)
    }

    fn try_take_n_temp<'a>(&'a mut self, count: usize) -> postcard::Result<&'a [u8]>
    where
        'de: 'a,
    {
        let bytes = self.bytes.try_take_n(count)?;
        let Ok(number) = bytes.try_into() else { return Ok(bytes) };
        self.number = number;
        classify(&mut self.number);
        Ok(&self.number)
    }

    fn finalize(self) -> postcard::Result<Self::Remainder> {
        self.bytes.finalize()
    }
}

pub fn malformed(why: impl std::fmt::Display) -> Error {
    Code::BadInput.error(
        format!("the shards of the job do not understand each other: {why}"),
        "use one version of priviot in all enclaves",
    )
}
