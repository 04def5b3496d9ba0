//! The seam for a kind of job. A task sees blocks of rows, and nothing of keys, frames or shards.

use priviot_error::Result;
use priviot_job::JobKind;
use priviot_learn::{Column, Limits, Rows};
use serde::{Serialize, de::DeserializeOwned};

/// The type is the task's input. Receipts hold it and its outcome as JSON.
pub trait Task: Clone {
    /// A struct, whose fields stand beside those of [`super::Circumstances`].
    type Outcome: Serialize + DeserializeOwned;

    fn needs(&self) -> Needs;

    fn run(&self, rows: &mut dyn Rows, context: Context<'_>) -> Result<Self::Outcome>;
}

/// What is known of a task before any row is read.
pub struct Needs {
    /// What the host is told.
    pub kind: JobKind,
    /// Whether the outcome depends on when rows were measured.
    pub uses_time: bool,
    /// Whether shards can take its scans.
    pub is_divisible: bool,
    /// If so, the rows are held while they fit.
    pub scans_again: bool,
    /// Whether columns of one name may belong to different streams, and so have different units.
    pub mixes_streams: bool,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Of the blocks: the task's own, then those that only the filter reads.
    pub columns: &'a [Column],
    pub limits: Limits,
    /// Further memory for a task that scans only once.
    pub spare_bytes: usize,
}

impl Needs {
    /// One scan, in one place, of one stream, in which time plays no part.
    pub fn plain(kind: JobKind) -> Self {
        Self {
            kind,
            uses_time: false,
            is_divisible: false,
            scans_again: false,
            mixes_streams: false,
        }
    }
}

impl Context<'_> {
    pub fn first_columns(&self, count: usize) -> &[Column] {
        &self.columns[..count.min(self.columns.len())]
    }
}
