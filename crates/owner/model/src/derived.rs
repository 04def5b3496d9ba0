//! A column that is worked out from a row's fields. It keeps the engine's steps beside the SQL that
//! they came from, so a model's file is enough to predict.

use priviot_learn::{
    Column, ColumnKind, Input,
    expression::{Constant, Operand, Program, Step},
};
use priviot_table::Value;
use serde::{Deserialize, Serialize};

use crate::score::number;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Derived {
    #[serde(flatten)]
    pub column: Column,
    pub expression: String,
    /// The program's columns.
    pub sources: Vec<Source>,
    /// The name of the row's time, if it reads that.
    pub time: Option<String>,
    pub program: Program,
    pub value: Operand,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    #[serde(flatten)]
    pub column: Column,
    /// If set, it is 1 where the field has this text, and 0 where it has another.
    pub equals: Option<String>,
    /// It is stored as an `f32`, and is compared as one.
    pub is_single: bool,
}

impl Source {
    /// Any text will do for a category: an unknown level is missing.
    fn input(&self) -> Input {
        let kind = match &self.column.kind {
            ColumnKind::Category(_) => ColumnKind::Text,
            kind => kind.clone(),
        };
        Input { name: self.column.name.clone(), kind, unit: self.column.unit.clone() }
    }

    fn figure(&self, value: Value<'_>) -> Option<f64> {
        match (value, &self.equals, &self.column.kind) {
            (Value::Text(text), Some(wanted), _) => Some((text == wanted).into()),
            (Value::Text(text), None, ColumnKind::Category(levels)) => {
                levels.binary_search_by(|level| level.as_str().cmp(text)).ok().map(|own| own as f64)
            }
            (Value::Text(_), None, ColumnKind::Text) => Some(1.0),
            _ if self.is_single => number(value).map(|number| f64::from(number as f32)),
            _ => number(value),
        }
    }
}

impl Derived {
    /// A model's file may hold anything.
    pub(crate) fn is_sound(&self) -> bool {
        self.program.fits(self.sources.len()) && self.value < self.program.steps.len()
    }

    fn time_input(&self) -> Option<Input> {
        self.time.as_ref().map(|name| Input::new(name, ColumnKind::Time))
    }

    /// The fields that it reads. One may come more than once.
    pub fn inputs(&self) -> impl Iterator<Item = Input> {
        self.sources.iter().map(Source::input).chain(self.time_input())
    }

    /// `field` gives the value of each of [`Self::inputs`].
    pub fn of<'v>(&self, field: impl Fn(&Input) -> Value<'v>) -> Value<'_> {
        let figure = |source: &Source| source.figure(field(&source.input())).unwrap_or(f64::NAN);
        let time = match self.time_input().map(|input| field(&input)) {
            Some(Value::Time(time)) => Some(time.as_microsecond()),
            _ => None,
        };
        let figures = Vec::from_iter(self.sources.iter().map(figure));
        value_of(&self.column, self.program.of_row(&figures, time)[self.value])
    }

    /// Makes any level missing but these, which are some of its own.
    pub(crate) fn keep_levels(&mut self, kept: &[String]) {
        if self.column.levels() == kept {
            return;
        }
        let place = |level| kept.binary_search(level).map_or(f64::NAN, |place| place as f64);
        let places = [f64::NAN].into_iter().chain(self.column.levels().iter().map(place));
        let table = (0..).zip(places.map(Constant)).collect();
        self.value = self.program.push(Step::Table(self.value, table));
        self.column.kind = ColumnKind::Category(kept.into());
    }
}

/// What one of the engine's figures stands for in a column.
pub fn value_of(column: &Column, figure: f64) -> Value<'_> {
    match &column.kind {
        _ if figure.is_nan() => Value::Missing,
        ColumnKind::Bool => Value::Bool(figure == 1.0),
        ColumnKind::Category(levels) => {
            levels.get(figure as usize).map_or(Value::Missing, |level| Value::Text(level))
        }
        _ => Value::Number(figure),
    }
}
