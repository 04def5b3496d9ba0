//! A query's rows, with where they were computed.

use std::io::{self, Write};

use jiff::Timestamp;
use priviot_attest::Trust;
use priviot_error::{Warning, unused_name};
use priviot_job::Receipt;
use priviot_model::{Frames, mode_fact};
use priviot_readings::Style;
use priviot_table::{Format, ValueType, Writer};
use serde::{Serialize, Serializer};

use crate::{Type, Value, Zone, text::civil, text_of};

#[derive(Clone, Debug)]
pub struct Heading {
    pub name: String,
    pub ty: Type,
}

#[derive(Debug, Serialize)]
pub struct Answer {
    #[serde(flatten)]
    pub table: Table,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Debug)]
pub struct Table {
    pub columns: Vec<Heading>,
    /// Row after row.
    pub(crate) values: Vec<Value>,
    pub zone: Zone,
}

/// A table without its rows.
#[derive(Serialize)]
pub struct Shape<'a> {
    columns: Vec<&'a str>,
    types: Vec<&'static str>,
    timezone: &'a str,
}

/// Of all of the query's scans.
#[derive(Debug, Serialize)]
pub struct Origin {
    /// Local if any rows were decrypted at home.
    pub trust: Trust,
    pub oblivious: bool,
    pub frames: Frames,
    /// The ids of its jobs, and the paths of their receipts.
    pub jobs: Vec<String>,
    pub receipts: Vec<String>,
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub signed: Vec<Receipt>,
}

/// A value as files and JSON have it.
#[derive(Serialize)]
#[serde(untagged)]
enum Cell<'a> {
    Missing,
    Bool(bool),
    Integer(i64),
    Number(f64),
    Text(std::borrow::Cow<'a, str>),
}

impl Origin {
    pub fn is_local(&self) -> bool {
        self.trust == Trust::Local
    }

    /// Where it ran and how, as labels and values.
    pub fn facts(&self) -> impl Iterator<Item = (&'static str, String)> {
        let trust = [("trust", self.trust.statement().into())];
        let frames = [("frames", self.frames.to_string())];
        let receipts = self.receipts.iter().map(|path| ("receipt", path.clone()));
        trust.into_iter().chain(mode_fact(self.trust, self.oblivious)).chain(frames).chain(receipts)
    }
}

impl Table {
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Value]> {
        self.values.chunks(self.columns.len())
    }

    pub fn row(&self, number: usize) -> &[Value] {
        self.rows().nth(number).unwrap_or_default()
    }

    pub fn shape(&self) -> Shape<'_> {
        let (columns, types) = self.columns.iter().map(|own| (&*own.name, own.ty.name())).unzip();
        Shape { columns, types, timezone: &self.zone.name }
    }

    fn cells<'v>(&self, row: &'v [Value]) -> Vec<Cell<'v>> {
        row.iter().zip(&self.columns).map(|(own, column)| self.cell(own, column.ty)).collect()
    }

    /// A time is RFC 3339 in the query's zone, and an interval is seconds.
    fn cell<'v>(&self, value: &'v Value, ty: Type) -> Cell<'v> {
        let text = match (value, ty) {
            (&Value::Integer(truth), Type::Bool) => return Cell::Bool(truth != 0),
            (&Value::Integer(length), Type::Interval) => return Cell::Number(length as f64 / 1e6),
            (&Value::Integer(integer), _) if ty.is_number() => return Cell::Integer(integer),
            (&Value::Float(number), _) => return Cell::Number(number),
            (Value::Text(text), Type::Text) => return Cell::Text(text.into()),
            (&Value::Integer(time), Type::Local) => civil(time).map(|time| time.to_string()),
            (&Value::Integer(time), Type::Instant) => {
                Timestamp::from_microsecond(time).ok().map(|time| match self.zone.offset(time) {
                    offset if offset.is_zero() => time.to_string(),
                    offset => time.display_with_offset(offset).to_string(),
                })
            }
            _ => text_of(value, ty, &self.zone),
        };
        text.map_or(Cell::Missing, |text| Cell::Text(text.into()))
    }

    pub fn write(&self, out: &mut dyn Write, style: Style) -> io::Result<()> {
        use priviot_table::Value as Written;
        let mut names: Vec<String> = Vec::new();
        self.columns.iter().for_each(|column| names.push(unused_name(&column.name, &names)));
        let types = self.columns.iter().map(|column| match column.ty {
            Type::Bool => ValueType::Bool,
            Type::Integer | Type::BigInt | Type::Whole => ValueType::Integer,
            Type::Float | Type::Interval => ValueType::Number,
            Type::Instant => ValueType::Microseconds,
            _ => ValueType::Text,
        });
        let mut writer =
            Writer::new(out, style.format, &names, style.escapes_formulas)?.with_types(types);
        for row in self.rows() {
            let cells = self.cells(row);
            let written = cells.iter().zip(row).zip(&self.columns).map(
                |((cell, value), column)| match *cell {
                    Cell::Text(_)
                        if column.ty == Type::Instant && style.format == Format::Parquet =>
                    {
                        let time =
                            value.integer().and_then(|time| Timestamp::from_microsecond(time).ok());
                        time.map_or(Written::Missing, Written::Time)
                    }
                    Cell::Missing => Written::Missing,
                    Cell::Bool(truth) => Written::Bool(truth),
                    Cell::Integer(integer) => Written::Integer(integer),
                    Cell::Number(number) => Written::Number(number),
                    Cell::Text(ref text) => Written::Text(text),
                },
            );
            writer.write_row(&Vec::from_iter(written))?;
        }
        writer.finish()?.flush()
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            shape: Shape<'a>,
            #[serde(serialize_with = "rows")]
            rows: &'a Table,
        }
        fn rows<S: Serializer>(table: &&Table, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(table.rows().map(|row| table.cells(row)))
        }
        Whole { shape: self.shape(), rows: self }.serialize(serializer)
    }
}
