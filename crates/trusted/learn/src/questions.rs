//! The list of scans that a shard makes when it is asked.

use priviot_error::Result;

use crate::{
    Parameters, Rows, aggregate, classes, dependence, design, evaluate, latest, linear, logistic,
    multinomial, regression,
    scan::{Scan, decode, encode, malformed},
    survey, trees,
};

const QUESTIONS: &[Question] = &[
    Question::of::<latest::Timing>(),
    Question::of::<survey::Surveying>(),
    Question::of::<design::Factoring>(),
    Question::of::<linear::Correcting>(),
    Question::of::<logistic::Probing>(),
    Question::of::<evaluate::Evaluator<regression::Weights>>(),
    Question::of::<classes::Counting>(),
    Question::of::<multinomial::Probing>(),
    Question::of::<trees::Sampling>(),
    Question::of::<trees::Binning>(),
    Question::of::<evaluate::Evaluator<Parameters>>(),
    Question::of::<dependence::Batching>(),
    Question::of::<dependence::Windowing>(),
    Question::of::<aggregate::Aggregating>(),
];

type Answerer = fn(scan: &[u8], columns: usize, rows: &mut dyn Rows) -> Result<Vec<u8>>;

struct Question {
    name: &'static str,
    answer: Answerer,
}

impl Question {
    const fn of<S: Scan>() -> Self {
        Self { name: S::NAME, answer: run::<S> }
    }
}

/// One shard's part in a scan, over rows with so many columns.
pub fn answer(question: &[u8], columns: usize, rows: &mut dyn Rows) -> Result<Vec<u8>> {
    let (name, scan): (&str, _) = postcard::take_from_bytes(question).map_err(malformed)?;
    let known = QUESTIONS.iter().find(|known| known.name == name);
    (known.ok_or_else(|| malformed("a question is unknown"))?.answer)(scan, columns, rows)
}

fn run<S: Scan>(scan: &[u8], columns: usize, rows: &mut dyn Rows) -> Result<Vec<u8>> {
    let scan = decode::<S>(scan)?;
    if !scan.fits(columns) {
        return Err(malformed("a question does not fit the rows"));
    }
    encode(&scan.run(rows)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Block, Column, ColumnKind, Limits, Shards, Split, Statistics, Training, oblivious::Mode,
    };

    /// Two shards with the same rows. `edit` may change each question, and each first answer.
    struct Twins<'a>(Vec<Block>, &'a mut dyn FnMut(&mut Vec<u8>));

    impl Rows for Twins<'_> {
        fn scan(&mut self, visit: crate::Visit<'_>) -> Result<()> {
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
        block.keep_all();
        let columns = ["y", "a", "b"].map(|name| Column::new(name, ColumnKind::Number));
        let limits = Limits { memory_bytes: 16 << 20, mode: Mode::Oblivious };
        let solve = |task: usize, edit: &mut dyn FnMut(&mut Vec<u8>)| {
            let rows = &mut Twins(vec![block.clone()], edit);
            let model = [crate::ModelKind::Linear, crate::ModelKind::Logistic].get(task).copied();
            let training = Training { model, split: Split::Latest(0.2), ..Training::default() };
            match model {
                Some(_) => crate::train(rows, &columns, &training, limits).map(drop),
                None => Statistics { columns: 3, ..Statistics::default() }
                    .summary(rows, &columns, limits)
                    .map(drop),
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
