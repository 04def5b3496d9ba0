//! The columns that a plan decodes, as programs come to read them.

use priviot_engine::Selection;
use priviot_learn::{Column, expression::Step};

use crate::Query;

#[derive(Default)]
pub struct Selected {
    pub(crate) all: Vec<Selection>,
    /// So many at the start are the task's alone.
    pub(crate) reserved: usize,
}

impl Selected {
    pub fn all(&self) -> &[Selection] {
        &self.all
    }

    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.all.iter().map(|own| own.column.name.clone()));
        names.sort();
        names.dedup();
        names
    }

    /// The step that reads a column, or that tells whether it has this text.
    pub fn read(&mut self, query: &Query<'_>, column: &Column, equals: Option<String>) -> Step {
        let is_same = |own: &Selection| {
            own.column.name == column.name
                && own.column.unit == column.unit
                && own.column.kind == column.kind
                && own.equals == equals
        };
        let known = self.all[self.reserved..].iter().position(is_same);
        let index = known.map_or(self.all.len(), |index| self.reserved + index);
        if known.is_none() {
            self.all.push(Selection { equals, ..Selection::of(column.clone()) });
        }
        if query.is_label(column) { Step::Label(index) } else { Step::Column(index) }
    }
}
