//! Sealed messages in both directions. One that is altered, replayed, reflected or out of order
//! does not open.

use priviot_abe::{Secret, Sequence};
use priviot_error::{Code, Result};
use priviot_job::encode;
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
        self.outgoing.seal(&[], &encode(message))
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
