use priviot_error::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    oblivious::{Mask, mask},
    processor::vectorized,
};

pub const BLOCK_ROWS: usize = 1024;
pub const NO_TIME: i64 = i64::MIN;
/// Sums are split this many ways whatever the number of threads, which so cannot change a result.
pub const LANES: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
    /// Of a number, if it is known.
    pub unit: Option<String>,
}

impl Column {
    /// With no unit.
    pub fn new(name: impl Into<String>, kind: ColumnKind) -> Self {
        Self { name: name.into(), kind, unit: None }
    }

    /// Empty but for a category.
    pub fn levels(&self) -> &[String] {
        if let ColumnKind::Category(levels) = &self.kind { levels } else { &[] }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnKind {
    Number,
    Bool,
    /// Seconds from the Unix epoch.
    Time,
    /// Values are indices into these levels, which are in byte order.
    Category(Vec<String>),
    /// Values say only whether there is a text.
    Text,
}

/// Consecutive rows, by column. Every block of a scan is full but the last of each party's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Flat", try_from = "Flat")]
pub struct Block {
    /// The block's place in the scan.
    pub number: u64,
    pub rows: usize,
    /// NaN stands for a missing value.
    pub columns: Vec<[f64; BLOCK_ROWS]>,
    /// Microseconds from the Unix epoch, or [`NO_TIME`].
    pub time: Box<[i64; BLOCK_ROWS]>,
    pub device: Box<[u32; BLOCK_ROWS]>,
    /// Set for the rows that pass the query's filter, and clear past `rows`.
    pub keep: Box<[Mask; BLOCK_ROWS]>,
    /// Whether a row's time and device let it pass. Unlike `keep`, this is public.
    pub eligible: Box<[bool; BLOCK_ROWS]>,
}

/// A block for serde, which takes no long arrays.
#[derive(Serialize, Deserialize)]
struct Flat {
    number: u64,
    rows: usize,
    columns: Vec<f64>,
    time: Vec<i64>,
    device: Vec<u32>,
    /// As numbers, which are encoded with no branch.
    keep: Vec<f64>,
    eligible: Vec<bool>,
}

impl From<Block> for Flat {
    fn from(Block { number, rows, columns, time, device, keep, eligible }: Block) -> Self {
        let columns = columns.into_flattened();
        let keep = keep.map(f64::from_bits).into();
        let eligible = eligible.to_vec();
        Self { number, rows, columns, time: time.to_vec(), device: device.to_vec(), keep, eligible }
    }
}

impl TryFrom<Flat> for Block {
    type Error = &'static str;

    fn try_from(flat: Flat) -> Result<Self, Self::Error> {
        fn whole<T>(values: Vec<T>) -> Result<Box<[T; BLOCK_ROWS]>, &'static str> {
            values.try_into().map_err(|_| "a block has another length")
        }
        Ok(Self {
            number: flat.number,
            rows: flat.rows.min(BLOCK_ROWS),
            columns: flat.columns.as_chunks().0.into(),
            time: whole(flat.time)?,
            device: whole(flat.device)?,
            keep: whole(flat.keep.into_iter().map(f64::to_bits).collect())?,
            eligible: whole(flat.eligible)?,
        })
    }
}

impl Block {
    pub fn new(columns: usize) -> Self {
        Self {
            number: 0,
            rows: 0,
            columns: vec![[0.0; BLOCK_ROWS]; columns],
            time: Box::new([NO_TIME; BLOCK_ROWS]),
            device: Box::new([0; BLOCK_ROWS]),
            keep: Box::new([0; BLOCK_ROWS]),
            eligible: Box::new([false; BLOCK_ROWS]),
        }
    }

    pub fn bytes(columns: usize) -> usize {
        BLOCK_ROWS * (columns * 8 + 8 + 4 + 8 + 1)
    }

    /// Lets each of its rows pass.
    pub fn keep_all(&mut self) {
        self.keep[..self.rows].fill(!0);
        self.keep[self.rows..].fill(0);
        self.eligible[..self.rows].fill(true);
        self.eligible[self.rows..].fill(false);
    }

    /// The fewest tasks on so many blocks that one thread should take. Waking another costs more
    /// than a few narrow blocks do.
    pub fn tasks_per_thread(blocks: usize, columns: usize) -> usize {
        if blocks < 6 && columns < 64 { usize::MAX } else { 1 }
    }

    /// A copy with these rows, in this order.
    pub(crate) fn reordered(&self, order: &[usize]) -> Self {
        fn pick<T: Copy>(from: &[T; BLOCK_ROWS], order: &[usize], to: &mut [T; BLOCK_ROWS]) {
            to.iter_mut().zip(order).for_each(|(to, &row)| *to = from[row]);
        }
        let mut copy =
            Self { number: self.number, rows: order.len(), ..Self::new(self.columns.len()) };
        self.columns.iter().zip(&mut copy.columns).for_each(|(from, to)| pick(from, order, to));
        pick(&self.time, order, &mut copy.time);
        pick(&self.device, order, &mut copy.device);
        pick(&self.keep, order, &mut copy.keep);
        pick(&self.eligible, order, &mut copy.eligible);
        copy
    }
}

/// Those of the used rows whose value is not missing.
pub fn present(values: &[f64], used: &[Mask]) -> Vec<Mask> {
    let mut present = vec![0; used.len()];
    vectorized!({
        present.iter_mut().zip(values).for_each(|(own, value)| *own = mask(!value.is_nan()));
        // In one step, the last row of an odd number would compile to a branch on its value.
        std::hint::black_box(&mut present)
            .iter_mut()
            .zip(used)
            .for_each(|(own, used)| *own &= used);
    });
    present
}

/// It may be called on another thread.
pub type Visit<'a> = &'a mut (dyn FnMut(&[Block]) -> Result<()> + Send);
pub type VisitAndTell<'a> = &'a mut (dyn FnMut(&[Block]) -> Result<bool> + Send);

pub trait Rows {
    /// Shows all blocks in order, a few at a time. Every scan that succeeds shows the same ones.
    fn scan(&mut self, visit: Visit<'_>) -> Result<()>;

    /// A scan whose visitor tells whether another is likely. Once it says no, rows need not be held.
    fn scan_and_tell(&mut self, visit: VisitAndTell<'_>) -> Result<()> {
        self.scan(&mut |blocks| visit(blocks).map(drop))
    }

    /// Called now and then by a task that works on for long with no scan.
    fn idle(&mut self) {}

    /// Whether they stayed in memory after the first scan.
    fn are_held(&self) -> bool {
        false
    }

    /// Set if the rows lie in shards, which then take the scans that can be divided.
    fn shards(&mut self) -> Option<&mut dyn Shards> {
        None
    }
}

/// Rows that lie elsewhere, in shards.
pub trait Shards {
    fn count(&self) -> usize;

    /// Has each shard [`crate::answer`] the question, and shows their answers in order, each once.
    fn ask(&mut self, question: &[u8], visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

impl Rows for Vec<Block> {
    fn scan(&mut self, visit: Visit<'_>) -> Result<()> {
        // Sketches are fitted into memory between visits, so a visit stays small.
        self.chunks(8 * LANES).try_for_each(visit)
    }
}

pub fn add_to_lanes<A: Send>(
    lanes: &mut [A],
    blocks: &[Block],
    add: impl Fn(&mut A, &Block) + Sync,
) {
    let count = lanes.len();
    let columns = blocks.first().map_or(0, |block| block.columns.len());
    let together = Block::tasks_per_thread(blocks.len(), columns);
    lanes.par_iter_mut().enumerate().with_max_len(1).with_min_len(together).for_each(
        |(lane, sums)| {
            let own = blocks.iter().filter(|block| block.number as usize % count == lane);
            own.for_each(|block| add(sums, block));
        },
    );
}

/// One scan on all cores. `merge` folds the lanes into the first, in order.
pub fn accumulate<A: Send>(
    rows: &mut dyn Rows,
    mut lanes: Vec<A>,
    add: impl Fn(&mut A, &Block) + Sync,
    merge: impl Fn(&mut A, A),
) -> Result<A> {
    rows.scan(&mut |blocks| {
        add_to_lanes(&mut lanes, blocks, &add);
        Ok(())
    })?;
    let mut total = lanes.remove(0);
    lanes.into_iter().for_each(|lane| merge(&mut total, lane));
    Ok(total)
}
