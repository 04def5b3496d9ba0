//! Applies a model to a file.

use std::path::Path;

use priviot_error::{
    Code, Doubt, Error, Result, Warning, name_key,
    setting::{NAMES, STREAM, UNIT},
};
use priviot_learn::{ColumnKind, Conversion, Input};
use priviot_table::{Options, Table, Value, ValueType};

use crate::{Model, Prediction, converted, unit};

pub struct Predictor<'a> {
    model: &'a Model,
    table: Table,
    /// For each of the model's inputs, its column in the table, and the way into the model's unit.
    columns: Vec<(usize, Conversion)>,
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
                    let hint = match model.recipe {
                        Some(_) => {
                            format!(
                                "this model reads a grid of time; apply it with {}",
                                STREAM.to("NAME")
                            )
                        }
                        None => format!("rename one, or pass {NAMES}; {}", unknown.hint),
                    };
                    Code::NotFound.error(cause, hint)
                })
        };
        let locate = |input: &Input| {
            let place = column(&input.name)?;
            let units = [table.columns()[place].unit.as_deref(), input.unit.as_deref()];
            let conversion = unit::conversion(units[0], units[1]).ok_or_else(|| {
                let hint = format!(
                    "convert the column; or, if it has the model's unit, say so with {}",
                    UNIT.to("COL=UNIT")
                );
                unit::conflict(&input.name, units, ["in the file", "in the model"], &hint)
            })?;
            Ok((place, conversion))
        };
        let columns = model.inputs.iter().map(locate).collect::<Result<_>>()?;
        Ok(Self { model, table, columns })
    }

    /// Shows each row with its prediction, and returns the warnings of the file and its rows.
    pub fn run(
        &self,
        mut visit: impl FnMut(&[Value<'_>], Prediction<'_>) -> Result<()>,
    ) -> Result<Vec<Warning>> {
        let mut missing = 0;
        let mut unseen = 0;
        let mut example = None;
        let scorer = self.model.scorer();
        self.table.for_each_row(|row| {
            let inputs = Vec::from_iter(
                self.columns.iter().map(|&(column, conversion)| converted(row[column], conversion)),
            );
            let prediction = scorer.predict(&inputs);
            if let Some((input, level)) = self.model.unseen_level(&inputs) {
                unseen += 1;
                example.get_or_insert_with(|| format!("{input}={level}"));
            } else if matches!(prediction.value, Value::Missing) {
                missing += 1;
            }
            visit(row, prediction)
        })?;
        let missing = (missing > 0).then(|| {
            Doubt::Missing.warning(format!(
                "{missing} rows miss a value that the model needs, and have no prediction"
            ))
        });
        let unseen = example.map(|example| {
            Doubt::UnseenLevel.warning(format!("{unseen} rows have a level that training never saw, such as {example:?}, and have no prediction"))
        });
        Ok(self.table.warnings().iter().cloned().chain(missing).chain(unseen).collect())
    }

    /// Writes the file's rows with `prediction` and its figures after them.
    pub fn write(
        &self,
        out: impl std::io::Write,
        format: priviot_table::Format,
        escape_formulas: bool,
    ) -> Result<Vec<Warning>> {
        let mut names: Vec<_> =
            self.table.columns().iter().map(|column| column.name.clone()).collect();
        let figures = self.model.figure_names();
        for name in ["prediction"].into_iter().chain(figures.iter().map(String::as_str)) {
            names.push(priviot_error::unused_name(name, &names));
        }
        let added = [self.model.prediction_type()]
            .into_iter()
            .chain(figures.iter().map(|_| ValueType::Number));
        let types = self.table.columns().iter().map(|column| (&column.kind).into());
        let mut writer = priviot_table::Writer::new(out, format, &names, escape_formulas)
            .map_err(Error::output)?
            .with_types(types.chain(added));
        let warnings = self.run(|row, prediction| {
            let added =
                [prediction.value].into_iter().chain(prediction.figures().map(Value::Number));
            let mut row = Vec::from_iter(row.iter().copied().chain(added));
            row.resize(names.len(), Value::Missing);
            writer.write_row(&row).map_err(Error::output)
        })?;
        writer.finish().and_then(|mut out| out.flush()).map_err(Error::output)?;
        Ok(warnings)
    }
}
