//! Applies a model to one row.

use priviot_learn::{Class, ColumnKind, Conversion, Input, Parameters, Term};
use priviot_table::{Value, ValueType};
use serde_json::json;

use crate::{Derived, Model};

pub struct Prediction<'a> {
    /// Missing if the row lacks an input, or has a level that training never saw. Trees take both.
    pub value: Value<'a>,
    /// Of the positive one of two classes, or else of the predicted class.
    pub probability: Option<f64>,
    /// Of each class, if there are more than two.
    pub probabilities: Vec<f64>,
    pub interval: Option<[f64; 2]>,
}

pub struct Scorer<'a> {
    pub model: &'a Model,
    parameters: Option<&'a Parameters>,
    derived: Vec<&'a Derived>,
    /// Of each term, among the inputs and then the derived features.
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

pub(crate) fn number(value: Value<'_>) -> Option<f64> {
    match value {
        Value::Integer(whole) => Some(whole as f64),
        Value::Number(number) => Some(number),
        Value::Bool(truth) => Some(truth.into()),
        Value::Time(time) => Some(time.as_duration().as_secs_f64()),
        Value::Missing | Value::Text(_) => None,
    }
}

pub(crate) fn probability(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

fn class_value(class: &Class) -> Value<'_> {
    match class {
        Class::Bool(truth) => Value::Bool(*truth),
        Class::Number(number) if *number as i64 as f64 == *number => Value::Integer(*number as i64),
        Class::Number(number) => Value::Number(*number),
        Class::Level(level) => Value::Text(level),
    }
}

/// Which of the classes a value is.
pub fn class_index(classes: &[Class], value: Value<'_>) -> Option<usize> {
    classes.iter().map(class_value).position(|class| match (class, value) {
        (Value::Text(own), Value::Text(other)) => own == other,
        // One of the two may have been an `f32`.
        _ => number(class).zip(number(value)).is_some_and(|(own, other)| {
            own == other || own.fract() != 0.0 && own as f32 == other as f32
        }),
    })
}

impl Prediction<'_> {
    const NONE: Self = Self {
        value: Value::Missing,
        probability: None,
        probabilities: Vec::new(),
        interval: None,
    };

    /// Those of [`Model::figure_names`], or none.
    pub(crate) fn figures(&self) -> impl Iterator<Item = f64> {
        let of_classes = self.probability.into_iter().chain(self.probabilities.iter().copied());
        of_classes.chain(self.interval.into_iter().flatten())
    }
}

impl Model {
    pub fn scorer(&self) -> Scorer<'_> {
        let derived = Vec::from_iter(self.derived_features());
        let columns = || self.inputs.iter().chain(derived.iter().map(|own| &own.column));
        let place = |term: &Term| columns().position(|column| column.name == term.field);
        let places = self.terms.iter().map(place).collect();
        Scorer { model: self, parameters: self.parameters().ok(), derived, places }
    }

    /// Of the columns that follow a prediction.
    pub fn figure_names(&self) -> Vec<String> {
        let of_each = |classes: &Vec<Class>| {
            let each = classes
                .iter()
                .filter(|_| classes.len() > 2)
                .map(|own| format!("probability_{own}"));
            ["probability".into()].into_iter().chain(each).collect()
        };
        let has_interval = self.horizons().any(|own| own.interval.is_some());
        let bounds = ["lower", "upper"].into_iter().filter(|_| has_interval).map(String::from);
        self.classes.as_ref().map_or_else(|| bounds.collect(), of_each)
    }

    pub fn prediction_type(&self) -> ValueType {
        match self.classes.as_deref() {
            Some([Class::Bool(_), ..]) => ValueType::Bool,
            Some([Class::Level(_), ..]) => ValueType::Text,
            _ => ValueType::Number,
        }
    }

    /// A value of the target, spelled as a prediction of it would be.
    pub fn as_class<'v>(&'v self, value: Value<'v>) -> Value<'v> {
        let classes = self.classes.as_deref().unwrap_or_default();
        class_index(classes, value).map_or(value, |class| class_value(&classes[class]))
    }

    /// From a row's score of each output.
    pub fn prediction(&self, scores: &[f64]) -> Prediction<'_> {
        match (self.classes.as_deref(), scores) {
            _ if !scores.iter().all(|score| score.is_finite()) => Prediction::NONE,
            (None, &[score]) => Prediction {
                value: Value::Number(score),
                interval: self.interval.map(|own| [score - own.half_width, score + own.half_width]),
                ..Prediction::NONE
            },
            (Some([negative, positive]), &[score]) => {
                let is_positive =
                    self.threshold.map_or(score > 0.0, |own| probability(score) > own);
                let value = class_value(if is_positive { positive } else { negative });
                Prediction { value, probability: Some(probability(score)), ..Prediction::NONE }
            }
            (Some(classes), _) if classes.len() == scores.len() => {
                let highest = scores.iter().copied().fold(f64::MIN, f64::max);
                let total: f64 = scores.iter().map(|score| (score - highest).exp()).sum();
                let likeliest = scores.iter().position(|score| *score == highest);
                Prediction {
                    value: likeliest.map_or(Value::Missing, |class| class_value(&classes[class])),
                    probability: Some(1.0 / total),
                    probabilities: scores
                        .iter()
                        .map(|score| (score - highest).exp() / total)
                        .collect(),
                    interval: None,
                }
            }
            _ => Prediction::NONE,
        }
    }

    /// The name and level of the first input whose level training never saw, unless it takes those.
    pub fn unseen_level<'v>(&self, inputs: &[Value<'v>]) -> Option<(&str, &'v str)> {
        self.inputs.iter().zip(inputs).find_map(|(input, value)| match (&input.kind, *value) {
            (ColumnKind::Category(levels), Value::Text(level))
                if self.forest.is_none() && !levels.iter().any(|known| known == level) =>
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
        let scores = self.scores(inputs).filter(|_| self.model.unseen_level(inputs).is_none());
        scores.map_or(Prediction::NONE, |scores| self.model.prediction(scores.as_flattened()))
    }

    fn scores(&self, inputs: &[Value<'_>]) -> Option<Vec<[f64; 1]>> {
        let parameters = self.parameters?;
        let field = |wanted: &Input| {
            let mut named = self.model.inputs.iter().zip(inputs);
            named
                .find(|(input, _)| input.name == wanted.name)
                .map_or(Value::Missing, |(_, own)| *own)
        };
        let derived = self.derived.iter().map(|own| own.of(field));
        let values = Vec::from_iter(inputs.iter().copied().chain(derived));
        let figure = |(term, place): (&Term, &Option<usize>)| {
            let found = match (&term.level, *values.get((*place)?)?) {
                (Some(level), Value::Text(text)) => Some(f64::from(level == text)),
                (Some(_), _) => parameters.takes_gaps().then_some(0.0),
                (None, value) => number(value).or(parameters.takes_gaps().then_some(f64::NAN)),
            };
            Some([found?])
        };
        let terms = self.model.terms.iter().zip(&self.places).map(figure);
        Some(parameters.scores(&terms.collect::<Option<Vec<_>>>()?))
    }
}
