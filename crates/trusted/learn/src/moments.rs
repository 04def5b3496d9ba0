use serde::{Deserialize, Serialize};

use crate::{
    kernel::{count, reduce, sum_of},
    oblivious::{Mask, Total, larger, mask, masked, select, smaller},
    processor::{vectorized, widest},
};

/// Count, mean, spread and range, merged as Chan, Golub and LeVeque do, so that a large mean costs
/// no digits of the spread.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Moments {
    pub count: f64,
    pub sum: f64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub squares: f64,
    pub min: f64,
    pub max: f64,
}

impl Default for Moments {
    fn default() -> Self {
        Self {
            count: 0.0,
            sum: 0.0,
            mean: 0.0,
            squares: 0.0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
        }
    }
}

impl Total for Moments {
    const KEYS_MAX: usize = 48;

    fn of(values: &[f64], used: &[Mask]) -> Self {
        widest!({
            let count = count(used);
            let sum = sum_of(values, used, |x, used| masked(used, x));
            let mean = sum / larger(count, 1.0);
            let squares = sum_of(values, used, |x, used| masked(used, (x - mean) * (x - mean)));
            let Self { min, max, .. } = Self::default();
            let min = reduce(values, used, min, smaller, |x, used| select(used, x, min));
            let max = reduce(values, used, max, larger, |x, used| select(used, x, max));
            Self { count, sum, mean, squares, min, max }
        })
    }

    fn merge(&mut self, other: Self) {
        let count = self.count + other.count;
        let shift = other.mean - self.mean;
        let share = other.count / larger(count, 1.0);
        self.squares += other.squares + shift * share * self.count * shift;
        self.mean += shift * share;
        self.count = count;
        self.sum += other.sum;
        self.min = smaller(self.min, other.min);
        self.max = larger(self.max, other.max);
    }

    fn numbers(&mut self) -> impl ExactSizeIterator<Item = &mut f64> {
        let Self { count, sum, mean, squares, min, max } = self;
        [count, sum, mean, squares, min, max].into_iter()
    }
}

/// How many of the used values equal `value`.
pub fn count_equal(values: &[f64], used: &[Mask], value: f64) -> f64 {
    vectorized!(sum_of(values, used, |x, used| masked(used & mask(x == value), 1.0)))
}
