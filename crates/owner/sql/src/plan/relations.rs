//! Queries and their relations in SQLite's words. Relation *n* is `sn` there, and its columns are
//! `c0`, `c1` and so on.

use priviot_learn::expression::{Binary, Comparison};

use super::{
    Planner,
    lower::Refusal,
    raw::Wanted,
    values::{OUTER, clause, ordered},
};
use crate::{
    Problem, Value,
    fault::{Result, unsupported},
    tree::{Expr, Groups, Id, Join, Kind, Relation, Select},
};

const SERIES_ROWS_MAX: usize = 10_000_000;

impl Planner<'_> {
    pub(super) fn select(&mut self, select: &Select) -> Result<String> {
        // The relation comes last, since only then is it known which of its columns are read.
        let outputs =
            select.outputs.iter().map(|(_, own)| self.value(own)).collect::<Result<Vec<_>>>()?;
        let order =
            select.order.iter().map(|(key, direction)| Ok(ordered(&self.value(key)?, *direction)));
        let order = clause("ORDER BY", &order.collect::<Result<Vec<_>>>()?, ", ");
        let filter = self.filter(&select.conditions)?;
        let mut count =
            |count: &Option<Expr>| count.as_ref().map_or(Ok(Value::Null), |own| self.constant(own));
        let [limit, offset] = [count(&select.limit)?, count(&select.offset)?]
            .map(|own| own.integer().map(|own| own.max(0)));
        let choice = format!("{filter}{order}");
        let is_prefix = select.is_row_wise() && !choice.contains(OUTER);
        let wanted = limit.filter(|_| is_prefix).map(|limit| Wanted {
            rows: limit.saturating_add(offset.unwrap_or(0)) as usize,
            choice: &choice,
            is_ordered: !select.order.is_empty(),
        });
        let from = match &select.from {
            Some(Relation::Stream(id, table)) => {
                format!(" FROM {}", self.decrypted(*id, table, &select.conditions, wanted)?)
            }
            other => self.source(other.as_ref(), &select.conditions)?,
        };
        let distinct = if select.is_distinct { "DISTINCT " } else { "" };
        let range = limit
            .or(offset)
            .map(|_| format!(" LIMIT {} OFFSET {}", limit.unwrap_or(-1), offset.unwrap_or(0)));
        Ok(format!(
            "SELECT {distinct}{}{from}{choice}{}",
            numbered(&outputs),
            range.unwrap_or_default()
        ))
    }

    fn filter(&mut self, conditions: &[Expr]) -> Result<String> {
        match conditions {
            [] => Ok(String::new()),
            _ => Ok(format!(" WHERE {}", self.value(&Expr::joined(Binary::And, conditions))?)),
        }
    }

    fn source(&mut self, from: Option<&Relation>, conditions: &[Expr]) -> Result<String> {
        from.map_or(Ok(String::new()), |from| {
            Ok(format!(" FROM {}", self.relation(from, conditions)?))
        })
    }

    /// Rows that fail one of the `conditions` may be left out.
    fn relation(&mut self, relation: &Relation, conditions: &[Expr]) -> Result<String> {
        let (id, rows) = match relation {
            Relation::Stream(id, table) => return self.decrypted(*id, table, conditions, None),
            Relation::Join(how, sides, on) => {
                return self.join(*how, sides, on.as_ref(), conditions);
            }
            Relation::Select(id, select) => (id, format!("({})", self.select(select)?)),
            Relation::Groups(groups) => (&groups.id, format!("({})", self.groups(groups)?)),
            Relation::Set(id, operator, sides) => {
                let [left, right] = [self.select(&sides[0])?, self.select(&sides[1])?];
                (id, format!("(SELECT * FROM ({left}) {operator} SELECT * FROM ({right}))"))
            }
            Relation::Values(id, rows) => {
                let names =
                    Vec::from_iter((1..=rows[0].len()).map(|number| format!("column{number}")));
                let rows = rows.iter().map(|row| Ok(format!("({})", self.each(row)?.join(", "))));
                (
                    id,
                    format!(
                        "(SELECT {} FROM (VALUES {}))",
                        numbered(&names),
                        rows.collect::<Result<Vec<_>>>()?.join(", ")
                    ),
                )
            }
            Relation::Rows(id, width, rows) => {
                let table = self.database.table(0..*width)?;
                let mut inserter = self.database.inserter(&table, *width)?;
                rows.iter().try_for_each(|row| inserter.insert(row))?;
                (id, table)
            }
            Relation::Series { id, bounds, next } => (id, self.series(*id, bounds, next)?),
        };
        Ok(format!("{rows} AS s{id}"))
    }

    fn join(
        &mut self,
        how: Join,
        [left, right]: &[Relation; 2],
        on: Option<&Expr>,
        conditions: &[Expr],
    ) -> Result<String> {
        let condition = on.map_or(Ok("1".into()), |on| self.value(on))?;
        let own = on.cloned().map(Expr::conjuncts).unwrap_or_default();
        let both = [conditions, &own].concat();
        // SQLite indexes the second side of a left join by itself, and no side of a right or full one.
        let (keyword, sides) = match how {
            Join::Inner => ("JOIN", [(left, &both[..]), (right, &both)]),
            Join::Left => ("LEFT JOIN", [(left, conditions), (right, &own)]),
            Join::Right => ("LEFT JOIN", [(right, conditions), (left, &own)]),
            Join::Full => ("FULL JOIN", [(left, &[][..]), (right, &[])]),
        };
        let [first, mut second] =
            [self.relation(sides[0].0, sides[0].1)?, self.relation(sides[1].0, sides[1].1)?];
        match sides[1].0.id() {
            Some(id) if how == Join::Full && !self.is_dry && !second.contains(OUTER) => {
                second = self.indexed(id, &second, &own)?
            }
            Some(_) => {}
            None => second = format!("({second})"),
        }
        Ok(format!("{first} {keyword} {second} ON {condition}"))
    }

    /// A copy of a relation, with an index on those of its columns that the conditions equate.
    fn indexed(&mut self, id: Id, relation: &str, conditions: &[Expr]) -> Result<String> {
        let table = self.database.table_of(&format!("SELECT * FROM {relation}"))?;
        let equal = conditions
            .iter()
            .filter(|own| *own.kind() == Kind::Binary(Binary::Compare(Comparison::Equal)));
        let columns =
            Vec::from_iter(equal.flat_map(Expr::arguments).filter_map(|side| match *side.kind() {
                Kind::Column(own, index) if own == id => Some(index),
                _ => None,
            }));
        if !columns.is_empty() {
            self.database.rows(&format!(
                "CREATE INDEX of_{table} ON {table} ({})",
                crate::database::column_list(columns)
            ))?;
        }
        Ok(format!("{table} AS s{id}"))
    }

    fn series(&mut self, id: Id, bounds: &[Expr; 2], next: &Expr) -> Result<String> {
        let [first, last] = [self.value(&bounds[0])?, self.value(&bounds[1])?];
        let next = self.value(next)?;
        if self.is_dry {
            return self.database.table([0]);
        }
        let within = |value: &str| {
            format!(
                "iif({next} > s{id}.c0, {value} <= {last}, {next} < s{id}.c0 AND {value} >= {last})"
            )
        };
        let start =
            format!("SELECT c0 FROM (SELECT {first} AS c0) AS s{id} WHERE {}", within("c0"));
        let rows = format!(
            "{start} UNION ALL SELECT {next} FROM s{id} WHERE {} LIMIT {SERIES_ROWS_MAX} + 1",
            within(&next)
        );
        let table = self
            .database
            .table_of(&format!("WITH RECURSIVE s{id} (c0) AS ({rows}) SELECT * FROM s{id}"))?;
        if self
            .database
            .rows_at_once(&format!("SELECT max(rowid) > {SERIES_ROWS_MAX} FROM {table}"))?
            == [Value::Integer(1)]
        {
            let cause = format!("the series has more than {SERIES_ROWS_MAX} rows");
            return Err(Problem::Limit.fault(cause, "take longer steps").at(bounds[0].place));
        }
        Ok(table)
    }

    fn groups(&mut self, groups: &Groups) -> Result<String> {
        let obstacle = match &groups.from {
            Some(Relation::Stream(id, table)) => match self.scanned(groups, *id, table) {
                Ok(select) => return self.with_gaps_filled(groups, select),
                Err(Refusal::Fault(fault)) => return Err(fault),
                Err(Refusal::NotForEngine(obstacle)) => obstacle,
            },
            _ => {
                let cause = "the engine aggregates one stream at a time, and no join, window or limit of raw rows";
                Problem::Unsupported.fault(cause, "").at(groups
                    .aggregates
                    .iter()
                    .chain(&groups.keys)
                    .find_map(|own| own.place))
            }
        };
        let around = self.aggregates_at_home.replace(obstacle);
        let columns = [self.each(&groups.keys)?, self.each(&groups.aggregates)?];
        let columns = if groups.aggregates.is_empty() && groups.keys.is_empty() {
            vec!["count(*)".into()]
        } else {
            columns.concat()
        };
        let filter = self.filter(&groups.conditions)?;
        let from = self.source(groups.from.as_ref(), &groups.conditions)?;
        self.aggregates_at_home = around;
        let keys = clause(
            "GROUP BY",
            &Vec::from_iter((1..=groups.keys.len()).map(|key| key.to_string())),
            ", ",
        );
        let select = format!("SELECT {}{from}{filter}{keys}", numbered(&columns));
        if groups.gaps.is_some() && select.contains(OUTER) {
            return Err(unsupported("time_bucket_gapfill in a subquery that reads an outer query"));
        }
        self.with_gaps_filled(groups, select)
    }
}

impl Relation {
    /// None for a join.
    fn id(&self) -> Option<Id> {
        match self {
            Self::Stream(id, _)
            | Self::Rows(id, ..)
            | Self::Values(id, _)
            | Self::Series { id, .. } => Some(*id),
            Self::Select(id, _) | Self::Set(id, ..) => Some(*id),
            Self::Groups(groups) => Some(groups.id),
            Self::Join(..) => None,
        }
    }
}

pub fn numbered(columns: &[String]) -> String {
    Vec::from_iter(columns.iter().enumerate().map(|(index, own)| format!("{own} AS c{index}")))
        .join(", ")
}
