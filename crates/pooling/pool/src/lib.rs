//! Owners encrypt their sums under an analyst's key, anyone adds those, and the analyst opens the total.
//!
//! An [`AnalystKey`] makes a [`Study`]. An owner's [`Tally`] of rows becomes [`Moments`], which the study
//! seals into a [`Sum`]. A server needs only that last type.

mod analyst;
mod authenticator;
mod moments;
mod regression;
mod residues;
mod study;
mod sum;
mod tally;

use std::sync::LazyLock;

use priviot_lattice::{
    Software,
    fv::{Parameters, Scheme},
};

pub use analyst::AnalystKey;
pub use moments::{COUNTERS, Moments};
pub use regression::Regression;
pub use study::{Study, name_units};
pub use sum::{ContributionId, Sum, Terms};
pub use tally::Tally;

pub const FIELDS_MAX: usize = 100;
pub const OWNERS_MAX: u32 = 1 << 16;
/// Of a study, a key or a sum.
pub const FILE_BYTES_MAX: u64 = 4 << 20;

const FORMAT: u64 = 1;
const DEGREE: usize = 4096;

/// One for each prime. FV's keys do not depend on the plaintext modulus, so one pair serves all.
static SCHEMES: LazyLock<[Scheme; residues::PRIMES.len()]> = LazyLock::new(|| {
    residues::PRIMES.map(|prime| {
        Parameters::preset(DEGREE, prime)
            .and_then(|parameters| Scheme::new(parameters, &Software::default()))
            .expect("the preset has room for this plaintext modulus")
    })
});
