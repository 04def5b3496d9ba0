//! Which group a row falls into. Its public keys name a bucket. Obliviously, a bucket has a slot for
//! each combination of the secret keys' levels, and otherwise those keys name it too.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use super::Key;
use crate::{
    BLOCK_ROWS,
    expression::{Evaluated, Operand},
    oblivious::{Mask, Mode, masked, masks},
    processor::vectorized,
};

/// A block that changes its bucket more often is sorted first.
const RUNS_MAX: usize = 64;

/// The number of each bucket, by its keys as integers in their order.
pub type Buckets = BTreeMap<Vec<i64>, usize>;

pub struct Grouper {
    /// Each with its number of levels if it picks the slot.
    keys: Vec<(Operand, Option<u32>)>,
    /// Of each bucket.
    pub slots: usize,
    mode: Mode,
}

/// The rows of a block, so arranged that those of one bucket are neighbours.
pub struct Division<'a> {
    /// None if that is as they came.
    pub order: Option<Vec<usize>>,
    /// Each bucket in which some row may pass the filter, with its rows.
    pub runs: Vec<(usize, Range<usize>)>,
    pub slots: Cow<'a, [f64]>,
    pub keep: Cow<'a, [Mask]>,
    pub eligible: Cow<'a, [bool]>,
}

/// A missing key comes first.
fn ordered(key: f64) -> i64 {
    if key.is_nan() { i64::MIN } else { flipped((key + 0.0).to_bits() as i64) }
}

fn flipped(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Grouper {
    pub fn new(keys: &[Key], are_public: &[bool], mode: Mode) -> Self {
        let is_hidden = |key: &Key| mode == Mode::Oblivious && !are_public[key.value];
        let keys = keys.iter().map(|key| (key.value, key.levels.filter(|_| is_hidden(key))));
        let keys = Vec::from_iter(keys);
        let choices = keys.iter().filter_map(|(_, levels)| Some((*levels)? as usize + 1));
        Self { slots: choices.fold(1, usize::saturating_mul), keys, mode }
    }

    fn bucket_keys(&self) -> impl Iterator<Item = Operand> {
        self.keys.iter().filter(|(_, levels)| levels.is_none()).map(|(value, _)| *value)
    }

    pub fn bucket_width(&self) -> usize {
        self.bucket_keys().count()
    }

    /// The keys of one group. NaN stands for a missing one.
    pub fn keys_of(&self, bucket: &[i64], mut slot: usize) -> impl Iterator<Item = f64> {
        let mut named = bucket.iter();
        self.keys.iter().map(move |(_, levels)| match levels {
            Some(levels) => {
                let choices = *levels as usize + 1;
                let choice = slot % choices;
                slot /= choices;
                choice.checked_sub(1).map_or(f64::NAN, |level| level as f64)
            }
            None => (named.next().filter(|key| **key != i64::MIN))
                .map_or(f64::NAN, |key| f64::from_bits(flipped(*key) as u64)),
        })
    }

    /// Adds the buckets that are new.
    pub fn divide<'a>(
        &self,
        values: Evaluated<'_>,
        keep: &'a [Mask; BLOCK_ROWS],
        eligible: &'a [bool; BLOCK_ROWS],
        buckets: &mut Buckets,
    ) -> Division<'a> {
        let mut runs = Vec::new();
        let mut key = Vec::new();
        for rows in self.alike_neighbours(values) {
            if self.mode.rows(&keep[rows.clone()], &eligible[rows.clone()]).next().is_some() {
                key.clear();
                key.extend(self.bucket_keys().map(|value| ordered(values.of(value)[rows.start])));
                let bucket = buckets.get(&key).copied().unwrap_or_else(|| {
                    buckets.insert(key.clone(), buckets.len());
                    buckets.len() - 1
                });
                runs.push((bucket, rows));
            }
        }
        let order = (runs.len() > RUNS_MAX).then(|| join_runs(&mut runs));
        let slots = match self.slots {
            1 => Cow::Borrowed(&[0.0; BLOCK_ROWS][..]),
            _ => arranged(&order, &self.slots_of(values)).into_owned().into(),
        };
        let (keep, eligible) = (arranged(&order, keep), arranged(&order, eligible));
        Division { order, runs, slots, keep, eligible }
    }

    fn alike_neighbours(&self, values: Evaluated<'_>) -> impl Iterator<Item = Range<usize>> {
        let rows = values.block.rows;
        let mut changes = [false; BLOCK_ROWS];
        vectorized!(for keys in self.bucket_keys().map(|value| values.of(value)) {
            for (changes, (earlier, own)) in
                changes[1..].iter_mut().zip(keys.iter().zip(&keys[1..]))
            {
                *changes |= earlier.to_bits() != own.to_bits();
            }
        });
        let mut start = 0;
        std::iter::from_fn(move || {
            let length = changes.get(start + 1..rows)?.iter().position(|changes| *changes);
            let run = start..length.map_or(rows, |length| start + 1 + length);
            start = run.end;
            Some(run)
        })
    }

    fn slots_of(&self, values: Evaluated<'_>) -> [f64; BLOCK_ROWS] {
        let mut slots = [0.0; BLOCK_ROWS];
        let mut stride = 1.0;
        for (value, levels) in
            self.keys.iter().filter_map(|(value, levels)| Some((*value, (*levels)?)))
        {
            let keys = values.of(value);
            let levels = f64::from(levels);
            vectorized!({
                let is_level = masks::<BLOCK_ROWS>(|row| (keys[row] >= 0.0) & (keys[row] < levels));
                for (row, slot) in slots.iter_mut().enumerate() {
                    *slot += masked(is_level[row], (keys[row] + 1.0) * stride);
                }
            });
            stride *= levels + 1.0;
        }
        slots
    }
}

/// Leaves one run for each bucket, and returns the order of rows in which that is so.
fn join_runs(runs: &mut Vec<(usize, Range<usize>)>) -> Vec<usize> {
    runs.sort_by_key(|(bucket, _)| *bucket);
    let mut order = Vec::new();
    let join = |alike: &[(usize, Range<usize>)]| {
        let start = order.len();
        order.extend(alike.iter().flat_map(|(_, rows)| rows.clone()));
        (alike[0].0, start..order.len())
    };
    *runs = runs.chunk_by(|a, b| a.0 == b.0).map(join).collect();
    order
}

pub fn arranged<'a, T: Copy>(order: &Option<Vec<usize>>, column: &'a [T]) -> Cow<'a, [T]> {
    match order {
        Some(order) => order.iter().map(|&row| column[row]).collect(),
        None => Cow::Borrowed(column),
    }
}
