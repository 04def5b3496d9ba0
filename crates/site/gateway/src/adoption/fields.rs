//! Which field of a stream a value belongs in.

use priviot_frame::{Field, FieldType, TimeUnit};
use serde::{Deserialize, Serialize};

use crate::readings::text;

/// Every row has room for every field, and whoever can publish on the broker can add one.
pub const FIELDS_MAX: usize = 200;
const TEXT_BYTES: u16 = 48;
const NAME_CHARACTERS_MAX: usize = 100;
/// Queries have columns of these names already.
const RESERVED: [&str; 2] = ["time", "device"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Number,
    Bool,
    Text,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quantity {
    pub name: String,
    /// None if the sensor has no value just now.
    pub kind: Option<Kind>,
    pub unit: Option<String>,
}

impl Kind {
    pub fn of(value: &str) -> Option<Self> {
        match value {
            _ if text::is_absent(value) => None,
            _ if text::number(value).is_some() => Some(Self::Number),
            _ if text::truth(value).is_some() => Some(Self::Bool),
            _ => Some(Self::Text),
        }
    }

    fn field_type(self) -> FieldType {
        match self {
            Self::Number => FieldType::F64,
            Self::Bool => FieldType::Bool,
            Self::Text => FieldType::Text { bytes_max: TEXT_BYTES },
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Number => "number",
            Self::Bool => "bool",
            Self::Text => "text",
        }
    }
}

pub fn time_field() -> Field {
    let kind = FieldType::Time(TimeUnit::Microseconds);
    Field { name: "time".into(), kind, optional: false, unit: None }
}

/// Words in lower case between underscores, which SQL takes with no quotes.
pub fn tidy(name: &str) -> String {
    let words =
        name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let joined = Vec::from_iter(words).join("_").to_lowercase();
    joined.chars().take(NAME_CHARACTERS_MAX).collect()
}

impl Quantity {
    /// The place of its field, which is added if there is none. One name can mean two things, as
    /// `voltage` does in mV for a battery and in V for a plug; the second then gets a longer name.
    /// `taken` are the places of the message's other values.
    pub fn place_in(&self, fields: &mut Vec<Field>, taken: &[usize]) -> Option<usize> {
        for name in self.names() {
            match fields.iter().position(|field| field.name.to_lowercase() == name) {
                Some(place) if self.fits(&fields[place]) && !taken.contains(&place) => {
                    return Some(place);
                }
                Some(_) => {}
                None => {
                    let kind = self.kind.filter(|_| fields.len() < FIELDS_MAX)?;
                    let unit = self.unit.clone().filter(|_| kind == Kind::Number);
                    fields.push(Field { name, kind: kind.field_type(), optional: true, unit });
                    return Some(fields.len() - 1);
                }
            }
        }
        None
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let own = if self.name.is_empty() { "value" } else { &self.name };
        let unit = self.unit.as_deref().map(tidy).filter(|unit| !unit.is_empty());
        let endings = unit.into_iter().chain(self.kind.map(|kind| kind.name().into()));
        let endings = endings.chain((2..10).map(|number: u8| number.to_string()));
        let plain = (!RESERVED.contains(&own)).then(|| own.to_owned());
        plain.into_iter().chain(endings.map(move |ending| format!("{own}_{ending}")))
    }

    fn fits(&self, field: &Field) -> bool {
        match (&field.kind, self.kind) {
            (FieldType::Text { .. }, Some(Kind::Number)) => self.unit.is_none(),
            (FieldType::Text { .. }, _) | (FieldType::Bool, Some(Kind::Bool) | None) => true,
            (FieldType::F64, Some(Kind::Number) | None) => {
                self.unit.is_none() || field.unit.is_none() || self.unit == field.unit
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_another_unit_or_type_never_share_a_field() {
        let mut fields = vec![time_field()];
        let mut place = |name: &str, value, unit: Option<&str>| {
            let quantity =
                Quantity { name: tidy(name), kind: Kind::of(value), unit: unit.map(String::from) };
            quantity.place_in(&mut fields, &[]).map(|place| fields[place].name.clone())
        };
        for (name, value, unit, expected) in [
            ("voltage", "3000", Some("mV"), "voltage"),
            ("voltage", "230", Some("V"), "voltage_v"),
            ("voltage", "nan", Some("V"), "voltage_v"),
            ("voltage", "2900", Some("mV"), "voltage"),
            ("state", "ON", None, "state"),
            ("state", "OPEN", None, "state_text"),
            ("time", "12", None, "time_number"),
            ("ENERGY.Power/0", "5", None, "energy_power_0"),
        ] {
            assert_eq!(place(name, value, unit).unwrap(), expected);
        }
        assert_eq!(place("lux", "unavailable", None), None);
    }
}
