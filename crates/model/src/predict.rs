//! Applies a model to a file.

use std::path::Path;

use priviot_error::{Code, Error, Result, Warning, name_key};
use priviot_learn::{Class, ColumnKind};
use priviot_table::{Options, Table, Value};

use crate::Model;

pub struct Predictor<'a> {
    model: &'a Model,
    pub table: Table,
    /// For each of the model's inputs, its column in the table.
    columns: Vec<usize>,
    /// For each term, its column, and its coefficient if the model is linear.
    terms: Vec<(usize, f64)>,
}

#[derive(Clone, Copy)]
pub struct Prediction<'a> {
    /// Missing if the row lacks an input, or has a level that training never saw.
    pub value: Value<'a>,
    /// Of a classifier's positive class.
    pub probability: Option<f64>,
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

impl<'a> Predictor<'a> {
    pub fn open(model: &'a Model, path: &Path, mut options: Options) -> Result<Self> {
        let class = |kind: &ColumnKind| match kind {
            ColumnKind::Number => priviot_table::Class::Number,
            ColumnKind::Bool => priviot_table::Class::Bool,
            ColumnKind::Time => priviot_table::Class::Time,
            ColumnKind::Category(_) | ColumnKind::Text => priviot_table::Class::Label,
        };
        options.expected =
            model.inputs.iter().map(|input| (input.name.clone(), class(&input.kind))).collect();
        let table = Table::open(path, &options)?;
        let column = |name: &str| {
            table
                .columns()
                .iter()
                .position(|column| name_key(&column.name) == name_key(name))
                .ok_or_else(|| {
                    let unknown = Error::unknown_name(
                        "column",
                        name,
                        table.columns().iter().map(|column| column.name.as_str()),
                    );
                    let cause = format!(
                        "the model needs a column {name:?}, which {} lacks",
                        path.display()
                    );
                    Code::NotFound
                        .error(cause, format!("rename one, or pass --names; {}", unknown.hint))
                })
        };
        let columns =
            model.inputs.iter().map(|input| column(&input.name)).collect::<Result<_>>()?;
        let coefficient = |name| model.coefficients.get(&name).copied().unwrap_or_default();
        let terms = model
            .terms
            .iter()
            .map(|term| Ok((column(&term.field)?, coefficient(term.name()))))
            .collect::<Result<_>>()?;
        Ok(Self { model, table, columns, terms })
    }

    /// Shows each row with its prediction, and returns warnings of the rows that have none.
    pub fn run(
        &self,
        mut visit: impl FnMut(&[Value<'_>], Prediction<'_>) -> Result<()>,
    ) -> Result<Vec<Warning>> {
        let (mut missing, mut unseen, mut example) = (0, 0, None);
        self.table.for_each_row(|row| {
            let stranger =
                self.model.inputs.iter().zip(&self.columns).find_map(|(input, &column)| {
                    match (&input.kind, row[column]) {
                        (ColumnKind::Category(levels), Value::Text(level))
                            if !levels.iter().any(|known| known == level) =>
                        {
                            Some((input, level))
                        }
                        _ => None,
                    }
                });
            let score = self.score(row).filter(|_| stranger.is_none());
            if let Some((input, level)) = stranger {
                unseen += 1;
                example.get_or_insert_with(|| format!("{}={level}", input.name));
            } else if score.is_none() {
                missing += 1;
            }
            visit(
                row,
                score.map_or(Prediction { value: Value::Missing, probability: None }, |score| {
                    self.prediction(score)
                }),
            )
        })?;
        let missing = (missing > 0).then(|| {
            Warning::new(
                "missing",
                format!("{missing} rows miss a value that the model needs, and have no prediction"),
            )
        });
        let unseen = example.map(|example| {
            Warning::new("unseen_level", format!("{unseen} rows have a level that training never saw, such as {example:?}, and have no prediction"))
        });
        Ok(missing.into_iter().chain(unseen).collect())
    }

    fn score(&self, row: &[Value<'_>]) -> Option<f64> {
        let value =
            |(term, &(column, _)): (&priviot_learn::Term, _)| match (&term.level, row[column]) {
                (Some(level), Value::Text(text)) => Some(f64::from(level == text)),
                (_, value) => number(value),
            };
        let mut values: Vec<f64> =
            self.model.terms.iter().zip(&self.terms).map(value).collect::<Option<_>>()?;
        let score = if let Some(network) = &self.model.network {
            for (value, (mean, deviation)) in
                values.iter_mut().zip(network.means.iter().zip(&network.deviations))
            {
                *value = (*value - mean) / deviation;
            }
            let activation = |(weights, bias): (&Vec<f64>, &f64)| {
                (bias + weights.iter().zip(&values).map(|(w, x)| w * x).sum::<f64>()).max(0.0)
            };
            let activations =
                network.hidden_weights.iter().zip(&network.hidden_biases).map(activation);
            network.output_bias
                + activations.zip(&network.output_weights).map(|(x, w)| x * w).sum::<f64>()
        } else {
            self.model.intercept?
                + values.iter().zip(&self.terms).map(|(x, (_, w))| x * w).sum::<f64>()
        };
        score.is_finite().then_some(score)
    }

    fn prediction(&self, score: f64) -> Prediction<'a> {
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

    /// Writes the file's rows with `prediction`, and a classifier's `probability`, after them.
    pub fn write(
        &self,
        out: impl std::io::Write,
        format: priviot_table::Format,
        escape_formulas: bool,
    ) -> Result<Vec<Warning>> {
        let mut names: Vec<_> =
            self.table.columns().iter().map(|column| column.name.clone()).collect();
        let classifies = self.model.classes.is_some();
        for name in ["prediction"].into_iter().chain(classifies.then_some("probability")) {
            names.push(priviot_error::unused_name(name, &names));
        }
        let mut writer = priviot_table::Writer::new(out, format, &names, escape_formulas)
            .map_err(Error::output)?;
        let warnings = self.run(|row, Prediction { value, probability }| {
            let added = [value, probability.map_or(Value::Missing, Value::Number)];
            writer
                .write_row(&[row, &added[..names.len() - row.len()]].concat())
                .map_err(Error::output)
        })?;
        writer.finish().and_then(|mut out| out.flush()).map_err(Error::output)?;
        Ok(warnings)
    }
}
