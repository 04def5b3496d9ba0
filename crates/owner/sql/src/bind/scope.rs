//! The columns that one `SELECT` can name.

use priviot_error::{Error, name_key};
use sqlparser::ast;

use super::Binder;
use crate::{
    Problem,
    fault::Result,
    tree::{Expr, Gaps, Id, Kind},
};

#[derive(Default)]
pub struct Scope<'a> {
    pub columns: Vec<Named>,
    /// Of each row, if the rows are those of one stream that has a time.
    pub row_time: Option<Expr>,
    pub conditions: Vec<Expr>,
    pub windows: &'a [ast::NamedWindowDefinition],
    pub gaps: Option<Gaps>,
    /// The subquery within it that is being bound, and what that reads of this scope.
    pub subquery: Option<(Id, Vec<Expr>)>,
}

#[derive(Clone)]
pub struct Named {
    pub table: String,
    pub name: String,
    pub value: Expr,
    pub is_in_star: bool,
    /// Not so for the two sides of a column that `USING` has merged.
    pub stands_alone: bool,
}

impl Named {
    pub fn new(table: &str, name: &str, value: Expr) -> Self {
        Self { table: table.into(), name: name.into(), value, is_in_star: true, stands_alone: true }
    }

    pub fn answers_to(&self, table: Option<&str>, name: &str) -> bool {
        name_key(&self.name) == name_key(name)
            && table.map_or(self.stands_alone, |table| name_key(&self.table) == name_key(table))
    }
}

/// Case counts only where it tells two columns apart.
pub fn find<'c>(
    columns: &'c [Named],
    table: Option<&str>,
    name: &str,
) -> Result<Option<&'c Named>> {
    let mut found = Vec::from_iter(columns.iter().filter(|own| own.answers_to(table, name)));
    if found.iter().any(|own| own.name == name)
        && found.iter().all(|own| own.table == found[0].table)
    {
        found.retain(|own| own.name == name);
    }
    match found[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        [first, ..] => Err(Problem::UnknownColumn.fault(
            format!("several columns are named {name:?}"),
            format!(
                "name its table too, as in {}.{name}, or give the columns names of their own",
                first.table
            ),
        )),
    }
}

impl<'a> Binder<'a> {
    pub(super) fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("an expression is bound within a query")
    }

    pub(super) fn column(&mut self, table: Option<&str>, name: &str) -> Result<Expr> {
        for level in (0..self.scopes.len()).rev() {
            let is_in_sight =
                level + 1 == self.scopes.len() || self.scopes[level].subquery.is_some();
            if let Some(found) =
                find(&self.scopes[level].columns, table, name)?.filter(|_| is_in_sight)
            {
                let value = found.value.clone();
                return Ok(self.scopes[level..].iter_mut().fold(value, Scope::pass_inward));
            }
        }
        let all = || self.scopes.iter().flat_map(|scope| &scope.columns);
        let is_of =
            |own: &&Named| table.is_none_or(|table| name_key(&own.table) == name_key(table));
        Err(match table.filter(|_| !all().any(|own| is_of(&own))) {
            Some(table) => {
                let tables = std::collections::BTreeSet::from_iter(all().map(|own| &*own.table));
                Problem::UnknownTable.of(Error::unknown_name("table", table, tables))
            }
            None if all().next().is_none() => Problem::UnknownColumn.fault(
                format!("there is no column named {name:?}"),
                "add FROM, or put a text in 'single quotes'",
            ),
            None => {
                let names = all().filter(is_of).map(|own| &*own.name);
                Problem::UnknownColumn.of(Error::unknown_name("column", name, names))
            }
        })
    }
}

impl Scope<'_> {
    /// How its subquery, if it is binding one, refers to a value of this scope.
    fn pass_inward(value: Expr, scope: &mut Self) -> Expr {
        let Some((id, read)) = &mut scope.subquery else { return value };
        let ty = value.ty;
        let index = read.iter().position(|known| *known == value).unwrap_or_else(|| {
            read.push(value);
            read.len() - 1
        });
        Expr::new(Kind::Outer(*id, index), ty, [])
    }
}
