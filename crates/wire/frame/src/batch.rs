//! Frames on their way to the store, of any senders and in any order.

use alloc::{vec, vec::Vec};

use crate::{Error, Frame, big_endian};

pub const BATCH_BYTES_MAX: usize = 16 << 20;
const FORMAT: u8 = 1;
const PREFIX_BYTES: usize = 8;

/// A batch whose framing is sound. Its frames may still be malformed, each on its own.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a>(&'a [u8]);

impl<'a> Batch<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut rest = match bytes {
            [FORMAT, rest @ ..] => rest,
            [format, ..] => return Err(Error::UnknownFormat(*format)),
            [] => return Err(Error::Truncated),
        };
        while !rest.is_empty() {
            next_item(&mut rest).ok_or(Error::Truncated)?;
        }
        Ok(Self(bytes))
    }

    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// Each frame, after the Unix time in milliseconds at which a gateway received it, if one did.
    pub fn frames(self) -> impl Iterator<Item = (Option<u64>, Result<Frame<'a>, Error>)> {
        let mut rest = &self.0[1..];
        core::iter::from_fn(move || next_item(&mut rest))
            .map(|(time_ms, frame)| ((time_ms != 0).then_some(time_ms), Frame::parse(frame)))
    }
}

fn next_item<'a>(rest: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let prefix = rest.split_off(..PREFIX_BYTES)?;
    let frame = rest.split_off(..big_endian(&prefix[6..]) as usize)?;
    Some((big_endian(&prefix[..6]), frame))
}

#[derive(Clone, Debug)]
pub struct BatchBuilder(Vec<u8>);

impl Default for BatchBuilder {
    fn default() -> Self {
        Self(vec![FORMAT])
    }
}

impl BatchBuilder {
    pub fn push(&mut self, received_ms: Option<u64>, frame: &[u8]) -> Result<(), Error> {
        let length = u16::try_from(frame.len()).map_err(|_| Error::TooLong)?;
        self.0.extend_from_slice(&received_ms.unwrap_or(0).to_be_bytes()[2..]);
        self.0.extend_from_slice(&length.to_be_bytes());
        self.0.extend_from_slice(frame);
        Ok(())
    }

    pub fn append(&mut self, batch: Batch<'_>) {
        self.0.extend_from_slice(&batch.0[1..]);
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch(&self.0)
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 1
    }

    pub fn clear(&mut self) {
        self.0.truncate(1);
    }
}
