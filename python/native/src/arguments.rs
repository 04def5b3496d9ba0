//! Python's keyword arguments, and the requests that they stand for.

use std::{path::PathBuf, time::Duration};

use priviot_error::{Code, Result};
use priviot_learn::{CalendarFeature, Minimum, ModelKind, Solver, Training};
use priviot_owner::{
    Engine, GridRequest, Holdout, ImportRequest, Scope, StatsRequest, TrainRequest,
    joint::{Brought, Card, Demands, Invitation, Joining},
};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rows {
    stream: String,
    start: Option<String>,
    end: Option<String>,
    devices: Vec<String>,
    r#where: Option<String>,
    timezone: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Import {
    stream: String,
    device: Option<String>,
    again: bool,
    device_column: Option<String>,
    time_column: Option<String>,
    timezone: Option<String>,
    start: Option<String>,
    interval: Option<String>,
    category: Vec<String>,
    missing: Vec<String>,
    sheet: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stats {
    fields: Vec<String>,
    by_device: bool,
    by: Option<String>,
    every: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Train {
    target: String,
    features: Vec<String>,
    exclude: Vec<String>,
    model: Option<ModelKind>,
    solver: Solver,
    l2: f64,
    holdout: Option<f64>,
    seed: u64,
    epochs: Option<u32>,
    units: Option<u32>,
    every: Option<String>,
    horizon: Option<String>,
    lags: Vec<String>,
    aggregates: Vec<String>,
    nearest: bool,
    fill: Option<String>,
    calendar: Vec<CalendarFeature>,
    join: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Allowed {
    Extremes,
    Quantiles,
    Levels,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Join {
    rows: Option<Rows>,
    inputs: Vec<String>,
    rule: Option<String>,
    min_rows: u64,
    min_devices: u64,
    allow: Vec<Allowed>,
    expect: std::collections::BTreeMap<String, serde_json::Value>,
}

fn duration(text: &Option<String>) -> Result<Option<Duration>> {
    text.as_deref()
        .map(|text| priviot_table::parse_duration(text).map(|length| length.unsigned_abs()))
        .transpose()
}

pub fn engine(name: &str) -> Result<Engine> {
    let engine = [Engine::Local, Engine::Enclave, Engine::InsecureSimulator]
        .into_iter()
        .find(|engine| engine.name() == name);
    engine.ok_or_else(|| {
        Code::Usage.error(
            format!("there is no engine {name:?}"),
            "choose local, enclave or insecure-simulator",
        )
    })
}

impl Rows {
    pub fn scope(self) -> Result<Scope> {
        let time = |text: &Option<String>| {
            text.as_deref()
                .map(|text| priviot_table::parse_moment(text, self.timezone.as_deref()))
                .transpose()
        };
        Ok(Scope {
            from: time(&self.start)?,
            to: time(&self.end)?,
            stream: self.stream,
            devices: self.devices,
            filters: self.r#where.into_iter().collect(),
            timezone: self.timezone,
            walk: None,
        })
    }
}

impl Import {
    pub fn request(self, file: PathBuf) -> ImportRequest {
        let Self {
            stream,
            device,
            again,
            device_column,
            time_column,
            timezone,
            start,
            interval,
            category,
            missing,
            sheet,
        } = self;
        let options = priviot_table::Options {
            device_column,
            time_column,
            timezone,
            start,
            interval,
            category,
            missing,
            sheet,
            ..Default::default()
        };
        ImportRequest {
            stream,
            files: vec![file],
            options,
            device,
            again,
            ..ImportRequest::default()
        }
    }
}

impl Stats {
    pub fn request(self, scope: Scope) -> Result<StatsRequest> {
        Ok(StatsRequest {
            scope,
            every: duration(&self.every)?,
            fields: self.fields,
            by_device: self.by_device,
            by: self.by,
        })
    }
}

impl Train {
    pub fn request(self, scope: Scope) -> Result<TrainRequest> {
        let Self {
            target,
            features,
            exclude,
            model,
            solver,
            l2,
            holdout,
            seed,
            epochs,
            units,
            lags,
            aggregates,
            nearest,
            calendar,
            join,
            ..
        } = self;
        let (every, horizon, fill) =
            (duration(&self.every)?, duration(&self.horizon)?, duration(&self.fill)?);
        let wants_grid = nearest
            || fill.is_some()
            || lags.len() + aggregates.len() + calendar.len() + join.len() > 0;
        let grid = every.or(horizon).map(|every| GridRequest {
            every,
            horizon: horizon.unwrap_or_default(),
            fill: fill.unwrap_or_default(),
            nearest,
            lags,
            aggregates,
            calendar,
            joined: join,
        });
        if wants_grid && grid.is_none() {
            return Err(Code::Usage
                .error("lags and their kin need a grid of time", "pass every= or horizon="));
        }
        let training = Training { model, solver, l2, seed, epochs, units, ..Training::default() };
        Ok(TrainRequest {
            scope,
            target,
            features,
            exclude,
            holdout: holdout.map(Holdout::Usual),
            grid,
            training,
        })
    }
}

impl Join {
    pub fn joining(self, invitation: &Invitation, engine: Engine) -> Result<Joining> {
        let mut demands = Demands {
            minimum: Minimum { rows: self.min_rows, devices: self.min_devices },
            ..Demands::default()
        };
        for allowed in self.allow {
            *[
                &mut demands.allows_extremes,
                &mut demands.allows_quantiles,
                &mut demands.allows_levels,
            ][allowed as usize] = true;
        }
        Ok(Joining {
            engine,
            pinned: self
                .expect
                .into_iter()
                .map(|(name, card)| Ok((name, Card::from_json(card.to_string().as_bytes())?)))
                .collect::<Result<_>>()?,
            scope: self.rows.map(Rows::scope).transpose()?,
            demands,
            input: (!self.inputs.is_empty())
                .then(|| invitation.input(&self.inputs).map(Brought::Bits))
                .transpose()?,
            program: self
                .rule
                .map(|rule| invitation.program_for_rule(&rule).map(Brought::Bits))
                .transpose()?,
            wait: false,
        })
    }
}
