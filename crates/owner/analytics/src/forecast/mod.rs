//! Models on a grid of time: `request` turns flags into a recipe, and `compile` a recipe into a job.

mod compile;
mod names;
mod request;

use jiff::Timestamp;
use priviot_catalogue::Action;
use priviot_engine::tasks::{FindFeatures, FittedOnGrid, FoundFeatures, TrainOnGrid};
use priviot_error::{
    Code, Doubt, Result, Warning,
    setting::{FILL, HOLDOUT, HOLDOUT_BY, LAST, TEST},
};
use priviot_learn::{ColumnKind, Split, Training};
use priviot_model::{Model, Provenance, Recipe, json_value, table_value};
use priviot_readings::Scope;
use priviot_table::{Format, Value, Writer};
use serde::Serialize;

use self::compile::Compiled;
use crate::{Analytics, Holdout, RunOptions, TrainRequest, Trained, run::Ran};

pub use compile::streams;
pub use request::GridRequest;

const HOLDOUT_DEFAULT: f64 = 0.2;
const PREDICTIONS_MAX: usize = 10_000;
/// Periods before the wanted ones that are searched first, before all of the history.
const RECENT_PERIODS: i64 = 24;

#[derive(Clone, Debug, Serialize)]
pub struct Predictions {
    pub target: String,
    #[serde(flatten)]
    pub provenance: Option<Provenance>,
    /// Oldest first.
    pub predictions: Vec<Predicted>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Predicted {
    /// For a model of single rows, which is applied to each device's newest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// Of the period, or the reading, that is predicted.
    pub time: Option<Timestamp>,
    /// No later reading went into it.
    pub as_of: Option<Timestamp>,
    pub prediction: serde_json::Value,
    pub probability: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct PredictRequest {
    pub stream: String,
    /// Predict as if it were this time.
    pub at: Option<Timestamp>,
    /// How many of the newest periods.
    pub last: usize,
}

impl Predictions {
    pub fn write(
        &self,
        out: impl std::io::Write,
        format: Format,
        escape_formulas: bool,
    ) -> std::io::Result<()> {
        let has = |part: fn(&Predicted) -> bool| self.predictions.iter().any(part);
        let by_device = has(|one| one.device.is_some());
        let shown = [by_device, true, !by_device, true, has(|one| one.probability.is_some())];
        let names = ["device", "time", "as_of", "prediction", "probability"]
            .into_iter()
            .zip(shown)
            .filter(|(_, shown)| *shown);
        let mut writer = Writer::new(
            out,
            format,
            &Vec::from_iter(names.map(|(name, _)| name.into())),
            escape_formulas,
        )?;
        for Predicted { device, time, as_of, prediction, probability } in &self.predictions {
            let [time, as_of] = [time, as_of].map(|time| time.map_or(Value::Missing, Value::Time));
            let values = [
                device.as_deref().map_or(Value::Missing, Value::Text),
                time,
                as_of,
                table_value(prediction),
                probability.map_or(Value::Missing, Value::Number),
            ];
            writer.write_row(&Vec::from_iter(
                values.into_iter().zip(shown).filter(|(_, shown)| *shown).map(|(value, _)| value),
            ))?;
        }
        writer.finish()?.flush()
    }
}

fn time(microseconds: i64) -> Option<Timestamp> {
    Timestamp::from_microsecond(microseconds).ok()
}

fn split(holdout: Option<&Holdout>, recipe: &Recipe) -> Result<Split> {
    match holdout {
        None if recipe.horizon > 0 => Ok(Split::Latest(HOLDOUT_DEFAULT)),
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
        let (recipe, mut warnings) = grid.recipe(self.catalogue(), request)?;
        let training = Training {
            split: split(request.holdout.as_ref(), &recipe)?,
            ..request.training.clone()
        };
        let scope = &request.scope;
        self.readings.note_query(
            Action::Train,
            &compile::streams(&recipe, &scope.stream),
            options.engine,
            &scope.summary(),
        )?;
        let compiled = Compiled::new(self.catalogue(), &recipe, scope, Timestamp::now(), &[])?;
        let plan = compiled.plan(|grid| TrainOnGrid { grid, training })?;
        let Ran { outcome, provenance, receipt, warnings: of_frames, .. } =
            self.run_with_receipt(&compiled.query, plan, options)?;

        let FittedOnGrid { fit, grid: report } = outcome;
        let held_out = match fit.split {
            Split::From(start) => {
                format!("the periods from {} on", time(start).unwrap_or_default())
            }
            _ => format!("a sample with seed {}", request.training.seed),
        };
        warnings.extend(compiled.clock_warnings(&report).chain(of_frames));
        let (mut model, plots) = Model::new(fit, provenance, Vec::new(), held_out)?;
        model.set_recipe(recipe, report.no_change);
        model.warnings.extend(warnings);
        Ok(Trained { model, plots, receipt })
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
        self.forecast(model, recipe, request, options, true)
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
        let reach =
            recipe.features.values().map(|feature| i64::from(feature.lag)).max().unwrap_or(0)
                + i64::from(recipe.fill);
        let attempt = |first: i64| {
            let scope = Scope {
                from: time(calendar.opening(first.saturating_sub(reach))),
                to: request.at,
                devices: recipe.devices.clone(),
                filters: recipe.filters.clone(),
                timezone: Some(recipe.timezone.clone()),
                ..Scope::of(&request.stream)
            };
            let compiled = Compiled::new(self.catalogue(), recipe, &scope, now, &model.inputs)?;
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
        let input = |input: &priviot_learn::Input| match columns
            .iter()
            .zip(values)
            .find(|(column, _)| column.name == input.name)
            .map(|(column, value)| (&column.kind, *value))
        {
            Some((ColumnKind::Category(levels), level)) => {
                levels.get(level as usize).map_or(Value::Missing, |level| Value::Text(level))
            }
            Some((_, number)) => Value::Number(number),
            None => Value::Missing,
        };
        let prediction = scorer.predict(&Vec::from_iter(model.inputs.iter().map(input)));
        Predicted {
            device: None,
            time: time(grid.calendar.start(period + i64::from(grid.horizon))),
            as_of: time(grid.calendar.opening(period + 1)),
            prediction: json_value(prediction.value),
            probability: prediction.probability,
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
    if predictions.iter().any(|predicted| predicted.prediction.is_null()) {
        warnings.push(Doubt::UnseenLevel.warning("a period has a level, such as an hour or a weekday, that training never saw, and has no prediction"));
    }
    Ok(Predictions {
        target: model.target.clone(),
        provenance: Some(ran.provenance),
        predictions,
        warnings,
    })
}
