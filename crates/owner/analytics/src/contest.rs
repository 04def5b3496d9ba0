//! Whether a new model predicts the newest rows better than the one that it would replace.

use priviot_error::{Code, Result, setting::REPLACE_IF_BETTER};
use priviot_model::{Model, class_index, table_value};
use priviot_readings::Scope;
use serde::Serialize;

use crate::{Analytics, Predicted, RunOptions, Trained};

/// The old model is flattered by rows that it has learned from. With so many others, only those count.
const FRESH_ROWS_MIN: usize = 30;
/// So a class that a model rules out does not decide alone.
const CHANCE_MIN: f64 = 1e-6;

#[derive(Clone, Debug, Serialize)]
pub struct Contest {
    pub replaced: bool,
    /// `rmse` or `log_loss`, of which less is better.
    pub metric: &'static str,
    /// Those that both models predict.
    pub rows: usize,
    /// None if there is no old model, or it predicts fewer than half of the rows that the new one does.
    pub old: Option<f64>,
    pub new: Option<f64>,
}

impl Contest {
    /// There is no old model.
    pub fn unopposed(new: &Model) -> Self {
        let metric = if new.classes.is_some() { "log_loss" } else { "rmse" };
        Self { replaced: true, metric, rows: 0, old: None, new: None }
    }
}

fn check_alike(new: &Model, old: &Model) -> Result<()> {
    let task = |model: &Model| {
        let grids = model.horizons().flat_map(|own| &own.recipe);
        let grids = Vec::from_iter(grids.map(|own| (own.every_microseconds, own.horizon)));
        (model.target.clone(), model.target_unit.clone(), model.classes.is_some(), grids)
    };
    if task(new) == task(old) {
        return Ok(());
    }
    Err(Code::Usage.error(
        format!(
            "the old model ({}) predicts something else than the new one ({})",
            old.title(),
            new.title()
        ),
        format!(
            "give {REPLACE_IF_BETTER} a model of the same target, unit and horizons, or a new file"
        ),
    ))
}

fn loss(model: &Model, row: &Predicted) -> Option<f64> {
    match &model.classes {
        Some(classes) => Some(-row.chance_of_actual(classes)?.max(CHANCE_MIN).ln()),
        None => Some(row.residual()?.powi(2)),
    }
}

/// Both losses count as much as the row did in the new model's training.
fn weight(new: &Model, row: &Predicted) -> Option<f64> {
    let class = class_index(new.classes.as_ref()?, table_value(row.actual.as_ref()?))?;
    new.class_weights.get(class).copied()
}

impl Analytics<'_> {
    /// On the rows that the new model's training held out, in the scope of that training.
    pub fn contest(
        &mut self,
        trained: &Trained,
        old: &Model,
        scope: &Scope,
        options: &RunOptions<'_>,
    ) -> Result<Contest> {
        let new = &trained.model;
        check_alike(new, old)?;
        self.note_history(old, scope, options)?;
        let mut predicted = 0;
        let mut rows = Vec::new();
        for (new, old) in new.horizons().zip(old.horizons()) {
            let ours = self.history(new, scope, &trained.held_out, options)?.predictions;
            let theirs = self.history(old, scope, &trained.held_out, options)?.predictions;
            let learned_until = old.learned_until.or(old.provenance.frames.newest);
            for (ours, theirs) in ours.iter().zip(&theirs) {
                let Some(new_loss) = loss(new, ours) else { continue };
                predicted += 1;
                let weight = weight(new, ours).unwrap_or(1.0);
                let is_fresh = ours.time > learned_until;
                rows.extend(
                    loss(old, theirs).map(|old_loss| (is_fresh, weight, [old_loss, new_loss])),
                );
            }
        }
        let mut contest = Contest::unopposed(new);
        if 2 * rows.len() < predicted {
            return Ok(contest);
        }
        if rows.iter().filter(|(is_fresh, ..)| *is_fresh).count() >= FRESH_ROWS_MIN {
            rows.retain(|(is_fresh, ..)| *is_fresh);
        }
        let total: f64 = rows.iter().map(|(_, weight, _)| weight).sum();
        let [old_loss, new_loss] = [0, 1].map(|side| {
            let mean =
                rows.iter().map(|(_, weight, losses)| weight * losses[side]).sum::<f64>() / total;
            if new.classes.is_some() { mean } else { mean.sqrt() }
        });
        contest.replaced = new_loss < old_loss * (1.0 - 1e-9);
        contest.rows = rows.len();
        contest.old = Some(old_loss);
        contest.new = Some(new_loss);
        Ok(contest)
    }
}
