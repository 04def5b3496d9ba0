//! Flags that several commands share.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use priviot_error::{Code, Error, Result};
use priviot_frame::{Cipher, Suite};
use priviot_learn::Period;
use priviot_owner::{Engine, Progress, RunOptions, Scope};
pub use priviot_program::{bytes, duration};
use priviot_table::Format;

/// A time, or a duration that stands for so long ago.
pub fn time(text: &Option<String>, zone: Option<&str>) -> Result<Option<Timestamp>> {
    text.as_deref().map(|text| priviot_table::parse_moment(text, zone)).transpose()
}

pub fn period(text: &str) -> Result<Period, String> {
    priviot_owner::parse_period(text).map_err(|error| format!("{error}; {}", error.hint))
}

/// Unix seconds, from a number of them or a time in UTC.
pub fn unix_time(text: &str) -> Result<u64, String> {
    text.parse().or_else(|_| {
        let time = priviot_table::parse_time(text, None)
            .map_err(|error| format!("{error}; {}", error.hint))?;
        time.as_second().try_into().map_err(|_| "it is before 1970".into())
    })
}

pub fn cipher() -> impl TypedValueParser<Value = Cipher> {
    let named = |name: String| {
        Cipher::ALL.iter().copied().find(|cipher| cipher.name() == name).unwrap_or_default()
    };
    PossibleValuesParser::new(Cipher::ALL.iter().map(|cipher| cipher.name())).map(named)
}

#[derive(clap::Args)]
pub struct SuiteFlags {
    /// The cipher that seals the frames
    #[arg(long, value_name = "NAME", value_parser = cipher(), default_value = Cipher::default().name())]
    cipher: Cipher,
    /// A shorter tag saves airtime and makes forging easier [default: the cipher's full length]
    #[arg(long, value_name = "N")]
    tag_bytes: Option<u8>,
}

impl SuiteFlags {
    pub fn suite(&self) -> Result<Suite> {
        suite(self.cipher, self.tag_bytes)
    }
}

pub fn suite(cipher: Cipher, tag_bytes: Option<u8>) -> Result<Suite> {
    tag_bytes.map_or(Ok(Suite::full(cipher)), |bytes| {
        Suite::try_from((cipher, bytes)).map_err(|error| {
            Code::Usage.error(error.to_string(), format!("it allows {:?}", cipher.tag_lengths()))
        })
    })
}

#[derive(clap::Args)]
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

impl RowFlags {
    /// Of no stream yet.
    pub fn scope(&self, home_zone: Option<String>) -> Result<Scope> {
        let timezone = self.timezone.clone().or(home_zone);
        let zone = timezone.as_deref();
        priviot_table::parse_zone(zone)?;
        Ok(Scope {
            from: time(&self.from, zone)?,
            to: time(&self.to, zone)?,
            filters: self.filter.clone(),
            timezone,
            ..Scope::default()
        })
    }
}

#[derive(clap::Args)]
pub struct ScopeFlags {
    /// The stream to read
    stream: String,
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
    pub fn scope(&self, home_zone: Option<String>) -> Result<Scope> {
        let stream = self.stream.clone();
        let devices = self.device.clone();
        Ok(Scope { stream, devices, walk: self.walk, ..self.rows.scope(home_zone)? })
    }
}

#[derive(clap::Args)]
pub struct JobFlags {
    /// The job's memory: rows that fit are held, else each scan streams them from the store
    #[arg(long, value_name = "SIZE", value_parser = bytes, default_value = "1GiB", help_heading = "Job")]
    memory: u64,
    /// Omit or refuse whatever branches on a reading: quantiles, AUC, time buckets, shuffling
    #[arg(long, help_heading = "Job")]
    oblivious: bool,
    /// Also write the job's receipt here
    #[arg(long, value_name = "FILE", help_heading = "Job")]
    pub receipt: Option<PathBuf>,
}

impl JobFlags {
    pub fn options<'a>(&self, engine: Engine, progress: &'a dyn Fn(Progress)) -> RunOptions<'a> {
        RunOptions {
            engine,
            memory_bytes: self.memory,
            oblivious: self.oblivious,
            progress,
            ..RunOptions::default()
        }
    }
}

#[derive(clap::Args)]
pub struct RowsOutput {
    /// [default: by the output's extension, else csv]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave text that a spreadsheet would run as a formula as it is
    #[arg(long)]
    pub no_escape: bool,
}

impl RowsOutput {
    /// None for the standard output.
    pub fn file(&self) -> Option<&Path> {
        named_file(&self.output)
    }

    pub fn format(&self) -> Format {
        let known =
            [("jsonl", Format::Jsonl), ("ndjson", Format::Jsonl), ("parquet", Format::Parquet)];
        let named = known
            .into_iter()
            .find(|(extension, _)| self.file().is_some_and(|path| has_extension(path, extension)));
        self.format.or(named.map(|(_, format)| format)).unwrap_or(Format::Csv)
    }
}

#[derive(clap::Args)]
pub struct Confirm {
    /// Do it without asking
    #[arg(long, short)]
    yes: bool,
}

impl Confirm {
    /// Says what is about to happen, and fails unless the user agrees.
    pub fn ask(&self, consequence: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        consequence.lines().for_each(|line| crate::output::note(&priviot_error::printable(line)));
        let mut answer = String::new();
        if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
            crate::output::note("Type yes to go on:");
            // An answer that cannot be read is no yes.
            let _ = std::io::stdin().read_line(&mut answer);
        }
        (answer.trim() == "yes").then_some(()).ok_or_else(|| {
            Code::Usage.error("nothing was done, since it was not confirmed", "pass --yes")
        })
    }
}

/// None for `-`, which stands for a standard stream.
pub fn named_file(path: &Option<PathBuf>) -> Option<&Path> {
    path.as_deref().filter(|path| *path != Path::new("-"))
}

pub fn in_file(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.within(path.display())
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
