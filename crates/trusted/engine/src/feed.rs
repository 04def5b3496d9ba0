//! What the engine asks of whoever runs it.

use priviot_error::Result;
use priviot_job::shards::{Assignment, Candidate, Offer, Partial, Round};

pub trait Frames {
    /// Shows the segments of the job's senders, in the job's order, a chunk at a time.
    fn pass(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;

    /// Called now and then while a solver works on rows that it holds.
    fn idle(&mut self) {}

    /// Set if further enclaves are on offer.
    fn cluster(&mut self) -> Option<&mut dyn Cluster> {
        None
    }
}

/// The host of a sharded job's merger, and the scheduler behind it.
pub trait Cluster {
    fn offer(&self) -> Offer;

    fn begin(&mut self, round: &Round) -> Result<()>;

    fn next(&mut self, bytes_max: usize) -> Result<Arrival>;

    /// Answers the latest candidate.
    fn assign(&mut self, assignment: &Assignment) -> Result<()>;
}

/// Candidates come first, then the partial results in the order of their shards.
pub enum Arrival {
    Candidate(Box<Candidate>),
    Partial(Partial),
    End,
}
