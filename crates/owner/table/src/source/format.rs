//! The list of formats: how each is recognised, and what reads it.

use clap::ValueEnum;
use priviot_error::{Code, Result, setting::ENCODING};

use super::{
    Shape, grid,
    json::{self, senml::Senml},
    parquet,
};
use crate::{Detected, Options, cell::words, input::Input, parse_time};

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFormat {
    #[value(aliases = ["csv", "tsv"])]
    Text,
    Xlsx,
    #[value(alias = "jsonl")]
    Json,
    Senml,
    Parquet,
}

impl InputFormat {
    /// The first bytes of a binary format. A format with none is text, and has an encoding.
    pub(super) fn signature(self) -> Option<&'static [u8]> {
        match self {
            Self::Xlsx => Some(b"PK\x03\x04"),
            Self::Parquet => Some(b"PAR1\x15"),
            Self::Text | Self::Json | Self::Senml => None,
        }
    }

    pub(super) fn open(
        self,
        input: &Input,
        options: &Options,
        has_several_tables: bool,
        detected: &mut Detected,
    ) -> Result<Shape> {
        match self {
            Self::Text | Self::Xlsx => {
                grid::open(input, self, options, has_several_tables, detected)
            }
            Self::Parquet => Ok(Shape::new(parquet::headings(input)?, parquet::Parquet)),
            Self::Json => json::open(input, options, detected),
            Self::Senml => {
                let now = options.start.as_deref().map(|now| parse_time(now, options.zone_name()));
                let (senml, headings) = Senml::open(input, now.transpose()?)?;
                Ok(Shape::new(headings, senml))
            }
        }
    }
}

pub fn guess(input: &Input) -> Result<InputFormat> {
    const STRANGERS: [(&[u8], &str); 7] = [
        (b"\xd0\xcf\x11\xe0", "an old or password-protected workbook"),
        (b"%PDF-", "a PDF document"),
        (b"SQLite format", "a SQLite database"),
        (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
        (b"\xfd7zXZ", "compressed with xz"),
        (b"BZh91AY", "compressed with bzip2"),
        (b"\xff\xfe\0\0", "UTF-32 text"),
    ];
    let bytes = input.head()?;
    let is_signed =
        |format: &&InputFormat| format.signature().is_some_and(|own| bytes.starts_with(own));
    if let Some(format) = InputFormat::value_variants().iter().find(is_signed) {
        return Ok(*format);
    }
    let head = input.head_text()?;
    let start = head.trim_start();
    let is_markup = ["<?xml", "<!doctype", "<html", "<table"]
        .iter()
        .any(|tag| start.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag)));
    let controls = head.bytes().filter(|byte| matches!(byte, 1..=8 | 14..=25)).count();
    let stranger =
        STRANGERS.iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, what)| *what);
    let stranger = stranger
        .or(is_markup.then_some("a web page or XML"))
        .or((controls * 50 > head.len()).then_some("binary data"));
    if let Some(what) = stranger {
        let hint =
            "save the table as UTF-8 CSV, xlsx, Parquet or JSON Lines; gzip is read as it is";
        return Err(input.error(Code::BadInput, format!("the file is {what}"), hint));
    }
    if head.matches('\0').count() * 3 > head.len() && !head.contains("\0\0\0") {
        let cause = "the file looks like UTF-16 with no byte-order mark";
        return Err(input.error(
            Code::Ambiguous,
            cause,
            format!("pass {}", ENCODING.to("utf-16le or utf-16be")),
        ));
    }
    let mut json = start.trim_start_matches('\x1e');
    while words::starts_as_comment(json) {
        json = json.split_once(['\r', '\n']).map_or("", |(_, rest)| rest.trim_start());
    }
    let opens = |brackets: &[char], next: &[char]| {
        json.strip_prefix(brackets).is_some_and(|rest| rest.trim_start().starts_with(next))
    };
    Ok(match opens(&['{'], &['"', '}']) || opens(&['['], &['{', '[', ']']) {
        true if Senml::is_pack(input)? => InputFormat::Senml,
        true => InputFormat::Json,
        false => InputFormat::Text,
    })
}
