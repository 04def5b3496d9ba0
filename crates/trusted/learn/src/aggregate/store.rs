//! What a scan keeps for one kind of total, in all groups.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Figure, Total,
    grouper::{Division, arranged},
    pairs::{First, PairTotal, Products},
};
use crate::{
    block::present,
    expression::Values,
    moments::Moments,
    oblivious::{Count, Groups, Mask, Mode, by_key, opaque, select},
    sketch::Sketch,
};

/// Of an empty sketch, with its first tier.
const SKETCH_BYTES: usize = 300;

#[derive(Serialize, Deserialize)]
pub enum Store {
    /// With a sketch for each bucket, if a figure takes a sort.
    Figures(Groups<Moments>, Option<Vec<Sketch>>),
    /// By group, then by level.
    Levels(Groups<Count>, usize),
    Products(Vec<Products>),
    First(Vec<First>),
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub mode: Mode,
    pub buckets: usize,
    pub slots: usize,
}

impl Layout {
    pub fn groups_of(self, bucket: usize) -> Range<usize> {
        bucket * self.slots..(bucket + 1) * self.slots
    }
}

impl Store {
    pub fn new(total: &Total) -> Self {
        match total {
            Total::Of(_, figure) => {
                Self::Figures(Groups::new(0), figure.takes_a_sort().then(Vec::new))
            }
            Total::Levels(_, levels) => Self::Levels(Groups::new(0), *levels as usize),
            Total::Products(..) => Self::Products(Vec::new()),
            Total::First { .. } => Self::First(Vec::new()),
        }
    }

    /// Gets ready to give another total of its values, if it can.
    pub fn also_serves(&mut self, total: &Total) -> bool {
        let (Self::Figures(_, sketches), Total::Of(_, figure)) = (self, total) else {
            return false;
        };
        if figure.takes_a_sort() {
            sketches.get_or_insert_default();
        }
        true
    }

    pub fn is_of_pairs(&self) -> bool {
        matches!(self, Self::Products(_) | Self::First(_))
    }

    pub fn bucket_bytes(&self, slots: usize) -> usize {
        let (slot_bytes, own_bytes) = match self {
            Self::Figures(_, sketches) => {
                (size_of::<Moments>(), sketches.as_ref().map_or(0, |_| SKETCH_BYTES))
            }
            Self::Levels(_, levels) => (size_of::<Count>() * levels, 0),
            Self::Products(_) => (size_of::<Products>(), 0),
            Self::First(_) => (size_of::<First>(), 0),
        };
        // A vector that grows has room for as much again.
        (2 * slot_bytes).saturating_mul(slots).saturating_add(own_bytes)
    }

    pub fn sketches(&mut self) -> &mut [Sketch] {
        if let Self::Figures(_, Some(sketches)) = self { sketches } else { &mut [] }
    }

    pub fn is_like(&self, empty: &Self, Layout { mode, buckets, slots }: Layout) -> bool {
        let groups = buckets.saturating_mul(slots);
        match (self, empty) {
            (Self::Figures(moments, sketches), Self::Figures(_, expected)) => {
                let are_sound = |sketches: &Vec<Sketch>| {
                    sketches.len() == buckets && sketches.iter().all(|own| own.is_like(mode, slots))
                };
                moments.has_keys(groups)
                    && sketches.is_some() == expected.is_some()
                    && sketches.as_ref().is_none_or(are_sound)
            }
            (Self::Levels(counts, levels), Self::Levels(_, expected)) => {
                levels == expected && counts.has_keys(groups.saturating_mul(*levels))
            }
            (Self::Products(totals), Self::Products(_)) => totals.len() == groups,
            (Self::First(totals), Self::First(_)) => totals.len() == groups,
            _ => false,
        }
    }

    pub fn grow(&mut self, Layout { mode, buckets, slots }: Layout) {
        let groups = buckets * slots;
        match self {
            Self::Figures(moments, sketches) => {
                moments.grow(groups);
                if let Some(sketches) = sketches {
                    sketches.resize_with(buckets, || Sketch::new(mode, slots));
                }
            }
            Self::Levels(counts, levels) => counts.grow(groups * *levels),
            Self::Products(totals) => totals.resize(groups, Products::default()),
            Self::First(totals) => totals.resize(groups, First::default()),
        }
    }

    /// Returns how many numbers went into sketches.
    pub fn add(&mut self, layout: Layout, division: &Division<'_>, inputs: [&Values; 2]) -> usize {
        let values = arranged(&division.order, inputs[0]);
        let mut used = present(&values, &division.keep);
        let others =
            arranged(&division.order, if self.is_of_pairs() { inputs[1] } else { inputs[0] });
        if self.is_of_pairs() {
            used = present(&others, &used);
        }
        let mode = layout.mode;
        let mut sketched = 0;
        for (bucket, rows) in &division.runs {
            let groups = layout.groups_of(*bucket);
            let [slots, values, others] =
                [&division.slots[..], &values, &others].map(|all| &all[rows.clone()]);
            let used = &used[rows.clone()];
            match self {
                Self::Figures(moments, sketches) => {
                    moments.add_among(mode, groups, slots, values, used);
                    if let Some(sketch) = sketches.as_mut().map(|all| &mut all[*bucket]) {
                        let before = sketch.numbers();
                        sketch.add(slots, values, used, &division.eligible[rows.clone()]);
                        sketched += sketch.numbers() - before;
                    }
                }
                Self::Levels(counts, levels) => {
                    let key = |(slot, level): (&f64, &f64)| slot * *levels as f64 + level;
                    let keys = Vec::from_iter(slots.iter().zip(values).map(key));
                    let among = groups.start * *levels..groups.end * *levels;
                    counts.add_among(mode, among, &keys, values, used);
                }
                Self::Products(all) => {
                    add_pairs(&mut all[groups], mode, slots, [values, others], used)
                }
                Self::First(all) => {
                    add_pairs(&mut all[groups], mode, slots, [values, others], used)
                }
            }
        }
        sketched
    }

    /// `places` has the bucket here for each bucket of the other.
    pub fn merge(&mut self, later: Self, places: &[usize], slots: usize) {
        match (self, later) {
            (Self::Figures(moments, sketches), Self::Figures(later, later_sketches)) => {
                moments.merge_at(later, places, slots);
                if let Some((sketches, later)) = sketches.as_mut().zip(later_sketches) {
                    later
                        .into_iter()
                        .zip(places)
                        .for_each(|(own, place)| sketches[*place].merge(own));
                }
            }
            (Self::Levels(counts, levels), Self::Levels(later, _)) => {
                counts.merge_at(later, places, slots * *levels);
            }
            (Self::Products(totals), Self::Products(later)) => {
                merge_pairs(totals, &later, places, slots)
            }
            (Self::First(totals), Self::First(later)) => merge_pairs(totals, &later, places, slots),
            _ => unreachable!("a shard's answer is checked before it is merged"),
        }
    }

    /// The figures of each total that it serves.
    pub fn finish(self, totals: &[&Total], slots: usize) -> Vec<Vec<f64>> {
        match self {
            Self::Figures(moments, sketches) => {
                let figures = totals.iter().filter_map(|total| match total {
                    Total::Of(_, figure) => Some(figure),
                    _ => None,
                });
                finish_figures(&Vec::from_iter(figures), &moments.finish(), sketches, slots)
            }
            Self::Levels(counts, _) => vec![counts.finish().iter().map(|count| count.0).collect()],
            Self::Products(totals) => vec![totals.iter().map(PairTotal::figure).collect()],
            Self::First(totals) => vec![totals.iter().map(PairTotal::figure).collect()],
        }
    }
}

fn add_pairs<T: PairTotal>(
    totals: &mut [T],
    mode: Mode,
    slots: &[f64],
    [values, others]: [&[f64]; 2],
    used: &[Mask],
) {
    by_key(mode, slots, used, totals.len(), |slot, rows, used| {
        totals[slot].merge(T::of(&values[rows.clone()], &others[rows], used));
    });
}

fn merge_pairs<T: PairTotal>(totals: &mut [T], later: &[T], places: &[usize], slots: usize) {
    for (later, place) in later.chunks(slots).zip(places) {
        totals[place * slots..].iter_mut().zip(later).for_each(|(own, later)| own.merge(*later));
    }
}

fn finish_figures(
    figures: &[&Figure],
    moments: &[Moments],
    sketches: Option<Vec<Sketch>>,
    slots: usize,
) -> Vec<Vec<f64>> {
    let of_bucket = |(sketch, groups): (Sketch, &[Moments])| {
        let sorted = sketch.sorted();
        let sorting = figures.iter().filter(|figure| figure.takes_a_sort());
        Vec::from_iter(sorting.map(|figure| figure.of_sorted(&sorted, groups)))
    };
    let buckets = sketches.unwrap_or_default().into_par_iter().zip(moments.par_chunks(slots));
    let sorted: Vec<_> = buckets.map(of_bucket).collect();
    let each = |figure: fn(&Moments) -> f64| {
        moments.iter().map(|own| select(opaque(own.count > 0.0), figure(own), f64::NAN)).collect()
    };
    let mut sorting = 0..;
    let column = |figure: &&Figure| match figure {
        Figure::Count => moments.iter().map(|own| own.count).collect(),
        Figure::Sum => each(|own| own.sum),
        Figure::Mean => each(|own| own.mean),
        Figure::Squares => each(|own| own.squares),
        Figure::Least => each(|own| own.min),
        Figure::Greatest => each(|own| own.max),
        Figure::Quantiles { .. } | Figure::Bins | Figure::Distinct | Figure::RankError => {
            let place = sorting.next().unwrap_or_default();
            sorted.iter().flat_map(|bucket| &bucket[place]).copied().collect()
        }
    };
    figures.iter().map(column).collect()
}
