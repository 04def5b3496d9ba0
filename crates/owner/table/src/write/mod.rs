//! Writes rows as CSV, JSON Lines or Parquet.

mod parquet;

use std::io::{self, BufWriter, Write};

use self::parquet::Parquet;
pub use self::parquet::ValueType;
use crate::{
    Value,
    cell::{self, words},
    input::BUFFER_BYTES,
    record::{Cell, Form},
};

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Jsonl,
    Parquet,
}

pub struct Writer<W: Write> {
    out: BufWriter<W>,
    format: Format,
    /// The names as JSON strings.
    keys: Vec<String>,
    escape_formulas: bool,
    parquet: Option<Parquet>,
}

impl<W: Write> Writer<W> {
    /// `escape_formulas` puts an apostrophe before CSV text that a spreadsheet would run.
    pub fn new(
        out: W,
        format: Format,
        names: &[String],
        escape_formulas: bool,
    ) -> io::Result<Self> {
        let mut writer = Self::continuing(out, format, names, escape_formulas)?;
        if format == Format::Csv {
            for (index, name) in names.iter().enumerate() {
                writer.out.write_all(if index == 0 { b"" } else { b"," })?;
                writer.write_csv_text(
                    name,
                    cell::is_typed(name) || name.starts_with(['{', '[', '<']),
                )?;
            }
            writer.out.write_all(b"\n")?;
        }
        Ok(writer)
    }

    /// For an output that has its header already.
    pub fn continuing(
        out: W,
        format: Format,
        names: &[String],
        escape_formulas: bool,
    ) -> io::Result<Self> {
        let keys = names.iter().map(serde_json::to_string).collect::<Result<_, _>>()?;
        Ok(Self {
            out: BufWriter::with_capacity(BUFFER_BYTES, out),
            format,
            keys,
            escape_formulas,
            parquet: (format == Format::Parquet).then(|| Parquet::new(names)),
        })
    }

    /// Parquet needs them. Without them, each column's first value decides, and numbers are floats.
    pub fn with_types(mut self, types: impl IntoIterator<Item = ValueType>) -> Self {
        if let Some(parquet) = &mut self.parquet {
            parquet.set_types(types);
        }
        self
    }

    pub fn write_row(&mut self, values: &[Value<'_>]) -> io::Result<()> {
        if values.len() != self.keys.len() {
            let cause =
                format!("a row has {} values for {} columns", values.len(), self.keys.len());
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        if let Some(parquet) = &mut self.parquet {
            return parquet.write_row(values, &mut self.out);
        }
        let is_json = self.format == Format::Jsonl;
        if is_json {
            self.out.write_all(b"{")?;
        } else if values.iter().all(|value| matches!(value, Value::Missing | Value::Text(""))) {
            // A row of empty cells would be taken for a blank line.
            self.out.write_all(b"NA")?;
        }
        for (index, value) in values.iter().enumerate() {
            self.out.write_all(if index == 0 { b"" } else { b"," })?;
            if is_json {
                write!(self.out, "{}:", self.keys[index])?;
            }
            match *value {
                Value::Integer(integer) => serde_json::to_writer(&mut self.out, &integer)?,
                Value::Number(number) if is_json || number.is_finite() => {
                    serde_json::to_writer(&mut self.out, &number)?;
                }
                Value::Number(number) => write!(self.out, "{number}")?,
                Value::Bool(flag) => write!(self.out, "{flag}")?,
                Value::Time(time) if is_json => write!(self.out, "\"{time}\"")?,
                Value::Time(time) => write!(self.out, "{time}")?,
                Value::Text(text) if is_json => serde_json::to_writer(&mut self.out, text)?,
                Value::Text(text) => self.write_csv_text(text, false)?,
                Value::Missing if is_json => self.out.write_all(b"null")?,
                Value::Missing => {}
            }
        }
        self.out.write_all(if is_json { b"}\n" } else { b"\n" })
    }

    /// Quotes whatever a reader would otherwise split, trim, or take for something else.
    fn write_csv_text(&mut self, text: &str, must_quote: bool) -> io::Result<()> {
        let is_escaped = self.escape_formulas && words::is_formula(text);
        let needs_quotes = must_quote
            || is_escaped
            || text.contains([',', ';', '|', '"', '\t', '\r', '\n'])
            || text.contains(' ') && self.keys.len() == 1
            || text.starts_with(['#', '/', '`', '\''])
            || Cell { raw: text, form: Form::Bare }.text() != text
            || words::is_missing(text)
            || text.bytes().all(|byte| byte == b'-')
            || words::is_total(text);
        if !needs_quotes || text.is_empty() {
            return self.out.write_all(text.as_bytes());
        }
        let escape = if is_escaped { "'" } else { "" };
        write!(self.out, "\"{escape}{}\"", text.replace('"', "\"\""))
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.parquet.take().map_or(Ok(()), |parquet| parquet.finish(&mut self.out))?;
        self.out.flush()?;
        self.out.into_inner().map_err(io::IntoInnerError::into_error)
    }
}
