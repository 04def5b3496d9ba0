//! How a job's memory is divided.

use priviot_job::Job;

/// The program, its stacks, and the buffers of one chunk.
pub const FIXED_BYTES: usize = 24 << 20;
const TASK_BYTES_MIN: usize = 16 << 20;

pub struct Budget {
    /// For the task's own state.
    pub task_bytes: usize,
    /// What is left, for holding rows.
    pub spare_bytes: usize,
}

impl Budget {
    pub fn new(memory_bytes: usize, input_bytes: usize) -> Self {
        let task_bytes = (memory_bytes / 4).max(TASK_BYTES_MIN);
        let spare_bytes = memory_bytes.saturating_sub(FIXED_BYTES + task_bytes + input_bytes);
        Self { task_bytes, spare_bytes }
    }
}

/// The most that a job's encoded input may take. Decoded, it takes a few times more.
pub fn input_bytes_max(job: &Job) -> usize {
    (memory_bytes(job) / 8).max(4 << 20)
}

pub fn memory_bytes(job: &Job) -> usize {
    job.memory_bytes.try_into().unwrap_or(usize::MAX)
}
