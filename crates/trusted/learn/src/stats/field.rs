//! What a scan keeps of one field in one bucket, and the figures that follow from it.

use serde::{Deserialize, Serialize};

use super::{BINS, Buckets, FieldFigures, Figures, QUANTILES, Run, bin_edge};
use crate::{
    BLOCK_ROWS, Column, ColumnKind,
    block::present,
    kernel::round,
    moments::Moments,
    oblivious::{Count, Groups, Mode, larger, masked, opaque, select},
    sketch::{Sketch, Sorted},
};

/// Which figures a field gets, besides its count.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Presence,
    Range,
    Spread,
    Distribution,
    Levels(u32),
    /// The category that the rows are grouped by. Each group has only its own level.
    Key,
}

#[derive(Serialize, Deserialize)]
pub struct FieldSums {
    moments: Groups<Moments>,
    /// By slot, then by level.
    levels: Groups<Count>,
    pub values: Option<Sketch>,
}

impl Shape {
    pub fn of(column: &Column, key: Option<&Column>, has_distribution: bool) -> Self {
        match &column.kind {
            ColumnKind::Number if has_distribution => Self::Distribution,
            ColumnKind::Number | ColumnKind::Bool => Self::Spread,
            ColumnKind::Time => Self::Range,
            ColumnKind::Category(_) if key.is_some_and(|key| key.name == column.name) => Self::Key,
            ColumnKind::Category(levels) => Self::Levels(levels.len() as u32),
            ColumnKind::Text => Self::Presence,
        }
    }

    /// For one group: as sums, as figures, and in the copies that are made of the result.
    pub fn bytes(self) -> usize {
        match self {
            Self::Distribution => 2_400,
            _ => 800 + 100 * self.levels(),
        }
    }

    fn levels(self) -> usize {
        if let Self::Levels(levels) = self { levels as usize } else { 0 }
    }
}

impl FieldSums {
    pub fn new(shape: Shape, &Buckets { mode, slots, .. }: &Buckets) -> Self {
        Self {
            moments: Groups::new(slots),
            levels: Groups::new(slots * shape.levels()),
            values: (shape == Shape::Distribution).then(|| Sketch::new(mode, slots)),
        }
    }

    /// Whether it is like a new one.
    pub fn has(&self, shape: Shape, &Buckets { mode, slots, .. }: &Buckets) -> bool {
        let is_sound = |sketch: &Sketch| sketch.is_like(mode, slots);
        self.moments.has_keys(slots)
            && self.levels.has_keys(slots * shape.levels())
            && self.values.as_ref().is_some_and(is_sound) == (shape == Shape::Distribution)
            && self.values.as_ref().is_none_or(is_sound)
    }

    /// Returns how many numbers went into its sketch.
    pub fn add(
        &mut self,
        shape: Shape,
        mode: Mode,
        run: &Run<'_>,
        all: &[f64; BLOCK_ROWS],
    ) -> usize {
        let values = &all[run.rows.clone()];
        let used = present(values, &run.block.keep[run.rows.clone()]);
        self.moments.add(mode, run.slots, values, &used);
        if let Shape::Levels(levels) = shape {
            let key = |(slot, level): (&f64, &f64)| slot * f64::from(levels) + level;
            let keys = Vec::from_iter(run.slots.iter().zip(values).map(key));
            self.levels.add(mode, &keys, values, &used);
        }
        self.values.as_mut().map_or(0, |sketch| {
            let before = sketch.numbers();
            sketch.add(run.slots, values, &used, &run.block.eligible[run.rows.clone()]);
            sketch.numbers() - before
        })
    }

    pub fn merge(&mut self, other: Self) {
        self.moments.merge(other.moments);
        self.levels.merge(other.levels);
        if let Some((values, other)) = self.values.as_mut().zip(other.values) {
            values.merge(other);
        }
    }

    pub fn finish(self, shape: Shape) -> FieldFigures {
        let moments = self.moments.finish();
        let each = |figure: fn(&Moments) -> f64| {
            let known = |own: &Moments| select(opaque(own.count > 0.0), figure(own), f64::NAN);
            Figures::from_iter(moments.iter().map(known))
        };
        let mut figures = FieldFigures {
            count: moments.iter().map(|own| own.count).collect(),
            levels: self.levels.finish().iter().map(|count| count.0).collect(),
            is_key: shape == Shape::Key,
            ..FieldFigures::default()
        };
        if matches!(shape, Shape::Range | Shape::Spread | Shape::Distribution) {
            figures.min = each(|own| own.min);
            figures.max = each(|own| own.max);
        }
        if matches!(shape, Shape::Spread | Shape::Distribution) {
            figures.mean = each(|own| own.mean);
            figures.deviation = each(|own| (own.squares / (own.count - 1.0)).sqrt());
        }
        if let Some(sorted) = self.values.map(Sketch::sorted) {
            figures.quantiles = quantiles(&sorted, &moments);
            figures.bins = bins(&sorted, &moments);
            figures.rank_error = moments.iter().map(|own| sorted.error.of(own.count)).collect();
        }
        figures
    }
}

/// Each group, with the number of values in those before it.
fn with_starts(groups: &[Moments]) -> impl Iterator<Item = (f64, &Moments)> {
    groups.iter().scan(0.0, |end, group| {
        *end += group.count;
        Some((*end - group.count, group))
    })
}

/// Interpolates between neighbours, as NumPy and R do by default.
fn quantiles(sorted: &Sorted, groups: &[Moments]) -> Figures {
    let mut ranks = Vec::new();
    let mut fractions = Vec::new();
    for (start, group) in with_starts(groups) {
        let is_known = opaque(group.count > 0.0) & opaque(group.max - group.min <= f64::MAX);
        for share in QUANTILES {
            let rank = share * larger(group.count - 1.0, 0.0);
            let below = round(rank) - masked(opaque(round(rank) > rank), 1.0);
            ranks.extend([start + below, start + below + masked(opaque(rank > below), 1.0)]);
            fractions.push(select(is_known, rank - below, f64::NAN));
        }
    }
    let neighbours = sorted.at_ranks(&ranks);
    let between = |([low, high], fraction): (&[f64; 2], f64)| low + (high - low) * fraction;
    neighbours.as_chunks().0.iter().zip(fractions).map(between).collect()
}

fn bins(sorted: &Sorted, groups: &[Moments]) -> Figures {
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
    Figures(counts)
}
