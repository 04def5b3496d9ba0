//! Totals by a secret key, which is a whole number below a public bound.

use std::{hint::black_box, ops::Range};

use serde::{Deserialize, Serialize};

use super::{Mask, Mode, compact, mask, masked, opaque, select, sort};
use crate::{kernel::count, processor::vectorized};

/// Shows each key with some rows, and the masks of those among them that are used and have it.
#[inline(always)]
pub fn by_key(
    mode: Mode,
    keys: &[f64],
    used: &[Mask],
    key_count: usize,
    mut visit: impl FnMut(usize, Range<usize>, &[Mask]),
) {
    if key_count == 1 {
        return visit(0, 0..used.len(), used);
    }
    if mode == Mode::Plain {
        for row in (0..used.len()).filter(|&row| used[row] != 0 && keys[row] < key_count as f64) {
            visit(keys[row] as usize, row..row + 1, &[!0]);
        }
        return;
    }
    let mut own = vec![0; used.len()];
    for key in 0..key_count {
        vectorized!({
            own.iter_mut().zip(keys).for_each(|(own, other)| *own = mask(*other == key as f64));
            black_box(&mut own).iter_mut().zip(used).for_each(|(own, used)| *own &= used);
        });
        visit(key, 0..used.len(), &own);
    }
}

/// What is kept of some values. The default is that of none.
pub trait Total: Copy + Default {
    /// With more keys, sorting the rows is quicker than a pass for each key.
    const KEYS_MAX: usize;

    fn of(values: &[f64], used: &[Mask]) -> Self;

    fn merge(&mut self, other: Self);

    fn numbers(&mut self) -> impl ExactSizeIterator<Item = &mut f64>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count(pub f64);

impl Total for Count {
    const KEYS_MAX: usize = 256;

    #[inline(always)]
    fn of(_: &[f64], used: &[Mask]) -> Self {
        Self(if let [only] = used { masked(*only, 1.0) } else { vectorized!(count(used)) })
    }

    fn merge(&mut self, other: Self) {
        self.0 += other.0;
    }

    fn numbers(&mut self) -> impl ExactSizeIterator<Item = &mut f64> {
        [&mut self.0].into_iter()
    }
}

/// A total for each key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Groups<T> {
    totals: Vec<T>,
    /// The keys and the values of rows that wait to be sorted.
    waiting: [Vec<f64>; 2],
}

impl<T: Total> Groups<T> {
    pub fn new(key_count: usize) -> Self {
        Self { totals: vec![T::default(); key_count], waiting: Default::default() }
    }

    /// A shard may send anything.
    pub fn has_keys(&self, key_count: usize) -> bool {
        self.totals.len() == key_count && self.waiting[0].len() == self.waiting[1].len()
    }

    pub fn grow(&mut self, key_count: usize) {
        self.totals.resize(key_count, T::default());
    }

    pub fn add(&mut self, mode: Mode, keys: &[f64], values: &[f64], used: &[Mask]) {
        self.add_among(mode, 0..self.totals.len(), keys, values, used);
    }

    /// For rows whose keys are known to lie in a range, and count from its start.
    pub fn add_among(
        &mut self,
        mode: Mode,
        among: Range<usize>,
        keys: &[f64],
        values: &[f64],
        used: &[Mask],
    ) {
        if among.is_empty() {
            return;
        }
        if mode == Mode::Plain || among.len() <= T::KEYS_MAX {
            return by_key(mode, keys, used, among.len(), |key, rows, used| {
                self.totals[among.start + key].merge(T::of(&values[rows], used));
            });
        }
        let rows = || used.iter().zip(keys.iter().zip(values));
        let key = |used: Mask, key: f64| select(used, among.start as f64 + key, f64::INFINITY);
        self.waiting[0].extend(rows().map(|(used, (own, _))| key(*used, *own)));
        self.waiting[1].extend(rows().map(|(used, (_, value))| masked(*used, *value)));
        if self.waiting[0].len() >= self.totals.len() {
            self.settle();
        }
    }

    /// The other's keys come in runs of `width`, and `places` has the run here for each.
    pub fn merge_at(&mut self, other: Self, places: &[usize], width: usize) {
        for (others, place) in other.finish().chunks(width.max(1)).zip(places) {
            let own = self.totals[place * width..].iter_mut();
            own.zip(others).for_each(|(own, other)| own.merge(*other));
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.totals.iter_mut().zip(other.finish()).for_each(|(own, other)| own.merge(other));
    }

    pub fn finish(mut self) -> Vec<T> {
        if !self.waiting[0].is_empty() {
            self.settle();
        }
        self.totals
    }

    /// A mark follows the rows of each key, and takes their total. So there is one for each key,
    /// however many rows it has.
    fn settle(&mut self) {
        const MARK: f64 = f64::INFINITY;
        let [mut keys, mut values] = std::mem::take(&mut self.waiting);
        values.iter_mut().for_each(|value| *value = super::smaller(*value, f64::MAX));
        keys.extend((0..self.totals.len()).map(|key| key as f64));
        values.resize(keys.len(), MARK);
        sort(Mode::Oblivious, [&mut keys, &mut values]);

        let marks = Vec::from_iter(values.iter().map(|value| opaque(*value == MARK)));
        let mut running = T::default();
        let width = running.numbers().len();
        let mut numbers = Vec::with_capacity(width * marks.len());
        for (value, &is_mark) in values.iter().zip(&marks) {
            running.merge(T::of(&[*value], &[!is_mark]));
            for (number, fresh) in running.numbers().zip(T::default().numbers()) {
                numbers.push(*number);
                *number = select(is_mark, *fresh, *number);
            }
        }
        compact(Mode::Oblivious, &mut numbers, width, &marks);
        for (total, numbers) in self.totals.iter_mut().zip(numbers.chunks(width)) {
            let mut added = T::default();
            added.numbers().zip(numbers).for_each(|(part, number)| *part = *number);
            total.merge(added);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::moments::Moments;

    #[test]
    fn every_way_gives_each_key_the_total_of_its_used_rows() {
        let mut random = fastrand::Rng::with_seed(1);
        for key_count in [1, 2, 30, 300, 5_000] {
            let keys = Vec::from_iter((0..3_000).map(|_| random.usize(..key_count) as f64));
            let values = Vec::from_iter(keys.iter().map(|_| random.f64()));
            let used = Vec::from_iter(keys.iter().map(|_| opaque(random.u8(..4) > 0)));
            let mut expected = vec![Vec::new(); key_count];
            for row in (0..keys.len()).filter(|&row| used[row] != 0) {
                expected[keys[row] as usize].push(values[row]);
            }
            for mode in [Mode::Oblivious, Mode::Plain] {
                let mut counts = Groups::<Count>::new(key_count);
                let mut moments = Groups::<Moments>::new(key_count);
                for rows in [0..700, 700..701, 701..3_000] {
                    counts.add(
                        mode,
                        &keys[rows.clone()],
                        &values[rows.clone()],
                        &used[rows.clone()],
                    );
                    moments.add(mode, &keys[rows.clone()], &values[rows.clone()], &used[rows]);
                }
                let totals = counts.finish().into_iter().zip(moments.finish());
                for ((Count(count), found), values) in totals.zip(&expected) {
                    let right = Moments::of(values, &vec![!0; values.len()]);
                    assert_eq!([count, found.count], [values.len() as f64; 2]);
                    assert_eq!([found.min, found.max], [right.min, right.max]);
                    assert!((found.mean - right.mean).abs() < 1e-14);
                    assert!((found.squares - right.squares).abs() < 1e-11);
                }
            }
        }
    }
}
