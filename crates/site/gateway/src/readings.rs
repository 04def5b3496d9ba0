//! Plain readings, from JSON or SenML, and how they become a stream's rows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use priviot_error::name_key;
use priviot_frame::{Cell, FieldType, Layout};
use serde_json::Value;

use crate::admission::Rejection;

/// The values of one device at one time, each under its dotted path in lower case.
pub struct Reading {
    time: Timestamp,
    values: BTreeMap<String, String>,
}

impl Reading {
    pub fn from_json(object: &Value, time: Option<Timestamp>) -> Self {
        let mut reading =
            Self { time: time.unwrap_or_else(Timestamp::now), values: BTreeMap::new() };
        reading.flatten("", object);
        reading
    }

    fn flatten(&mut self, path: &str, value: &Value) {
        // Each value repeats its path, so unbounded ones would multiply a message's size.
        const PATH_BYTES_MAX: usize = 200;
        let below = |name: &str| {
            if path.is_empty() { name_key(name) } else { format!("{path}.{}", name_key(name)) }
        };
        match value {
            _ if path.len() > PATH_BYTES_MAX => {}
            Value::Null => {}
            Value::Object(members) => {
                members.iter().for_each(|(name, member)| self.flatten(&below(name), member))
            }
            Value::Array(items) => (items.iter().enumerate())
                .for_each(|(index, item)| self.flatten(&below(&index.to_string()), item)),
            Value::String(text) => drop(self.values.insert(path.into(), text.clone())),
            other => drop(self.values.insert(path.into(), other.to_string())),
        }
    }

    /// For each device in the pack, its readings in the order of their times.
    pub fn from_senml(pack: &[u8]) -> Option<BTreeMap<String, Vec<Self>>> {
        let now = Some(Timestamp::now());
        let timed = |record: priviot_senml::Reading| Some((record.time(now)?, record));
        let mut records: Vec<_> =
            priviot_senml::readings(pack)?.into_iter().map(timed).collect::<Option<_>>()?;
        records.sort_by_key(|(time, _)| *time);
        let mut devices = BTreeMap::<_, Vec<Self>>::new();
        for (time, record) in records {
            for value in record.values {
                let readings = devices.entry(record.device.clone()).or_default();
                let name = name_key(&value.name);
                match readings.last_mut() {
                    Some(last) if last.time == time && !last.values.contains_key(&name) => {
                        last.values.insert(name, value.text);
                    }
                    _ => readings.push(Self { time, values: [(name, value.text)].into() }),
                }
            }
        }
        Some(devices)
    }

    /// By its whole path, or else by an ending that only one path has.
    fn find(&self, path: &str) -> Result<Option<&str>, ()> {
        if let Some(text) = self.values.get(path) {
            return Ok(Some(text));
        }
        let ends_so =
            |known: &str| known.strip_suffix(path).is_some_and(|rest| rest.ends_with('.'));
        let mut found = self.values.iter().filter(|(known, _)| ends_so(known));
        let first = found.next().map(|(_, text)| &**text);
        if found.next().is_none() { Ok(first) } else { Err(()) }
    }

    pub fn has(&self, path: &str) -> bool {
        self.find(path) != Ok(None)
    }

    /// Appends a row, or nothing if the reading has no field of the stream. `paths` has one entry
    /// for each field.
    pub fn pack(
        &self,
        layout: &Layout,
        paths: &[String],
        payload: &mut Vec<u8>,
    ) -> Result<bool, Rejection> {
        let unfit = |index: usize, problem: &str| {
            let name = &layout.slots()[index].field().name;
            Rejection::new("does_not_fit", format!("field {name:?} {problem}"))
        };
        let mut cells = Vec::new();
        let mut has_value = false;
        for (index, (slot, path)) in layout.slots().iter().zip(paths).enumerate() {
            let text = self
                .find(path)
                .map_err(|()| unfit(index, "is in several places; name one in `fields`"))?;
            let cell = text.map(|text| cell(&slot.field().kind, text));
            cells.push(if layout.time_slot().is_some_and(|time| std::ptr::eq(time, slot)) {
                // Tasmota writes local time with no offset, which says less than our own clock.
                cell.flatten().unwrap_or(Cell::Time(self.time.as_nanosecond()))
            } else {
                has_value |= cell.is_some();
                cell.unwrap_or(Some(Cell::Missing))
                    .ok_or_else(|| unfit(index, "has another type"))?
            });
        }
        if has_value {
            layout.pack(cells, payload).map_err(|error| match error {
                priviot_frame::Error::DoesNotFit(index) => {
                    unfit(index, "is absent or out of range")
                }
                other => Rejection::new("does_not_fit", other.to_string()),
            })?;
        }
        Ok(has_value)
    }
}

fn cell<'a>(kind: &FieldType, text: &'a str) -> Option<Cell<'a>> {
    let number = || text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    match kind {
        FieldType::Category { .. } | FieldType::Text { .. } => Some(Cell::Text(text)),
        FieldType::Bool => match &*name_key(text) {
            "true" | "on" | "1" => Some(Cell::Bool(true)),
            "false" | "off" | "0" => Some(Cell::Bool(false)),
            _ => None,
        },
        FieldType::Time(_) => (text.parse().ok().map(Timestamp::as_nanosecond))
            .or_else(|| {
                Some((number()? * 1e6).round() as i128).and_then(|micro| micro.checked_mul(1_000))
            })
            .map(Cell::Time),
        _ => text.parse().ok().map(Cell::Integer).or_else(|| number().map(Cell::Number)),
    }
}
