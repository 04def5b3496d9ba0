//! Batcher's bitonic network, in Lang's form for any length.

use std::hint::black_box;

use rayon::slice::ParallelSliceMut;

use super::{Mode, larger, masks, select, smaller};
use crate::processor::vectorized;

/// Rows that one step of vector code compares.
const WIDTH: usize = 8;
/// So many rows stay in the nearest caches.
const CACHED_ROWS: usize = 2048;
/// Fewer are not worth a second thread.
const PARALLEL_ROWS: usize = 1 << 14;

type Columns<'a, const N: usize> = [&'a mut [f64]; N];

/// Puts rows in the order of their first column, then of the second, and so on. A NaN may stand
/// only where earlier columns decide.
pub fn sort<const N: usize>(mode: Mode, columns: Columns<'_, N>) {
    match mode {
        Mode::Oblivious => sort_by_network(columns),
        Mode::Plain => sort_by_branches(columns),
    }
}

fn sort_by_branches<const N: usize>(mut columns: Columns<'_, N>) {
    // Integers that are in the order of the numbers compare much quicker.
    let flipped = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let row = |row: usize| columns.each_ref().map(|column| flipped(column[row].to_bits() as i64));
    let mut rows = Vec::from_iter((0..columns[0].len()).map(row));
    rows.par_sort_unstable();
    for (index, column) in columns.iter_mut().enumerate() {
        for (value, row) in column.iter_mut().zip(&rows) {
            *value = f64::from_bits(flipped(row[index]) as u64);
        }
    }
}

/// Neighbouring rows cannot be compared by vector code. So every eighth row is sorted first, which
/// is most of the work, and then those eight runs are merged.
fn sort_by_network<const N: usize>(mut columns: Columns<'_, N>) {
    let run = columns[0].len() / WIDTH;
    let (mut body, rest) = split(&mut columns, run * WIDTH);
    sort_runs(&mut body, WIDTH);
    for column in &mut body {
        let interleaved = column.to_vec();
        for (row, lanes) in interleaved.as_chunks::<WIDTH>().0.iter().enumerate() {
            (0..WIDTH).for_each(|lane| column[lane * run + row] = lanes[lane]);
        }
    }
    merge_runs(body, run);
    if !rest[0].is_empty() {
        sort_runs(&mut { rest }, 1);
        merge_halves(&mut columns, run * WIDTH, 1);
    }
}

/// Sorts the rows that lie `stride_min` apart.
fn sort_runs<const N: usize>(columns: &mut Columns<'_, N>, stride_min: usize) {
    let rows = columns[0].len();
    if rows > CACHED_ROWS {
        let middle = largest_stride(rows);
        let (mut low, mut high) = split(columns, middle);
        both(rows, || sort_runs(&mut low, stride_min), || sort_runs(&mut high, stride_min));
        return merge_halves(columns, middle, stride_min);
    }
    vectorized!({
        let mut run = stride_min;
        while run < rows {
            for column in columns.iter_mut() {
                for pair in column.chunks_mut(2 * run).filter(|pair| pair.len() > run) {
                    pair[..run].reverse();
                }
            }
            exchange_from(columns, run, stride_min);
            run *= 2;
        }
    });
}

fn merge_runs<const N: usize>(mut columns: Columns<'_, N>, run: usize) {
    let rows = columns[0].len();
    if rows > run {
        let (low, high) = split(&mut columns, rows / 2);
        both(rows, || merge_runs(low, run), || merge_runs(high, run));
        merge_halves(&mut columns, rows / 2, 1);
    }
}

fn merge_halves<const N: usize>(columns: &mut Columns<'_, N>, middle: usize, stride_min: usize) {
    columns.iter_mut().for_each(|column| column[..middle].reverse());
    sort_bitonic(columns, stride_min);
}

/// Sorts rows that first fall and then rise, or the reverse if their number is a power of two.
fn sort_bitonic<const N: usize>(columns: &mut Columns<'_, N>, stride_min: usize) {
    let rows = columns[0].len();
    let stride = largest_stride(rows);
    if rows <= CACHED_ROWS {
        return vectorized!(exchange_from(columns, stride, stride_min));
    }
    vectorized!(exchange(columns, stride));
    let (mut low, mut high) = split(columns, stride);
    both(rows, || sort_bitonic(&mut low, stride_min), || sort_bitonic(&mut high, stride_min));
}

#[inline(always)]
fn exchange_from<const N: usize>(columns: &mut Columns<'_, N>, mut stride: usize, least: usize) {
    while stride >= least {
        exchange(columns, stride);
        stride /= 2;
    }
}

/// Orders each row of every other run of `stride` with the row that far on.
#[inline(always)]
fn exchange<const N: usize>(columns: &mut Columns<'_, N>, stride: usize) {
    let end = columns[0].len().saturating_sub(stride);
    let whole = if stride >= WIDTH { end / WIDTH * WIDTH } else { 0 };
    let zero = black_box(0);
    let is_low = |row: &usize| row & stride == 0;
    let mut row = 0;
    while row < whole {
        order::<N, WIDTH>(columns, row, row + stride, zero);
        row += WIDTH;
        row += row & stride;
    }
    (whole..end).filter(is_low).for_each(|row| order::<N, 1>(columns, row, row + stride, zero));
}

/// Orders `W` rows from `low` on with as many from `high` on. The compiler cannot see through `zero`.
/// Else it would find that each row goes back to its place, and store only those that change.
#[inline(always)]
fn order<const N: usize, const W: usize>(
    columns: &mut Columns<'_, N>,
    low: usize,
    high: usize,
    zero: usize,
) {
    let [mut lows, mut highs] = [[[0.0; W]; N]; 2];
    for (index, column) in columns.iter().enumerate() {
        lows[index].copy_from_slice(&column[low..low + W]);
        highs[index].copy_from_slice(&column[high..high + W]);
    }
    if N == 1 {
        for (low, high) in lows[0].iter_mut().zip(&mut highs[0]) {
            (*low, *high) = (smaller(*low, *high), larger(*high, *low));
        }
    } else {
        let swaps = masks::<W>(|lane| {
            (0..N).rev().fold(false, |later_decide, index| {
                let (low, high) = (lows[index][lane], highs[index][lane]);
                (low > high) | (low == high) & later_decide
            })
        });
        for (lows, highs) in lows.iter_mut().zip(&mut highs) {
            for ((low, high), swap) in lows.iter_mut().zip(highs).zip(swaps) {
                (*low, *high) = (select(swap, *high, *low), select(swap, *low, *high));
            }
        }
    }
    for (index, column) in columns.iter_mut().enumerate() {
        column[low + zero..][..W].copy_from_slice(&lows[index]);
        column[high + zero..][..W].copy_from_slice(&highs[index]);
    }
}

/// The largest power of two below `rows`, or zero.
fn largest_stride(rows: usize) -> usize {
    rows.next_power_of_two() / 2
}

fn split<'a, const N: usize>(
    columns: &'a mut Columns<'_, N>,
    middle: usize,
) -> (Columns<'a, N>, Columns<'a, N>) {
    let mut high = columns.each_mut().map(|column| &mut **column);
    let low = high.each_mut().map(|column| column.split_off_mut(..middle).unwrap_or_default());
    (low, high)
}

fn both(rows: usize, first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    if rows >= PARALLEL_ROWS {
        rayon::join(first, second);
    } else {
        first();
        second();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_modes_sort_rows_of_any_number() {
        let mut random = fastrand::Rng::with_seed(1);
        for rows in (0..300).chain([2047, 2048, 2049, 2056, 4100, 16_391, 50_003]) {
            let mut draw = |most: i32| {
                Vec::from_iter((0..rows).map(|_| f64::from(random.i32(-most..=most)) / 4.0))
            };
            let unsorted = [draw(2), draw(1_000_000)];
            let mut pairs = Vec::from_iter(unsorted[0].iter().zip(&unsorted[1]));
            pairs.sort_by(|a, b| a.partial_cmp(b).unwrap());
            let mut singles = unsorted[1].clone();
            singles.sort_by(f64::total_cmp);
            for mode in [Mode::Oblivious, Mode::Plain] {
                let [mut first, mut second] = unsorted.clone();
                sort(mode, [&mut first, &mut second]);
                assert!(first.iter().zip(&second).eq(pairs.iter().copied()), "{rows} {mode:?}");
                sort(mode, [&mut second]);
                assert_eq!(second, singles, "{rows} {mode:?}");
            }
        }
    }
}
