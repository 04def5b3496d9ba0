//! What a scan keeps of one grouping. Group *n* is slot *n* % `slots` of bucket *n* / `slots`.

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use super::{
    Buckets, GroupBy, Grouped, Grouper, Total,
    grouper::Division,
    not_oblivious,
    store::{Layout, Store},
};
use crate::{
    expression::{Evaluated, Operand},
    oblivious::{Count, Groups, Mode},
    sketch::Sketch,
};

/// Obliviously, a total of two values passes over the rows once for each slot.
const PAIR_SLOTS_MAX: usize = 2_000;
/// Of its entry in the map.
const BUCKET_BYTES: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct Table {
    pub buckets: Buckets,
    slots: usize,
    bucket_width: usize,
    bucket_bytes: usize,
    rows: Groups<Count>,
    /// With the values that each reads.
    stores: Vec<([Operand; 2], Store)>,
    /// For each total. Figures of one value share one.
    store_of: Vec<usize>,
}

impl Table {
    pub fn new(grouping: &GroupBy, grouper: &Grouper, figure_bytes: usize) -> Self {
        let mut stores: Vec<([Operand; 2], Store)> = Vec::new();
        let store = |total: &Total| {
            let shared = stores.iter_mut().rposition(|(operands, store)| {
                *operands == total.operands() && store.also_serves(total)
            });
            shared.unwrap_or_else(|| {
                stores.push((total.operands(), Store::new(total)));
                stores.len() - 1
            })
        };
        let store_of = grouping.totals.iter().map(store).collect();

        let figures = grouping.totals.iter().map(Total::width).sum::<usize>() + grouping.keys.len();
        let kept = stores.iter().map(|(_, store)| store.bucket_bytes(grouper.slots));
        let shown = (figures + 1).saturating_mul(figure_bytes).saturating_mul(grouper.slots);
        Self {
            buckets: Buckets::new(),
            slots: grouper.slots,
            bucket_width: grouper.bucket_width(),
            bucket_bytes: kept.chain([shown, BUCKET_BYTES]).fold(0, usize::saturating_add),
            rows: Groups::new(0),
            stores,
            store_of,
        }
    }

    pub fn check_work(&self, mode: Mode) -> Result<()> {
        let has_pairs = self.stores.iter().any(|(_, store)| store.is_of_pairs());
        if mode == Mode::Oblivious && has_pairs && self.slots > PAIR_SLOTS_MAX {
            return Err(not_oblivious(&format!(
                "in secret, a correlation or a first or last value takes keys with at most {PAIR_SLOTS_MAX} combinations of levels, and these have {}",
                self.slots
            )));
        }
        Ok(())
    }

    pub fn groups(&self) -> usize {
        self.buckets.len().saturating_mul(self.slots)
    }

    /// Without the values in its sketches.
    pub fn bytes(&self) -> usize {
        self.buckets.len().saturating_mul(self.bucket_bytes)
    }

    pub fn sketches(&mut self) -> impl Iterator<Item = &mut Sketch> {
        self.stores.iter_mut().flat_map(|(_, store)| store.sketches())
    }

    /// Whether it has the shape of an empty one. A shard may send anything.
    pub fn is_like(&self, empty: &Self, mode: Mode) -> bool {
        let mut numbers = Vec::from_iter(self.buckets.values().copied());
        numbers.sort_unstable();
        let mut stores = self.stores.iter().zip(&empty.stores);
        (self.slots, self.bucket_bytes) == (empty.slots, empty.bucket_bytes)
            && self.store_of == empty.store_of
            && numbers.into_iter().eq(0..self.buckets.len())
            && self.buckets.keys().all(|key| key.len() == empty.bucket_width)
            && self.rows.has_keys(self.groups())
            && self.stores.len() == empty.stores.len()
            && stores.all(|((_, own), (_, empty))| own.is_like(empty, self.layout(mode)))
    }

    fn layout(&self, mode: Mode) -> Layout {
        Layout { mode, buckets: self.buckets.len(), slots: self.slots }
    }

    fn grow(&mut self, mode: Mode) {
        let layout = self.layout(mode);
        self.rows.grow(self.groups());
        self.stores.iter_mut().for_each(|(_, store)| store.grow(layout));
    }

    /// Returns how many numbers went into sketches.
    pub fn add(&mut self, mode: Mode, division: &Division<'_>, values: Evaluated<'_>) -> usize {
        self.grow(mode);
        let layout = self.layout(mode);
        for (bucket, rows) in &division.runs {
            let (slots, keep) = (&division.slots[rows.clone()], &division.keep[rows.clone()]);
            self.rows.add_among(mode, layout.groups_of(*bucket), slots, slots, keep);
        }
        let stores = self.stores.iter_mut();
        stores
            .map(|(operands, store)| {
                store.add(layout, division, operands.map(|own| values.of(own)))
            })
            .sum()
    }

    pub fn merge(&mut self, later: Self, mode: Mode) {
        let mut places = vec![0; later.buckets.len()];
        for (key, number) in later.buckets {
            let next = self.buckets.len();
            places[number] = *self.buckets.entry(key).or_insert(next);
        }
        self.grow(mode);
        self.rows.merge_at(later.rows, &places, self.slots);
        for ((_, own), (_, later)) in self.stores.iter_mut().zip(later.stores) {
            own.merge(later, &places, self.slots);
        }
    }

    /// In the order of the buckets' keys.
    pub fn finish(self, grouping: &GroupBy, grouper: &Grouper) -> Grouped {
        let Self { buckets, slots, rows, stores, store_of, .. } = self;
        let mut keys = vec![Vec::new(); grouping.keys.len()];
        for (bucket, slot) in buckets.keys().flat_map(|key| (0..slots).map(move |slot| (key, slot)))
        {
            keys.iter_mut().zip(grouper.keys_of(bucket, slot)).for_each(|(all, key)| all.push(key));
        }
        let in_order = |figures: Vec<f64>| {
            let width = figures.len() / buckets.len().max(1);
            let of_each = buckets.values().flat_map(|number| &figures[number * width..][..width]);
            of_each.copied().collect()
        };
        let mut served = vec![Vec::new(); stores.len()];
        store_of.iter().enumerate().for_each(|(total, store)| served[*store].push(total));
        let mut totals = vec![Vec::new(); store_of.len()];
        for ((_, store), served) in stores.into_iter().zip(served) {
            let wanted = Vec::from_iter(served.iter().map(|total| &grouping.totals[*total]));
            for (total, figures) in served.into_iter().zip(store.finish(&wanted, slots)) {
                totals[total] = in_order(figures);
            }
        }
        Grouped {
            keys,
            rows: in_order(rows.finish().iter().map(|count| count.0).collect()),
            totals,
        }
    }
}
