//! One owner's job, from its input to its signed conclusion.

use priviot_error::{Code, Result};
use priviot_frame::Layout;
use priviot_job::{Conclusion, Disclosure, Identity, Job, encode};
use priviot_learn::{BLOCK_ROWS, Block, Limits, SHARD_BYTES_MAX};

use crate::{
    Frames, Input, Plan, Row, Seen, Sender,
    blocks::Blocks,
    decode::Decoder,
    memory::{Budget, memory_bytes},
    reader::Reader,
    shards::{Merged, Merger},
    tasks::Context,
};

struct Solved {
    /// JSON.
    result: String,
    read: Merged,
}

pub fn run(
    job: &Job,
    input: Input,
    frames: &mut dyn Frames,
    signer: &Identity,
) -> Result<Conclusion> {
    let (task, plan) = input.plan()?;
    if Job::task_digest(&input.salt, task) != job.task || plan.task.needs().kind != job.kind {
        return Err(Code::Tampered
            .error("the task is not the one that the job names", "start the job again"));
    }
    let salt = input.salt;
    let task = task.to_owned();
    let Budget { task_bytes, spare_bytes } =
        Budget::new(memory_bytes(job), input.bytes(), plan.selections.len())?;
    let columns = Vec::from_iter(plan.selections.iter().map(|own| own.column.clone()));
    let limits = Limits { memory_bytes: task_bytes, mode: plan.mode() };
    let context = Context { columns: &columns, limits, spare_bytes };
    let cluster = frames.cluster().filter(|_| plan.task.needs().is_divisible);
    let sharded = match cluster.and_then(|cluster| Merger::new(job, signer, &input, cluster)) {
        Some(merger) => run_sharded(&plan, merger, context)?,
        None => None,
    };
    let Solved { result, read: Merged { seen, shards } } = match sharded {
        Some(sharded) => sharded,
        None => run_alone(&plan, input.senders, frames, context)?,
    };
    let disclosure = Disclosure { salt, task, frames: seen.frames, result };
    let coverage = encode(&seen.coverage).to_vec();
    Ok(Conclusion::new(job, signer, disclosure, seen.counts, shards, coverage))
}

/// None if the job is to run in one enclave after all.
fn run_sharded(
    plan: &Plan,
    mut merger: Merger<'_>,
    mut context: Context<'_>,
) -> Result<Option<Solved>> {
    context.limits.memory_bytes = context.limits.memory_bytes.min(SHARD_BYTES_MAX);
    context.spare_bytes = context.spare_bytes.min(SHARD_BYTES_MAX - context.limits.memory_bytes);
    let result = plan.task.run(&mut merger, context);
    if merger.is_indivisible {
        return Ok(None);
    }
    Ok(Some(Solved { result: result?, read: merger.finish() }))
}

fn run_alone(
    plan: &Plan,
    senders: Vec<Sender>,
    frames: &mut dyn Frames,
    context: Context<'_>,
) -> Result<Solved> {
    let layouts = plan.layouts()?;
    let mut reader = Reader::new(plan, &layouts, senders, frames)?;
    let decoder = Decoder::new(plan, &layouts)?;
    let hold_bytes = if plan.task.needs().scans_again { context.spare_bytes } else { 0 };
    let result = plan.task.run(&mut Blocks::new(&mut reader, &decoder, hold_bytes), context)?;
    Ok(Solved { result, read: Merged { seen: reader.finish()?, shards: Vec::new() } })
}

/// Authenticates the frames, and decodes none.
pub fn survey(input: Input, frames: &mut dyn Frames) -> Result<Seen> {
    survey_and_count(input, frames).map(|(seen, _)| seen)
}

/// Also counts their rows, before any filter.
pub fn survey_and_count(input: Input, frames: &mut dyn Frames) -> Result<(Seen, u64)> {
    let (_, plan) = input.plan()?;
    let layouts = plan.layouts()?;
    let mut reader = Reader::new(&plan, &layouts, input.senders, frames)?;
    let mut rows = 0;
    reader.pass(&mut |some| {
        rows += some.len() as u64;
        Ok(())
    })?;
    Ok((reader.finish()?, rows))
}

/// Shows each row that passes the plan's filter. Rows come before the checks at the end of the
/// pass, so they are whole only if this succeeds.
pub fn export(
    input: Input,
    frames: &mut dyn Frames,
    visit: &mut dyn FnMut(&Layout, &Row<'_>) -> Result<()>,
) -> Result<Seen> {
    let (_, plan) = input.plan()?;
    let layouts = plan.layouts()?;
    let mut reader = Reader::new(&plan, &layouts, input.senders, frames)?;
    let decoder = Decoder::new(&plan, &layouts)?;
    let mut block = Block::new(plan.selections.len());
    reader.pass_here(&mut |rows| {
        for rows in rows.chunks(BLOCK_ROWS) {
            block.rows = 0;
            decoder.append(rows, &mut block);
            let mut kept = rows.iter().zip(block.keep.iter()).filter(|(_, keep)| **keep != 0);
            kept.try_for_each(|(row, _)| visit(&layouts[row.layout as usize], row))?;
        }
        Ok(())
    })?;
    reader.finish()
}
