//! The keys of `stats`, as steps of a program.

use serde::{Deserialize, Serialize};

use crate::{
    Clock, Column, Period,
    aggregate::Key,
    expression::{Program, Step, TimeOperator},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grouping {
    pub by_device: bool,
    /// The index of a category among the blocks' columns.
    pub by_column: Option<usize>,
    /// Whether that is a label, which follows from a row's device and time.
    #[serde(default)]
    pub is_label: bool,
    pub every: Option<Period>,
    pub clock: Clock,
}

/// Groups are in the order of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupKey {
    pub device: Option<u32>,
    pub level: Option<u32>,
    /// Of the period, in microseconds. Rows with no time form a group without one.
    pub start: Option<i64>,
}

impl Grouping {
    /// One for each part of a [`GroupKey`]. Those that it does not group by are always missing.
    pub(crate) fn keys(&self, columns: &[Column], program: &mut Program) -> Vec<Key> {
        let category = self.by_column.filter(|column| *column < columns.len());
        let levels = category.map(|column| columns[column].levels().len() as u32);
        let device = self.by_device.then(|| program.push(Step::Device));
        let read = if self.is_label { Step::Label } else { Step::Column };
        let level = category.map(|column| program.push(read(column)));
        let start = self.every.map(|every| {
            let time = program.push(Step::Time);
            program.calendar(TimeOperator::Start(every), &self.clock, time)
        });
        let key = |(value, levels): (Option<_>, _)| Key {
            value: value.unwrap_or_else(|| program.constant(f64::NAN)),
            levels,
        };
        [(device, None), (level, levels), (start, None)].map(key).into()
    }
}

impl GroupKey {
    /// From its parts as numbers, with NaN for one that it lacks.
    pub(crate) fn of(parts: impl IntoIterator<Item = f64>) -> Self {
        let mut parts = parts.into_iter().map(|part| (!part.is_nan()).then_some(part));
        let mut next = || parts.next().flatten();
        Self {
            device: next().map(|device| device as u32),
            level: next().map(|level| level as u32),
            start: next().map(|start| start as i64),
        }
    }
}
