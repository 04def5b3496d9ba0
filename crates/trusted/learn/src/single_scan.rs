//! Cross products within the survey's own scan. The means and deviations of the first block stand in
//! for the true ones, every level has a column, and the sums are recast afterwards. If that works, a
//! large linear fit reads its rows once, and so need not hold them.

use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block,
    design::{Design, Feature},
    gram::Gram,
    kernel::sum_of,
    moments::Moments,
    oblivious::{Mode, Total, mask, masked, reveal},
    products::Products,
    split::{Partition, Roles, Split},
    tile::Tile,
};

/// Wider designs would take too much memory beside the survey.
const COLUMNS_MAX: usize = 256;

/// What a learner can do with the cross products that its survey finds.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shortcut {
    Nothing,
    /// It saves a scan, and needs others.
    Factor,
    WholeFit,
    WholeFitUnlessTwoClasses,
}

/// The cross products of some rows, under a provisional design.
#[derive(Clone, Serialize, Deserialize)]
pub struct EarlyProducts {
    provisional: Design,
    /// Of the training rows, and then of the held-out ones if there may be any.
    roles: Vec<Products>,
}

impl Shortcut {
    /// Whether no further scan is likely. Whether the target has two values so far is revealed.
    pub fn is_whole_fit(self, first: &Block, partition: &Partition) -> bool {
        if self != Self::WholeFitUnlessTwoClasses {
            return self == Self::WholeFit;
        }
        let used = partition.complete(first);
        let Moments { min, max, .. } = Moments::of(&first.columns[0], &used);
        let between = |value, used| masked(used & mask(value > min) & mask(value < max), 1.0);
        reveal(sum_of(&first.columns[0], &used, between) > 0.0)
    }
}

/// The target counts as a number, whatever it is.
fn width(level_counts: &[usize]) -> usize {
    level_counts.iter().skip(1).fold(2, |sum, levels| sum.saturating_add(*levels.max(&1)))
}

fn role_count(partition: &Partition) -> usize {
    if partition.split == Split::None { 1 } else { 2 }
}

impl EarlyProducts {
    /// None if the design would be too wide.
    pub fn start(
        first: &Block,
        level_counts: &[usize],
        partition: &Partition,
        mode: Mode,
    ) -> Option<Self> {
        let width = Some(width(level_counts)).filter(|width| *width <= COLUMNS_MAX)?;
        let used = partition.complete(first);
        let number =
            |column| Feature::standardising(column, &Moments::of(&first.columns[column], &used));
        let mut features = Vec::new();
        for (column, &levels) in level_counts.iter().enumerate().skip(1) {
            features.extend((levels == 0).then(|| number(column)));
            features.extend((0..levels as u32).map(|level| Feature::bare_level(column, level)));
        }
        let partition = partition.clone();
        let roles = vec![Products::new(width); role_count(&partition)];
        let provisional =
            Design { is_bare: true, ..Design::new(partition, features, number(0), mode) };
        Some(Self { provisional, roles })
    }

    pub fn add(&mut self, block: &Block, used: &Roles, eligible: &Roles<bool>) {
        let mut tile = Tile::new(&self.provisional);
        let roles: [(&[_; BLOCK_ROWS], _); 2] =
            [(&used.training, &eligible.training), (&used.holdout, &eligible.holdout)];
        for (products, (used, eligible)) in self.roles.iter_mut().zip(roles) {
            tile.each(block, used, eligible, |_, tile| tile.add_products(products));
        }
    }

    /// Of another lane of the same scan.
    pub fn merged(mut self, other: Self) -> Self {
        self.roles.iter_mut().zip(&other.roles).for_each(|(own, other)| own.merge(other));
        self
    }

    /// A shard may send anything.
    pub fn fits(&self, level_counts: &[usize], partition: &Partition) -> bool {
        let width = width(level_counts);
        self.provisional.unknowns() + 1 == width
            && self.roles.len() == role_count(partition)
            && self.roles.iter().all(|products| products.has_columns(width))
    }

    /// Of `design`'s training rows (0) or held-out ones (1), if every shard gathered them. A
    /// classifier's has no column for the target.
    pub fn gram(shards: &[Option<Self>], design: &Design, role: usize) -> Option<Gram> {
        let own = |shard: &Option<Self>| {
            let Self { provisional, roles } = shard.as_ref()?;
            Some(roles.get(role)?.recast(&design.recast_from(provisional)?))
        };
        shards.iter().map(own).reduce(|total, later| Some(total?.merged(later?)))?
    }
}
