//! Evenly spaced blocks, copied during a scan. Which ones depends on no value.

use priviot_error::Result;

use crate::{Block, Rows};

pub struct Sample {
    blocks: Vec<Block>,
    blocks_max: usize,
    /// One block in this many is kept.
    pub spacing: u64,
}

struct Drawing<'a> {
    sample: &'a mut Sample,
    rows: &'a mut dyn Rows,
}

impl Sample {
    /// Fixed, so that the memory of a job does not change its digits.
    pub const BYTES_MAX: usize = 6 << 20;

    pub fn new(columns: usize) -> Self {
        Self { blocks: Vec::new(), blocks_max: Self::BYTES_MAX / Block::bytes(columns), spacing: 8 }
    }

    /// The same rows. Scanning them fills the sample.
    pub fn drawn_from<'a>(&'a mut self, rows: &'a mut dyn Rows) -> impl Rows + 'a {
        Drawing { sample: self, rows }
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    fn offer(&mut self, block: &Block) {
        // Taken at an angle, so that the kept blocks do not all fall to one lane of a scan.
        let is_kept = |block: &Block, spacing: u64| {
            (block.number + block.number / 64).is_multiple_of(spacing)
        };
        if is_kept(block, self.spacing) && self.blocks.len() == self.blocks_max {
            self.spacing = self.spacing.saturating_mul(2);
            self.blocks.retain(|block| is_kept(block, self.spacing));
        }
        if is_kept(block, self.spacing) && self.blocks.len() < self.blocks_max {
            self.blocks.push(block.clone());
        }
    }
}

impl Rows for Sample {
    fn scan(&mut self, visit: &mut dyn FnMut(&[Block]) -> Result<()>) -> Result<()> {
        self.blocks.scan(visit)
    }
}

impl Rows for Drawing<'_> {
    fn scan(&mut self, visit: &mut dyn FnMut(&[Block]) -> Result<()>) -> Result<()> {
        self.rows.scan(&mut |blocks| {
            blocks.iter().for_each(|block| self.sample.offer(block));
            visit(blocks)
        })
    }
}
