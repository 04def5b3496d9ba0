//! The building blocks by which work on readings takes no branch, and touches no address, that
//! depends on one. All else in this crate is written on them, and is the same in both modes.
//!
//! A reading's time and device are public, and so is the number of rows. Its values are secret, and
//! so are whether they are missing, whether the row passes the filter, and whatever is computed from
//! those. A secret steers only through [`reveal`] and [`reveal_number`].

mod compact;
mod group;
mod look_up;
mod select;
mod sort;

pub use compact::{Sieve, compact};
pub use group::{Count, Groups, Total, by_key};
pub use look_up::look_up;
use priviot_secrecy::declassified;
pub use select::{Mask, larger, mask, masked, masks, opaque, select, smaller};
use serde::{Deserialize, Serialize};
pub use sort::sort;

/// How the building blocks work. Their results are the same either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Oblivious,
    /// With branches and indices, which is quicker and shows readings to whoever watches.
    Plain,
}

impl Mode {
    pub fn new(is_oblivious: bool) -> Self {
        if is_oblivious { Self::Oblivious } else { Self::Plain }
    }

    /// The rows to visit for those that are `used`. Obliviously, that is all that might be.
    pub fn rows<'a>(
        self,
        used: &'a [Mask],
        eligible: &'a [bool],
    ) -> impl Iterator<Item = usize> + 'a {
        (0..used.len().min(eligible.len()))
            .filter(move |&row| eligible[row] && !self.skips(used[row]))
    }

    #[inline]
    fn skips(self, is_used: Mask) -> bool {
        // Else the compiler may test the mask first.
        self == Self::Plain && std::hint::black_box(is_used) == 0
    }
}

/// A decision that follows from secrets, and may steer. The threat model lists each.
pub fn reveal(decision: bool) -> bool {
    declassified(decision)
}

/// Likewise for a count of rows, or a time.
pub fn reveal_number(number: f64) -> f64 {
    declassified(number)
}

/// Unlike `Iterator::all`, it does not stop at the first that fails.
pub fn all(truths: impl IntoIterator<Item = bool>) -> bool {
    truths.into_iter().fold(!0, |all, truth| all & opaque(truth)) != 0
}
