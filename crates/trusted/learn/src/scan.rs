//! Scans whose sums add up, so that shards of the rows can be scanned apart.

use priviot_error::{Code, Error, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Rows, dependence, design, evaluate, linear, logistic, split, stats, survey};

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
    Persistence,
    Windows,
}

pub(crate) trait Scan: Serialize + DeserializeOwned {
    const KIND: Kind;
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
        shards.ask(&encode(&(Self::KIND, self))?, &mut |answer| {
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

/// One shard's part in a scan, over rows with so many columns.
pub fn answer(question: &[u8], columns: usize, rows: &mut dyn Rows) -> Result<Vec<u8>> {
    fn run<S: Scan>(scan: &[u8], columns: usize, rows: &mut dyn Rows) -> Result<Vec<u8>> {
        let scan = postcard::from_bytes::<S>(scan).map_err(malformed)?;
        if !scan.fits(columns) {
            return Err(malformed("a question does not fit the rows"));
        }
        encode(&scan.run(rows)?)
    }
    let (kind, scan) = postcard::take_from_bytes(question).map_err(malformed)?;
    match kind {
        Kind::Times => run::<split::Timing>(scan, columns, rows),
        Kind::Survey => run::<survey::Surveying>(scan, columns, rows),
        Kind::Factor => run::<design::Factoring>(scan, columns, rows),
        Kind::Correction => run::<linear::Correcting>(scan, columns, rows),
        Kind::Probe => run::<logistic::Probing>(scan, columns, rows),
        Kind::Scores => run::<evaluate::Evaluator>(scan, columns, rows),
        Kind::Persistence => run::<dependence::Batching>(scan, columns, rows),
        Kind::Windows => run::<dependence::Windowing>(scan, columns, rows),
        Kind::Statistics => run::<stats::Summarising>(scan, columns, rows),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Block, Column, ColumnKind, Grouping, Limits, Split, Training};

    /// Two shards with the same rows. `edit` may change each question, and each first answer.
    struct Twins<'a>(Vec<Block>, &'a mut dyn FnMut(&mut Vec<u8>));

    impl Rows for Twins<'_> {
        fn scan(&mut self, visit: &mut dyn FnMut(&[Block]) -> Result<()>) -> Result<()> {
            self.0.scan(visit)
        }

        fn shards(&mut self) -> Option<&mut dyn Shards> {
            Some(self)
        }
    }

    impl Shards for Twins<'_> {
        fn count(&self) -> usize {
            2
        }

        fn ask(
            &mut self,
            question: &[u8],
            visit: &mut dyn FnMut(&[u8]) -> Result<()>,
        ) -> Result<()> {
            let mut edited = question.to_vec();
            self.1(&mut edited);
            let mut first = answer(&edited, 3, &mut self.0)?;
            self.1(&mut first);
            visit(&first).and_then(|()| visit(&answer(question, 3, &mut self.0)?))
        }
    }

    #[test]
    fn a_question_or_an_answer_of_the_wrong_shape_is_an_error() {
        let mut block = Block::new(3);
        let mut random = fastrand::Rng::with_seed(1);
        block.rows = 20;
        for row in 0..block.rows {
            block.columns.iter_mut().for_each(|column| column[row] = random.u8(..2).into());
            block.time[row] = row as i64;
        }
        crate::Condition::All(Vec::new()).apply(&mut block);
        let columns = ["y", "a", "b"].map(|name| Column::new(name, ColumnKind::Number));
        let limits = Limits { memory_bytes: 16 << 20, oblivious: false };
        let solve = |task: usize, edit: &mut dyn FnMut(&mut Vec<u8>)| {
            let rows = &mut Twins(vec![block.clone()], edit);
            let model = [crate::ModelKind::Linear, crate::ModelKind::Logistic].get(task).copied();
            let training = Training { model, split: Split::Latest(0.2), ..Training::default() };
            match model {
                Some(_) => crate::train(rows, &columns, &training, limits).map(drop),
                None => crate::statistics(rows, &columns, Grouping::default(), limits).map(drop),
            }
        };
        let mut misfits = 0;
        for task in 0..3 {
            let mut messages = 0;
            solve(task, &mut |_| messages += 1).unwrap();
            for _ in 0..300 {
                let mut order = 0..;
                let chosen = random.usize(..messages);
                let outcome = solve(task, &mut |message| {
                    if order.next() == Some(chosen) {
                        let place = random.usize(..message.len().min(120));
                        message[place] = random.u8(..8);
                    }
                });
                misfits +=
                    usize::from(outcome.is_err_and(|error| error.cause.contains("does not fit")));
            }
        }
        assert!(misfits > 5, "{misfits}");
    }
}
