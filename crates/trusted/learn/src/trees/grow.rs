//! One tree, by cutting whichever leaf gains the most. Each segment keeps its own rows in the order
//! of their leaves, so a cut sorts them and tallies one side while they are in the cache.

use std::{
    hint::select_unpredictable,
    ops::Range,
    sync::{Mutex, PoisonError},
};

use rayon::prelude::*;

use super::{
    Branch, Child,
    bins::{Binned, SEGMENT_ROWS, Scale, Segment},
    histogram::{Histogram, Sums, Tally},
    search::{Cut, Rules, Test},
};

/// Of each segment, so many rows tell which side of a cut is the smaller.
const GLANCE_ROWS: usize = 8;

/// A segment's part in a tree.
pub struct Part<'a> {
    pub segment: &'a Segment,
    /// Of each row, packed. They are zero in a row that only validates.
    pub derivatives: Vec<i64>,
    order: Vec<u16>,
    /// Each leaf's place in `order`.
    leaves: Vec<Range<usize>>,
}

pub struct Grower<'a> {
    binned: &'a Binned,
    pub parts: Vec<Part<'a>>,
    /// For each thread, with room for the rows of a segment.
    workers: Vec<(Tally<'a>, Vec<u16>)>,
    /// Of all rows, the share that trains.
    training_share: f64,
}

/// Its leaves' values are Newton's steps, which are also listed by leaf.
pub struct Grown {
    pub branches: Vec<Branch>,
    pub steps: Vec<f64>,
}

struct Leaf {
    total: Sums,
    /// Empty if it has no cut.
    histogram: Histogram,
    cut: Option<Cut>,
    /// The branch that leads here, and whether by its left.
    parent: Option<(usize, bool)>,
}

impl Part<'_> {
    pub fn rows_of(&self, leaf: usize) -> &[u16] {
        &self.order[self.leaves[leaf].clone()]
    }

    /// The rows that go right become a new leaf, the last.
    fn divide(
        &mut self,
        leaf: usize,
        goes_left: impl Fn(&Segment, u16) -> bool,
        spare: &mut [u16],
    ) {
        const LEFT: u16 = 1 << 15;
        let Range { start, end } = self.leaves[leaf];
        let rows = &mut self.order[start..end];
        let marked = &mut spare[..rows.len()];
        // All sides are looked up first, so that no write has to wait for a bin that is not cached.
        let mut lefts = 0;
        for (marked, row) in marked.iter_mut().zip(&*rows) {
            let is_left = goes_left(self.segment, *row);
            *marked = row | (LEFT * u16::from(is_left));
            lefts += usize::from(is_left);
        }
        let mut next_left = 0;
        let mut place = |index: usize, marked: u16| {
            let is_left = marked & LEFT != 0;
            rows[select_unpredictable(is_left, next_left, lefts + index - next_left)] =
                marked & !LEFT;
            next_left += usize::from(is_left);
        };
        // Four are read at once, since a read may wait for the address of each write before it.
        let (fours, rest) = marked.as_chunks::<4>();
        for (four, first) in fours.iter().copied().zip((0..).step_by(4)) {
            four.into_iter().zip(first..).for_each(|(own, index)| place(index, own));
        }
        rest.iter().zip(4 * fours.len()..).for_each(|(own, index)| place(index, *own));
        self.leaves[leaf] = start..start + lefts;
        self.leaves.push(start + lefts..end);
    }
}

impl<'a> Grower<'a> {
    pub fn new(binned: &'a Binned, training_share: f64) -> Self {
        let part = |segment: &'a Segment| Part {
            segment,
            derivatives: vec![0; segment.rows()],
            order: Vec::new(),
            leaves: Vec::new(),
        };
        let threads = rayon::current_num_threads().min(binned.segments.len()).max(1);
        Self {
            binned,
            parts: binned.segments.iter().map(part).collect(),
            workers: (0..threads).map(|_| (Tally::new(binned), vec![0; SEGMENT_ROWS])).collect(),
            training_share,
        }
    }

    pub fn grow(&mut self, rules: &Rules, leaves_max: usize) -> Grown {
        let histogram = self.tally(|part, _| {
            part.order.clear();
            part.order.extend(0..part.segment.rows() as u16);
            part.leaves.clear();
            part.leaves.push(0..part.order.len());
            Some(0)
        });
        let first_bins = self.binned.starts.get(1).copied().unwrap_or(0);
        let total = histogram[..first_bins].iter().fold(Sums::default(), |sum, own| sum + *own);
        let mut leaves = vec![self.leaf(rules, 0, total, histogram, None)];
        let mut branches: Vec<Branch> = Vec::new();
        while let Some((index, cut)) = take_best_cut(&mut leaves) {
            let branch = branches.len();
            let Leaf { total, parent, .. } = leaves[index];
            if let Some((parent, is_left)) = parent {
                *branches[parent].child(is_left) = Child::Branch(branch);
            }
            branches.push(self.branch(&cut));
            let whole = std::mem::take(&mut leaves[index].histogram);
            let is_last = leaves.len() + 1 == leaves_max;
            let [left, right] = self.divide(index, &cut, (!is_last).then_some(whole));
            let right =
                self.leaf(rules, leaves.len(), total - cut.left, right, Some((branch, false)));
            leaves[index] = self.leaf(rules, index, cut.left, left, Some((branch, true)));
            leaves.push(right);
            if is_last {
                break;
            }
        }
        let steps = Vec::from_iter(leaves.iter().map(|leaf| rules.step(leaf.total)));
        for (leaf, step) in leaves.iter().zip(&steps) {
            if let Some((parent, is_left)) = leaf.parent {
                *branches[parent].child(is_left) = Child::Value(*step);
            }
        }
        Grown { branches, steps }
    }

    fn leaf(
        &self,
        rules: &Rules,
        index: usize,
        total: Sums,
        histogram: Histogram,
        parent: Option<(usize, bool)>,
    ) -> Leaf {
        let rows: usize = self.parts.iter().map(|part| part.leaves[index].len()).sum();
        let rows = rows as f64 * self.training_share;
        let search = || rules.best_cut(self.binned, &histogram, total, rows);
        let cut = (!histogram.is_empty()).then(search).flatten();
        Leaf { total, histogram: if cut.is_some() { histogram } else { Vec::new() }, cut, parent }
    }

    /// Gives the histograms of both sides, if it gets that of the whole. Only the smaller is tallied.
    fn divide(&mut self, leaf: usize, cut: &Cut, whole: Option<Histogram>) -> [Histogram; 2] {
        let width = self.binned.inputs.len();
        let sides = cut.test.goes_left();
        let goes_left = |segment: &Segment, row: u16| {
            sides[usize::from(segment.bins[usize::from(row) * width + cut.input])]
        };
        let lead_of_left = |part: &Part<'_>| {
            let rows = part.rows_of(leaf);
            let spacing = rows.len() / GLANCE_ROWS + 1;
            let votes = rows.iter().step_by(spacing).map(|row| goes_left(part.segment, *row));
            votes.map(|is_left| if is_left { 1 } else { -1 }).sum::<i64>() * spacing as i64
        };
        let is_left_smaller = self.parts.iter().map(lead_of_left).sum::<i64>() < 0;
        let is_wanted = whole.is_some();
        let smaller = self.tally(|part, spare| {
            part.divide(leaf, goes_left, spare);
            is_wanted.then_some(if is_left_smaller { leaf } else { part.leaves.len() - 1 })
        });
        let Some(mut larger) = whole else { return Default::default() };
        larger.iter_mut().zip(&smaller).for_each(|(own, other)| *own = *own - *other);
        if is_left_smaller { [smaller, larger] } else { [larger, smaller] }
    }

    /// Has `prepare` work on each part, and tallies the leaf that it names.
    fn tally(
        &mut self,
        prepare: impl Fn(&mut Part<'a>, &mut [u16]) -> Option<usize> + Sync,
    ) -> Histogram {
        let waiting = Mutex::new(self.parts.iter_mut());
        let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = |(tally, spare): &mut (Tally<'a>, Vec<u16>)| {
            while let Some(part) = next() {
                if let Some(leaf) = prepare(part, spare) {
                    tally.add(part.segment, &part.derivatives, part.rows_of(leaf));
                }
            }
            tally.take()
        };
        let merged = |mut all: Histogram, other: Histogram| {
            all.iter_mut().zip(other).for_each(|(own, other)| *own += other);
            all
        };
        self.workers.par_iter_mut().map(work).reduce_with(merged).unwrap_or_default()
    }

    /// With no children yet.
    fn branch(&self, cut: &Cut) -> Branch {
        let input = &self.binned.inputs[cut.input];
        let (terms, threshold, missing_left) = match (&cut.test, &input.scale) {
            (&Test::UpTo { bin, missing_left }, Scale::Edges(edges)) => {
                (vec![input.term], edges.get(bin - 1).copied().unwrap_or(f64::MAX), missing_left)
            }
            (Test::Among(bins), _) => {
                (bins.iter().map(|bin| input.term + bin - 1).collect(), 0.5, true)
            }
            (Test::UpTo { .. }, Scale::Levels(_)) => unreachable!("levels have no order"),
        };
        let [left, right] = [Child::Value(0.0); 2];
        Branch { terms, threshold, missing_left, gain: cut.gain, left, right }
    }
}

fn take_best_cut(leaves: &mut [Leaf]) -> Option<(usize, Cut)> {
    let gains =
        leaves.iter().enumerate().filter_map(|(index, own)| Some((index, own.cut.as_ref()?.gain)));
    let (index, _) = gains.max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some((index, leaves[index].cut.take()?))
}
