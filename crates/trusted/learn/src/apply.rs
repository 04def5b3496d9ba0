//! A fitted model's scores of each row, beside the real values.

use priviot_error::{
    Code, Result,
    setting::{DEVICE, FROM, MEMORY, TO},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block, Column, Input, Limits, Parameters, Rows, Split, Term, design::Design,
    kernel::TILE_ROWS, oblivious::select, split::Partition, tile::Tile,
};

/// Of each figure: here, in the result, and where that is read.
const FIGURE_BYTES: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Applying {
    /// These two name columns after the first, which is the target.
    pub inputs: Vec<Input>,
    pub terms: Vec<Term>,
    pub parameters: Parameters,
    /// Only the rows that this holds out, or all if it is none.
    pub split: Split,
    pub seed: u64,
}

/// By column, of every row that its time and device let in. What is not known is NaN.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Applied<T = Vec<f64>> {
    pub times: T,
    pub devices: T,
    /// 1 if the row passes the filter, else 0.
    pub kept: T,
    pub targets: T,
    /// For each of the model's outputs.
    pub scores: Vec<T>,
}

impl Applying {
    pub fn scores(
        &self,
        rows: &mut dyn Rows,
        columns: &[Column],
        limits: Limits,
    ) -> Result<Applied> {
        let needed = if self.parameters.takes_gaps() { 1 } else { columns.len() };
        let mut partition = Partition::whole(needed);
        partition.needs_target = false;
        partition.seed = self.seed;
        partition.split = match &self.split {
            Split::None => Split::From(i64::MIN),
            split => split.clone(),
        };
        let known = if self.parameters.takes_gaps() { &[] } else { &self.inputs[..] };
        let design = Design::of_terms(columns, &self.terms, known, partition, limits.mode)
            .filter(|design| design.fits(columns.len()) && self.parameters.fits(self.terms.len()))
            .ok_or_else(|| {
                Code::BadInput.error("the model does not fit its inputs", "train it again")
            })?;
        apply(rows, &design, &self.parameters, limits.memory_bytes)
    }
}

/// Of the held-out rows of a design in the file's units.
pub(crate) fn apply(
    rows: &mut dyn Rows,
    design: &Design,
    parameters: &Parameters,
    memory_bytes: usize,
) -> Result<Applied> {
    let outputs = parameters.outputs();
    let rows_max = memory_bytes / (FIGURE_BYTES * (4 + outputs));
    let mut all = Applied { scores: vec![Vec::new(); outputs], ..Applied::default() };
    rows.scan(&mut |blocks| {
        let each = blocks.par_iter().map(|block| apply_to_block(block, design, parameters));
        each.collect::<Vec<_>>().into_iter().for_each(|later| all.append(later));
        if all.times.len() > rows_max {
            return Err(Code::Limit.error(
                format!("more than {rows_max} predictions do not fit in memory"),
                format!("choose fewer rows with {FROM}, {TO} or {DEVICE}, or raise {MEMORY}"),
            ));
        }
        Ok(())
    })?;
    Ok(all)
}

fn apply_to_block(block: &Block, design: &Design, parameters: &Parameters) -> Applied {
    let (used, eligible) = design.partition.roles(block);
    let mut scores = vec![[0.0; BLOCK_ROWS]; parameters.outputs()];
    Tile::new(design).each(block, &used.holdout, &eligible.holdout, |number, tile| {
        for (all, own) in scores.iter_mut().zip(parameters.scores(tile.terms())) {
            all[number * TILE_ROWS..][..TILE_ROWS].copy_from_slice(&own);
        }
    });
    let listed = |figure: &dyn Fn(usize) -> f64| {
        Vec::from_iter((0..block.rows).filter(|&row| eligible.holdout[row]).map(figure))
    };
    let known = |scores: &[f64; BLOCK_ROWS]| {
        listed(&|row| select(used.holdout[row], scores[row], f64::NAN))
    };
    Applied {
        times: listed(&|row| block.time[row] as f64),
        devices: listed(&|row| block.device[row].into()),
        kept: listed(&|row| select(block.keep[row], 1.0, 0.0)),
        targets: listed(&|row| select(block.keep[row], block.columns[0][row], f64::NAN)),
        scores: scores.iter().map(known).collect(),
    }
}

impl Applied {
    fn append(&mut self, later: Self) {
        self.times.extend(later.times);
        self.devices.extend(later.devices);
        self.kept.extend(later.kept);
        self.targets.extend(later.targets);
        self.scores.iter_mut().zip(later.scores).for_each(|(own, later)| own.extend(later));
    }
}

impl<T> Applied<T> {
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Applied<U> {
        Applied {
            times: convert(self.times),
            devices: convert(self.devices),
            kept: convert(self.kept),
            targets: convert(self.targets),
            scores: self.scores.into_iter().map(convert).collect(),
        }
    }
}
