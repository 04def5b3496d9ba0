//! Totals of a program's values, by groups. This is all that the engine knows of SQL, and `stats`
//! runs on it too. Nothing in the result is revealed.

mod distribution;
mod grouper;
mod order;
mod pairs;
mod sequence;
mod store;
mod table;

use std::collections::BTreeSet;

use priviot_error::{
    Code, Error, Result,
    setting::{MEMORY, NO_OBLIVIOUS},
};
use serde::{Deserialize, Serialize};

pub use self::distribution::{BINS, bin_edge};
pub(crate) use self::grouper::{Buckets, Grouper};
use self::{sequence::Sequence, table::Table};
use crate::{
    Block, Limits, Rows,
    expression::{Constant, Filter, Operand, Program},
    oblivious::Mode,
    scan::{SHARD_BYTES_MAX, Scan},
    sketch::{self, NUMBER_BYTES},
};

pub const KEYS_MAX: usize = 64;
pub const TOTALS_MAX: usize = 50_000;
/// A figure as a number, as text in the sealed result, and in the copies that are made of that.
const FIGURE_BYTES: usize = 56;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Aggregation {
    pub program: Program,
    /// Each divides the same rows in its own way.
    pub groupings: Vec<GroupBy>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GroupBy {
    pub keys: Vec<Key>,
    pub totals: Vec<Total>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Key {
    pub value: Operand,
    /// If set, the value is missing, or a whole number below this. Only such a key may be secret in
    /// an oblivious job, which keeps a slot for each level.
    pub levels: Option<u32>,
}

/// Each passes over the rows in which a value that it reads is missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Total {
    Of(Operand, Figure),
    /// The sum of the products of two values' distances from their means.
    Products(Operand, Operand),
    /// The value in the row whose `order` is least. Among equals, the least value.
    First {
        value: Operand,
        order: Operand,
    },
    /// How often each of so many levels occurs.
    Levels(Operand, u32),
}

/// All but a count are NaN for a group with no value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Count,
    Sum,
    Mean,
    /// The sum of squared distances from the mean.
    Squares,
    Least,
    Greatest,
    /// One for each share. A discrete one is a value that occurs, and any other is interpolated.
    Quantiles {
        shares: Vec<Constant>,
        are_discrete: bool,
    },
    /// The counts between the edges that [`bin_edge`] gives.
    Bins,
    /// How many different values there are. It holds only where the rank error is zero.
    Distinct,
    /// The most by which a quantile's rank or a bin's edge can be off, as a share of the count.
    RankError,
}

/// The result of one grouping, by column. Some of its groups may have no rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grouped<Figures = Vec<f64>> {
    pub keys: Vec<Figures>,
    pub rows: Figures,
    /// Each has the same number of figures for every group.
    pub totals: Vec<Figures>,
}

/// What the groups may take, and what to do if they take more.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Room {
    pub limits: Limits,
    /// For each figure of the result.
    pub figure_bytes: usize,
    pub remedy: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Aggregating {
    aggregation: Aggregation,
    room: Room,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sums {
    tables: Vec<Table>,
    /// Whose rows a sequence followed.
    devices: BTreeSet<u32>,
    /// Two shards each followed a part of one device's rows, so the totals are void.
    is_torn: bool,
}

impl Aggregation {
    pub fn groups(
        &self,
        rows: &mut dyn Rows,
        columns: usize,
        limits: Limits,
    ) -> Result<Vec<Grouped>> {
        let remedy = "group by longer periods or fewer keys, or choose a shorter time".into();
        self.groups_within(rows, columns, Room { limits, figure_bytes: FIGURE_BYTES, remedy })
    }

    pub(crate) fn groups_within(
        &self,
        rows: &mut dyn Rows,
        columns: usize,
        room: Room,
    ) -> Result<Vec<Grouped>> {
        self.check(columns, room.limits.mode)?;
        let scan = Aggregating { aggregation: self.clone(), room };
        let mut sums = scan.over(rows)?;
        if sums.is_torn {
            sums = scan.run(rows)?;
        }
        let tables = sums.tables.into_iter().zip(&self.groupings).zip(scan.groupers());
        Ok(tables.map(|((table, grouping), grouper)| table.finish(grouping, &grouper)).collect())
    }

    fn check(&self, columns: usize, mode: Mode) -> Result<()> {
        let steps = self.program.steps.len();
        let is_sound = self.program.fits(columns)
            && self.groupings.len() <= KEYS_MAX
            && self.groupings.iter().all(|own| own.keys.len() <= KEYS_MAX)
            && self.groupings.iter().map(|own| own.totals.len()).sum::<usize>() <= TOTALS_MAX
            && self.operands().all(|operand| operand < steps);
        if !is_sound {
            return Err(Code::BadInput.error(
                "the plan of the scan is malformed",
                "use one version of priviot at home and in the enclave",
            ));
        }
        let are_public = self.program.publicity();
        let mut keys = self.groupings.iter().flat_map(|grouping| &grouping.keys);
        let hides_keys = keys.all(|key| are_public[key.value] || key.levels.is_some());
        if mode == Mode::Oblivious && !(hides_keys && self.program.can_be_oblivious()) {
            return Err(not_oblivious("the scan would branch on readings"));
        }
        Ok(())
    }

    fn operands(&self) -> impl Iterator<Item = Operand> {
        self.groupings.iter().flat_map(|GroupBy { keys, totals }| {
            keys.iter().map(|key| key.value).chain(totals.iter().flat_map(Total::operands))
        })
    }
}

fn not_oblivious(cause: &str) -> Error {
    Code::Limit
        .error(cause, format!("pass {NO_OBLIVIOUS}, which lets a watchful host learn readings"))
}

impl Total {
    fn operands(&self) -> [Operand; 2] {
        match *self {
            Self::Of(value, _) | Self::Levels(value, _) => [value; 2],
            Self::Products(value, other) | Self::First { value, order: other } => [value, other],
        }
    }

    /// How many figures it has for each group.
    pub fn width(&self) -> usize {
        match self {
            Self::Of(_, Figure::Quantiles { shares, .. }) => shares.len(),
            Self::Of(_, Figure::Bins) => BINS,
            Self::Levels(_, levels) => *levels as usize,
            _ => 1,
        }
    }
}

impl Scan for Aggregating {
    const NAME: &str = "aggregation";
    type Sums = Sums;

    fn fits(&self, columns: usize) -> bool {
        self.aggregation.check(columns, self.room.limits.mode).is_ok()
            && self.room.limits.memory_bytes <= SHARD_BYTES_MAX
    }

    fn could_give(&self, sums: &Sums) -> bool {
        let empty = self.empty_sums();
        let mode = self.room.limits.mode;
        sums.tables.len() == empty.tables.len()
            && sums.tables.iter().zip(&empty.tables).all(|(own, empty)| own.is_like(empty, mode))
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Sums> {
        let program = &self.aggregation.program;
        if !program.is_sequential() {
            return self.gather(self.room.limits.memory_bytes, |add| {
                rows.scan(&mut |blocks| blocks.iter().try_for_each(&mut *add))
            });
        }
        // Most devices' rows come in order, and then none need be held.
        let share = self.room.limits.memory_bytes / 2;
        let mut devices = None;
        let mut sums = self.gather(share, |add| {
            devices = order::as_they_come(rows, Sequence::new(program, add))?;
            Ok(())
        })?;
        if devices.is_none() {
            drop(sums);
            sums = self.gather(share, |add| {
                devices = Some(order::sorted(rows, share, Sequence::new(program, add))?);
                Ok(())
            })?;
        }
        Ok(Sums { devices: devices.unwrap_or_default(), ..sums })
    }

    fn merge(&self, total: &mut Sums, later: Sums) -> Result<()> {
        total.is_torn |= !total.devices.is_disjoint(&later.devices);
        total.devices.extend(later.devices);
        let mode = self.room.limits.mode;
        total.tables.iter_mut().zip(later.tables).for_each(|(own, later)| own.merge(later, mode));
        let bytes = self.sketch_bytes(self.room.limits.memory_bytes, total, 0)?;
        sketch::fit_into(bytes, total.tables.iter_mut().flat_map(Table::sketches));
        Ok(())
    }
}

type Add<'a> = &'a mut (dyn FnMut(&Block) -> Result<()> + Send);

impl Aggregating {
    fn groupers(&self) -> Vec<Grouper> {
        let Aggregation { program, groupings } = &self.aggregation;
        let are_public = program.publicity();
        let grouper = |own: &GroupBy| Grouper::new(&own.keys, &are_public, self.room.limits.mode);
        groupings.iter().map(grouper).collect()
    }

    fn empty_sums(&self) -> Sums {
        let groupings = self.aggregation.groupings.iter().zip(self.groupers());
        let table = |(own, grouper)| Table::new(own, &grouper, self.room.figure_bytes);
        Sums { tables: groupings.map(table).collect(), devices: BTreeSet::new(), is_torn: false }
    }

    /// The totals of the blocks that `feed` adds.
    fn gather(&self, bytes: usize, feed: impl FnOnce(Add<'_>) -> Result<()>) -> Result<Sums> {
        let mode = self.room.limits.mode;
        let filter = Filter::new(self.aggregation.program.clone(), mode);
        let mut evaluator = filter.evaluator(self.aggregation.operands());
        let groupers = self.groupers();
        let mut sums = self.empty_sums();
        sums.tables.iter().try_for_each(|table| table.check_work(mode))?;
        let mut sketched = 0;
        feed(&mut |block| {
            let other_bytes = evaluator.bytes();
            let values = evaluator.evaluate(block);
            let (keep, eligible) = filter.narrowed(values);
            for (index, grouper) in groupers.iter().enumerate() {
                let buckets = &mut sums.tables[index].buckets;
                let division = grouper.divide(values, &keep, &eligible, buckets);
                self.sketch_bytes(bytes, &sums, other_bytes)?;
                sketched += sums.tables[index].add(mode, &division, values);
            }
            let bytes = self.sketch_bytes(bytes, &sums, other_bytes)?;
            // Even the smallest sketches may exceed their room, so new numbers must come first.
            if sketched > bytes / NUMBER_BYTES {
                sketch::fit_into(bytes, sums.tables.iter_mut().flat_map(Table::sketches));
                let sketches = sums.tables.iter_mut().flat_map(Table::sketches);
                sketched = sketches.map(|sketch| sketch.numbers()).sum();
                sketched = sketched.min(bytes / NUMBER_BYTES / 4 * 3);
            }
            Ok(())
        })?;
        Ok(sums)
    }

    /// What the groups leave of `bytes` for the sketches. They may take up to half.
    fn sketch_bytes(&self, bytes: usize, sums: &Sums, other_bytes: usize) -> Result<usize> {
        let bytes = bytes.saturating_sub(other_bytes);
        let taken = sums.tables.iter().map(Table::bytes).fold(0, usize::saturating_add);
        let groups = sums.tables.iter().map(Table::groups).fold(0, usize::saturating_add);
        if taken <= bytes / 2 || groups <= 1 && taken <= SHARD_BYTES_MAX {
            // Sketches fill on one thread and are read on another, whose heap reuses nothing of the first's.
            return Ok((bytes - taken.min(bytes / 2)) / 2);
        }
        let groups_max = bytes / 2 / taken.div_ceil(groups);
        let cause =
            format!("there are more than {groups_max} groups, which is all that fit in memory");
        let hint = format!("{}, or raise {MEMORY}", self.room.remedy);
        Err(match self.room.limits.mode {
            Mode::Plain => Code::Limit.error(cause, hint),
            Mode::Oblivious => Code::Limit.error(
                format!("{cause}; empty ones count too, or the host would see which they are"),
                format!("{hint}. {NO_OBLIVIOUS} leaves them out, and lets a watchful host learn readings"),
            ),
        })
    }
}
