//! Models that are applied to the newest readings, once or as those arrive.

use priviot_catalogue::{Label, units};
use priviot_error::{
    Code, Doubt, Result, name_key,
    setting::{FROM, LAST},
};
use priviot_learn::{ColumnKind, Input};
use priviot_model::{Model, Scorer, converted, table_value, unit};
use priviot_readings::{Latest, Query, Reading, Scope, name_some};
use priviot_table::Value;

use crate::{Analytics, PredictRequest, Predicted, Predictions, RunOptions, forecast};

/// A field or a label of a reading, in the input's unit. `labels` are its stream's.
pub fn value_in<'v>(labels: &'v [Label], reading: &'v Reading, input: &Input) -> Value<'v> {
    let time = reading.time.map_or(i64::MIN, |time| time.as_microsecond());
    let key = name_key(&input.name);
    match reading.values.iter().find(|(name, _)| name_key(name) == key) {
        Some((_, serde_json::Value::String(text))) if input.kind == ColumnKind::Time => {
            text.parse().map_or(Value::Missing, Value::Time)
        }
        Some((name, other)) => {
            let own = reading.units.get(name).map(String::as_str);
            unit::conversion(own, input.unit.as_deref())
                .map_or(Value::Missing, |conversion| converted(table_value(other), conversion))
        }
        None if input.kind == ColumnKind::Time => reading.time.map_or(Value::Missing, Value::Time),
        None => {
            let own = labels.iter().filter(|label| {
                label.device == reading.device && name_key(&label.name) == key && label.from <= time
            });
            own.max_by_key(|label| label.from)
                .and_then(|label| label.value.as_deref())
                .map_or(Value::Missing, Value::Text)
        }
    }
}

/// For a model of single rows.
pub fn predict_reading(scorer: &Scorer<'_>, labels: &[Label], reading: &Reading) -> Predicted {
    let inputs = scorer.model.inputs.iter().map(|input| value_in(labels, reading, input));
    Predicted {
        device: Some(reading.device.clone()),
        time: reading.time,
        as_of: reading.time,
        ..scorer.predict(&Vec::from_iter(inputs)).into()
    }
}

impl Analytics<'_> {
    pub fn labels(&self, stream: &str) -> &[Label] {
        self.catalogue().stream(stream).map_or(&[], |(_, stream)| &stream.labels)
    }

    pub(crate) fn predict_latest(
        &mut self,
        model: &Model,
        request: &PredictRequest,
    ) -> Result<Predictions> {
        if request.last > 1 {
            return Err(Code::Usage.error(
                format!("{LAST} counts periods, and this model reads single rows"),
                format!("choose a span of its history with {FROM}"),
            ));
        }
        self.check_inputs(model, &request.stream)?;
        let Latest { readings, mut warnings, .. } =
            self.readings.latest(&Scope { to: request.at, ..Scope::of(&request.stream) })?;
        let scorer = model.scorer();
        let predictions = Vec::from_iter(
            readings
                .iter()
                .map(|aged| predict_reading(&scorer, self.labels(&request.stream), &aged.reading)),
        );
        let failed = Vec::from_iter(
            predictions
                .iter()
                .filter(|one| one.estimate.prediction.is_null())
                .filter_map(|one| one.device.as_deref()),
        );
        if !failed.is_empty() {
            warnings.push(Doubt::Missing.warning(format!(
                "the newest reading of {} misses a value, or has a level that training never saw",
                name_some(failed)
            )));
        }
        Ok(Predictions::new(model, None, predictions, warnings))
    }

    /// Fails unless a stream has all that a model of single rows reads.
    pub fn check_inputs(&self, model: &Model, stream: &str) -> Result<()> {
        let scope = Scope::of(stream);
        let query = Query::new(self.catalogue(), &scope)?;
        let is_own_time =
            |name: &String| model.derived.iter().any(|own| own.time.as_ref() == Some(name));
        let mut fields =
            model.inputs.iter().filter(|input| model.recipe.is_none() && !is_own_time(&input.name));
        fields.try_for_each(|input| {
            query.column(&input.name)?;
            query.units.check_against(
                input,
                units::STREAM_AND_MODEL,
                "train a model on this stream",
            )
        })
    }

    /// Puts a follower, and the models that it will apply, on record in the audit trail.
    pub fn begin_following(&mut self, scope: &Scope, models: &[&Model]) -> Result<()> {
        let recipes = models.iter().flat_map(|model| &model.recipe);
        let others =
            recipes.flat_map(|recipe| forecast::streams(recipe, &scope.stream).split_off(1));
        self.readings.begin_following(scope, &Vec::from_iter(others))
    }

    /// Of the model's first horizon. None if the last period misses a feature.
    pub fn current_forecast(&self, model: &Model, stream: &str) -> Result<Option<Predicted>> {
        let found = match self.forecast_while_following(model, stream) {
            Err(error) if error.code == Code::NoResult => None,
            found => found?,
        };
        let current =
            found.filter(|own| own.warnings.iter().all(|warning| warning.code != Doubt::Stale));
        Ok(current.and_then(|mut own| own.predictions.pop()))
    }

    /// The first horizon of a forecast for a follower, which leaves neither a receipt nor an entry in the audit trail.
    fn forecast_while_following(&self, model: &Model, stream: &str) -> Result<Option<Predictions>> {
        let request = PredictRequest { stream: stream.into(), at: None, last: 1 };
        model
            .recipe
            .as_ref()
            .map(|recipe| self.forecast(model, recipe, &request, &RunOptions::default(), false))
            .transpose()
    }
}
