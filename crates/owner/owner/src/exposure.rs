//! What the cloud holds of this owner, as the cloud sees it. No key is used.

use priviot_api::{Feed, Nothing, Span};
use priviot_error::{Code, Result};
use priviot_frame::{Epoch, Header, Position, Segment, SenderId};

use crate::Owner;

pub struct Exposure {
    /// Each sender id, with its number of frames.
    pub senders: Vec<(SenderId, u64)>,
    pub catalogue_entries: u64,
    /// Some of the first frames, each with its arrival in Unix milliseconds and its body.
    pub frames: Vec<(Header, u64, Vec<u8>)>,
}

impl Owner {
    pub fn exposure(&self, samples: usize) -> Result<Exposure> {
        let senders = self.cloud.census(Nothing {})?;
        let span = |&(sender, _): &(SenderId, u64)| Span {
            sender,
            first: Position::FIRST,
            last: Epoch::FIRST,
        };
        let spans = Vec::from_iter(senders.iter().take(samples).map(span));
        let each = samples.div_ceil(spans.len().max(1));
        let mut frames = Vec::<(Header, _, _)>::new();
        self.cloud.read(&Feed { cursor: u64::MAX, spans }, &mut |mut chunk| {
            while !chunk.is_empty() && frames.len() < samples {
                let segment = Segment::take(&mut chunk)
                    .map_err(|error| Code::Tampered.error(error.to_string(), "try again"))?;
                let sender = segment.sender();
                let wanted =
                    each - frames.iter().filter(|(header, ..)| header.sender == sender).count();
                frames.extend(segment.records().take(wanted).map(|record| {
                    (
                        Header { sender, position: record.position },
                        record.arrival.time_ms,
                        record.body.into(),
                    )
                }));
            }
            Ok(())
        })?;
        frames.truncate(samples);
        Ok(Exposure { senders, catalogue_entries: self.catalogue().length, frames })
    }
}
