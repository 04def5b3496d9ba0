//! The rows that a file may repeat, held so that each of its own can be looked up by device and time.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use priviot_error::{Code, Result, name_key, setting::AGAIN};
use priviot_model::unit::{Conversion, conversion};
use priviot_table::{Table, Value};

use crate::erase::RowId;

const BYTES_MAX: usize = 4 << 30;
/// No number has these bits.
const MISSING: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(super) enum Place {
    Imported(RowId),
    Live,
    /// In an earlier file of the same command.
    File {
        file: usize,
        row: u64,
    },
}

struct Row {
    place: Place,
    /// The row before it with the same device and time.
    twin: Option<usize>,
    /// One of the file's rows has been found to be this one.
    is_claimed: bool,
}

pub(super) struct Known<'t> {
    table: &'t Table,
    rows: Vec<Row>,
    /// For each row, a fingerprint for each of the table's columns.
    values: Vec<u64>,
    last: HashMap<(usize, i64), usize>,
}

/// For each of the table's columns, where some other rows have it, and the way into its unit.
pub(super) struct Mapping(Vec<Option<(usize, Conversion)>>);

/// A known row with a value that a row of the file contradicts, or adds.
pub(super) struct Difference {
    pub row: usize,
    pub column: usize,
}

/// Whether the column says which row this is, and holds no reading.
fn is_key(table: &Table, column: usize) -> bool {
    [table.time_column(), table.device_column()].contains(&Some(column))
}

fn fingerprint(value: Value<'_>, conversion: Conversion) -> u64 {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    match value {
        Value::Missing => MISSING,
        // As floats, neighbouring counts of this size would pass for one.
        Value::Integer(whole) if whole.unsigned_abs() > 1 << f64::MANTISSA_DIGITS => {
            hasher.hash_one(whole) >> 1
        }
        // Adding zero makes one number of 0 and -0.
        Value::Integer(whole) => (conversion.apply(whole as f64) + 0.0).to_bits(),
        Value::Number(number) => (conversion.apply(number) + 0.0).to_bits(),
        Value::Bool(truth) => truth.into(),
        Value::Time(time) => hasher.hash_one(time) >> 1,
        Value::Text(text) => hasher.hash_one(text) >> 1,
    }
}

impl<'t> Known<'t> {
    pub fn new(table: &'t Table) -> Self {
        Self { table, rows: Vec::new(), values: Vec::new(), last: HashMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// For rows with these names and units.
    pub fn mapping<'n>(
        &self,
        columns: impl Iterator<Item = (&'n str, Option<&'n str>)>,
    ) -> Mapping {
        let others: HashMap<_, _> =
            columns.zip(0..).map(|((name, unit), place)| (name_key(name), (place, unit))).collect();
        let places = self.table.columns().iter().enumerate().map(|(index, column)| {
            let &(place, unit) =
                others.get(&name_key(&column.name)).filter(|_| !is_key(self.table, index))?;
            Some((place, conversion(unit, column.unit.as_deref())?))
        });
        Mapping(places.collect())
    }

    pub fn add<'v>(
        &mut self,
        key: (usize, i64),
        place: Place,
        mapping: &Mapping,
        value: impl Fn(usize) -> Value<'v>,
    ) -> Result<()> {
        let own = mapping.0.iter().map(|own| {
            own.map_or(MISSING, |(index, conversion)| fingerprint(value(index), conversion))
        });
        self.values.extend(own);
        let twin = self.last.insert(key, self.rows.len());
        self.rows.push(Row { place, twin, is_claimed: false });
        if 8 * self.values.len() + 100 * self.rows.len() > BYTES_MAX {
            let cause = "the rows that the file may repeat take more than 4 GiB to compare";
            return Err(Code::Limit.error(
                cause,
                format!("split the file by time, or pass {AGAIN} to add all of its rows"),
            ));
        }
        Ok(())
    }

    /// Claims the row that has all of these values, if there is one. Else it returns how the
    /// others of that device and time differ, but for those that have none of these fields.
    pub fn claim_equal(
        &mut self,
        key: (usize, i64),
        values: &[Value<'_>],
    ) -> Result<(), Vec<Difference>> {
        let present = values
            .iter()
            .enumerate()
            .filter(|(column, value)| !is_key(self.table, *column) && **value != Value::Missing);
        let mut differences = Vec::new();
        let mut next = self.last.get(&key).copied();
        while let Some(row) = next {
            next = self.rows[row].twin;
            let known = &self.values[row * values.len()..][..values.len()];
            match present
                .clone()
                .find(|(column, value)| known[*column] != fingerprint(**value, Conversion::NONE))
            {
                _ if self.rows[row].is_claimed => {}
                None => {
                    self.rows[row].is_claimed = true;
                    return Ok(());
                }
                Some((column, _))
                    if present.clone().any(|(column, _)| known[column] != MISSING) =>
                {
                    differences.push(Difference { row, column })
                }
                Some(_) => {}
            }
        }
        Err(differences)
    }

    /// None if another of the file's rows has claimed it.
    pub fn claim(&mut self, row: usize) -> Option<Place> {
        let row = &mut self.rows[row];
        (!std::mem::replace(&mut row.is_claimed, true)).then_some(row.place)
    }
}
