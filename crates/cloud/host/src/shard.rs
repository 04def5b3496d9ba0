//! The host of one shard, on a node of the cluster. It starts a worker and feeds it straight from
//! the store. The scheduler is at the other end of its stream.

use std::io::{Read, Write};

use priviot_api::{Feed, WorkerKind};
use priviot_error::{Code, Error, Result};
use priviot_frame::Segment;
use priviot_job::{
    Job, decode, encode,
    shards::{Candidate, Partial},
    wire::{self, Kind},
};
use priviot_store::OwnerId;
use serde::{Deserialize, Serialize};

use crate::{Host, worker::Channel};

/// One scan of one shard. It holds nothing that the server did not know already.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub owner: i64,
    pub job: Job,
    pub worker: WorkerKind,
    pub nonce: [u8; 32],
    pub shard: u32,
    pub feed: Feed,
}

fn gone(error: std::io::Error) -> Error {
    Code::Unavailable.error(format!("the scheduler stopped listening: {error}"), "try again")
}

/// Takes one order, and ends with a partial result or a failure. `host` is called once the order
/// is in, so that the scheduler hears of a store that cannot be opened.
pub fn serve_shard(
    from: impl Read,
    mut to: impl Write,
    host: impl FnOnce() -> Result<std::sync::Arc<Host>>,
) -> Result<()> {
    let mut from = wire::Reader::new(from, "the scheduler", wire::REPLY_BYTES_MAX);
    let serve = || {
        let order: Order = decode("the shard's order", from.expect(&[Kind::Order])?.1)?;
        let host = host()?;
        let (mut process, mut channel) = host.start_worker(&order.job, order.worker, 0)?;
        let scanned = host.scan_shard(&order, &mut channel, &mut |candidate| {
            wire::write(&mut to, Kind::Candidate, &encode(&candidate)).map_err(gone)?;
            Ok(from.expect(&[Kind::Assignment])?.1.into())
        });
        let scanned = scanned.map_err(|error| process.explain(error));
        process.stop();
        scanned
    };
    match serve() {
        Ok(partial) => wire::write(&mut to, Kind::Partial, &encode(&partial)),
        Err(error) => wire::write_failure(&mut to, &error),
    }
    .map_err(gone)
}

impl Host {
    fn scan_shard(
        &self,
        order: &Order,
        worker: &mut Channel,
        ask_merger: &mut dyn FnMut(Candidate) -> Result<Vec<u8>>,
    ) -> Result<Partial> {
        worker.wait_at_most(Some(crate::LEASE))?;
        worker.send(Kind::Shard, &encode(&order.job))?;
        let attestation = self.vouch(worker.challenge(&order.nonce)?)?.attestation;
        worker.send_long(&ask_merger(Candidate { shard: order.shard, attestation })?)?;
        let mut frames = 0;
        loop {
            if let (Kind::Partial, sealed) = worker.from.expect(&[Kind::Pass, Kind::Partial])? {
                return Ok(Partial { shard: order.shard, frames, sealed: sealed.into() });
            }
            self.store.read_frames(OwnerId(order.owner), &order.feed, &mut |chunk| {
                frames += Segment::count_frames(chunk);
                worker.send(Kind::Segments, chunk)
            })?;
            worker.send(Kind::End, &[])?;
        }
    }
}
