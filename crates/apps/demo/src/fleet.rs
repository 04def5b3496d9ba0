//! Devices that exist only in this process, and send made-up readings or the rows of a file.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use priviot_catalogue::{Enrolment, Session};
use priviot_error::{Code, Error, Result, name_key};
use priviot_frame::{Cell, FieldType, Layout, Sealer};
use priviot_learn::Conversion;
use priviot_model::{converted, unit};
use priviot_readings::sealing::cell;
use priviot_table::{Class, Options, Table, Value};

pub struct Simulation {
    pub stream: String,
    /// Starts each device's name.
    pub prefix: String,
    /// Unless the file has a device column.
    pub devices: usize,
    pub script: Script,
}

pub enum Script {
    Random { readings_each: u64, seed: u64 },
    File(PathBuf, Box<Options>),
}

/// Enrolled, with every row known to fit.
pub struct Fleet {
    rows: Rows,
    schema_version: u8,
    sealers: Vec<Sealer>,
    pub names: Vec<String>,
}

struct Rows {
    layout: Layout,
    devices: usize,
    origin: Origin,
}

enum Origin {
    Random {
        readings_each: u64,
        seed: u64,
    },
    /// With the column of each field, and the way into the field's unit.
    File(Box<Table>, Vec<Option<(usize, Conversion)>>),
}

impl Simulation {
    pub fn enrol(self, session: &mut Session) -> Result<Fleet> {
        let layout = session.catalogue().live_layout(&self.stream)?;
        let origin = match self.script {
            Script::Random { readings_each, seed } => Origin::Random { readings_each, seed },
            Script::File(path, mut options) => {
                let fields = || layout.slots().iter().map(|slot| slot.field());
                options.expected =
                    fields().map(|field| (field.name.clone(), class(&field.kind))).collect();
                let table = Table::open(&path, &options)?;
                let names = || table.columns().iter().map(|column| &*column.name);
                let columns = fields().map(|field| {
                    let found = names().position(|name| name_key(name) == name_key(&field.name));
                    if found.is_none() && !field.optional {
                        return Err(Error::unknown_name("column", &field.name, names()));
                    }
                    let Some(column) = found else { return Ok(None) };
                    let units = [table.columns()[column].unit.as_deref(), field.unit.as_deref()];
                    let conversion = unit::conversion(units[0], units[1]).ok_or_else(|| {
                        let hint = "convert the column; or, if it has the stream's unit, say so with --unit COL=UNIT";
                        unit::conflict(&field.name, units, ["in the file", "in the stream"], hint)
                    })?;
                    Ok(Some((column, conversion)))
                });
                let columns = columns.collect::<Result<_>>()?;
                Origin::File(table.into(), columns)
            }
        };
        let rows = Rows { layout, devices: self.devices, origin };
        let names = rows.each(&mut |_, _| Ok(()))?;
        let names = Vec::from_iter(names.iter().map(|name| format!("{}-{name}", self.prefix)));
        let enrolment = Enrolment::new(&self.stream, names.clone());
        let enrolled = session.commit(|draft| draft.enrol(&enrolment, None)).map_err(|error| {
            match error.code {
                Code::AlreadyExists => Error {
                    hint: "a simulated device is used once; choose another --prefix".into(),
                    ..error
                },
                _ => error,
            }
        })?;
        let schema_version = enrolled.first().map_or(1, |device| device.schema_version);
        let sealers = enrolled.into_iter().map(|device| device.into_sealer()).collect();
        Ok(Fleet { rows, schema_version, sealers, names })
    }
}

impl Fleet {
    /// Returns the number of frames.
    pub fn play(mut self, send: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<u64> {
        let mut frame = Vec::new();
        let mut frames = 0;
        self.rows.each(&mut |device, row| {
            let changed = || Code::Conflict.error("the file changed meanwhile", "try again");
            let sealer = self.sealers.get_mut(device).ok_or_else(changed)?;
            let sealed = sealer.seal(&[&[self.schema_version], row].concat(), &mut frame);
            sealed.map_err(|error| Code::Limit.error(error.to_string(), "use more devices"))?;
            frames += 1;
            send(&frame)
        })?;
        Ok(frames)
    }
}

impl Rows {
    /// Shows each packed row with the index of its device, and returns the devices' names.
    fn each(&self, visit: &mut dyn FnMut(usize, &[u8]) -> Result<()>) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let mut indexes = BTreeMap::new();
        let mut row = Vec::new();
        let mut count = 0;
        let mut take = |name: Option<String>, cells: &mut dyn Iterator<Item = Cell<'_>>| {
            let name = name.unwrap_or_else(|| (count % self.devices + 1).to_string());
            let index = *indexes.entry(name).or_insert_with_key(|name: &String| {
                names.push(name.clone());
                names.len() - 1
            });
            count += 1;
            row.clear();
            self.layout.pack(cells, &mut row).map_err(|error| {
                let hint = "compare it with `priviot stream show`; nothing was sent";
                Code::BadInput.error(format!("in row {count}, {error} its field"), hint)
            })?;
            visit(index, &row)
        };
        match &self.origin {
            Origin::Random { readings_each, seed } => {
                let mut random = fastrand::Rng::with_seed(*seed);
                for _ in 0..readings_each.saturating_mul(self.devices as u64) {
                    take(
                        None,
                        &mut self
                            .layout
                            .slots()
                            .iter()
                            .map(|slot| invent(&slot.field().kind, &mut random)),
                    )?;
                }
            }
            Origin::File(table, columns) => table.for_each_row(|values| {
                let name = table.device_column().and_then(|column| match values[column] {
                    Value::Text(name) => Some(name.into()),
                    Value::Integer(number) => Some(number.to_string()),
                    _ => None,
                });
                let field = |column: &Option<(usize, Conversion)>| {
                    column.map_or(Cell::Missing, |(column, conversion)| {
                        cell(&converted(values[column], conversion))
                    })
                };
                take(name, &mut columns.iter().map(field))
            })?,
        }
        Ok(names)
    }
}

fn class(kind: &FieldType) -> Class {
    match kind {
        FieldType::Bool => Class::Bool,
        FieldType::Time(_) => Class::Time,
        FieldType::Category { .. } | FieldType::Text { .. } => Class::Label,
        _ => Class::Number,
    }
}

fn invent<'a>(kind: &'a FieldType, random: &mut fastrand::Rng) -> Cell<'a> {
    match kind {
        FieldType::Integer { scale, offset, .. } => {
            Cell::Number(f64::from(random.u8(..100)) * scale + offset)
        }
        FieldType::F32 | FieldType::F64 => Cell::Number(f64::from(random.u16(..10_000)) / 100.0),
        FieldType::Bool => Cell::Bool(random.bool()),
        FieldType::Category { levels } => {
            random.choice(levels).map_or(Cell::Missing, |level| Cell::Text(level))
        }
        FieldType::Time(_) => Cell::Time(
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i128,
        ),
        FieldType::Text { .. } => Cell::Text(""),
    }
}
