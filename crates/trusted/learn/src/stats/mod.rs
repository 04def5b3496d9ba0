//! Summaries of each field, by device, level and period, in one scan. Nothing in them is revealed.

mod field;
mod grouping;
mod summary;

use std::collections::BTreeMap;

use priviot_error::{
    Code, Result,
    setting::{EVERY, FIELDS, MEMORY, NO_OBLIVIOUS},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use grouping::{Buckets, Run};
pub use grouping::{GroupKey, Grouping};
pub use summary::{BINS, FieldFigures, Figures, QUANTILES, Summary, bin_edge};

use self::field::{FieldSums, Shape};
use crate::{
    Column, Limits, Rows,
    oblivious::{Count, Groups, Mode},
    scan::{SHARD_BYTES_MAX, Scan},
    sketch::{self, NUMBER_BYTES, Sketch},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    /// The number of columns to summarise, from the first on.
    pub columns: usize,
    pub grouping: Grouping,
    /// Quantiles and histograms, which take a sort.
    #[serde(default)]
    pub omits_distributions: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Summarising {
    shapes: Vec<Shape>,
    buckets: Buckets,
    memory_bytes: usize,
}

/// Of one bucket.
#[derive(Serialize, Deserialize)]
pub struct Sums {
    rows: Groups<Count>,
    fields: Vec<FieldSums>,
}

impl Statistics {
    /// `columns` are those of the blocks.
    pub fn summary(
        &self,
        rows: &mut dyn Rows,
        columns: &[Column],
        limits: Limits,
    ) -> Result<Summary> {
        let key = self.grouping.by_column.and_then(|column| columns.get(column));
        let shape = |column: &Column| Shape::of(column, key, !self.omits_distributions);
        let scan = Summarising {
            shapes: columns.iter().take(self.columns).map(shape).collect(),
            buckets: Buckets::new(self.grouping.clone(), columns, limits.mode),
            memory_bytes: limits.memory_bytes,
        };
        scan.sketch_bytes(1, scan.bucket_bytes())?;
        let buckets = Vec::from_iter(scan.over(rows)?);
        let parts = buckets.into_par_iter().map(|(bucket, sums)| scan.summary(bucket, sums));
        Ok(parts.reduce(Summary::default, Summary::followed_by))
    }
}

impl Scan for Summarising {
    const NAME: &str = "statistics";
    type Sums = BTreeMap<GroupKey, Sums>;

    fn fits(&self, columns: usize) -> bool {
        self.shapes.len() <= columns
            && self.buckets.slots > 0
            && self.memory_bytes.max(self.bucket_bytes()) <= SHARD_BYTES_MAX
    }

    fn could_give(&self, buckets: &Self::Sums) -> bool {
        buckets.values().all(|Sums { rows, fields }| {
            rows.has_keys(self.buckets.slots)
                && fields.len() == self.shapes.len()
                && fields
                    .iter()
                    .zip(&self.shapes)
                    .all(|(own, shape)| own.has(*shape, &self.buckets))
        })
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Self::Sums> {
        let mut buckets = BTreeMap::new();
        let bucket_bytes = self.bucket_bytes();
        let mut numbers = 0;
        rows.scan(&mut |blocks| {
            blocks.iter().try_for_each(|block| {
                self.buckets.runs(block, |run| {
                    if !buckets.contains_key(&run.bucket) {
                        self.sketch_bytes(buckets.len() + 1, bucket_bytes)?;
                    }
                    let sums = buckets.entry(run.bucket).or_insert_with(|| self.new_sums());
                    numbers += sums.add(&self.shapes, self.buckets.mode, &run);
                    Ok(())
                })?;
                let bytes = self.sketch_bytes(buckets.len(), bucket_bytes)?;
                // Even the smallest sketches may exceed their room, so new numbers must come first.
                if numbers > bytes / NUMBER_BYTES {
                    sketch::fit_into(bytes, sketches(&mut buckets));
                    numbers = sketches(&mut buckets).map(|sketch| sketch.numbers()).sum();
                    numbers = numbers.min(bytes / NUMBER_BYTES / 4 * 3);
                }
                Ok(())
            })
        })?;
        Ok(buckets)
    }

    fn merge(&self, total: &mut Self::Sums, later: Self::Sums) -> Result<()> {
        for (bucket, sums) in later {
            total.entry(bucket).or_insert_with(|| self.new_sums()).merge(sums);
        }
        sketch::fit_into(self.sketch_bytes(total.len(), self.bucket_bytes())?, sketches(total));
        Ok(())
    }
}

impl Summarising {
    fn new_sums(&self) -> Sums {
        let fields = self.shapes.iter().map(|shape| FieldSums::new(*shape, &self.buckets));
        Sums { rows: Groups::new(self.buckets.slots), fields: fields.collect() }
    }

    fn bucket_bytes(&self) -> usize {
        let shapes = [Shape::Presence].into_iter().chain(self.shapes.iter().copied());
        let slot_bytes = shapes.fold(0_usize, |sum, shape| sum.saturating_add(shape.bytes()));
        slot_bytes.saturating_mul(self.buckets.slots)
    }

    /// What so many buckets leave for the sketches. They may take up to half.
    fn sketch_bytes(&self, buckets: usize, bucket_bytes: usize) -> Result<usize> {
        let slots = self.buckets.slots;
        let buckets_max = (self.memory_bytes / 2 / bucket_bytes).max(usize::from(slots == 1));
        if buckets <= buckets_max {
            return Ok(self.memory_bytes - (buckets * bucket_bytes).min(self.memory_bytes / 2));
        }
        let cause = format!(
            "there are more than {} groups, which is all that fit in memory",
            buckets_max * slots
        );
        let hint =
            format!("choose a longer {EVERY}, fewer {FIELDS} or a shorter time, or raise {MEMORY}");
        Err(match self.buckets.mode {
            Mode::Plain => Code::Limit.error(cause, hint),
            Mode::Oblivious => Code::Limit.error(
                format!("{cause}; empty ones count too, or the host would see which they are"),
                format!("{hint}. {NO_OBLIVIOUS} leaves them out, and lets a watchful host learn readings"),
            ),
        })
    }

    fn summary(&self, bucket: GroupKey, Sums { rows, fields }: Sums) -> Summary {
        let keys = (0..self.buckets.slots).map(|slot| self.buckets.key(bucket, slot)).collect();
        let fields = fields.into_par_iter().zip(&self.shapes);
        let fields = fields.map(|(field, shape)| field.finish(*shape)).collect();
        Summary::new(keys, rows.finish().iter().map(|count| count.0).collect(), fields)
    }
}

fn sketches(buckets: &mut BTreeMap<GroupKey, Sums>) -> impl Iterator<Item = &mut Sketch> {
    let fields = buckets.values_mut().flat_map(|sums| &mut sums.fields);
    fields.filter_map(|field| field.values.as_mut())
}

impl Sums {
    /// Returns how many numbers went into sketches.
    fn add(&mut self, shapes: &[Shape], mode: Mode, run: &Run<'_>) -> usize {
        self.rows.add(mode, run.slots, run.slots, &run.block.keep[run.rows.clone()]);
        let fields = self.fields.iter_mut().zip(shapes).zip(&run.block.columns);
        fields.map(|((field, shape), values)| field.add(*shape, mode, run, values)).sum()
    }

    fn merge(&mut self, other: Self) {
        self.rows.merge(other.rows);
        self.fields.iter_mut().zip(other.fields).for_each(|(own, other)| own.merge(other));
    }
}
