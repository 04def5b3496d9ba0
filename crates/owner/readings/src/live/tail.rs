//! An export that goes on where its cursor says. Rows are durable before the cursor moves, so none
//! is lost; a file is cut back to the cursor's length first, so none is in it twice.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Seek, SeekFrom, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use priviot_error::{Code, Doubt, Error, Result, Warning, setting::FORMAT};
use priviot_table::{Format, Writer};

use super::{Cursor, cursor::Written};
use crate::{Readings, Scope, Style, export::Columns};

const ROUND_PAUSE: Duration = Duration::from_millis(25);
const RETRY_PAUSE: Duration = Duration::from_secs(2);
const WARNINGS_REMEMBERED_MAX: usize = 10_000;

pub struct Tail {
    scope: Scope,
    cursor: Cursor,
    cursor_file: Option<PathBuf>,
    /// Standard output if there is none.
    file: Option<File>,
    style: Style,
    /// Of the CSV header that the output has already.
    header: Option<Vec<String>>,
}

fn open(path: &Path, cursor: &mut Cursor) -> Result<File> {
    priviot_files::check_output(path)?;
    let failed = |error: io::Error| Error::file("write", path, &error);
    let file = File::options().create(true).append(true).mode(0o600).open(path).map_err(failed)?;
    file.try_lock().map_err(|_| {
        Code::Conflict
            .error(format!("another export writes to {}", path.display()), "stop it first")
    })?;
    let path = path.canonicalize().map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    let is_ours = |written: &Written| {
        written.path == path && written.inode == metadata.ino() && written.bytes <= metadata.len()
    };
    if metadata.len() == 0 {
        cursor.file = Some(Written { path, inode: metadata.ino(), bytes: 0, columns: Vec::new() });
    } else if !cursor.file.as_ref().is_some_and(is_ours) {
        return Err(Code::AlreadyExists.error(
            format!("{} holds rows that this cursor does not account for", path.display()),
            "move it away, or name another file",
        ));
    }
    Ok(file)
}

impl Tail {
    pub fn new(
        readings: &mut Readings<'_>,
        scope: Scope,
        cursor_file: Option<PathBuf>,
        output: Option<&Path>,
        style: Style,
    ) -> Result<Self> {
        if style.format == Format::Parquet {
            return Err(Code::Usage.error(
                "a Parquet file cannot be added to",
                format!("use {}", FORMAT.to("csv or jsonl")),
            ));
        }
        cursor_file.as_deref().map(priviot_files::check_output).transpose()?;
        let saved = cursor_file
            .as_deref()
            .map(|path| readings.read_cursor(path, &scope.stream))
            .transpose()?;
        let mut cursor = saved.flatten().unwrap_or_else(|| readings.first_cursor(&scope.stream));
        readings.begin_following(&scope, &[])?;
        let file = output.map(|path| open(path, &mut cursor)).transpose()?;
        cursor.file = cursor.file.filter(|_| file.is_some());
        cursor_file.iter().try_for_each(|path| cursor.save(path))?;
        let header = cursor
            .file
            .as_ref()
            .filter(|written| written.bytes > 0)
            .map(|written| written.columns.clone());
        Ok(Self { scope, cursor, cursor_file, file, style, header })
    }

    /// Goes on until an error that waiting cannot mend. Each warning is shown once.
    pub fn follow(
        &mut self,
        readings: &mut Readings<'_>,
        warn: &mut dyn FnMut(&[Warning]),
    ) -> Error {
        let mut shown = HashSet::new();
        loop {
            let (pause, mut warnings) = match self.advance(readings, true) {
                Ok((_, warnings)) => (ROUND_PAUSE, warnings),
                Err(error) if error.code == Code::Unavailable => {
                    (RETRY_PAUSE, vec![Doubt::Retrying.warning(error.cause)])
                }
                Err(error) => return error,
            };
            if shown.len() > WARNINGS_REMEMBERED_MAX {
                shown.clear();
            }
            warnings.retain(|warning| shown.insert(warning.message.to_string()));
            warn(&warnings);
            std::thread::sleep(pause);
        }
    }

    /// Writes what is new, and counts its rows. With `wait`, it waits up to a second for some.
    pub fn advance(
        &mut self,
        readings: &mut Readings<'_>,
        wait: bool,
    ) -> Result<(u64, Vec<Warning>)> {
        let news = readings.news_for(&self.cursor, wait)?;
        let round = readings.round(&self.scope, &self.cursor, &news)?;
        let columns = Columns::new(&round.query, true);
        let Style { format, escapes_formulas } = self.style;
        if format == Format::Csv
            && self.header.as_ref().is_some_and(|header| *header != columns.names)
        {
            return Err(Code::Conflict.error(
                "the stream's columns are no longer those of the CSV's header",
                format!("go on with the same cursor and a new file, or use {}", FORMAT.to("jsonl")),
            ));
        }
        let mut stdout = io::stdout();
        let out: &mut dyn Write = match self.file.as_mut().zip(self.cursor.file.as_ref()) {
            Some((file, written)) => {
                file.set_len(written.bytes).map(|()| file).map_err(Error::output)?
            }
            None => &mut stdout,
        };
        let start = if self.header.is_some() { Writer::continuing } else { Writer::new };
        let mut writer =
            start(out, format, &columns.names, escapes_formulas).map_err(Error::output)?;
        let mut rows = 0;
        if self.cursor.file.is_none() {
            self.header = Some(columns.names.clone());
        }
        let warnings = readings.read_round(&round, &mut |layout, row| {
            rows += 1;
            writer.write_row(&columns.values(layout, row)).map_err(Error::output)
        })?;
        writer.finish().and_then(|out| out.flush()).map_err(Error::output)?;

        let mut next = round.next.clone();
        if let Some((file, written)) = self.file.as_mut().zip(next.file.as_mut()) {
            written.bytes = file
                .sync_data()
                .and_then(|()| file.seek(SeekFrom::End(0)))
                .map_err(Error::output)?;
            written.columns.clone_from(&columns.names);
        }
        // Other streams move the batch number all the time, and reading past those again is cheap.
        if rows > 0 || next.file != self.cursor.file || !wait {
            self.cursor_file.iter().try_for_each(|path| next.save(path))?;
        }
        self.cursor = next;
        self.header = Some(columns.names);
        Ok((rows, warnings))
    }
}
