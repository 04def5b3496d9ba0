//! Flags that several commands share.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use priviot_error::{Error, Result};
use priviot_frame::Cipher;
use priviot_learn::Period;
use priviot_sdk::{Rows, Style, statistics::JobSettings, values};
use priviot_table::Format;
use serde::de::DeserializeOwned;

use crate::{context::Context, output};

pub use priviot_program::{bytes, duration};

/// Clap shows one line of a parser's error.
fn with_hint(error: Error) -> String {
    format!("{error}; {}", error.hint)
}

pub fn period(text: &str) -> Result<Period, String> {
    values::parse_period(text).map_err(with_hint)
}

/// Unix seconds, from a number of them or a time in UTC.
pub fn unix_time(text: &str) -> Result<u64, String> {
    text.parse().or_else(|_| {
        let time = priviot_table::parse_time(text, None).map_err(with_hint)?;
        time.as_second().try_into().map_err(|_| "it is before 1970".into())
    })
}

pub fn cipher() -> impl TypedValueParser<Value = Cipher> {
    choice(Cipher::ALL.iter().map(|cipher| cipher.name()))
}

/// One of the names by which a request spells a choice.
pub fn choice<T>(names: impl IntoIterator<Item = &'static str>) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| values::parse_choice(&name))
}

#[derive(clap::Args)]
pub struct SuiteFlags {
    /// The cipher that seals the frames
    #[arg(long, value_name = "NAME", value_parser = cipher(), default_value = Cipher::default().name())]
    pub cipher: Cipher,
    /// A shorter tag saves airtime and makes forging easier [default: the cipher's full length]
    #[arg(long, value_name = "N")]
    pub tag_bytes: Option<u8>,
}

#[derive(Clone, clap::Args)]
pub struct RowFlags {
    /// Only rows from this time on, or from this long ago, such as 2026-03-01 or 24h
    #[arg(long, value_name = "TIME", help_heading = "Rows")]
    from: Option<String>,
    /// Only rows before this time
    #[arg(long, value_name = "TIME", help_heading = "Rows")]
    to: Option<String>,
    /// Only rows where this holds, such as "temperature > 20 and site = north"
    #[arg(long = "where", value_name = "CONDITION", help_heading = "Rows")]
    filter: Vec<String>,
    /// The zone of periods and of times with no offset, such as Europe/Berlin or +02:00 [default: the home's, else UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, help_heading = "Rows")]
    timezone: Option<String>,
}

impl From<RowFlags> for Rows {
    fn from(RowFlags { from, to, filter, timezone }: RowFlags) -> Self {
        Self { from, to, filters: filter, timezone, ..Self::default() }
    }
}

#[derive(clap::Args)]
pub struct ScopeFlags {
    /// The stream to read
    pub stream: String,
    #[command(flatten)]
    rows: RowFlags,
    /// Only this device; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Rows")]
    device: Vec<String>,
    /// How many empty epochs to walk past a device's last authentic one [default: 262144]
    #[arg(long, value_name = "EPOCHS", help_heading = "Rows")]
    walk: Option<u32>,
}

impl ScopeFlags {
    pub fn rows(&self) -> Rows {
        Rows { devices: self.device.clone(), walk: self.walk, ..self.rows.clone().into() }
    }
}

#[derive(clap::Args)]
pub struct ModeFlags {
    /// Let no branch and no address depend on a reading [default: on every engine but local]
    #[arg(long, help_heading = "Job")]
    oblivious: bool,
    /// Waive that, so that a host that watches the enclave can learn readings
    #[arg(long, conflicts_with = "oblivious", help_heading = "Job")]
    no_oblivious: bool,
}

impl ModeFlags {
    fn oblivious(&self) -> Option<bool> {
        (self.oblivious || self.no_oblivious).then_some(self.oblivious)
    }

    pub fn job(&self, memory: u64) -> JobSettings {
        JobSettings { memory: Some(memory), oblivious: self.oblivious(), is_view: false }
    }
}

#[derive(clap::Args)]
pub struct JobFlags {
    /// The job's memory: rows that fit are held, else each scan streams them from the store
    #[arg(long, value_name = "SIZE", value_parser = bytes, default_value = "1GiB", help_heading = "Job")]
    memory: u64,
    #[command(flatten)]
    mode: ModeFlags,
    /// Also write the job's receipt here
    #[arg(long, value_name = "FILE", help_heading = "Job")]
    pub receipt: Option<PathBuf>,
}

impl JobFlags {
    pub fn settings(&self) -> JobSettings {
        self.mode.job(self.memory)
    }
}

#[derive(clap::Args)]
pub struct RowsOutput {
    /// [default: by the output's extension, else csv]
    #[arg(long)]
    pub format: Option<Format>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Leave text that a spreadsheet would run as a formula as it is
    #[arg(long)]
    pub no_escape: bool,
}

impl RowsOutput {
    /// Under `--json`, rows that are not asked for in a file go into the document.
    pub fn is_in_document(&self, context: &Context) -> bool {
        context.json && self.file().is_none()
    }

    pub fn write(
        &self,
        write: impl FnOnce(&mut dyn Write, Format, bool) -> io::Result<()>,
    ) -> Result<()> {
        let Style { format, escapes_formulas } = self.style();
        output::write_to(self.file(), |out| {
            write(out, format, escapes_formulas).map_err(Error::output)
        })
    }

    /// None for the standard output.
    pub fn file(&self) -> Option<&Path> {
        named_file(&self.output)
    }

    pub fn style(&self) -> Style {
        let known =
            [("jsonl", Format::Jsonl), ("ndjson", Format::Jsonl), ("parquet", Format::Parquet)];
        let named = known
            .into_iter()
            .find(|(extension, _)| self.file().is_some_and(|path| has_extension(path, extension)));
        let format = self.format.or(named.map(|(_, format)| format)).unwrap_or(Format::Csv);
        Style { format, escapes_formulas: !self.no_escape }
    }
}

#[derive(clap::Args)]
pub struct Confirm {
    /// Do it without asking
    #[arg(long, short)]
    pub yes: bool,
}

/// None for `-`, which stands for a standard stream.
pub fn named_file(path: &Option<PathBuf>) -> Option<&Path> {
    path.as_deref().filter(|path| *path != Path::new("-"))
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
