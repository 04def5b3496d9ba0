//! Runs a task over sealed frames, at home or in an enclave. Whoever feeds the frames is hostile.
//!
//! `reader` opens chunks of segments, `audit` decides which frames count, `decode` turns rows into
//! columns, and `source` offers those to `priviot_learn`, held in memory or streamed.
//! `shards` spreads that work over many enclaves.

mod audit;
mod decode;
mod holes;
mod input;
pub mod joint;
mod reader;
pub mod shards;
mod source;
mod wave;

pub use audit::{Ahead, CLOCK_LEAD_MAX_MICROSECONDS, Coverage, Mark};
pub use holes::{Hole, Holes};
pub use input::{Commitment, Input, Plan, Selection, Sender, Task, Timeline};
pub use reader::{Frames, Row};
pub use wave::Wave;

use priviot_error::{Code, Result};
use priviot_frame::Layout;
use priviot_job::{Conclusion, Counts, Disclosure, Identity, Job, encode};
use priviot_learn::{BLOCK_ROWS, Block, Fit, GridReport, Group, Limits, Rows};
use serde::{Deserialize, Serialize};

use crate::{
    decode::Decoder,
    reader::Reader,
    shards::{Merged, Merger},
    source::Source,
};

/// The program, its stacks, and the buffers of one chunk.
const FIXED_BYTES: usize = 24 << 20;
const TASK_BYTES_MIN: usize = 16 << 20;
const GRID_BYTES_MIN: usize = 2 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    /// Whether the rows stayed in memory after the first pass.
    pub held: bool,
    pub fit: Option<Fit>,
    pub groups: Option<Vec<Group>>,
    pub grid: Option<GridReport>,
}

/// The most that a job's encoded input may take. Decoded, it takes a few times more.
pub fn input_bytes_max(job: &Job) -> usize {
    (memory_bytes(job) / 8).max(4 << 20)
}

fn memory_bytes(job: &Job) -> usize {
    job.memory_bytes.try_into().unwrap_or(usize::MAX)
}

/// What a task's own state may take, and what is left for holding rows.
fn divide(memory_bytes: usize, input_bytes: usize) -> (usize, usize) {
    let task_bytes = (memory_bytes / 4).max(TASK_BYTES_MIN);
    (task_bytes, memory_bytes.saturating_sub(FIXED_BYTES + task_bytes + input_bytes))
}

/// Runs the job to its signed conclusion.
pub fn run(
    job: &Job,
    input: Input,
    frames: &mut dyn Frames,
    signer: &Identity,
) -> Result<Conclusion> {
    let (task, plan) = input.plan()?;
    if Job::task_digest(&input.salt, task) != job.task || plan.task.kind() != job.kind {
        return Err(Code::Tampered
            .error("the task is not the one that the job names", "start the job again"));
    }
    let salt = input.salt;
    let task = task.to_owned();
    let (task_bytes, hold_bytes) = divide(memory_bytes(job), input.bytes());
    let limits = Limits { memory_bytes: task_bytes, oblivious: plan.oblivious };
    let sharded = match frames.cluster().filter(|_| plan.is_divisible()) {
        Some(cluster) => run_sharded(&plan, Merger::new(job, signer, &input, cluster), limits)?,
        None => None,
    };
    let (answer, Merged { counts, frames, coverage, shards }) = match sharded {
        Some(sharded) => sharded,
        None => run_alone(&plan, input.senders, frames, hold_bytes, limits)?,
    };
    let result = serde_json::to_string(&answer).expect("an answer has only string keys");
    let disclosure = Disclosure { salt, task, frames, result };
    Ok(Conclusion::new(job, signer, disclosure, (counts, shards), encode(&coverage).to_vec()))
}

/// None if the job is to run in one enclave after all.
fn run_sharded(
    plan: &Plan,
    merger: Option<Merger<'_>>,
    limits: Limits,
) -> Result<Option<(Answer, Merged)>> {
    let Some(mut merger) = merger else { return Ok(None) };
    let limits = Limits { memory_bytes: limits.memory_bytes.min(shards::TASK_BYTES_MAX), ..limits };
    let answer = solve(plan, &mut merger, GRID_BYTES_MIN, limits);
    Ok(if merger.is_indivisible { None } else { Some((answer?, merger.finish())) })
}

fn run_alone(
    plan: &Plan,
    senders: Vec<Sender>,
    frames: &mut dyn Frames,
    spare_bytes: usize,
    limits: Limits,
) -> Result<(Answer, Merged)> {
    let layouts = plan.layouts()?;
    let mut reader = Reader::new(plan, &layouts, senders, frames)?;
    let decoder = Decoder::new(plan, &layouts)?;
    let answer = if let Task::Coverage = plan.task {
        reader.pass(&mut |_| Ok(())).map(|()| Answer::default())?
    } else {
        // Only a training on single rows scans them again.
        let hold_bytes = if let Task::Training { .. } = plan.task { spare_bytes } else { 0 };
        let mut source = Source::new(&mut reader, &decoder, hold_bytes);
        let answer = solve(plan, &mut source, spare_bytes.max(GRID_BYTES_MIN), limits)?;
        Answer { held: source.holds_rows(), ..answer }
    };
    let (counts, frames, coverage) = reader.finish();
    Ok((answer, Merged { counts, frames, coverage, shards: Vec::new() }))
}

fn solve(plan: &Plan, rows: &mut dyn Rows, grid_bytes: usize, limits: Limits) -> Result<Answer> {
    let mut answer = Answer::default();
    match &plan.task {
        Task::Coverage => {}
        Task::Statistics { columns, grouping } => {
            let columns = plan.columns(*columns);
            answer.groups =
                Some(priviot_learn::statistics(rows, &columns, grouping.clone(), limits)?);
        }
        Task::Training { columns, training } => {
            answer.fit =
                Some(priviot_learn::train(rows, &plan.columns(*columns), training, limits)?);
        }
        Task::GridTraining { grid, training } => {
            let read = plan.columns(usize::MAX);
            (answer.fit, answer.grid) =
                Some(grid.train(rows, &read, training, grid_bytes, limits)?).unzip();
        }
        Task::GridFeatures { grid, periods, count } => {
            let read = plan.columns(usize::MAX);
            let limits = Limits { memory_bytes: grid_bytes, ..limits };
            answer.grid = Some(grid.newest(rows, &read, periods.clone(), *count, limits)?);
        }
    }
    Ok(answer)
}

/// Shows each row that passes the plan's filter. Rows come before the checks at the end of the
/// pass, so they are whole only if this succeeds.
pub fn export(
    input: Input,
    frames: &mut dyn Frames,
    visit: &mut dyn FnMut(&Layout, &Row<'_>) -> Result<()>,
) -> Result<(Counts, Vec<Coverage>)> {
    let (_, plan) = input.plan()?;
    let layouts = plan.layouts()?;
    let mut reader = Reader::new(&plan, &layouts, input.senders, frames)?;
    let decoder = Decoder::new(&plan, &layouts)?;
    let mut block = Block::new(plan.selections.len());
    reader.pass(&mut |rows| {
        for rows in rows.chunks(BLOCK_ROWS) {
            block.rows = 0;
            decoder.append(rows, &mut block);
            let mut kept = rows.iter().zip(block.keep.iter()).filter(|(_, keep)| **keep != 0);
            kept.try_for_each(|(row, _)| visit(&layouts[row.layout as usize], row))?;
        }
        Ok(())
    })?;
    let (counts, _, coverage) = reader.finish();
    Ok((counts, coverage))
}
