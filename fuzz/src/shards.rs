//! What a merger asks of a shard, and what the shard answers. A host that makes its own job can
//! stand in for either.

use std::rc::Rc;

use priviot_engine::{Coverage, Frames, Plan, Sender, shards, tasks::Context};
use priviot_error::Result;
use priviot_job::{Counts, Digest, decode, encode};
use priviot_learn::{Limits, Rows, Shards, Visit, oblivious::Mode};

use crate::{Parser, parser};

const LIMITS: Limits = Limits { memory_bytes: 16 << 20, mode: Mode::Oblivious };

struct Shard {
    plan: String,
    senders: &'static [Sender],
    segments: &'static [u8],
}

/// Two shards with the same rows. `edit` sees each question, and the second shard's answer to it.
struct Cluster<'a> {
    shard: &'a Shard,
    edit: &'a mut dyn FnMut(&[u8], &mut Vec<u8>),
}

/// What the host sends for any request.
pub struct Chunk<'a>(pub &'a [u8]);

impl Frames for Chunk<'_> {
    fn pass(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        visit(self.0)
    }
}

impl Shard {
    fn answer(&self, question: &[u8]) -> Result<Vec<u8>> {
        let work = encode(&(&self.plan, self.senders, question));
        let report = shards::scan(&work, &mut Chunk(self.segments));
        Ok(decode::<Result<(Counts, Digest, Vec<Coverage>, Vec<u8>)>>("", &report).unwrap()?.3)
    }

    fn solve(&self, plan: &Plan, edit: &mut dyn FnMut(&[u8], &mut Vec<u8>)) -> Option<()> {
        let rows = &mut Cluster { shard: self, edit };
        let columns = Vec::from_iter(plan.selections.iter().map(|own| own.column.clone()));
        let context = Context { columns: &columns, limits: LIMITS, spare_bytes: 0 };
        plan.task.run(rows, context).ok().map(drop)
    }
}

impl Rows for Cluster<'_> {
    fn scan(&mut self, _: Visit<'_>) -> Result<()> {
        Err(priviot_error::Code::Usage.error("this scan cannot be sharded", ""))
    }

    fn shards(&mut self) -> Option<&mut dyn Shards> {
        Some(self)
    }
}

impl Shards for Cluster<'_> {
    fn count(&self) -> usize {
        2
    }

    fn ask(&mut self, question: &[u8], visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut answer = self.shard.answer(question)?;
        visit(&answer)?;
        (self.edit)(question, &mut answer);
        visit(&answer)
    }
}

/// The plans differ only in their tasks.
pub fn parsers(
    plans: &[Vec<u8>],
    senders: &'static [Sender],
    segments: &'static [u8],
) -> [Parser; 2] {
    let plan = String::from_utf8(plans[0].clone()).unwrap();
    let shard = Rc::new(Shard { plan, senders, segments });
    let plans = Vec::from_iter(plans.iter().map(|plan| serde_json::from_slice(plan).unwrap()));
    let mut questions = Vec::new();
    let mut answers = Vec::new();
    for (task, plan) in (0..).zip(&plans) {
        let mut rounds = 0..;
        shard.solve(plan, &mut |question, answer| {
            questions.push(question.to_vec());
            answers.push([&[task, rounds.next().unwrap()], &answer[..]].concat());
        });
    }
    let asked = shard.clone();
    [
        parser("shards", questions, move |input| asked.answer(input).ok().map(drop)),
        parser("shards", answers, move |input| {
            let ([task, round], forged) = input.split_first_chunk()?;
            let mut rounds = 0_usize..;
            shard.solve(plans.get(usize::from(*task))?, &mut |_, answer| {
                if rounds.next() == Some(usize::from(*round)) {
                    *answer = forged.into();
                }
            })
        }),
    ]
}
