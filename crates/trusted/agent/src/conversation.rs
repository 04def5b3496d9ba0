//! One sender's messages to one receiver, on any route: X25519, a group signature from each device
//! over both shares, and then envelopes in a sealed sequence. The signatures say who may speak, the
//! fresh shares and the sequence stop replays, and the envelopes say who may read.

use priviot_abe::{Access, Bulletin, GroupSignature, Key, Proof, Secret, envelope};
use priviot_error::{Code, Error, Result};
use priviot_job::{Digest, encode};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use x25519_dalek::{X25519_BASEPOINT_BYTES, x25519};
use zeroize::Zeroizing;

use crate::{Channel, frame::violation};

pub const MESSAGE_BYTES_MAX: usize = 1 << 20;
const INBOX_BYTES_MAX: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Sender,
    Receiver,
}

#[derive(Serialize, Deserialize)]
pub enum FromSender {
    /// The sender signs first, so that a stranger costs the receiving device no signature.
    Signature(Box<GroupSignature>),
    Envelope(ByteBuf),
    Confirm {
        is_last: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum FromReceiver {
    Signature(Box<GroupSignature>),
    Confirmed(Tally),
    /// It says nothing of the receiver, who stays anonymous.
    Refused(Error),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub delivered: u64,
    pub undecryptable: u64,
}

/// An envelope opens only at the place that it was sealed for, so a receiver cannot pass it on as
/// its own, and an agent opens no file or share.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    conversation: Digest,
    /// Of the group, when the peer signed.
    generation: u32,
    index: u64,
}

/// One side's half of a key exchange.
pub struct Offer(Secret);

/// A conversation whose keys are agreed. Nobody is known to be at the other end until a signature
/// has been verified.
pub struct Link {
    pub channel: Channel,
    id: Digest,
    side: Side,
}

pub fn check_inbox(name: &str) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if name.len() > INBOX_BYTES_MAX || !name.bytes().all(is_plain) {
        let cause = format!("an inbox is named by up to {INBOX_BYTES_MAX} letters, digits and -_.");
        return Err(Code::Usage.error(cause, "choose another name"));
    }
    Ok(())
}

pub fn check_message(message: &[u8]) -> Result<()> {
    if message.len() > MESSAGE_BYTES_MAX {
        let cause = format!("a message has at most {MESSAGE_BYTES_MAX} bytes");
        return Err(Code::Limit.error(cause, "split it, or use `priviot abe encrypt` on a file"));
    }
    Ok(())
}

/// A [`FromReceiver::Refused`], as the sender shows it.
pub fn refused_by_receiver(error: Error) -> Error {
    let Error { code, cause, hint } = error.untrusted();
    code.error(format!("the receiver refused, saying: {cause}"), hint)
}

impl Offer {
    pub fn generate() -> Self {
        Self(Secret::generate())
    }

    pub fn share(&self) -> [u8; 32] {
        x25519(*self.0.expose(), X25519_BASEPOINT_BYTES)
    }

    pub fn agree(self, side: Side, inbox: &str, theirs: [u8; 32]) -> Result<Link> {
        let shared = Zeroizing::new(x25519(*self.0.expose(), theirs));
        if shared.iter().fold(0, |bits, byte| bits | byte) == 0 {
            return Err(violation());
        }
        let mut shares = [self.share(), theirs];
        shares.rotate_left(side as usize);
        let id = Digest::of("priviot 1 conversation", &[&shares[0], &shares[1], inbox.as_bytes()]);
        let secret = Secret::derive("priviot 1 conversation secret", &[&*shared, &id.0]);
        Ok(Link { channel: Channel::new(&secret, side == Side::Sender), id, side })
    }
}

impl Link {
    fn digest(&self, signer_is_sender: bool) -> Digest {
        Digest::of("priviot 1 conversation party", &[&self.id.0, &[signer_is_sender.into()]])
    }

    /// What this side's device signs.
    pub fn own_digest(&self) -> Digest {
        self.digest(self.side == Side::Sender)
    }

    /// What must verify for the peer to be a device of the group.
    pub fn peer_proof(&self, signature: GroupSignature) -> Proof {
        Proof { digest: self.digest(self.side != Side::Sender), signature }
    }

    /// Of the first message, once `peer` has been verified.
    pub fn first_place(&self, peer: &Proof) -> Place {
        Place { conversation: self.id, generation: peer.generation(), index: 0 }
    }
}

impl Place {
    /// This place, after moving on to the next.
    pub fn take(&mut self) -> Self {
        let place = *self;
        self.index += 1;
        place
    }

    /// The peer is anonymous, so any revocation of a device may be the peer's.
    pub fn check(&self, bulletin: &Bulletin) -> Result<()> {
        if self.generation != bulletin.generation() {
            return Err(Code::Conflict.error(
                "a device was revoked during this conversation, and it may be the peer",
                "start again, so that both sides sign anew",
            ));
        }
        Ok(())
    }

    fn context(&self) -> Digest {
        Digest::of("priviot 1 message", &[&encode(self)])
    }

    pub fn encrypt(&self, bulletin: &Bulletin, policy: &Access, message: &[u8]) -> Result<Vec<u8>> {
        self.check(bulletin).and(check_message(message))?;
        let mut sealed = Vec::new();
        envelope::seal(bulletin, policy, &self.context().0, message, &mut sealed).map(|_| sealed)
    }

    /// [`Code::Conflict`] ends the conversation. Any other error is about this message alone.
    pub fn decrypt(&self, bulletin: &Bulletin, key: &Key, sealed: &[u8]) -> Result<Vec<u8>> {
        self.check(bulletin)?;
        let mut message = Vec::with_capacity(sealed.len());
        envelope::open(|capsule| capsule.open(key), &self.context().0, sealed, &mut message)?;
        check_message(&message).map(|()| message)
    }
}
