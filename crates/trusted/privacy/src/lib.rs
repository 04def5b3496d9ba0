//! Figures that give nobody away. `docs/reference/parties.md` has the method and its sources.
//!
//! A [`Population`] weighs rows so that each protected unit weighs at most one. All that is
//! released is a sum of such weights, in whole steps, plus integer [`Noise`]. Up to there no branch
//! or address depends on a reading or on the noise. What follows reads only noised sums, so it may
//! branch and round as it likes.

mod accuracy;
mod allowance;
mod domain;
mod figure;
mod models;
mod noise;
mod population;
mod quantiles;
mod statistics;
mod terms;
#[cfg(test)]
mod tests;
mod totals;

pub use accuracy::Outlook;
pub use allowance::Allowance;
pub use figure::Figure;
pub use models::{Moments, NoisyFit, train};
pub use noise::Noise;
pub use population::Population;
pub use statistics::{Bin, FieldFigures, Group, Summary, summarise};
pub use terms::{Guarantee, PERIODS_MAX, Privacy, Protected, Range};
