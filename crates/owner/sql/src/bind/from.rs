//! The `FROM` clause: streams, subqueries, series and joins.

use std::rc::Rc;

use priviot_error::{Code, Error, name_key};
use priviot_learn::expression::{Binary, Comparison};
use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};

use super::{
    Binder, idents,
    scope::{self, Named, Scope},
    settled, spelled,
};
use crate::{
    Place, Problem, Type,
    fault::{Result, unsupported},
    tables::{Origin, Table},
    tree::{Expr, Id, Join, Relation, Select},
};

/// A relation, with the names of its columns.
pub struct Source {
    pub relation: Relation,
    pub columns: Vec<Named>,
}

impl<'a> Binder<'a> {
    /// Fills in the current scope.
    pub(super) fn tables_of(
        &mut self,
        from: &'a [ast::TableWithJoins],
    ) -> Result<Option<Relation>> {
        let mut joined: Option<Source> = None;
        for tables in from {
            let next = self.joined(tables)?;
            joined = Some(match joined {
                Some(earlier) => self.join(Join::Inner, earlier, next, &JoinConstraint::None)?,
                None => next,
            });
        }
        let Some(Source { relation, columns }) = joined else { return Ok(None) };
        self.scope().columns = columns;
        let relation = self.flattened(relation);
        if let Relation::Stream(id, table) = &relation {
            let time = table.columns.iter().position(|column| column.origin == Origin::Time);
            self.scope().row_time = time.map(|index| Expr::column(*id, index, Type::Instant));
        }
        Ok(Some(relation))
    }

    /// A subquery that only picks and computes a stream's rows gives way to the stream, so that the
    /// engine can aggregate it.
    fn flattened(&mut self, relation: Relation) -> Relation {
        match relation {
            Relation::Select(_, select)
                if matches!(select.from, Some(Relation::Stream(..)))
                    && select.is_row_wise()
                    && select.order.is_empty()
                    && select.limit.is_none()
                    && select.offset.is_none() =>
            {
                let Select { from, conditions, outputs, .. } = *select;
                for (column, (_, value)) in self.scope().columns.iter_mut().zip(outputs) {
                    column.value = value.typed(column.value.ty);
                }
                self.scope().conditions = conditions;
                from.expect("it is a stream")
            }
            other => other,
        }
    }

    fn joined(&mut self, tables: &'a ast::TableWithJoins) -> Result<Source> {
        let mut left = self.factor(&tables.relation)?;
        for ast::Join { relation, join_operator, .. } in &tables.joins {
            let (how, constraint) = match join_operator {
                JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => {
                    (Join::Inner, on)
                }
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (Join::Left, on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (Join::Right, on),
                JoinOperator::FullOuter(on) => (Join::Full, on),
                _ => return Err(unsupported("this kind of join").at(place_of(relation))),
            };
            let right = self.factor(relation)?;
            left = self
                .join(how, left, right, constraint)
                .map_err(|fault| fault.at(place_of(relation)))?;
        }
        Ok(left)
    }

    fn join(
        &mut self,
        how: Join,
        mut left: Source,
        mut right: Source,
        constraint: &'a JoinConstraint,
    ) -> Result<Source> {
        let shared = match constraint {
            JoinConstraint::Using(names) => names.iter().flat_map(idents).map(spelled).collect(),
            JoinConstraint::Natural => {
                let is_shared = |own: &&Named| {
                    right
                        .columns
                        .iter()
                        .any(|other| other.is_in_star && other.answers_to(None, &own.name))
                };
                left.columns
                    .iter()
                    .filter(|own| own.is_in_star)
                    .filter(is_shared)
                    .map(|own| own.name.clone())
                    .collect()
            }
            JoinConstraint::UsingAlias(..) => return Err(unsupported("an alias for USING")),
            JoinConstraint::On(_) | JoinConstraint::None => Vec::new(),
        };
        let mut columns = Vec::new();
        let mut conditions = Vec::new();
        for name in &shared {
            let (name, own) = merge_away(&mut left.columns, name)?;
            let (_, other) = merge_away(&mut right.columns, &name)?;
            let [own, other] = self.alike([own, other])?;
            conditions.push(own.compare(Comparison::Equal, &other));
            let merged = match how {
                Join::Inner | Join::Left => own,
                Join::Right => other,
                Join::Full => own.or_else(&other),
            };
            columns.push(Named::new("", &name, merged));
        }
        columns.extend(left.columns.into_iter().chain(right.columns));
        if let JoinConstraint::On(condition) = constraint {
            let outer = std::mem::replace(self.scope(), Scope { columns, ..Scope::default() });
            conditions.push(self.row_condition(condition, "ON")?);
            columns = std::mem::replace(self.scope(), outer).columns;
        }
        let condition = (!conditions.is_empty()).then(|| Expr::joined(Binary::And, &conditions));
        Ok(Source {
            relation: Relation::Join(how, [left.relation, right.relation].into(), condition),
            columns,
        })
    }

    fn factor(&mut self, factor: &'a TableFactor) -> Result<Source> {
        let bound = self.nested(|binder| match factor {
            TableFactor::Table { name, alias, args: None, sample: None, version: None, .. } => {
                renamed(binder.named_table(name)?, alias)
            }
            TableFactor::Table {
                name, alias, args: Some(call), with_ordinality: false, ..
            } => {
                let name = idents(name).last().map(|name| spelled(name)).unwrap_or_default();
                let arguments = binder.argument_list(&call.args)?;
                let column = alias.as_ref().map_or(name.clone(), |alias| spelled(&alias.name));
                renamed(binder.function_table(&name, arguments, &column)?, alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                let select = binder.query(subquery)?;
                renamed(derived(binder.new_id()?, "", select), alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                renamed(binder.joined(table_with_joins)?, alias)
            }
            TableFactor::Derived { lateral: true, .. } => Err(unsupported("LATERAL")),
            _ => Err(unsupported("this kind of table")),
        });
        bound.map_err(|fault| fault.at(place_of(factor)))
    }

    fn named_table(&mut self, name: &ast::ObjectName) -> Result<Source> {
        let parts = idents(name);
        let (name, path) = parts.split_last().ok_or_else(|| unsupported("this kind of name"))?;
        let name = &name.value;
        let schema = path.last().map(|schema| spelled(schema));
        let is_it = |query: &&ast::Cte| {
            schema.is_none() && name_key(&query.alias.name.value) == name_key(name)
        };
        if let Some(index) = self.named_queries.iter().rposition(is_it) {
            let later = self.named_queries.split_off(index);
            let select = self.query(&later[0].query)?;
            let source = with_alias(derived(self.new_id()?, "", select), &later[0].alias);
            self.named_queries.extend(later);
            return source;
        }
        if let Some(source) = self.system_table(schema.as_deref(), &name.to_lowercase())? {
            return Ok(source);
        }
        if let Some(schema) = schema.filter(|schema| schema != "public") {
            return Err(Problem::UnknownTable.fault(
                format!("there is no table {schema}.{name}"),
                "streams are in the schema `public`",
            ));
        }
        let table = self.table(name)?;
        let id = self.new_id()?;
        let column = |(index, own): (usize, &crate::tables::TableColumn)| Named {
            is_in_star: !own.is_hidden,
            ..Named::new(&table.stream, &own.name, Expr::column(id, index, own.ty))
        };
        let columns = table.columns.iter().enumerate().map(column).collect();
        Ok(Source { relation: Relation::Stream(id, table), columns })
    }

    pub(super) fn table(&mut self, name: &str) -> Result<Rc<Table>> {
        if let Some(known) = self.tables.iter().find(|known| known.stream == name) {
            return Ok(known.clone());
        }
        let table =
            Rc::new(Table::named(self.catalogue, name).map_err(|error| match error.code {
                Code::NotFound => Problem::UnknownTable.of(error),
                _ => error.into(),
            })?);
        self.tables.push(table.clone());
        Ok(table)
    }

    fn function_table(&mut self, name: &str, arguments: Vec<Expr>, column: &str) -> Result<Source> {
        let id = self.new_id()?;
        if !arguments.iter().all(Expr::is_constant) {
            return Err(unsupported("a function in FROM whose arguments change from row to row"));
        }
        let (ty, relation) = match (name, &arguments[..]) {
            ("generate_series", [from, to, step @ ..]) if step.len() <= 1 => {
                let step = step.first().cloned().unwrap_or(Expr::integer(1));
                let mut bounds = self.alike([from.clone(), to.clone()])?;
                let ty = match bounds[0].ty {
                    Type::Date | Type::Text => Type::Instant,
                    ty => ty.common(step.ty).unwrap_or(ty),
                };
                for (bound, given) in bounds.iter_mut().zip([from, to]) {
                    *bound = self.coerce(given.clone(), ty)?;
                }
                let next = self.arithmetic(Binary::Add, Expr::column(id, 0, ty), step)?;
                (ty, Relation::Series { id, bounds, next })
            }
            _ => {
                let value = self.scalar_function(name, &arguments)?;
                (value.ty, Relation::Values(id, vec![vec![value]]))
            }
        };
        Ok(Source { relation, columns: vec![Named::new(name, column, Expr::column(id, 0, ty))] })
    }
}

pub fn derived(id: Id, table: &str, select: Select) -> Source {
    let column = |(index, (name, own)): (usize, &(String, Expr))| {
        Named::new(table, name, Expr::column(id, index, settled(own.ty)))
    };
    let columns = select.outputs.iter().enumerate().map(column).collect();
    Source { relation: Relation::Select(id, select.into()), columns }
}

/// Returns the column's name and value, and leaves it to be named only with its table.
fn merge_away(columns: &mut [Named], name: &str) -> Result<(String, Expr)> {
    let Some(Named { name, value, .. }) = scope::find(columns, None, name)?.cloned() else {
        let names = columns.iter().map(|own| &*own.name);
        return Err(Problem::UnknownColumn.of(Error::unknown_name("column", name, names)));
    };
    columns.iter_mut().filter(|own| own.name == name).for_each(|own| own.stands_alone = false);
    Ok((name, value))
}

fn renamed(source: Source, alias: &Option<ast::TableAlias>) -> Result<Source> {
    alias.iter().try_fold(source, with_alias)
}

fn with_alias(mut source: Source, alias: &ast::TableAlias) -> Result<Source> {
    let table = spelled(&alias.name);
    source.columns.iter_mut().for_each(|column| column.table = table.clone());
    let mut shown = source.columns.iter_mut().filter(|column| column.is_in_star);
    for new in &alias.columns {
        let lacks = || {
            Problem::UnknownColumn
                .fault(format!("{table:?} has fewer columns than names"), "leave out some")
        };
        shown.next().ok_or_else(lacks)?.name = spelled(&new.name);
    }
    Ok(source)
}

fn place_of(factor: &TableFactor) -> Option<Place> {
    match factor {
        TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => {
            Place::of(idents(name).first()?.span)
        }
        TableFactor::Derived { subquery, .. } => super::select::place_of(&subquery.body),
        _ => None,
    }
}
