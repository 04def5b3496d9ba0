//! Which rows train a model, and which are held out to score it.

use priviot_error::{
    Code, Doubt, Result, Warning,
    setting::{HOLDOUT, HOLDOUT_BY},
};
use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block, Limits, Mask, NO_TIME, Rows,
    kernel::{add_scaled, mask, vectorized},
    scan::Scan,
    sketch::{Allowance, Sketch},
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
    seed: u64,
}

pub struct Roles {
    pub training: [Mask; BLOCK_ROWS],
    pub holdout: [Mask; BLOCK_ROWS],
}

/// Gathers the times of the complete rows.
#[derive(Serialize, Deserialize)]
pub struct Timing {
    partition: Partition,
    limits: Limits,
}

impl Scan for Timing {
    const NAME: &str = "times";
    type Sums = Sketch;

    fn fits(&self, columns: usize) -> bool {
        self.partition.fits(columns)
    }

    fn could_give(&self, times: &Sketch) -> bool {
        times.is_sound()
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Sketch> {
        let mut times = Sketch::default();
        let mut allowance = Allowance::new(self.limits.memory_bytes);
        rows.scan(&mut |blocks| {
            for block in blocks {
                let complete = block.time.iter().zip(self.partition.complete(block));
                complete
                    .filter(|(_, used)| *used != 0)
                    .for_each(|(&time, _)| times.push(time as f64));
                allowance.spend(block.rows, [&mut times].into_iter());
            }
            Ok(())
        })?;
        Ok(times)
    }

    fn merge(&self, total: &mut Sketch, later: Sketch) -> Result<()> {
        total.merge(later);
        Allowance::refit(self.limits.memory_bytes, [total].into_iter());
        Ok(())
    }
}

impl Partition {
    pub fn fits(&self, columns: usize) -> bool {
        self.columns <= columns
            && !matches!(self.split, Split::Sample(share) if !(0.0..=1.0).contains(&share))
    }

    pub fn whole(columns: usize) -> Self {
        Self { split: Split::None, columns, seed: 0 }
    }

    /// Takes one scan for [`Split::Latest`], which it replaces.
    pub fn new(
        rows: &mut dyn Rows,
        split: &Split,
        seed: u64,
        columns: usize,
        limits: Limits,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let mut partition = Self { split: split.clone(), columns, seed };
        if matches!(*split, Split::Latest(share) | Split::Sample(share) if !(share > 0.0 && share < 1.0))
        {
            return Err(
                Code::Usage.error(format!("{HOLDOUT} is a share between 0 and 1"), "try 0.2")
            );
        }
        if let Split::Latest(share) = *split {
            limits.refuse_if_oblivious(
                "finding the latest rows",
                &format!("pass {}", HOLDOUT_BY.to("sample")),
            )?;
            let start = partition.start_of_latest(rows, share, limits)?;
            if start.is_none() {
                let message = "too few different times to hold out the latest rows; a seeded sample is held out";
                warnings.push(Doubt::HoldoutSampled.warning(message));
            }
            partition.split = start.map_or(Split::Sample(share), Split::From);
        }
        Ok(partition)
    }

    fn start_of_latest(
        &self,
        rows: &mut dyn Rows,
        share: f64,
        limits: Limits,
    ) -> Result<Option<i64>> {
        let times = Timing { partition: self.clone(), limits }.over(rows)?.sorted();
        let held_out = ((times.count as f64 * share).round() as u64).max(1);
        let start = times.at_rank(times.count.saturating_sub(held_out));
        let splits = |start: &f64| *start > times.items[0].0.max(NO_TIME as f64);
        Ok(start.filter(splits).map(|start| start as i64))
    }

    fn complete(&self, block: &Block) -> [Mask; BLOCK_ROWS] {
        vectorized!({
            // NaN spreads through a sum. Clearing masks in place would compile to masked stores,
            // whose addresses show which values are missing.
            let mut zeros = [0.0; BLOCK_ROWS];
            for column in &block.columns[..self.columns] {
                add_scaled(&mut zeros, 0.0, column);
            }
            let mut complete = [0; BLOCK_ROWS];
            for ((complete, keep), zero) in complete.iter_mut().zip(&*block.keep).zip(&zeros) {
                *complete = keep & mask(!zero.is_nan());
            }
            complete
        })
    }

    pub fn roles(&self, block: &Block) -> Roles {
        let mut holdout = [0; BLOCK_ROWS];
        match self.split {
            Split::None | Split::Latest(_) => {}
            Split::From(start) => holdout = block.time.map(|time| mask(time >= start)),
            Split::Sample(share) => {
                holdout[..(block.rows as f64 * share).round() as usize].fill(!0);
                let mut random = fastrand::Rng::with_seed(self.seed ^ block.number.rotate_left(32));
                random.shuffle(&mut holdout[..block.rows]);
            }
            Split::Devices(ref marked) => {
                holdout =
                    block.device.map(|device| mask(marked.get(device as usize) == Some(&true)));
            }
        }
        let mut training = self.complete(block);
        for (training, holdout) in training.iter_mut().zip(&mut holdout) {
            *holdout &= *training;
            *training &= !*holdout;
        }
        Roles { training, holdout }
    }
}
