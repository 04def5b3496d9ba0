//! What private jobs and private studies share: an owner's consent, a stream's public size, their
//! terms in words, and their figures.

mod consent;
mod figures;
mod size;
mod words;

pub use consent::Consent;
pub(crate) use consent::cost;
pub(crate) use figures::found_ranges;
pub use figures::{NoisyField, NoisyGroup, PrivateStatistics};
pub(crate) use size::{Measure, PublicSize};
pub(crate) use words::explanation;
