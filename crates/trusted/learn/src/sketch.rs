//! Order statistics: exact while the values fit in memory, and then within a known number of
//! ranks, by the halving scheme of Munro and Paterson.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sketch {
    /// A value at level `k` stands for `2^k` values.
    levels: Vec<Vec<f64>>,
    /// No rank is off by more than this.
    error_ranks: u64,
    halvings: usize,
}

/// The values of a sketch in order, each with the number of values that it stands for.
pub struct Sorted {
    pub items: Vec<(f64, u64)>,
    pub count: u64,
    /// The largest error of a rank, as a share of `count`.
    pub error: f64,
}

impl Sketch {
    /// Whether many like it can merge with no count overflowing.
    pub fn is_sound(&self) -> bool {
        const BITS: usize = 50;
        let weights =
            self.levels.iter().zip(0..).map(|(values, level)| (values.len() as u128) << level);
        self.levels.len() <= BITS
            && [weights.sum(), self.error_ranks.into(), self.halvings as u128]
                .iter()
                .all(|count: &u128| count >> BITS == 0)
    }

    pub fn push(&mut self, value: f64) {
        if self.levels.is_empty() {
            self.levels.push(Vec::new());
        }
        self.levels[0].push(value);
    }

    pub fn merge(&mut self, other: Self) {
        self.levels.resize_with(self.levels.len().max(other.levels.len()), Vec::new);
        self.levels.iter_mut().zip(other.levels).for_each(|(own, other)| own.extend(other));
        self.error_ranks += other.error_ranks;
    }

    fn held(&self) -> usize {
        self.levels.iter().map(Vec::len).sum()
    }

    fn shrink(&mut self, level_capacity: usize) {
        let mut level = 0;
        while level < self.levels.len() {
            if self.levels[level].len() > level_capacity {
                let mut values = std::mem::take(&mut self.levels[level]);
                if values.len() % 2 == 1 {
                    self.levels[level].extend(values.pop());
                }
                values.sort_unstable_by(f64::total_cmp);
                self.levels.resize_with(self.levels.len().max(level + 2), Vec::new);
                // Alternating the half that survives lets the errors cancel.
                self.levels[level + 1].extend(values.iter().skip(self.halvings % 2).step_by(2));
                self.halvings += 1;
                self.error_ranks += 1 << level;
            }
            level += 1;
        }
    }

    pub fn sorted(self) -> Sorted {
        let mut items = Vec::with_capacity(self.held());
        for (level, values) in self.levels.into_iter().enumerate() {
            items.extend(values.into_iter().map(|value| (value, 1 << level)));
        }
        rayon::slice::ParallelSliceMut::par_sort_unstable_by(&mut items[..], |a, b| {
            a.0.total_cmp(&b.0)
        });
        let count = items.iter().map(|item| item.1).sum();
        Sorted { items, count, error: (self.error_ranks as f64 / count.max(1) as f64).min(1.0) }
    }
}

impl Sorted {
    /// The value with `rank` values before it.
    pub fn at_rank(&self, rank: u64) -> Option<f64> {
        let mut seen = 0;
        let reaches = |&(value, weight): &(f64, u64)| {
            seen += weight;
            (seen > rank).then_some(value)
        };
        self.items.iter().find_map(reaches)
    }

    /// Interpolates between neighbours, as NumPy and R do by default.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let rank = share * self.count.checked_sub(1)? as f64;
        let low = self.at_rank(rank as u64)?;
        let high = self.at_rank(rank.ceil() as u64)?;
        Some(low + (high - low) * rank.fract())
    }
}

/// The memory that several sketches share.
pub struct Allowance {
    values_max: usize,
    held: usize,
}

impl Allowance {
    pub fn new(bytes: usize) -> Self {
        // A value takes 8 bytes, as many again while its vector grows, and 16 once sorted.
        Self { values_max: bytes / 32, held: 0 }
    }

    /// Shrinks sketches that were merged, if they no longer fit.
    pub fn refit<'a>(bytes: usize, sketches: impl Iterator<Item = &'a mut Sketch>) {
        let sketches = Vec::from_iter(sketches);
        let held = sketches.iter().map(|sketch| sketch.held()).sum();
        Self::new(bytes).spend(held, sketches.into_iter());
    }

    /// Notes that `values` were pushed, and shrinks the sketches if they no longer fit.
    pub fn spend<'a>(&mut self, values: usize, sketches: impl Iterator<Item = &'a mut Sketch>) {
        const LEVELS_USUAL: usize = 16;
        const LEVEL_CAPACITY_MIN: usize = 8;
        self.held += values;
        if self.held > self.values_max {
            let sketches: Vec<_> = sketches.collect();
            let capacity = self.values_max / LEVELS_USUAL / sketches.len().max(1);
            self.held = 0;
            for sketch in sketches {
                sketch.shrink(capacity.max(LEVEL_CAPACITY_MIN));
                self.held += sketch.held();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_stay_within_the_stated_error() {
        let mut values: Vec<u32> = (0..200_000).collect();
        for shuffled in [false, true] {
            if shuffled {
                fastrand::Rng::with_seed(1).shuffle(&mut values);
            }
            let mut sketch = Sketch::default();
            let mut allowance = Allowance::new(320_000);
            for &value in &values {
                sketch.push(value.into());
                allowance.spend(1, [&mut sketch].into_iter());
            }
            assert!(sketch.held() <= 10_000);
            let sorted = sketch.sorted();
            assert_eq!(sorted.count, 200_000);
            assert!(sorted.error > 0.0 && sorted.error < 0.01, "{}", sorted.error);
            for rank in (0..200_000).step_by(997) {
                let distance = (sorted.at_rank(rank).unwrap() - rank as f64).abs();
                assert!(distance <= sorted.error * 200_000.0);
            }
        }
    }
}
