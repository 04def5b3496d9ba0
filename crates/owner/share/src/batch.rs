//! What a reader gets.

use priviot_error::{Code, Error, Result};
use priviot_frame::{FieldType, Layout, Schema};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Content {
    Rows(Batch),
    /// The codes of the warnings that the owner saw.
    Doubts(Vec<String>),
}

#[derive(Serialize, Deserialize)]
pub struct Batch {
    /// Its categories have only the levels that these rows use.
    pub schema: Schema,
    /// Its name and place, if the devices' names are to be a column.
    pub device_column: Option<(String, usize)>,
    /// Each device's name, and how many of the next rows are its own.
    pub runs: Vec<(String, usize)>,
    #[serde(with = "priviot_job::bytes")]
    pub rows: Vec<u8>,
}

/// The levels of each field that is a category.
pub fn levels_mut(schema: &mut Schema) -> impl Iterator<Item = (usize, &mut Vec<String>)> {
    schema.fields.iter_mut().enumerate().filter_map(|(index, field)| match &mut field.kind {
        FieldType::Category { levels } => Some((index, levels)),
        _ => None,
    })
}

/// Appends the row, with the same values in a layout that has other levels.
pub fn repack(from: &Layout, row: &[u8], to: &Layout, rows: &mut Vec<u8>) -> Result<()> {
    to.pack(from.slots().iter().map(|slot| slot.read(row)), rows).map_err(unfit)
}

pub fn unfit(error: priviot_frame::Error) -> Error {
    Code::BadInput.error(format!("a row does not fit a share: {error}"), "leave that field out")
}
