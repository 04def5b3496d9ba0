//! What a query reads, for `EXPLAIN` and for the audit trail.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use priviot_analytics::{Analytics, RunOptions};
use priviot_catalogue::Action;
use priviot_error::Result;
use priviot_readings::{Engine, Scope};

const NAMED_DEVICES_MAX: usize = 20;
/// A dashboard asks every few seconds, and each note is an entry that the catalogue keeps for ever.
const STANDING_NOTE: Duration = Duration::from_secs(3_600);

/// One pass over a stream.
pub struct Reading {
    pub scope: Scope,
    /// Of those that are read, and of all.
    pub devices: [usize; 2],
    pub fields: Vec<String>,
    /// The numbers of keys and of totals. None if the rows are decrypted at home.
    pub scan: Option<[usize; 2]>,
    /// Why the engine cannot aggregate them.
    pub obstacle: Option<String>,
}

/// Writes the audit trail's notes of queries.
#[derive(Default)]
pub struct Trail {
    /// Set if one note stands for an hour's queries: when the last of each kind was written.
    standing: Option<HashMap<(String, bool), Instant>>,
}

impl Reading {
    fn rows(&self) -> String {
        let Self { scope, devices: [read, all], .. } = self;
        let devices = match scope.devices.len() {
            1..=NAMED_DEVICES_MAX => scope.devices.clone(),
            _ if read == all => Vec::new(),
            _ => vec![format!("{read} of {all} devices")],
        };
        Scope { devices, ..scope.clone() }.summary()
    }
}

impl Trail {
    /// For a server, whose clients repeat their queries.
    pub fn hourly() -> Self {
        Self { standing: Some(HashMap::new()) }
    }

    pub(super) fn note(
        &mut self,
        readings: &[Reading],
        analytics: &mut Analytics<'_>,
        engine: Engine,
    ) -> Result<()> {
        for reading in readings {
            let stream = &reading.scope.stream;
            let kind = (stream.clone(), reading.scan.is_some());
            let detail = match self.standing.as_ref().map(|standing| standing.get(&kind)) {
                Some(Some(written)) if written.elapsed() < STANDING_NOTE => continue,
                Some(_) => "SQL from clients, of any rows, for an hour".into(),
                None => format!("SQL, {}", reading.rows()),
            };
            let (action, engine) =
                if kind.1 { (Action::Stats, engine) } else { (Action::Export, Engine::Local) };
            analytics.readings.note_query(action, &[stream], engine, &detail)?;
            if let Some(standing) = &mut self.standing {
                standing.insert(kind, Instant::now());
            }
        }
        Ok(())
    }
}

pub fn explanation(readings: &[Reading], options: &RunOptions<'_>) -> Vec<String> {
    let mode = if options.is_oblivious() { "oblivious" } else { "not oblivious" };
    let mut lines = Vec::new();
    for reading in readings {
        let stream = &reading.scope.stream;
        lines.push(match reading.scan {
            Some(_) => format!("Scan {stream} in the engine ({}, {mode})", options.engine.name()),
            None => format!("Decrypt the rows of {stream} at home"),
        });
        lines.extend(reading.obstacle.iter().map(|obstacle| format!("  since {obstacle}")));
        lines.push(format!("  keys released for: {}", reading.rows()));
        let fields =
            if reading.fields.is_empty() { "none".into() } else { reading.fields.join(", ") };
        lines.push(format!("  columns decoded: {fields}"));
        lines.extend(reading.scan.map(|[keys, totals]| {
            format!("  comes home: groups, with keys: {keys}, totals: {totals}")
        }));
    }
    lines.push("Finish at home, in SQLite".into());
    lines
}
