use priviot_error::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Mask;

pub const BLOCK_ROWS: usize = 1024;
pub const NO_TIME: i64 = i64::MIN;
/// Sums are split this many ways whatever the number of threads, which so cannot change a result.
pub const LANES: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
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
#[derive(Clone, Debug)]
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
        }
    }

    pub fn bytes(columns: usize) -> usize {
        BLOCK_ROWS * (columns * 8 + 8 + 4 + 8)
    }
}

pub trait Rows {
    /// Shows all blocks in order, a few at a time. Every scan that succeeds shows the same ones.
    fn scan(&mut self, visit: &mut dyn FnMut(&[Block]) -> Result<()>) -> Result<()>;

    /// A scan whose visitor tells whether another is likely. Once it says no, rows need not be held.
    fn scan_and_tell(&mut self, visit: &mut dyn FnMut(&[Block]) -> Result<bool>) -> Result<()> {
        self.scan(&mut |blocks| visit(blocks).map(drop))
    }
}

impl Rows for Vec<Block> {
    fn scan(&mut self, visit: &mut dyn FnMut(&[Block]) -> Result<()>) -> Result<()> {
        // Sketches are fitted into memory between visits, so a visit stays small.
        self.chunks(8 * LANES).try_for_each(visit)
    }
}

pub fn add_to_lanes<A: Send>(
    lanes: &mut [A],
    blocks: &[Block],
    add: impl Fn(&mut A, &Block) + Sync,
) {
    lanes.par_iter_mut().enumerate().with_max_len(1).for_each(|(lane, sums)| {
        let own = blocks.iter().filter(|block| block.number as usize % LANES == lane);
        own.for_each(|block| add(sums, block));
    });
}

/// One scan on all cores. `merge` folds the lanes into the first, in order.
pub fn accumulate<A: Send>(
    rows: &mut dyn Rows,
    start: impl Fn() -> A,
    add: impl Fn(&mut A, &Block) + Sync,
    merge: impl Fn(&mut A, A),
) -> Result<A> {
    let mut lanes: Vec<A> = (0..LANES).map(|_| start()).collect();
    rows.scan(&mut |blocks| {
        add_to_lanes(&mut lanes, blocks, &add);
        Ok(())
    })?;
    let mut total = lanes.remove(0);
    lanes.into_iter().for_each(|lane| merge(&mut total, lane));
    Ok(total)
}
