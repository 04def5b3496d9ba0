//! Predictions from a stream, as they are shown.

use std::io::{self, Write};

use jiff::Timestamp;
use priviot_error::Warning;
use priviot_learn::Class;
use priviot_model::{Model, Prediction, Provenance, json_value, table_value};
use priviot_table::{Format, Value, ValueType, Writer};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Predictions {
    pub target: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classes: Option<Vec<Class>>,
    #[serde(flatten)]
    pub provenance: Option<Provenance>,
    /// Oldest first, for each device.
    pub predictions: Vec<Predicted>,
    pub warnings: Vec<Warning>,
    /// The names of [`Estimate::figures`], and the type of a prediction.
    #[serde(skip)]
    layout: (Vec<String>, ValueType),
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Predicted {
    /// For a model of single rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// Of the period, or the reading, that is predicted.
    pub time: Option<Timestamp>,
    /// No later reading went into it.
    pub as_of: Option<Timestamp>,
    /// The real value, in a stream's history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual: Option<serde_json::Value>,
    #[serde(flatten)]
    pub estimate: Estimate,
    /// A filter leaves the row out, so only its time is known.
    #[serde(skip)]
    pub is_filtered_out: bool,
}

/// What a model says of one row.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Estimate {
    pub prediction: serde_json::Value,
    pub probability: Option<f64>,
    /// Of each class, if there are more than two.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probabilities: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lower: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upper: Option<f64>,
}

impl From<Prediction<'_>> for Estimate {
    fn from(Prediction { value, probability, probabilities, interval }: Prediction<'_>) -> Self {
        let (lower, upper) = interval.map(Into::into).unzip();
        Self { prediction: json_value(value), probability, probabilities, lower, upper }
    }
}

impl Estimate {
    fn figures(&self) -> impl Iterator<Item = f64> {
        let of_classes = self.probability.into_iter().chain(self.probabilities.iter().copied());
        of_classes.chain(self.lower).chain(self.upper)
    }
}

impl From<Prediction<'_>> for Predicted {
    fn from(prediction: Prediction<'_>) -> Self {
        Self { estimate: prediction.into(), ..Self::default() }
    }
}

impl Predicted {
    /// What a classifier gave the class that came true. One that it does not know has nothing.
    pub fn chance_of_actual(&self, classes: &[Class]) -> Option<f64> {
        let actual = self.actual.as_ref().filter(|actual| !actual.is_null())?;
        let positive = self.estimate.probability?;
        Some(match priviot_model::class_index(classes, table_value(actual)) {
            None => 0.0,
            Some(class) if classes.len() == 2 => [1.0 - positive, positive][class],
            Some(class) => *self.estimate.probabilities.get(class)?,
        })
    }

    /// Of a regression.
    pub fn residual(&self) -> Option<f64> {
        let actual = self.actual.as_ref()?;
        Some(
            actual.as_f64().or(actual.as_bool().map(f64::from))?
                - self.estimate.prediction.as_f64()?,
        )
    }
}

impl Predictions {
    pub(crate) fn new(
        model: &Model,
        provenance: Option<Provenance>,
        predictions: Vec<Predicted>,
        warnings: Vec<Warning>,
    ) -> Self {
        Self {
            target: model.target.clone(),
            classes: model.classes.clone(),
            provenance,
            predictions,
            warnings,
            layout: (model.figure_names(), model.prediction_type()),
        }
    }

    /// With those for a further horizon.
    pub(crate) fn merged(mut self, further: Self) -> Self {
        self.predictions.extend(further.predictions);
        self.predictions.sort_by_key(|one| (one.as_of, one.time));
        crate::add_new_warnings(&mut self.warnings, further.warnings);
        self
    }

    pub fn write(&self, out: impl Write, format: Format, escape_formulas: bool) -> io::Result<()> {
        type Cell = for<'p> fn(&'p Predicted) -> Value<'p>;
        fn time(time: Option<Timestamp>) -> Value<'static> {
            time.map_or(Value::Missing, Value::Time)
        }
        let (figure_names, predicted) = &self.layout;
        let has = |part: fn(&Predicted) -> bool| self.predictions.iter().any(part);
        let by_device = has(|one| one.device.is_some());
        let all: [(&str, ValueType, bool, Cell); 5] = [
            ("device", ValueType::Text, by_device, |one| {
                one.device.as_deref().map_or(Value::Missing, Value::Text)
            }),
            ("time", ValueType::Microseconds, true, |one| time(one.time)),
            ("as_of", ValueType::Microseconds, !by_device, |one| time(one.as_of)),
            ("actual", *predicted, has(|one| one.actual.is_some()), |one| {
                one.actual.as_ref().map_or(Value::Missing, table_value)
            }),
            ("prediction", *predicted, true, |one| table_value(&one.estimate.prediction)),
        ];
        let shown = Vec::from_iter(all.into_iter().filter(|(_, _, is_shown, _)| *is_shown));
        let names = shown.iter().map(|(name, ..)| (*name).to_owned()).chain(figure_names.clone());
        let names = Vec::from_iter(names);
        let types = shown.iter().map(|(_, own, ..)| *own);
        let mut writer = Writer::new(out, format, &names, escape_formulas)?
            .with_types(types.chain(figure_names.iter().map(|_| ValueType::Number)));
        for one in &self.predictions {
            let cells = shown.iter().map(|(.., cell)| cell(one));
            let mut row = Vec::from_iter(cells.chain(one.estimate.figures().map(Value::Number)));
            row.resize(names.len(), Value::Missing);
            writer.write_row(&row)?;
        }
        writer.finish()?.flush()
    }
}
