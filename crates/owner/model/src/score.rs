//! Applies a model to one row.

use priviot_learn::{Class, ColumnKind, Conversion, Parameters, Term};
use priviot_table::Value;
use serde_json::json;

use crate::Model;

#[derive(Clone, Copy)]
pub struct Prediction<'a> {
    /// Missing if the row lacks an input, or has a level that training never saw.
    pub value: Value<'a>,
    /// Of a classifier's positive class.
    pub probability: Option<f64>,
}

pub struct Scorer<'a> {
    model: &'a Model,
    parameters: Option<Parameters>,
    /// Of each term, among the inputs.
    places: Vec<Option<usize>>,
}

pub fn json_value(value: Value<'_>) -> serde_json::Value {
    match value {
        Value::Integer(whole) => json!(whole),
        Value::Number(number) => json!(number),
        Value::Bool(truth) => json!(truth),
        Value::Text(text) => json!(text),
        Value::Time(time) => json!(time),
        Value::Missing => json!(null),
    }
}

/// The reverse of [`json_value`], except that a time stays text.
pub fn table_value(value: &serde_json::Value) -> Value<'_> {
    let number = value.as_i64().map(Value::Integer).or(value.as_f64().map(Value::Number));
    number
        .or(value.as_bool().map(Value::Bool))
        .or(value.as_str().map(Value::Text))
        .unwrap_or(Value::Missing)
}

/// What is no number, or needs no conversion, stays as it is.
pub fn converted(value: Value<'_>, conversion: Conversion) -> Value<'_> {
    match value {
        _ if conversion == Conversion::NONE => value,
        Value::Integer(whole) => Value::Number(conversion.apply(whole as f64)),
        Value::Number(number) => Value::Number(conversion.apply(number)),
        other => other,
    }
}

fn number(value: Value<'_>) -> Option<f64> {
    match value {
        Value::Integer(whole) => Some(whole as f64),
        Value::Number(number) => Some(number),
        Value::Bool(truth) => Some(truth.into()),
        Value::Time(time) => Some(time.as_duration().as_secs_f64()),
        Value::Missing | Value::Text(_) => None,
    }
}

impl Model {
    pub fn scorer(&self) -> Scorer<'_> {
        let place = |term: &Term| self.inputs.iter().position(|input| input.name == term.field);
        let places = self.terms.iter().map(place).collect();
        Scorer { model: self, parameters: self.parameters(), places }
    }

    /// The name and level of the first input whose level training never saw.
    pub fn unseen_level<'v>(&self, inputs: &[Value<'v>]) -> Option<(&str, &'v str)> {
        self.inputs.iter().zip(inputs).find_map(|(input, value)| match (&input.kind, *value) {
            (ColumnKind::Category(levels), Value::Text(level))
                if !levels.iter().any(|known| known == level) =>
            {
                Some((input.name.as_str(), level))
            }
            _ => None,
        })
    }
}

impl<'a> Scorer<'a> {
    /// `inputs` are in the order of the model's.
    pub fn predict(&self, inputs: &[Value<'_>]) -> Prediction<'a> {
        let Some(score) = self.score(inputs).filter(|_| self.model.unseen_level(inputs).is_none())
        else {
            return Prediction { value: Value::Missing, probability: None };
        };
        let Some(classes) = &self.model.classes else {
            return Prediction { value: Value::Number(score), probability: None };
        };
        let value = match &classes[usize::from(score > 0.0)] {
            Class::Bool(truth) => Value::Bool(*truth),
            Class::Number(number) if *number as i64 as f64 == *number => {
                Value::Integer(*number as i64)
            }
            Class::Number(number) => Value::Number(*number),
            Class::Level(level) => Value::Text(level),
        };
        Prediction { value, probability: Some(1.0 / (1.0 + (-score).exp())) }
    }

    fn score(&self, inputs: &[Value<'_>]) -> Option<f64> {
        let value =
            |(term, place): (&Term, &Option<usize>)| match (&term.level, *inputs.get((*place)?)?) {
                (Some(level), Value::Text(text)) => Some(f64::from(level == text)),
                (_, value) => number(value),
            };
        let values: Vec<f64> =
            self.model.terms.iter().zip(&self.places).map(value).collect::<Option<_>>()?;
        let score = self.parameters.as_ref()?.formula().score(&values);
        score.is_finite().then_some(score)
    }
}
