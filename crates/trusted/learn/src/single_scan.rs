//! Least squares within the survey's own scan. The means and deviations of the first block stand in
//! for the true ones, and the factor is moved to those afterwards. If that works, a large linear fit
//! reads its rows once, and so need not hold them.

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block, Rows,
    block::{LANES, add_to_lanes},
    design::{Design, Feature},
    kernel::{Strip, sum_of},
    moments::Moments,
    oblivious::{Total, mask, masked, reveal},
    products::Gathering,
    split::Partition,
    triangle::Triangle,
};

/// Wider designs would take too much memory beside the survey.
const COLUMNS_MAX: usize = 128;
/// Fewer blocks are held all the same, since a small fit goes by QR.
const HELD_BLOCKS_MAX: u64 = 64;

/// Whether a training can do with the least squares that its survey finds.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shortcut {
    Never,
    UnlessTwoClasses,
    Always,
}

pub struct SingleScan<'a> {
    rows: &'a mut dyn Rows,
    /// Until the first block has been seen, if the training is one that can go this way.
    columns: Option<usize>,
    is_linear: bool,
    sums: Option<Sums>,
}

struct Sums {
    provisional: Design,
    lanes: Vec<(Gathering, Vec<Strip>)>,
}

/// The cross products of some rows, under a provisional design.
#[derive(Serialize, Deserialize)]
pub struct EarlyProducts {
    provisional: Design,
    products: Gathering,
}

impl<'a> SingleScan<'a> {
    pub fn new(rows: &'a mut dyn Rows, level_counts: &[usize], shortcut: Shortcut) -> Self {
        let is_numeric =
            level_counts.len() <= COLUMNS_MAX && level_counts.iter().all(|levels| *levels == 0);
        Self {
            rows,
            columns: (shortcut != Shortcut::Never && is_numeric).then_some(level_counts.len()),
            is_linear: shortcut == Shortcut::Always,
            sums: None,
        }
    }

    pub fn finish(self) -> Option<EarlyProducts> {
        let Sums { provisional, lanes } = self.sums?;
        let lanes = lanes.into_iter().map(|(gathering, _)| gathering);
        let products = lanes.reduce(|mut total, lane| {
            total.merge(lane);
            total
        })?;
        Some(EarlyProducts { provisional, products })
    }
}

impl Rows for SingleScan<'_> {
    fn scan(&mut self, visit: &mut dyn FnMut(&[Block]) -> Result<()>) -> Result<()> {
        self.rows.scan_and_tell(&mut |blocks| {
            if let Some(first) = blocks.first()
                && let Some(columns) = self.columns.take()
            {
                self.sums = Sums::start(first, columns, self.is_linear);
            }
            if let Some(Sums { provisional, lanes }) = &mut self.sums {
                add_to_lanes(lanes, blocks, |(gathering, tile), block| {
                    provisional.tiles(
                        block,
                        &provisional.partition.roles(block).training,
                        tile,
                        |_, tile| gathering.add(tile),
                    );
                });
            }
            visit(blocks)?;
            Ok(self.sums.is_none()
                || blocks.last().is_none_or(|block| block.number < HELD_BLOCKS_MAX))
        })
    }
}

impl Sums {
    /// None unless the first block is full, and shows that the model is linear. That is revealed.
    fn start(first: &Block, columns: usize, is_linear: bool) -> Option<Self> {
        let partition = Partition::whole(columns);
        let used = partition.roles(first).training;
        let moments = Vec::from_iter(
            first.columns[..columns].iter().map(|values| Moments::of(values, &used)),
        );
        let Moments { min, max, .. } = moments[0];
        let between = |value, used| masked(used & mask(value > min) & mask(value < max), 1.0);
        if first.rows < BLOCK_ROWS
            || !is_linear && reveal(sum_of(&first.columns[0], &used, between) == 0.0)
        {
            return None;
        }
        let mut features =
            (0..).zip(&moments).map(|(column, own)| Feature::standardising(column, own));
        let provisional =
            Design { target: features.next()?, features: features.collect(), partition, rows: 0.0 };
        let lanes = (0..LANES)
            .map(|_| (Gathering::new(columns + 1, true), provisional.new_tile()))
            .collect();
        Some(Self { provisional, lanes })
    }
}

impl EarlyProducts {
    pub fn fits(&self, level_counts: &[usize]) -> bool {
        level_counts.iter().all(|levels| *levels == 0)
            && self.products.is_like(level_counts.len() + 1, true)
    }

    /// The unpenalised factor of `design`, if the products of all shards leave it precise enough.
    pub fn factor(shards: Vec<Option<Self>>, design: &Design) -> Option<Triangle> {
        let mut factors = shards.into_iter().map(|shard| shard?.own_factor(design));
        let mut total = factors.next().filter(|_| design.is_large())??;
        for factor in factors {
            total.merge(&factor?);
        }
        Some(total)
    }

    fn own_factor(self, design: &Design) -> Option<Triangle> {
        let mut factor = self.products.finish(0..0, 0.0, design.tolerance())?;
        let early = self.provisional.features.iter().chain([&self.provisional.target]);
        for (column, (early, late)) in
            (1..).zip(early.zip(design.features.iter().chain([&design.target])))
        {
            factor.rescale(
                column,
                early.deviation / late.deviation,
                (early.mean - late.mean) / late.deviation,
            );
        }
        Some(factor)
    }
}
