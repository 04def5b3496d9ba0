//! Reading a table at secret places.

use super::{Mode, mask, masked, opaque, select, sort};
use crate::processor::vectorized;

/// Past this many comparisons for each entry and query, sorting them together is quicker.
const COMPARISONS_MAX: usize = 1_000;

/// Two columns, of which the second decides among equals in the first.
pub type Keys<'a> = [&'a [f64]; 2];

/// For each query, the value at the last key that is below it, or zero if there is none. The keys
/// are in order, and no query is NaN.
pub fn look_up(mode: Mode, keys: Keys<'_>, values: &[f64], queries: Keys<'_>) -> Vec<f64> {
    let count = queries[0].len();
    let each = queries[0].iter().zip(queries[1]).map(|(&major, &minor)| [major, minor]);
    match mode {
        Mode::Plain => each.map(|query| bisect(keys, values, query)).collect(),
        Mode::Oblivious if count * values.len() <= COMPARISONS_MAX * (count + values.len()) => {
            each.map(|query| vectorized!(compare_all(keys, values, query))).collect()
        }
        Mode::Oblivious => sort_together(keys, values, queries),
    }
}

#[inline(always)]
fn is_below(key: [f64; 2], query: [f64; 2]) -> bool {
    (key[0] < query[0]) | (key[0] == query[0]) & (key[1] < query[1])
}

fn bisect([majors, minors]: Keys<'_>, values: &[f64], query: [f64; 2]) -> f64 {
    let first = majors.partition_point(|major| *major < query[0]);
    let equals = majors[first..].partition_point(|major| *major == query[0]);
    let below = first + minors[first..][..equals].partition_point(|minor| *minor < query[1]);
    values[..below].last().copied().unwrap_or(0.0)
}

/// Each key below the query cancels the value before it, and so leaves its own.
#[inline(always)]
fn compare_all([majors, minors]: Keys<'_>, values: &[f64], query: [f64; 2]) -> f64 {
    const RUN: usize = 256;
    let Some(first) = values.first() else { return 0.0 };
    let mut bits = masked(opaque(is_below([majors[0], minors[0]], query)), *first).to_bits();
    let mut below = [0; RUN];
    for start in (1..values.len()).step_by(RUN) {
        let end = values.len().min(start + RUN);
        let keys = majors[start..end].iter().zip(&minors[start..end]);
        for (below, (&major, &minor)) in below.iter_mut().zip(keys) {
            *below = mask(is_below([major, minor], query));
        }
        let changes = values[start - 1..end].iter().zip(&values[start..end]);
        for (below, (earlier, own)) in std::hint::black_box(&below).iter().zip(changes) {
            bits ^= below & (earlier.to_bits() ^ own.to_bits());
        }
    }
    f64::from_bits(bits)
}

fn sort_together(keys: Keys<'_>, values: &[f64], queries: Keys<'_>) -> Vec<f64> {
    let count = queries[0].len();
    let [mut majors, mut minors] = [0, 1].map(|column| [queries[column], keys[column]].concat());
    // The queries' are negative, so that each stands before the keys that equal it.
    let mut places = Vec::from_iter((0..majors.len()).map(|place| place as f64 - count as f64));
    let mut values = [&vec![0.0; count], values].concat();
    sort(Mode::Oblivious, [&mut majors, &mut minors, &mut places, &mut values]);
    let mut last = 0.0;
    for (value, place) in values.iter_mut().zip(&places) {
        last = select(opaque(*place < 0.0), last, *value);
        *value = last;
    }
    sort(Mode::Oblivious, [&mut places, &mut values]);
    values.truncate(count);
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_finds_the_last_key_below_each_query() {
        let mut random = fastrand::Rng::with_seed(1);
        for (entries, count) in [(0, 3), (1, 9), (257, 40), (700, 0), (3_000, 2_500)] {
            let mut draw =
                |count| [(); 2].map(|()| (0..count).map(|_| random.u8(..9).into()).collect());
            let [mut majors, mut minors]: [Vec<f64>; 2] = draw(entries);
            let queries: [Vec<f64>; 2] = draw(count);
            sort(Mode::Plain, [&mut majors, &mut minors]);
            let values = Vec::from_iter((1..=entries).map(f64::from));
            let keys_below = |(major, minor)| {
                majors.iter().zip(&minors).filter(|key| *key < (major, minor)).count() as f64
            };
            let expected = Vec::from_iter(queries[0].iter().zip(&queries[1]).map(keys_below));
            for mode in [Mode::Oblivious, Mode::Plain] {
                let found = look_up(mode, [&majors, &minors], &values, [&queries[0], &queries[1]]);
                assert_eq!(found, expected, "{entries} {mode:?}");
            }
        }
    }
}
