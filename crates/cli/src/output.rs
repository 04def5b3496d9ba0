//! Results go to standard output; progress and warnings go to standard error.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::fd::AsFd,
    path::Path,
};

use comfy_table::{CellAlignment, Table, presets};
use priviot_error::{Error, Result, Warning, printable};
use priviot_files::Draft;

pub use priviot_program::note;
use serde::Serialize;

use crate::context::Context;

impl Context {
    /// For a command whose only other output is rows.
    pub fn print_if_json(&self, value: &impl Serialize) -> Result<()> {
        if self.json { self.print(value, |_| String::new()) } else { Ok(()) }
    }

    /// Prints `value` under `--json`, else what `text` makes of it.
    pub fn print<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        priviot_program::print(self.json, value, text)
    }
}

pub fn pretty(value: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(value).map_err(|error| Error::output(error.into()))
}

/// For a secret that is shown once: if the standard output is a file, the secret is then on disk.
pub fn make_durable() -> Result<()> {
    let sync = || {
        let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        if file.metadata()?.is_file() { file.sync_all() } else { Ok(()) }
    };
    sync().map_err(Error::output)
}

/// A name or a path as one word of a command that the user may paste.
pub fn word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.into(), String::from)
}

/// A choice as `--json` spells it.
pub fn name_of(choice: impl Serialize) -> String {
    let name = serde_json::to_value(choice).unwrap_or_default();
    name.as_str().unwrap_or_default().into()
}

pub fn warn(message: &str) {
    note(&format!("warning: {}", printable(message)));
}

pub fn warn_all(warnings: &[Warning]) {
    warnings.iter().for_each(|warning| warn(&format!("{} [{}]", warning.message, warning.code)));
}

/// Columns from `numbers_from` on are aligned right.
pub fn table<R: IntoIterator<Item = C>, C: AsRef<str>>(
    rows: impl IntoIterator<Item = R>,
    numbers_from: usize,
) -> String {
    aligned(rows, |column| column >= numbers_from)
}

pub fn aligned<R: IntoIterator<Item = C>, C: AsRef<str>>(
    rows: impl IntoIterator<Item = R>,
    is_right: impl Fn(usize) -> bool,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    for row in rows {
        table.add_row(row.into_iter().map(|cell| printable(cell.as_ref())));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if is_right(index) {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    table.trim_fmt()
}

/// A table of text with a header, or `empty` if it has no rows.
pub fn listing<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
    empty: &str,
) -> String {
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    if rows.len() == 1 { empty.into() } else { table(rows, COLUMNS) }
}

pub fn facts(facts: impl IntoIterator<Item = (&'static str, String)>) -> String {
    table(facts.into_iter().map(|(label, fact)| [label.into(), fact]), 2)
}

/// A reply with the name of the file that the command wrote for it.
#[derive(Serialize)]
pub struct Saved<T> {
    #[serde(flatten)]
    pub reply: T,
    pub file: String,
}

/// Of a file with public keys.
#[derive(Serialize)]
pub struct Fingerprint {
    pub fingerprint: String,
}

impl<T> Saved<T> {
    pub fn new(reply: T, path: &Path) -> Self {
        Self { reply, file: path.display().to_string() }
    }
}

/// A reply with its rows, which `--json` cannot print beside it.
#[derive(Serialize)]
pub struct WithReadings<T> {
    #[serde(flatten)]
    reply: T,
    readings: Vec<serde_json::Value>,
}

impl<T> WithReadings<T> {
    /// `write` writes JSON lines.
    pub fn gather(write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<Self> {
        let mut lines = Vec::new();
        let reply = write(&mut lines)?;
        let rows: Result<_, _> = serde_json::Deserializer::from_slice(&lines).into_iter().collect();
        Ok(Self { reply, readings: rows.map_err(|error| Error::output(error.into()))? })
    }
}

/// As [`write_to`], but with no path nothing is written.
pub fn write_if<T>(
    path: Option<&Path>,
    write: impl FnOnce(Option<&mut dyn Write>) -> Result<T>,
) -> Result<T> {
    match path {
        Some(path) => write_to(Some(path), |out| write(Some(out))),
        None => write(None),
    }
}

/// Writes to standard output, or to a file that appears only if `write` succeeds.
pub fn write_to<T>(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    match path.filter(|path| *path != Path::new("-")) {
        None => write(&mut BufWriter::new(io::stdout().lock())),
        Some(path) if path.metadata().is_ok_and(|metadata| !metadata.is_file()) => {
            write(&mut BufWriter::new(
                File::options()
                    .write(true)
                    .open(path)
                    .map_err(|error| Error::file("write", path, &error))?,
            ))
        }
        Some(path) => {
            let mut draft = BufWriter::new(Draft::output(path)?);
            let written = write(&mut draft)?;
            draft
                .into_inner()
                .map_err(|error| Error::output(error.into_error()))?
                .replace()
                .map(|()| written)
        }
    }
}
