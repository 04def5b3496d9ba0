//! Carries the rounds of a sharded job between its merger and a scheduler. Each round is one
//! connection: the orders go out, and candidates and partial results come back.

use std::{io, os::unix::net::UnixStream, path::PathBuf, time::Duration};

use priviot_api::{Blob, Feed, WorkerKind};
use priviot_error::{Code, Error, Result, setting::ENGINE};
use priviot_job::{
    Job, decode, encode,
    shards::{Offer, Partial, Round, SHARDS_MAX},
    wire::{self, Kind},
};
use priviot_store::OwnerId;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::{shard::Order, worker::Channel};

const LOOK_UP_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };
/// For the rest of a message that has begun, and for taking one.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Scheduler {
    /// A Unix socket.
    pub socket: PathBuf,
    pub offer: Offer,
}

/// A job under way, as its rounds need it.
pub(crate) struct Sharded<'a> {
    pub owner: OwnerId,
    pub job: &'a Job,
    pub worker: WorkerKind,
    pub feed: &'a Feed,
    /// Takes the frames that the round has read so far, and fails once the job is over.
    pub progress: &'a dyn Fn(u64) -> Result<()>,
}

impl Scheduler {
    /// Returns the job's outcome if the merger ends it within the round.
    pub(crate) fn run_round(
        &self,
        job: &Sharded<'_>,
        round: Round,
        merger: &mut Channel,
    ) -> Result<Option<Blob>> {
        let mut socket = self.place_orders(job, round).map_err(|error| self.gone(&error))?;
        let reading = socket.try_clone().map_err(|error| self.gone(&error))?;
        let mut from = wire::Reader::new(reading, "the scheduler", wire::REPLY_BYTES_MAX);
        let mut partials = Vec::new();
        let mut frames = 0_u64;
        // The merger refuses more than one for each shard.
        while partials.len() <= SHARDS_MAX as usize {
            (job.progress)(frames)?;
            let mut readable = [PollFd::new(&socket, PollFlags::IN)];
            if !poll(&mut readable, Some(&LOOK_UP_EVERY)).is_ok_and(|ready| ready > 0) {
                continue;
            }
            match from.expect(&[Kind::Candidate, Kind::Partial, Kind::End])? {
                (Kind::Candidate, candidate) => {
                    merger.send(Kind::Candidate, candidate)?;
                    match merger.from.expect(&[Kind::Assignment, Kind::Outcome])? {
                        (Kind::Outcome, outcome) => return Ok(Some(Blob(outcome.into()))),
                        (kind, assignment) => wire::write(&mut socket, kind, assignment)
                            .map_err(|error| self.gone(&error))?,
                    }
                }
                (Kind::Partial, partial) => {
                    let partial: Partial = decode("a shard's result", partial)?;
                    frames = frames.saturating_add(partial.frames);
                    partials.push(partial);
                }
                _ => break,
            }
        }
        // Sums are merged in one order, so that the digits do not depend on which shard was first.
        partials.sort_by_key(|partial| partial.shard);
        for partial in partials {
            merger.send(Kind::Partial, &[])?;
            merger.send_long(&encode(&partial))?;
        }
        merger.send(Kind::End, &[]).map(|()| None)
    }

    fn place_orders(&self, job: &Sharded<'_>, round: Round) -> io::Result<UnixStream> {
        let mut socket = UnixStream::connect(&self.socket)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        // Both lists are in the job's order, but a sender may have no span, or several.
        let mut spans = job.feed.spans.iter().copied().peekable();
        for (shard, senders) in (0..).zip(round.shards) {
            let mut own = Vec::new();
            for id in senders {
                own.extend(std::iter::from_fn(|| spans.next_if(|span| span.sender == id)));
            }
            let order = Order {
                owner: job.owner.0,
                job: job.job.clone(),
                worker: job.worker,
                nonce: round.nonce,
                shard,
                feed: Feed { cursor: job.feed.cursor, spans: own },
            };
            wire::write(&mut socket, Kind::Order, &encode(&order))?;
        }
        wire::write(&mut socket, Kind::End, &[]).map(|()| socket)
    }

    fn gone(&self, error: &io::Error) -> Error {
        Code::Unavailable.error(
            format!("the server cannot reach its scheduler at {}: {error}", self.socket.display()),
            format!(
                "have the operator start `python -m priviot.cluster` there, or use {}",
                ENGINE.to("local")
            ),
        )
    }
}
