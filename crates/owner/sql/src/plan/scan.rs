//! An aggregation of one stream, as a job of the engine.

use std::{num::NonZeroU64, rc::Rc};

use priviot_analytics::Ran;
use priviot_engine::{Packed, tasks::Aggregated};
use priviot_error::{
    Code, Doubt, Warning,
    setting::{MEMORY, NO_OBLIVIOUS},
};
use priviot_learn::{
    aggregate::{Aggregation, Figure, GroupBy, Grouped, Key, Total},
    expression::{Binary, Constant, Operand, Program, Step, TimeOperator, Unary},
};
use priviot_readings::{Query, Selected};

use super::{
    Planner,
    lower::{Coded, EXACT_MAX, Lowered, Lowering, not_for_engine, not_oblivious},
    reading::Reading,
    relations::numbered,
    values::clause,
};
use crate::{
    Problem, Type, Value,
    database::column_list,
    fault::Result,
    pattern::Pattern,
    tables::Table,
    tree::{Aggregate, Expr, Fold, Groups, Id, Kind},
};

/// Each is a grouping of its own.
const DISTINCT_MAX: usize = 32;

/// What one of the engine's figures stands for.
#[derive(Clone)]
enum Meaning {
    Number(Type),
    Single,
    Level(Rc<[Value]>),
    Pattern(Rc<Pattern>),
}

/// A grouping, and how its result becomes a table: its keys, and then its columns.
#[derive(Clone, Default)]
struct Layout {
    grouping: GroupBy,
    keys: Vec<Meaning>,
    /// Each is that total, or else the number of rows.
    columns: Vec<(Option<usize>, Meaning)>,
}

/// Where SQLite finds an aggregate.
struct Found {
    fold: Fold,
    /// Any but the first has one more key, whose values SQLite aggregates.
    layout: usize,
    /// Among the first layout's.
    column: usize,
}

impl Planner<'_> {
    /// Returns a query for the groups' keys and aggregates.
    pub(super) fn scanned(&mut self, groups: &Groups, id: Id, table: &Table) -> Lowered<String> {
        let reading = self.narrowed(id, table, &groups.conditions)?;
        let query = self.query(&reading)?;
        let mut lowering = Lowering::new(self, id, table, &query);
        for condition in &groups.conditions {
            let condition = lowering.number(condition)?;
            lowering.program.conditions.push(condition);
        }
        let (layouts, places) = lowering.layouts(groups)?;
        let Lowering { mut program, selected, .. } = lowering;
        if program.steps.contains(&Step::Span) {
            name_periods(&mut program);
        }
        let groupings = layouts.iter().map(|layout| layout.grouping.clone()).collect();
        let scan = Some([groups.keys.len(), groups.aggregates.len()]);
        let described = Reading {
            scope: reading.scope.clone(),
            fields: selected.names(),
            scan,
            obstacle: None,
            ..reading
        };
        let outcome =
            self.run_scan(&query, Aggregation { program, groupings }, selected, described)?;

        let mut tables = Vec::new();
        for (index, layout) in layouts.iter().enumerate() {
            tables.push(self.table_of_groups(layout, outcome.groupings.get(index))?);
        }
        Ok(self.select_groups(groups.keys.len(), &tables, &places)?)
    }

    /// One that the query has made already is not repeated. A dry run gives no groups.
    fn run_scan(
        &mut self,
        query: &Query<'_>,
        task: Aggregation,
        selected: Selected,
        reading: Reading,
    ) -> Result<Rc<Aggregated>> {
        let plan = query.plan_with(task, selected, Program::default())?;
        let identity =
            format!("{:?}", (&reading.scope, reading.devices, &plan.task, &plan.selections));
        if let Some(known) = self.scans.get(&identity) {
            return Ok(known.clone());
        }
        self.readings.push(reading);
        let mut outcome = Aggregated { groupings: Vec::new() };
        if !self.is_dry {
            let totals = plan.task.groupings[0].totals.clone();
            let Ran { outcome: found, provenance, mut warnings, receipt } =
                self.analytics.run_with_receipt(query, plan, self.options)?;
            let figures = found.groupings.iter().flat_map(|own| &own.totals);
            warnings.extend(doubt_about_ranks(&totals, figures)?);
            self.record(provenance.trust, provenance.oblivious, provenance.frames, warnings);
            self.origin.jobs.push(provenance.job);
            self.origin.receipts.extend(provenance.receipt);
            self.origin.signed.push(receipt);
            outcome = found;
        }
        Ok(self.scans.entry(identity).or_insert(outcome.into()).clone())
    }

    fn table_of_groups(
        &mut self,
        layout: &Layout,
        groups: Option<&Grouped<Packed>>,
    ) -> Result<String> {
        let width = layout.keys.len() + layout.columns.len();
        let table = self.database.table(0..width)?;
        let Some(Grouped { keys, rows, totals }) = groups else { return Ok(table) };
        let shapes = [(keys, layout.keys.len()), (totals, layout.grouping.totals.len())];
        if shapes.iter().any(|(all, count)| {
            all.len() != *count || all.iter().any(|own| own.0.len() != rows.0.len())
        }) {
            let hint = "use one version of priviot at home and in the enclave";
            return Err(Code::BadInput
                .error("the engine's answer does not fit the query", hint)
                .into());
        }
        let columns = layout
            .columns
            .iter()
            .map(|(total, meaning)| (total.map_or(rows, |own| &totals[own]), meaning));
        let columns = Vec::from_iter(keys.iter().zip(&layout.keys).chain(columns));
        let mut inserter = self.database.inserter(&table, width)?;
        let mut row = Vec::new();
        for group in (0..rows.0.len()).filter(|group| rows.0[*group] > 0.0) {
            row.clear();
            for (figures, meaning) in &columns {
                row.push(meaning.of(figures.0[group])?);
            }
            inserter.insert(&row)?;
        }
        Ok(table)
    }

    fn select_groups(
        &mut self,
        keys: usize,
        tables: &[String],
        places: &[Found],
    ) -> Result<String> {
        let mut columns = Vec::from_iter((0..keys).map(|key| format!("g.c{key}")));
        // With no keys there is one group, even of no rows.
        let mut from = if keys == 0 {
            format!("(SELECT 1) LEFT JOIN {} AS g", tables[0])
        } else {
            format!("{} AS g", tables[0])
        };
        for &Found { fold, layout, column } in places {
            let found = match layout {
                0 => format!("g.c{}", keys + column),
                _ => {
                    let total = self.fold(fold, false, &[format!("c{keys}")])?;
                    let alias = format!("d{}", columns.len());
                    let grouped = clause(
                        "GROUP BY",
                        &Vec::from_iter((0..keys).map(|key| format!("c{key}"))),
                        ", ",
                    );
                    let on = clause(
                        "ON",
                        &Vec::from_iter((0..keys).map(|key| format!("{alias}.c{key} IS g.c{key}"))),
                        " AND ",
                    );
                    let all = column_list(0..=keys);
                    from += &format!(
                        " LEFT JOIN (SELECT {all}, {total} AS total FROM {}{grouped}) AS {alias}{on}",
                        tables[layout]
                    );
                    format!("{alias}.total")
                }
            };
            columns.push(if fold == Fold::Count && keys == 0 {
                format!("coalesce({found}, 0)")
            } else {
                found
            });
        }
        columns.extend(columns.is_empty().then(|| "NULL".into()));
        Ok(format!("SELECT {} FROM {from}", numbered(&columns)))
    }
}

impl Lowering<'_, '_> {
    /// The first layout has the query's own keys.
    fn layouts(&mut self, groups: &Groups) -> Lowered<(Vec<Layout>, Vec<Found>)> {
        let mut keyed = Layout::default();
        for key in &groups.keys {
            self.add_key(key, &mut keyed)?;
        }
        let aggregates =
            Vec::from_iter(groups.aggregates.iter().filter_map(|own| match own.kind() {
                Kind::Aggregate(aggregate) => Some((*aggregate, own)),
                _ => None,
            }));
        let has_copies = aggregates.iter().any(|(aggregate, _)| aggregate.takes_copies);
        let mut layouts = vec![keyed.clone()];
        let mut places = Vec::new();
        for (Aggregate { fold, is_distinct, takes_copies }, aggregate) in aggregates {
            let mut arguments = aggregate.arguments().to_vec();
            if has_copies && !takes_copies {
                arguments[0] = arguments[0].only_if(&Expr::new(Kind::IsReading, Type::Bool, []));
                arguments[0].place = aggregate.arguments()[0].place;
            }
            if is_distinct && !(fold == Fold::Count && self.is_unbounded_secret(&arguments[0])?) {
                layouts.push(keyed.clone());
                let last = layouts.len() - 1;
                self.add_key(&arguments[0], &mut layouts[last])?;
                places.push(Found { fold, layout: last, column: 0 });
            } else {
                let column = self.add_total(
                    fold,
                    is_distinct,
                    &arguments,
                    aggregate.ty,
                    &mut layouts[0].grouping.totals,
                )?;
                places.push(Found { fold, layout: 0, column: layouts[0].columns.len() });
                layouts[0].columns.push(column);
            }
        }
        if layouts.len() > DISTINCT_MAX + 1 {
            let cause = format!(
                "a query of one stream has more than {DISTINCT_MAX} aggregates with DISTINCT"
            );
            return Err(Problem::Limit.fault(cause, "split it into several").into());
        }
        // A table needs a column.
        if groups.keys.is_empty() && layouts[0].columns.is_empty() {
            layouts[0].columns.push((None, Meaning::Number(Type::BigInt)));
        }
        Ok((layouts, places))
    }

    fn add_key(&mut self, key: &Expr, layout: &mut Layout) -> Lowered<()> {
        let (mut value, mut meaning) = match (key.kind(), key.arguments()) {
            (Kind::Pattern(pattern), [packed]) => {
                (self.number(packed)?, Meaning::Pattern(pattern.clone()))
            }
            _ => self.sortable(key)?,
        };
        if self.must_hide(value) && !matches!(meaning, Meaning::Level(_)) {
            let remedy = "group by times, devices, labels, categories, conditions, width_bucket or a CASE of fixed values";
            let Coded { index, levels } =
                self.coded(key)?.ok_or_else(|| not_oblivious("grouping by this", remedy, key))?;
            (value, meaning) = (index, Meaning::Level(levels.into()));
        }
        let levels =
            if let Meaning::Level(levels) = &meaning { Some(levels.len() as u32) } else { None };
        layout.grouping.keys.push(Key { value, levels });
        layout.keys.push(meaning);
        Ok(())
    }

    /// Such a value cannot be a key, so its different values are counted by sorting them.
    fn is_unbounded_secret(&mut self, value: &Expr) -> Lowered<bool> {
        if matches!(value.ty, Type::Text | Type::Unknown) {
            return Ok(false);
        }
        let operand = self.number(value)?;
        Ok(self.must_hide(operand) && self.coded(value)?.is_none())
    }

    /// A number in the order of the value, whatever its type.
    fn sortable(&mut self, value: &Expr) -> Lowered<(Operand, Meaning)> {
        Ok(match value.ty {
            Type::Text | Type::Unknown => {
                let Coded { index, levels } = self.text(value)?;
                (index, Meaning::Level(levels.into()))
            }
            _ if self.is_single(value) => (self.number(value)?, Meaning::Single),
            ty => (self.number(value)?, Meaning::Number(ty)),
        })
    }

    fn add_total(
        &mut self,
        fold: Fold,
        is_distinct: bool,
        arguments: &[Expr],
        ty: Type,
        totals: &mut Vec<Total>,
    ) -> Lowered<(Option<usize>, Meaning)> {
        let value = &arguments[0];
        let mut meaning = Meaning::Number(ty);
        let total = match fold {
            Fold::Count if is_distinct => {
                let operand = self.number(value)?;
                totals.push(Total::Of(operand, Figure::RankError));
                Total::Of(operand, Figure::Distinct)
            }
            Fold::Count if value.literal_value().is_some_and(|own| *own != Value::Null) => {
                return Ok((None, meaning));
            }
            Fold::Count if value.ty == Type::Text => Total::Of(
                self.number(&Expr::integer(1).only_if(&value.is_present()))?,
                Figure::Count,
            ),
            Fold::Count => Total::Of(self.number(value)?, Figure::Count),
            Fold::Sum => Total::Of(self.number(value)?, Figure::Sum),
            Fold::Products if *value == arguments[1] => {
                Total::Of(self.number(value)?, Figure::Squares)
            }
            Fold::Products => Total::Products(self.number(value)?, self.number(&arguments[1])?),
            Fold::Least | Fold::Greatest | Fold::First => {
                let operand;
                (operand, meaning) = self.sortable(value)?;
                match fold {
                    Fold::Least => Total::Of(operand, Figure::Least),
                    Fold::Greatest => Total::Of(operand, Figure::Greatest),
                    _ => Total::First { value: operand, order: self.number(&arguments[1])? },
                }
            }
            Fold::Quantile { share, is_discrete } => {
                let operand = self.number(value)?;
                totals.push(Total::Of(operand, Figure::RankError));
                Total::Of(
                    operand,
                    Figure::Quantiles { shares: vec![Constant(share)], are_discrete: is_discrete },
                )
            }
            Fold::Joined(_) => return Err(not_for_engine("the engine joins no texts", value)),
        };
        totals.push(total);
        Ok((Some(totals.len() - 1), meaning))
    }
}

impl Meaning {
    fn of(&self, figure: f64) -> Result<Value> {
        Ok(match self {
            _ if !figure.is_finite() => Value::Null,
            Self::Number(ty) if ty.is_whole_number() && figure.abs() >= EXACT_MAX => {
                let cause =
                    "a whole number in the result is beyond 2^53, where the engine is not exact";
                return Err(Problem::Value
                    .fault(cause, "accept a rounded one by converting the column with ::float"));
            }
            Self::Number(ty) if ty.is_held_as_integer() => Value::Integer(figure as i64),
            Self::Number(_) => Value::Float(figure),
            // The shortest decimal of the f32, which is what the device meant.
            Self::Single => Value::Float((figure as f32).to_string().parse().unwrap_or(figure)),
            Self::Level(levels) => levels.get(figure as usize).cloned().into(),
            Self::Pattern(pattern) => Value::Text(pattern.write(figure as i64)),
        })
    }
}

/// Each rank error comes just before the total that it is about.
fn doubt_about_ranks<'f>(
    totals: &[Total],
    figures: impl Iterator<Item = &'f Packed>,
) -> Result<Option<Warning>> {
    let mut worst = 0.0_f64;
    for (pair, figures) in totals.windows(2).zip(figures) {
        let error = figures.0.iter().copied().fold(0.0, f64::max);
        match pair {
            [Total::Of(_, Figure::RankError), Total::Of(_, Figure::Distinct)] if error > 0.0 => {
                let cause = "the values do not fit in memory, where an oblivious job must hold them to count the distinct ones";
                return Err(
                    Problem::Limit.fault(cause, format!("raise {MEMORY}, or pass {NO_OBLIVIOUS}"))
                );
            }
            [Total::Of(_, Figure::RankError), _] => worst = worst.max(error),
            _ => {}
        }
    }
    Ok((worst > 0.0).then(|| {
        let share = 100.0 * worst;
        Doubt::Sketched.warning(format!(
            "the values do not fit in memory, so percentiles may be off by {share:.3}% of the rows; raise {MEMORY} for exact ones"
        ))
    }))
}

/// The engine cuts a span where a period of the row's time starts. This spells out as such periods
/// those that go by way of a local time, or of Grafana's `floor(extract(epoch from time) / 300)`.
fn name_periods(program: &mut Program) {
    let steps = program.steps.clone();
    let divided = |operand: Operand| match steps[operand] {
        Step::Binary(Binary::Divide, dividend, divisor) => match steps[divisor] {
            Step::Constant(Constant(divisor)) => Some((dividend, divisor)),
            _ => None,
        },
        _ => None,
    };
    let period = |step: &Step| match *step {
        Step::Calendar(operator, _, local) => match steps[local] {
            Step::Calendar(TimeOperator::Local, clock, time) => {
                Some(Step::Calendar(operator, clock, time))
            }
            _ => None,
        },
        Step::Unary(Unary::Floor, periods) => {
            let (seconds, width) = divided(periods)?;
            let (time, unit) = divided(seconds).filter(|(time, _)| steps[*time] == Step::Time)?;
            let width = NonZeroU64::new((width * unit).round() as u64)?;
            Some(Step::Calendar(TimeOperator::Bin { origin: 0, width }, 0, time))
        }
        _ => None,
    };
    for step in steps.iter().filter_map(period) {
        program.push(step);
        program.clocks.resize_with(program.clocks.len().max(1), Default::default);
    }
}
