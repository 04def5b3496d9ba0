//! How a job's memory is divided.

use priviot_error::{Code, Result, setting::MEMORY};
use priviot_job::Job;
use priviot_learn::Block;

use crate::blocks::FILLING_BYTES;

/// The program, its stacks, and the buffers of one chunk.
pub const FIXED_BYTES: usize = 24 << 20;
const TASK_BYTES_MIN: usize = 16 << 20;
/// So much input fits in the margin of the fixed part.
const OWN_BYTES_FREE: usize = 2 << 20;

pub const MEMORY_BYTES_MIN: usize = FIXED_BYTES + TASK_BYTES_MIN;

pub struct Budget {
    /// For the task's own state.
    pub task_bytes: usize,
    /// What is left, for holding rows.
    pub spare_bytes: usize,
}

impl Budget {
    /// A smaller job gets [`MEMORY_BYTES_MIN`], unless its input or its blocks are large.
    pub fn new(memory_bytes: usize, input_bytes: usize, columns: usize) -> Result<Self> {
        let own_bytes = input_bytes + Block::bytes(columns).saturating_sub(FILLING_BYTES);
        let least_bytes = MEMORY_BYTES_MIN + own_bytes;
        if own_bytes > OWN_BYTES_FREE && least_bytes > memory_bytes {
            let needed = least_bytes.div_ceil(1 << 20);
            return Err(Code::Limit.error(
                format!("so many columns and senders take at least {needed} MiB"),
                format!("raise {MEMORY} to that, or choose fewer fields or devices"),
            ));
        }
        let free_bytes = memory_bytes.saturating_sub(FIXED_BYTES + own_bytes);
        let task_bytes = (memory_bytes / 4).min(free_bytes).max(TASK_BYTES_MIN);
        Ok(Self { task_bytes, spare_bytes: free_bytes.saturating_sub(task_bytes) })
    }
}

/// The most that a job's encoded input may take. Decoded, it takes a few times more.
pub fn input_bytes_max(job: &Job) -> usize {
    (memory_bytes(job) / 8).max(4 << 20)
}

pub fn memory_bytes(job: &Job) -> usize {
    job.memory_bytes.try_into().unwrap_or(usize::MAX)
}
