//! Resolves the records of SenML packs in JSON (RFC 8428), for files and for the gateway.

use std::{borrow::Cow, collections::BTreeMap};

use jiff::Timestamp;
use priviot_error::shown;
use priviot_frame::NAME_BYTES_MAX;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

/// Section 4.5.3: a time below 2^28 seconds counts from now.
const RELATIVE_NANOSECONDS_MAX: i128 = (1 << 28) * 1_000_000_000;
const VERSION_MAX: u32 = 10;

/// A record with its base fields applied.
pub struct Reading {
    pub device: String,
    pub unit: Option<String>,
    /// A value, a sum, both or neither.
    pub values: Vec<Value>,
    nanoseconds: i128,
}

pub struct Value {
    pub name: String,
    pub text: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Number,
    Text,
    Flag,
}

impl Reading {
    pub fn states_a_time(&self) -> bool {
        self.nanoseconds != 0
    }

    pub fn counts_from_now(&self) -> bool {
        self.nanoseconds < RELATIVE_NANOSECONDS_MAX
    }

    /// None if it is out of range. `now` is when the pack was sent.
    pub fn time(&self, now: Option<Timestamp>) -> Option<Timestamp> {
        let now = now.filter(|_| self.counts_from_now()).map_or(0, Timestamp::as_nanosecond);
        instant(self.nanoseconds.saturating_add(now))
    }
}

/// None if it is out of range.
pub fn instant(nanoseconds: i128) -> Option<Timestamp> {
    let range = Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond();
    range.contains(&nanoseconds).then(|| Timestamp::from_nanosecond(nanoseconds).ok())?
}

/// The readings of a whole pack, or `None` if any record is wrong.
pub fn readings(pack: &[u8]) -> Option<Vec<Reading>> {
    let mut base = Base::default();
    let records: Vec<&RawValue> = serde_json::from_slice(pack).ok()?;
    records.into_iter().map(|record| base.resolve(record.get()).ok()).collect()
}

#[derive(Default, Deserialize)]
struct Entry<'a> {
    bn: Option<String>,
    #[serde(borrow)]
    bt: Option<&'a RawValue>,
    bu: Option<String>,
    bv: Option<f64>,
    bs: Option<f64>,
    bver: Option<u32>,
    n: Option<String>,
    u: Option<String>,
    v: Option<&'a RawValue>,
    vs: Option<String>,
    vb: Option<bool>,
    vd: Option<String>,
    s: Option<&'a RawValue>,
    t: Option<&'a RawValue>,
}

/// The base fields in force. Each holds until a later record of the pack replaces it.
#[derive(Default)]
pub struct Base {
    name: String,
    nanoseconds: i128,
    unit: Option<String>,
    value: f64,
    sum: f64,
}

impl Base {
    /// Section 4.6. The error says what is wrong with the record, which is a JSON object.
    pub fn resolve(&mut self, text: &str) -> Result<Reading, String> {
        let members: BTreeMap<Cow<'_, str>, IgnoredAny> = parse(text)?;
        if let Some(key) = members.keys().find(|key| key.ends_with('_')) {
            return Err(format!(
                "the record needs the SenML extension {}, which is not known",
                shown(key)
            ));
        }
        let entry: Entry<'_> = parse(text)?;
        if let Some(version) = entry.bver.filter(|&version| version > VERSION_MAX) {
            return Err(format!(
                "the pack has SenML version {version}; the latest known is {VERSION_MAX}"
            ));
        }
        if let Some(name) = entry.bn {
            self.name = name;
        }
        self.nanoseconds = entry.bt.map_or(Ok(self.nanoseconds), nanoseconds)?;
        self.unit = entry.bu.or(self.unit.take());
        // Each value repeats these two, so long ones would multiply the pack's size.
        if self.name.len() + self.unit.as_ref().map_or(0, String::len) > NAME_BYTES_MAX {
            return Err(format!("the base name and unit are over {NAME_BYTES_MAX} bytes long"));
        }
        self.value = entry.bv.unwrap_or(self.value);
        self.sum = entry.bs.unwrap_or(self.sum);

        let unit = entry.u.or_else(|| self.unit.clone());
        let own_name = entry.n.unwrap_or_default();
        let (device, quantity) = split_name(&self.name, &own_name);
        let name = quantity.or(unit.as_deref()).unwrap_or("value");
        let number = entry.v.map(|value| add(self.value, value)).transpose()?;
        let value = number.map(|number| (number, Kind::Number));
        let value = value.or(entry.vs.or(entry.vd).map(|text| (text, Kind::Text)));
        let value = value.or(entry.vb.map(|flag| (flag.to_string(), Kind::Flag)));
        let sum = entry.s.map(|sum| add(self.sum, sum)).transpose()?;
        let value = value.map(|(text, kind)| Value { name: name.to_owned(), text, kind });
        let values = value
            .into_iter()
            .chain(sum.map(|sum| Value {
                name: format!("{name}_sum"),
                text: sum,
                kind: Kind::Number,
            }))
            .collect();
        let nanoseconds = self.nanoseconds.saturating_add(entry.t.map_or(Ok(0), nanoseconds)?);
        Ok(Reading { device: device.to_owned(), nanoseconds, unit, values })
    }
}

/// The device, and the quantity if the name has one. The base name is the device. A name that
/// stands alone is cut at its last `:` or `/`, unless it ends in a hardware address.
fn split_name<'a>(base: &'a str, own: &'a str) -> (&'a str, Option<&'a str>) {
    let marks = [':', '/'];
    if !base.is_empty() && !own.is_empty() {
        return (base.trim_end_matches(marks), Some(own.trim_start_matches(marks)));
    }
    let whole = if own.is_empty() { base } else { own };
    let is_address = |last: &str| {
        last.is_empty() || last.len() >= 8 && last.bytes().all(|b| b.is_ascii_hexdigit())
    };
    match whole.rsplit_once(marks) {
        Some((device, last)) if !is_address(last) => (device, Some(last)),
        None if !own.is_empty() => ("", Some(own)),
        _ => (whole.trim_end_matches(marks), None),
    }
}

fn parse<'a, T: Deserialize<'a>>(record: &'a str) -> Result<T, String> {
    serde_json::from_str(record).map_err(|error| format!("the record is not valid ({error} of it)"))
}

/// Some gateways quote their numbers.
fn digits(number: &RawValue) -> &str {
    number.get().trim_matches('"').trim()
}

/// In decimal, since a float of seconds cannot hold their fractions.
fn nanoseconds(seconds: &RawValue) -> Result<i128, String> {
    let text = digits(seconds);
    let seconds = text.parse().or_else(|_| Decimal::from_scientific(text)).ok();
    seconds
        .and_then(|seconds| seconds.checked_mul(Decimal::from(1_000_000_000))?.to_i128())
        .ok_or_else(|| format!("{} is no time in seconds", shown(text)))
}

fn add(base: f64, value: &RawValue) -> Result<String, String> {
    let text = digits(value);
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    let number = number.ok_or_else(|| format!("{} is not a number", shown(text)))?;
    Ok(if base == 0.0 { text.to_owned() } else { format!("{:?}", base + number) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_fields_hold_until_they_are_replaced_and_times_keep_their_fractions() {
        let pack = br#"[{"bn": "pump:", "bt": 1.700000000001e9, "bv": 10, "n": "flow", "v": 1.5},
                        {"bn": "fan:", "n": "speed", "t": -0.25, "v": "2"}]"#;
        let found = readings(pack).unwrap().into_iter().map(|reading| {
            let Value { name, text, .. } = &reading.values[0];
            format!("{} {} {name}={text}", reading.time(None).unwrap(), reading.device)
        });
        assert_eq!(
            Vec::from_iter(found),
            ["2023-11-14T22:13:20.001Z pump flow=11.5", "2023-11-14T22:13:19.751Z fan speed=12.0"]
        );
    }

    #[test]
    fn a_record_with_no_number_or_time_spoils_its_pack() {
        for record in
            [r#""v": "NaN""#, r#""v": 1e999"#, r#""t": 1e99"#, r#""t": "noon""#, r#""x_": 1"#]
        {
            assert!(readings(format!("[{{{record}}}]").as_bytes()).is_none(), "{record}");
        }
    }
}
