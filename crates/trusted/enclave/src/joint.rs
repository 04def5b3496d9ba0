//! The worker's side of a job with several parties. Any message that a party did not send to this
//! very worker, in its own role and once, ends the job.

use std::{
    collections::BTreeSet,
    io::{Read, Write},
};

use priviot_engine::joint::{self, Supplies};
use priviot_error::{Code, Error, Result};
use priviot_job::{
    Digest, Identity, InputReceiver, Job, decode, encode,
    wire::{Kind, Relayed},
};

use crate::worker::{Host, Witness};

/// A party whose connection broke may start its input again.
const ATTEMPTS_MAX: usize = 16;

#[derive(Default)]
struct Seat {
    receiver: Option<InputReceiver>,
    greetings: BTreeSet<[u8; 32]>,
    last_greeting: [u8; 32],
}

fn abort(cause: &str) -> Error {
    Code::Tampered.error(
        format!("the job is aborted: {cause}"),
        "the server or a party misbehaves; make the job again",
    )
}

impl Seat {
    fn is_taken(&self) -> bool {
        self.receiver.as_ref().is_some_and(InputReceiver::is_complete)
    }

    fn take(
        &mut self,
        job: &Job,
        identity: &Identity,
        relayed: &Relayed,
        bytes_max: usize,
    ) -> Result<()> {
        if self.is_taken() {
            return Err(abort("a party's input came a second time"));
        }
        if !relayed.is_greeting {
            return self
                .receiver
                .as_mut()
                .ok_or_else(|| abort("an input came without its greeting"))?
                .receive(&relayed.message);
        }
        let receiver = InputReceiver::new(job, identity, &relayed.message, bytes_max)?;
        self.last_greeting = receiver.greeting().0;
        if receiver.role() != relayed.role {
            return Err(abort("an input came in another party's role"));
        }
        if !self.greetings.insert(self.last_greeting) || self.greetings.len() > ATTEMPTS_MAX {
            return Err(abort("a party's input was replayed"));
        }
        self.receiver = Some(receiver);
        Ok(())
    }
}

impl<R: Read, W: Write> Host<R, W> {
    pub(crate) fn run_joint_job(
        &mut self,
        job: &Job,
        identity: &Identity,
        witness: Witness<'_>,
    ) -> Result<()> {
        let terms = self.from.expect(&[Kind::Terms])?.1.to_vec();
        let mut seats = Vec::from_iter(job.parties.iter().map(|_| Seat::default()));
        // An equal share, so that no party can crowd out another.
        let bytes_max = (2 * priviot_engine::input_bytes_max(job) / seats.len()).max(256 << 10);
        while let Some(message) = self.next_input(job, identity, witness)? {
            let relayed: Relayed = decode("an input", &message)?;
            let seat = seats
                .get_mut(usize::from(relayed.role))
                .ok_or_else(|| abort("an input came in a role that the job lacks"))?;
            seat.take(job, identity, &relayed, bytes_max)?;
            self.send(Kind::Received, &[seat.is_taken().into()])?;
        }
        if !seats.iter().all(Seat::is_taken) {
            return Err(abort("it was started before all had joined"));
        }
        let greetings = Digest::of(
            "priviot 1 greetings",
            &Vec::from_iter(seats.iter().map(|seat| &seat.last_greeting[..])),
        );
        let receivers = Vec::from_iter(seats.into_iter().filter_map(|seat| seat.receiver));
        let keys = Vec::from_iter(receivers.iter().map(InputReceiver::reply_key));
        let inputs = receivers.into_iter().map(InputReceiver::finish).collect::<Result<_>>()?;
        let ending = joint::run(job, &terms, inputs, greetings, self, identity);
        self.finish_pass()?;

        // Any other failure may depend on someone's readings, and so is part of the result.
        let is_for_all = |error: &&Error| {
            matches!(error.code, Code::Tampered | Code::Withheld | Code::Unavailable)
        };
        let replies = job.parties.iter().zip(&keys).map(|(party, key)| {
            let own = match job.recipients.contains(party) {
                true => ending.as_ref().map(Some),
                false => ending.as_ref().err().filter(is_for_all).map_or(Ok(None), Err),
            };
            key.seal(job, &own.map_err(Error::clone))
        });
        replies.into_iter().try_for_each(|reply| self.send(Kind::Outcome, &reply))
    }
}

impl<R: Read, W: Write> Supplies for Host<R, W> {
    fn pass(&mut self, role: u16, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.ask(Kind::Pass, &encode(&role), visit)
    }

    fn fetch(&mut self, digest: Digest, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.ask(Kind::Fetch, &encode(&digest), visit)
    }
}
