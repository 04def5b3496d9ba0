//! Cuts delimited text into records.
//!
//! The csv crate cannot split at runs of whitespace, see a quote after a space, say which cells
//! were quoted, report an unclosed quote or bound a record, and ordinary files need all five.

use std::io::BufRead;

use priviot_error::{Code, Result, setting::QUOTING};

use crate::{
    Quoting, RECORD_BYTES_MAX, Separator,
    input::Input,
    record::{Form, Record, Visit},
};

#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub separator: Separator,
    pub quoting: Quoting,
    pub skip_lines: u64,
    /// `Bare` when the file quotes every cell, even numbers, so that quotes say nothing about one.
    pub quoted_form: Form,
}

/// A spreadsheet may pad each row to its own full width.
const CELLS_MAX: usize = 16_384;
fn quote_hint() -> String {
    format!("close the quote, double each quote inside a cell, or pass {}", QUOTING.to("none"))
}

impl Dialect {
    pub fn scan(&self, input: &Input, visit: Visit<'_>) -> Result<()> {
        let mut lines = Lines { reader: input.text(), input, bytes: Vec::new(), number: 0 };
        let mut record = Record::default();
        let mut line = String::new();
        while let Some(mut ending) = lines.next()? {
            if lines.number <= self.skip_lines {
                continue;
            }
            record.reset(lines.number);
            record.problem = input.append(&lines.bytes, &mut record.text);
            if !self.split_unquoted(&mut record) {
                std::mem::swap(&mut line, &mut record.text);
                record.text.clear();
                let mut open = self.split(&line, None, &mut record);
                while let Some(cell) = open {
                    let is_first_line = lines.number == record.line;
                    if is_first_line && (cell.has_stray_quote || line.starts_with("# ")) {
                        record.spans.push((cell.start..record.text.len(), Form::Quoted));
                        record.problem =
                            Some("a cell opens a quote and does not end with one".to_owned());
                        break;
                    }
                    record.text.push_str(ending);
                    let next = lines.next()?.filter(|_| record.text.len() <= RECORD_BYTES_MAX);
                    line.clear();
                    let problem = input.append(&lines.bytes, &mut line);
                    record.problem = record.problem.take().or(problem);
                    // Rows that an open quote has swallowed cannot be counted, so none is skipped.
                    let unclosed = || {
                        let cause = "a quote opens here and is not closed";
                        input.error_at(Code::BadInput, record.line, cause, quote_hint())
                    };
                    let is_stray = |_: &&str| self.quoted_part(&line, &mut String::new()).1;
                    ending = next.filter(|ending| !is_stray(ending)).ok_or_else(unclosed)?;
                    open = self.split(&line, Some(cell), &mut record);
                }
            }
            if record.len() > CELLS_MAX {
                record.problem = Some(format!("the row has over {CELLS_MAX} cells"));
            }
            if !record.is_blank() && visit(&record)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// The fast path, which leaves the line where it is.
    fn split_unquoted(&self, record: &mut Record) -> bool {
        let bytes = record.text.as_bytes();
        let Separator::Byte(separator) = self.separator else { return false };
        if self.quote().is_some_and(|quote| memchr::memchr(quote as u8, bytes).is_some()) {
            return false;
        }
        let mut start = 0;
        for end in memchr::memchr_iter(separator, bytes).take(CELLS_MAX) {
            record.spans.push((start..end, Form::Bare));
            start = end + 1;
        }
        record.spans.push((start..bytes.len(), Form::Bare));
        true
    }

    /// Adds a line's cells to `record`, and returns the cell that is still open at its end.
    fn split(&self, line: &str, mut open: Option<Open>, record: &mut Record) -> Option<Open> {
        let mut rest = line;
        loop {
            let trimmed = rest.trim_start_matches(|c| self.is_padding(c));
            if open.is_none() {
                if self.separator == Separator::Whitespace && trimmed.is_empty() {
                    return None;
                }
                if let Some(inside) = self.quote().and_then(|quote| trimmed.strip_prefix(quote)) {
                    open = Some(Open { start: record.text.len(), has_stray_quote: false });
                    rest = inside;
                }
            }
            rest = match open.take() {
                Some(Open { start, .. }) => match self.quoted_part(rest, &mut record.text) {
                    (None, has_stray_quote) => return Some(Open { start, has_stray_quote }),
                    (Some(after), _) => {
                        record.spans.push((start..record.text.len(), self.quoted_form));
                        after
                    }
                },
                None => {
                    let end = trimmed.find(|c| self.separates(c)).unwrap_or(trimmed.len());
                    record.set(record.len(), &trimmed[..end], Form::Bare);
                    &trimmed[end..]
                }
            };
            rest = rest.get(1..).filter(|_| record.len() <= CELLS_MAX)?;
        }
    }

    /// Copies up to the closing quote. Returns what follows it from the separator on, if the
    /// quote closes, and whether a lone quote stood inside.
    fn quoted_part<'a>(&self, mut rest: &'a str, text: &mut String) -> (Option<&'a str>, bool) {
        let quote = self.quote().unwrap_or('"');
        let escape = if self.quoting == Quoting::Backslash { '\\' } else { quote };
        let mut has_stray_quote = false;
        while let Some(at) = rest.find([quote, escape]) {
            text.push_str(&rest[..at]);
            let found = &rest[at..=at];
            let after = &rest[at + 1..];
            if found.starts_with(escape) && after.starts_with([quote, escape]) {
                text.push_str(&after[..1]);
                rest = &after[1..];
                continue;
            }
            if found.starts_with(quote) {
                let next = after.trim_start_matches(|c| self.is_padding(c) && !self.separates(c));
                if next.is_empty() || next.starts_with(|c| self.separates(c)) {
                    return (Some(next), has_stray_quote);
                }
                has_stray_quote = true;
            }
            text.push_str(found);
            rest = after;
        }
        text.push_str(rest);
        (None, has_stray_quote)
    }

    fn quote(&self) -> Option<char> {
        match self.quoting {
            Quoting::Double | Quoting::Backslash => Some('"'),
            Quoting::Single => Some('\''),
            Quoting::None => None,
        }
    }

    fn separates(&self, letter: char) -> bool {
        match self.separator {
            Separator::Byte(byte) => letter == char::from(byte),
            Separator::Whitespace => matches!(letter, ' ' | '\t'),
            Separator::None => false,
        }
    }

    fn is_padding(&self, letter: char) -> bool {
        letter == ' ' || letter == '\t' && self.separator != Separator::Byte(b'\t')
    }
}

#[derive(Clone, Copy)]
struct Open {
    start: usize,
    has_stray_quote: bool,
}

struct Lines<'a, R> {
    reader: R,
    input: &'a Input,
    bytes: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Lines<'_, R> {
    /// Reads a line into `bytes`, and returns its ending: LF, CRLF, CR, or nothing at the end.
    fn next(&mut self) -> Result<Option<&'static str>> {
        let input = self.input;
        self.bytes.clear();
        self.number += 1;
        loop {
            let buffer = self.reader.fill_buf().map_err(|error| input.read_error(&error))?;
            if buffer.is_empty() {
                return Ok((!self.bytes.is_empty()).then_some(""));
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer).unwrap_or(buffer.len());
            let ending = buffer.get(end).copied();
            self.bytes.extend_from_slice(&buffer[..end]);
            self.reader.consume(end + usize::from(ending.is_some()));
            if self.bytes.len() > RECORD_BYTES_MAX {
                let cause = format!("the line is longer than {} MiB", RECORD_BYTES_MAX >> 20);
                let hint = "check that the file is a table with one row on each line";
                return Err(input.error_at(Code::Limit, self.number, cause, hint));
            }
            match ending {
                None => {}
                Some(b'\n') => return Ok(Some("\n")),
                Some(_) => {
                    let buffer = self.reader.fill_buf().map_err(|e| input.read_error(&e))?;
                    let has_line_feed = buffer.first() == Some(&b'\n');
                    self.reader.consume(usize::from(has_line_feed));
                    return Ok(Some(if has_line_feed { "\r\n" } else { "\r" }));
                }
            }
        }
    }
}
