use serde::{Deserialize, Serialize};

const PLACES_MAX: u8 = 15;

/// `digits` over ten to the power of `places`, with no more places than it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decimal {
    pub digits: i64,
    places: u8,
}

impl Decimal {
    pub const ONE: Self = Self { digits: 1, places: 0 };

    /// Digits, with at most one point.
    pub fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let fraction = fraction.trim_end_matches('0');
        let places = u8::try_from(fraction.len()).ok().filter(|places| *places <= PLACES_MAX)?;
        Some(Self { digits: format!("{whole}{fraction}").parse().ok()?, places })
    }

    pub fn denominator(self) -> i128 {
        10_i128.pow(self.places.min(PLACES_MAX).into())
    }

    pub fn is_positive(self) -> bool {
        self.digits > 0
    }

    pub fn to_f64(self) -> f64 {
        self.digits as f64 / self.denominator() as f64
    }

    /// None unless it is a whole number of them.
    pub fn in_steps_of(self, step: Self) -> Option<i64> {
        let above = i128::from(self.digits) * step.denominator();
        let below = i128::from(step.digits) * self.denominator();
        (above.checked_rem(below)? == 0).then(|| (above / below).try_into().ok())?
    }
}
