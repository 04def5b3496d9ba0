//! Which senders and columns a question is about.

use std::collections::{BTreeMap, HashMap, HashSet};

use priviot_catalogue::{
    Catalogue, Origin, Sender, Stream, fields,
    units::{self, Units},
};
use priviot_engine::{Plan, Selection, tasks::Task};
use priviot_error::{
    Code, Error, Result, name_key,
    setting::{DEVICE, FROM, INTERVAL, START, TIME_COLUMN, TO},
};
use priviot_frame::{Field, IMPORT_SCHEMA_VERSION, Position, Schema};
use priviot_learn::{Column, Conversion, expression::Program};
use priviot_model::Derived;

use crate::{Scope, Selected, derived, filter, labels};

const ENROLMENT_ORDER_MAX: usize = 2_000;

pub struct Query<'a> {
    catalogue: &'a Catalogue,
    pub scope: &'a Scope,
    pub parts: Vec<Part<'a>>,
    pub devices: Vec<&'a str>,
    /// The stream of each device.
    device_streams: Vec<&'a Stream>,
    pub columns: Vec<Column>,
    /// As `schemas` declare them.
    pub units: Units<'a>,
    /// By the key of each column that has one.
    pub shown_units: HashMap<String, String>,
    pub labels: Vec<Selection>,
    pub erased_frames: u64,
    /// The devices that are left out until they are accepted.
    pub waiting: Vec<&'a str>,
    /// The name and place of a file's device column, if a selected import had one.
    pub device_column: Option<&'a (String, usize)>,
    pub schemas: Vec<&'a Schema>,
    /// By the keys of the names that a job of several owners has for them.
    pub own_names: BTreeMap<String, String>,
    version_tables: Vec<Vec<(u8, u32)>>,
}

pub struct Part<'a> {
    pub stream: usize,
    pub sender: &'a Sender,
    pub device: u32,
    pub version_table: u32,
    /// Its place among the stream's senders.
    pub enrolment: usize,
    /// If set, earlier frames are not needed.
    pub resume: Option<Position>,
}

fn selection(column: &Column) -> Selection {
    Selection::of(column.clone())
}

impl<'a> Query<'a> {
    pub fn new(catalogue: &'a Catalogue, scope: &'a Scope) -> Result<Self> {
        let mut query = Self {
            catalogue,
            scope,
            parts: Vec::new(),
            devices: Vec::new(),
            device_streams: Vec::new(),
            columns: Vec::new(),
            units: Units::default(),
            shown_units: HashMap::new(),
            labels: Vec::new(),
            erased_frames: 0,
            waiting: Vec::new(),
            device_column: None,
            schemas: Vec::new(),
            own_names: BTreeMap::new(),
            version_tables: Vec::new(),
        };
        query.add(scope)?;
        if let Some((from, to)) = scope.times() {
            query.require_time(format!("{FROM} and {TO}"))?;
            if from >= to {
                return Err(Code::Usage.error(
                    format!("{FROM} is not before {TO}"),
                    format!("rows at {TO} itself are left out; choose a later one"),
                ));
            }
        }
        Ok(query)
    }

    /// Adds the senders of another stream, as devices of their own.
    pub fn add(&mut self, scope: &Scope) -> Result<()> {
        let (index, stream) = self.catalogue.stream(&scope.stream)?;
        let wanted: HashSet<&str> = scope.devices.iter().map(String::as_str).collect();
        let mut devices = HashMap::new();
        let mut tables = HashMap::new();
        for (enrolment, sender) in stream
            .visible_senders()
            .enumerate()
            .filter(|(_, sender)| wanted.is_empty() || wanted.contains(&*sender.device))
        {
            self.erased_frames = self.erased_frames.saturating_add(sender.erased_frames);
            if sender.is_erased() {
                continue;
            }
            if wanted.is_empty() && !scope.with_waiting && self.catalogue.is_waiting(sender) {
                self.waiting.extend(sender.is_active().then_some(sender.device.as_str()));
                continue;
            }
            let device = *devices.entry(sender.device.as_str()).or_insert_with(|| {
                self.devices.push(&sender.device);
                self.device_streams.push(stream);
                self.devices.len() as u32 - 1
            });
            let (import, times) = match sender.origin {
                Origin::Import(import, sealed) => {
                    (Some(import), sealed.and_then(|sealed| sealed.times))
                }
                _ => (None, Some((i64::MIN, i64::MAX))),
            };
            let version_table = *tables.entry(import).or_insert_with(|| {
                match import.map(|import| &stream.imports[import]) {
                    Some(import) => {
                        self.device_column = self.device_column.or(import.device_column.as_ref());
                        self.add_table([(IMPORT_SCHEMA_VERSION, &import.schema)].into_iter())
                    }
                    None => self.add_table((1..=u8::MAX).zip(&stream.versions)),
                }
            });
            // An import is read whole or not at all, since its commitment covers all of it.
            if scope.times().is_none_or(|(from, to)| {
                times.is_some_and(|(first, last)| first < to && last >= from)
            }) {
                self.parts.push(Part {
                    stream: index,
                    sender,
                    device,
                    version_table,
                    enrolment,
                    resume: None,
                });
            }
        }
        // The store keeps senders by id. A few are read in the order of enrolment, as people expect.
        if self.parts.len() > ENROLMENT_ORDER_MAX {
            self.parts.sort_unstable_by_key(|part| (part.stream, part.sender.id));
        }
        if let Some(unknown) = scope.devices.iter().find(|name| {
            !devices.contains_key(name.as_str())
                && !stream.visible_senders().any(|sender| sender.device == **name)
        }) {
            let known: std::collections::BTreeSet<_> =
                stream.visible_senders().map(|sender| sender.device.as_str()).collect();
            return Err(Error::unknown_name("device", unknown, known));
        }
        if tables.is_empty() {
            self.add_table((1..=u8::MAX).zip(&stream.versions));
        }
        self.columns = fields::merge(self.schemas.iter().copied())?;
        self.units = Units::new(self.schemas.iter().copied());
        let stream_units = self.units_of(&self.scope.stream)?;
        self.units.settle(&mut self.columns, &stream_units);
        let shown = |column: &Column| Some((name_key(&column.name), column.unit.clone()?));
        self.shown_units = self.columns.iter().filter_map(shown).collect();
        self.labels = labels::selections(
            &self
                .device_streams
                .iter()
                .copied()
                .zip(self.devices.iter().copied())
                .collect::<Vec<_>>(),
        );
        self.labels.retain(|label| {
            self.columns.iter().all(|column| name_key(&column.name) != name_key(&label.column.name))
        });
        Ok(())
    }

    /// Of all of a stream's schemas, chosen or not.
    pub fn units_of(&self, stream: &str) -> Result<Units<'a>> {
        Ok(Units::new(self.catalogue.stream(stream)?.1.schemas()))
    }

    fn add_table(&mut self, versions: impl Iterator<Item = (u8, &'a Schema)>) -> u32 {
        let mut index = |schema| {
            self.schemas.iter().position(|known| *known == schema).unwrap_or_else(|| {
                self.schemas.push(schema);
                self.schemas.len() - 1
            })
        };
        let table = versions.map(|(version, schema)| (version, index(schema) as u32)).collect();
        self.version_tables.push(table);
        self.version_tables.len() as u32 - 1
    }

    /// Whether a device could send to the stream, now or later.
    pub fn takes_live_senders(&self) -> bool {
        self.catalogue
            .stream(&self.scope.stream)
            .is_ok_and(|(_, stream)| !stream.versions.is_empty())
    }

    /// The indices of the streams whose frames it reads.
    pub fn streams(&self) -> Vec<usize> {
        self.parts.chunk_by(|a, b| a.stream == b.stream).map(|parts| parts[0].stream).collect()
    }

    pub fn has_live_senders(&self) -> bool {
        self.parts.iter().any(|part| part.sender.commitment().is_none())
    }

    /// Whether some rows have a time, of their own or by their arrival.
    pub fn has_time(&self) -> bool {
        self.has_live_senders() || self.schemas.iter().any(|schema| schema.time_field.is_some())
    }

    pub fn require_time(&self, settings: impl std::fmt::Display) -> Result<()> {
        if self.has_time() {
            return Ok(());
        }
        Err(Code::Usage.error(
            format!("the rows of {:?} have no time, so {settings} cannot apply", self.scope.stream),
            format!("import the file with {TIME_COLUMN}, or with {START} and {INTERVAL}"),
        ))
    }

    /// Makes each sender a device of its own, so that a row's `device` is an index into `parts`.
    pub fn tell_senders_apart(&mut self) {
        let former: Vec<_> = self.parts.iter().map(|part| part.device as usize).collect();
        self.parts.iter_mut().zip(0..).for_each(|(part, index)| part.device = index);
        self.devices = former.iter().map(|&device| self.devices[device]).collect();
        self.device_streams = former.iter().map(|&device| self.device_streams[device]).collect();
        for timelines in self.labels.iter_mut().filter_map(|label| label.timelines.as_mut()) {
            *timelines = former.iter().map(|&device| timelines[device].clone()).collect();
        }
    }

    pub fn is_device_column(&self, name: &str) -> bool {
        name_key(name) == self.device_column.map_or("device".into(), |(column, _)| name_key(column))
    }

    pub fn is_label(&self, column: &Column) -> bool {
        self.labels.iter().any(|label| label.column.name == column.name)
    }

    pub fn derived(&self, name: &str) -> Option<&'a Derived> {
        self.scope.derived.iter().find(|own| own.column.name == name)
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        let name = self.own_names.get(&name_key(name)).map_or(name, String::as_str);
        let derived = || self.scope.derived.iter().map(|own| &own.column);
        let all =
            || derived().chain(&self.columns).chain(self.labels.iter().map(|label| &label.column));
        all().find(|column| name_key(&column.name) == name_key(name)).ok_or_else(|| {
            if self.is_device_column(name) {
                return Code::Usage.error(
                    format!("{name:?} names the device, and is not a field"),
                    format!("use {}, or `stats --by device`", DEVICE.to("NAME")),
                );
            }
            Error::unknown_name("field", name, all().map(|column| column.name.as_str()))
        })
    }

    /// The columns of a list such as `a,b`. A whole name may itself hold commas.
    pub fn columns_named(
        &self,
        lists: &[String],
        skip: impl Fn(&str) -> bool,
    ) -> Result<Vec<&Column>> {
        let mut columns: Vec<&Column> = Vec::new();
        for list in lists {
            let names = if self.column(list).is_ok() {
                vec![list.as_str()]
            } else {
                list.split(',').collect()
            };
            for name in names.into_iter().filter(|name| !name.trim().is_empty()) {
                match self.column(name) {
                    Ok(column) if columns.iter().all(|known| known.name != column.name) => {
                        columns.push(column)
                    }
                    Err(error) if !skip(name) => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(columns)
    }

    pub fn plan<T: Task>(&self, task: T, columns: Vec<&Column>) -> Result<Plan<T>> {
        let all = columns.into_iter().map(selection).collect();
        self.plan_with(task, Selected { all, reserved: 0 }, Program::default())
    }

    /// The filter reads columns of its own, so that an enclave may renumber the levels of the task's.
    /// Several owners apply it.
    pub fn plan_apart<T: Task>(&self, task: T, columns: Vec<&Column>) -> Result<Plan<T>> {
        let selected =
            Selected { reserved: columns.len(), all: columns.into_iter().map(selection).collect() };
        self.plan_filtered(task, selected, Program::default(), true)
    }

    /// The scope's conditions are added to those of `filter`.
    pub fn plan_with<T: Task>(
        &self,
        task: T,
        selected: Selected,
        filter: Program,
    ) -> Result<Plan<T>> {
        self.plan_filtered(task, selected, filter, false)
    }

    /// Narrows a plan by the filters that several owners have agreed on, in their own zone. They
    /// share their columns, so that repeating one does not multiply a label's timelines.
    pub fn add_agreed_filters(
        &self,
        plan: &mut Plan,
        texts: &[String],
        zone: Option<&str>,
    ) -> Result<()> {
        let reserved = plan.selections.len();
        let mut selected = Selected { all: plan.selections.clone(), reserved };
        let terms = filter::Terms { timezone: zone, is_shared: true };
        for text in texts {
            filter::parse(text, self, terms, &mut selected, &mut plan.filter)?;
        }
        for added in selected.all.split_off(reserved) {
            self.units.check(&added.column)?;
            plan.selections.push(self.bound(added));
        }
        Ok(())
    }

    /// With a label's timelines, or a field's conversions.
    fn bound(&self, selection: Selection) -> Selection {
        let label = self.labels.iter().find(|label| label.column.name == selection.column.name);
        Selection {
            timelines: label
                .and_then(|label| labels::timelines_in(label, selection.column.levels())),
            conversions: self.units.conversions(&selection.column),
            ..selection
        }
    }

    fn plan_filtered<T: Task>(
        &self,
        task: T,
        mut selected: Selected,
        mut filter: Program,
        is_shared: bool,
    ) -> Result<Plan<T>> {
        if let Some((from, to)) = self.scope.times() {
            filter.require_times(from, to);
        }
        let terms = filter::Terms { timezone: self.scope.timezone.as_deref(), is_shared };
        for text in &self.scope.filters {
            filter::parse(text, self, terms, &mut selected, &mut filter)?;
        }
        if !self.scope.derived.is_empty() {
            filter = derived::computed(self, &mut selected, &filter);
        }
        let selections = selected.all;
        // A grid checks each series against its own stream, and other streams may reuse a name.
        if !task.needs().mixes_streams {
            selections.iter().try_for_each(|selection| self.units.check(&selection.column))?;
        }
        let selections = selections.into_iter().map(|selection| self.bound(selection)).collect();
        let schemas = self.schemas.iter().copied().cloned().collect();
        let version_tables = self.version_tables.clone();
        Ok(Plan { task, selections, filter, schemas, version_tables, oblivious: false })
    }

    /// The unit in which a field of one of the schemas is shown, and the way into it.
    pub fn shown_unit<'u>(&'u self, field: &'u Field) -> (Option<&'u str>, Conversion) {
        units::shown(field, self.shown_units.get(&name_key(&field.name)).map(String::as_str))
    }
}
