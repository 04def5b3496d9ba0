//! Evenly spaced blocks, copied during a scan. Which ones depends on no value.

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{Block, Rows};

#[derive(Serialize, Deserialize)]
pub struct Sample {
    blocks: Vec<Block>,
    blocks_max: usize,
    /// One block in this many is kept.
    pub spacing: u64,
}

impl Sample {
    /// Fixed, so that the memory of a job does not change its digits.
    pub const BYTES_MAX: usize = 6 << 20;

    /// With room for the share of one among `shards`.
    pub fn new(columns: usize, shards: usize) -> Self {
        let blocks_max = (Self::BYTES_MAX / Block::bytes(columns)).div_ceil(shards.max(1));
        Self { blocks: Vec::new(), blocks_max, spacing: 8 }
    }

    pub fn merge(&mut self, other: Self) {
        let spacing = self.spacing.max(other.spacing);
        self.spacing = spacing;
        self.blocks.extend(other.blocks);
        self.blocks.retain(|block| is_kept(block, spacing));
        let columns = self.blocks.first().map_or(0, |block| block.columns.len());
        self.blocks.truncate(Self::BYTES_MAX / Block::bytes(columns));
    }

    pub fn has_columns(&self, columns: usize) -> bool {
        self.blocks.iter().all(|block| block.columns.len() >= columns)
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn offer(&mut self, block: &Block) {
        if is_kept(block, self.spacing) && self.blocks.len() == self.blocks_max {
            self.spacing = self.spacing.saturating_mul(2);
            self.blocks.retain(|block| is_kept(block, self.spacing));
        }
        if is_kept(block, self.spacing) && self.blocks.len() < self.blocks_max {
            self.blocks.push(block.clone());
        }
    }
}

/// Taken at an angle, so that the kept blocks do not all fall to one lane of a scan.
fn is_kept(block: &Block, spacing: u64) -> bool {
    block.number.wrapping_add(block.number / 64).is_multiple_of(spacing)
}

impl Rows for Sample {
    fn scan(&mut self, visit: crate::Visit<'_>) -> Result<()> {
        self.blocks.scan(visit)
    }
}
