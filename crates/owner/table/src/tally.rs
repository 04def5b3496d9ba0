//! Measures a column's values, which settles its kind.

use std::collections::HashSet;

use jiff::Timestamp;
use priviot_error::{
    Code, Doubt, Result, Warning,
    setting::{CATEGORY, DEVICE_COLUMN, MISSING, TEXT},
    shown,
};

use crate::{
    Column, Kind, Value, cell,
    input::Input,
    plan::{Field, Labels, Reader},
    sentinels::Spread,
    twins::near_twins,
};

const LEVELS_MAX: usize = 1_000;
const FORCED_LEVELS_MAX: usize = 65_535;
const DEVICES_MAX: usize = 1_000_000;
/// A longer label is a sentence, not a level.
const LEVEL_BYTES_MAX: usize = 255;
/// Up to this many values, labels need not repeat to be a category.
const FEW_VALUES: u64 = 48;

pub struct Tally {
    present: u64,
    min: i64,
    max: i64,
    pub sum: f64,
    pub spread: Spread,
    /// The earliest and the latest.
    pub times: Option<(Timestamp, Timestamp)>,
    nanoseconds: bool,
    bytes_max: usize,
    bytes_total: u64,
    /// `None` once the labels are known to be free text.
    levels: Option<HashSet<Box<str>>>,
    /// Guessed labels that are numbers or times.
    typed: u64,
}

impl Tally {
    pub fn new(field: &Field) -> Self {
        let levels = (!matches!(field.reader, Reader::Label(Labels::Text))).then(HashSet::new);
        Self {
            present: 0,
            min: i64::MAX,
            max: i64::MIN,
            sum: 0.0,
            spread: Spread::default(),
            times: None,
            nanoseconds: false,
            bytes_max: 0,
            bytes_total: 0,
            levels,
            typed: 0,
        }
    }

    #[inline]
    pub fn add(&mut self, value: Value<'_>, line: u64, field: &Field, input: &Input) -> Result<()> {
        match value {
            Value::Missing => return Ok(()),
            Value::Integer(integer) => {
                self.min = self.min.min(integer);
                self.max = self.max.max(integer);
                self.add_number(integer as f64, line);
            }
            Value::Number(number) => self.add_number(number, line),
            Value::Time(time) => {
                let (earliest, latest) = self.times.unwrap_or((time, time));
                self.times = Some((earliest.min(time), latest.max(time)));
                self.nanoseconds |= time.subsec_nanosecond() % 1_000 != 0;
            }
            Value::Text(text) => self.add_label(text, field, input)?,
            Value::Bool(_) => {}
        }
        self.present += 1;
        Ok(())
    }

    #[inline]
    fn add_number(&mut self, number: f64, line: u64) {
        self.sum += number;
        self.spread.add(number, line);
    }

    fn add_label(&mut self, text: &str, field: &Field, input: &Input) -> Result<()> {
        let Reader::Label(labels) = field.reader else { return Ok(()) };
        self.bytes_total += text.len() as u64;
        self.bytes_max = self.bytes_max.max(text.len());
        if labels == Labels::Guessed && text.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            self.typed +=
                u64::from(cell::is_number(text) || cell::calendar::Written::parse(text).is_some());
        }
        let Some(levels) = self.levels.as_mut().filter(|levels| !levels.contains(text)) else {
            return Ok(());
        };
        levels.insert(text.into());
        let (limit, hint) = match labels {
            Labels::Device => (DEVICES_MAX, format!("check {DEVICE_COLUMN}, or split the file")),
            Labels::Category => {
                (FORCED_LEVELS_MAX, format!("read it with {TEXT} in place of {CATEGORY}"))
            }
            _ => {
                if levels.len() > LEVELS_MAX || text.len() > LEVEL_BYTES_MAX {
                    self.levels = None;
                }
                return Ok(());
            }
        };
        if levels.len() > limit {
            let cause =
                format!("column {} has more than {limit} different values", shown(&field.name));
            return Err(input.error(Code::Limit, cause, hint));
        }
        Ok(())
    }

    /// Whether a column that began with labels turned out to be mostly numbers or times.
    pub fn belies_guess(&self) -> bool {
        self.typed > 0 && self.typed * 2 >= self.present
    }

    pub fn finish(self, field: &Field, rows: u64, warnings: &mut Vec<Warning>) -> Column {
        let name = shown(&field.name);
        if self.typed > 0 && self.typed * 5 >= self.present {
            warnings.push(Doubt::ReadAsLabels.warning(format!(
                "column {name} is read as labels, though {} of its {} values are numbers or times; \
                 {MISSING} names words that mean no value",
                self.typed, self.present
            )));
        }
        let kind = match field.reader {
            _ if self.present == 0 => Kind::Empty,
            Reader::Empty => Kind::Empty,
            Reader::Number(style) if style.is_integer => {
                Kind::Integer { min: self.min, max: self.max }
            }
            Reader::Number(_) => Kind::Number,
            Reader::Bool => Kind::Bool,
            Reader::Time(_) | Reader::Parts(_) | Reader::Ticks { .. } => {
                Kind::Time { nanoseconds: self.nanoseconds }
            }
            Reader::Label(labels) => {
                let repeat = |levels: &HashSet<_>| {
                    matches!(labels, Labels::Category | Labels::Device)
                        || self.present <= FEW_VALUES
                        || levels.len() as u64 * 4 <= self.present * 3
                };
                match self.levels.filter(repeat) {
                    Some(levels) => {
                        let mut levels: Vec<String> =
                            levels.into_iter().map(String::from).collect();
                        levels.sort_unstable();
                        warnings.extend(near_twins(&levels).map(|(first, second)| {
                            let message = format!(
                                "column {name} has both {first} and {second}, which count as \
                                different"
                            );
                            Doubt::SimilarLevels.warning(message)
                        }));
                        Kind::Category { levels }
                    }
                    None => Kind::Text { bytes_max: self.bytes_max, bytes_total: self.bytes_total },
                }
            }
        };
        Column {
            name: field.name.clone(),
            kind,
            missing: rows - self.present,
            unit: field.unit.clone(),
        }
    }
}
