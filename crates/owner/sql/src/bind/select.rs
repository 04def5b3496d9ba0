//! Queries: their outputs, order and limits, and the set operations among them.

use priviot_error::name_key;
use priviot_learn::expression::Comparison;
use sqlparser::ast::{self, SelectItem, SetExpr, SetOperator, SetQuantifier};

use super::{
    Binder, expression,
    from::{Source, derived},
    idents,
    scope::{self, Named, Scope},
    spelled, too_complex,
    windows::window,
};
use crate::{
    Place, Problem, Type,
    fault::{Result, unsupported},
    parse::refused_write,
    tree::{Direction, Expr, Relation, Select, WindowFunction},
};

/// SQLite's limit.
pub const COLUMNS_MAX: usize = 2_000;

type Outputs = Vec<(String, Expr)>;

impl<'a> Binder<'a> {
    pub(super) fn query(&mut self, query: &'a ast::Query) -> Result<Select> {
        let named_before = self.named_queries.len();
        self.scopes.push(Scope::default());
        let select = self.nested(|binder| binder.query_in_scope(query));
        self.scopes.pop();
        self.named_queries.truncate(named_before);
        select.map_err(|fault| fault.at(place_of(&query.body)))
    }

    fn query_in_scope(&mut self, query: &'a ast::Query) -> Result<Select> {
        if let Some(with) = &query.with {
            if with.recursive {
                return Err(unsupported("WITH RECURSIVE").at(Place::of(with.with_token.0.span)));
            }
            if with.cte_tables.iter().any(|named| is_write(&named.query.body)) {
                return Err(refused_write());
            }
            self.named_queries.extend(&with.cte_tables);
        }
        if !query.locks.is_empty() || query.for_clause.is_some() || !query.pipe_operators.is_empty()
        {
            return Err(unsupported("a clause after the query, such as FOR UPDATE,"));
        }
        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(ast::OrderByKind::Expressions(order)) => &order[..],
            Some(ast::OrderByKind::All(_)) => return Err(unsupported("ORDER BY ALL")),
            None => &[],
        };
        let mut select = self.body(&query.body, order)?;
        if select.outputs.len() > COLUMNS_MAX {
            return Err(too_complex(format!("the query has more than {COLUMNS_MAX} columns")));
        }
        *self.scope() = Scope::default();
        match &query.limit_clause {
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by })
                if limit_by.is_empty() =>
            {
                select.limit = limit.as_ref().map(|count| self.row_count(count)).transpose()?;
                select.offset =
                    offset.as_ref().map(|own| self.row_count(&own.value)).transpose()?;
            }
            Some(_) => return Err(unsupported("this form of LIMIT")),
            None => {}
        }
        match &query.fetch {
            Some(ast::Fetch { with_ties: false, percent: false, quantity }) => {
                select.limit = Some(
                    quantity
                        .as_ref()
                        .map_or(Ok(Expr::integer(1)), |count| self.row_count(count))?,
                );
            }
            Some(_) => return Err(unsupported("this form of FETCH")),
            None => {}
        }
        Ok(select)
    }

    fn row_count(&mut self, count: &'a ast::Expr) -> Result<Expr> {
        let count = self.expr(count)?;
        let is_negative =
            count.literal_value().and_then(|own| own.number()).is_some_and(|own| own < 0.0);
        if is_negative || !count.is_constant() {
            let fault = Problem::Value
                .fault("LIMIT and OFFSET take a fixed number of rows", "give 0 or more");
            return Err(fault.at(count.place));
        }
        self.cast(count, Type::BigInt)
    }

    fn body(&mut self, body: &'a SetExpr, order: &'a [ast::OrderByExpr]) -> Result<Select> {
        let Source { relation, columns } = match body {
            SetExpr::Select(select) => return self.select(select, order),
            SetExpr::Query(query) => {
                let select = self.query(query)?;
                derived(self.new_id()?, "", select)
            }
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                self.set([left, right], *op, *set_quantifier)?
            }
            SetExpr::Values(values) => self.values(values)?,
            _ if is_write(body) => return Err(refused_write()),
            _ => return Err(unsupported("this kind of query")),
        };
        let outputs = columns.iter().map(|own| (own.name.clone(), own.value.clone())).collect();
        self.scope().columns = columns;
        let order = self.order(order, &outputs)?;
        Ok(Select { order, ..Select::of(Some(relation), outputs) })
    }

    fn set(
        &mut self,
        sides: [&'a SetExpr; 2],
        operator: SetOperator,
        quantifier: SetQuantifier,
    ) -> Result<Source> {
        let operator = match (operator, quantifier) {
            (SetOperator::Union, SetQuantifier::All) => "UNION ALL",
            (SetOperator::Union, SetQuantifier::None | SetQuantifier::Distinct) => "UNION",
            (SetOperator::Except, SetQuantifier::None | SetQuantifier::Distinct) => "EXCEPT",
            (SetOperator::Intersect, SetQuantifier::None | SetQuantifier::Distinct) => "INTERSECT",
            _ => return Err(unsupported(format!("{operator} {quantifier}")).at(place_of(sides[1]))),
        };
        let mut side = |body| {
            *self.scope() = Scope::default();
            self.nested(|binder| binder.body(body, &[]))
        };
        let [mut left, mut right] = [side(sides[0])?, side(sides[1])?];
        if left.outputs.len() != right.outputs.len() {
            let cause = format!("the two sides of {operator} have different numbers of columns");
            return Err(Problem::Type
                .fault(cause, "select as many on each")
                .at(place_of(sides[1])));
        }
        let id = self.new_id()?;
        let mut columns = Vec::new();
        for ((name, own), (_, other)) in left.outputs.iter_mut().zip(&mut right.outputs) {
            [*own, *other] = self.alike([own.clone(), other.clone()])?;
            columns.push(Named::new("", name, Expr::column(id, columns.len(), own.ty)));
        }
        Ok(Source { relation: Relation::Set(id, operator, [left, right].into()), columns })
    }

    fn values(&mut self, values: &'a ast::Values) -> Result<Source> {
        let id = self.new_id()?;
        let width = values.rows.first().map_or(0, |row| row.content.len());
        if width == 0 || values.rows.iter().any(|row| row.content.len() != width) {
            return Err(Problem::Type
                .fault("the rows of VALUES differ in length", "give each as many values"));
        }
        let mut rows = vec![Vec::new(); values.rows.len()];
        let mut columns = Vec::new();
        for index in 0..width {
            let cells = values.rows.iter().map(|row| self.row_value(&row.content[index], "VALUES"));
            let cells = cells.collect::<Result<_>>()?;
            let cells = self.unified(cells)?;
            columns.push(Named::new(
                "",
                &format!("column{}", index + 1),
                Expr::column(id, index, cells[0].ty),
            ));
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
        }
        Ok(Source { relation: Relation::Values(id, rows), columns })
    }

    fn select(&mut self, select: &'a ast::Select, order: &'a [ast::OrderByExpr]) -> Result<Select> {
        if select.into.is_some() {
            return Err(refused_write());
        }
        if has_foreign_clause(select) {
            return Err(unsupported("a clause that PostgreSQL lacks"));
        }
        if let Some(empty) = super::system::of_empty_table(select) {
            return Ok(empty);
        }
        let from = self.tables_of(&select.from)?;
        self.scope().windows = &select.named_window;
        if let Some(condition) = &select.selection {
            let condition = self.row_condition(condition, "WHERE")?;
            self.scope().conditions.extend(condition.conjuncts());
        }
        let mut outputs = Outputs::new();
        for item in &select.projection {
            self.add_outputs(item, &mut outputs)?;
        }
        let order = self.order(order, &outputs)?;
        let mut firsts_of = Vec::new();
        if let Some(ast::Distinct::On(keys)) = &select.distinct {
            firsts_of = keys
                .iter()
                .map(|key| self.output_or_value(key, &outputs))
                .collect::<Result<_>>()?;
        }
        let is_distinct = select.distinct == Some(ast::Distinct::Distinct);
        if let Some((other, _)) =
            order.iter().find(|(key, _)| is_distinct && !outputs.iter().any(|(_, own)| own == key))
        {
            let fault = Problem::Grouping
                .fault("with DISTINCT, ORDER BY takes only what is selected", "select it too");
            return Err(fault.at(other.place));
        }
        let keys = self.keys(&select.group_by, &outputs)?;
        let having =
            select.having.as_ref().map(|condition| self.condition(condition)).transpose()?;
        let conditions = self.scope().conditions.clone();
        let rows = Select { conditions, is_distinct, order, ..Select::of(from, outputs) };
        let grouped = self.grouped(rows, keys, having, &mut firsts_of)?;
        if firsts_of.is_empty() { Ok(grouped) } else { self.first_of_each(grouped, firsts_of) }
    }

    fn add_outputs(&mut self, item: &'a SelectItem, outputs: &mut Outputs) -> Result<()> {
        let (table, options) = match item {
            SelectItem::UnnamedExpr(own) => {
                let value = self.expr(own)?;
                let name = match own {
                    ast::Expr::Identifier(name) => self.stored_name(name),
                    ast::Expr::CompoundIdentifier(names) => {
                        self.stored_name(&names[names.len() - 1])
                    }
                    _ => expression::name_of(own),
                };
                outputs.push((name, value));
                return Ok(());
            }
            SelectItem::ExprWithAlias { expr, alias } => {
                outputs.push((spelled(alias), self.expr(expr)?));
                return Ok(());
            }
            SelectItem::Wildcard(options) => (None, options),
            SelectItem::QualifiedWildcard(
                ast::SelectItemQualifiedWildcardKind::ObjectName(table),
                options,
            ) => (idents(table).last().map(|table| name_key(&table.value)), options),
            _ => return Err(unsupported("this kind of output")),
        };
        let place = Place::of(options.wildcard_token.0.span);
        let is_meant = |own: &&Named| {
            table.as_ref().map_or(own.stands_alone, |table| name_key(&own.table) == *table)
        };
        let meant = self.scope().columns.iter().filter(|own| own.is_in_star).filter(is_meant);
        let before = outputs.len();
        outputs.extend(meant.map(|own| {
            let mut value = own.value.clone();
            value.place = place;
            (own.name.clone(), value)
        }));
        if *options != ast::WildcardAdditionalOptions::default() {
            return Err(unsupported("anything after *").at(place));
        }
        if outputs.len() == before {
            return Err(Problem::UnknownTable
                .fault("* stands for no column", "name a table of FROM")
                .at(place));
        }
        if outputs.len() > COLUMNS_MAX {
            return Err(too_complex(format!("the query has more than {COLUMNS_MAX} columns")));
        }
        Ok(())
    }

    /// With the capitals that the column has in its table.
    fn stored_name(&mut self, name: &ast::Ident) -> String {
        let mut alike =
            self.scope().columns.iter().filter(|own| name_key(&own.name) == name_key(&name.value));
        let stored = alike.clone().find(|own| own.name == name.value).or(alike.next());
        stored.map_or_else(|| spelled(name), |own| own.name.clone())
    }

    fn order(
        &mut self,
        order: &'a [ast::OrderByExpr],
        outputs: &Outputs,
    ) -> Result<Vec<(Expr, Direction)>> {
        order
            .iter()
            .map(|own| Ok((self.output_or_value(&own.expr, outputs)?, direction(own)?)))
            .collect()
    }

    fn keys(&mut self, keys: &'a ast::GroupByExpr, outputs: &Outputs) -> Result<Vec<Expr>> {
        let keys = match keys {
            ast::GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() => keys,
            _ => return Err(unsupported("this form of GROUP BY")),
        };
        // Unlike ORDER BY, this takes a column before an output of the same name.
        let key = |key: &'a ast::Expr| match key {
            ast::Expr::Identifier(name)
                if scope::find(&self.scope().columns, None, &name.value)?.is_some() =>
            {
                self.expr(key)
            }
            _ => expression::of_one_row(self.output_or_value(key, outputs)?, "GROUP BY"),
        };
        keys.iter().map(key).collect()
    }

    /// An output by its number or its name, or else any expression.
    fn output_or_value(&mut self, key: &'a ast::Expr, outputs: &Outputs) -> Result<Expr> {
        let output = match key {
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(number, _), span }) => {
                let found = number
                    .parse()
                    .ok()
                    .and_then(|number: usize| outputs.get(number.checked_sub(1)?));
                let hint = format!("give a number from 1 to {}", outputs.len());
                let lacks = Problem::UnknownColumn
                    .fault(format!("there is no column number {number}"), hint);
                Some(found.ok_or(lacks.at(Place::of(*span)))?)
            }
            ast::Expr::Identifier(name) => {
                let mut named =
                    outputs.iter().filter(|(own, _)| name_key(own) == name_key(&name.value));
                let first = named.next();
                if named.any(|(_, other)| Some(other) != first.map(|(_, own)| own)) {
                    let cause = format!("several outputs are named {:?}", name.value);
                    return Err(Problem::UnknownColumn
                        .fault(cause, "give its number")
                        .at(Place::of(name.span)));
                }
                first
            }
            _ => None,
        };
        output.map_or_else(|| self.expr(key), |(_, value)| Ok(value.clone()))
    }

    /// `DISTINCT ON`, by numbering the rows of each key.
    fn first_of_each(&mut self, mut select: Select, keys: Vec<Expr>) -> Result<Select> {
        let shown = select.outputs.len();
        let order = std::mem::take(&mut select.order);
        let number =
            window(WindowFunction::Named("row_number"), Type::BigInt, &[], &keys, &order, "");
        let hidden = order.iter().map(|(key, _)| key.clone()).chain([number]);
        select.outputs.extend(hidden.map(|value| (String::new(), value)));
        let Source { relation, columns } = derived(self.new_id()?, "", select);
        let mut outputs = Outputs::from_iter(columns.into_iter().map(|own| (own.name, own.value)));
        let hidden = Vec::from_iter(outputs.drain(shown..).map(|(_, value)| value));
        Ok(Select {
            conditions: vec![hidden[order.len()].compare(Comparison::Equal, &Expr::integer(1))],
            order: hidden
                .into_iter()
                .zip(order.into_iter().map(|(_, direction)| direction))
                .collect(),
            ..Select::of(Some(relation), outputs)
        })
    }

    /// A subquery within an expression. Its arguments are what it reads of the current scope.
    pub(super) fn subquery(
        &mut self,
        query: &'a ast::Query,
    ) -> Result<(crate::tree::Id, Select, Vec<Expr>)> {
        let id = self.new_id()?;
        self.scope().subquery = Some((id, Vec::new()));
        let select = self.query(query)?;
        let (_, read) = self.scope().subquery.take().unwrap_or_default();
        Ok((id, select, read))
    }
}

pub fn direction(order: &ast::OrderByExpr) -> Result<Direction> {
    let is_descending = match order.options.sort {
        None | Some(ast::OrderBySort::Asc) => false,
        Some(ast::OrderBySort::Desc) => true,
        Some(ast::OrderBySort::Using(_)) => return Err(unsupported("ORDER BY with USING")),
    };
    Ok(Direction { is_descending, nulls_first: order.options.nulls_first.unwrap_or(is_descending) })
}

fn is_write(body: &SetExpr) -> bool {
    matches!(body, SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_))
}

/// The parser takes the clauses of many dialects, and none may pass unread.
fn has_foreign_clause(select: &ast::Select) -> bool {
    select.top.is_some()
        || select.exclude.is_some()
        || select.prewhere.is_some()
        || select.qualify.is_some()
        || select.select_modifiers.is_some()
        || select.value_table_mode.is_some()
        || !(select.lateral_views.is_empty()
            && select.connect_by.is_empty()
            && select.sort_by.is_empty())
        || !(select.cluster_by.is_empty() && select.distribute_by.is_empty())
        || select.projection.is_empty()
}

pub fn place_of(mut body: &SetExpr) -> Option<Place> {
    loop {
        body = match body {
            SetExpr::Select(select) => return Place::of(select.select_token.0.span),
            SetExpr::Values(values) => return Place::of(values.rows.first()?.opening_token.0.span),
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return None,
        };
    }
}
