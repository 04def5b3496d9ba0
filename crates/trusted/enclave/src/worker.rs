//! The worker's side of the protocol. Every byte from the host is hostile.

use std::io::{Read, Write};

use priviot_attest::Attester;
use priviot_cipher::Trial;
use priviot_engine::{Cluster, Frames};
use priviot_error::{Code, Result};
use priviot_job::{
    Identity, InputReceiver, Job, Outcome, decode, encode,
    shards::Offer,
    wire::{self, Kind},
};

/// What gives evidence, and its notes on what the platform lacks.
#[derive(Clone, Copy)]
pub(crate) struct Witness<'a> {
    attester: &'a dyn Attester,
    notes: &'a [String],
}

pub(crate) struct Host<R, W> {
    pub from: wire::Reader<R>,
    to: W,
    /// A pass has begun, and the host has not finished sending it.
    in_pass: bool,
    pub offer: Option<Offer>,
}

/// Runs one job. An error, which the host gets too, is about the protocol and never about readings:
/// whatever goes wrong once they are opened is sealed to the recipient. A platform that gives no
/// evidence gets no job, and nothing stands in.
pub fn serve(
    from: &mut dyn Read,
    to: &mut dyn Write,
    attester: Result<&dyn Attester>,
    notes: &[String],
) -> Result<()> {
    let mut host = Host {
        from: wire::Reader::new(from, "the host", wire::REQUEST_BYTES_MAX),
        to,
        in_pass: false,
        offer: None,
    };
    attester.and_then(|attester| host.run_job(Witness { attester, notes })).inspect_err(|error| {
        // If this fails too, the host is gone and nobody is left to tell.
        let _ = wire::write_failure(&mut host.to, error);
    })
}

impl<R: Read, W: Write> Host<R, W> {
    fn run_job(&mut self, witness: Witness<'_>) -> Result<()> {
        let (kind, job): (_, Job) =
            match self.from.expect(&[Kind::Job, Kind::Shard, Kind::Trials])? {
                (Kind::Trials, _) => return self.run_trials(witness.attester),
                (kind, job) => (kind, decode("the job", job)?),
            };
        job.check()?;
        if kind == Kind::Shard {
            return self.run_shard(&job, witness);
        }
        let identity = Identity::generate();
        if job.kind.is_joint() {
            return self.run_joint_job(&job, &identity, witness);
        }
        let mut receiver: Option<InputReceiver> = None;
        while let Some(message) = self.next_input(&job, &identity, witness)? {
            match &mut receiver {
                Some(receiver) => receiver.receive(&message)?,
                None => {
                    receiver = Some(InputReceiver::new(
                        &job,
                        &identity,
                        &message,
                        priviot_engine::input_bytes_max(&job),
                    )?)
                }
            }
            self.send(Kind::Received, &[])?;
        }
        let receiver = receiver.ok_or_else(|| {
            Code::Tampered.error("the job was started before its input came", "try again")
        })?;
        let input = decode("the job's input", &receiver.finish()?);
        let ending = input.and_then(|input| priviot_engine::run(&job, input, self, &identity));
        self.finish_pass()?;
        self.send(
            Kind::Outcome,
            &encode(&Outcome::seal(&job, &identity, &job.recipients[0], &ending)?),
        )
    }

    /// Answers challenges until an input comes. None means that the job is to run.
    pub(crate) fn next_input(
        &mut self,
        job: &Job,
        identity: &Identity,
        witness: Witness<'_>,
    ) -> Result<Option<Vec<u8>>> {
        loop {
            let nonce = match self.from.expect(&[Kind::Nonce, Kind::Input, Kind::Run])? {
                (Kind::Nonce, nonce) => decode("the nonce", nonce)?,
                (Kind::Input, message) => return Ok(Some(message.into())),
                (_, offer) => {
                    self.offer =
                        (!offer.is_empty()).then(|| decode("the offer", offer)).transpose()?;
                    return Ok(None);
                }
            };
            self.answer_challenge(job, identity, witness, &nonce)?;
        }
    }

    pub(crate) fn answer_challenge(
        &mut self,
        job: &Job,
        identity: &Identity,
        Witness { attester, notes }: Witness<'_>,
        nonce: &[u8; 32],
    ) -> Result<()> {
        let report_data = priviot_job::Attestation::report_data(job, identity.public(), nonce);
        self.send(
            Kind::Evidence,
            &encode(&(identity.public(), attester.evidence(&report_data)?, notes)),
        )
    }

    /// Has the host send something, and shows it in chunks.
    pub(crate) fn ask(
        &mut self,
        kind: Kind,
        payload: &[u8],
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.send(kind, payload)?;
        self.from.segments(&mut |chunk| visit(chunk).inspect_err(|_| self.in_pass = true))
    }

    /// Stopping within a pass would show the host at which frame the engine gave up.
    pub(crate) fn finish_pass(&mut self) -> Result<()> {
        if self.in_pass { self.from.segments(&mut |_| Ok(())) } else { Ok(()) }
    }

    /// Works for the host to time. This worker has no identity, so no key can ever reach it, and
    /// its evidence binds nothing.
    fn run_trials(&mut self, attester: &dyn Attester) -> Result<()> {
        self.send(Kind::Evidence, &attester.evidence(&[0; 64])?.0)?;
        loop {
            let (_, trial) = self.from.expect(&[Kind::Trials])?;
            decode::<Trial>("the trial", trial)?.run().map_err(|_| {
                Code::Limit.error("the trial is too large", "use fewer or shorter messages")
            })?;
            self.send(Kind::Received, &[])?;
        }
    }

    pub(crate) fn send(&mut self, kind: Kind, payload: &[u8]) -> Result<()> {
        wire::write(&mut self.to, kind, payload).map_err(|error| {
            Code::Unavailable.error(format!("the host stopped listening: {error}"), "try again")
        })
    }
}

impl<R: Read, W: Write> Frames for Host<R, W> {
    fn pass(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.ask(Kind::Pass, &[], visit)
    }

    fn cluster(&mut self) -> Option<&mut dyn Cluster> {
        Some(self)
    }
}
