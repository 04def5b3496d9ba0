//! The readings themselves. They are always opened at home, since that is where they are going.

use std::io::Write;

use jiff::Timestamp;
use priviot_catalogue::{
    Action,
    units::{self, Gathered},
};
use priviot_engine::{Input, Plan, Row, Seen, tasks::Check};
use priviot_error::{Error, Result, Warning, unused_name};
use priviot_frame::{Cell, FieldType, Layout, Slot};
use priviot_learn::{ColumnKind, Conversion};
use priviot_model::{Frames, converted};
use priviot_table::{Format, Value, ValueType, Writer};
use serde::Serialize;

use crate::{Checked, Engine, Progress, Readings, Scope, query::Query};

/// How rows are written.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    /// Whether text that a spreadsheet would run as a formula is made harmless.
    pub escapes_formulas: bool,
}

impl Style {
    /// For a program to read.
    pub fn plain(format: Format) -> Self {
        Self { format, escapes_formulas: false }
    }
}

#[derive(Debug, Serialize)]
pub struct Exported {
    pub rows: u64,
    pub frames: Frames,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Copy)]
enum Origin {
    Device,
    /// The time of a row that has none of its own.
    Arrival,
    Field(usize),
}

/// The names of the output's columns, and where each comes from.
fn output_columns(query: &Query<'_>, fields: &[Gathered], is_live: bool) -> Vec<(String, Origin)> {
    let mut columns: Vec<_> = fields
        .iter()
        .zip(0..)
        .map(|(field, index)| (field.column.name.clone(), Origin::Field(index)))
        .collect();
    let mut insert = |name: String, place: usize, origin| {
        let name =
            unused_name(&name, &columns.iter().map(|(taken, _)| taken.clone()).collect::<Vec<_>>());
        columns.insert(place.min(columns.len()), (name, origin));
    };
    let timed = |schema: &&priviot_frame::Schema| {
        schema.time_field.is_some_and(|field| !schema.fields[field].optional)
    };
    if is_live && !query.schemas.iter().all(timed) {
        insert("arrived".into(), 0, Origin::Arrival);
    }
    match query.device_column {
        Some((name, place)) => insert(name.clone(), *place, Origin::Device),
        None if is_live => insert("device".into(), 0, Origin::Device),
        None => {}
    }
    columns
}

/// The columns of an export.
pub struct Columns<'a> {
    query: &'a Query<'a>,
    pub names: Vec<String>,
    origins: Vec<Origin>,
    fields: Vec<Gathered>,
}

impl<'a> Columns<'a> {
    /// A follower's columns must not change when the first device is enrolled.
    pub fn new(query: &'a Query<'a>, follows: bool) -> Self {
        let is_live = if follows { query.takes_live_senders() } else { query.has_live_senders() };
        let fields = units::gather(&query.columns, &query.schemas);
        let (names, origins) = output_columns(query, &fields, is_live).into_iter().unzip();
        Self { query, names, origins, fields }
    }

    /// The narrowest that hold the values of every schema.
    fn types(&self) -> impl Iterator<Item = ValueType> {
        self.origins.iter().map(|origin| {
            let Origin::Field(column) = *origin else {
                return if matches!(origin, Origin::Device) {
                    ValueType::Text
                } else {
                    ValueType::Microseconds
                };
            };
            let Gathered { column, sources } = &self.fields[column];
            let schemas = self.query.schemas.iter().zip(sources);
            let mut kinds = schemas
                .filter_map(|(schema, source)| Some(&schema.fields[source.as_ref()?.0].kind));
            let is_as_stored = sources.iter().flatten().all(|(_, own)| *own == Conversion::NONE);
            match column.kind {
                ColumnKind::Number
                    if is_as_stored
                        && kinds.clone().all(|kind| *kind == FieldType::whole(kind.width())) =>
                {
                    ValueType::Integer
                }
                ColumnKind::Number => ValueType::Number,
                ColumnKind::Bool => ValueType::Bool,
                ColumnKind::Time
                    if kinds.any(|kind| {
                        *kind == FieldType::Time(priviot_frame::TimeUnit::Nanoseconds)
                    }) =>
                {
                    ValueType::Nanoseconds
                }
                ColumnKind::Time => ValueType::Microseconds,
                ColumnKind::Category(_) | ColumnKind::Text => ValueType::Text,
            }
        })
    }

    pub fn values<'r>(&'r self, layout: &'r Layout, row: &Row<'r>) -> Vec<Value<'r>> {
        let own_time = layout.time_slot().is_some_and(|slot| slot.read(row.bytes) != Cell::Missing);
        let values = self.origins.iter().map(|origin| match *origin {
            Origin::Device => Value::Text(self.query.devices[row.device as usize]),
            Origin::Arrival => Timestamp::from_microsecond(row.time)
                .ok()
                .filter(|_| !own_time)
                .map_or(Value::Missing, Value::Time),
            Origin::Field(column) => self.fields[column].sources[row.layout as usize]
                .map_or(Value::Missing, |(slot, conversion)| {
                    converted(value(&layout.slots()[slot], row.bytes), conversion)
                }),
        });
        values.collect()
    }
}

pub fn value<'a>(slot: &'a Slot, row: &'a [u8]) -> Value<'a> {
    match slot.read(row) {
        Cell::Missing => Value::Missing,
        Cell::Integer(whole) => Value::Integer(whole),
        // The shortest decimal of the f32, which is what the device meant.
        Cell::Number(number) if slot.field().kind == FieldType::F32 => {
            Value::Number((number as f32).to_string().parse().unwrap_or(number))
        }
        Cell::Number(number) => Value::Number(number),
        Cell::Bool(truth) => Value::Bool(truth),
        Cell::Time(nanoseconds) => {
            Timestamp::from_nanosecond(nanoseconds).map_or(Value::Missing, Value::Time)
        }
        Cell::Text(text) => Value::Text(text),
    }
}

impl Readings<'_> {
    /// Writes the rows sender by sender. They are whole only if this succeeds.
    pub fn export(
        &mut self,
        scope: &Scope,
        out: impl Write,
        style: Style,
        progress: &dyn Fn(Progress),
    ) -> Result<Exported> {
        self.note_query(Action::Export, &[&scope.stream], Engine::Local, &scope.summary())?;
        let query = Query::new(self.catalogue(), scope)?;
        let columns = Columns::new(&query, false);
        let mut writer = Writer::new(out, style.format, &columns.names, style.escapes_formulas)
            .map_err(Error::output)?
            .with_types(columns.types());
        let mut rows = 0;
        let Checked { frames, warnings, .. } =
            self.read_rows(&query, progress, &mut |layout, row| {
                rows += 1;
                writer.write_row(&columns.values(layout, row)).map_err(Error::output)
            })?;
        writer.finish().and_then(|mut out| out.flush()).map_err(Error::output)?;
        Ok(Exported {
            rows,
            frames,
            warnings: [warnings, self.session.home().standing_warnings()].concat(),
        })
    }

    /// Opens the query's rows here, and says what is missing of them.
    pub fn read_rows(
        &self,
        query: &Query<'_>,
        progress: &dyn Fn(Progress),
        visit: &mut dyn FnMut(&Layout, &Row<'_>) -> Result<()>,
    ) -> Result<Checked> {
        self.read_planned(query, query.plan(Check, Vec::new())?, progress, visit)
    }

    /// Likewise for the rows that pass a plan's filter.
    pub fn read_planned(
        &self,
        query: &Query<'_>,
        plan: Plan<Check>,
        progress: &dyn Fn(Progress),
        visit: &mut dyn FnMut(&Layout, &Row<'_>) -> Result<()>,
    ) -> Result<Checked> {
        self.open_frames(query, plan, progress, true, |input, frames| {
            priviot_engine::export(input, frames, visit)
        })
    }

    /// Authenticates the query's frames, and shows no row.
    pub fn survey(&self, query: &Query<'_>) -> Result<Checked> {
        self.open_frames(
            query,
            query.plan(Check, Vec::new())?,
            &|_| {},
            false,
            priviot_engine::survey,
        )
    }

    fn open_frames(
        &self,
        query: &Query<'_>,
        plan: Plan<Check>,
        progress: &dyn Fn(Progress),
        uses_time: bool,
        open: impl FnOnce(Input, &mut dyn priviot_engine::Frames) -> Result<Seen>,
    ) -> Result<Checked> {
        let plan = plan.erase();
        let mut release = self.release(query)?;
        let input = Input::new(&plan, std::mem::take(&mut release.senders));
        let mut download = release.download(self.session.cloud(), progress);
        let Seen { counts, coverage, .. } = open(input, &mut download)?;
        self.check(query, release, counts, coverage, uses_time)
    }
}
