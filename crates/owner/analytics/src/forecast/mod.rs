//! Models on a grid of time: `request` turns flags into a recipe, and `compile` a recipe into a job.

mod compile;
mod names;
mod request;

use std::time::Duration;

use jiff::Timestamp;
use priviot_catalogue::Action;
use priviot_engine::tasks::{FindFeatures, FittedOnGrid, FoundFeatures, TrainOnGrid};
use priviot_error::{
    Code, Doubt, Result,
    setting::{FILL, HOLDOUT, HOLDOUT_BY, LAST, TEST},
};
use priviot_learn::{Input, Split, Training};
use priviot_model::{Model, Recipe, value_of};
use priviot_readings::Scope;
use priviot_table::Value;

use crate::{
    Analytics, Holdout, Predicted, Predictions, RunOptions, TrainRequest, Trained,
    history::HeldOut, run::Ran, train::set_rows,
};

pub use compile::{Compiled, calendar, streams};
pub use request::GridRequest;

const INTERVAL_DEFAULT: f64 = 0.9;
const PREDICTIONS_MAX: usize = 10_000;
/// Periods before the wanted ones that are searched first, before all of the history.
const RECENT_PERIODS: i64 = 24;

#[derive(Clone, Debug)]
pub struct PredictRequest {
    pub stream: String,
    /// Predict as if it were this time.
    pub at: Option<Timestamp>,
    /// How many of the newest periods.
    pub last: usize,
}

fn time(microseconds: i64) -> Option<Timestamp> {
    Timestamp::from_microsecond(microseconds).ok()
}

fn split(holdout: Option<&Holdout>, recipe: &Recipe) -> Result<Split> {
    match holdout {
        None if recipe.horizon > 0 => Ok(Split::Latest(Holdout::SHARE_DEFAULT)),
        None | Some(Holdout::Usual(0.0)) => Ok(Split::None),
        Some(&(Holdout::Usual(share) | Holdout::Latest(share))) if share > 0.0 && share < 1.0 => Ok(Split::Latest(share)),
        Some(&Holdout::Sample(share)) if recipe.horizon == 0 => Ok(Split::Sample(share)),
        Some(_) => Err(Code::Usage.error(
            "a model on a grid is scored on a share of its latest periods, so that it cannot learn from the future",
            format!("pass {}, or {} to train on all; leave out {HOLDOUT_BY} and {TEST}", HOLDOUT.to("0.2"), HOLDOUT.to("0")),
        )),
    }
}

impl Analytics<'_> {
    pub(crate) fn train_on_grid(
        &mut self,
        request: &TrainRequest,
        grid: &GridRequest,
        options: &RunOptions<'_>,
    ) -> Result<Trained> {
        let (first, further) = grid.horizons.split_first().unwrap_or((&Duration::ZERO, &[]));
        let mut trained = self.train_for_horizon(request, grid, *first, options)?;
        for horizon in further {
            let model = self.train_for_horizon(request, grid, *horizon, options)?.model;
            trained.model.further_horizons.push(model);
        }
        Ok(trained)
    }

    fn train_for_horizon(
        &mut self,
        request: &TrainRequest,
        grid: &GridRequest,
        horizon: Duration,
        options: &RunOptions<'_>,
    ) -> Result<Trained> {
        let (recipe, mut warnings) = grid.recipe(self.catalogue(), request, horizon)?;
        let training = Training {
            split: split(request.holdout.as_ref(), &recipe)?,
            interval: request
                .training
                .interval
                .or((recipe.horizon > 0).then_some(INTERVAL_DEFAULT)),
            ..request.training.clone()
        };
        let scope = &request.scope;
        self.readings.note_query(
            Action::Train,
            &compile::streams(&recipe, &scope.stream),
            options.engine,
            &scope.summary(),
        )?;
        let compiled = Compiled::new(
            self.catalogue(),
            &recipe,
            scope,
            Timestamp::now(),
            &[],
            training.takes_gaps(),
        )?;
        let plan = compiled.plan(|grid| TrainOnGrid { grid, training })?;
        let Ran { outcome, provenance, receipt, warnings: of_frames, .. } =
            self.run_with_receipt(&compiled.query, plan, options)?;

        let FittedOnGrid { fit, grid: report } = outcome;
        let held_out = HeldOut { split: fit.split.clone(), seed: request.training.seed };
        let chosen = match fit.split {
            Split::From(start) => {
                format!("the periods from {} on", time(start).unwrap_or_default())
            }
            _ => format!("a sample with seed {}", request.training.seed),
        };
        warnings.extend(compiled.clock_warnings(&report).chain(of_frames));
        let (mut model, plots) = Model::new(fit, provenance, Vec::new(), chosen)?;
        model.set_recipe(recipe, &report);
        set_rows(&mut model, scope);
        model.warnings.extend(warnings);
        Ok(Trained { model, contest: None, held_out, plots, receipt })
    }

    /// Applies a model to a stream's newest readings.
    pub fn predict(
        &mut self,
        model: &Model,
        request: &PredictRequest,
        options: &RunOptions<'_>,
    ) -> Result<Predictions> {
        if !(1..=PREDICTIONS_MAX).contains(&request.last) {
            return Err(
                Code::Usage.error(format!("{LAST} is from 1 to {PREDICTIONS_MAX}"), "try 24")
            );
        }
        let Some(recipe) = &model.recipe else { return self.predict_latest(model, request) };
        self.readings.note_query(
            Action::Predict,
            &compile::streams(recipe, &request.stream),
            options.engine,
            &model.target,
        )?;
        let mut all = self.forecast(model, recipe, request, options, true)?;
        for further in &model.further_horizons {
            if let Some(recipe) = &further.recipe {
                all = all.merged(self.forecast(further, recipe, request, options, true)?);
            }
        }
        Ok(all)
    }

    pub(crate) fn forecast(
        &self,
        model: &Model,
        recipe: &Recipe,
        request: &PredictRequest,
        options: &RunOptions<'_>,
        keep_receipt: bool,
    ) -> Result<Predictions> {
        let now = request.at.unwrap_or(Timestamp::MAX).min(Timestamp::now());
        let calendar = compile::calendar(recipe)?;
        let current = calendar.period(now.as_microsecond());
        let reach = recipe.reach();
        let attempt = |first: i64| {
            let scope = Scope {
                from: time(calendar.opening(first.saturating_sub(reach))),
                to: request.at,
                devices: recipe.devices.clone(),
                filters: recipe.filters.clone(),
                timezone: Some(recipe.timezone.clone()),
                derived: model.derived.clone(),
                ..Scope::of(&request.stream)
            };
            let compiled = Compiled::of_model(self.catalogue(), model, recipe, &scope, now)?;
            let plan = compiled.plan(|grid| FindFeatures {
                grid,
                periods: first..current,
                count: request.last,
            })?;
            let run = if keep_receipt { Self::run_with_receipt } else { Self::run };
            predictions(model, &compiled, run(self, &compiled.query, plan, options)?, current)
        };
        let mut found = attempt(current - request.last as i64 - RECENT_PERIODS)?;
        if found.predictions.len() < request.last && keep_receipt {
            found = attempt(i64::MIN)?;
        }
        if found.predictions.is_empty() {
            return Err(Code::NoResult.error(
                "no period that has ended has every feature of the model",
                format!("`priviot latest` shows which devices are silent; a model that is trained with {FILL} bridges gaps"),
            ));
        }
        Ok(found)
    }
}

fn predictions(
    model: &Model,
    compiled: &Compiled<'_>,
    ran: Ran<FoundFeatures>,
    current: i64,
) -> Result<Predictions> {
    let report = ran.outcome.grid;
    let grid = &compiled.grid;
    let columns = grid.columns(&compiled.columns).split_off(1);
    let scorer = model.scorer();
    let predict = |(period, values): (i64, &[f64])| {
        let input = |input: &Input| {
            let found = columns.iter().zip(values).find(|(column, _)| column.name == input.name);
            found.map_or(Value::Missing, |(column, value)| value_of(column, *value))
        };
        let prediction = scorer.predict(&Vec::from_iter(model.inputs.iter().map(input)));
        Predicted {
            time: time(grid.calendar.start(period + i64::from(grid.horizon))),
            as_of: time(grid.calendar.opening(period + 1)),
            ..prediction.into()
        }
    };
    let predictions = Vec::from_iter(report.newest().map(predict));
    let mut warnings = Vec::from_iter(compiled.clock_warnings(&report).chain(ran.warnings));
    if let Some((period, _)) =
        report.newest().next_back().filter(|(period, _)| period + 1 < current)
    {
        let end = time(grid.calendar.opening(period + 1)).unwrap_or_default();
        warnings.push(
            Doubt::Stale
                .warning(format!("the newest period that has every feature ended at {end}")),
        );
    }
    if predictions.iter().any(|predicted| predicted.estimate.prediction.is_null()) {
        warnings.push(Doubt::UnseenLevel.warning("a period has a level, such as an hour or a weekday, that training never saw, and has no prediction"));
    }
    Ok(Predictions::new(model, Some(ran.provenance), predictions, warnings))
}
