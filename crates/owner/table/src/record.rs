//! One row of any format, as cells of text in a buffer that is reused.

use std::ops::{ControlFlow, Range};

use priviot_error::Result;

use crate::cell::words;

/// What the file's own syntax says about a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Bare,
    /// Quoted in a text file where not every cell is.
    Quoted,
    /// A JSON string.
    String,
    /// A number of a typed format, which has a decimal point whatever the locale.
    Number,
}

#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    /// As written, with any space around it.
    pub raw: &'a str,
    pub form: Form,
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn text(self) -> &'a str {
        match self.raw.as_bytes() {
            [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => self.raw,
            // Fixed-width exports pad with NUL, DOS ends files with ^Z, and `cat` leaves marks.
            _ => self.raw.trim_matches(|c: char| {
                c.is_whitespace() || matches!(c, '\0' | '\x1a' | '\u{feff}' | '\u{200b}')
            }),
        }
    }

    pub fn is_literal(self) -> bool {
        matches!(self.form, Form::Quoted | Form::String)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Where the record starts, from 1.
    pub line: u64,
    /// Why the record cannot be read.
    pub problem: Option<String>,
    pub text: String,
    pub spans: Vec<(Range<usize>, Form)>,
}

pub type Visit<'a> = &'a mut dyn FnMut(&Record) -> Result<ControlFlow<()>>;

impl Record {
    pub fn reset(&mut self, line: u64) {
        self.line = line;
        self.problem = None;
        self.text.clear();
        self.spans.clear();
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Cells past the end are empty.
    #[inline]
    pub fn cell(&self, index: usize) -> Cell<'_> {
        match self.spans.get(index) {
            Some((span, form)) => Cell { raw: &self.text[span.clone()], form: *form },
            None => Cell { raw: "", form: Form::Bare },
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.len()).map(|index| self.cell(index))
    }

    pub fn set(&mut self, index: usize, text: &str, form: Form) {
        if self.spans.len() <= index {
            self.spans.resize(index + 1, (0..0, Form::Bare));
        }
        self.spans[index] = (self.text.len()..self.text.len() + text.len(), form);
        self.text.push_str(text);
    }

    /// The number of cells up to the last that is not empty.
    pub fn extent(&self) -> usize {
        let is_filled =
            |cell: Cell<'_>| !cell.text().is_empty() || cell.is_literal() && !cell.raw.is_empty();
        (0..self.len()).rfind(|&index| is_filled(self.cell(index))).map_or(0, |index| index + 1)
    }

    /// Whether it has two cells or more, and none that is a number, a time or a boolean.
    pub fn is_all_words(&self) -> bool {
        self.extent() > 1
            && self.problem.is_none()
            && !self.cells().any(|cell| crate::cell::is_typed(cell.text()))
    }

    pub fn bad(line: u64, problem: String) -> Self {
        Self { line, problem: Some(problem), ..Self::default() }
    }

    pub fn is_blank(&self) -> bool {
        self.problem.is_none() && self.extent() == 0
    }

    /// A record such as "#1 pump,3" starts so, and is data all the same.
    pub fn starts_as_comment(&self) -> bool {
        let first = self.cell(0);
        first.form == Form::Bare && words::starts_as_comment(first.text())
    }
}
