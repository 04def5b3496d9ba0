//! Order statistics of the values of some groups: exact while they fit in memory, and then within
//! a known number of ranks, by the halving scheme of Munro and Paterson.
//!
//! A value's group is a secret. So is whether a slot holds a value at all: a blank one is infinite.

use serde::{Deserialize, Serialize};

use crate::oblivious::{
    Mask, Mode, compact, larger, look_up, masked, opaque, select, smaller, sort,
};

const BLANK: f64 = f64::INFINITY;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sketch {
    mode: Mode,
    group_count: usize,
    /// A value of tier `k` stands for `2^k` values.
    tiers: Vec<Tier>,
    /// Blank ones too.
    slots_added: u64,
    /// No rank is off by more than this.
    error_ranks: f64,
    halvings: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Tier {
    /// Empty if there is only one.
    groups: Vec<f64>,
    values: Vec<f64>,
    /// Only groups of more values than this were halved, if any were.
    spared_min: Option<u64>,
}

/// The values of a sketch, by group and then by size.
pub struct Sorted {
    mode: Mode,
    groups: Vec<f64>,
    values: Vec<f64>,
    /// How many values each stands for, with all before it.
    ends: Vec<f64>,
    pub error: ErrorBound,
}

#[derive(Clone, Copy)]
pub struct ErrorBound {
    ranks: f64,
    /// Of any group's count.
    share: f64,
    /// A group of this many values is exact.
    exact_count: f64,
}

/// A slot of a sketch.
pub struct Item {
    pub group: f64,
    pub value: f64,
    pub tier: u32,
    pub is_held: Mask,
}

impl Sketch {
    pub fn new(mode: Mode, group_count: usize) -> Self {
        let tiers = vec![Tier::default()];
        Self { mode, group_count, tiers, slots_added: 0, error_ranks: 0.0, halvings: 0 }
    }

    /// Whether it is like a new one of these, and many such can merge with no count overflowing.
    pub fn is_like(&self, mode: Mode, group_count: usize) -> bool {
        const TIERS_MAX: usize = 32;
        let has_its_groups =
            |tier: &Tier| tier.groups.len() == if group_count > 1 { tier.values.len() } else { 0 };
        (self.mode, self.group_count) == (mode, group_count)
            && (1..=TIERS_MAX).contains(&self.tiers.len())
            && self.tiers.iter().all(has_its_groups)
            && [self.slots_added, self.halvings].iter().all(|sum| sum >> 40 == 0)
    }

    /// Adds the used values. `groups` is read only if there are several.
    pub fn add(&mut self, groups: &[f64], values: &[f64], used: &[Mask], eligible: &[bool]) {
        let Tier { groups: own_groups, values: own_values, .. } = &mut self.tiers[0];
        let before = own_values.len();
        let rows = || self.mode.rows(used, eligible);
        // NaN would undo the order.
        let held = |value: f64| smaller(value, f64::MAX);
        own_values.reserve(used.len());
        own_values.extend(rows().map(|row| select(used[row], held(values[row]), BLANK)));
        if self.group_count > 1 {
            own_groups.extend(rows().map(|row| select(used[row], groups[row], BLANK)));
        }
        self.slots_added += (own_values.len() - before) as u64;
    }

    pub fn merge(&mut self, other: Self) {
        self.tiers.resize_with(self.tiers.len().max(other.tiers.len()), Tier::default);
        self.tiers.iter_mut().zip(other.tiers).for_each(|(own, other)| own.append(other));
        self.slots_added += other.slots_added;
        self.error_ranks += other.error_ranks;
    }

    /// How many it holds, of groups and values.
    pub fn numbers(&self) -> usize {
        self.tiers.iter().map(|tier| tier.groups.len() + tier.values.len()).sum()
    }

    /// Halves what it must to leave room, within about this many numbers.
    pub fn shrink(&mut self, numbers_max: usize) {
        const SPARED_MIN: usize = 4;
        let slots_max = numbers_max / self.group_count.min(2);
        let mut index = 0;
        while let Some(tier) = self.tiers.get_mut(index) {
            // The first tier's share is the largest, since what stays there is exact.
            let share = slots_max / if index == 0 { 4 } else { 16 };
            let spared = (share / self.group_count).max(SPARED_MIN);
            let kept_slots = spared * self.group_count;
            let values_max = (self.slots_added >> index) as usize;
            if tier.values.len() > kept_slots {
                tier.sort(self.mode);
                tier.truncate(values_max);
                if values_max > kept_slots {
                    // Alternating the half that survives lets the errors cancel.
                    let survivors = tier.halve(self.mode, spared, self.halvings % 2 == 1);
                    tier.truncate(kept_slots);
                    let least = survivors.values.iter().copied().fold(BLANK, smaller);
                    self.error_ranks += masked(opaque(least != BLANK), (1_u64 << index) as f64);
                    self.tiers.resize_with(self.tiers.len().max(index + 2), Tier::default);
                    self.tiers[index + 1].append(survivors);
                    self.halvings += 1;
                }
            }
            index += 1;
        }
    }

    pub fn error(&self) -> ErrorBound {
        let spared = || self.tiers.iter().map(|tier| tier.spared_min.map_or(BLANK, |n| n as f64));
        ErrorBound {
            ranks: self.error_ranks,
            // Each halving costs one rank of its tier, and takes at least that many of its values.
            share: spared().map(f64::recip).sum(),
            exact_count: spared().next().unwrap_or(BLANK),
        }
    }

    /// In no order.
    pub fn items(&self) -> impl Iterator<Item = Item> {
        self.tiers.iter().zip(0..).flat_map(|(own, tier)| {
            own.values.iter().enumerate().map(move |(slot, &value)| Item {
                group: own.groups.get(slot).copied().unwrap_or(0.0),
                value,
                tier,
                is_held: opaque(value != BLANK),
            })
        })
    }

    pub fn sorted(self) -> Sorted {
        let error = self.error();
        let Self { mode, tiers, .. } = self;
        let is_exact = tiers.len() == 1;
        let mut ends = Vec::new();
        let mut all = Tier::default();
        for (tier, index) in tiers.into_iter().zip(0..) {
            ends.resize(ends.len() + tier.values.len(), (1_u64 << index) as f64);
            all.append(tier);
        }
        match (is_exact, all.groups.is_empty()) {
            (true, _) => all.sort(mode),
            (false, true) => sort(mode, [&mut all.values, &mut ends]),
            (false, false) => sort(mode, [&mut all.groups, &mut all.values, &mut ends]),
        }
        let mut end = 0.0;
        for weight in &mut ends {
            end += *weight;
            *weight = end;
        }
        Sorted { mode, groups: all.groups, values: all.values, ends, error }
    }
}

impl Tier {
    fn append(&mut self, other: Self) {
        self.spared_min = self.spared_min.into_iter().chain(other.spared_min).min();
        if self.values.is_empty() {
            self.groups = other.groups;
            self.values = other.values;
        } else {
            self.groups.extend(other.groups);
            self.values.extend(other.values);
        }
    }

    fn sort(&mut self, mode: Mode) {
        if self.groups.is_empty() {
            sort(mode, [&mut self.values]);
        } else {
            sort(mode, [&mut self.groups, &mut self.values]);
        }
    }

    fn truncate(&mut self, slots: usize) {
        for column in [&mut self.groups, &mut self.values] {
            column.truncate(slots);
            column.shrink_to_fit();
        }
    }

    /// Of sorted slots, pairs off the values of each group that has more than `spared`, and returns
    /// one of each pair. The others stay, at the front.
    fn halve(&mut self, mode: Mode, spared: usize, takes_larger: bool) -> Self {
        let slots = self.values.len();
        let is_alike = |one: usize, other: usize| {
            let is_held = |slot| self.values.get(slot).map_or(0, |value| opaque(*value != BLANK));
            let groups = self.groups.get(one).zip(self.groups.get(other));
            is_held(one) & is_held(other) & groups.map_or(!0, |(one, other)| opaque(one == other))
        };
        let mut stays = Vec::with_capacity(slots);
        let mut survives = Vec::with_capacity(slots);
        let [mut is_large, mut is_second]: [Mask; 2] = [0; 2];
        for slot in 0..slots {
            let goes_on = is_alike(slot.wrapping_sub(1), slot);
            is_large = is_large & goes_on | is_alike(slot, slot + spared);
            is_second &= goes_on;
            let is_first = is_large & !is_second & is_alike(slot, slot + 1);
            survives.push(if takes_larger { is_second } else { is_first });
            stays.push(is_alike(slot, slot) & !is_first & !is_second);
            is_second = is_first;
        }
        // No two neighbours survive.
        let survivors = |column: &[f64]| {
            let survivor = |(pair, survives): (&[f64], &[Mask])| {
                pair.iter().zip(survives).fold(BLANK, |other, (own, is)| select(*is, *own, other))
            };
            column.chunks(2).zip(survives.chunks(2)).map(survivor).collect()
        };
        let groups = survivors(&self.groups);
        let values = survivors(&self.values);
        for column in [&mut self.groups, &mut self.values].into_iter().filter(|own| !own.is_empty())
        {
            compact(mode, column, 1, &stays);
            for number in column {
                *number = select(opaque(number.is_nan()), BLANK, *number);
            }
        }
        self.spared_min = Some(self.spared_min.unwrap_or(u64::MAX).min(spared as u64));
        Self { groups, values, spared_min: None }
    }
}

impl Sorted {
    /// For each rank, the value with that many before it in all groups.
    pub fn at_ranks(&self, ranks: &[f64]) -> Vec<f64> {
        let starts = Vec::from_iter([0.0].into_iter().chain(self.ends.iter().copied()));
        let starts = &starts[..self.values.len()];
        let queries = Vec::from_iter(ranks.iter().map(|rank| larger(*rank, 0.0) + 0.5));
        look_up(self.mode, [starts; 2], &self.values, [&queries; 2])
    }

    /// For each count, how many of so many first values differ in their group or their value.
    pub fn distinct_among_first(&self, counts: &[f64]) -> Vec<f64> {
        let differs = |column: &[f64], slot: usize| {
            column.get(slot).map_or(0, |own| opaque(slot == 0 || *own != column[slot - 1]))
        };
        let mut distinct = 0.0;
        let so_far = Vec::from_iter((0..self.values.len()).map(|slot| {
            distinct += masked(differs(&self.values, slot) | differs(&self.groups, slot), 1.0);
            distinct
        }));
        let queries = Vec::from_iter(counts.iter().map(|count| count + 0.5));
        look_up(self.mode, [&self.ends; 2], &so_far, [&queries; 2])
    }

    /// For each group and value, how many values of that group or an earlier one are below it.
    pub fn ranks_of(&self, groups: &[f64], values: &[f64]) -> Vec<f64> {
        let values = Vec::from_iter(values.iter().map(|value| smaller(*value, f64::MAX)));
        if self.groups.is_empty() {
            look_up(self.mode, [&self.values; 2], &self.ends, [&values; 2])
        } else {
            look_up(self.mode, [&self.groups, &self.values], &self.ends, [groups, &values])
        }
    }
}

impl ErrorBound {
    /// The most by which a rank can be off in a group of `count` values, as a share of those.
    pub fn of(self, count: f64) -> f64 {
        let share = smaller(smaller(self.ranks / count, self.share), 1.0);
        masked(opaque(count > self.exact_count), share)
    }
}

/// Shrinks sketches that share `bytes`, if they no longer fit.
pub fn fit_into<'a>(bytes: usize, sketches: impl IntoIterator<Item = &'a mut Sketch>) {
    let sketches = Vec::from_iter(sketches);
    let numbers_max = bytes / NUMBER_BYTES;
    if sketches.iter().map(|sketch| sketch.numbers()).sum::<usize>() > numbers_max {
        let share = numbers_max / sketches.len();
        sketches.into_iter().for_each(|sketch| sketch.shrink(share));
    }
}

/// A number takes 8, as many again while its vector grows, and the rest while it is sorted.
pub const NUMBER_BYTES: usize = 32;

#[cfg(test)]
mod tests {
    use super::*;

    const MODES: [Mode; 2] = [Mode::Oblivious, Mode::Plain];

    /// Of rows that each have a group, a value, and whether they are used.
    fn sketch(mode: Mode, group_count: usize, rows: &[(u32, u32, bool)]) -> Sketch {
        let mut sketch = Sketch::new(mode, group_count);
        for rows in rows.chunks(100) {
            let groups = Vec::from_iter(rows.iter().map(|row| f64::from(row.0)));
            let values = Vec::from_iter(rows.iter().map(|row| f64::from(row.1)));
            let used = Vec::from_iter(rows.iter().map(|row| opaque(row.2)));
            sketch.add(&groups, &values, &used, &[true; 100]);
            fit_into(10_000 * NUMBER_BYTES, [&mut sketch]);
            assert!(sketch.numbers() <= 10_000);
        }
        sketch
    }

    #[test]
    fn ranks_stay_within_the_stated_error() {
        let mut rows = Vec::from_iter((0..200_000).map(|value| (0, value, true)));
        for mode in MODES {
            let sorted = sketch(mode, 1, &rows).sorted();
            let error = sorted.error.of(200_000.0);
            assert!(error > 0.0 && error < 0.01, "{error}");
            let ranks = Vec::from_iter((0..200_000).step_by(997).map(f64::from));
            for (value, rank) in sorted.at_ranks(&ranks).iter().zip(&ranks) {
                assert!((value - rank).abs() <= error * 200_000.0);
            }
            assert_eq!(sorted.ranks_of(&[], &[200_000.0]), [200_000.0]);
            fastrand::Rng::with_seed(1).shuffle(&mut rows);
        }
    }

    #[test]
    fn a_few_values_stay_exact_among_many_blanks_or_those_of_another_group() {
        let is_rare = |value: u32| value.is_multiple_of(1_000);
        let filtered = Vec::from_iter((0..200_000).map(|value| (0, value, is_rare(value))));
        let grouped =
            Vec::from_iter((0..200_000).map(|value| ((!is_rare(value)).into(), value, true)));
        let ranks = Vec::from_iter((0..200).map(f64::from));
        let rare = Vec::from_iter(ranks.iter().map(|rank| rank * 1_000.0));
        for mode in MODES {
            for sorted in
                [sketch(mode, 1, &filtered), sketch(mode, 2, &grouped)].map(Sketch::sorted)
            {
                assert_eq!((sorted.at_ranks(&ranks), sorted.error.of(200.0)), (rare.clone(), 0.0));
                assert_eq!(sorted.ranks_of(&[0.0], &[4_500.0]), [5.0]);
            }
        }
    }
}
