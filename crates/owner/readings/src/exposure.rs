//! What the cloud holds of this owner, as the cloud sees it. No key is used.

use priviot_api::{Feed, Nothing, Span};
use priviot_error::{Code, Result};
use priviot_frame::{Epoch, Header, Position, Segment, SenderId};
use priviot_home::Place;
use serde::Serialize;

use crate::Readings;

#[derive(Serialize)]
pub struct Exposure {
    /// Each sender id, with its number of frames.
    pub senders: Vec<(SenderId, u64)>,
    pub catalogue_entries: u64,
    pub place: Place,
    /// Some of the first frames.
    #[serde(skip)]
    pub frames: Vec<StoredFrame>,
}

pub struct StoredFrame {
    pub header: Header,
    pub arrival_ms: u64,
    pub body: Vec<u8>,
}

impl Readings<'_> {
    pub fn exposure(&self, samples: usize) -> Result<Exposure> {
        let senders = self.session.cloud().census(Nothing {})?;
        let span = |&(sender, _): &(SenderId, u64)| Span {
            sender,
            first: Position::FIRST,
            last: Epoch::FIRST,
        };
        let spans = Vec::from_iter(senders.iter().take(samples).map(span));
        let each = samples.div_ceil(spans.len().max(1));
        let mut frames = Vec::<StoredFrame>::new();
        self.session.cloud().read(&Feed { cursor: u64::MAX, spans }, &mut |mut chunk| {
            while !chunk.is_empty() && frames.len() < samples {
                let segment = Segment::take(&mut chunk)
                    .map_err(|error| Code::Tampered.error(error.to_string(), "try again"))?;
                let sender = segment.sender();
                let wanted =
                    each - frames.iter().filter(|frame| frame.header.sender == sender).count();
                frames.extend(segment.records().take(wanted).map(|record| StoredFrame {
                    header: Header { sender, position: record.position },
                    arrival_ms: record.arrival.time_ms,
                    body: record.body.into(),
                }));
            }
            Ok(())
        })?;
        frames.truncate(samples);
        Ok(Exposure {
            senders,
            catalogue_entries: self.catalogue().length,
            place: self.session.place().clone(),
            frames,
        })
    }
}
