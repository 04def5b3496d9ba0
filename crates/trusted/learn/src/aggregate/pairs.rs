//! Totals of two values of each row.

use serde::{Deserialize, Serialize};

use crate::{
    kernel::{count, reduce, sum_of},
    oblivious::{Mask, larger, mask, masked, opaque, select, smaller},
    processor::vectorized,
};

/// The default is that of no rows.
pub trait PairTotal: Copy + Default {
    fn of(values: &[f64], others: &[f64], used: &[Mask]) -> Self;

    fn merge(&mut self, other: Self);

    fn figure(&self) -> f64;
}

/// Merged as [`crate::moments::Moments`] are.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Products {
    count: f64,
    means: [f64; 2],
    sum: f64,
}

impl PairTotal for Products {
    fn of(values: &[f64], others: &[f64], used: &[Mask]) -> Self {
        vectorized!({
            let count = count(used);
            let mean = |own| sum_of(own, used, |x, used| masked(used, x)) / larger(count, 1.0);
            let means = [mean(values), mean(others)];
            let products = values.iter().zip(others).map(|(x, y)| (x - means[0]) * (y - means[1]));
            let sum =
                sum_of(&Vec::from_iter(products), used, |product, used| masked(used, product));
            Self { count, means, sum }
        })
    }

    fn merge(&mut self, other: Self) {
        let count = self.count + other.count;
        let share = other.count / larger(count, 1.0);
        let shifts = [0, 1].map(|side| other.means[side] - self.means[side]);
        self.sum += other.sum + shifts[0] * share * self.count * shifts[1];
        self.means = [0, 1].map(|side| self.means[side] + shifts[side] * share);
        self.count = count;
    }

    fn figure(&self) -> f64 {
        select(opaque(self.count > 0.0), self.sum, f64::NAN)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct First {
    order: f64,
    value: f64,
}

impl Default for First {
    fn default() -> Self {
        Self { order: f64::INFINITY, value: f64::INFINITY }
    }
}

impl PairTotal for First {
    fn of(values: &[f64], orders: &[f64], used: &[Mask]) -> Self {
        vectorized!({
            let least = |own: &[f64], used: &[Mask]| {
                reduce(own, used, f64::INFINITY, smaller, |x, used| select(used, x, f64::INFINITY))
            };
            let order = least(orders, used);
            let mut are_first = Vec::from_iter(orders.iter().map(|own| mask(*own == order)));
            let both = std::hint::black_box(&mut are_first).iter_mut().zip(used);
            both.for_each(|(is_first, used)| *is_first &= used);
            Self { order, value: least(values, &are_first) }
        })
    }

    fn merge(&mut self, other: Self) {
        let wins_tie = opaque(other.order == self.order) & opaque(other.value < self.value);
        let wins = opaque(other.order < self.order) | wins_tie;
        self.order = select(wins, other.order, self.order);
        self.value = select(wins, other.value, self.value);
    }

    fn figure(&self) -> f64 {
        select(opaque(self.order < f64::INFINITY), self.value, f64::NAN)
    }
}
