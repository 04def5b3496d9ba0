//! Reads SenML packs in JSON (RFC 8428) as one row for each device and time.

use std::{
    collections::{HashMap, VecDeque},
    ops::ControlFlow,
};

use jiff::Timestamp;
use priviot_error::{Code, Result, name_key, setting::START, shown};
use priviot_senml::{Base, Kind, Reading, Value};

use super::{
    flatten::{self, Members},
    objects,
};
use crate::{
    COLUMNS_MAX,
    input::Input,
    record::{Form, Record, Visit},
    source::{Heading, Ignored, Rows, too_many_columns},
};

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
        if input.head_text()?.trim_start().starts_with('{') {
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
        let mut has_time = now.is_some();
        let mut has_device = false;
        let mut needs_now = None;
        readings(input, &mut |line, reading| {
            let Ok(reading) = reading else { return Ok(ControlFlow::Continue(())) };
            has_time |= reading.states_a_time();
            has_device |= !reading.device.is_empty();
            needs_now = needs_now.or(reading.counts_from_now().then_some(line));
            for Value { name, .. } in reading.values {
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
                format!("give that time with {START}"),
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
        for Value { name, text, kind } in reading.values {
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
            let form = match kind {
                Kind::Number => Form::Number,
                Kind::Text => Form::String,
                Kind::Flag => Form::Bare,
            };
            rows.set(&key, line, *index, &text, form);
        }
        Ok(())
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
    let mut base = Base::default();
    let mut pack = 0;
    objects::scan(input, &mut |piece| {
        if piece.array != pack {
            base = Base::default();
            pack = piece.array;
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
