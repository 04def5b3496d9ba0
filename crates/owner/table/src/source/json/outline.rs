//! Where the arrays lie in a file that is one JSON object. It holds none of them, so they may be of any size.

use std::{io::BufRead, ops::Range};

use priviot_error::Result;

use super::flatten::{self, without_nan};
use crate::{RECORD_BYTES_MAX, input::Input};

/// In the object's skeleton, a string of this and a number stands for each array.
const STAND_IN: char = '\0';
const FIRST_BYTES_MAX: usize = 64 << 10;

/// One that lies in no other.
#[derive(Clone, Debug, Default)]
pub struct Array {
    /// Such as `hourly.time`.
    pub path: String,
    pub line: u64,
    /// Within the file's text.
    pub bytes: Range<u64>,
    pub length: u64,
    /// Its first element, or the start of that.
    pub first: String,
}

pub struct Outline {
    pub arrays: Vec<Array>,
    scalars: Vec<(String, String)>,
}

#[derive(Default)]
struct Walk {
    skeleton: Vec<u8>,
    arrays: Vec<Array>,
    first: Vec<u8>,
    offset: u64,
    lines: u64,
    objects_open: usize,
    /// How many brackets of either kind are open within an array, with its own.
    depth_in_array: usize,
    in_string: bool,
    is_escaped: bool,
    /// In a comment or a Markdown fence, before the object or after it.
    in_remark: bool,
}

impl Array {
    pub fn parent(&self) -> &str {
        self.path.rsplit_once('.').map_or("", |(parent, _)| parent)
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }
}

impl Outline {
    /// None if the file is anything but one object.
    pub fn of(input: &Input) -> Result<Option<Self>> {
        let mut walk = Walk::default();
        let mut reader = input.text();
        loop {
            let buffer = reader.fill_buf().map_err(|error| input.read_error(&error))?;
            let length = buffer.len();
            if length == 0 {
                return Ok(walk.finish());
            }
            if !buffer.iter().all(|&byte| walk.push(byte)) || walk.skeleton.len() > RECORD_BYTES_MAX
            {
                return Ok(None);
            }
            reader.consume(length);
        }
    }

    pub fn scalar(&self, path: &str) -> Option<&str> {
        self.scalars.iter().find(|(own, _)| own == path).map(|(_, text)| text.as_str())
    }
}

impl Walk {
    /// False once it is clear that the file is not one object.
    fn push(&mut self, byte: u8) -> bool {
        self.offset += 1;
        self.lines += u64::from(byte == b'\n');
        if self.objects_open == 0 && (self.in_remark || b"#/`".contains(&byte)) {
            self.in_remark = !matches!(byte, b'\n' | b'\r');
            return true;
        }
        let is_syntax = !self.in_string;
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            _ => {}
        }
        if self.depth_in_array > 0 {
            self.push_in_array(byte, is_syntax);
            return true;
        }
        if self.objects_open == 0 && (byte != b'{' || !self.skeleton.is_empty()) {
            return byte.is_ascii_whitespace();
        }
        match byte {
            b'[' if is_syntax => {
                self.skeleton.extend(format!("\"\\u0000{}\"", self.arrays.len()).bytes());
                self.arrays.push(Array {
                    line: self.lines + 1,
                    bytes: self.offset - 1..0,
                    ..Array::default()
                });
                self.depth_in_array = 1;
                return true;
            }
            b'{' if is_syntax => self.objects_open += 1,
            b'}' if is_syntax => self.objects_open -= 1,
            _ => {}
        }
        self.skeleton.push(byte);
        true
    }

    fn push_in_array(&mut self, byte: u8, is_syntax: bool) {
        let Some(array) = self.arrays.last_mut() else { return };
        match byte {
            b'[' | b'{' if is_syntax => self.depth_in_array += 1,
            b']' | b'}' if is_syntax => self.depth_in_array -= 1,
            _ => {}
        }
        let ends_element =
            self.depth_in_array == 0 || is_syntax && byte == b',' && self.depth_in_array == 1;
        if ends_element && array.length == 0 {
            array.first = without_nan(priviot_text::decode(&self.first).trim()).into_owned();
            self.first.clear();
        } else if array.length == 0 && self.first.len() < FIRST_BYTES_MAX {
            self.first.push(byte);
        }
        if ends_element {
            array.length += u64::from(!array.first.is_empty());
            array.bytes.end = self.offset;
        }
    }

    fn finish(mut self) -> Option<Outline> {
        let mut scalars = Vec::new();
        for flatten::NamedCell { name: path, text, .. } in
            flatten::cells(&without_nan(&priviot_text::decode(&self.skeleton))).ok()?
        {
            match text
                .strip_prefix(STAND_IN)
                .and_then(|number| self.arrays.get_mut(number.parse::<usize>().ok()?))
            {
                Some(array) => array.path = path,
                None => scalars.push((path, text)),
            }
        }
        Some(Outline { arrays: self.arrays, scalars })
    }
}
