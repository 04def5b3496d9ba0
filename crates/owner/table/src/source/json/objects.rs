//! Cuts JSON into its outermost objects without holding more than one, so that an array of any
//! length streams and a bad line of JSON Lines spoils only itself. serde_json parses each piece.

use std::{
    io::{self, BufRead, Read},
    ops::ControlFlow,
};

use priviot_error::{Code, Error, Result};

use super::{flatten::without_nan, outline::Array};
use crate::{RECORD_BYTES_MAX, cell::words, input::Input};

pub struct Piece<'a> {
    pub line: u64,
    /// The object, or why it cannot be decoded.
    pub text: Result<&'a str, String>,
    /// The number of the outermost array that holds it, from 1, or 0 outside any.
    pub array: u64,
}

pub type VisitPiece<'a> = &'a mut dyn FnMut(Piece<'_>) -> Result<ControlFlow<()>>;

pub fn scan(input: &Input, visit: VisitPiece<'_>) -> Result<()> {
    cut(input, input.text(), 1, visit).map(drop)
}

/// Visits the elements of arrays, which come in the file's order, each with its array's place among them.
pub fn scan_arrays(
    input: &Input,
    arrays: &[&Array],
    visit: &mut dyn FnMut(usize, Piece<'_>) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let skip = |reader: &mut dyn Read, bytes| {
        io::copy(&mut reader.take(bytes), &mut io::sink()).map_err(|error| input.read_error(&error))
    };
    let mut reader = input.text();
    let mut offset = 0;
    for (index, array) in arrays.iter().enumerate() {
        skip(&mut reader, array.bytes.start - offset)?;
        offset = array.bytes.end;
        let text = reader.by_ref().take(array.bytes.end - array.bytes.start);
        if cut(input, text, array.line, &mut |piece| visit(index, piece))?.is_break() {
            return Ok(());
        }
    }
    // Only a reading that reaches the end shows that the file has not changed.
    skip(&mut reader, u64::MAX).map(drop)
}

fn cut(
    input: &Input,
    mut reader: impl BufRead,
    line: u64,
    visit: VisitPiece<'_>,
) -> Result<ControlFlow<()>> {
    let mut cutter = Cutter { line, ..Cutter::default() };
    let mut text = String::new();
    let mut emit = |cutter: &mut Cutter| {
        text.clear();
        let problem = input.append(&cutter.piece, &mut text);
        cutter.piece.clear();
        if words::starts_as_comment(&text) {
            return Ok(ControlFlow::Continue(()));
        }
        let text = without_nan(&text);
        let array = if cutter.in_array { cutter.arrays } else { 0 };
        visit(Piece { line: cutter.piece_line, text: problem.map_or(Ok(&text), Err), array })
    };
    loop {
        let buffer = reader.fill_buf().map_err(|error| input.read_error(&error))?;
        let length = buffer.len();
        let mut rest = buffer;
        while let [byte, after @ ..] = cutter.take_plain(rest) {
            rest = after;
            if cutter.push(*byte) && emit(&mut cutter)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        reader.consume(length);
        if cutter.piece.len() > RECORD_BYTES_MAX {
            let cause = format!("a JSON object is over {} MiB", RECORD_BYTES_MAX >> 20);
            let hint = "give each row an object of its own";
            return Err(input.error_at(Code::Limit, cutter.piece_line, cause, hint));
        }
        if length == 0 {
            break;
        }
    }
    let is_cut_short =
        cutter.in_array || !cutter.piece.is_empty() && cutter.piece_line < cutter.line;
    if is_cut_short {
        return Err(cut_short(input, cutter.piece_line.max(1)));
    }
    if cutter.piece.is_empty() { Ok(ControlFlow::Continue(())) } else { emit(&mut cutter) }
}

fn cut_short(input: &Input, line: u64) -> Error {
    let cause = "the JSON that starts here does not end";
    input.error_at(
        Code::BadInput,
        line,
        cause,
        "check that the file is complete, and that its brackets and quotes pair up",
    )
}

#[derive(Default)]
struct Cutter {
    piece: Vec<u8>,
    piece_line: u64,
    line: u64,
    previous: u8,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    in_array: bool,
    arrays: u64,
    /// The piece has begun on a line of its own, as `jq` prints objects, or spans lines otherwise.
    is_multiline: bool,
    /// An object has stood whole on one line, so this is JSON Lines.
    is_lines: bool,
}

impl Cutter {
    /// Within an object most bytes steer nothing, and are taken at once. Returns the others.
    fn take_plain<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        if self.depth == 0 || self.is_escaped || self.piece.is_empty() {
            return bytes;
        }
        let mut length = 0;
        for byte in bytes {
            match byte {
                b'\n' | b'\r' | b'\\' | b'{' | b'}' | b'[' | b']' => break,
                _ => self.in_string ^= *byte == b'"',
            }
            length += 1;
        }
        let (plain, rest) = bytes.split_at(length);
        self.piece.extend_from_slice(plain);
        self.previous = plain.last().copied().unwrap_or(self.previous);
        rest
    }

    /// Whether `byte` completes a piece.
    fn push(&mut self, byte: u8) -> bool {
        let ends_line = matches!(byte, b'\n' | b'\r');
        self.line += u64::from(ends_line && (self.previous, byte) != (b'\r', b'\n'));
        self.previous = byte;
        if self.piece.is_empty() && !self.starts_piece(byte) {
            return false;
        }
        if ends_line && !self.is_multiline {
            let is_open = matches!(
                self.piece.trim_ascii_end(),
                [b'{' | b'[', .., b',' | b'{' | b'[' | b':'] | [b'{' | b'[']
            );
            self.is_multiline =
                self.depth > 0 && (self.in_array || is_open && !self.in_string && !self.is_lines);
            if !self.is_multiline {
                return true;
            }
        }
        if self.depth == 0
            && self.in_array
            && !self.in_string
            && !matches!(self.piece[..], [] | [b'/' | b'#', ..])
            && matches!(byte, b',' | b']')
        {
            self.in_array = byte == b',';
            return true;
        }
        self.piece.push(byte);
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' if self.depth > 0 => {
                self.depth -= 1;
                let is_whole = self.depth == 0 && matches!(self.piece[0], b'{' | b'[');
                self.is_lines |= is_whole && !self.in_array && !self.is_multiline;
                return is_whole;
            }
            _ => {}
        }
        false
    }

    fn starts_piece(&mut self, byte: u8) -> bool {
        match byte {
            // 0x1e parts the texts of a JSON sequence (RFC 7464).
            b' ' | b'\t' | b'\r' | b'\n' | b',' | 0 | 0x1a | 0x1e => false,
            b'[' if !self.in_array && !self.is_lines => {
                self.in_array = true;
                self.arrays += 1;
                self.piece_line = self.line;
                false
            }
            b']' if self.in_array => {
                self.in_array = false;
                false
            }
            _ => {
                self.piece_line = self.line;
                self.depth = 0;
                self.in_string = false;
                self.is_escaped = false;
                self.is_multiline = false;
                true
            }
        }
    }
}
