//! The scheduler's stream, between a merger and its shards. Each run has fresh keys and nonces, so an
//! input is no stream, but a list of edits to the honest one.

use std::collections::VecDeque;

use priviot_attest::{Attester, InsecureSimulator, simulator_collateral};
use priviot_engine::{Arrival, Cluster, Frames, Input, shards};
use priviot_error::Result;
use priviot_frame::Segment;
use priviot_job::{
    Attestation, Identity, Job, decode, encode,
    shards::{Assignment, Candidate, Mandate, Offer, Partial, Round},
};

use crate::shards::Chunk;

const NOW_UNIX: u64 = 1_800_000_000;
pub const EDITS: [&[u8]; 4] = [&[], &[0, 0, 0, 1], &[1, 9, 0, 0x80], &[4, 1, 0, 3, 5, 0, 0, 1]];

struct Scheduler<'a> {
    job: &'a Job,
    /// Of each shard, which has one sender.
    segments: Vec<&'a [u8]>,
    /// Each is a message's number, two bytes of offset, and the bits to flip there. None cuts it off.
    edits: &'a [[u8; 4]],
    carried: usize,
    nonce: [u8; 32],
    unstarted: std::ops::Range<u32>,
    candidate: Option<(u32, Identity)>,
    partials: VecDeque<Partial>,
}

fn attestation(job: &Job, enclave: &Identity, nonce: &[u8; 32]) -> Attestation {
    let report_data = Attestation::report_data(job, enclave.public(), nonce);
    Attestation {
        keys: enclave.public().clone(),
        evidence: InsecureSimulator::default().evidence(&report_data).unwrap(),
        collateral: simulator_collateral(),
    }
}

impl Scheduler<'_> {
    fn carry<T: serde::Serialize + serde::de::DeserializeOwned>(&mut self, sent: &T) -> Result<T> {
        let mut bytes = encode(sent).to_vec();
        for &[message, low, high, bits] in self.edits {
            let offset = usize::from(u16::from_le_bytes([low, high]));
            match bytes.get_mut(offset).filter(|_| usize::from(message) == self.carried) {
                Some(_) if bits == 0 => bytes.truncate(offset),
                Some(byte) => *byte ^= bits,
                None => {}
            }
        }
        self.carried += 1;
        decode("a message", &bytes)
    }
}

impl Frames for Scheduler<'_> {
    fn pass(&mut self, _: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        panic!("the job is not sharded")
    }

    fn cluster(&mut self) -> Option<&mut dyn Cluster> {
        Some(self)
    }
}

impl Cluster for Scheduler<'_> {
    fn offer(&self) -> Offer {
        Offer { shards_max: self.segments.len() as u32, frames_min: 1 }
    }

    fn begin(&mut self, round: &Round) -> Result<()> {
        self.nonce = round.nonce;
        self.unstarted = 0..round.shards.len() as u32;
        Ok(())
    }

    fn next(&mut self, _: usize) -> Result<Arrival> {
        if let Some(shard) = self.unstarted.next() {
            let enclave = Identity::generate();
            let attestation = attestation(self.job, &enclave, &self.nonce);
            self.candidate = Some((shard, enclave));
            return Ok(Arrival::Candidate(self.carry(&Candidate { shard, attestation })?.into()));
        }
        match self.partials.pop_front() {
            Some(partial) => self.carry(&partial).map(Arrival::Partial),
            None => Ok(Arrival::End),
        }
    }

    fn assign(&mut self, assignment: &Assignment) -> Result<()> {
        let (shard, enclave) = self.candidate.take().unwrap();
        let (key, work) = self.carry(assignment)?.open(self.job, &enclave)?;
        let result = shards::scan(&work, &mut Chunk(self.segments[shard as usize]));
        self.partials.push_back(Partial { shard, frames: 0, sealed: key.seal(&result) });
        Ok(())
    }
}

/// `segments` has one for each sender.
pub fn run(
    job: &Job,
    owner: &Identity,
    mut input: Input,
    mut segments: &[u8],
    edits: &[u8],
) -> Option<()> {
    let merger = Identity::generate();
    let nonce = [0; 32];
    let evidence = attestation(job, &merger, &nonce);
    input.mandate = Some(Mandate::new(job, owner, None, &evidence, nonce, NOW_UNIX));
    let next_segment = || {
        let whole = segments;
        Segment::take(&mut segments).ok()?;
        Some(&whole[..whole.len() - segments.len()])
    };
    let mut scheduler = Scheduler {
        job,
        segments: std::iter::from_fn(next_segment).collect(),
        edits: edits.as_chunks().0,
        carried: 0,
        nonce,
        unstarted: 0..0,
        candidate: None,
        partials: VecDeque::new(),
    };
    priviot_engine::run(job, input, &mut scheduler, &merger).ok().map(drop)
}
