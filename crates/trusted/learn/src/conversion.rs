//! From one unit to another. Which units there are is known only at home.

use serde::{Deserialize, Serialize};

use crate::{
    kernel::round,
    oblivious::{larger, opaque, select},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversion {
    pub scale: f64,
    pub offset: f64,
}

impl Conversion {
    pub const NONE: Self = Self { scale: 1.0, offset: 0.0 };

    pub fn then(self, next: Self) -> Self {
        Self { scale: self.scale * next.scale, offset: self.offset * next.scale + next.offset }
    }

    /// Rounds to 14 digits, so that 69.8 °F equals 21 °C. No branch depends on the value.
    pub fn apply(self, value: f64) -> f64 {
        const DIGITS_END: f64 = 1e14;
        /// Larger powers of ten are not exact.
        const SHIFTS_MAX: usize = 22;
        if self == Self::NONE {
            return value;
        }
        let converted = value * self.scale + self.offset;
        let magnitude = larger(converted.abs(), self.offset.abs());
        let mut shift = 1.0;
        let mut power = 1.0;
        for _ in 0..SHIFTS_MAX {
            power *= 10.0;
            shift = select(opaque(magnitude * power < DIGITS_END), power, shift);
        }
        let rounded = round(converted * shift) / shift;
        let has_its_digits =
            opaque(magnitude < DIGITS_END) & opaque(magnitude * power >= DIGITS_END);
        select(has_its_digits, rounded, converted)
    }
}
