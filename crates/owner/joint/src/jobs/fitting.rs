//! A private job must not fail once it has cost budget, since its failure would tell on the rows.
//! So each owner first makes sure that its columns suit the job, and that its rows fit.

use priviot_engine::{
    Selection,
    joint::{Allotment, Work},
};
use priviot_error::{
    Code, Result, name_key,
    setting::{BY, CATEGORY, DEVICE_COLUMN, MEMORY, MODEL, WHERE},
};
use priviot_frame::{Field, FieldType, Width};
use priviot_learn::{Column, ColumnKind, ModelKind};
use priviot_privacy::{Privacy, Protected};
use priviot_readings::Query;

use super::Invitation;
use crate::noise::{Measure, PublicSize};

/// The filters go into each owner's input, so long ones could fill it to just below its bound.
const FILTERS_BYTES_MAX: usize = 10_000;

impl Invitation {
    /// Whether the job has room for a stream of that size. The true size plays no part.
    pub(super) fn check_room(&self, privacy: &Privacy, size: &PublicSize<'_>) -> Result<()> {
        let filters = self.terms.work.dataset().map_or(&[][..], |dataset| &dataset.filters);
        if filters.iter().map(String::len).sum::<usize>() > FILTERS_BYTES_MAX {
            return Err(Code::Limit.error(
                format!("a private job's {WHERE} has up to {FILTERS_BYTES_MAX} bytes in all"),
                "have the job made again with a shorter one",
            ));
        }
        let entries = match privacy.protects {
            Protected::Row => 0.0,
            Protected::Device => {
                size.most(Measure::Devices) as f64 * self.terms.period_count() as f64
            }
            Protected::Column(_) => size.most(Measure::Rows) as f64,
        };
        let allotment = Allotment::of(&self.job);
        let of_entries = entries / allotment.entries as f64;
        let of_input = size.input_bytes_max() as f64 / allotment.input_bytes as f64;
        let excess = of_entries.max(of_input);
        if excess <= 1.0 {
            return Ok(());
        }
        let measure =
            if of_entries > of_input { Measure::of(&privacy.protects) } else { Measure::Devices };
        Err(Code::Limit.error(
            format!(
                "{:?} counts as having up to {} {}, which do not fit in this party's share of the job's memory; no budget was spent",
                size.stream,
                size.most(measure),
                measure.name()
            ),
            format!(
                "have the job made again with {:.0} times the {MEMORY}; if the stream is smaller, have an admin state that with {}",
                excess.ceil(),
                measure.command()
            ),
        ))
    }

    /// As far as their types tell.
    pub(super) fn check_private_columns(
        &self,
        privacy: &Privacy,
        selections: &[Selection],
    ) -> Result<()> {
        let names = self.terms.work.dataset().map_or(&[][..], |dataset| &dataset.columns);
        let (fields, protected) = selections.split_at(names.len());
        for (name, field) in names.iter().zip(fields) {
            privacy.check_column(&Column::new(name, field.column.kind.clone()))?;
        }
        let is_category =
            |place: usize| matches!(fields[place].column.kind, ColumnKind::Category(_));
        let last = names.len() - 1;
        let (cause, remedy) = match (&self.terms.work, protected) {
            (_, [Selection { column: Column { name, kind: ColumnKind::Text, .. }, .. }]) => (
                format!("{name:?} is free text, by which a job cannot tell rows apart"),
                format!("import it with {CATEGORY}"),
            ),
            (Work::Statistics { is_grouped: true, .. }, _) if !is_category(last) => (
                format!("{:?} is neither a label nor a category", names[last]),
                format!("make the job again with another {BY}"),
            ),
            (Work::Training { training, .. }, _)
                if training.model == Some(ModelKind::Linear) && is_category(0) =>
            {
                (
                    format!("{:?} is a category, and a linear model needs a number", names[0]),
                    format!("make the job again without {MODEL}"),
                )
            }
            _ => return Ok(()),
        };
        Err(Code::Usage.error(cause, remedy))
    }
}

/// Holds what an owner brings against its public size. `rows` are all that its frames have, since
/// those that a filter leaves out take room too.
pub(super) fn check_brought(
    privacy: &Privacy,
    size: &PublicSize<'_>,
    query: &Query<'_>,
    rows: u64,
    input_bytes: usize,
) -> Result<()> {
    match &privacy.protects {
        Protected::Row => {}
        Protected::Device => size.require_within(Measure::Devices, query.devices.len() as u64)?,
        Protected::Column(name) => {
            require_exact_ids(query, &query.column(name)?.name)?;
            size.require_within(Measure::Rows, rows)?;
        }
    }
    size.require_input_within(input_bytes as u64)
}

/// The enclave compares a column's values as floating point, in which two long numbers can be one.
fn require_exact_ids(query: &Query<'_>, name: &str) -> Result<()> {
    let is_long =
        |field: &Field| matches!(field.kind, FieldType::Integer { width: Width::I64, .. });
    let mut fields = query.schemas.iter().flat_map(|schema| &schema.fields);
    if !fields.any(|field| name_key(&field.name) == name_key(name) && is_long(field)) {
        return Ok(());
    }
    Err(Code::Usage.error(
        format!("{name:?} has numbers of 64 bits, which a job cannot always tell apart"),
        format!("import it with {CATEGORY}, or as the {DEVICE_COLUMN}"),
    ))
}
