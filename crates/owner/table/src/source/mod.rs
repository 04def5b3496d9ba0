//! Turns a file of any format and layout into headings and rows of cells.

mod format;
mod grid;
pub mod json;
pub mod long;
mod parquet;
mod pivot;

use std::{fmt::Debug, sync::Arc};

use priviot_error::{
    Code, Error, Result, Warning, name_key,
    setting::{NO_HEADER, SHEET},
};

pub use self::format::InputFormat;
use crate::{
    COLUMNS_MAX, Detected, Options,
    input::Input,
    options::spelling,
    record::{Record, Visit},
};

#[derive(Clone, Debug, Default)]
pub struct Heading {
    pub name: Option<String>,
    pub unit: Option<String>,
    /// Row names, and what a format keeps for itself.
    pub is_dropped: bool,
    /// The format itself says that this column names the device.
    pub is_device: bool,
}

/// One layout's way through a file.
pub trait Rows: Debug + Send + Sync {
    /// Visits the rows of data. One of the wrong shape comes with its `problem`.
    fn scan(&self, input: &Input, visit: Visit<'_>) -> Result<Ignored>;
}

/// What a layout makes of a file.
#[derive(Debug)]
pub struct Shape {
    pub headings: Vec<Heading>,
    rows: Box<dyn Rows>,
    /// The zone that the file names outside its table.
    pub zone: Option<String>,
    pub warning: Option<Warning>,
}

/// The lines among the rows that were not data.
#[derive(Clone, Debug, Default)]
pub struct Ignored {
    pub remarks: u64,
    /// A last row that starts with "Total".
    pub totals: Option<Record>,
    /// The scan stopped at the header of another table.
    pub has_further_table: bool,
}

#[derive(Debug)]
pub struct RecordSource {
    pub input: Arc<Input>,
    pub format: InputFormat,
    pub shape: Shape,
    pub detected: Detected,
}

impl Heading {
    pub fn named(name: &str) -> Self {
        let name = name.trim().replace(char::is_control, " ");
        Self { name: Some(name).filter(|name| !name.is_empty()), ..Self::default() }
    }

    pub fn text(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub fn is(&self, name: &str) -> bool {
        name_key(self.text()) == name_key(name)
    }
}

impl Shape {
    fn new(headings: Vec<Heading>, rows: impl Rows + 'static) -> Self {
        Self { headings, rows: Box::new(rows), zone: None, warning: None }
    }
}

impl RecordSource {
    /// `has_several_tables` is for a file in which a scan has met a further table.
    pub fn open(input: &Arc<Input>, options: &Options, has_several_tables: bool) -> Result<Self> {
        let format = options.input_format.map_or_else(|| format::guess(input), Ok)?;
        if options.sheet.is_some() && format != InputFormat::Xlsx {
            return Err(input.error(
                Code::Usage,
                "this is not a workbook",
                format!("leave out {SHEET}"),
            ));
        }
        let is_text = format.signature().is_none();
        if is_text {
            input.check_encoding()?;
        }
        let mut detected = Detected {
            format: spelling(&format),
            gzip: input.gzip,
            encoding: is_text.then(|| input.encoding.name().to_ascii_lowercase()),
            ..Detected::default()
        };
        let shape = format.open(input, options, has_several_tables, &mut detected)?;
        if shape.headings.len() > COLUMNS_MAX {
            return Err(too_many_columns(input));
        }
        Ok(Self { input: input.clone(), format, shape, detected })
    }

    /// Gives each quantity of a long table a column of its own. Other tables stay as they are.
    pub fn widened(mut self, options: &Options) -> Result<Self> {
        self.shape = long::widen(&self.input, self.shape, options, &mut self.detected)?;
        Ok(self)
    }

    pub fn scan(&self, visit: Visit<'_>) -> Result<Ignored> {
        self.shape.rows.scan(&self.input, visit)
    }

    /// Semicolons separate cells where the comma is the decimal mark.
    pub fn has_semicolons(&self) -> bool {
        self.detected.separator == Some(crate::Separator::Byte(b';').to_string())
    }
}

pub fn no_rows(input: &Input) -> Error {
    let hint = format!("check that the export finished; if its only row is data, pass {NO_HEADER}");
    input.error(Code::BadInput, "there are no rows of data", hint)
}

fn too_many_columns(input: &Input) -> Error {
    let cause = format!("there are more than {COLUMNS_MAX} columns");
    input.error(Code::Limit, cause, "put each reading in a row of its own, or split the file")
}
