//! Writes Parquet, a row group at a time.

use std::{
    io::{self, Write},
    sync::Arc,
};

use parquet::{
    basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical},
    data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type},
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::types::Type,
};

use crate::{Kind, Value};

const GROUP_CELLS: usize = 2 << 20;
const GROUP_TEXT_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Bool,
    Integer,
    Number,
    Microseconds,
    Nanoseconds,
    Text,
}

impl From<&Kind> for ValueType {
    fn from(kind: &Kind) -> Self {
        match kind {
            Kind::Integer { .. } => Self::Integer,
            Kind::Number | Kind::Empty => Self::Number,
            Kind::Bool => Self::Bool,
            Kind::Time { nanoseconds: false } => Self::Microseconds,
            Kind::Time { nanoseconds: true } => Self::Nanoseconds,
            Kind::Category { .. } | Kind::Text { .. } => Self::Text,
        }
    }
}

#[derive(Default)]
struct Column {
    /// Unless it is given, the first value decides it.
    kind: Option<ValueType>,
    present: Vec<i16>,
    bools: Vec<bool>,
    wholes: Vec<i64>,
    numbers: Vec<f64>,
    texts: Vec<ByteArray>,
}

pub struct Parquet {
    names: Vec<String>,
    columns: Vec<Column>,
    text_bytes: usize,
    /// Its bytes are passed on after each row group.
    file: Option<SerializedFileWriter<Vec<u8>>>,
}

impl Column {
    fn push(&mut self, value: Value<'_>) -> Option<()> {
        use ValueType::*;
        let usual = match value {
            Value::Missing => {
                self.present.push(0);
                return Some(());
            }
            Value::Bool(_) => Bool,
            Value::Integer(_) | Value::Number(_) => Number,
            Value::Time(_) => Microseconds,
            Value::Text(_) => Text,
        };
        match (*self.kind.get_or_insert(usual), value) {
            (Bool, Value::Bool(truth)) => self.bools.push(truth),
            (Integer, Value::Integer(whole)) => self.wholes.push(whole),
            (Number, Value::Integer(whole)) => self.numbers.push(whole as f64),
            (Number, Value::Number(number)) => self.numbers.push(number),
            (Microseconds, Value::Time(time)) => self.wholes.push(time.as_microsecond()),
            (Nanoseconds, Value::Time(time)) => {
                self.wholes.push(time.as_nanosecond().try_into().ok()?)
            }
            (Text, Value::Text(text)) => self.texts.push(text.into()),
            _ => return None,
        }
        self.present.push(1);
        Some(())
    }

    fn field(&mut self, name: &str) -> parquet::errors::Result<Arc<Type>> {
        let (physical, logical) = match self.kind.get_or_insert(ValueType::Text) {
            ValueType::Bool => (Physical::BOOLEAN, None),
            ValueType::Integer => (Physical::INT64, None),
            ValueType::Number => (Physical::DOUBLE, None),
            ValueType::Microseconds => {
                (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS)))
            }
            ValueType::Nanoseconds => {
                (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::NANOS)))
            }
            ValueType::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        Type::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical)
            .build()
            .map(Arc::new)
    }
}

impl Parquet {
    pub fn new(names: &[String]) -> Self {
        Self {
            names: names.into(),
            columns: names.iter().map(|_| Column::default()).collect(),
            text_bytes: 0,
            file: None,
        }
    }

    pub fn set_types(&mut self, types: impl IntoIterator<Item = ValueType>) {
        self.columns.iter_mut().zip(types).for_each(|(column, kind)| column.kind = Some(kind));
    }

    pub fn write_row(&mut self, values: &[Value<'_>], out: &mut impl Write) -> io::Result<()> {
        for ((column, value), name) in self.columns.iter_mut().zip(values).zip(&self.names) {
            column.push(*value).ok_or_else(|| {
                io::Error::other(format!(
                    "a value of {name:?} does not fit its Parquet column; write CSV instead"
                ))
            })?;
            self.text_bytes += if let Value::Text(text) = value { text.len() } else { 0 };
        }
        let is_full =
            self.rows() * values.len() >= GROUP_CELLS || self.text_bytes >= GROUP_TEXT_BYTES;
        if is_full { self.flush(out) } else { Ok(()) }
    }

    fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.present.len())
    }

    fn flush(&mut self, out: &mut impl Write) -> io::Result<()> {
        let has_rows = self.rows() > 0;
        self.text_bytes = 0;
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let fields = self
                    .columns
                    .iter_mut()
                    .zip(&self.names)
                    .map(|(column, name)| column.field(name))
                    .collect::<Result<_, _>>()?;
                let properties =
                    WriterProperties::builder().set_compression(Compression::SNAPPY).build();
                self.file.insert(SerializedFileWriter::new(
                    Vec::new(),
                    Type::group_type_builder("schema").with_fields(fields).build()?.into(),
                    properties.into(),
                )?)
            }
        };
        if has_rows {
            let mut group = file.next_row_group()?;
            for column in &mut self.columns {
                let Column { kind, present, bools, wholes, numbers, texts } =
                    std::mem::replace(column, Column { kind: column.kind, ..Column::default() });
                let mut writer = group.next_column()?.ok_or(io::ErrorKind::InvalidData)?;
                match kind {
                    Some(ValueType::Bool) => {
                        writer.typed::<BoolType>().write_batch(&bools, Some(&present), None)
                    }
                    Some(ValueType::Number) => {
                        writer.typed::<DoubleType>().write_batch(&numbers, Some(&present), None)
                    }
                    Some(ValueType::Text) | None => {
                        writer.typed::<ByteArrayType>().write_batch(&texts, Some(&present), None)
                    }
                    _ => writer.typed::<Int64Type>().write_batch(&wholes, Some(&present), None),
                }?;
                writer.close()?;
            }
            group.close()?;
        }
        file.flush()?;
        out.write_all(&std::mem::take(file.inner_mut()))
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        self.flush(out)?;
        self.file.map_or(Ok(()), |file| out.write_all(&file.into_inner()?))
    }
}
