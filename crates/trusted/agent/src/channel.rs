//! Sealed messages in both directions. One that is altered, replayed, reflected or out of order
//! does not open.

use priviot_abe::{Secret, Sequence};
use priviot_error::{Code, Result};
use serde::{Serialize, de::DeserializeOwned};

use crate::frame;

pub struct Channel {
    outgoing: Sequence,
    incoming: Sequence,
}

impl Channel {
    /// `secret` must be new, and one of the two ends the caller.
    pub(crate) fn new(secret: &Secret, is_caller: bool) -> Self {
        let from = |caller: bool| {
            Sequence::new(&Secret::derive(
                "priviot 1 channel",
                &[secret.expose(), &[caller.into()]],
            ))
        };
        Self { outgoing: from(is_caller), incoming: from(!is_caller) }
    }

    pub fn seal(&mut self, message: &impl Serialize) -> Vec<u8> {
        let mut frame = Vec::new();
        self.seal_frame(message, &mut frame);
        frame.split_off(frame::LENGTH_BYTES)
    }

    /// Makes `frame` the message's whole frame. A device reuses it, and so neither allocates nor
    /// has a copy of the plaintext to wipe.
    pub fn seal_frame(&mut self, message: &impl Serialize, frame: &mut Vec<u8>) {
        let size = postcard::experimental::serialized_size(message).expect("its length is known");
        frame.clear();
        frame.extend(((size + Sequence::TAG_BYTES) as u32).to_be_bytes());
        frame.resize(frame::LENGTH_BYTES + size + Sequence::TAG_BYTES, 0);
        let (body, tag) = frame[frame::LENGTH_BYTES..].split_at_mut(size);
        postcard::to_slice(message, body).expect("the buffer has the message's size");
        tag.copy_from_slice(&self.outgoing.seal_in_place(&[], body));
    }

    pub fn open<T: DeserializeOwned>(&mut self, sealed: &[u8]) -> Result<T> {
        frame::parse(&self.incoming.open(&[], sealed).ok_or_else(|| {
            Code::Tampered.error(
                "a message was altered, replayed or dropped on its way",
                "nothing from it was used; start again",
            )
        })?)
    }
}
