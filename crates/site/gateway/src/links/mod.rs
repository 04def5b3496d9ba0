//! The links that sources open to the gateway.

pub mod lossy;
pub mod tls;
pub mod webhook;

use std::time::Duration;

use priviot_link::{Decoder, Kind};

use crate::{
    admission::Rejection,
    intake::{Intake, Link},
};

/// About the most that one link puts in the spool at once.
pub const GROUP_BYTES: usize = 256 << 10;
/// How often a waiting link looks up.
pub const POLL_TIME: Duration = Duration::from_millis(200);

/// The frames in a stream of link packets.
struct Packets {
    link: Link,
    decoder: Decoder,
}

impl Packets {
    fn new(link: Link) -> Self {
        Self { link, decoder: Decoder::new(u16::MAX) }
    }

    /// No bytes means that the line went quiet or ended.
    fn frames(&mut self, bytes: &[u8], intake: &Intake) -> Vec<Vec<u8>> {
        let skipped_before = self.decoder.skipped_bytes();
        if bytes.is_empty() {
            self.decoder.silence()
        } else {
            self.decoder.push(bytes)
        }
        let packets = std::iter::from_fn(|| self.decoder.next_packet());
        let frames =
            packets.filter(|packet| packet.kind == Kind::FRAME).map(|packet| packet.body).collect();
        if self.decoder.skipped_bytes() > skipped_before {
            intake.reject(self.link, &Rejection::new("noise", "bytes that belong to no packet"), 1);
        }
        frames
    }
}
