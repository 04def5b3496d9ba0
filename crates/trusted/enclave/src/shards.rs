//! The byte stream of a sharded job, for its merger and for a shard.

use std::io::{Read, Write};

use priviot_engine::{Arrival, Cluster, shards};
use priviot_error::Result;
use priviot_job::{
    Identity, Job, decode, encode,
    shards::{Assignment, Offer, Round},
    wire::Kind,
};

use crate::worker::{Host, Witness};

impl<R: Read, W: Write> Host<R, W> {
    /// Makes one scan of one shard, for a merger that has proved itself.
    pub(crate) fn run_shard(&mut self, job: &Job, witness: Witness<'_>) -> Result<()> {
        let identity = Identity::generate();
        let nonce = decode("the nonce", self.from.expect(&[Kind::Nonce])?.1)?;
        self.answer_challenge(job, &identity, witness, &nonce)?;
        let assignment = self.from.gather(shards::message_bytes_max(job))?;
        let (key, work) =
            decode::<Assignment>("a shard's assignment", &assignment)?.open(job, &identity)?;
        let result = shards::scan(&work, self);
        self.finish_pass()?;
        self.send(Kind::Partial, &key.seal(&result))
    }
}

impl<R: Read, W: Write> Cluster for Host<R, W> {
    fn offer(&self) -> Offer {
        self.offer.unwrap_or(Offer { shards_max: 1, frames_min: 1 })
    }

    fn begin(&mut self, round: &Round) -> Result<()> {
        self.send(Kind::Round, &encode(round))
    }

    fn next(&mut self, bytes_max: usize) -> Result<Arrival> {
        Ok(match self.from.expect(&[Kind::Candidate, Kind::Partial, Kind::End])? {
            (Kind::Candidate, candidate) => {
                Arrival::Candidate(decode("a shard's evidence", candidate)?)
            }
            (Kind::Partial, _) => {
                Arrival::Partial(decode("a shard's result", &self.from.gather(bytes_max)?)?)
            }
            _ => Arrival::End,
        })
    }

    fn assign(&mut self, assignment: &Assignment) -> Result<()> {
        self.send(Kind::Assignment, &encode(assignment))
    }
}
