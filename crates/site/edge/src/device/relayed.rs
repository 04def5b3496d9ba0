//! The enhanced route: the device signs once for each conversation, and its agent does the rest.

use std::collections::HashSet;

use priviot_abe::{Key, Policy, Proof, Signer, SigningKit};
use priviot_agent::{
    conversation::Tally,
    events::ConnectionId,
    frame::violation,
    line::{Notice, Request},
};
use priviot_error::{Error, Result};
use priviot_job::Digest;

use super::{Event, Line, Outgoing, Sink};

fn sign(key: &Key, id: ConnectionId, digest: Digest, kit: SigningKit) -> Result<Request> {
    Ok(Request::Signed(id, Signer::new(key, kit)?.sign(digest).into()))
}

/// What a notice means to a sender that waited for another.
fn failure(notice: Notice) -> Error {
    match notice {
        Notice::Failed(error) | Notice::Ended(_, Some(error)) => error,
        _ => violation(),
    }
}

pub fn connect(
    key: &Key,
    mut line: Line,
    address: &str,
    inbox: &str,
    policy: &Policy,
) -> Result<(Box<dyn Outgoing>, Proof)> {
    let address = address.into();
    let inbox = inbox.into();
    let policy = policy.to_string();
    line.send(&Request::Dial { address, inbox, policy })?;
    match line.receive()? {
        Notice::Sign(id, digest, kit) => line.send(&sign(key, id, digest, *kit)?)?,
        other => return Err(failure(other)),
    }
    match line.receive()? {
        Notice::Opened(_, proof) => Ok((Box::new(line), *proof)),
        other => Err(failure(other)),
    }
}

impl Outgoing for Line {
    fn post(&mut self, message: &[u8]) -> Result<()> {
        self.send(&Request::Post(message.to_vec().into()))
    }

    fn confirm(&mut self, is_last: bool) -> Result<Tally> {
        self.send(&Request::Confirm { is_last })?;
        match self.receive()? {
            Notice::Confirmed(tally) => Ok(tally),
            other => Err(failure(other)),
        }
    }
}

pub fn listen(mut line: Line, inbox: &str) -> Result<Line> {
    line.call(&Request::Listen { inbox: inbox.into() })??;
    line.socket.wait_at_most(None).map(|()| line)
}

pub fn receive(key: &Key, mut line: Line, mut sink: Sink) -> Result<()> {
    let mut open = HashSet::new();
    loop {
        let event = match line.receive()? {
            Notice::Message(id, message) => Event::Message(id, message.into_vec()),
            Notice::Undecryptable(id, error) => Event::Undecryptable(id, error),
            Notice::Opened(id, proof) => {
                open.insert(id);
                Event::Opened(id, proof)
            }
            Notice::Ended(id, error) if open.remove(&id) => Event::Ended(id, error),
            Notice::Ended(_, error) => Event::Refused(error.unwrap_or_else(violation)),
            Notice::Sign(id, digest, kit) => {
                line.send(&sign(key, id, digest, *kit)?)?;
                continue;
            }
            Notice::Confirm(id) => {
                line.send(&Request::Confirmed(id))?;
                continue;
            }
            other => return Err(failure(other)),
        };
        if sink(event)?.is_break() {
            return Ok(());
        }
    }
}
