//! Expressions in SQLite's words.

use priviot_learn::expression::{Binary, Comparison, Unary};

use super::Planner;
use crate::{
    Problem, Value,
    fault::{Result, unsupported},
    tree::{Asks, Direction, Expr, Fold, Id, Kind, Subquery, Window, WindowFunction},
};

/// Starts what stands for a value of an outer query, until its subquery is put in its place.
pub const OUTER: char = '@';

impl Planner<'_> {
    pub(super) fn each(&mut self, values: &[Expr]) -> Result<Vec<String>> {
        values.iter().map(|value| self.value(value)).collect()
    }

    pub(super) fn value(&mut self, value: &Expr) -> Result<String> {
        let arguments = self.each(value.arguments())?;
        let list = arguments.join(", ");
        let spelling = match value.kind() {
            Kind::Literal(Value::Null) | Kind::Parameter(_) => "NULL",
            Kind::Literal(literal) => return self.database.literal(literal),
            Kind::Interval(interval) => return self.database.literal(&interval.length().into()),
            &Kind::Column(relation, index) => {
                self.read_columns.entry(relation).or_default().insert(index);
                return Ok(format!("s{relation}.c{index}"));
            }
            &Kind::Outer(subquery, index) => return Ok(outer(subquery, index)),
            Kind::Unary(Unary::Not) => "(NOT {0})",
            Kind::Unary(Unary::IsMissing) => "({0} IS NULL)",
            Kind::Unary(operator) => return Ok(format!("{operator:?}({list})")),
            Kind::Binary(operator) => match infix(*operator, value.arguments()) {
                Some(spelling) => spelling,
                None => return Ok(format!("{operator:?}({list})")),
            },
            Kind::Quotient => "({0} / {1})",
            Kind::Whole => "whole({0})",
            Kind::Below(_) => "{0}",
            &Kind::Calendar(operator, zone) => {
                if !self.calendars.contains_key(&(operator, zone)) {
                    let clock = self.zones[zone].clock.clone();
                    let name =
                        self.database.function(move |time| operator.of(&clock, time).into())?;
                    self.calendars.insert((operator, zone), name);
                }
                return Ok(format!("{}({list})", self.calendars[&(operator, zone)]));
            }
            Kind::Pattern(pattern) => {
                let pattern = crate::pattern::Pattern::clone(pattern);
                let name =
                    self.database.function(move |packed| Value::Text(pattern.write(packed)))?;
                return Ok(format!("{name}({list})"));
            }
            Kind::Choose => {
                let (pairs, otherwise) = arguments.as_chunks();
                let branches = String::from_iter(
                    pairs.iter().map(|[when, then]| format!("WHEN {when} THEN {then} ")),
                );
                return Ok(format!("(CASE {branches}ELSE {} END)", otherwise[0]));
            }
            Kind::In => {
                return Ok(format!("({} IN ({}))", arguments[0], arguments[1..].join(", ")));
            }
            Kind::Sqlite(spelling) => spelling,
            Kind::Aggregate(aggregate) => {
                return self.fold(aggregate.fold, aggregate.is_distinct, &arguments);
            }
            Kind::Window(window) => return self.window(window, &arguments),
            Kind::Subquery(subquery) => return self.subquery(subquery, &arguments),
            Kind::Fill { .. } => {
                return Err(unsupported("locf or interpolate in this place").at(value.place));
            }
            Kind::Previous | Kind::Span | Kind::IsReading => {
                let obstacle =
                    self.aggregates_at_home.clone().unwrap_or_else(|| unsupported("this"));
                let cause = format!(
                    "increase, integral, time_avg and duration run only in the engine, but {}",
                    obstacle.error.cause
                );
                return Err(Problem::Unsupported
                    .fault(cause, "move that into an outer query")
                    .at(obstacle.place));
            }
        };
        let spelled = spelled_with(spelling, &arguments);
        // A spelling may repeat an argument, and so double it at each level.
        if spelled.len() > 64 << 20 {
            return Err(Problem::Limit
                .fault("the query's functions nest too deep", "simplify it")
                .at(value.place));
        }
        Ok(spelled)
    }

    pub(super) fn fold(
        &mut self,
        fold: Fold,
        is_distinct: bool,
        arguments: &[String],
    ) -> Result<String> {
        let list =
            format!("{}{}", if is_distinct { "DISTINCT " } else { "" }, arguments.join(", "));
        Ok(match fold {
            Fold::Count => format!("count({list})"),
            Fold::Sum => format!("sum({list})"),
            Fold::Least => format!("min({list})"),
            Fold::Greatest => format!("max({list})"),
            Fold::Products => format!("products({list})"),
            Fold::First => format!("first_by({list})"),
            Fold::Quantile { share, is_discrete } => {
                let name = if is_discrete { "discrete_quantile" } else { "quantile" };
                format!("{name}({list}, {})", self.database.literal(&Value::Float(share))?)
            }
            Fold::Joined(direction) => {
                format!(
                    "group_concat({}, {} ORDER BY {})",
                    arguments[0],
                    arguments[1],
                    ordered(&arguments[2], direction)
                )
            }
        })
    }

    fn window(&mut self, window: &Window, all: &[String]) -> Result<String> {
        let (arguments, keys) = all.split_at(window.arguments);
        let (partition, order) = keys.split_at(keys.len() - window.order.len());
        let call = match window.function {
            WindowFunction::Fold(fold) => self.fold(fold, false, arguments)?,
            WindowFunction::Named(name) => format!("{name}({})", arguments.join(", ")),
        };
        let order =
            Vec::from_iter(order.iter().zip(&window.order).map(|(key, own)| ordered(key, *own)));
        let clauses =
            [clause("PARTITION BY", partition, ", "), clause("ORDER BY", &order, ", ")].concat();
        Ok(format!("{call} OVER ({clauses} {})", window.frame))
    }

    fn subquery(
        &mut self,
        Subquery { id, asks, select }: &Subquery,
        arguments: &[String],
    ) -> Result<String> {
        if !self.subqueries.contains_key(id) {
            // Its rows are not those of an aggregation around it.
            let around = self.aggregates_at_home.take();
            let written = self.select(select)?;
            self.aggregates_at_home = around;
            self.subqueries.insert(*id, written);
        }
        let in_place = |select: String, (index, own): (usize, &String)| {
            select.replace(&outer(*id, index), own)
        };
        let select = arguments.iter().enumerate().fold(self.subqueries[id].clone(), in_place);
        Ok(match (asks, arguments.last()) {
            (Asks::In, Some(wanted)) => format!("({wanted} IN ({select}))"),
            (Asks::Exists, _) => format!("EXISTS ({select})"),
            _ => format!("(SELECT only(c0, 0) FROM (SELECT c0 FROM ({select}) LIMIT 2))"),
        })
    }

    /// Of an expression that is the same in every row. In a dry run, a subquery's is null.
    pub(super) fn constant(&mut self, value: &Expr) -> Result<Value> {
        let known = self.constants.iter().find(|(own, _)| own == value).map(|(_, known)| known);
        if let Some(known) = value.literal_value().or(known) {
            return Ok(known.clone());
        }
        let statement = format!("SELECT {}", self.value(value)?);
        let found = self.computed(value, &statement)?.pop().unwrap_or(Value::Null);
        self.constants.push((value.clone(), found.clone()));
        Ok(found)
    }

    /// Of an expression that reads only these columns, for each combination of their levels. Null
    /// comes before a column's levels, and the first column changes the fastest.
    pub(super) fn for_levels(
        &mut self,
        value: &Expr,
        relation: Id,
        columns: &[(usize, Vec<&str>)],
    ) -> Result<Vec<Value>> {
        let table = self.database.table(columns.iter().map(|(index, _)| *index))?;
        let combinations = columns.iter().map(|(_, levels)| levels.len() + 1).product();
        let mut inserter = self.database.inserter(&table, columns.len())?;
        for mut combination in 0..combinations {
            let level = |(_, levels): &(usize, Vec<&str>)| {
                let place = combination % (levels.len() + 1);
                combination /= levels.len() + 1;
                place.checked_sub(1).map(|level| levels[level]).into()
            };
            inserter.insert(&Vec::from_iter(columns.iter().map(level)))?;
        }
        drop(inserter);
        let statement = format!(
            "SELECT {} FROM {table} AS s{relation} ORDER BY s{relation}.rowid",
            self.value(value)?
        );
        let mut values = self.computed(value, &statement)?;
        values.resize(combinations, Value::Null);
        Ok(values)
    }

    pub(super) fn is_unknown(&self, value: &Expr) -> bool {
        self.is_dry && has_subquery(value)
    }

    fn computed(&mut self, value: &Expr, statement: &str) -> Result<Vec<Value>> {
        let rows = match has_subquery(value) {
            true if self.is_dry => Ok(Vec::new()),
            true => self.database.rows(statement),
            false => self.database.rows_at_once(statement),
        };
        rows.map_err(|fault| fault.at(value.place))
    }
}

fn has_subquery(value: &Expr) -> bool {
    value.find(&|kind| matches!(kind, Kind::Subquery(_))).is_some()
}

fn outer(subquery: Id, index: usize) -> String {
    format!("{OUTER}{subquery}.{index};")
}

/// None where a function of the operator's name does it.
fn infix(operator: Binary, arguments: &[Expr]) -> Option<&'static str> {
    Some(match operator {
        Binary::Add => "({0} + {1})",
        Binary::Subtract => "({0} - {1})",
        Binary::Multiply => "({0} * {1})",
        Binary::Divide => "({0} * 1.0 / {1})",
        Binary::Remainder if arguments.iter().all(|own| own.ty.is_held_as_integer()) => {
            "({0} % {1})"
        }
        Binary::Compare(Comparison::Less) => "({0} < {1})",
        Binary::Compare(Comparison::AtMost) => "({0} <= {1})",
        Binary::Compare(Comparison::Equal) => "({0} = {1})",
        Binary::Compare(Comparison::Unequal) => "({0} <> {1})",
        Binary::Compare(Comparison::AtLeast) => "({0} >= {1})",
        Binary::Compare(Comparison::Greater) => "({0} > {1})",
        Binary::And => "({0} AND {1})",
        Binary::Or => "({0} OR {1})",
        _ => return None,
    })
}

fn spelled_with(spelling: &str, arguments: &[String]) -> String {
    let pieces = spelling.split(['{', '}']).enumerate();
    let argument =
        |number: &str| number.parse().ok().and_then(|number: usize| arguments.get(number));
    pieces
        .map(|(place, piece)| {
            argument(piece).filter(|_| place % 2 == 1).map_or(piece, String::as_str)
        })
        .collect()
}

pub fn ordered(key: &str, Direction { is_descending, nulls_first }: Direction) -> String {
    let direction = if is_descending { "DESC" } else { "ASC" };
    format!("{key} {direction} NULLS {}", if nulls_first { "FIRST" } else { "LAST" })
}

/// Empty if it has no parts.
pub fn clause(keyword: &str, parts: &[String], separator: &str) -> String {
    if parts.is_empty() { String::new() } else { format!(" {keyword} {}", parts.join(separator)) }
}
