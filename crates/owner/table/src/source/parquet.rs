//! Reads a flat Parquet file, a batch of rows at a time.

use std::{
    fmt::Display,
    fs::File,
    panic::{AssertUnwindSafe, catch_unwind},
};

use jiff::{SignedDuration, tz::Offset};
use parquet::{
    basic::{ConvertedType, LogicalType, Repetition, TimeUnit},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::DataType,
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    schema::types::ColumnDescriptor,
};
use priviot_error::{Code, Error, Result, shown};

use super::{Heading, Ignored, Rows};
use crate::{
    input::Input,
    record::{Form, Record, Visit},
};

/// Each may be a copy of one long text of the file's dictionary.
const BATCH_CELLS: usize = 1 << 12;
/// Of one column of a row group, once it is decompressed.
const CHUNK_BYTES_MAX: i64 = 2 << 30;

type Cells = Vec<Option<(String, Form)>>;

/// The library panics on some damaged files.
fn guarded<T>(input: &Input, read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let damaged = |why: &dyn Display| {
        input.error(
            Code::BadInput,
            format!("the Parquet file cannot be read: {why}"),
            "write it again, with snappy, zstd, gzip, lz4 or no compression",
        )
    };
    catch_unwind(AssertUnwindSafe(read))
        .map_err(|_| damaged(&"it is damaged"))?
        .map_err(|error| damaged(&error))
}

fn open(input: &Input) -> Result<SerializedFileReader<File>> {
    // The library seeks for itself, so the content's digest comes from a reading of its own.
    input.verify()?;
    let file = input.handle()?;
    guarded(input, || SerializedFileReader::new(file))
}

pub fn headings(input: &Input) -> Result<Vec<Heading>> {
    let reader = open(input)?;
    let metadata = reader.metadata();
    let mut headings = Vec::new();
    if metadata
        .row_groups()
        .iter()
        .flat_map(|group| group.columns())
        .any(|chunk| chunk.uncompressed_size() > CHUNK_BYTES_MAX)
    {
        return Err(input.error(
            Code::Limit,
            "a column of one row group has more than 2 GiB",
            "write smaller row groups",
        ));
    }
    for field in metadata.file_metadata().schema().get_fields() {
        let info = field.get_basic_info();
        let name = field.name();
        if !field.is_primitive()
            || info.has_repetition() && info.repetition() == Repetition::REPEATED
        {
            return Err(input.error(
                Code::BadInput,
                format!("the column {} holds lists or records", shown(name)),
                "flatten it, or leave it out",
            ));
        }
        // What pandas makes of an index with no name.
        headings.push(Heading {
            is_dropped: name.starts_with("__index_level_"),
            name: Some(name.into()),
            ..Heading::default()
        });
    }
    Ok(headings)
}

#[derive(Debug)]
pub struct Parquet;

impl Rows for Parquet {
    fn scan(&self, input: &Input, visit: Visit<'_>) -> Result<Ignored, Error> {
        scan(input, visit).map(|()| Ignored::default())
    }
}

fn scan(input: &Input, visit: Visit<'_>) -> Result<(), Error> {
    let reader = open(input)?;
    let mut record = Record::default();
    let columns = reader.metadata().file_metadata().schema_descr().columns();
    for group in 0..reader.num_row_groups() {
        let mut readers: Vec<_> = guarded(input, || {
            let group = reader.get_row_group(group)?;
            (0..columns.len()).map(|index| group.get_column_reader(index)).collect()
        })?;
        loop {
            let rows = (BATCH_CELLS / columns.len().max(1)).max(1);
            let batch: Vec<_> = guarded(input, || {
                readers
                    .iter_mut()
                    .zip(columns)
                    .map(|(reader, column)| cells(reader, column, rows))
                    .collect()
            })?;
            let rows = batch.first().map_or(0, Vec::len);
            if batch.iter().any(|cells| cells.len() != rows) {
                return Err(input.error(
                    Code::BadInput,
                    "the Parquet file's columns differ in length",
                    "write it again",
                ));
            }
            if rows == 0 {
                break;
            }
            for row in 0..rows {
                record.reset(record.line + 1);
                for (index, (text, form)) in batch
                    .iter()
                    .enumerate()
                    .filter_map(|(index, cells)| Some((index, cells[row].as_ref()?)))
                {
                    record.set(index, text, *form);
                }
                if visit(&record)?.is_break() {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

fn cells(
    reader: &mut ColumnReader,
    column: &ColumnDescriptor,
    rows: usize,
) -> Result<Cells, ParquetError> {
    let unsupported = || {
        ParquetError::General(format!(
            "the column {} is binary, or has a value that is out of range or too long",
            shown(column.name())
        ))
    };
    let is_decimal = column.converted_type() == ConvertedType::DECIMAL;
    let bytes = |bytes: &[u8]| match str::from_utf8(bytes) {
        _ if is_decimal && bytes.len() <= 16 => {
            let sign = -i128::from(bytes.first().is_some_and(|first| *first >= 0x80));
            whole(column, bytes.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte)))
        }
        Ok(text)
            if !is_decimal && column.type_length() <= 0 && text.len() <= crate::TEXT_BYTES_MAX =>
        {
            Some((text.into(), Form::String))
        }
        _ => None,
    };
    let is_unsigned =
        matches!(column.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
    let cells = match reader {
        ColumnReader::BoolColumnReader(reader) => {
            read(reader, rows, |truth| Some((truth.to_string(), Form::Bare)))
        }
        ColumnReader::Int32ColumnReader(reader) => read(reader, rows, |&value| {
            whole(column, if is_unsigned { value.cast_unsigned().into() } else { value.into() })
        }),
        ColumnReader::Int64ColumnReader(reader) => read(reader, rows, |&value| {
            whole(column, if is_unsigned { value.cast_unsigned().into() } else { value.into() })
        }),
        ColumnReader::Int96ColumnReader(reader) => {
            read(reader, rows, |value| time(value.to_nanos().into(), true))
        }
        ColumnReader::FloatColumnReader(reader) => {
            read(reader, rows, |value| Some((format!("{value:?}"), Form::Number)))
        }
        ColumnReader::DoubleColumnReader(reader) => {
            read(reader, rows, |value| Some((format!("{value:?}"), Form::Number)))
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            read(reader, rows, |value| bytes(value.data()))
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            read(reader, rows, |value| bytes(value.data()))
        }
    };
    cells?.ok_or_else(unsupported)
}

/// None if some value has no text.
fn read<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    text: impl Fn(&T::T) -> Option<(String, Form)>,
) -> Result<Option<Cells>, ParquetError> {
    let mut levels = Vec::new();
    let mut values = Vec::new();
    let (count, ..) = reader.read_records(rows, Some(&mut levels), None, &mut values)?;
    let mut values = values.iter();
    Ok((0..count)
        .map(|row| {
            if levels.get(row) == Some(&0) {
                Some(None)
            } else {
                values.next().and_then(&text).map(Some)
            }
        })
        .collect())
}

fn whole(column: &ColumnDescriptor, value: i128) -> Option<(String, Form)> {
    let nanoseconds = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => value * 1_000_000,
        TimeUnit::MICROS => value * 1_000,
        TimeUnit::NANOS => value,
    };
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(kind)), _) => {
            time(nanoseconds(&kind.unit), kind.is_adjusted_to_u_t_c)
        }
        (Some(LogicalType::Time(kind)), _) => {
            let clock = jiff::civil::Time::midnight()
                .checked_add(SignedDuration::from_nanos(nanoseconds(&kind.unit).try_into().ok()?));
            Some((clock.ok()?.to_string(), Form::Bare))
        }
        (_, ConvertedType::TIMESTAMP_MILLIS) => time(nanoseconds(&TimeUnit::MILLIS), true),
        (_, ConvertedType::TIMESTAMP_MICROS) => time(nanoseconds(&TimeUnit::MICROS), true),
        (_, ConvertedType::DATE) => time(value * 86_400_000_000_000, false),
        (_, ConvertedType::DECIMAL) if column.type_scale() > 0 => {
            Some((format!("{value}e-{}", column.type_scale()), Form::Number))
        }
        _ => Some((value.to_string(), Form::Number)),
    }
}

/// A time that is no instant is written with no offset, so that `--timezone` applies to it.
fn time(nanoseconds: i128, is_instant: bool) -> Option<(String, Form)> {
    let time = priviot_senml::instant(nanoseconds)?;
    Some((
        if is_instant { time.to_string() } else { Offset::UTC.to_datetime(time).to_string() },
        Form::Bare,
    ))
}
