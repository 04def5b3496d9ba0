//! Statistics as a table, with a row for each group and a column for each figure of each field.

use std::{collections::BTreeSet, io};

use priviot_error::unused_name;
use priviot_learn::QUANTILES;
use priviot_readings::Style;
use priviot_table::{Value, ValueType, Writer};

use crate::{FieldStats, Statistics, StatsGroup};

type Cell<'a> = Box<dyn for<'g> Fn(&'g StatsGroup) -> Option<Value<'g>> + 'a>;

type Figure<'a> = Box<dyn Fn(&FieldStats) -> Option<f64> + 'a>;

struct Column<'a> {
    name: String,
    kind: ValueType,
    cell: Cell<'a>,
}

impl Statistics {
    /// It leaves out the columns that no group has a value for.
    pub fn write(&self, out: &mut dyn io::Write, style: Style) -> io::Result<()> {
        let mut columns = self.columns();
        columns.retain(|own| {
            own.name == "rows" || self.groups.iter().any(|group| (own.cell)(group).is_some())
        });
        let mut names: Vec<String> = Vec::new();
        columns.iter().for_each(|column| names.push(unused_name(&column.name, &names)));
        let kinds = columns.iter().map(|column| column.kind);
        let mut writer =
            Writer::new(out, style.format, &names, style.escapes_formulas)?.with_types(kinds);
        for group in &self.groups {
            writer.write_row(&Vec::from_iter(
                columns.iter().map(|own| (own.cell)(group).unwrap_or(Value::Missing)),
            ))?;
        }
        writer.finish()?.flush()
    }

    fn columns(&self) -> Vec<Column<'_>> {
        let column = |name: &str, kind, cell| Column { name: name.into(), kind, cell };
        let mut columns = vec![
            column(
                "device",
                ValueType::Text,
                Box::new(|group| group.device.as_deref().map(Value::Text)),
            ),
            column(
                "level",
                ValueType::Text,
                Box::new(|group| group.level.as_deref().map(Value::Text)),
            ),
            column(
                "start",
                ValueType::Microseconds,
                Box::new(|group| group.start.map(Value::Time)),
            ),
            column(
                "rows",
                ValueType::Integer,
                Box::new(|group| Some(Value::Integer(group.rows as i64))),
            ),
        ];
        for field in self.groups.iter().take(1).flat_map(|group| group.fields.keys()) {
            columns.extend(self.columns_of(field));
        }
        columns
    }

    fn columns_of<'a>(&'a self, field: &'a str) -> Vec<Column<'a>> {
        let column = |figure: &str, kind, cell: Figure<'a>| {
            let value = move |number: f64| match kind {
                ValueType::Integer => Some(Value::Integer(number as i64)),
                ValueType::Microseconds => {
                    jiff::Timestamp::from_microsecond((number * 1e6).round() as i64)
                        .ok()
                        .map(Value::Time)
                }
                _ => Some(Value::Number(number)),
            };
            Column {
                name: format!("{field}_{figure}"),
                kind,
                cell: Box::new(move |group| value(cell(group.fields.get(field)?)?)),
            }
        };
        let is_time = self.time_fields.iter().any(|own| own == field);
        let extreme = if is_time { ValueType::Microseconds } else { ValueType::Number };
        let mut columns = vec![
            column("count", ValueType::Integer, Box::new(|own| Some(own.count as f64))),
            column("mean", ValueType::Number, Box::new(|own| own.mean)),
            column("deviation", ValueType::Number, Box::new(|own| own.deviation)),
            column("min", extreme, Box::new(|own| own.min)),
            column("max", extreme, Box::new(|own| own.max)),
        ];
        columns.extend(QUANTILES.map(|share| {
            let key = share.to_string();
            let quantile =
                move |own: &FieldStats| own.distribution.as_ref()?.quantiles.get(&key).copied();
            column(&format!("p{}", (100.0 * share).round()), ValueType::Number, Box::new(quantile))
        }));
        let counted =
            self.groups.iter().filter_map(|group| group.fields.get(field)?.levels.as_ref());
        columns.extend(
            BTreeSet::from_iter(counted.flat_map(|levels| levels.keys())).into_iter().map(
                |level| {
                    let count = move |own: &FieldStats| {
                        Some(own.levels.as_ref()?.get(level).map_or(0.0, |count| *count as f64))
                    };
                    column(level, ValueType::Integer, Box::new(count))
                },
            ),
        );
        columns
    }
}
