//! Results go to standard output; progress and warnings go to standard error.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use comfy_table::{CellAlignment, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use priviot_error::{Error, Result, Warning, printable};
use priviot_files::Draft;
use priviot_owner::Progress;
pub use priviot_program::note;
use serde::Serialize;

use crate::context::Context;

impl Context {
    /// Prints `value` under `--json`, else what `text` makes of it.
    pub fn print<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        priviot_program::print(self.json, value, text)
    }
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

/// The start of a file's name in the working folder, whatever `name` holds.
pub fn file_stem(name: &str) -> String {
    const CHARACTERS_MAX: usize = 50;
    let safe = |(index, character): (usize, char)| {
        if character.is_alphanumeric() || (character == '-' && index > 0) { character } else { '_' }
    };
    name.chars().take(CHARACTERS_MAX).enumerate().map(safe).collect()
}

/// Starts a file that was asked for, so that a wrong path fails before the work is done.
pub fn draft(path: &Option<PathBuf>) -> Result<Option<Draft>> {
    path.as_deref().map(Draft::output).transpose()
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
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    for row in rows {
        table.add_row(row.into_iter().map(|cell| printable(cell.as_ref())));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < numbers_from {
            CellAlignment::Left
        } else {
            CellAlignment::Right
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

/// Runs `work` under a bar, which shows only on a terminal and is gone when the work is.
pub fn with_progress<T>(work: impl FnOnce(&dyn Fn(Progress)) -> T) -> T {
    let style = ProgressStyle::with_template(
        "{spinner} {msg} {wide_bar} {human_pos}/{human_len} {elapsed}",
    );
    let bar = ProgressBar::new(1)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    // A remote solver reports nothing while it works on rows that it holds.
    bar.enable_steady_tick(std::time::Duration::from_millis(200));
    work(&|Progress { stage, done, total }| {
        bar.set_message(stage);
        bar.set_length(total.max(done));
        bar.set_position(done);
    })
}

/// What `write` returns, and the JSON lines that it writes as a list.
pub fn json_rows<T>(
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<(T, serde_json::Value)> {
    let mut lines = Vec::new();
    let written = write(&mut lines)?;
    let rows: Result<Vec<serde_json::Value>, _> =
        serde_json::Deserializer::from_slice(&lines).into_iter().collect();
    Ok((written, rows.map_err(|error| Error::output(error.into()))?.into()))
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
