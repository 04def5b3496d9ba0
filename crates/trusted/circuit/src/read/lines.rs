//! Lines that say something, with their numbers.

use std::{
    collections::VecDeque,
    io::{BufRead, Read},
    str::{FromStr, SplitAsciiWhitespace},
};

use priviot_error::{Code, Error, Result};

use crate::rule::RULE_BYTES_MAX;

/// Room to list a few million wires.
const LINE_BYTES_MAX: u64 = 64 << 20;

pub struct Lines<R> {
    file: R,
    /// Lines that were looked at and not yet taken, blank ones too.
    ahead: VecDeque<String>,
    line: String,
    number: u64,
}

pub struct Words<'a>(pub SplitAsciiWhitespace<'a>);

pub fn malformed(cause: impl Into<String>) -> Error {
    Code::BadInput.error(cause.into(), "check the file against its format")
}

pub fn cut_short(what: &str) -> Error {
    Code::BadInput.error(format!("the file {what}"), "it may be cut short; copy it again")
}

/// Without a comment.
fn content(line: &str) -> &str {
    let line = line.split_once('#').map_or(line, |(head, _)| head);
    line.split_once("//")
        .map_or(line, |(head, _)| head)
        .trim_matches(|sign: char| sign.is_whitespace() || sign == '\u{1a}')
}

fn read_line(file: &mut impl BufRead, line: &mut String) -> Result<bool> {
    let mut bytes = std::mem::take(line).into_bytes();
    bytes.clear();
    let length = file.take(LINE_BYTES_MAX).read_until(b'\n', &mut bytes).map_err(|error| {
        Code::Io.error(format!("cannot read the file: {error}"), "check the path")
    })?;
    if length as u64 == LINE_BYTES_MAX {
        return Err(Code::Limit.error(
            format!("a line has more than {LINE_BYTES_MAX} bytes"),
            "check that it is the right file",
        ));
    }
    if bytes.contains(&0) {
        return Err(Code::BadInput
            .error("the file is no text, or UTF-16 with no byte-order mark", "save it as UTF-8"));
    }
    // Only a comment may hold more than ASCII, and its encoding does not matter.
    *line = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok(length > 0)
}

impl<R: BufRead> Lines<R> {
    pub fn new(file: R) -> Self {
        Self { file, ahead: VecDeque::new(), line: String::new(), number: 0 }
    }

    pub fn peek(&mut self, count: usize) -> Result<Vec<String>> {
        const BLANK_LINES_MAX: usize = 100_000;
        let mut found = Vec::new();
        while found.len() < count
            && self.ahead.len() < BLANK_LINES_MAX
            && read_line(&mut self.file, &mut self.line)?
        {
            found
                .extend(Some(content(&self.line).to_owned()).filter(|content| !content.is_empty()));
            self.ahead.push_back(self.line.clone());
        }
        Ok(found)
    }

    fn advance(&mut self) -> Result<bool> {
        let found = match self.ahead.pop_front() {
            Some(line) => {
                self.line = line;
                true
            }
            None => read_line(&mut self.file, &mut self.line)?,
        };
        self.number += u64::from(found);
        Ok(found)
    }

    pub fn next(&mut self) -> Result<Option<Words<'_>>> {
        while self.advance()? {
            if !content(&self.line).is_empty() {
                return Ok(Some(Words(content(&self.line).split_ascii_whitespace())));
            }
        }
        Ok(None)
    }

    /// Stops a little past the limit of a rule, whose parser refuses it.
    pub fn whole_text(&mut self) -> Result<String> {
        let mut text = String::new();
        while text.len() <= RULE_BYTES_MAX && self.advance()? {
            text += &self.line;
        }
        Ok(text)
    }

    pub fn locate(&self, error: Error) -> Error {
        error.within(format!("line {}", self.number))
    }
}

pub fn number<T: FromStr>(word: &str) -> Result<T> {
    word.parse().map_err(|_| {
        malformed(format!(
            "{:?} is not a number that fits here",
            String::from_iter(word.chars().take(30))
        ))
    })
}

impl<'a> Words<'a> {
    pub fn word(&mut self) -> Result<&'a str> {
        self.0.next().ok_or_else(|| cut_short("has a line that ends too soon"))
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        number(self.word()?)
    }

    pub fn numbers<T: FromStr>(self) -> Result<Vec<T>> {
        self.0.map(number).collect()
    }

    /// All that is left of the line.
    pub fn exactly<T: FromStr + Copy + Default, const COUNT: usize>(
        mut self,
    ) -> Result<[T; COUNT]> {
        let mut numbers = [T::default(); COUNT];
        for number in &mut numbers {
            *number = self.number()?;
        }
        if self.0.next().is_some() {
            Err(malformed("the line has too many numbers"))
        } else {
            Ok(numbers)
        }
    }
}
