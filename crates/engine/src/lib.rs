//! Runs a task over sealed frames, at home or in an enclave. Whoever feeds the frames is hostile.
//!
//! `reader` opens chunks of segments, `audit` decides which frames count, `decode` turns rows into
//! columns, and `source` offers those to `priviot_learn`, held in memory or streamed.

mod audit;
mod decode;
mod input;
pub mod joint;
mod reader;
mod source;

pub use audit::{Coverage, Mark};
pub use input::{Commitment, Input, Plan, Selection, Sender, Task, Timeline};
pub use reader::{Frames, Row};

use priviot_error::{Code, Result};
use priviot_frame::Layout;
use priviot_job::{Conclusion, Counts, Disclosure, Identity, Job, encode};
use priviot_learn::{BLOCK_ROWS, Block, Fit, GridReport, Group, Limits};
use serde::{Deserialize, Serialize};

use crate::{decode::Decoder, reader::Reader, source::Source};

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
    let (salt, task) = (input.salt, task.to_owned());
    let (task_bytes, hold_bytes) = divide(memory_bytes(job), input.bytes());
    let grid_bytes = hold_bytes.max(GRID_BYTES_MIN);
    let limits = Limits { memory_bytes: task_bytes, oblivious: plan.oblivious };
    let layouts = plan.layouts()?;
    let mut reader = Reader::new(&plan, &layouts, input.senders, frames)?;
    let decoder = Decoder::new(&plan, &layouts)?;
    let columns =
        |count| plan.selections.iter().take(count).map(|s| s.column.clone()).collect::<Vec<_>>();

    let mut answer = Answer::default();
    match &plan.task {
        Task::Coverage => reader.pass(&mut |_| Ok(()))?,
        Task::Statistics { columns: count, grouping } => {
            let mut source = Source::new(&mut reader, &decoder, 0);
            answer.groups =
                Some(priviot_learn::statistics(&mut source, &columns(*count), *grouping, limits)?);
        }
        Task::Training { columns: count, training } => {
            let mut source = Source::new(&mut reader, &decoder, hold_bytes);
            answer.fit =
                Some(priviot_learn::train(&mut source, &columns(*count), training, limits)?);
            answer.held = source.holds_rows();
        }
        Task::GridTraining { grid, training } => {
            let (mut source, read) = (Source::new(&mut reader, &decoder, 0), columns(usize::MAX));
            (answer.fit, answer.grid) =
                Some(grid.train(&mut source, &read, training, grid_bytes, limits)?).unzip();
        }
        Task::GridFeatures { grid, periods, count } => {
            let (mut source, read) = (Source::new(&mut reader, &decoder, 0), columns(usize::MAX));
            let limits = Limits { memory_bytes: grid_bytes, ..limits };
            answer.grid =
                Some(grid.newest(&mut source, &read, (periods.clone(), *count), limits)?);
        }
    }
    let result = serde_json::to_string(&answer).expect("an answer has only string keys");
    let (counts, frames, coverage) = reader.finish();
    let disclosure = Disclosure { salt, task, frames, result };
    Ok(Conclusion::new(job, signer, disclosure, counts, encode(&coverage).to_vec()))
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
