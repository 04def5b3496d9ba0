//! Names for devices that are enrolled together.

use std::path::Path;

use priviot_error::{Code, Result, setting::NAME_COLUMN};
use priviot_table::{Options, Table, Value};

use crate::Catalogue;

/// One catalogue entry holds them all.
const FLEET_DEVICES_MAX: u64 = 50_000;

fn check_size(devices: u64) -> Result<()> {
    if (1..=FLEET_DEVICES_MAX).contains(&devices) {
        return Ok(());
    }
    let hint = if devices == 0 { "name at least one" } else { "enrol the fleet in parts" };
    let cause = format!("one command enrols 1 to {FLEET_DEVICES_MAX} devices, not {devices}");
    Err(Code::Limit.error(cause, hint))
}

/// One name from each row of a table with a header. Names stay as written, so 007 is not 7.
pub fn read_device_names(path: &Path, column: &str) -> Result<Vec<String>> {
    let options = Options {
        device_column: Some(column.into()),
        header: true,
        units_row: Some(false),
        no_time_column: true,
        keep_totals: true,
        keep_long: true,
        columns: vec![column.into()],
        ..Options::default()
    };
    let table = Table::open(path, &options).map_err(|mut error| {
        error.hint = format!(
            "{}; the names come from the column {column:?}, or {NAME_COLUMN}",
            error.hint.marked()
        )
        .into();
        error
    })?;
    check_size(table.row_count())?;
    let mut names = Vec::new();
    table.for_each_row(|row| {
        if let Some(Value::Text(name)) = table.device_column().map(|index| &row[index]) {
            names.push((*name).into());
        }
        Ok(())
    })?;
    Ok(names)
}

impl Catalogue {
    /// `PREFIX-0001` and so on, after the highest number that the stream has used.
    pub fn numbered_names(&self, stream: &str, prefix: &str, count: usize) -> Result<Vec<String>> {
        check_size(count as u64)?;
        let senders = &self.stream(stream)?.1.senders;
        let numbers = senders.iter().filter_map(|sender| {
            sender.device.strip_prefix(prefix)?.strip_prefix('-')?.parse::<u32>().ok()
        });
        let first = u64::from(numbers.max().unwrap_or(0)) + 1;
        Ok((first..).take(count).map(|number| format!("{prefix}-{number:04}")).collect())
    }
}
