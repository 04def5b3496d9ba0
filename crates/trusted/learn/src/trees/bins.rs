//! The training rows with a byte for each value. One scan samples them for the edges of the bins, and
//! a second bins them. Bin 0 holds what is missing.

use std::collections::BTreeMap;

use priviot_error::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block, Rows,
    design::{Design, Value},
    kernel::TILE_ROWS,
    scan::Scan,
    split::Partition,
};

/// The rarer levels of a category count as missing.
pub const LEVELS_MAX: usize = 255;
pub const FOLDS: u8 = 5;
/// So many rows stay in the second-level cache, and a `u16` numbers them.
pub const SEGMENT_ROWS: usize = 1 << 14;
const EDGES_MAX: usize = 254;
const BIN_ROWS_MIN: u64 = 3;
/// Fixed, so that the memory of a job does not change its trees.
const SAMPLE_BYTES: usize = 6 << 20;
/// Rows that are near in time are alike, so a fold is made of whole spans of time.
const SPANS: usize = 5 * FOLDS as usize;
const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// A field as the trees read it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    column: usize,
    /// Its term, or that of its first level.
    pub term: usize,
    pub scale: Scale,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Scale {
    /// Bin *n* + 1 ends with edge *n*, and the last bin has no end.
    Edges(Vec<f64>),
    /// Bin *n* + 1 is that level.
    Levels(Vec<u32>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Segment {
    /// Row after row.
    pub bins: Vec<u8>,
    /// Standardised, or the index of a class.
    pub targets: Vec<f32>,
    pub folds: Vec<u8>,
}

pub struct Binned {
    pub inputs: Vec<Input>,
    /// Where each input's bins start in a histogram, and then where they all end.
    pub starts: Vec<usize>,
    pub segments: Vec<Segment>,
}

/// Keeps the distinct rows with the least hashes, so their order makes no difference.
#[derive(Serialize, Deserialize)]
pub struct Sampling {
    partition: Partition,
    columns: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Sampled {
    /// How many rows are just like this one.
    count: u32,
    time: i64,
    values: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Binning {
    design: Design,
    pub inputs: Vec<Input>,
    /// Between the spans of time. With none, rows fall into folds by their place.
    span_edges: Vec<f64>,
}

impl Sampling {
    fn rows_max(&self) -> usize {
        (SAMPLE_BYTES / (8 * self.columns + 80)).max(256)
    }

    fn hashes(&self, block: &Block) -> Vec<(u64, usize)> {
        let mix = |hash: u64, bits: u64| (hash ^ bits).wrapping_mul(GOLDEN_RATIO).rotate_left(29);
        let mut hashes = block.time.map(|time| mix(0, time as u64));
        for column in &block.columns[..self.columns] {
            hashes.iter_mut().zip(column).for_each(|(hash, x)| *hash = mix(*hash, x.to_bits()));
        }
        let used = self.partition.roles(block).0.training;
        (0..block.rows)
            .filter(|&row| used[row] != 0)
            .map(|row| (mix(hashes[row], 0), row))
            .collect()
    }

    fn offer(&self, sample: &mut BTreeMap<u64, Sampled>, hash: u64, row: Sampled) {
        let count = row.count;
        let more = |known: &mut Sampled| known.count = known.count.saturating_add(count);
        sample.entry(hash).and_modify(more).or_insert(row);
        if sample.len() > self.rows_max() {
            sample.pop_last();
        }
    }
}

impl Scan for Sampling {
    const NAME: &str = "sample for bins";
    type Sums = BTreeMap<u64, Sampled>;

    fn fits(&self, columns: usize) -> bool {
        self.partition.fits(columns) && self.columns <= columns
    }

    fn could_give(&self, sample: &Self::Sums) -> bool {
        sample.values().all(|row| row.values.len() == self.columns)
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Self::Sums> {
        let mut sample = Self::Sums::new();
        let mut hash_max = u64::MAX;
        rows.scan(&mut |blocks| {
            let hashes: Vec<_> = blocks.par_iter().map(|block| self.hashes(block)).collect();
            for (block, hashes) in blocks.iter().zip(hashes) {
                for (hash, row) in hashes.into_iter().filter(|(hash, _)| *hash <= hash_max) {
                    let values = block.columns[..self.columns].iter().map(|own| own[row]).collect();
                    self.offer(
                        &mut sample,
                        hash,
                        Sampled { count: 1, time: block.time[row], values },
                    );
                }
                if sample.len() == self.rows_max() {
                    hash_max = sample.keys().next_back().copied().unwrap_or(hash_max);
                }
            }
            Ok(())
        })?;
        Ok(sample)
    }

    fn merge(&self, total: &mut Self::Sums, later: Self::Sums) -> Result<()> {
        later.into_iter().for_each(|(hash, row)| self.offer(total, hash, row));
        Ok(())
    }
}

/// Of bins with about as many rows each. A value that is common enough gets a bin to itself.
fn edges(values: impl Iterator<Item = (f64, u32)>, edges_max: usize) -> Vec<f64> {
    let mut values = Vec::from_iter(values.filter(|(value, _)| value.is_finite()));
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let total =
        |alike: &[(f64, u32)]| alike.iter().map(|(_, count)| u64::from(*count)).sum::<u64>();
    let runs = Vec::from_iter(values.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0, total(own))));
    let is_common = |rows: u64, all: u64| rows * (edges_max as u64 + 1) >= all;
    let all_rows = total(&values);
    let common = runs.iter().filter(|(_, rows)| is_common(*rows, all_rows));
    let mut common_left = common.clone().count();
    let mut rows_left = all_rows - common.map(|(_, rows)| rows).sum::<u64>();

    let mut edges = Vec::new();
    let mut in_bin = 0;
    for (place, pair) in runs.windows(2).enumerate() {
        let [(value, rows), (next, next_rows)] = [pair[0], pair[1]];
        in_bin += rows;
        if is_common(rows, all_rows) {
            common_left -= 1;
        } else {
            rows_left -= rows;
        }
        let edges_left = edges_max - edges.len();
        let is_full = runs.len() - 1 - place <= edges_left
            || in_bin * edges_left.saturating_sub(common_left) as u64 >= rows_left
            || is_common(rows, all_rows)
            || is_common(next_rows, all_rows);
        if is_full && in_bin >= BIN_ROWS_MIN && edges_left > 0 {
            let middle = value.midpoint(next);
            edges.push(if middle < next { middle } else { value });
            in_bin = 0;
        }
    }
    edges
}

impl Input {
    pub fn bins(&self) -> usize {
        match &self.scale {
            Scale::Edges(edges) => edges.len() + 2,
            Scale::Levels(levels) => levels.len() + 1,
        }
    }

    fn bin(&self, block: &Block) -> [u8; BLOCK_ROWS] {
        let values = &block.columns[self.column];
        match &self.scale {
            Scale::Levels(levels) => values.map(|value| {
                let found = levels.binary_search(&(value as u32)).ok().filter(|_| !value.is_nan());
                found.map_or(0, |place| place as u8 + 1)
            }),
            Scale::Edges(edges) => {
                let mut padded = [f64::INFINITY; 256];
                padded[..edges.len()].copy_from_slice(edges);
                // All rows take each step of the bisection together, so that none waits for its last.
                let mut below = [0_u8; BLOCK_ROWS];
                for step in [128, 64, 32, 16, 8, 4, 2, 1_u8] {
                    for (below, value) in below.iter_mut().zip(values) {
                        let edge = padded[usize::from(*below | (step - 1))];
                        *below |= step * u8::from(edge < *value);
                    }
                }
                std::array::from_fn(|row| if values[row].is_nan() { 0 } else { below[row] + 1 })
            }
        }
    }
}

impl Binning {
    /// It takes a scan.
    pub fn plan(rows: &mut dyn Rows, design: &Design) -> Result<Self> {
        let columns = design.features.last().map_or(1, |last| last.column + 1);
        let sample = Sampling { partition: design.partition.clone(), columns }.over(rows)?;
        let mut inputs = Vec::new();
        let mut term = 0;
        for features in design.features.chunk_by(|a, b| a.column == b.column) {
            let column = features[0].column;
            let values = sample.values().map(|row| (row.values[column], row.count));
            let scale = match features[0].value {
                Value::Level(_) => Scale::Levels(features.iter().flat_map(|x| x.level()).collect()),
                _ => Scale::Edges(edges(values, EDGES_MAX)),
            };
            inputs.push(Input { column, term, scale });
            term += features.len();
        }
        let mut span_edges =
            edges(sample.values().map(|row| (row.time as f64, row.count)), SPANS - 1);
        if span_edges.len() < 2 * usize::from(FOLDS) {
            span_edges.clear();
        }
        Ok(Self { design: design.clone(), inputs, span_edges })
    }

    pub fn bytes(&self, rows: f64) -> usize {
        (rows as usize).saturating_mul(self.inputs.len() + 5)
    }

    fn bin(&self, block: &Block) -> Segment {
        let used = self.design.partition.roles(block).0.training;
        let rows = Vec::from_iter((0..block.rows).filter(|&row| used[row] != 0));
        let width = self.inputs.len();
        let mut bins = vec![0; rows.len() * width];
        for (place, input) in self.inputs.iter().enumerate().filter(|_| !rows.is_empty()) {
            let all = input.bin(block);
            bins.chunks_exact_mut(width).zip(&rows).for_each(|(own, &row)| own[place] = all[row]);
        }
        let target = &self.design.target;
        let tiles = Vec::from_iter((0..BLOCK_ROWS / TILE_ROWS).map(|tile| target.raw(block, tile)));
        let standardised =
            |&row: &usize| (tiles.as_flattened()[row] - target.mean) / target.deviation;
        let fold = |&row: &usize| {
            self.span_edges.partition_point(|edge| *edge < block.time[row] as f64) as u8 % FOLDS
        };
        Segment {
            bins,
            targets: rows.iter().map(|row| standardised(row) as f32).collect(),
            folds: rows.iter().map(fold).collect(),
        }
    }

    fn append(&self, segments: &mut Vec<Segment>, later: Segment) {
        let has_room = |last: &&mut Segment| last.rows() + later.rows() <= SEGMENT_ROWS;
        if let Some(last) = segments.last_mut().filter(has_room) {
            last.bins.extend(later.bins);
            last.targets.extend(later.targets);
            last.folds.extend(later.folds);
            return;
        }
        if let Some(full) = segments.last_mut() {
            full.bins.shrink_to_fit();
            full.targets.shrink_to_fit();
            full.folds.shrink_to_fit();
        }
        segments.push(later);
    }
}

impl Scan for Binning {
    const NAME: &str = "bins";
    type Sums = Vec<Segment>;

    fn fits(&self, columns: usize) -> bool {
        self.design.fits(columns)
            && self.inputs.len() <= self.design.features.len()
            && self.inputs.iter().all(|input| input.column < columns && input.bins() <= 256)
    }

    fn could_give(&self, segments: &Vec<Segment>) -> bool {
        segments.iter().all(|own| {
            own.rows() <= SEGMENT_ROWS
                && own.folds.len() == own.rows()
                && own.bins.len() == own.rows() * self.inputs.len()
        })
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        rows.scan(&mut |blocks| {
            let each: Vec<_> = blocks.par_iter().map(|block| self.bin(block)).collect();
            each.into_iter().for_each(|later| self.append(&mut segments, later));
            Ok(())
        })?;
        Ok(segments)
    }

    fn merge(&self, total: &mut Vec<Segment>, later: Vec<Segment>) -> Result<()> {
        total.extend(later);
        Ok(())
    }
}

impl Segment {
    pub fn rows(&self) -> usize {
        self.targets.len()
    }
}

impl Binned {
    /// It takes a scan.
    pub fn read(rows: &mut dyn Rows, binning: Binning) -> Result<Self> {
        let mut segments = binning.over(rows)?;
        if binning.span_edges.is_empty() {
            let mut random = fastrand::Rng::with_seed(binning.design.partition.seed);
            let folds = segments.iter_mut().flat_map(|segment| &mut segment.folds);
            folds.for_each(|fold| *fold = random.u8(..FOLDS));
        }
        let mut starts = vec![0];
        for input in &binning.inputs {
            starts.push(starts[starts.len() - 1] + input.bins());
        }
        Ok(Self { inputs: binning.inputs, starts, segments })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_share_the_rows_that_a_common_value_leaves() {
        let few = [(1.0, 9), (f64::NAN, 9), (2.0, 3), (4.0, 1), (5.0, 9)];
        assert_eq!(edges(few.into_iter(), EDGES_MAX), [1.5, 3.0]);
        let mostly_zero =
            (0..1_000).map(|value| (f64::from(value), if value == 0 { 99_000 } else { 1 }));
        let found = edges(mostly_zero, 10);
        assert_eq!((found.len(), found[0]), (10, 0.5));
        assert!(
            found.windows(2).all(|pair| (95.0..105.0).contains(&(pair[1] - pair[0]))),
            "{found:?}"
        );
    }
}
