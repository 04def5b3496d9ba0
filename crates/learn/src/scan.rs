//! Scans whose sums add up, so that shards of the rows can be scanned apart.

use priviot_error::{Code, Error, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Rows, design, evaluate, linear, logistic, split, stats, survey};

/// Rows that lie elsewhere, in shards.
pub trait Shards {
    fn count(&self) -> usize;

    /// Has each shard [`answer`] the question, and shows their answers in order, each once.
    fn ask(&mut self, question: &[u8], visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Kind {
    Times,
    Survey,
    Factor,
    Correction,
    Probe,
    Scores,
    Statistics,
}

pub(crate) trait Scan: Serialize + DeserializeOwned {
    const KIND: Kind;
    type Sums: Serialize + DeserializeOwned;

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
        shards.ask(&encode(&(Self::KIND, self))?, &mut |answer| {
            let sums = postcard::from_bytes(answer).map_err(malformed)?;
            match &mut total {
                Some(total) => self.merge(total, sums)?,
                None => total = Some(sums),
            }
            Ok(())
        })?;
        total.ok_or_else(|| malformed("there is no shard"))
    }
}

/// One shard's part in a scan.
pub fn answer(question: &[u8], rows: &mut dyn Rows) -> Result<Vec<u8>> {
    fn run<S: Scan>(scan: &[u8], rows: &mut dyn Rows) -> Result<Vec<u8>> {
        encode(&postcard::from_bytes::<S>(scan).map_err(malformed)?.run(rows)?)
    }
    let (kind, scan) = postcard::take_from_bytes(question).map_err(malformed)?;
    match kind {
        Kind::Times => run::<split::Timing>(scan, rows),
        Kind::Survey => run::<survey::Surveying>(scan, rows),
        Kind::Factor => run::<design::Factoring>(scan, rows),
        Kind::Correction => run::<linear::Correcting>(scan, rows),
        Kind::Probe => run::<logistic::Probing>(scan, rows),
        Kind::Scores => run::<evaluate::Evaluator>(scan, rows),
        Kind::Statistics => run::<stats::Summarising>(scan, rows),
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(malformed)
}

fn malformed(why: impl std::fmt::Display) -> Error {
    Code::BadInput.error(
        format!("the shards of the job do not understand each other: {why}"),
        "use one version of priviot in all enclaves",
    )
}
