//! The enhanced route: the agent holds a [`crate::conversation`] for its device, which only signs.

use priviot_abe::{Access, GroupSignature, Policy, Proof};
use priviot_error::{Code, Error, Result};
use priviot_job::encode;
use serde::Serialize;

use super::{Worker, holdings};
use crate::{
    admission::Hello,
    conversation::{
        FromReceiver, FromSender, Link, Offer, Place, Side, Tally, check_inbox, refused_by_receiver,
    },
    events::{Action, ConnectionId},
    frame::{parse, violation},
    line::{Notice, Request},
};

const ADDRESS_BYTES_MAX: usize = 300;

pub struct Peer {
    /// Of the device that the agent speaks for.
    pub line: ConnectionId,
    link: Option<Link>,
    stage: Stage,
}

/// Each says what must come next.
enum Stage {
    // For a sender.
    Share { offer: Option<Offer>, inbox: String, policy: Access },
    OwnSenderSignature(Access),
    ReceiverSignature(Access),
    Posts(Access, Place),
    // For a receiver.
    SenderSignature,
    OwnReceiverSignature(Box<Proof>),
    Envelopes(Place, Tally),
    OwnConfirmation { place: Place, tally: Tally, is_last: bool },
}

pub fn hung_up() -> Error {
    Code::Unavailable.error(
        "the peer cannot be reached, or hung up before the end",
        "check its address, and that it is running",
    )
}

impl Peer {
    fn link(&mut self) -> Result<&mut Link> {
        self.link.as_mut().ok_or_else(violation)
    }

    fn is_sender(&self) -> bool {
        use Stage::*;
        matches!(
            self.stage,
            Share { .. } | OwnSenderSignature(_) | ReceiverSignature(_) | Posts(..)
        )
    }

    /// Whether its device has heard of it.
    fn is_known(&self) -> bool {
        !matches!(self.stage, Stage::SenderSignature)
    }
}

/// Whether a conversation goes on.
type Step = Result<bool>;

impl Worker<'_> {
    pub(super) fn dial(
        &mut self,
        line: ConnectionId,
        address: String,
        inbox: String,
        policy: Policy,
    ) -> Result<()> {
        check_inbox(&inbox)?;
        let id = self.next_dialled;
        let offer = Offer::generate();
        let own = self.lines.get_mut(&line).ok_or_else(violation)?;
        if address.len() > ADDRESS_BYTES_MAX || own.outgoing.is_some() {
            return Err(violation());
        }
        own.outgoing = Some(id);
        self.next_dialled = id + 1;
        let hello =
            encode(&Hello::Converse { inbox: inbox.clone(), share: offer.share() }).to_vec();
        self.actions.extend([Action::Dial(id, address), Action::Send(id, hello.into())]);
        let stage = Stage::Share { offer: Some(offer), inbox, policy: Access::Policy(policy) };
        self.peers.insert(id, Peer { line, link: None, stage });
        Ok(())
    }

    pub(super) fn accept_peer(
        &mut self,
        id: ConnectionId,
        inbox: &str,
        share: [u8; 32],
    ) -> Result<()> {
        check_inbox(inbox)?;
        let line = self.listener(inbox).ok_or_else(|| {
            let cause = match inbox {
                "" => "no device receives at the other agent, unless under an inbox".into(),
                _ => format!("no device has the inbox {inbox:?} at the other agent"),
            };
            Code::NotFound.error(
                cause,
                "start `priviot agent receive` there, and use the --to that it prints",
            )
        })?;
        let offer = Offer::generate();
        let own = offer.share();
        let link = offer.agree(Side::Receiver, inbox, share)?;
        self.send_clear(id, Ok(own));
        self.peers.insert(id, Peer { line, link: Some(link), stage: Stage::SenderSignature });
        Ok(())
    }

    /// Runs one step of a conversation, which ends if that fails.
    fn step(&mut self, id: ConnectionId, step: impl FnOnce(&mut Self, &mut Peer) -> Step) {
        let Some(mut peer) = self.peers.remove(&id) else { return };
        let goes_on = step(self, &mut peer);
        self.peers.insert(id, peer);
        if !matches!(goes_on, Ok(true)) {
            self.end_peer(id, goes_on.err());
        }
    }

    pub(super) fn hear_peer(&mut self, id: ConnectionId, bytes: &[u8]) {
        self.step(id, |worker, peer| {
            if let Stage::Share { offer, inbox, policy } = &mut peer.stage {
                let share = parse::<Result<_>>(bytes)?.map_err(Error::untrusted)?;
                let offer = offer.take().ok_or_else(violation)?;
                peer.link = Some(offer.agree(Side::Sender, inbox, share)?);
                peer.stage = Stage::OwnSenderSignature(policy.clone());
                worker.ask_for_signature(id, peer)
            } else if peer.is_sender() {
                let message = peer.link()?.channel.open(bytes)?;
                worker.hear_receiver(id, peer, message)
            } else {
                let message = peer.link()?.channel.open(bytes)?;
                worker.hear_sender(id, peer, message)
            }
        });
    }

    fn hear_receiver(&mut self, id: ConnectionId, peer: &mut Peer, message: FromReceiver) -> Step {
        match (&peer.stage, message) {
            (Stage::ReceiverSignature(policy), FromReceiver::Signature(signature)) => {
                let policy = policy.clone();
                let proof = self.verify(id, peer, *signature)?;
                peer.stage = Stage::Posts(policy, peer.link()?.first_place(&proof));
                self.notify(peer.line, &Notice::Opened(id, proof));
            }
            (Stage::Posts(..), FromReceiver::Confirmed(tally)) => {
                self.notify(peer.line, &Notice::Confirmed(tally));
            }
            (_, FromReceiver::Refused(error)) => return Err(refused_by_receiver(error)),
            _ => return Err(violation()),
        }
        Ok(true)
    }

    fn hear_sender(&mut self, id: ConnectionId, peer: &mut Peer, message: FromSender) -> Step {
        match (&mut peer.stage, message) {
            (Stage::SenderSignature, FromSender::Signature(signature)) => {
                peer.stage = Stage::OwnReceiverSignature(self.verify(id, peer, *signature)?);
                return self.ask_for_signature(id, peer);
            }
            (Stage::Envelopes(place, tally), FromSender::Envelope(sealed)) => {
                let held = holdings(&self.holdings)?;
                let notice = match place.take().decrypt(&held.bulletin, &held.key, &sealed) {
                    Ok(message) => {
                        tally.delivered += 1;
                        Notice::Message(id, message.into())
                    }
                    Err(error) if error.code == Code::Conflict => return Err(error),
                    Err(error) => {
                        tally.undecryptable += 1;
                        Notice::Undecryptable(id, error)
                    }
                };
                self.notify(peer.line, &notice);
            }
            (&mut Stage::Envelopes(place, tally), FromSender::Confirm { is_last }) => {
                peer.stage = Stage::OwnConfirmation { place, tally, is_last };
                self.notify(peer.line, &Notice::Confirm(id));
            }
            _ => return Err(violation()),
        }
        Ok(true)
    }

    /// A device's part in one of its conversations. If that has ended, the device has been told.
    pub(super) fn relay(&mut self, line: ConnectionId, request: Request) {
        let id = match request {
            Request::Signed(id, _) | Request::Confirmed(id) => Some(id),
            _ => self.lines.get(&line).and_then(|line| line.outgoing),
        };
        if let Some(id) = id.filter(|id| self.peers.get(id).is_some_and(|peer| peer.line == line)) {
            self.step(id, |worker, peer| worker.hear_own_device(id, peer, request));
        }
    }

    fn hear_own_device(&mut self, id: ConnectionId, peer: &mut Peer, request: Request) -> Step {
        match (&mut peer.stage, request) {
            (Stage::OwnSenderSignature(policy), Request::Signed(_, signature)) => {
                peer.stage = Stage::ReceiverSignature(policy.clone());
                self.tell(id, peer, &FromSender::Signature(signature))
            }
            (Stage::Posts(policy, place), Request::Post(message)) => {
                let bulletin = &holdings(&self.holdings)?.bulletin;
                let sealed = place.take().encrypt(bulletin, policy, &message)?;
                self.tell(id, peer, &FromSender::Envelope(sealed.into()))
            }
            (Stage::Posts(..), Request::Confirm { is_last }) => {
                self.tell(id, peer, &FromSender::Confirm { is_last })
            }
            (Stage::OwnReceiverSignature(proof), Request::Signed(_, signature)) => {
                let proof = proof.clone();
                peer.stage = Stage::Envelopes(peer.link()?.first_place(&proof), Tally::default());
                self.notify(peer.line, &Notice::Opened(id, proof));
                self.tell(id, peer, &FromReceiver::Signature(signature))
            }
            (&mut Stage::OwnConfirmation { place, tally, is_last }, Request::Confirmed(_)) => {
                peer.stage = Stage::Envelopes(place, tally);
                self.tell(id, peer, &FromReceiver::Confirmed(tally)).map(|_| !is_last)
            }
            _ => Err(violation()),
        }
    }

    fn verify(
        &mut self,
        id: ConnectionId,
        peer: &mut Peer,
        signature: GroupSignature,
    ) -> Result<Box<Proof>> {
        let proof = peer.link()?.peer_proof(signature);
        holdings(&self.holdings)?.bulletin.verify(&proof)?;
        self.actions.push(Action::Admit(id));
        Ok(proof.into())
    }

    fn ask_for_signature(&mut self, id: ConnectionId, peer: &mut Peer) -> Step {
        let device = self.lines.get(&peer.line).ok_or_else(hung_up)?.device;
        let kit = holdings(&self.holdings)?.bulletin.signing_kit(device)?;
        self.notify(peer.line, &Notice::Sign(id, peer.link()?.own_digest(), kit.into()));
        Ok(true)
    }

    fn tell(&mut self, id: ConnectionId, peer: &mut Peer, message: &impl Serialize) -> Step {
        self.actions.push(Action::Send(id, peer.link()?.channel.seal(message).into()));
        Ok(true)
    }

    pub(super) fn end_peer(&mut self, id: ConnectionId, error: Option<Error>) {
        let Some(mut peer) = self.peers.remove(&id) else { return };
        if let Some(error) = error.as_ref().filter(|_| !peer.is_sender()) {
            // It fails only if there is no link to tell the sender over.
            let _ = self.tell(id, &mut peer, &FromReceiver::Refused(error.clone()));
            self.log_refusal(id, error);
        }
        self.actions.push(Action::Close(id));
        if peer.is_known() {
            self.notify(peer.line, &Notice::Ended(id, error));
        }
    }
}
