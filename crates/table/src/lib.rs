//! Reads tables as people save them, and writes tables that read back the same.
//!
//! A `source` cuts a file into records of text cells. `evidence` counts the ways in which each
//! column's cells can be read, `plan` picks one, `convert` applies it, and `tally` measures the
//! values that come out.

mod cell;
mod column;
mod convert;
mod detected;
mod evidence;
mod input;
mod options;
mod plan;
mod record;
mod source;
mod table;
mod tally;
mod write;

pub use cell::time::{parse_duration, parse_moment, parse_time, parse_zone};
pub use column::{Class, Column, Kind, Value};
pub use detected::Detected;
pub use options::{
    DateOrder, Decimal, InputFormat, Options, Quoting, Separator, TimeUnit, parse_unit,
};
pub use source::senml::{SenmlValue, senml_values};
pub use table::Table;
pub use write::{Format, ValueType, Writer};

pub const COLUMNS_MAX: usize = 2_000;
pub const NAME_BYTES_MAX: usize = 1_000;
pub const TEXT_BYTES_MAX: usize = 16_000;
/// The longest row of text, and the longest JSON object.
pub const RECORD_BYTES_MAX: usize = 16 << 20;
