//! Copies the chosen fields of rows into batches, and nothing else: no other field, no level that
//! the rows do not use, and no device's name unless it is chosen.

use std::{cell::Cell as Flag, collections::HashSet};

use priviot_catalogue::fields;
use priviot_engine::Row;
use priviot_error::{
    Code, Result, name_key,
    setting::{FIELDS, WHERE},
    unused_name,
};
use priviot_frame::{Cell, Field, FieldType, Layout, NO_TIME, Schema, TimeUnit};
use priviot_learn::Conversion;
use priviot_model::converted;
use priviot_readings::{Query, sealing};

use crate::batch::{Batch, Content, levels_mut, repack, unfit};

const PENDING_BYTES_MAX: usize = 1 << 20;
/// Stands for all devices where their names are not shared.
const UNNAMED: &str = "shared";

pub struct Projector<'a> {
    /// None if their names are not shared.
    devices: Option<&'a [&'a str]>,
    device_column: Option<(String, usize)>,
    /// For each of the query's schemas, unless it has no chosen field.
    projections: Vec<Option<Projection>>,
    pending_bytes: usize,
}

struct Projection {
    /// Whether its first field is the row's arrival.
    has_arrival: bool,
    /// The source of each further field, and the way into the stream's unit.
    slots: Vec<(usize, Conversion)>,
    schema: Schema,
    layout: Layout,
    runs: Vec<(String, usize)>,
    rows: Vec<u8>,
}

type Push<'p> = dyn FnMut(&Content) -> Result<()> + 'p;

impl<'a> Projector<'a> {
    /// `lists` may also name the two columns that an export adds.
    pub fn new(query: &'a Query<'a>, lists: &[String]) -> Result<Self> {
        let names: Vec<_> = query.columns.iter().map(|column| column.name.clone()).collect();
        let arrival = unused_name("arrived", &names);
        let is_live = query.has_live_senders();
        let with_device = Flag::new(lists.is_empty());
        let with_arrival = Flag::new(lists.is_empty());
        let named = query.columns_named(lists, |name| {
            let flag = match name_key(name) == name_key(&arrival) {
                true => Some(&with_arrival),
                false => query.is_device_column(name).then_some(&with_device),
            };
            flag.map(|flag| flag.set(true)).is_some()
        })?;
        if let Some(label) = named.iter().find(|column| !names.contains(&column.name)) {
            let cause = format!("{:?} is a label, and a share holds only fields", label.name);
            return Err(Code::Usage.error(cause, format!("choose rows by it with {WHERE}")));
        }
        if named.is_empty() && !lists.is_empty() {
            return Err(Code::Usage.error(format!("{FIELDS} names no field"), "name at least one"));
        }
        let chosen: HashSet<_> = named.iter().map(|column| name_key(&column.name)).collect();
        let project = |schema: &&Schema| {
            let is_chosen =
                |field: &Field| lists.is_empty() || chosen.contains(&name_key(&field.name));
            let is_timed = schema.time_field.is_some_and(|field| !schema.fields[field].optional);
            let needs_arrival = with_arrival.get() && is_live && !is_timed;
            Projection::new(query, schema, is_chosen, needs_arrival.then_some(&arrival))
        };
        let device_column = (query.device_column.cloned())
            .or_else(|| (is_live || !lists.is_empty()).then(|| ("device".into(), 0)));
        Ok(Self {
            devices: with_device.get().then_some(&query.devices),
            device_column: device_column.filter(|_| with_device.get()),
            projections: query.schemas.iter().map(project).collect::<Result<_>>()?,
            pending_bytes: 0,
        })
    }

    pub fn takes(&self, row: &Row<'_>) -> bool {
        self.projections[row.layout as usize].is_some()
    }

    pub fn add(&mut self, source: &Layout, row: &Row<'_>, push: &mut Push<'_>) -> Result<()> {
        let Some(projection) = &mut self.projections[row.layout as usize] else { return Ok(()) };
        let own_time = source.time_slot().is_some_and(|slot| slot.read(row.bytes) != Cell::Missing);
        let arrival = match own_time || row.time == NO_TIME {
            true => Cell::Missing,
            false => Cell::Time(i128::from(row.time) * 1_000),
        };
        let cells = projection.slots.iter().map(|&(slot, conversion)| {
            let slot = &source.slots()[slot];
            match conversion == Conversion::NONE {
                true => slot.read(row.bytes),
                false => {
                    sealing::cell(&converted(priviot_readings::value(slot, row.bytes), conversion))
                }
            }
        });
        let cells = projection.has_arrival.then_some(arrival).into_iter().chain(cells);
        projection.layout.pack(cells, &mut projection.rows).map_err(unfit)?;
        let device = self.devices.map_or(UNNAMED, |devices| devices[row.device as usize]);
        match projection.runs.last_mut() {
            Some((last, rows)) if last == device => *rows += 1,
            _ => projection.runs.push((device.into(), 1)),
        }
        self.pending_bytes += projection.layout.row_bytes();
        if self.pending_bytes > PENDING_BYTES_MAX { self.flush(push) } else { Ok(()) }
    }

    pub fn flush(&mut self, push: &mut Push<'_>) -> Result<()> {
        self.pending_bytes = 0;
        let mut pending = self.projections.iter_mut().flatten().filter(|own| !own.rows.is_empty());
        pending.try_for_each(|own| push(&Content::Rows(own.take(self.device_column.clone())?)))
    }
}

impl Projection {
    fn new(
        query: &Query<'_>,
        source: &Schema,
        is_chosen: impl Fn(&Field) -> bool,
        arrival: Option<&String>,
    ) -> Result<Option<Self>> {
        let slots: Vec<_> =
            (0..source.fields.len()).filter(|&n| is_chosen(&source.fields[n])).collect();
        if slots.is_empty() {
            return Ok(None);
        }
        let kind = FieldType::Time(TimeUnit::Microseconds);
        let arrival =
            arrival.map(|name| Field { name: name.clone(), kind, optional: true, unit: None });
        let has_arrival = arrival.is_some();
        // Even a field that must be there reads as missing if a device puts NaN into it.
        let shared = |&slot: &usize| {
            let field = &source.fields[slot];
            let (unit, conversion) = query.shown_unit(field);
            let kind =
                if conversion == Conversion::NONE { field.kind.clone() } else { FieldType::F64 };
            let field = Field {
                name: field.name.clone(),
                kind,
                optional: true,
                unit: unit.map(Into::into),
            };
            (field, (slot, conversion))
        };
        let time_field = slots.iter().position(|&slot| Some(slot) == source.time_field);
        let (own, slots): (Vec<_>, Vec<_>) = slots.iter().map(shared).unzip();
        let schema = Schema {
            fields: arrival.into_iter().chain(own).collect(),
            time_field: (time_field.map(|place| place + usize::from(has_arrival)))
                .or(has_arrival.then_some(0)),
        };
        let layout = fields::layout(&schema)?;
        let runs = Vec::new();
        let rows = Vec::new();
        Ok(Some(Self { has_arrival, slots, schema, layout, runs, rows }))
    }

    fn take(&mut self, device_column: Option<(String, usize)>) -> Result<Batch> {
        let pending = std::mem::take(&mut self.rows);
        let mut schema = self.schema.clone();
        let pending = || pending.chunks(self.layout.row_bytes());
        for (field, levels) in levels_mut(&mut schema) {
            let used = pending().filter_map(|row| match self.layout.slots()[field].read(row) {
                Cell::Text(level) => Some(level),
                _ => None,
            });
            // Sorted, so that not even the order of the owner's list shows.
            *levels =
                std::collections::BTreeSet::from_iter(used).into_iter().map(Into::into).collect();
        }
        let layout = fields::layout(&schema)?;
        let mut rows = Vec::new();
        pending().try_for_each(|row| repack(&self.layout, row, &layout, &mut rows))?;
        Ok(Batch { schema, device_column, runs: std::mem::take(&mut self.runs), rows })
    }
}
