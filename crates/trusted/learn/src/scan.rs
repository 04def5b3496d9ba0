//! Scans whose sums add up, so that shards of the rows can be scanned apart.

use priviot_error::{Code, Error, Result};
use serde::{Serialize, de::DeserializeOwned};

use crate::Rows;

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
            let sums = postcard::from_bytes(answer).map_err(malformed)?;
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

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(malformed)
}

pub fn malformed(why: impl std::fmt::Display) -> Error {
    Code::BadInput.error(
        format!("the shards of the job do not understand each other: {why}"),
        "use one version of priviot in all enclaves",
    )
}
