//! What a table holds once it is read.

use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// How many rows have no value here.
    pub missing: u64,
    pub unit: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer {
        min: i64,
        max: i64,
    },
    Number,
    Bool,
    /// `nanoseconds` says that some value is finer than a microsecond.
    Time {
        nanoseconds: bool,
    },
    /// `levels` are distinct and in byte order.
    Category {
        levels: Vec<String>,
    },
    Text {
        bytes_max: usize,
        bytes_total: u64,
    },
    /// A named column with no value at all.
    Empty,
}

/// How a column that a stream or a model already has must be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Number,
    Bool,
    Time,
    Label,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Missing,
    Integer(i64),
    Number(f64),
    Bool(bool),
    Time(Timestamp),
    Text(&'a str),
}
