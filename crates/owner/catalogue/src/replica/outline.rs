//! What an import must know of the older senders, so that it can leave them on disk.

use serde::{Deserialize, Serialize};

use crate::chain::{Catalogue, Origin, Stream};

const ALL_TIME: (i64, i64) = (i64::MIN, i64::MAX);

#[derive(Clone, Serialize, Deserialize)]
pub struct Outline(Vec<StreamOutline>);

#[derive(Clone, Serialize, Deserialize)]
struct StreamOutline {
    /// No row lies outside these, in microseconds.
    times: Option<(i64, i64)>,
    /// The imports whose senders will change when they finish.
    unfinished: Vec<usize>,
}

impl StreamOutline {
    fn of(stream: &Stream) -> Self {
        let times = stream.senders.iter().filter_map(|sender| match sender.origin {
            Origin::Import(_, sealed) => sealed?.times,
            Origin::Erased(_) => None,
            Origin::Live | Origin::Replaced | Origin::Revoked(_) => Some(ALL_TIME),
        });
        let is_unfinished = |&import: &usize| stream.imports[import].finished_at.is_none();
        Self {
            times: times.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1))),
            unfinished: (0..stream.imports.len()).filter(is_unfinished).collect(),
        }
    }
}

impl Outline {
    pub fn of(catalogue: &Catalogue) -> Self {
        Self(catalogue.streams.iter().map(StreamOutline::of).collect())
    }

    pub fn is_outdated(&self, catalogue: &Catalogue) -> bool {
        self.0.iter().zip(&catalogue.streams).any(|(outline, stream)| {
            outline.unfinished.iter().any(|&import| stream.imports[import].finished_at.is_some())
        })
    }

    pub fn may_have_rows(&self, stream: usize, (from, last): (i64, i64)) -> bool {
        let times = self.0.get(stream).and_then(|outline| outline.times);
        times.is_some_and(|times| times.0 <= last && from <= times.1)
    }
}
