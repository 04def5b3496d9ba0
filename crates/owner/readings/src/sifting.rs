//! Tells the store which of its frames are authentic, so that a purge leaves those alone.

use priviot_api::{Feed, NewsSince, Purge, Span, Stretch, TokenHash};
use priviot_catalogue::Sender;
use priviot_cipher::Opening;
use priviot_error::{Code, Result};
use priviot_frame::{Chain, Epoch, FrameKey, Header, Position, Record, Segment, open_frames};
use priviot_job::Digest;

use crate::{Readings, release::WALK_DEFAULT};

/// Takes one sender's frames in order.
struct Sieve<'a> {
    sender: &'a Sender,
    chain: Chain,
    key: Option<(Epoch, FrameKey)>,
    /// That of the last authentic frame.
    proven: Epoch,
    /// Whether the last stretch may grow, as nothing forged has come since its end.
    is_unbroken: bool,
    /// The forgeries at the present position, which matter if an authentic frame shares it.
    forged_here: Vec<(Position, Digest)>,
}

impl Readings<'_> {
    /// Removes the frames that a revoked ingest token brought and that are not authentic, and counts them.
    pub fn purge(&self, token: TokenHash) -> Result<u64> {
        Ok(self.session.cloud().purge(self.sift(token)?)?.frames)
    }

    fn sift(&self, token: TokenHash) -> Result<Purge> {
        let mut purge = Purge { token, authentic: Vec::new(), forged: Vec::new() };
        let cursor =
            self.session.cloud().news(NewsSince { after: u64::MAX >> 1, wait: false })?.cursor;
        for (index, stream) in self.catalogue().standing_streams() {
            let keys = self.catalogue().stream_keys(index, self.session.identity())?;
            for sender in stream.senders.iter().filter(|sender| !sender.is_erased()) {
                let first = sender.first;
                let mut sieve = Sieve {
                    sender,
                    chain: Chain::new(
                        sender.id,
                        sender.suite,
                        first.epoch,
                        keys.first_key(sender)?,
                    ),
                    key: None,
                    proven: first.epoch,
                    is_unbroken: false,
                    forged_here: Vec::new(),
                };
                let spans = vec![Span { sender: sender.id, first, last: Epoch::LAST }];
                self.session.cloud().read(&Feed { cursor, spans }, &mut |mut chunk| {
                    while !chunk.is_empty() {
                        let segment = Segment::take(&mut chunk).map_err(|error| {
                            Code::Tampered.error(
                                format!("a segment is refused, as {error}"),
                                "nothing was purged; try again",
                            )
                        })?;
                        segment.records().for_each(|record| sieve.take(&record, &mut purge));
                    }
                    Ok(())
                })?;
            }
        }
        Ok(purge)
    }
}

impl Sieve<'_> {
    fn take(&mut self, record: &Record<'_>, purge: &mut Purge) {
        let sender = self.sender.id;
        let position = record.position;
        if self.forged_here.first().is_some_and(|(at, _)| *at != position) {
            self.forged_here.clear();
            self.is_unbroken = false;
        }
        if self.is_authentic(record) {
            self.proven = position.epoch;
            match purge.authentic.last_mut().filter(|_| self.is_unbroken) {
                Some(stretch) => stretch.last = position,
                None => purge.authentic.push(Stretch { sender, first: position, last: position }),
            }
            self.is_unbroken = true;
        } else {
            self.forged_here.push((position, Purge::digest(sender, record)));
        }
        if purge
            .authentic
            .last()
            .is_some_and(|stretch| (stretch.sender, stretch.last) == (sender, position))
        {
            purge.forged.extend(self.forged_here.drain(..).map(|(_, digest)| digest));
        }
    }

    /// The walk along the key chain goes as far as a query's.
    fn is_authentic(&mut self, record: &Record<'_>) -> bool {
        let epoch = record.position.epoch;
        if epoch.get() > self.proven.get() + WALK_DEFAULT + 1 {
            return false;
        }
        if self.key.as_ref().is_none_or(|(current, _)| *current < epoch) {
            self.chain.seek(epoch);
            self.key = self.chain.advance().ok();
        }
        let length = record.body.len().checked_sub(self.sender.suite.tag_bytes());
        let (Some((_, key)), Some(length)) = (&self.key, length) else { return false };
        let mut plaintext = zeroize::Zeroizing::new(vec![0; length]);
        let mut openings = [Opening {
            key: &key.0,
            nonce: Header { sender: self.sender.id, position: record.position }.to_bytes(),
            sealed: record.body,
            plaintext: &mut plaintext,
            authentic: false,
        }];
        open_frames(self.sender.suite, &mut openings);
        openings[0].authentic
    }
}
