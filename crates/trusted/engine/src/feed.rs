//! What the engine asks of whoever runs it.

use std::sync::mpsc;

use priviot_error::{Code, Result};
use priviot_job::{
    shards::{Assignment, Candidate, Offer, Partial, Round},
    wire::CHUNK_BYTES,
};

use crate::opened::Opened;

/// Bounds the buffers of a pass.
const BATCHES_WAITING_MAX: usize = 6;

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

pub(crate) type Open<'a> = &'a mut dyn FnMut(&[u8], &mut Opened) -> Result<()>;

/// A pass that opens each chunk and then consumes it, on this thread.
pub(crate) fn in_turn(
    frames: &mut dyn Frames,
    open: Open<'_>,
    consume: &mut dyn FnMut(&[Opened]) -> Result<()>,
) -> Result<()> {
    let mut batch = [Opened::default()];
    frames.pass(&mut |chunk| {
        batch[0].clear();
        open(chunk, &mut batch[0])?;
        consume(&batch)
    })
}

/// Likewise, but one of the pool's threads consumes while this one fetches and opens. If that one
/// falls behind it takes all that waits, which is then enough to share with the other threads.
pub(crate) fn overlapped(
    frames: &mut dyn Frames,
    open: Open<'_>,
    consume: &mut (dyn FnMut(&[Opened]) -> Result<()> + Send),
) -> Result<()> {
    if rayon::current_thread_index().is_some() {
        // This may be the pool's only thread.
        return in_turn(frames, open, consume);
    }
    let (fill, filled) = mpsc::sync_channel(BATCHES_WAITING_MAX);
    let (spend, spent) = mpsc::channel();
    let consume_all = move || {
        while let Ok(first) = filled.recv() {
            let waiting = filled.try_iter().take(BATCHES_WAITING_MAX);
            let batches = Vec::from_iter([first].into_iter().chain(waiting));
            consume(&batches)?;
            // Once the last has been fetched, nobody takes a buffer back.
            batches.into_iter().for_each(|batch| _ = spend.send(batch));
        }
        Ok(())
    };
    let mut consumed = Ok(());
    let fetched = rayon::in_place_scope(|scope| {
        scope.spawn(|_| consumed = { consume_all }());
        let hand_on = move |batch| {
            fill.send(batch)
                .map_err(|_| Code::Unavailable.error("the job has stopped", "try again"))
        };
        let mut batch = Opened::default();
        frames.pass(&mut |chunk| {
            open(chunk, &mut batch)?;
            if batch.used_bytes >= CHUNK_BYTES / 2 {
                hand_on(std::mem::replace(&mut batch, spent.try_recv().unwrap_or_default()))?;
                batch.clear();
            }
            Ok(())
        })?;
        hand_on(batch)
    });
    consumed.and(fetched)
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
