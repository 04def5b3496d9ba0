//! What a device and its agent say over their symmetric channel.

use priviot_abe::{GroupSignature, Proof, SigningKit};
use priviot_error::Error;
use priviot_job::Digest;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::conversation::{Place, Tally};

#[derive(Serialize, Deserialize)]
pub enum Request {
    // The reference route. Each is answered, or fails.
    /// Answered with [`Notice::Kit`].
    Kit,
    Verify(Box<Proof>),
    Encrypt {
        policy: String,
        place: Place,
        message: ByteBuf,
    },
    Decrypt {
        place: Place,
        sealed: ByteBuf,
    },

    // The enhanced route.
    /// Starts this line's one outgoing conversation.
    Dial {
        address: String,
        inbox: String,
        policy: String,
    },
    /// For the outgoing conversation. Only a failure is answered.
    Post(ByteBuf),
    /// For the outgoing conversation. Answered with [`Notice::Confirmed`].
    Confirm {
        is_last: bool,
    },
    /// Answered with [`Notice::Done`].
    Listen {
        inbox: String,
    },
    /// Answers [`Notice::Sign`].
    Signed(ConnectionId, Box<GroupSignature>),
    /// Answers [`Notice::Confirm`].
    Confirmed(ConnectionId),
}

/// A connection's id stands for its conversation.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    Done(ByteBuf),
    Failed(Error),
    Kit(Box<SigningKit>),
    Sign(ConnectionId, Digest, Box<SigningKit>),
    /// Both sides have signed. This is the peer's signature.
    Opened(ConnectionId, Box<Proof>),
    Message(ConnectionId, ByteBuf),
    Undecryptable(ConnectionId, Error),
    Confirm(ConnectionId),
    Confirmed(Tally),
    /// With an error, unless the sender ended it.
    Ended(ConnectionId, Option<Error>),
}

/// The host numbers the connections that it accepts from 0, and the worker those that it dials
/// from `FIRST_DIALLED`.
pub type ConnectionId = u64;
