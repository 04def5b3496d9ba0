//! Packets on a serial line or a raw LoRa radio. `docs/reference/formats.md` gives the bytes.
//!
//! Frames are not acknowledged. Only a provisioning request has a reply.

use crc::{CRC_16_IBM_3740, Crc};

const PREAMBLE: [u8; 4] = [0xaa, 0x55, 0x2d, 0xd4];
const HEAD_BYTES: usize = 8;
const CRC_BYTES: usize = 2;
const CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_IBM_3740);

/// What a packet adds to its body.
pub const OVERHEAD_BYTES: usize = HEAD_BYTES + CRC_BYTES;

/// What a packet carries. A reader ignores the kinds that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(pub u8);

impl Kind {
    pub const FRAME: Self = Self(1);
    pub const PROVISION: Self = Self(2);
    pub const REPLY: Self = Self(3);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    pub kind: Kind,
    pub body: Vec<u8>,
}

/// `None` if the body exceeds 65,535 bytes, which no frame does.
pub fn encode(kind: Kind, body: &[u8]) -> Option<Vec<u8>> {
    let mut packet = Vec::with_capacity(body.len() + OVERHEAD_BYTES);
    packet.extend(head(kind, body.len().try_into().ok()?));
    packet.extend(body);
    packet.extend(CRC.checksum(&packet[PREAMBLE.len()..]).to_be_bytes());
    Some(packet)
}

fn head(kind: Kind, body_bytes: u16) -> [u8; HEAD_BYTES] {
    let [a, b, c, d] = PREAMBLE;
    let [high, low] = body_bytes.to_be_bytes();
    [a, b, c, d, kind.0, high, low, CRC.checksum(&[kind.0, high, low]) as u8]
}

/// Finds the packets in a stream with noise and gaps. A false start costs one byte, so a packet
/// that began inside a broken one is still found.
#[derive(Debug)]
pub struct Decoder {
    buffer: Vec<u8>,
    start: usize,
    /// No more bytes will come for a packet that starts before this offset.
    silence_at: usize,
    body_bytes_max: u16,
    skipped_bytes: u64,
}

impl Decoder {
    /// Longer packets count as noise. The limit also bounds the work and the delay that one false
    /// header can cause.
    pub fn new(body_bytes_max: u16) -> Self {
        Self { buffer: Vec::new(), start: 0, silence_at: 0, body_bytes_max, skipped_bytes: 0 }
    }

    /// Call [`Self::next_packet`] until `None` after each push.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.start);
        self.silence_at = self.silence_at.saturating_sub(self.start);
        self.start = 0;
        self.buffer.extend_from_slice(bytes);
    }

    /// Says that the line went quiet or ended. [`Self::next_packet`] then stops waiting for the
    /// rest of a packet that was cut off, and gives the whole ones behind it.
    pub fn silence(&mut self) {
        self.silence_at = self.buffer.len();
    }

    /// How many bytes so far belonged to no packet.
    pub fn skipped_bytes(&self) -> u64 {
        self.skipped_bytes
    }

    pub fn next_packet(&mut self) -> Option<Packet> {
        loop {
            match self.examine(&self.buffer[self.start..]) {
                Start::Whole(packet) => {
                    self.start += packet.body.len() + OVERHEAD_BYTES;
                    return Some(packet);
                }
                Start::Unfinished if self.start >= self.silence_at => return None,
                Start::Unfinished | Start::False => {
                    self.start += 1;
                    self.skipped_bytes += 1;
                }
            }
        }
    }

    fn examine(&self, bytes: &[u8]) -> Start {
        let Some(found @ &[.., kind, high, low, _]) = bytes.first_chunk::<HEAD_BYTES>() else {
            return Start::Unfinished;
        };
        let kind = Kind(kind);
        let body_bytes = u16::from_be_bytes([high, low]);
        if *found != head(kind, body_bytes) || body_bytes > self.body_bytes_max {
            return Start::False;
        }
        match bytes.get(..usize::from(body_bytes) + OVERHEAD_BYTES) {
            None => Start::Unfinished,
            // The CRC of a message followed by its CRC is zero.
            Some(packet) if CRC.checksum(&packet[PREAMBLE.len()..]) == 0 => Start::Whole(Packet {
                kind,
                body: packet[HEAD_BYTES..][..body_bytes.into()].into(),
            }),
            Some(_) => Start::False,
        }
    }
}

enum Start {
    Whole(Packet),
    Unfinished,
    False,
}
