//! The flags that override each guess about a file.

use std::{fmt, str::FromStr};

use clap::{Args, ValueEnum};
use priviot_error::{
    Result, name_key,
    setting::{
        DROP_TOTALS, HEADER, INTERVAL, KEEP_LONG, KEEP_TOTALS, LONG, NO_HEADER, NO_TIME_COLUMN,
        START, TIME_COLUMN, needs, one_at_most,
    },
};
use serde::{Deserialize, Serialize};

use crate::{Class, InputFormat, Recipe};

#[derive(Args, Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[group(id = "table_options")]
#[command(about = None, long_about = None)]
pub struct Options {
    /// The column that says which device made each row
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub device_column: Option<String>,
    /// Names for the columns, in order, in place of the file's own
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = COLUMNS)]
    pub names: Vec<String>,
    /// Give a column another name; may be repeated
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_renaming, help_heading = COLUMNS)]
    #[serde(deserialize_with = "spelt::renamings")]
    pub rename: Vec<(String, String)>,
    /// Read only these columns, beside the rows' time and device; may be repeated
    #[arg(long, value_name = "A,B", help_heading = COLUMNS)]
    pub columns: Vec<String>,
    /// Another spelling of a missing value, such as -999; may be repeated
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, help_heading = COLUMNS)]
    pub missing: Vec<String>,
    /// A number such as -999 that is a real value here; may be repeated
    #[arg(long, value_name = "NUMBER", allow_hyphen_values = true, help_heading = COLUMNS)]
    pub not_missing: Vec<f64>,
    /// Read this column as a category, even if it holds numbers; may be repeated
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub category: Vec<String>,
    /// Read this column as numbers; may be repeated
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub number: Vec<String>,
    /// Read this column as true and false; 1/0, t/f and y/n count too; may be repeated
    #[arg(long = "bool", value_name = "COL", help_heading = COLUMNS)]
    #[serde(rename = "bool")]
    pub boolean: Vec<String>,
    /// Keep this column as free text; may be repeated
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    pub text: Vec<String>,
    /// The unit of this column, in place of any that the file gives; may be repeated
    #[arg(long, value_name = "COL=UNIT", value_parser = parse_unit, help_heading = COLUMNS)]
    #[serde(deserialize_with = "spelt::units")]
    pub unit: Vec<(String, String)>,
    /// Skip and count the rows that cannot be read, rather than stop at the first
    #[arg(long, help_heading = COLUMNS)]
    pub skip_bad_rows: bool,

    /// The column with each row's time, or several as DATE,TIME or YEAR,MONTH,DAY,HOUR,MINUTE
    #[arg(long, value_name = "COL", help_heading = TIME)]
    pub time_column: Option<String>,
    /// Take no column as the rows' time
    #[arg(long, help_heading = TIME)]
    pub no_time_column: bool,
    /// The zone of times that name none, such as Europe/Berlin or +02:00 [default: the home's, else UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, help_heading = TIME)]
    pub timezone: Option<String>,
    /// The order of day, month and year in dates such as 01/02/2024
    #[arg(long, value_name = "ORDER", help_heading = TIME)]
    #[serde(deserialize_with = "spelt::choice")]
    pub date_order: Option<DateOrder>,
    /// Which of the two hours a time means when the clocks go back, if the rows' order does not show it
    #[arg(long, value_name = "WHICH", help_heading = TIME)]
    #[serde(deserialize_with = "spelt::choice")]
    pub repeated_hour: Option<RepeatedHour>,
    /// What a time that is written as a number counts
    #[arg(long, value_name = "UNIT", help_heading = TIME)]
    #[serde(deserialize_with = "spelt::choice")]
    pub time_unit: Option<TimeUnit>,
    /// The time of the first row, for a file with no time; in SenML, what relative times count from
    #[arg(long, value_name = "TIME", help_heading = TIME)]
    pub start: Option<String>,
    /// The time from one row of a device to its next, such as 10s or 15m
    #[arg(long, value_name = "DURATION", help_heading = TIME)]
    pub interval: Option<String>,

    /// The kind of file [default: by its content]
    #[arg(long, value_name = "KIND", help_heading = LAYOUT)]
    #[serde(deserialize_with = "spelt::choice")]
    pub input_format: Option<InputFormat>,
    /// The sheet of a workbook, by name or by number from 1
    #[arg(long, help_heading = LAYOUT)]
    pub sheet: Option<String>,
    /// The member of a JSON object that holds the rows, such as hourly or data.readings
    #[arg(long, value_name = "KEY", help_heading = LAYOUT)]
    pub rows_key: Option<String>,
    /// Each row has one quantity's name and value; give each quantity a column of its own
    #[arg(long, value_name = "NAME,VALUE", help_heading = LAYOUT)]
    pub long: Option<String>,
    /// Keep a row for each quantity as it is
    #[arg(long, help_heading = LAYOUT)]
    pub keep_long: bool,
    /// The text encoding, such as utf-8, utf-16le, windows-1252 or shift_jis
    #[arg(long, value_name = "NAME", help_heading = LAYOUT)]
    pub encoding: Option<String>,
    /// What separates cells: one character, tab, whitespace or none
    #[arg(long, value_name = "CHARACTER", help_heading = LAYOUT)]
    #[serde(deserialize_with = "spelt::separator")]
    pub separator: Option<Separator>,
    /// How cells are quoted
    #[arg(long, value_name = "STYLE", help_heading = LAYOUT)]
    #[serde(deserialize_with = "spelt::choice")]
    pub quoting: Option<Quoting>,
    /// The decimal mark; the other mark then separates thousands
    #[arg(long, value_name = "MARK", help_heading = LAYOUT)]
    #[serde(deserialize_with = "spelt::choice")]
    pub decimal: Option<Decimal>,
    /// The number of lines above the table
    #[arg(long, value_name = "N", help_heading = LAYOUT)]
    pub skip_lines: Option<u64>,
    /// The table's first row names the columns
    #[arg(long, help_heading = LAYOUT)]
    pub header: bool,
    /// The table's first row is data; columns are c1, c2, ...
    #[arg(long, help_heading = LAYOUT)]
    pub no_header: bool,
    /// Whether the row below the header gives units
    #[arg(long, value_name = "BOOL", help_heading = LAYOUT)]
    pub units_row: Option<bool>,
    /// A row may end early; the cells that it lacks are missing
    #[arg(long, help_heading = LAYOUT)]
    pub short_rows: bool,
    /// Keep an unnamed first column of row names or numbers
    #[arg(long, help_heading = LAYOUT)]
    pub keep_row_names: bool,
    /// Keep a last row that starts with "Total"
    #[arg(long, help_heading = LAYOUT)]
    pub keep_totals: bool,
    /// Leave out such a row, even if its numbers are not the sums of the others
    #[arg(long, help_heading = LAYOUT)]
    pub drop_totals: bool,

    /// Columns that the stream or model already has. They keep their class and their spelling.
    #[arg(skip)]
    #[serde(skip)]
    pub expected: Vec<(String, Class)>,
    /// The zone of times for which neither a flag nor the file names one.
    #[arg(skip)]
    #[serde(skip)]
    pub usual_timezone: Option<String>,
    /// How the stream's last file was read. It counts if this one has much the same header.
    #[arg(skip)]
    #[serde(skip)]
    pub last_time: Option<Recipe>,
}

impl Options {
    pub(crate) fn check(&self) -> Result<()> {
        one_at_most([
            (TIME_COLUMN, self.time_column.is_some()),
            (NO_TIME_COLUMN, self.no_time_column),
            (START, self.start.is_some()),
        ])?;
        needs(self.interval.as_ref().map(|_| INTERVAL), START, self.start.is_some())?;
        one_at_most([(LONG, self.long.is_some()), (KEEP_LONG, self.keep_long)])?;
        one_at_most([(HEADER, self.header), (NO_HEADER, self.no_header)])?;
        one_at_most([(KEEP_TOTALS, self.keep_totals), (DROP_TOTALS, self.drop_totals)])
    }

    pub(crate) fn zone_name(&self) -> Option<&str> {
        self.timezone.as_deref().or(self.usual_timezone.as_deref())
    }

    pub(crate) fn expects(&self, name: &str) -> bool {
        self.expected.iter().any(|(known, _)| name_key(known) == name_key(name))
    }
}

fn parse_renaming(text: &str) -> Result<(String, String), &'static str> {
    let names = text.rsplit_once('=').filter(|(_, new)| !new.trim().is_empty());
    names.map(|(old, new)| (old.into(), new.trim().into())).ok_or("write OLD=NEW")
}

/// Splits `NAME=UNIT`. The unit may be empty.
pub fn parse_unit(text: &str) -> Result<(String, String), &'static str> {
    let (name, unit) = text.rsplit_once('=').ok_or("write NAME=UNIT, such as temperature=degC")?;
    Ok((name.into(), unit.trim().into()))
}

/// In a request, a value is spelt as its flag's is.
mod spelt {
    use clap::ValueEnum;
    use serde::{Deserialize, Deserializer, de::Error};

    use super::Separator;

    type Pair = (String, String);

    pub fn choice<'de, D: Deserializer<'de>, T: ValueEnum>(
        input: D,
    ) -> Result<Option<T>, D::Error> {
        let names = Vec::from_iter(T::value_variants().iter().map(super::spelling)).join(", ");
        let choice = T::from_str(&String::deserialize(input)?, false);
        choice.map(Some).map_err(|_| D::Error::custom(format!("choose one of: {names}")))
    }

    pub fn separator<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Separator>, D::Error> {
        String::deserialize(input)?.parse().map(Some).map_err(D::Error::custom)
    }

    pub fn renamings<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Pair>, D::Error> {
        let texts = Vec::<String>::deserialize(input)?;
        texts.iter().map(|text| super::parse_renaming(text).map_err(D::Error::custom)).collect()
    }

    pub fn units<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Pair>, D::Error> {
        let texts = Vec::<String>::deserialize(input)?;
        texts.iter().map(|text| super::parse_unit(text).map_err(D::Error::custom)).collect()
    }
}

const COLUMNS: &str = "Columns of the file";
const TIME: &str = "Time in the file";
const LAYOUT: &str = "Layout of the file (detected unless given)";

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decimal {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeUnit {
    /// Seconds since 1970
    S,
    Ms,
    Us,
    Ns,
    /// A spreadsheet's days since 1899-12-30
    Days,
    /// Digits such as 2024030114, for 14:00 on 1 March
    Packed,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RepeatedHour {
    /// Still summer time
    First,
    Second,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Quoting {
    /// "a ""b"""
    Double,
    /// "a \"b\""
    Backslash,
    /// 'a'
    Single,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Separator {
    /// One ASCII character.
    Byte(u8),
    /// Any run of spaces and tabs.
    Whitespace,
    /// The file has one column.
    None,
}

const SEPARATOR_NAMES: [(&str, Separator); 8] = [
    ("comma", Separator::Byte(b',')),
    ("semicolon", Separator::Byte(b';')),
    ("tab", Separator::Byte(b'\t')),
    ("whitespace", Separator::Whitespace),
    ("none", Separator::None),
    ("\\t", Separator::Byte(b'\t')),
    ("space", Separator::Whitespace),
    (" ", Separator::Whitespace),
];

impl FromStr for Separator {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (SEPARATOR_NAMES.iter().find(|(name, _)| *name == text), text.as_bytes()) {
            (Some((_, separator)), _) => Ok(*separator),
            (None, [byte]) if !b"\"\r\n".contains(byte) => Ok(Self::Byte(*byte)),
            _ => Err("give one ASCII character, or tab, whitespace or none"),
        }
    }
}

impl fmt::Display for Separator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (SEPARATOR_NAMES.iter().find(|(_, separator)| separator == self), self) {
            (None, Self::Byte(byte)) => write!(formatter, "{}", byte.escape_ascii()),
            (named, _) => formatter.write_str(named.map_or("", |(name, _)| name)),
        }
    }
}

/// How a choice is spelt on the command line.
pub(crate) fn spelling(choice: &impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
