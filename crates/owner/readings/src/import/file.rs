//! One file of an import: its table, and the schema and devices that follow from it.

use std::{collections::HashMap, path::Path};

use priviot_catalogue::{Import, fields};
use priviot_error::{
    Code, Result, Warning,
    setting::{COLUMNS, PAD_TEXT},
};
use priviot_frame::{Field, FieldType, Schema, TimeUnit, Width};
use priviot_job::Digest;
use priviot_table::{Column, Kind, Options, Table, Value};

use super::{FileReport, ImportRequest};
use crate::{
    Progress,
    sealing::{Outbox, cell, unsealable},
};

pub(super) struct File {
    pub table: Table,
    pub import: Import,
    pub devices: Vec<String>,
    pub warnings: Vec<Warning>,
    /// Rows that the stream has, or that give way to others.
    pub left_out: RowSet,
    pub repeated_rows: u64,
    pub conflicting_rows: u64,
}

/// Rows of a table, by their numbers.
#[derive(Default)]
pub(super) struct RowSet {
    members: Vec<bool>,
    count: u64,
}

impl RowSet {
    pub fn insert(&mut self, number: u64) {
        let number = number as usize;
        self.members.resize(self.members.len().max(number + 1), false);
        self.count += u64::from(!std::mem::replace(&mut self.members[number], true));
    }

    fn contains(&self, number: u64) -> bool {
        self.members.get(number as usize) == Some(&true)
    }
}

impl File {
    pub fn open(path: &Path, options: &Options, request: &ImportRequest) -> Result<Self> {
        let table = Table::open(path, options)?;
        let name = |part: Option<&std::ffi::OsStr>| match part.filter(|_| path != Path::new("-")) {
            Some(part) => part.to_string_lossy().into_owned(),
            None => "stdin".into(),
        };
        let device_column = table.device_column().map(|index| (&table.columns()[index], index));
        let devices = match device_column {
            Some((Column { kind: Kind::Category { levels }, .. }, _)) => levels.clone(),
            _ => vec![request.device.clone().unwrap_or_else(|| name(path.file_stem()))],
        };
        let stored = || {
            table
                .columns()
                .iter()
                .enumerate()
                .filter(|(index, _)| Some(*index) != table.device_column())
        };
        let schema = Schema {
            fields: stored().map(|(_, column)| field(column)).collect(),
            time_field: stored().position(|(index, column)| {
                Some(index) == table.time_column() && column.kind != Kind::Empty
            }),
        };
        let device_column = device_column.map(|(column, index)| (column.name.clone(), index));
        let import = Import {
            file: name(path.file_name()),
            digest: Digest(table.digest()),
            schema,
            device_column,
            again: request.again,
            finished_at: None,
            undone: false,
        };
        Ok(Self {
            table,
            import,
            devices,
            warnings: Vec::new(),
            left_out: RowSet::default(),
            repeated_rows: 0,
            conflicting_rows: 0,
        })
    }

    /// A frame's length must not depend on a value, so every text takes the room of the longest.
    pub fn check_padding(&self) -> Result<()> {
        const PADDING_BYTES_FREE: u64 = 1 << 20;
        const GROWTH_MAX: u64 = 10;
        let rows = self.table.row_count();
        let padded = self.table.columns().iter().filter_map(|column| match column.kind {
            Kind::Text { bytes_max, bytes_total } => Some((
                (rows * bytes_max as u64).saturating_sub(bytes_total),
                bytes_max,
                &column.name,
            )),
            _ => None,
        });
        let padding: u64 = padded.clone().map(|(padding, ..)| padding).sum();
        let stored = rows * fields::layout(&self.import.schema)?.row_bytes() as u64;
        let is_inflated =
            padding > PADDING_BYTES_FREE && stored > GROWTH_MAX * stored.saturating_sub(padding);
        let Some((_, longest, name)) = padded.max().filter(|_| is_inflated) else { return Ok(()) };
        Err(Code::Limit.error(
            format!(
                "{}: the longest text of {name:?} has {longest} bytes, and every row is padded to that so as to hide its length; the rows would take {} MB, nearly all of it padding",
                self.import.file,
                stored.div_ceil(1_000_000)
            ),
            format!("import the rows with long texts from a file of their own, leave the column out with {COLUMNS}, or pass {PAD_TEXT}"),
        ))
    }

    pub fn new_rows(&self) -> u64 {
        self.table.row_count() - self.left_out.count
    }

    /// Visits each row that is not left out, with its number and its device's place among `devices`.
    pub fn for_each_row(
        &self,
        mut visit: impl FnMut(u64, usize, &[Value<'_>]) -> Result<()>,
    ) -> Result<()> {
        let places: HashMap<&str, usize> =
            self.devices.iter().map(String::as_str).zip(0..).collect();
        let mut numbers = 0..;
        self.table.for_each_row(|values| {
            let number = numbers.next().unwrap_or_default();
            if self.left_out.contains(number) {
                return Ok(());
            }
            let place = match self.table.device_column().map(|column| values[column]) {
                Some(Value::Text(name)) => places.get(name).copied(),
                Some(_) => None,
                None => Some(0),
            };
            let changed = || {
                Code::Conflict.error(
                    format!("{} changed while it was being read", self.import.file),
                    "import it again",
                )
            };
            visit(number, place.ok_or_else(changed)?, values)
        })
    }

    /// A device all of whose rows are left out gets no sender.
    pub fn forget_idle_devices(&mut self) -> Result<()> {
        let mut has_rows =
            vec![self.left_out.count == 0 || self.devices.len() == 1; self.devices.len()];
        if has_rows.contains(&false) {
            self.for_each_row(|_, device, _| {
                has_rows[device] = true;
                Ok(())
            })?;
        }
        let mut has_rows = has_rows.into_iter();
        self.devices.retain(|_| has_rows.next() == Some(true));
        Ok(())
    }

    pub fn seal(&self, outbox: &mut Outbox, progress: &dyn Fn(Progress)) -> Result<()> {
        let layout = fields::layout(&self.import.schema)?;
        let device_column = self.table.device_column();
        let mut row = Vec::new();
        self.for_each_row(|number, device, values| {
            let stored =
                values.iter().enumerate().filter(|(column, _)| Some(*column) != device_column);
            row.clear();
            layout.pack(stored.map(|(_, value)| cell(value)), &mut row).map_err(unsealable)?;
            if number.is_multiple_of(1 << 14) {
                progress(Progress {
                    stage: "sealing rows",
                    done: number,
                    total: self.table.row_count(),
                });
            }
            outbox.add(device, &layout, &row)
        })
    }

    pub fn report(&self) -> FileReport {
        FileReport {
            file: self.import.file.clone(),
            rows: self.new_rows(),
            repeated_rows: self.repeated_rows,
            conflicting_rows: self.conflicting_rows,
            skipped_rows: self.table.skipped_rows(),
            frames: 0,
            devices: self.devices.len(),
            detected: self.table.detected().clone(),
            schema: self.import.schema.clone(),
            warnings: [self.table.warnings(), &self.warnings].concat(),
        }
    }
}

/// The narrowest type that holds every value. Each import has its own schema, so a later file may
/// go past an earlier one's ranges and levels.
fn field(column: &Column) -> Field {
    let kind = match &column.kind {
        Kind::Integer { min, max } => FieldType::whole(
            Width::ALL
                .into_iter()
                .find(|width| width.holds(*min) && width.holds(*max))
                .unwrap_or(Width::I64),
        ),
        Kind::Number => FieldType::F64,
        Kind::Bool => FieldType::Bool,
        Kind::Time { nanoseconds: true } => FieldType::Time(TimeUnit::Nanoseconds),
        Kind::Time { nanoseconds: false } => FieldType::Time(TimeUnit::Microseconds),
        Kind::Category { levels } => FieldType::Category { levels: levels.clone() },
        // Rounded up, so that the size of a frame does not give the longest text's length.
        Kind::Text { bytes_max, .. } => {
            FieldType::Text { bytes_max: bytes_max.max(&1).next_multiple_of(16) as u16 }
        }
        Kind::Empty => fields::EMPTY,
    };
    Field {
        name: column.name.clone(),
        kind,
        optional: column.missing > 0,
        unit: column.unit.clone(),
    }
}
