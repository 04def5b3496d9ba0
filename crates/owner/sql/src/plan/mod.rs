//! Runs a bound query. Writing it for SQLite fills that database on the way: each aggregation of a
//! stream becomes a scan in the engine, and any other use of one is decrypted at home.
//!
//! A dry run comes first. It uses no key, so every refusal and the audit trail precede any reading.

mod derive;
mod gaps;
mod lower;
mod narrow;
mod raw;
mod reading;
mod relations;
mod scan;
mod values;

use std::{collections::HashMap, rc::Rc};

use priviot_analytics::{Analytics, RunOptions, add_new_warnings};
use priviot_attest::Trust;
use priviot_engine::tasks::Aggregated;
use priviot_error::Warning;
use priviot_learn::expression::TimeOperator;
use priviot_model::Frames;

use self::reading::Reading;
pub use self::{
    derive::{Derivation, derive},
    reading::Trail,
};
use crate::{
    Answer, Fault, Heading, Origin, Problem, Table, Type, Value, Zone,
    bind::Bound,
    database::Database,
    fault::Result,
    tree::{Expr, Id, OWN_ZONE, ZoneId},
};

struct Planner<'a> {
    analytics: &'a Analytics<'a>,
    options: &'a RunOptions<'a>,
    zones: &'a [Zone],
    database: Database<'a>,
    is_dry: bool,
    readings: Vec<Reading>,
    origin: Origin,
    /// Set while the rows of an aggregation at home are planned: why the engine cannot take it.
    aggregates_at_home: Option<Fault>,
    /// The columns that SQLite reads of each relation.
    read_columns: HashMap<Id, std::collections::BTreeSet<usize>>,
    /// These four keep what was worked out once.
    constants: Vec<(Expr, Value)>,
    subqueries: HashMap<Id, String>,
    calendars: HashMap<(TimeOperator, ZoneId), String>,
    scans: HashMap<String, Rc<Aggregated>>,
}

pub fn run(
    bound: &Bound,
    analytics: &mut Analytics<'_>,
    options: &RunOptions<'_>,
    trail: &mut Trail,
) -> Result<Answer> {
    let columns = bound.headings();
    let zone = bound.zones[OWN_ZONE].clone();
    let mut dry = Planner::new(bound, analytics, options, true)?;
    dry.select(&bound.select)?;
    let Planner { readings, origin, .. } = dry;
    if bound.explains {
        let values =
            reading::explanation(&readings, options).into_iter().map(Value::Text).collect();
        return Ok(Answer { table: Table { columns, values, zone }, origin });
    }
    trail.note(&readings, analytics, options.engine)?;

    let mut planner = Planner::new(bound, analytics, options, false)?;
    let statement = planner.select(&bound.select)?;
    let mut values = planner.database.rows(&statement)?;
    for (value, column) in values.iter_mut().zip(columns.iter().cycle()) {
        settle(value, column)?;
    }
    Ok(Answer { table: Table { columns, values, zone }, origin: planner.origin })
}

/// SQLite holds a number either way, and turns an integer that overflows into a float.
fn settle(value: &mut Value, column: &Heading) -> Result<()> {
    match *value {
        Value::Integer(integer) if column.ty == Type::Float => {
            *value = Value::Float(integer as f64)
        }
        Value::Float(number) if column.ty.is_held_as_integer() => {
            if number.fract() != 0.0 || number.abs() >= i64::MAX as f64 {
                let cause =
                    format!("{:?} is out of the range of {}", column.name, column.ty.name());
                return Err(Problem::Value.fault(cause, "convert its numbers with ::float"));
            }
            *value = Value::Integer(number as i64);
        }
        _ => {}
    }
    Ok(())
}

impl<'a> Planner<'a> {
    fn new(
        bound: &'a Bound,
        analytics: &'a Analytics<'a>,
        options: &'a RunOptions<'a>,
        is_dry: bool,
    ) -> Result<Self> {
        let origin = Origin {
            trust: Trust::Local,
            oblivious: false,
            frames: Frames::default(),
            jobs: Vec::new(),
            receipts: Vec::new(),
            warnings: Vec::new(),
            signed: Vec::new(),
        };
        Ok(Self {
            analytics,
            options,
            zones: &bound.zones,
            database: Database::new(
                &bound.zones[OWN_ZONE],
                options.memory_bytes,
                options.progress,
            )?,
            is_dry,
            readings: Vec::new(),
            origin,
            aggregates_at_home: None,
            read_columns: HashMap::new(),
            constants: Vec::new(),
            subqueries: HashMap::new(),
            calendars: HashMap::new(),
            scans: HashMap::new(),
        })
    }

    /// Takes in what one reading of a stream has found.
    fn record(&mut self, trust: Trust, is_oblivious: bool, frames: Frames, warnings: Vec<Warning>) {
        let origin = &mut self.origin;
        let is_first = self.readings.len() == 1;
        if is_first || trust == Trust::Local {
            origin.trust = trust;
        }
        origin.oblivious = is_oblivious && (is_first || origin.oblivious);
        origin.frames = origin.frames.beside(frames);
        add_new_warnings(&mut origin.warnings, warnings);
    }
}
