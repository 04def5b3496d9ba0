//! Fitted trees, in the file's units.

use serde::{Deserialize, Serialize};

use crate::{
    kernel::add_scaled,
    oblivious::{Mask, mask},
    processor::vectorized,
};

/// Each output is its base plus the value that each of its trees gives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forest {
    pub base: Vec<f64>,
    /// If set, the trees give the change since this term, which is added.
    pub anchor: Option<usize>,
    pub trees: Vec<Tree>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree {
    pub output: usize,
    /// The root first, and each before its children.
    pub branches: Vec<Branch>,
}

/// A row goes left if the sum of these terms is at most the threshold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    /// One number, or some levels of a category.
    pub terms: Vec<usize>,
    pub threshold: f64,
    pub missing_left: bool,
    /// How much it lowered the loss, in no particular unit.
    pub gain: f64,
    pub left: Child,
    pub right: Child,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Child {
    Branch(usize),
    Value(f64),
}

impl Forest {
    pub(crate) fn fits(&self, terms: usize) -> bool {
        let fits = |tree: &Tree| {
            let is_sound = |(place, branch): (usize, &Branch)| {
                let is_later = |child| match child {
                    Child::Branch(other) => place < other && other < tree.branches.len(),
                    Child::Value(_) => true,
                };
                !branch.terms.is_empty()
                    && branch.terms.iter().all(|term| *term < terms)
                    && is_later(branch.left)
                    && is_later(branch.right)
            };
            tree.output < self.base.len()
                && !tree.branches.is_empty()
                && tree.branches.iter().enumerate().all(is_sound)
        };
        self.anchor.is_none_or(|term| term < terms) && self.trees.iter().all(fits)
    }

    /// Every row passes every branch, which suits vectors and shows nothing of its way.
    pub(crate) fn scores<const ROWS: usize>(&self, terms: &[[f64; ROWS]]) -> Vec<[f64; ROWS]> {
        let mut scores = Vec::from_iter(self.base.iter().map(|base| [*base; ROWS]));
        let mut buffers = [[0; ROWS]; 2];
        // In one buffer, only the rows that move would be stored.
        let [mut places, mut next] = std::hint::black_box(buffers.each_mut());
        vectorized!({
            for tree in &self.trees {
                places.fill(Child::Branch(0).bits());
                for (index, branch) in tree.branches.iter().enumerate() {
                    branch.send_on(Child::Branch(index).bits(), terms, places, next);
                    std::mem::swap(&mut places, &mut next);
                }
                let values = places.iter().map(|bits| f64::from_bits(*bits));
                scores[tree.output].iter_mut().zip(values).for_each(|(score, own)| *score += own);
            }
            self.anchor.iter().for_each(|term| add_scaled(&mut scores[0], 1.0, &terms[*term]));
        });
        scores
    }

    pub(crate) fn anchor(&mut self, term: usize, share: f64) {
        self.anchor = Some(term);
        self.base[0] *= share;
        self.trees.retain(|_| share != 0.0);
        self.trees.iter_mut().for_each(|tree| tree.scale(share));
    }
}

impl Tree {
    pub(super) fn scale(&mut self, factor: f64) {
        for child in self.branches.iter_mut().flat_map(|own| [&mut own.left, &mut own.right]) {
            if let Child::Value(value) = child {
                *value *= factor;
            }
        }
    }
}

impl Branch {
    pub(super) fn child(&mut self, is_left: bool) -> &mut Child {
        if is_left { &mut self.left } else { &mut self.right }
    }

    /// Moves the rows that are `here` to its children.
    #[inline(always)]
    fn send_on<const ROWS: usize>(
        &self,
        here: u64,
        terms: &[[f64; ROWS]],
        places: &[u64; ROWS],
        next: &mut [u64; ROWS],
    ) {
        let mut sums;
        let mut values = &terms[self.terms[0]];
        if self.terms.len() > 1 {
            sums = *values;
            self.terms[1..].iter().for_each(|term| add_scaled(&mut sums, 1.0, &terms[*term]));
            values = &sums;
        }
        let choose = |mask: Mask, set: u64, clear: u64| set & mask | clear & !mask;
        let left = self.left.bits();
        let right = self.right.bits();
        let threshold = self.threshold;
        // No comparison holds for a missing value.
        if self.missing_left {
            for row in 0..ROWS {
                let child = choose(mask(values[row] > threshold), right, left);
                next[row] = choose(mask(places[row] == here), child, places[row]);
            }
        } else {
            for row in 0..ROWS {
                let child = choose(mask(values[row] <= threshold), left, right);
                next[row] = choose(mask(places[row] == here), child, places[row]);
            }
        }
    }
}

impl Child {
    /// A branch is a NaN with its index, so no value is mistaken for it.
    #[inline(always)]
    fn bits(self) -> u64 {
        match self {
            Self::Branch(index) => f64::NAN.to_bits() | index as u64,
            Self::Value(value) => value.to_bits(),
        }
    }
}
