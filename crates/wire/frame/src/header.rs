use core::fmt;

use priviot_cipher::NoncePrefix;
use serde::{Deserialize, Serialize};

use crate::{Error, big_endian};

pub const HEADER_BYTES: usize = 10;
pub const FRAME_BYTES_MAX: usize = 65_535;
const FORMAT: u8 = 1;
const TAG_BYTES_MIN: usize = 8;

/// One enrolment of a device: the only part of it that is on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SenderId(pub u32);

impl fmt::Display for SenderId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:08x}", self.0)
    }
}

/// A step of the key chain, of 24 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Epoch(u32);

impl Epoch {
    pub const FIRST: Self = Self(0);
    pub const LAST: Self = Self((1 << 24) - 1);

    pub fn get(self) -> u32 {
        self.0
    }

    pub fn next(self) -> Option<Self> {
        Self::try_from(self.0 + 1).ok()
    }

    pub fn at(self, index: u16) -> Position {
        Position { epoch: self, index }
    }
}

impl TryFrom<u32> for Epoch {
    type Error = Error;

    fn try_from(number: u32) -> Result<Self, Error> {
        if number <= Self::LAST.0 { Ok(Self(number)) } else { Err(Error::EpochsExhausted) }
    }
}

impl From<Epoch> for u32 {
    fn from(epoch: Epoch) -> Self {
        epoch.0
    }
}

/// Where a frame stands among its sender's frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub epoch: Epoch,
    pub index: u16,
}

impl Position {
    pub const FIRST: Self = Self { epoch: Epoch::FIRST, index: 0 };

    /// A 40-bit number that sorts as positions do.
    pub fn rank(self) -> u64 {
        u64::from(self.epoch.0) << 16 | u64::from(self.index)
    }

    /// Only the low 40 bits count.
    pub fn from_rank(rank: u64) -> Self {
        Epoch((rank >> 16) as u32 & Epoch::LAST.0).at(rank as u16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Header {
    pub sender: SenderId,
    pub position: Position,
}

impl Header {
    /// The bytes on the wire, which are also the frame's nonce.
    pub fn to_bytes(self) -> NoncePrefix {
        let mut bytes = [FORMAT; HEADER_BYTES];
        bytes[1..5].copy_from_slice(&self.sender.0.to_be_bytes());
        bytes[5..].copy_from_slice(&self.position.rank().to_be_bytes()[3..]);
        bytes
    }
}

/// A frame of the right shape. Only a key tells whether it is authentic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub header: Header,
    /// The ciphertext, then the tag.
    pub body: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        match bytes {
            [FORMAT, ..] if bytes.len() > FRAME_BYTES_MAX => Err(Error::TooLong),
            [FORMAT, ..] if bytes.len() >= HEADER_BYTES + TAG_BYTES_MIN => {
                let sender = SenderId(big_endian(&bytes[1..5]) as u32);
                let position = Position::from_rank(big_endian(&bytes[5..HEADER_BYTES]));
                Ok(Self { header: Header { sender, position }, body: &bytes[HEADER_BYTES..] })
            }
            [FORMAT, ..] | [] => Err(Error::Truncated),
            [format, ..] => Err(Error::UnknownFormat(*format)),
        }
    }
}
