//! The enclave. A connection starts as a stranger, and may become a device's line or a peer.

mod lines;
mod peers;
mod strangers;

use std::{
    collections::HashMap,
    io::{self, Read, Write},
};

use priviot_abe::{Bulletin, Key, Secret};
use priviot_attest::Attester;
use priviot_error::{Code, Error, Result};
use priviot_job::{Digest, Identity, encode};
use serde::Serialize;

use crate::{
    admission::Session,
    events::{Action, ConnectionId, Event, FIRST_DIALLED},
    frame::{self, WORKER_BYTES_MAX},
};
use lines::Line;
use peers::Peer;

struct Worker<'a> {
    attester: &'a dyn Attester,
    identity: Identity,
    /// The only one whose provisions are taken. The host chooses it, and gains nothing by that:
    /// a device shares no secret with another authority.
    authority: Digest,
    holdings: Option<Holdings>,
    /// With the digest of the claims that each was greeted with, until it introduces itself.
    strangers: HashMap<ConnectionId, Option<Digest>>,
    lines: HashMap<ConnectionId, Line>,
    peers: HashMap<ConnectionId, Peer>,
    next_dialled: ConnectionId,
    actions: Vec<Action>,
}

/// What the authority has provided.
struct Holdings {
    key: Key,
    bulletin: Bulletin,
    pairings: HashMap<u32, Secret>,
    /// By ticket: the newest one of each device.
    sessions: HashMap<[u8; 32], (u32, Session)>,
}

/// Serves until the host hangs up. A platform that gives no evidence gets no key: the host is told
/// why, and nothing stands in.
pub fn serve(
    from: &mut dyn Read,
    mut to: &mut dyn Write,
    attester: Result<&dyn Attester>,
    notes: &[String],
) -> Result<()> {
    let mut from = io::BufReader::new(from);
    let lost = |error: io::Error| {
        Code::Unavailable.error(format!("the agent has lost its host: {error}"), "start it again")
    };
    let authority = frame::parse(&frame::read(&mut from, WORKER_BYTES_MAX).map_err(lost)?)?;
    frame::write(&mut to, &encode(&attester.as_ref().map(|_| notes))).map_err(lost)?;
    let mut worker = Worker {
        attester: attester?,
        identity: Identity::generate(),
        authority,
        holdings: None,
        strangers: HashMap::new(),
        lines: HashMap::new(),
        peers: HashMap::new(),
        next_dialled: FIRST_DIALLED,
        actions: Vec::new(),
    };
    loop {
        match frame::read(&mut from, WORKER_BYTES_MAX) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            event => worker.handle(frame::parse(&event.map_err(lost)?)?),
        }
        frame::write(&mut to, &encode(&std::mem::take(&mut worker.actions))).map_err(lost)?;
    }
}

fn unprovisioned() -> Error {
    Code::Unavailable.error("the agent has no key yet", "run `priviot abe provision` for it")
}

fn holdings(holdings: &Option<Holdings>) -> Result<&Holdings> {
    holdings.as_ref().ok_or_else(unprovisioned)
}

impl Worker<'_> {
    fn handle(&mut self, event: Event) {
        match event {
            // The host must not put a stranger in the place of a connection that is in use.
            Event::Accepted(id)
                if id >= FIRST_DIALLED
                    || self.lines.contains_key(&id)
                    || self.peers.contains_key(&id) => {}
            Event::Accepted(id) => drop(self.strangers.insert(id, None)),
            Event::Received(id, bytes) => {
                if let Some(claims) = self.strangers.remove(&id) {
                    self.hear_stranger(id, claims, &bytes);
                } else if self.lines.contains_key(&id) {
                    self.hear_device(id, &bytes);
                } else {
                    self.hear_peer(id, &bytes);
                }
            }
            Event::Closed(id) => {
                self.strangers.remove(&id);
                self.end_line(id);
                self.end_peer(id, Some(peers::hung_up()));
            }
        }
    }

    fn send_clear(&mut self, id: ConnectionId, answer: Result<impl Serialize>) {
        self.actions.push(Action::Send(id, encode(&answer).to_vec().into()));
    }

    fn log_refusal(&mut self, id: ConnectionId, error: &Error) {
        self.actions.push(Action::Log(format!("connection {id} is refused: {error}")));
    }
}
