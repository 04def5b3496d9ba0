//! A family's message once it has been read, and before its values have fields.

use jiff::Timestamp;
use priviot_frame::Field;
use serde::{Deserialize, Serialize};

use super::fields::Quantity;

/// A held message has this form, so it is a stored format.
#[derive(Serialize, Deserialize)]
pub struct Arrival {
    pub stream: String,
    pub device: String,
    pub time: Timestamp,
    pub values: Vec<(Quantity, String)>,
}

impl Arrival {
    /// The place of each value, in `fields` as they are after this.
    pub fn places(&self, fields: &mut Vec<Field>) -> Vec<Option<usize>> {
        let mut taken = Vec::new();
        let mut place = |quantity: &Quantity| {
            quantity.place_in(fields, &taken).inspect(|place| taken.push(*place))
        };
        self.values.iter().map(|(quantity, _)| place(quantity)).collect()
    }
}
