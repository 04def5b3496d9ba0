//! Which rows train a model, and which are held out to score it.

use priviot_error::{Code, Doubt, Result, Warning, setting::HOLDOUT};
use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block, Limits, Rows, Training,
    kernel::add_scaled,
    latest::start_of_latest,
    oblivious::{Mask, mask, masks},
    processor::{vectorized, widest},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    #[default]
    None,
    /// This share of the rows, the latest ones. Rows of one instant stay together.
    Latest(f64),
    /// The rows from this time on, in microseconds.
    From(i64),
    /// This share of the rows, drawn by the seed.
    Sample(f64),
    /// The rows of the devices that are marked.
    Devices(Vec<bool>),
}

/// A split over the first `columns` columns, all of which a row needs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Partition {
    pub split: Split,
    columns: usize,
    /// Whether that holds for the first column too.
    pub needs_target: bool,
    pub seed: u64,
    /// Rows from this time on have no role.
    pub until: Option<i64>,
    /// Rows less than so many microseconds before the held-out ones have none either.
    pub gap: i64,
    /// Columns in which some held-out row has a level that no training row has, each with the
    /// levels that those do have. A model has no prediction for any other.
    pub known_levels: Vec<(usize, Vec<u32>)>,
}

pub struct Roles<T = Mask> {
    pub training: [T; BLOCK_ROWS],
    pub holdout: [T; BLOCK_ROWS],
}

impl Partition {
    pub fn fits(&self, columns: usize) -> bool {
        self.columns <= columns
            && self.known_levels.iter().all(|(column, _)| *column < columns)
            && !matches!(self.split, Split::Sample(share) if !(0.0..=1.0).contains(&share))
    }

    pub fn whole(columns: usize) -> Self {
        Self {
            split: Split::None,
            columns,
            needs_target: true,
            seed: 0,
            until: None,
            gap: 0,
            known_levels: Vec::new(),
        }
    }

    /// Takes one scan for [`Split::Latest`], which it replaces.
    pub fn new(
        rows: &mut dyn Rows,
        training: &Training,
        columns: usize,
        limits: Limits,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let Training { split, seed, .. } = training;
        let columns = if training.takes_gaps() { columns.min(1) } else { columns };
        let mut partition = Self { split: split.clone(), seed: *seed, ..Self::whole(columns) };
        if matches!(*split, Split::Latest(share) | Split::Sample(share) if !(share > 0.0 && share < 1.0))
        {
            return Err(
                Code::Usage.error(format!("{HOLDOUT} is a share between 0 and 1"), "try 0.2")
            );
        }
        if let Split::Latest(share) = *split {
            let start = start_of_latest(&partition, rows, share, limits)?;
            if start.is_none() {
                let message = "too few different times to hold out the latest rows; a seeded sample is held out";
                warnings.push(Doubt::HoldoutSampled.warning(message));
            }
            partition.split = start.map_or(Split::Sample(share), Split::From);
        }
        Ok(partition)
    }

    pub fn complete(&self, block: &Block) -> [Mask; BLOCK_ROWS] {
        // NaN spreads through a sum. Clearing masks in place would compile to masked stores,
        // whose addresses show which values are missing.
        let mut zeros = [0.0; BLOCK_ROWS];
        widest!(
            for column in block.columns[..self.columns].iter().skip((!self.needs_target).into()) {
                add_scaled(&mut zeros, 0.0, column);
            }
        );
        if self.until.is_some() {
            let untimely =
                zeros.iter_mut().zip(*block.time).filter(|(_, time)| !self.has_role(*time));
            untimely.for_each(|(zero, _)| *zero = f64::NAN);
        }
        vectorized!({
            let mut complete = [0; BLOCK_ROWS];
            for ((complete, keep), zero) in complete.iter_mut().zip(&*block.keep).zip(&zeros) {
                *complete = keep & mask(!zero.is_nan());
            }
            complete
        })
    }

    fn has_role(&self, time: i64) -> bool {
        let is_in_gap = |start: i64| time < start && time > start.saturating_sub(self.gap);
        self.until.is_none_or(|until| time < until)
            && !matches!(self.split, Split::From(start) if is_in_gap(start))
    }

    /// Whether a row of that time may train, in a split by time.
    pub fn trains_at(&self, time: i64) -> bool {
        self.has_role(time) && !matches!(self.split, Split::From(start) if time >= start)
    }

    /// By a row's time, device or place, which are public.
    fn held_out(&self, block: &Block) -> [Mask; BLOCK_ROWS] {
        match self.split {
            Split::None | Split::Latest(_) => [0; BLOCK_ROWS],
            Split::From(start) => block.time.map(|time| mask(time >= start)),
            Split::Sample(share) => {
                let mut held_out = [0; BLOCK_ROWS];
                held_out[..(block.rows as f64 * share).round() as usize].fill(!0);
                let mut random = fastrand::Rng::with_seed(self.seed ^ block.number.rotate_left(32));
                random.shuffle(&mut held_out[..block.rows]);
                held_out
            }
            Split::Devices(ref marked) => {
                block.device.map(|device| mask(marked.get(device as usize) == Some(&true)))
            }
        }
    }

    /// The rows that have each role, and those that may have it by what is public.
    pub fn roles(&self, block: &Block) -> (Roles, Roles<bool>) {
        let mut holdout = self.held_out(block);
        let may_be = |role| std::array::from_fn(|row| block.eligible[row] & (holdout[row] == role));
        let eligible = Roles { training: may_be(0), holdout: may_be(!0) };
        let mut training = self.complete(block);
        for (training, holdout) in training.iter_mut().zip(std::hint::black_box(&mut holdout)) {
            *holdout &= *training;
            *training &= !*holdout;
        }
        for (column, levels) in &self.known_levels {
            let mut is_known = [0; BLOCK_ROWS];
            for &level in levels {
                let has_it = masks::<BLOCK_ROWS>(|row| block.columns[*column][row] == level.into());
                is_known.iter_mut().zip(has_it).for_each(|(any, own)| *any |= own);
            }
            holdout.iter_mut().zip(is_known).for_each(|(holdout, is_known)| *holdout &= is_known);
        }
        (Roles { training, holdout }, eligible)
    }
}
