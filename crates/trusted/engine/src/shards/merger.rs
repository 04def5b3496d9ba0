//! The enclave that the owner attested, in a sharded job. Whoever schedules the shards is hostile.

use std::ops::Range;

use priviot_error::{Code, Error, Result, setting::ENGINE};
use priviot_job::{
    Counts, Digest, Identity, Job, Profile, decode, encode,
    shards::{
        Candidate, Handover, Mandate, Offer, Partial, PartialKey, Round, SHARDS_MAX, ShardRecord,
    },
};
use priviot_learn::{Rows, Shards, Visit};

use super::{Report, Work};
use crate::{Arrival, Cluster, Input, Seen, Sender};

/// Enclaves that may get one shard's keys for one scan.
const ATTEMPTS_MAX: usize = 64;

pub struct Merger<'a> {
    job: &'a Job,
    identity: &'a Identity,
    input: &'a Input,
    mandate: &'a Mandate,
    cluster: &'a mut dyn Cluster,
    shards: Vec<Shard>,
    rounds: u64,
    /// The task wants the rows themselves, so it must start again in one enclave.
    pub is_indivisible: bool,
}

struct Shard {
    senders: Range<usize>,
    enclaves: Vec<Profile>,
    /// One for each enclave that was given the shard in this round.
    keys: Vec<PartialKey>,
    first_scan: Option<Seen>,
}

/// What the shards read, taken together.
pub struct Merged {
    pub seen: Seen,
    pub shards: Vec<ShardRecord>,
}

fn misscheduled(what: impl std::fmt::Display) -> Error {
    Code::Tampered.error(
        format!("the scheduler {what}"),
        format!("the server's cluster misbehaves; try again, or use {}", ENGINE.to("local")),
    )
}

/// Runs of senders with about equal numbers of frames.
fn divide(senders: &[Sender], offer: Offer) -> Vec<Range<usize>> {
    let total: u128 = senders.iter().map(|sender| u128::from(sender.frames_expected)).sum();
    let count =
        (total / u128::from(offer.frames_min.max(1))).min(offer.shards_max.min(SHARDS_MAX).into());
    let mut before = 0;
    let shard_of_each = Vec::from_iter(senders.iter().map(|sender| {
        let frames = u128::from(sender.frames_expected);
        before += frames;
        // By the sender's middle frame.
        ((2 * before - frames) * count / (2 * total).max(1)).min(count.saturating_sub(1))
    }));
    let mut end = 0;
    let range = |run: &[u128]| {
        end += run.len();
        end - run.len()..end
    };
    shard_of_each.chunk_by(|a, b| a == b).map(range).collect()
}

impl<'a> Merger<'a> {
    /// None if the owner gave no mandate, or there is not enough to divide.
    pub fn new(
        job: &'a Job,
        identity: &'a Identity,
        input: &'a Input,
        cluster: &'a mut dyn Cluster,
    ) -> Option<Self> {
        let shard =
            |senders| Shard { senders, enclaves: Vec::new(), keys: Vec::new(), first_scan: None };
        let shards = Vec::from_iter(divide(&input.senders, cluster.offer()).into_iter().map(shard));
        let mandate = input.mandate.as_ref().filter(|_| shards.len() > 1)?;
        let rounds = 0;
        let is_indivisible = false;
        Some(Self { job, identity, input, mandate, cluster, shards, rounds, is_indivisible })
    }

    pub fn finish(self) -> Merged {
        let mut counts = Counts::default();
        let mut coverage = Vec::new();
        let mut shards = Vec::new();
        for Shard { senders, enclaves, first_scan, .. } in self.shards {
            let own = first_scan.unwrap_or_default();
            let frames = Counts { passes: self.rounds, ..own.counts };
            counts = counts.beside(frames);
            coverage.extend(own.coverage);
            shards.push(ShardRecord {
                senders: senders.start as u64..senders.end as u64,
                frames,
                input: Digest::of("priviot 1 shard", &[&self.input.salt, &own.frames.0]),
                enclaves,
            });
        }
        let inputs = Vec::from_iter(shards.iter().map(|shard| &shard.input.0[..]));
        let frames = Digest::of("priviot 1 shards", &inputs);
        Merged { seen: Seen { counts, frames, coverage }, shards }
    }

    fn assign(&mut self, candidate: &Candidate, nonce: &[u8; 32], question: &[u8]) -> Result<()> {
        let number = candidate.shard;
        let shard = (self.shards.get_mut(number as usize))
            .filter(|shard| shard.keys.len() < ATTEMPTS_MAX)
            .ok_or_else(|| misscheduled(format!("asks for shard {number} too often")))?;
        let work = encode(&Work {
            plan: self.input.plan_text().into(),
            senders: self.input.senders[shard.senders.clone()].into(),
            question: question.into(),
        });
        let Handover { assignment, key, enclave } =
            self.mandate.assign(self.job, self.identity, &candidate.attestation, nonce, &work)?;
        shard.keys.push(key);
        if !shard.enclaves.contains(&enclave) {
            shard.enclaves.push(enclave);
        }
        self.cluster.assign(&assignment)
    }

    /// The answer in what must be the result of shard `due`.
    fn open(&mut self, due: usize, partial: &Partial) -> Result<Vec<u8>> {
        let number = partial.shard as usize;
        if number < due {
            return Err(misscheduled(format!("repeated shard {number}")));
        }
        let shard = match self.shards.get_mut(due) {
            Some(shard) if number == due => shard,
            Some(_) => return Err(misscheduled(format!("dropped shard {due}"))),
            None => return Err(misscheduled(format!("made up shard {number}"))),
        };
        let opened =
            shard.keys.iter().find_map(|key| key.open(&partial.sealed)).ok_or_else(|| {
                misscheduled(format!(
                    "swapped the result of shard {due} for another, or altered it"
                ))
            })?;
        let Report { seen, answer } = decode::<Result<Report>>("a shard's result", &opened)??;
        let frames = seen.frames;
        if shard.first_scan.get_or_insert(seen).frames != frames {
            return Err(Code::Tampered.error(
                format!(
                    "shard {due} was given other frames on pass {} than on the first",
                    self.rounds
                ),
                "the server misbehaves, or readings were erased meanwhile; try again",
            ));
        }
        Ok(answer)
    }
}

impl Shards for Merger<'_> {
    fn count(&self) -> usize {
        self.shards.len()
    }

    fn ask(&mut self, question: &[u8], visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let nonce = priviot_job::random();
        let senders = &self.input.senders;
        let ids =
            |shard: &Shard| senders[shard.senders.clone()].iter().map(|sender| sender.id).collect();
        self.cluster.begin(&Round { nonce, shards: self.shards.iter().map(ids).collect() })?;
        self.shards.iter_mut().for_each(|shard| shard.keys.clear());
        self.rounds += 1;
        // The round is read to its end, or the host would see in which shard it failed.
        let mut due = 0;
        let mut merged = Ok(());
        loop {
            match self.cluster.next(super::message_bytes_max(self.job))? {
                Arrival::Candidate(candidate) => self.assign(&candidate, &nonce, question)?,
                Arrival::Partial(partial) => {
                    merged = merged.and_then(|()| visit(&self.open(due, &partial)?));
                    due += 1;
                }
                Arrival::End if merged.is_ok() && due < self.shards.len() => {
                    return Err(misscheduled(format!("dropped shard {due}")));
                }
                Arrival::End => return merged,
            }
        }
    }
}

impl Rows for Merger<'_> {
    fn scan(&mut self, _: Visit<'_>) -> Result<()> {
        self.is_indivisible = true;
        Err(Code::Usage.error("this scan cannot be sharded", "run it in one enclave"))
    }

    fn shards(&mut self) -> Option<&mut dyn Shards> {
        Some(self)
    }
}
