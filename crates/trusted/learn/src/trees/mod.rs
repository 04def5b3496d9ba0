//! Gradient-boosted trees. `bins` turns each value into a byte. `boost` takes the loss's derivatives,
//! `grow` fits a tree to them leaf by leaf, and `search` finds each branch in a `histogram`.
//!
//! A row's bin is an index and its leaf a branch, so training has no oblivious form. Derivatives are
//! added as integers, so neither the threads nor the shards change their sums.

mod bins;
mod boost;
mod forest;
mod grow;
mod histogram;
mod search;

use priviot_error::{
    Code, Result,
    setting::{FEATURES, FROM, LEARNING_RATE, LEAVES, MEMORY, TREES},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::{
    bins::{Binned, FOLDS},
    boost::{Booster, Task},
};
pub use self::{
    bins::{Binning, LEVELS_MAX, Sampling},
    forest::{Branch, Child, Forest, Tree},
};
use crate::{
    Parameters,
    learner::{Goal, Learned, Learner, Needs, Problem},
    single_scan::Shortcut,
};

const TREES_MAX: u32 = 10_000;
const LEAVES_MAX: u32 = 1_024;
/// Of all trees together.
const NODES_MAX: usize = 500_000;
/// With the text of the result.
const NODE_BYTES: usize = 400;
/// Up to so many rows, every fold validates in turn, since one alone would be too noisy.
const FEW_ROWS: f64 = 20_000.0;
/// These two are in rounds times the learning rate, as a lower rate needs more rounds.
const PROGRESS_MAX: f64 = 50.0;
const PATIENCE: f64 = 2.5;
/// A round must lower the validation loss by this share to count.
const GAIN_MIN: f64 = 1e-4;
/// With more than two classes the rare ones go on gaining, so the last round within this share of the
/// lowest loss is taken.
const CLASSES_SLACK: f64 = 0.02;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Boosting {
    /// For each output. Unless set, as many as lower the loss of a validation part.
    pub trees: Option<u32>,
    /// The most of one tree; 31 unless set.
    pub leaves: Option<u32>,
    /// 0.1 unless set.
    pub learning_rate: Option<f64>,
}

impl Learner for Boosting {
    fn needs(&self) -> Needs {
        Needs {
            goal: Goal::Either,
            is_divisible: true,
            takes_gaps: true,
            shortcut: Shortcut::Nothing,
        }
    }

    fn fit(&self, problem: &mut Problem<'_>) -> Result<Learned> {
        let design = problem.design.clone();
        let leaves = self.leaves.unwrap_or(31) as usize;
        let rate = self.learning_rate.unwrap_or(0.1);
        let folds = if design.rows <= FEW_ROWS { FOLDS } else { 1 };
        let binning = Binning::plan(problem.rows, &design)?;
        let boosters = if self.trees.is_some() { 1 } else { folds.into() };
        let bytes =
            binning.bytes(design.rows) + boosters * Booster::bytes(&binning, &design, leaves);
        let rounds_max = self.rounds_max(problem, bytes, leaves * design.outputs())?;

        let binned = Binned::read(problem.rows, binning)?;
        let task = Task {
            binned: &binned,
            design: &design,
            base_scores: problem.base_scores.clone(),
            leaves,
            rate,
            penalty: problem.penalty,
        };
        let rounds = match self.trees {
            Some(trees) => trees as usize,
            None => {
                let rounds_max = rounds_max.min((PROGRESS_MAX / rate) as usize);
                best_rounds(problem, &task, folds, rounds_max)
            }
        };
        let mut booster = Booster::new(&task, None);
        for _ in 0..rounds {
            problem.rows.idle();
            if !booster.round() {
                break;
            }
        }
        let parameters = Parameters::Forest(booster.forest());
        drop(binned);
        let evaluation = problem.evaluate(parameters.clone(), None)?;
        Ok(Learned { parameters, evaluation, uncertainty: None })
    }
}

impl Boosting {
    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |cause: String, hint| Err(Code::Usage.error(cause, hint));
        if self.trees.is_some_and(|trees| !(1..=TREES_MAX).contains(&trees)) {
            return refuse(format!("{TREES} is from 1 to {TREES_MAX}"), "try 100");
        }
        if self.leaves.is_some_and(|leaves| !(2..=LEAVES_MAX).contains(&leaves)) {
            return refuse(format!("{LEAVES} is from 2 to {LEAVES_MAX}"), "try 31");
        }
        if self.learning_rate.is_some_and(|rate| !(0.001..=1.0).contains(&rate)) {
            return refuse(format!("{LEARNING_RATE} is from 0.001 to 1"), "try 0.1");
        }
        Ok(())
    }

    /// It fails unless the rounds that were asked for fit beside `bytes`, or else the usual number.
    fn rounds_max(&self, problem: &Problem<'_>, bytes: usize, round_nodes: usize) -> Result<usize> {
        let rounds_max = NODES_MAX / round_nodes;
        let rounds = self.trees.map_or(rounds_max.min(500), |trees| trees as usize);
        if rounds > rounds_max {
            return Err(Code::Limit.error(
                format!("the trees could have more than {NODES_MAX} leaves in all"),
                format!("lower {TREES} or {LEAVES}"),
            ));
        }
        let bytes = bytes + rounds * round_nodes * NODE_BYTES;
        if bytes > problem.limits.memory_bytes {
            let short = (bytes - problem.limits.memory_bytes).div_ceil(1 << 20);
            return Err(Code::Limit.error(
                format!("trees on {} rows need {short} MiB more memory", problem.design.rows),
                format!("raise {MEMORY}, or choose fewer {FEATURES} or a later {FROM}"),
            ));
        }
        Ok(rounds_max)
    }
}

/// Boosts without each of so many folds, until their loss stops falling.
fn best_rounds(problem: &mut Problem<'_>, task: &Task<'_>, folds: u8, rounds_max: usize) -> usize {
    let mut boosters = Vec::from_iter((0..folds).map(|fold| Booster::new(task, Some(fold))));
    let patience = (PATIENCE / task.rate).max(10.0) as usize;
    let mut best_loss = f64::INFINITY;
    let mut best = 1;
    let mut last_near_best = 1;
    for rounds in 1..=rounds_max {
        problem.rows.idle();
        let losses = boosters.par_iter_mut().map(|booster| {
            booster.round();
            booster.validation_loss()
        });
        let loss: f64 = losses.collect::<Vec<_>>().iter().sum();
        if loss < best_loss * (1.0 - GAIN_MIN) {
            best_loss = loss;
            best = rounds;
        }
        if loss <= best_loss * (1.0 + CLASSES_SLACK) {
            last_near_best = rounds;
        }
        if rounds >= best + patience {
            break;
        }
    }
    if task.design.outputs() > 1 { last_near_best } else { best }
}
