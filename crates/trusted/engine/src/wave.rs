//! The sine and cosine of a bearing. Those of a maths library branch on their argument, which is a reading.

use serde::{Deserialize, Serialize};

/// Adding this and taking it away again rounds to a whole number.
const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;
const TERMS: u32 = 15;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Wave {
    Sine,
    Cosine,
}

impl Wave {
    /// By the sine's Taylor series, within half a turn of zero.
    pub(crate) fn of(self, degrees: f64) -> f64 {
        let turns = match self {
            Self::Sine => degrees,
            Self::Cosine => degrees + 90.0,
        } / 360.0;
        let angle = (turns - ((turns + ROUNDER) - ROUNDER)) * std::f64::consts::TAU;
        let step = |sum: f64, term: u32| {
            1.0 - sum * angle * angle * f64::from(2 * term * (2 * term + 1)).recip()
        };
        angle * (1..=TERMS).rev().fold(1.0, step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_agree_with_the_standard_library() {
        for degrees in (-7200..=7200).map(|tenths| f64::from(tenths) / 10.0) {
            let (sine, cosine) = degrees.to_radians().sin_cos();
            assert!((Wave::Sine.of(degrees) - sine).abs() < 1e-14, "{degrees}");
            assert!((Wave::Cosine.of(degrees) - cosine).abs() < 1e-14, "{degrees}");
        }
        assert!(Wave::Sine.of(f64::NAN).is_nan());
    }
}
