mod datasets;
mod headers;
mod json;
mod layout;
mod long;
mod passes;
mod recipes;
mod round_trip;
mod times;
mod values;
mod vendor_times;
mod workbook;

use std::{io::Write, path::Path};

use clap::Parser;
use priviot_error::{Code, Error, Result};
use priviot_table::{Kind, Options, Table, Value};

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    options: Options,
}

fn options(flags: &str) -> Options {
    Command::parse_from(["import"].into_iter().chain(flags.split_whitespace())).options
}

fn open_with(content: impl AsRef<[u8]>, options: &Options) -> Result<Table> {
    let mut file = tempfile::Builder::new().suffix("sample").tempfile().unwrap();
    file.write_all(content.as_ref()).unwrap();
    Table::open(file.path(), options)
}

#[track_caller]
fn open(content: impl AsRef<[u8]>, flags: &str) -> Table {
    open_with(content, &options(flags)).unwrap()
}

fn open_path(path: &Path, flags: &str) -> Table {
    Table::open(path, &options(flags)).unwrap()
}

/// The names and then each row, in a form that shows every value's type.
fn lines(table: &Table) -> Vec<String> {
    let names: Vec<_> = table.columns().iter().map(|column| column.name.as_str()).collect();
    let mut lines = vec![names.join("|")];
    let outcome = table.for_each_row(|row| {
        assert_eq!(row.len(), names.len());
        let cells =
            row.iter().zip(table.columns()).map(|(value, column)| spell(*value, &column.kind));
        lines.push(cells.collect::<Vec<_>>().join("|"));
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(lines.len() as u64, table.row_count() + 1);
    lines
}

fn spell(value: Value<'_>, kind: &Kind) -> String {
    match (value, kind) {
        (Value::Missing, _) => "_".to_owned(),
        (Value::Integer(n), Kind::Integer { min, max }) if (*min..=*max).contains(&n) => {
            n.to_string()
        }
        (Value::Number(number), Kind::Number) if number.is_finite() => format!("{number:?}"),
        (Value::Bool(flag), Kind::Bool) => flag.to_string(),
        (Value::Time(time), Kind::Time { .. }) => time.to_string(),
        (Value::Text(text), Kind::Category { levels })
            if levels.binary_search(&text.into()).is_ok() =>
        {
            format!("'{text}'")
        }
        (Value::Text(text), Kind::Text { bytes_max, .. }) if text.len() <= *bytes_max => {
            format!("'{text}'")
        }
        _ => panic!("{value:?} is not of kind {kind:?}"),
    }
}

/// As `lines`, joined by " / ".
#[track_caller]
fn read(content: impl AsRef<[u8]>, flags: &str) -> String {
    lines(&open(content, flags)).join(" / ")
}

/// The rows' times, to the minute and without their year.
#[track_caller]
fn times(content: impl AsRef<[u8]>, flags: &str) -> String {
    let table = open(content, flags);
    let column = table.time_column().expect("the rows have a time");
    let rows = lines(&table).split_off(1);
    Vec::from_iter(rows.iter().map(|row| &row.split('|').nth(column).unwrap()[5..16])).join(" ")
}

fn units(table: &Table) -> Vec<&str> {
    table.columns().iter().map(|column| column.unit.as_deref().unwrap_or("")).collect()
}

/// Asserts an error whose cause or hint has each of `parts`.
#[track_caller]
fn refused(content: impl AsRef<[u8]>, flags: &str, code: Code, parts: &[&str]) {
    let error: Error = match open_with(content, &options(flags)) {
        Ok(table) => panic!("read as {:?}", lines(&table)),
        Err(error) => error,
    };
    let message = format!("{} {}", error.cause, error.hint);
    assert!(error.code == code && parts.iter().all(|part| message.contains(part)), "{error:?}");
}

#[track_caller]
fn warns(table: &Table, part: &str) {
    assert!(
        table.warnings().iter().any(|warning| warning.message.contains(part)),
        "{:?}",
        table.warnings()
    );
}
