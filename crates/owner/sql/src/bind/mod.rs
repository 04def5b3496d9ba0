//! Gives a statement's names and types their meaning, as PostgreSQL does.

mod aggregates;
mod calendar;
mod casts;
mod expression;
mod from;
mod functions;
mod grouping;
mod maths;
mod operators;
mod scope;
mod select;
mod sensors;
mod system;
mod windows;

use std::rc::Rc;

use jiff::Timestamp;
use priviot_catalogue::Catalogue;
use sqlparser::ast;

use self::scope::Scope;
use crate::{
    Command, Heading, Parameter, Problem, Question, Settings, Type, Zone,
    fault::{Result, unsupported},
    tables::Table,
    tree::{Expr, Id, Select, ZoneId},
};

/// Each use of a `WITH` query counts.
const RELATIONS_MAX: usize = 1_000;
const DEPTH_MAX: usize = 200;
const ZONES_MAX: usize = 32;

pub struct Bound {
    pub select: Select,
    /// Whether to say how the query would run, and not run it.
    pub explains: bool,
    pub zones: Vec<Zone>,
    pub parameters: Vec<Type>,
}

struct Binder<'a> {
    catalogue: &'a Catalogue,
    settings: &'a Settings,
    parameters: &'a [Parameter],
    /// Of those whose values come later, as far as their uses have told.
    parameter_types: Vec<Type>,
    now: Timestamp,
    zones: Vec<Zone>,
    tables: Vec<Rc<Table>>,
    /// The `WITH` queries in sight. Each is bound anew where it is used.
    named_queries: Vec<&'a ast::Cte>,
    /// Of the query that is being bound, and before it those around it.
    scopes: Vec<Scope<'a>>,
    relations: usize,
    depth: usize,
    /// Of all expressions so far.
    size: usize,
}

/// `table` stands in for the catalogue's of its name.
pub fn statement(
    question: Question<'_>,
    catalogue: &Catalogue,
    table: Option<Table>,
) -> Result<Bound> {
    let Question { statement, parameters, settings } = question;
    let declared = |parameter: &Parameter| match parameter {
        Parameter::Open(ty) => *ty,
        _ => Type::Unknown,
    };
    let mut binder = Binder {
        catalogue,
        settings,
        parameters,
        parameter_types: parameters.iter().map(declared).collect(),
        now: Timestamp::now(),
        zones: vec![Zone::named("UTC")?, settings.zone.clone()],
        tables: table.into_iter().map(Rc::new).collect(),
        named_queries: Vec::new(),
        scopes: Vec::new(),
        relations: 0,
        depth: 0,
        size: 0,
    };
    let select = match (&statement.query, &statement.command) {
        (Some(query), _) => binder.query(query)?,
        (None, Command::Show(name)) => {
            let (name, value) = settings.get(name)?;
            Select::of(None, vec![(name.into(), Expr::text(value))])
        }
        (None, _) => return Err(unsupported("a statement that returns no rows")),
    };
    let explains = statement.command == Command::Explain;
    Ok(Bound { select, explains, zones: binder.zones, parameters: binder.parameter_types })
}

impl Bound {
    pub fn headings(&self) -> Vec<Heading> {
        if self.explains {
            return vec![Heading { name: "QUERY PLAN".into(), ty: Type::Text }];
        }
        let heading =
            |(name, own): &(String, Expr)| Heading { name: name.clone(), ty: settled(own.ty) };
        self.select.outputs.iter().map(heading).collect()
    }
}

/// A quoted literal that nothing has given a type is a text.
fn settled(ty: Type) -> Type {
    if ty == Type::Unknown { Type::Text } else { ty }
}

/// As PostgreSQL folds it.
fn spelled(name: &ast::Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_lowercase() }
}

fn idents(name: &ast::ObjectName) -> Vec<&ast::Ident> {
    name.0.iter().filter_map(ast::ObjectNamePart::as_ident).collect()
}

fn too_complex(cause: String) -> crate::Fault {
    Problem::Limit.fault(cause, "simplify the query, or split it into several")
}

impl Binder<'_> {
    fn new_id(&mut self) -> Result<Id> {
        self.relations += 1;
        if self.relations > RELATIONS_MAX {
            return Err(too_complex(format!(
                "the query has more than {RELATIONS_MAX} tables and subqueries"
            )));
        }
        Ok(self.relations)
    }

    fn nested<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        if self.depth > DEPTH_MAX {
            return Err(too_complex(format!(
                "the query has more than {DEPTH_MAX} operations within one another"
            )));
        }
        let bound = bind(self);
        self.depth -= 1;
        bound
    }

    fn zone(&mut self, name: &str) -> Result<ZoneId> {
        if let Some(known) =
            self.zones.iter().position(|known| known.name.eq_ignore_ascii_case(name))
        {
            return Ok(known);
        }
        if self.zones.len() == ZONES_MAX {
            return Err(too_complex(format!("the query names more than {ZONES_MAX} time zones")));
        }
        self.zones.push(Zone::named(name)?);
        Ok(self.zones.len() - 1)
    }
}
