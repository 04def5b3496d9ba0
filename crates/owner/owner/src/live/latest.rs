//! Each device's newest authentic reading.

use jiff::{SignedDuration, Timestamp};
use priviot_engine::Row;
use priviot_error::{Code, Doubt, Result, Warning, name_key, setting::LAST};
use priviot_frame::Layout;
use priviot_learn::ColumnKind;
use priviot_model::{Frames, Model, converted, json_value, table_value, unit};
use priviot_table::Value;
use serde::Serialize;

use super::{Reading, Recency};
use crate::{
    Engine, Owner, PredictRequest, Predicted, Predictions, Scope, catalogue::Action,
    completeness::name_some, query::Query,
};

#[derive(Debug, Serialize)]
pub struct Latest {
    pub stream: String,
    pub readings: Vec<Aged>,
    pub frames: Frames,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize)]
pub struct Aged {
    #[serde(flatten)]
    pub reading: Reading,
    /// Since its time, or since its arrival where its clock is wrong.
    pub age_seconds: Option<f64>,
}

fn has_wrong_clock(reading: &Reading) -> bool {
    let year = SignedDuration::from_hours(365 * 24);
    reading.time.is_some_and(|time| {
        time.as_microsecond() >= super::future()
            || reading.arrived.is_some() && time.as_duration() < year
    })
}

impl Owner {
    pub fn latest(&mut self, scope: &Scope) -> Result<Latest> {
        self.note_query(
            Action::Export,
            &[&scope.stream],
            Engine::Local,
            &(scope.summary() + ", the latest"),
        )?;
        self.latest_while_following(scope)
    }

    /// Leaves no entry in the audit trail.
    pub fn latest_while_following(&self, scope: &Scope) -> Result<Latest> {
        let mut query = Query::new(self.catalogue(), scope)?;
        if scope.to.is_none() && scope.filters.is_empty() {
            let checkpoints = self.checkpoints();
            for part in &mut query.parts {
                part.resume = checkpoints.before_newest(part.sender.id);
            }
        }
        // Only the winner of each device is worth decoding, so the others are kept as bytes.
        let mut newest: Vec<Option<(Recency, Row<'_>, Vec<u8>)>> = vec![None; query.devices.len()];
        let future = super::future();
        let (frames, mut warnings) = self.read_rows(&query, &|_| {}, &mut |_, row| {
            let best = &mut newest[row.device as usize];
            let recency = Recency::of(&query, row, future);
            if best.as_ref().is_none_or(|(known, ..)| recency >= *known) {
                *best = Some((recency, Row { bytes: &[], ..*row }, row.bytes.to_vec()));
            }
            Ok(())
        })?;
        let layouts = Vec::from_iter(query.schemas.iter().map(|schema| Layout::new(schema).ok()));
        let aged = |(_, row, bytes): (_, Row<'_>, Vec<u8>)| {
            let reading = Reading::new(
                &query,
                layouts[row.layout as usize].as_ref()?,
                &Row { bytes: &bytes, ..row },
            );
            let since = if has_wrong_clock(&reading) { reading.arrived } else { reading.time };
            Some(Aged {
                age_seconds: since.map(|time| {
                    Timestamp::now().duration_since(time).as_millis().max(0) as f64 / 1e3
                }),
                reading,
            })
        };
        let readings = Vec::from_iter(newest.into_iter().flatten().filter_map(aged));
        let wrong = Vec::from_iter(
            readings
                .iter()
                .filter(|aged| has_wrong_clock(&aged.reading))
                .map(|aged| aged.reading.device.as_str()),
        );
        if !wrong.is_empty() {
            warnings.push(Doubt::WrongClock.warning(format!(
                "the clock of {} is in 1970 or in the future, so its age counts from its arrival",
                name_some(wrong)
            )));
        }
        Ok(Latest { stream: scope.stream.clone(), readings, frames, warnings })
    }

    pub(crate) fn predict_latest(
        &mut self,
        model: &Model,
        request: &PredictRequest,
    ) -> Result<Predictions> {
        if request.last > 1 {
            return Err(Code::Usage.error(
                format!("{LAST} counts periods, and this model reads single rows"),
                "apply it to a file from `priviot export`",
            ));
        }
        self.check_inputs(model, &request.stream)?;
        let Latest { readings, mut warnings, .. } =
            self.latest(&Scope { to: request.at, ..Scope::of(&request.stream) })?;
        let predictions = Vec::from_iter(
            readings.iter().map(|aged| self.predict_reading(model, &request.stream, &aged.reading)),
        );
        let failed = Vec::from_iter(
            predictions
                .iter()
                .filter(|one| one.prediction.is_null())
                .filter_map(|one| one.device.as_deref()),
        );
        if !failed.is_empty() {
            warnings.push(Doubt::Missing.warning(format!(
                "the newest reading of {} misses a value, or has a level that training never saw",
                name_some(failed)
            )));
        }
        Ok(Predictions { target: model.target.clone(), provenance: None, predictions, warnings })
    }

    /// Fails unless a stream has all that a model of single rows reads.
    pub fn check_inputs(&self, model: &Model, stream: &str) -> Result<()> {
        let scope = Scope::of(stream);
        let query = Query::new(self.catalogue(), &scope)?;
        model.inputs.iter().filter(|_| model.recipe.is_none()).try_for_each(|input| {
            query.column(&input.name)?;
            query.units.check_against(
                input,
                crate::units::STREAM_AND_MODEL,
                "train a model on this stream",
            )
        })
    }

    /// For a model of single rows.
    pub fn predict_reading(&self, model: &Model, stream: &str, reading: &Reading) -> Predicted {
        let time = reading.time.map_or(i64::MIN, |time| time.as_microsecond());
        let labels = self.catalogue().stream(stream).map_or(&[][..], |(_, stream)| &stream.labels);
        let input = |input: &priviot_learn::Input| {
            let key = name_key(&input.name);
            match reading.values.iter().find(|(name, _)| name_key(name) == key) {
                Some((_, serde_json::Value::String(text))) if input.kind == ColumnKind::Time => {
                    text.parse().map_or(Value::Missing, Value::Time)
                }
                Some((name, other)) => {
                    let own = reading.units.get(name).map(String::as_str);
                    unit::conversion(own, input.unit.as_deref())
                        .map_or(Value::Missing, |conversion| {
                            converted(table_value(other), conversion)
                        })
                }
                None if input.kind == ColumnKind::Time => {
                    reading.time.map_or(Value::Missing, Value::Time)
                }
                None => {
                    let own = labels.iter().filter(|label| {
                        label.device == reading.device
                            && name_key(&label.name) == key
                            && label.from <= time
                    });
                    own.max_by_key(|label| label.from)
                        .and_then(|label| label.value.as_deref())
                        .map_or(Value::Missing, Value::Text)
                }
            }
        };
        let prediction = model.scorer().predict(&Vec::from_iter(model.inputs.iter().map(input)));
        Predicted {
            device: Some(reading.device.clone()),
            time: reading.time,
            as_of: reading.time,
            prediction: json_value(prediction.value),
            probability: prediction.probability,
        }
    }
}
