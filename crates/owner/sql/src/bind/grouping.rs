//! Splits a query that aggregates into its groups, and a query over those.

use priviot_learn::expression::Unary;

use super::{Binder, select::COLUMNS_MAX, too_complex, windows::window};
use crate::{
    Problem, Type,
    fault::Result,
    tree::{Direction, Expr, Fold, Groups, Kind, Relation, Select, WindowFunction},
};

const KEYS_MAX: usize = 50;

impl Binder<'_> {
    /// `rows` is the query as if it had no groups. `others` are further expressions over its groups.
    pub(super) fn grouped(
        &mut self,
        mut rows: Select,
        mut keys: Vec<Expr>,
        having: Option<Expr>,
        others: &mut [Expr],
    ) -> Result<Select> {
        let gaps = self.scope().gaps.take();
        let ordering = rows.order.iter().map(|(own, _)| own);
        let mut all = rows.outputs.iter().map(|(_, own)| own).chain(ordering);
        let aggregates = |kind: &Kind| matches!(kind, Kind::Aggregate(_) | Kind::Fill { .. });
        if keys.is_empty()
            && having.is_none()
            && gaps.is_none()
            && !all.any(|own| own.find(&aggregates).is_some())
        {
            // The distinct rows of a stream are groups, which the engine can find.
            let was_distinct = std::mem::take(&mut rows.is_distinct);
            let is_of_stream = matches!(rows.from, Some(Relation::Stream(..)));
            if !(was_distinct
                && is_of_stream
                && rows.is_row_wise()
                && rows.outputs.len() <= KEYS_MAX)
            {
                return Ok(Select { is_distinct: was_distinct, ..rows });
            }
            keys = rows.outputs.iter().map(|(_, own)| own.clone()).collect();
        }
        if keys.len() > KEYS_MAX {
            return Err(too_complex(format!("GROUP BY has more than {KEYS_MAX} keys")));
        }
        if let Some(gaps) = gaps.as_ref().filter(|gaps| !keys.contains(&gaps.period)) {
            let fault = Problem::Grouping
                .fault("time_bucket_gapfill is not among the keys", "add it to GROUP BY");
            return Err(fault.at(gaps.time.place));
        }
        let from = rows.from.take();
        let conditions = std::mem::take(&mut rows.conditions);
        let mut groups =
            Groups { id: self.new_id()?, from, conditions, keys, aggregates: Vec::new(), gaps };
        if let Some(window) = having
            .as_ref()
            .and_then(|own| own.find(&|kind| matches!(kind, Kind::Window(_) | Kind::Fill { .. })))
        {
            let fault = Problem::Grouping
                .fault("HAVING cannot hold a window function", "filter in an outer query");
            return Err(fault.at(window.place));
        }
        rows.conditions.extend(having);
        let outputs = rows.outputs.iter_mut().map(|(_, own)| own);
        let ordering = rows.order.iter_mut().map(|(own, _)| own);
        for own in outputs.chain(ordering).chain(&mut rows.conditions).chain(others) {
            *own = self.over_groups(own, &mut groups)?;
        }
        Ok(Select { from: Some(Relation::Groups(groups.into())), ..rows })
    }

    /// With each key and aggregate in it as a column of the groups.
    fn over_groups(&mut self, value: &Expr, groups: &mut Groups) -> Result<Expr> {
        if value.is_constant() {
            return Ok(value.clone());
        }
        if let Some(key) = groups.keys.iter().position(|key| key == value) {
            return Ok(Expr::column(groups.id, key, value.ty));
        }
        match value.kind() {
            Kind::Aggregate(_) => {
                let index =
                    groups.aggregates.iter().position(|known| known == value).unwrap_or_else(
                        || {
                            groups.aggregates.push(value.clone());
                            groups.aggregates.len() - 1
                        },
                    );
                if groups.keys.len() + index >= COLUMNS_MAX {
                    return Err(too_complex(format!(
                        "the query takes more than {COLUMNS_MAX} totals"
                    )));
                }
                Ok(Expr::column(groups.id, groups.keys.len() + index, value.ty))
            }
            Kind::Column(..) => {
                let named = self.scope().columns.iter().find(|own| own.value == *value);
                let name = named.map_or("a column".into(), |own| format!("{:?}", own.name));
                let hint = "add it to GROUP BY, or put it in an aggregate such as avg, max or last";
                Err(Problem::Grouping
                    .fault(format!("{name} has many values in each group"), hint)
                    .at(value.place))
            }
            kind => {
                let arguments = value.arguments().iter().map(|own| self.over_groups(own, groups));
                let arguments =
                    arguments.collect::<Result<Vec<_>>>().map_err(|fault| fault.at(value.place))?;
                match kind {
                    Kind::Fill { is_line } => filled(&arguments[0], *is_line, groups)
                        .map_err(|fault| fault.at(value.place)),
                    _ => Ok(value.with_arguments(arguments)),
                }
            }
        }
    }
}

/// Where the value is null, the last one before it, or a point on the line to the next.
fn filled(value: &Expr, is_line: bool, groups: &Groups) -> Result<Expr> {
    let gaps = groups.gaps.as_ref().ok_or_else(|| {
        Problem::Grouping
            .fault("locf and interpolate fill empty periods", "group by time_bucket_gapfill")
    })?;
    let keys = groups
        .keys
        .iter()
        .enumerate()
        .map(|(index, key)| (*key == gaps.period, Expr::column(groups.id, index, key.ty)));
    let (period, others): (Vec<_>, Vec<_>) = keys.partition(|(is_period, _)| *is_period);
    let period = period[0].1.typed(Type::Float);
    let others = Vec::from_iter(others.into_iter().map(|(_, key)| key));
    let nearest = |value: &Expr, is_descending: bool| {
        let farness = if is_descending { period.clone() } else { period.negated() };
        let order = [(period.clone(), Direction { is_descending, nulls_first: false })];
        window(
            WindowFunction::Fold(Fold::First),
            value.ty,
            &[value.clone(), farness],
            &others,
            &order,
            "",
        )
    };
    if !is_line {
        return Ok(nearest(value, false));
    }
    let known = period.only_if(&value.is_present());
    let [before, after] = [false, true].map(|is_later| nearest(value, is_later));
    let [start, end] = [false, true].map(|is_later| nearest(&known, is_later));
    let line =
        before.plus(&after.minus(&before).times(&period.minus(&start).over(&end.minus(&start))));
    Ok(Expr::choose(&value.apply(Unary::IsMissing), &line, value).typed(Type::Float))
}
