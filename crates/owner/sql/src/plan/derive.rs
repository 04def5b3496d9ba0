//! One expression over a row, as a column that models and alerts read.

use priviot_analytics::{Analytics, RunOptions};
use priviot_error::setting::DEVICE;
use priviot_learn::{Column, ColumnKind, expression::Step};
use priviot_model::{Derived, Source};
use priviot_readings::{Query, Scope};

use super::{
    Planner,
    lower::{Coded, Lowering, Refusal},
};
use crate::{
    Problem, Type,
    bind::Bound,
    fault::{Result, unsupported},
    tables::Origin,
    tree::{Kind, Relation},
};

/// What is to be derived.
pub struct Derivation<'a> {
    pub stream: &'a str,
    pub name: &'a str,
    pub expression: &'a str,
    pub timezone: Option<&'a str>,
    /// It may read these beside the stream's own, and they hide any of their names.
    pub further_columns: &'a [Column],
}

pub fn derive(
    wanted: &Derivation<'_>,
    bound: &Bound,
    analytics: &Analytics<'_>,
    options: &RunOptions<'_>,
) -> Result<Derived> {
    let of_other_rows =
        || unsupported("an aggregate, a window or a subquery in the value of one row");
    let (Some(Relation::Stream(id, table)), [(_, value)]) =
        (&bound.select.from, &bound.select.outputs[..])
    else {
        return Err(of_other_rows());
    };
    if let Some(part) = value.find(&|kind| matches!(kind, Kind::Subquery(_) | Kind::Window(_))) {
        return Err(of_other_rows().at(part.place));
    }
    let scope = Scope::of(&table.stream);
    let mut query = Query::new(analytics.readings.catalogue(), &scope)?;
    query.columns.splice(..0, wanted.further_columns.iter().cloned());
    let mut planner = Planner::new(bound, analytics, options, true)?;
    let mut lowering = Lowering::new(&mut planner, *id, table, &query);
    let lowered = match value.ty {
        Type::Bool => lowering.number(value).map(|step| (step, ColumnKind::Bool)),
        Type::Text => lowering.text(value).map(|Coded { index, levels }| {
            let names = levels.iter().filter_map(|level| Some(level.text()?.into()));
            (index, ColumnKind::Category(names.collect()))
        }),
        ty if ty.is_number() => lowering.number(value).map(|step| (step, ColumnKind::Number)),
        ty => {
            let cause = format!("this is {}, and not a number, a truth or a text", ty.name());
            return Err(Problem::Unsupported.fault(cause, "take a number of it with extract"));
        }
    };
    let (value, kind) = lowered.map_err(|refusal| match refusal {
        Refusal::Fault(fault) => fault,
        Refusal::NotForEngine(mut fault) => {
            fault.error.hint = "use numbers, categories and a CASE of fixed texts".into();
            fault
        }
    })?;
    let Lowering { program, selected, .. } = lowering;
    if program.steps.contains(&Step::Device) {
        let hint = format!("give the devices a label and use that, or choose some with {DEVICE}");
        return Err(Problem::Unsupported.fault("a device's name cannot be part of it", hint));
    }
    let named = |origin| table.columns.iter().filter(move |own| own.origin == origin);
    let source = |own: &priviot_engine::Selection| Source {
        column: own.column.clone(),
        equals: own.equals.clone(),
        is_single: named(Origin::Field { is_single: true })
            .any(|field| field.name == own.column.name),
    };
    let time = named(Origin::Time).min_by_key(|own| own.is_hidden).filter(|_| program.uses_time());
    Ok(Derived {
        column: Column::new(wanted.name, kind),
        expression: wanted.expression.into(),
        sources: selected.all().iter().map(source).collect(),
        time: time.map(|own| own.name.clone()),
        program,
        value,
    })
}
