//! The figures that take a sort, for the slots of one bucket.

use super::Figure;
use crate::{
    expression::{Constant, maths::floor},
    moments::Moments,
    oblivious::{larger, masked, opaque, select, smaller},
    sketch::Sorted,
};

pub const BINS: usize = 10;

/// Where a bin starts. It holds values up to the next edge, and only the last holds that too.
pub fn bin_edge(min: f64, max: f64, bin: usize) -> f64 {
    if bin == BINS { max } else { min + (max - min) / BINS as f64 * bin as f64 }
}

impl Figure {
    pub(super) fn takes_a_sort(&self) -> bool {
        matches!(self, Self::Quantiles { .. } | Self::Bins | Self::Distinct | Self::RankError)
    }

    /// For each group in turn.
    pub(super) fn of_sorted(&self, sorted: &Sorted, groups: &[Moments]) -> Vec<f64> {
        match self {
            Self::Quantiles { shares, are_discrete } => {
                quantiles(sorted, groups, shares, *are_discrete)
            }
            Self::Bins => bins(sorted, groups),
            Self::Distinct => {
                let ends =
                    Vec::from_iter(with_starts(groups).map(|(start, own)| start + own.count));
                let so_far = sorted.distinct_among_first(&ends);
                so_far
                    .iter()
                    .zip([0.0].iter().chain(&so_far))
                    .map(|(own, before)| own - before)
                    .collect()
            }
            _ => groups.iter().map(|own| sorted.error.of(own.count)).collect(),
        }
    }
}

/// Each group, with the number of values in those before it.
fn with_starts(groups: &[Moments]) -> impl Iterator<Item = (f64, &Moments)> {
    groups.iter().scan(0.0, |end, group| {
        *end += group.count;
        Some((*end - group.count, group))
    })
}

/// Interpolates between neighbours as NumPy, R and PostgreSQL do.
fn quantiles(
    sorted: &Sorted,
    groups: &[Moments],
    shares: &[Constant],
    are_discrete: bool,
) -> Vec<f64> {
    let mut ranks = Vec::new();
    let mut fractions = Vec::new();
    for (start, group) in with_starts(groups) {
        let is_known = opaque(group.count > 0.0) & opaque(group.max - group.min <= f64::MAX);
        for share in shares.iter().map(|share| smaller(larger(share.0, 0.0), 1.0)) {
            let rank = match are_discrete {
                true => larger(-floor(-share * group.count) - 1.0, 0.0),
                false => share * larger(group.count - 1.0, 0.0),
            };
            let below = floor(rank);
            ranks.extend([start + below, start + below + masked(opaque(rank > below), 1.0)]);
            fractions.push(select(is_known, rank - below, f64::NAN));
        }
    }
    let neighbours = sorted.at_ranks(&ranks);
    let between = |([low, high], fraction): (&[f64; 2], f64)| low + (high - low) * fraction;
    neighbours.as_chunks().0.iter().zip(fractions).map(between).collect()
}

fn bins(sorted: &Sorted, groups: &[Moments]) -> Vec<f64> {
    let mut slots = Vec::new();
    let mut edges = Vec::new();
    for (slot, group) in groups.iter().enumerate() {
        slots.extend([slot as f64; BINS - 1]);
        edges.extend((1..BINS).map(|bin| bin_edge(group.min, group.max, bin)));
    }
    let ranks = sorted.ranks_of(&slots, &edges);
    let mut counts = Vec::new();
    for ((start, group), inner) in with_starts(groups).zip(ranks.chunks(BINS - 1)) {
        let bounds = [&[start], inner, &[start + group.count]].concat();
        let is_known = opaque(group.count > 0.0);
        counts.extend(bounds.windows(2).map(|pair| masked(is_known, pair[1] - pair[0])));
    }
    counts
}
