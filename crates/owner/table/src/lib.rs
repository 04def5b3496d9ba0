//! Reads tables as people save them, and writes tables that read back the same.
//!
//! A `source` cuts a file into records of text cells, with a module for each layout. `evidence` counts the ways in which each
//! column's cells can be read, `plan` picks one, `convert` applies it, and `tally` measures the
//! values that come out.

mod cell;
mod column;
mod convert;
mod detected;
mod evidence;
mod input;
mod measure;
mod options;
mod plan;
mod recipe;
mod record;
mod sentinels;
mod source;
mod table;
mod tally;
mod totals;
mod twins;
mod write;

pub use cell::{
    names::names_a_direction,
    time::{parse_moment, parse_time},
    zone::parse_zone,
};
pub use column::{Class, Column, Kind, Value};
pub use detected::Detected;
pub use options::{
    DateOrder, Decimal, Options, Quoting, RepeatedHour, Separator, TimeUnit, parse_unit,
};
pub use priviot_frame::NAME_BYTES_MAX;
pub use priviot_text::parse_duration;
pub use recipe::Recipe;
pub use source::InputFormat;
pub use table::Table;
pub use write::{Format, ValueType, Writer};

pub const COLUMNS_MAX: usize = 2_000;
pub const TEXT_BYTES_MAX: usize = 16_000;
/// The longest row of text, and the longest JSON object.
pub const RECORD_BYTES_MAX: usize = 16 << 20;
