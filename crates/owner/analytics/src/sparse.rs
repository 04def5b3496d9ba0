//! A logger's column of events is nearly always empty. As a feature it would leave a model no rows.

use priviot_engine::tasks::Fitted;
use priviot_error::{Code, Doubt, Result, Warning, setting::FEATURES};
use priviot_learn::Statistics;
use priviot_readings::Query;

use crate::{Analytics, RunOptions, groups::groups, run::Ran};

/// A feature is sparse if the target has this many times as many values.
const RARITY: u64 = 10;

/// Counting each feature's values takes a job of its own, so only such an outcome is worth it.
pub fn may_have_spoilt(outcome: &Result<Ran<Fitted>>) -> bool {
    match outcome {
        Ok(Ran { outcome: Fitted { fit }, .. }) => fit.rows_missing > fit.training.rows,
        Err(error) => error.code == Code::NoResult,
    }
}

pub fn warning(name: &str) -> Warning {
    Doubt::SparseField.warning(format!(
        "{name:?} is nearly always empty, so it is left out; {FEATURES} can name it"
    ))
}

impl Analytics<'_> {
    /// The first of `names` is the target.
    pub(crate) fn sparse_features(
        &self,
        query: &Query<'_>,
        names: &[String],
        options: &RunOptions<'_>,
    ) -> Result<Vec<String>> {
        let is_optional =
            |schema: &&priviot_frame::Schema| schema.fields.iter().any(|field| field.optional);
        if !query.schemas.iter().any(is_optional) {
            return Ok(Vec::new());
        }
        let columns = names.iter().map(|name| query.column(name)).collect::<Result<_>>()?;
        let task =
            Statistics { columns: names.len(), omits_distributions: true, ..Statistics::default() };
        let ran = self.run(query, query.plan(task, columns)?, options)?;
        let groups = groups(&ran.outcome, &[]);
        let Some((target, features)) = groups.first().and_then(|all| all.fields.split_first())
        else {
            return Ok(Vec::new());
        };
        let is_sparse =
            |count: u64| count * RARITY <= target.count || count == 1 && target.count > 2;
        let sparse = names[1..]
            .iter()
            .zip(features)
            .filter(|(_, field)| target.count > 0 && is_sparse(field.count));
        Ok(sparse.map(|(name, _)| name.clone()).collect())
    }
}
