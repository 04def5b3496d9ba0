//! Brings several owners' numbers into one unit. Each owner's values are changed only by factors
//! that it brought itself, since another's could turn a mean into a count of chosen readings.

use std::collections::BTreeMap;

use priviot_error::{
    Code, Result,
    setting::{UNIT, WHERE},
};
use priviot_learn::Conversion;
use serde::{Deserialize, Serialize};

use super::{Dataset, Terms};
use crate::Plan;

/// One owner's. All units are in their usual spellings, as are those of its plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Units {
    /// From a column's unit into each other one that it converts to.
    pub alternatives: BTreeMap<String, BTreeMap<String, Conversion>>,
    /// By the key of each field that the job's own filters read.
    pub filtered: BTreeMap<String, String>,
}

/// Gives each of the dataset's columns, in every plan, the unit of the first owner that has one.
/// Returns the owners and columns that had none.
pub fn align(
    terms: &Terms,
    dataset: &Dataset,
    plans: &mut [Plan],
    units: &[&Units],
) -> Result<Vec<(u16, String)>> {
    let name = |owner: usize| terms.name(dataset.owners[owner]);
    let mut filtered = BTreeMap::new();
    for (owner, own) in units.iter().enumerate() {
        for (field, unit) in &own.filtered {
            let (first, first_unit) = *filtered.entry(field).or_insert((owner, unit));
            if unit != first_unit {
                return Err(Code::BadInput.error(
                    format!("the job's {WHERE} reads {field:?}, which is in {first_unit:?} for {:?} and in {unit:?} for {:?}", name(first), name(owner)),
                    format!("make the job without that {WHERE}, and have each owner join with one in its own unit"),
                ));
            }
        }
    }
    let mut assumed = Vec::new();
    for (index, field) in dataset.columns.iter().enumerate() {
        let unit_of = |(owner, plan): (usize, &Plan)| {
            Some((owner, plan.selections[index].column.unit.clone()?))
        };
        let Some((first, common)) = plans.iter().enumerate().find_map(unit_of) else { continue };
        for (owner, plan) in plans.iter_mut().enumerate() {
            let selection = &mut plan.selections[index];
            let Some(own) = selection.column.unit.replace(common.clone()) else {
                assumed.push((dataset.owners[owner], field.clone()));
                continue;
            };
            if own == common {
                continue;
            }
            let further = units[owner].alternatives.get(&own).and_then(|all| all.get(&common));
            let further = further.ok_or_else(|| {
                Code::BadInput.error(
                    format!("{field:?} is in {common:?} for {:?} and in {own:?} for {:?}, with no certain factor between them", name(first), name(owner)),
                    format!("one of them exports its readings, converts them, and imports them into a new stream with {UNIT}"),
                )
            })?;
            for schema in 0..plan.schemas.len() {
                let conversion = selection.conversions.entry(schema).or_insert(Conversion::NONE);
                *conversion = conversion.then(*further);
            }
        }
    }
    Ok(assumed)
}
