//! SQL over sealed streams, in PostgreSQL's dialect.
//!
//! `parse` splits a text into statements. `bind` gives names and types their meaning, and leaves a
//! `tree` of few kinds of nodes. `plan` has the engine aggregate each stream, or else decrypts its
//! rows at home, and writes what is left of the query for SQLite, which `database` keeps in memory.

mod answer;
mod bind;
mod database;
mod fault;
mod interval;
mod parameter;
mod parse;
mod pattern;
mod plan;
mod settings;
mod tables;
mod text;
mod tree;
mod types;

pub use answer::{Answer, Heading, Origin, Table};
pub use fault::{Fault, Place, Problem};
pub use interval::Interval;
pub use parameter::Parameter;
pub use parse::{Command, Statement, parse};
pub use plan::{Derivation, Trail};
pub use settings::{Settings, USER};
pub use text::{Zone, text_of};
pub use types::{Type, Value};

use priviot_analytics::{Analytics, RunOptions};
use priviot_catalogue::Catalogue;

/// What a statement would return, and the types that its parameters would take.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub columns: Vec<Heading>,
    pub parameters: Vec<Type>,
}

/// A statement with all that gives it a meaning.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub statement: &'a Statement,
    pub parameters: &'a [Parameter],
    pub settings: &'a Settings,
}

impl Question<'_> {
    /// It uses no key.
    pub fn describe(self, catalogue: &Catalogue) -> Result<Description, Fault> {
        let bound = bind::statement(self, catalogue, None)?;
        Ok(Description { columns: bound.headings(), parameters: bound.parameters })
    }

    pub fn answer(
        self,
        analytics: &mut Analytics<'_>,
        options: &RunOptions<'_>,
        trail: &mut Trail,
    ) -> Result<Answer, Fault> {
        let bound = bind::statement(self, analytics.readings.catalogue(), None)?;
        plan::run(&bound, analytics, options, trail)
    }
}

impl Derivation<'_> {
    /// It uses no key.
    pub fn derive(
        &self,
        analytics: &Analytics<'_>,
        options: &RunOptions<'_>,
    ) -> priviot_error::Result<priviot_model::Derived> {
        let catalogue = analytics.readings.catalogue();
        catalogue.stream(self.stream)?;
        let table = tables::Table::named(catalogue, self.stream)?.with(self.further_columns);
        let statement = &parse::of_each_row(self.expression, self.stream)?;
        let question =
            Question { statement, parameters: &[], settings: &Settings::new(self.timezone)? };
        let bound = bind::statement(question, catalogue, Some(table))?;
        Ok(plan::derive(self, &bound, analytics, options)?)
    }
}
