//! Reads SenML packs in JSON (RFC 8428) as one row for each device and time.

use std::{
    collections::{HashMap, VecDeque},
    ops::ControlFlow,
};

use jiff::Timestamp;
use priviot_error::{Code, Result, name_key};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    flatten::{self, Members},
    objects,
};
use crate::{
    COLUMNS_MAX, Decimal, NAME_BYTES_MAX,
    cell::{number::Digits, time},
    input::Input,
    record::{Form, Record, Visit, shown},
    source::{Heading, Ignored, Rows, too_many_columns},
};

/// Section 4.5.3: a time below 2^28 seconds counts from now.
const RELATIVE_NANOSECONDS_MAX: i128 = (1 << 28) * 1_000_000_000;
const VERSION_MAX: u32 = 10;
/// How many rows wait for more values of their device and time.
const OPEN_ROWS_MAX: usize = 4_096;
const OPEN_BYTES_MAX: usize = 32 << 20;
const TIME: usize = 0;
const DEVICE: usize = 1;

#[derive(Debug)]
pub struct Senml {
    /// What relative times count from.
    now: Option<Timestamp>,
    columns: HashMap<String, (usize, Option<String>)>,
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
struct Base {
    name: String,
    nanoseconds: i128,
    unit: Option<String>,
    value: f64,
    sum: f64,
}

struct Reading {
    device: String,
    nanoseconds: i128,
    unit: Option<String>,
    /// A column's name and its cell: a value, a sum, or both.
    values: Vec<(String, String, Form)>,
}

impl Rows for Senml {
    fn scan(&self, input: &Input, visit: Visit<'_>) -> Result<Ignored> {
        self.scan_rows(input, visit).map(|()| Ignored::default())
    }
}

impl Senml {
    /// Whether the first object of an array is a named SenML record.
    pub fn is_pack(input: &Input) -> Result<bool> {
        const LABELS: [&str; 15] =
            ["bn", "bt", "bu", "bv", "bs", "bver", "n", "u", "v", "vs", "vb", "vd", "s", "t", "ut"];
        if crate::source::format::head(input)?.trim_start().starts_with('{') {
            return Ok(false);
        }
        let mut is_pack = false;
        objects::scan(input, &mut |piece| {
            let members = piece
                .text
                .and_then(flatten::parse::<Members<'_>>)
                .map_or(Vec::new(), |members| members.0);
            let names = |label: &str| {
                members.iter().any(|(key, value)| key.0 == label && value.get().starts_with('"'))
            };
            let is_all_senml = members.iter().all(|(key, _)| LABELS.contains(&&*key.0));
            is_pack = piece.array > 0 && (names("bn") || names("n") && is_all_senml);
            Ok(ControlFlow::Break(()))
        })?;
        Ok(is_pack)
    }

    pub fn open(input: &Input, now: Option<Timestamp>) -> Result<(Self, Vec<Heading>)> {
        let mut columns = HashMap::new();
        let mut headings = vec![Heading::default(); 2];
        let (mut has_time, mut has_device, mut needs_now) = (now.is_some(), false, None);
        readings(input, &mut |line, reading| {
            let Ok(reading) = reading else { return Ok(ControlFlow::Continue(())) };
            has_time |= reading.nanoseconds != 0;
            has_device |= !reading.device.is_empty();
            needs_now =
                needs_now.or((reading.nanoseconds < RELATIVE_NANOSECONDS_MAX).then_some(line));
            for (name, ..) in reading.values {
                columns.entry(name_key(&name)).or_insert_with(|| {
                    headings.push(Heading {
                        name: Some(name.trim().replace(char::is_control, " ")),
                        unit: reading.unit.clone(),
                        ..Heading::default()
                    });
                    (headings.len() - 1, reading.unit.clone())
                });
            }
            if headings.len() > COLUMNS_MAX {
                return Err(too_many_columns(input));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if let Some(line) = needs_now.filter(|_| has_time && now.is_none()) {
            let cause = "the record's time counts from when the pack was sent";
            return Err(input.error_at(
                Code::Ambiguous,
                line,
                cause,
                "give that time with --start",
            ));
        }
        headings[TIME] =
            Heading { name: Some("time".into()), is_dropped: !has_time, ..Heading::default() };
        headings[DEVICE] = Heading {
            name: Some("device".into()),
            unit: None,
            is_dropped: !has_device,
            is_device: has_device,
        };
        Ok((Self { now, columns }, headings))
    }

    fn scan_rows(&self, input: &Input, visit: Visit<'_>) -> Result<()> {
        let mut rows = OpenRows::default();
        let mut flow = ControlFlow::Continue(());
        readings(input, &mut |line, reading| {
            if let Err(problem) = reading.and_then(|reading| self.add(reading, line, &mut rows)) {
                flow = visit(&Record { line, problem: Some(problem), ..Record::default() })?;
            }
            while flow.is_continue()
                && (rows.queue.len() > OPEN_ROWS_MAX || rows.bytes > OPEN_BYTES_MAX)
            {
                flow = rows.close().map_or(Ok(flow), |row| visit(&row))?;
            }
            Ok(flow)
        })?;
        while let Some(row) = rows.close().filter(|_| flow.is_continue()) {
            flow = visit(&row)?;
        }
        Ok(())
    }

    fn add(&self, reading: Reading, line: u64, rows: &mut OpenRows) -> Result<(), String> {
        let time = reading.time(self.now).ok_or("the time is out of range")?;
        let key = (reading.device, time);
        for (name, text, form) in reading.values {
            let (index, unit) = self.columns.get(&name_key(&name)).ok_or("the file has changed")?;
            if *unit != reading.unit {
                let spelt =
                    |unit: &Option<String>| unit.as_deref().map_or("no unit".to_owned(), shown);
                return Err(format!(
                    "{} has {} here and {} earlier",
                    shown(&name),
                    spelt(&reading.unit),
                    spelt(unit)
                ));
            }
            rows.set(&key, line, *index, &text, form);
        }
        Ok(())
    }
}

/// One value of a pack, with its base fields applied.
pub struct SenmlValue {
    pub device: String,
    pub time: Timestamp,
    pub name: String,
    pub text: String,
}

/// The values of a pack that was sent at `now`, or `None` if any record is wrong.
pub fn senml_values(pack: &[u8], now: Timestamp) -> Option<Vec<SenmlValue>> {
    let (mut base, mut values) = (Base::default(), Vec::new());
    for record in serde_json::from_slice::<Vec<&RawValue>>(pack).ok()? {
        let reading = base.resolve(record.get()).ok()?;
        let time = reading.time(Some(now))?;
        let value =
            |(name, text, _)| SenmlValue { device: reading.device.clone(), time, name, text };
        values.extend(reading.values.into_iter().map(value));
    }
    Some(values)
}

impl Reading {
    fn time(&self, now: Option<Timestamp>) -> Option<Timestamp> {
        let is_relative = self.nanoseconds < RELATIVE_NANOSECONDS_MAX;
        let now = now.filter(|_| is_relative).map_or(0, Timestamp::as_nanosecond);
        time::instant(self.nanoseconds.saturating_add(now))
    }
}

type RowKey = (String, Timestamp);

/// Rows in the order of their first record.
#[derive(Default)]
struct OpenRows {
    queue: VecDeque<(RowKey, Record)>,
    /// The newest row of each key, counted from the file's first row.
    places: HashMap<RowKey, usize>,
    closed: usize,
    bytes: usize,
}

impl OpenRows {
    /// A second value for one cell starts a new row.
    fn set(&mut self, key: &RowKey, line: u64, index: usize, text: &str, form: Form) {
        let open = self.places.get(key).map(|place| place - self.closed);
        let place = open
            .filter(|&place| self.queue[place].1.cell(index).raw.is_empty())
            .unwrap_or_else(|| {
                let mut row = Record { line, ..Record::default() };
                row.set(TIME, &key.1.to_string(), Form::Bare);
                row.set(DEVICE, &key.0, Form::String);
                self.bytes += row.text.len();
                self.places.insert(key.clone(), self.closed + self.queue.len());
                self.queue.push_back((key.clone(), row));
                self.queue.len() - 1
            });
        self.bytes += text.len();
        self.queue[place].1.set(index, text, form);
    }

    fn close(&mut self) -> Option<Record> {
        let (key, row) = self.queue.pop_front()?;
        if self.places.get(&key) == Some(&self.closed) {
            self.places.remove(&key);
        }
        self.closed += 1;
        self.bytes -= row.text.len();
        Some(row)
    }
}

type VisitReading<'a> = &'a mut dyn FnMut(u64, Result<Reading, String>) -> Result<ControlFlow<()>>;

fn readings(input: &Input, visit: VisitReading<'_>) -> Result<()> {
    let (mut base, mut pack) = (Base::default(), 0);
    objects::scan(input, &mut |piece| {
        if piece.array != pack {
            (base, pack) = (Base::default(), piece.array);
        }
        // Later records would be misread if this one's base fields were skipped with it.
        let sets_base = piece.text.as_ref().is_ok_and(|text| {
            ["\"bn\"", "\"bt\"", "\"bu\"", "\"bv", "\"bs\""].iter().any(|key| text.contains(key))
        });
        match piece.text.and_then(|text| base.resolve(text)) {
            Ok(reading) if reading.values.is_empty() => Ok(ControlFlow::Continue(())),
            Err(problem) if sets_base => {
                let hint = "correct the record; the records after it depend on its base fields";
                Err(input.error_at(Code::BadInput, piece.line, problem, hint))
            }
            reading => visit(piece.line, reading),
        }
    })
}

impl Base {
    /// Section 4.6.
    fn resolve(&mut self, text: &str) -> Result<Reading, String> {
        let members: Members<'_> = flatten::parse(text)?;
        if let Some((key, _)) = members.0.iter().find(|(key, _)| key.0.ends_with('_')) {
            return Err(format!(
                "the record needs the SenML extension {}, which is not known",
                shown(&key.0)
            ));
        }
        let entry: Entry<'_> = flatten::parse(text)?;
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
        (self.value, self.sum) = (entry.bv.unwrap_or(self.value), entry.bs.unwrap_or(self.sum));

        let unit = entry.u.or_else(|| self.unit.clone());
        let own_name = entry.n.unwrap_or_default();
        let (device, quantity) = split_name(&self.name, &own_name);
        let name = quantity.or(unit.as_deref()).unwrap_or("value");
        let number = entry.v.map(|value| add(self.value, value)).transpose()?;
        let value = number.map(|number| (number, Form::Number));
        let value = value.or(entry.vs.or(entry.vd).map(|text| (text, Form::String)));
        let value = value.or(entry.vb.map(|flag| (flag.to_string(), Form::Bare)));
        let sum = entry.s.map(|sum| add(self.sum, sum)).transpose()?;
        let value = value.map(|(text, form)| (name.to_owned(), text, form));
        let values = value
            .into_iter()
            .chain(sum.map(|sum| (format!("{name}_sum"), sum, Form::Number)))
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

fn number(value: &RawValue) -> Result<Digits, String> {
    // Some gateways quote their numbers.
    Digits::parse(value.get().trim_matches('"'), Decimal::Point)
        .ok_or_else(|| format!("{} is not a number", shown(value.get())))
}

fn nanoseconds(seconds: &RawValue) -> Result<i128, String> {
    number(seconds)?.scaled(9).ok_or_else(|| "the time is out of range".to_owned())
}

fn add(base: f64, value: &RawValue) -> Result<String, String> {
    let number = number(value)?;
    Ok(if base == 0.0 { number.as_str().to_owned() } else { format!("{:?}", base + number.value) })
}
