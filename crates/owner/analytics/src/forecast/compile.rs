//! From a recipe's names to the senders, columns and grid of a job.

use std::ops::Range;

use jiff::Timestamp;
use priviot_catalogue::{Catalogue, units::STREAM_AND_MODEL};
use priviot_engine::{Plan, tasks::Task};
use priviot_error::{
    Code, Doubt, Error, Result, Warning,
    setting::{EVERY, HORIZON},
};
use priviot_learn::{
    Calendar, Column, ColumnKind, Grid, GridReport, Input, Lagged, Series, Window,
};
use priviot_model::{Model, Recipe, Signal};
use priviot_readings::{CLOCK_SLACK_MICROSECONDS, Query, Scope, name_some};

use super::request::seasonal_lag;
use crate::{train::usable, zone};

pub struct Compiled<'a> {
    pub query: Query<'a>,
    pub grid: Grid,
    pub columns: Vec<Column>,
}

/// The main one first.
pub fn streams<'a>(recipe: &'a Recipe, main: &'a str) -> Vec<&'a str> {
    let mut streams = vec![main];
    for source in recipe.features.values().map(|feature| &feature.source).chain([&recipe.target]) {
        streams.extend(source.stream.as_deref().filter(|stream| !streams.contains(stream)));
    }
    streams
}

pub fn calendar(recipe: &Recipe) -> Result<Calendar> {
    let mut clock = zone::clock(Some(&recipe.timezone))?;
    clock.standard_offset = recipe.standard_offset_seconds;
    let calendar = Calendar { every: recipe.every_microseconds, nearest: recipe.nearest, clock };
    calendar
        .is_sound()
        .then_some(calendar)
        .ok_or_else(|| Code::BadInput.error("the model's period is out of range", "train it again"))
}

impl<'a> Compiled<'a> {
    /// In the units that a model was trained in.
    pub fn of_model(
        catalogue: &'a Catalogue,
        model: &Model,
        recipe: &Recipe,
        scope: &'a Scope,
        now: Timestamp,
    ) -> Result<Self> {
        let target = Input {
            unit: model.target_unit.clone(),
            ..Input::new(&model.target, ColumnKind::Number)
        };
        let inputs = [&model.inputs[..], &[target]].concat();
        Self::new(catalogue, recipe, scope, now, &inputs, model.forest.is_some())
    }

    /// The period that `now` lies in has not ended, so it is left out. Features are read in the
    /// units of a trained model's `inputs`, or else in their streams'. A model that `takes_gaps`
    /// needs only the target's own value, or else the first feature.
    pub fn new(
        catalogue: &'a Catalogue,
        recipe: &Recipe,
        scope: &'a Scope,
        now: Timestamp,
        inputs: &[Input],
        takes_gaps: bool,
    ) -> Result<Self> {
        let mut query = Query::new(catalogue, scope)?;
        query.require_time(format!("{EVERY} and {HORIZON}"))?;
        let mut devices = vec![(scope.stream.as_str(), 0..query.devices.len() as u32)];
        for stream in streams(recipe, &scope.stream).split_off(1) {
            let first = query.devices.len() as u32;
            query.add(&Scope { from: scope.from, to: scope.to, ..Scope::of(stream) })?;
            devices.push((stream, first..query.devices.len() as u32));
        }
        let calendar = calendar(recipe)?;
        let (from, to) = scope.times().unwrap_or((i64::MIN, i64::MAX));
        let grid = Grid {
            times: from..to.min(calendar.opening(calendar.period(now.as_microsecond()))),
            future: Timestamp::now().as_microsecond() + CLOCK_SLACK_MICROSECONDS,
            calendar,
            series: Vec::new(),
            target: recipe.target.to_string(),
            horizon: recipe.horizon,
            fill: recipe.fill,
            features: Vec::new(),
            is_automatic: recipe.automatic,
            yesterday_lag: seasonal_lag(
                priviot_learn::DAY,
                recipe.every_microseconds,
                recipe.horizon,
            ),
            calendar_features: recipe.calendar.clone().into_iter().collect(),
        };
        let mut compiled = Self { query, grid, columns: Vec::new() };
        let unit = |name: &str| {
            inputs.iter().find(|own| own.name == name).and_then(|own| own.unit.as_deref())
        };
        compiled.series(&recipe.target, None, unit(&recipe.target.to_string()), &devices)?;
        let mut features = recipe.features.values();
        let needed = features
            .position(|own| own.source == recipe.target && own.lag == 0 && own.window.is_none());
        for (place, (name, feature)) in recipe.features.iter().enumerate() {
            let series = compiled.series(&feature.source, feature.window, unit(name), &devices)?;
            compiled.grid.features.push(Lagged {
                name: name.clone(),
                series,
                periods: feature.lag,
                is_carried: feature.carried,
                is_optional: takes_gaps && place != needed.unwrap_or(0),
            });
        }
        // No key is released for a device that no series reads.
        compiled.query.parts.retain(|part| {
            compiled.grid.series.iter().any(|series| series.devices.contains(&part.device))
        });
        Ok(compiled)
    }

    pub fn plan<T: Task>(&self, task: impl FnOnce(Grid) -> T) -> Result<Plan<T>> {
        self.query.plan(task(self.grid.clone()), self.columns.iter().collect())
    }

    fn column(&mut self, name: &str, stream: &str, model_unit: Option<&str>) -> Result<usize> {
        let units = self.query.units_of(stream)?;
        let column = Column {
            unit: model_unit.or(units.first(name)).map(String::from),
            ..usable(self.query.column(name)?)?.clone()
        };
        match model_unit {
            Some(_) => {
                units.check_against(&column, STREAM_AND_MODEL, "train a model on this stream")?
            }
            None => units.check_against(
                &column,
                ["in some readings", "in others"],
                "leave out that field, or take an import back with `priviot import undo`",
            )?,
        }
        let is_same = |known: &Column| known.name == column.name && known.unit == column.unit;
        Ok(self.columns.iter().position(is_same).unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        }))
    }

    fn series(
        &mut self,
        source: &Signal,
        window: Option<Window>,
        model_unit: Option<&str>,
        streams: &[(&str, Range<u32>)],
    ) -> Result<usize> {
        let place = streams
            .iter()
            .position(|(stream, _)| source.stream.as_deref() == Some(stream))
            .unwrap_or(0);
        let (stream, mut devices) = streams[place].clone();
        if let Some(name) = &source.device {
            let own = &self.query.devices[devices.start as usize..devices.end as usize];
            let index = own
                .iter()
                .position(|device| device == name)
                .ok_or_else(|| Error::unknown_name("device", name, own.iter().copied()))?;
            devices = devices.start + index as u32..devices.start + index as u32 + 1;
        }
        let label = source.label.as_ref().map(|(name, value)| {
            let column = self.column(name, stream, None)?;
            let levels = if let ColumnKind::Category(levels) = &self.columns[column].kind {
                &levels[..]
            } else {
                &[]
            };
            let level = levels
                .binary_search(value)
                .map_err(|_| Error::unknown_name(name, value, levels.iter().map(String::as_str)))?;
            Ok::<_, Error>((column, level as u32))
        });
        let series = Series {
            label: label.transpose()?,
            column: self.column(&source.field, stream, model_unit)?,
            devices,
            filtered: place == 0,
            aggregate: source.aggregate,
            window,
        };
        let all = &mut self.grid.series;
        Ok(all.iter().position(|known| *known == series).unwrap_or_else(|| {
            all.push(series);
            all.len() - 1
        }))
    }

    pub fn clock_warnings(&self, report: &GridReport) -> impl Iterator<Item = Warning> {
        let kinds = [
            (
                Doubt::ClockRestarted,
                &report.dated_1970,
                "are dated 1970, as after a clock's restart",
            ),
            (Doubt::FutureTime, &report.dated_in_future, "are dated in the future"),
            (Doubt::Undated, &report.undated, "have no time"),
        ];
        kinds.into_iter().filter(|(_, tally, _)| !tally.is_empty()).map(|(code, tally, fault)| {
            let count: u64 = tally.iter().map(|(_, count)| count).sum();
            let of = name_some(
                tally
                    .iter()
                    .filter_map(|(device, _)| self.query.devices.get(*device as usize).copied()),
            );
            code.warning(format!("{count} readings of {of} {fault}, and are left out"))
        })
    }
}
