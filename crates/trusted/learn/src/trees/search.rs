//! The best way to cut a leaf in two. The limits are those that LightGBM has by default.

use super::{
    bins::{Binned, Scale},
    histogram::Sums,
};

const HESSIAN_MIN: f64 = 1e-3;
/// With so few levels, each is tried against all others.
const FEW_LEVELS: usize = 4;
/// These three keep a set of many levels from fitting their noise.
const LEVEL_ROWS_MIN: f64 = 10.0;
const LEVELS_PENALTY: f64 = 10.0;
const CHOSEN_LEVELS_MAX: usize = 32;

/// What holds for a whole tree.
#[derive(Clone, Copy)]
pub struct Rules {
    /// What one unit of each derivative stands for.
    pub gradient_unit: f64,
    pub hessian_unit: f64,
    pub penalty: f64,
    pub step_max: f64,
    pub leaf_rows_min: f64,
}

pub struct Cut {
    pub input: usize,
    pub test: Test,
    /// Twice the fall of the loss.
    pub gain: f64,
    pub left: Sums,
}

pub enum Test {
    /// The bins from 1 to this one go left.
    UpTo { bin: usize, missing_left: bool },
    /// These bins go right.
    Among(Vec<usize>),
}

struct Search {
    rules: Rules,
    total: Sums,
    /// A side's rows are reckoned from its share of the Hessian, which saves counting them.
    units_per_row: f64,
    side_units_min: i64,
    best_gain: f64,
    best: Option<(usize, Test, Sums)>,
}

impl Rules {
    /// Newton's step for the rows of a leaf.
    pub fn step(&self, sums: Sums) -> f64 {
        let hessian = sums.hessian as f64 * self.hessian_unit + self.penalty;
        (sums.gradient as f64 * self.gradient_unit / hessian).clamp(-self.step_max, self.step_max)
    }

    #[inline(always)]
    fn gain(&self, sums: Sums, further_penalty: f64) -> f64 {
        let gradient = sums.gradient as f64 * self.gradient_unit;
        let hessian = sums.hessian as f64 * self.hessian_unit + self.penalty + further_penalty;
        let step = (gradient / hessian).clamp(-self.step_max, self.step_max);
        step * (2.0 * gradient - hessian * step)
    }

    pub fn best_cut(
        &self,
        binned: &Binned,
        histogram: &[Sums],
        total: Sums,
        rows: f64,
    ) -> Option<Cut> {
        if rows < 2.0 * self.leaf_rows_min {
            return None;
        }
        let units_per_row = total.hessian as f64 / rows;
        let side_units_min =
            ((self.leaf_rows_min - 0.5) * units_per_row).max(HESSIAN_MIN / self.hessian_unit);
        let whole_gain = self.gain(total, 0.0);
        let mut search = Search {
            rules: *self,
            total,
            units_per_row,
            side_units_min: side_units_min.ceil() as i64,
            best_gain: whole_gain * (1.0 + 1e-12),
            best: None,
        };
        for (input, bins) in binned.starts.windows(2).enumerate() {
            let bins = &histogram[bins[0]..bins[1]];
            match binned.inputs[input].scale {
                Scale::Edges(_) => search.numbers(input, bins),
                Scale::Levels(_) => search.levels(input, bins),
            }
        }
        let (input, test, left) = search.best?;
        Some(Cut { input, test, gain: search.best_gain - whole_gain, left })
    }
}

impl Search {
    #[inline(always)]
    fn offer(&mut self, input: usize, left: Sums, further_penalty: f64, test: impl Fn() -> Test) {
        let right = self.total - left;
        if left.hessian.min(right.hessian) < self.side_units_min {
            return;
        }
        let gain = self.rules.gain(left, further_penalty) + self.rules.gain(right, further_penalty);
        if gain > self.best_gain {
            self.best_gain = gain;
            self.best = Some((input, test(), left));
        }
    }

    fn numbers(&mut self, input: usize, bins: &[Sums]) {
        let missing = bins[0];
        let total = self.total;
        let mut left = Sums::default();
        for (bin, sums) in bins.iter().enumerate().skip(1).filter(|(_, own)| own.hessian > 0) {
            left += *sums;
            if missing.hessian > 0 {
                self.offer(input, left, 0.0, || Test::UpTo { bin, missing_left: false });
                self.offer(input, left + missing, 0.0, || Test::UpTo { bin, missing_left: true });
            } else {
                // Should a value ever be missing, it goes the way of most.
                let missing_left = left.hessian >= (total - left).hessian;
                let left = if missing_left { left + missing } else { left };
                self.offer(input, left, 0.0, || Test::UpTo { bin, missing_left });
            }
        }
    }

    fn levels(&mut self, input: usize, bins: &[Sums]) {
        if bins.len() - 1 <= FEW_LEVELS {
            for (bin, sums) in bins.iter().enumerate().skip(1) {
                self.offer(input, self.total - *sums, 0.0, || Test::Among(vec![bin]));
            }
            return;
        }
        let Rules { gradient_unit, hessian_unit, .. } = self.rules;
        let leaning = |bin: &usize| {
            let Sums { gradient, hessian } = bins[*bin];
            gradient as f64 * gradient_unit / (hessian as f64 * hessian_unit + LEVELS_PENALTY)
        };
        let is_known =
            |bin: &usize| bins[*bin].hessian as f64 >= LEVEL_ROWS_MIN * self.units_per_row;
        let mut order = Vec::from_iter((1..bins.len()).filter(is_known));
        order.sort_by(|a, b| leaning(a).total_cmp(&leaning(b)));
        for _ in ["from the lowest", "from the highest"] {
            let mut left = self.total;
            for count in 1..=order.len().div_ceil(2).min(CHOSEN_LEVELS_MAX) {
                left = left - bins[order[count - 1]];
                self.offer(input, left, LEVELS_PENALTY, || Test::Among(order[..count].into()));
            }
            order.reverse();
        }
    }
}

impl Test {
    /// For each bin.
    pub fn goes_left(&self) -> [bool; 256] {
        std::array::from_fn(|own| match *self {
            Self::UpTo { missing_left, .. } if own == 0 => missing_left,
            Self::UpTo { bin, .. } => own <= bin,
            Self::Among(ref bins) => !bins.contains(&own),
        })
    }
}
