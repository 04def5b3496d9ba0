//! A model's predictions for a span of a stream's history, beside the real values.

use jiff::Timestamp;
use priviot_catalogue::Action;
use priviot_engine::tasks::{Apply, Examples, History};
use priviot_error::{
    Code, Doubt, Result,
    setting::{DEVICE, FROM, TO, WHERE},
};
use priviot_learn::{Applied, Applying, Column, NO_TIME, Split};
use priviot_model::{Model, Recipe, json_value, value_of};
use priviot_readings::{Query, Scope};

use crate::{
    Analytics, Predicted, Predictions, RunOptions,
    forecast::{self, Compiled},
    run::Ran,
};

/// Of the rows in a scope, those that a training with this split and seed held out.
#[derive(Clone, Default)]
pub struct HeldOut {
    pub split: Split,
    pub seed: u64,
}

fn time(microseconds: i64) -> Option<Timestamp> {
    Timestamp::from_microsecond(microseconds).ok().filter(|_| microseconds != NO_TIME)
}

/// `place` gives each its device and times, from the engine's device and time.
fn rows(
    model: &Model,
    target: &Column,
    found: Applied,
    place: impl Fn(usize, i64, Predicted) -> Predicted,
) -> Vec<Predicted> {
    let figure = |column: &[f64], row: usize| column.get(row).copied().unwrap_or(f64::NAN);
    let one = |(row, time): (usize, &f64)| {
        let scores = Vec::from_iter(found.scores.iter().map(|own| figure(own, row)));
        let actual = model.as_class(value_of(target, figure(&found.targets, row)));
        let predicted = Predicted {
            actual: Some(json_value(actual)),
            is_filtered_out: figure(&found.kept, row) != 1.0,
            ..model.prediction(&scores).into()
        };
        place(figure(&found.devices, row) as usize, *time as i64, predicted)
    };
    let mut all = Vec::from_iter(found.times.iter().enumerate().map(one));
    all.sort_by(|a, b| (&a.device, a.time).cmp(&(&b.device, b.time)));
    all
}

impl Analytics<'_> {
    /// The filters of the model's training apply too, and on that stream so does its choice of devices.
    pub fn predict_history(
        &mut self,
        model: &Model,
        scope: &Scope,
        options: &RunOptions<'_>,
    ) -> Result<Predictions> {
        let scope = self.begin_history(model, scope, options)?;
        let mut all = self.history(model, &scope, &HeldOut::default(), options)?;
        for further in &model.further_horizons {
            all = all.merged(self.history(further, &scope, &HeldOut::default(), options)?);
        }
        all.predictions.retain(|one| !one.is_filtered_out);
        if all.predictions.is_empty() {
            let hint = format!("widen {FROM}, {TO}, {DEVICE} or {WHERE}");
            return Err(Code::NoResult.error("no row matches the query", hint));
        }
        let lacking =
            all.predictions.iter().filter(|one| one.estimate.prediction.is_null()).count();
        all.warnings.extend((lacking > 0).then(|| {
            Doubt::Missing.warning(format!(
                "{lacking} rows miss a value, or have a level that training never saw, and have no prediction"
            ))
        }));
        Ok(all)
    }

    /// Puts it in the audit trail, and gives the scope with the model's own conditions.
    pub(crate) fn begin_history(
        &mut self,
        model: &Model,
        scope: &Scope,
        options: &RunOptions<'_>,
    ) -> Result<Scope> {
        let mut scope = scope.clone();
        let trained_on = model.trained_on();
        scope.filters.extend(trained_on.filters);
        if scope.devices.is_empty() && trained_on.stream.as_ref() == Some(&scope.stream) {
            scope.devices = trained_on.devices;
        }
        scope.timezone = trained_on.timezone.or(scope.timezone);
        self.note_history(model, &scope, options)?;
        Ok(scope)
    }

    pub(crate) fn note_history(
        &mut self,
        model: &Model,
        scope: &Scope,
        options: &RunOptions<'_>,
    ) -> Result<()> {
        let streams = match &model.recipe {
            Some(recipe) => forecast::streams(recipe, &scope.stream),
            None => vec![scope.stream.as_str()],
        };
        let detail = format!("{}, with its real values, of {}", model.target, scope.summary());
        self.readings.note_query(Action::Predict, &streams, options.engine, &detail)
    }

    /// For the model's first horizon, with the rows that a filter leaves out.
    pub(crate) fn history(
        &self,
        model: &Model,
        scope: &Scope,
        HeldOut { split, seed }: &HeldOut,
        options: &RunOptions<'_>,
    ) -> Result<Predictions> {
        let applying = Applying {
            inputs: model.features(),
            terms: model.terms.clone(),
            parameters: model.parameters()?.clone(),
            split: split.clone(),
            seed: *seed,
        };
        let derived = [&model.derived[..], &scope.derived].concat();
        let scope = Scope { derived, ..scope.clone() };
        match &model.recipe {
            Some(recipe) => self.history_of_periods(model, recipe, applying, scope, options),
            None => self.history_of_rows(model, applying, &scope, options),
        }
    }

    fn history_of_rows(
        &self,
        model: &Model,
        applying: Applying,
        scope: &Scope,
        options: &RunOptions<'_>,
    ) -> Result<Predictions> {
        self.check_inputs(model, &scope.stream)?;
        let query = Query::new(self.catalogue(), scope)?;
        // A stream need not have the target.
        let target = query
            .column(&model.target)
            .cloned()
            .unwrap_or(Column::new(&model.target, priviot_learn::ColumnKind::Number));
        let target = Column { unit: model.target_unit.clone(), ..target };
        let columns = [vec![target.clone()], applying.inputs.clone()].concat();
        let task = Apply { model: applying, examples: Examples::Rows(columns.len()) };
        let Ran { outcome: History { history, .. }, provenance, warnings, .. } =
            self.run_with_receipt(&query, query.plan(task, columns.iter().collect())?, options)?;
        let place = |device: usize, at, predicted| Predicted {
            device: query.devices.get(device).map(|name| (*name).into()),
            time: time(at),
            as_of: time(at),
            ..predicted
        };
        let predictions = rows(model, &target, history.map(|packed| packed.0), place);
        Ok(Predictions::new(model, Some(provenance), predictions, warnings))
    }

    fn history_of_periods(
        &self,
        model: &Model,
        recipe: &Recipe,
        applying: Applying,
        mut scope: Scope,
        options: &RunOptions<'_>,
    ) -> Result<Predictions> {
        let calendar = forecast::calendar(recipe)?;
        let from = scope.from;
        let horizon = i64::from(recipe.horizon);
        let first =
            |from: Timestamp| calendar.period(from.as_microsecond()) - horizon - recipe.reach();
        scope.from = from.and_then(|from| time(calendar.opening(first(from))));
        let now = scope.to.unwrap_or(Timestamp::MAX).min(Timestamp::now());
        let compiled = Compiled::of_model(self.catalogue(), model, recipe, &scope, now)?;
        let plan = compiled
            .plan(|grid| Apply { model: applying, examples: Examples::Periods(grid.into()) })?;
        let Ran { outcome: History { history, grid: report }, provenance, mut warnings, .. } =
            self.run_with_receipt(&compiled.query, plan, options)?;
        warnings.extend(compiled.clock_warnings(&report));
        let place = |_, at, predicted| Predicted {
            time: time(calendar.start(calendar.period(at) + horizon)),
            as_of: time(calendar.opening(calendar.period(at) + 1)),
            ..predicted
        };
        let target = &compiled.grid.columns(&compiled.columns)[0];
        let mut predictions = rows(model, target, history.map(|packed| packed.0), place);
        predictions.retain(|one| one.time >= from);
        Ok(Predictions::new(model, Some(provenance), predictions, warnings))
    }
}
