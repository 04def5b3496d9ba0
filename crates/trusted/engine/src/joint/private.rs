//! Statistics and models with noise, over the rows of several owners.

use std::collections::BTreeMap;

use priviot_error::{
    Code, Result,
    setting::{EPSILON, EVERY, FROM, HOLDOUT, MEMORY, MODEL, QUANTILES, TO},
};
use priviot_job::Job;
use priviot_learn::{ClassWeights, Column, Goal, ModelKind, Rows, Solver, Split, Training};
use priviot_privacy::{Noise, NoisyFit, Outlook, PERIODS_MAX, Population, Privacy, Summary};
use serde::{Deserialize, Serialize};

use super::{Terms, Work};

/// Finding the periods takes a step for each day, or for each period if those are shorter.
const STEPS_MAX: usize = 40_000;
const MEMORY_BYTES_MIN: u64 = 256 << 20;

/// What each owner of a private job may take of its memory. It follows from the terms alone. Were it
/// what the others leave, one of them could fill the memory to the byte, and see who else is there.
#[derive(Clone, Copy)]
pub struct Allotment {
    pub input_bytes: usize,
    /// Devices times periods or, with a protected column, rows.
    pub entries: usize,
}

impl Allotment {
    pub fn of(job: &Job) -> Self {
        let share = crate::memory::memory_bytes(job) / job.parties.len().max(1);
        Self { input_bytes: share / 8, entries: share / 4 / Population::ENTRY_BYTES }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NoisySummary {
    pub summary: Summary,
    /// Of the fields that have one.
    pub units: BTreeMap<String, String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Outcome {
    Summary(NoisySummary),
    Model(Box<NoisyFit>),
}

impl Terms {
    /// Those of a private job follow from its terms, since which periods have rows would tell.
    fn period_starts(&self) -> Result<Vec<i64>> {
        let (Some(every), Work::Statistics { dataset, clock, .. }) =
            (self.work.period(), &self.work)
        else {
            return Ok(Vec::new());
        };
        let (from, to) = dataset.from.zip(dataset.to).unwrap_or_default();
        let mut starts = Vec::from_iter(clock.starts(every, from..to).take(STEPS_MAX));
        let is_complete = starts.len() < STEPS_MAX;
        starts.dedup();
        let are_few = is_complete && (1..=PERIODS_MAX).contains(&starts.len());
        are_few.then_some(starts).ok_or_else(|| {
            Code::Usage.error(
                format!("with {EVERY}, a private job names its start and end, and has up to {PERIODS_MAX} periods in a hundred years"),
                format!("give {FROM} and {TO}; each period takes a share of the budget"),
            )
        })
    }

    /// Of a private job whose terms have passed their check.
    pub fn period_count(&self) -> usize {
        self.period_starts().map_or(0, |starts| starts.len()).max(1)
    }

    /// The summarised fields, and the column to group by.
    pub fn fields_and_group(&self) -> (&[String], Option<&String>) {
        match &self.work {
            Work::Statistics { dataset, is_grouped: true, .. } => {
                dataset.columns.split_last().map_or((&[], None), |(by, fields)| (fields, Some(by)))
            }
            work => (work.dataset().map_or(&[], |dataset| &dataset.columns), None),
        }
    }

    pub(super) fn check_privacy(&self, privacy: &Privacy, job: &Job) -> Result<()> {
        let refuse = |cause: String, remedy: String| Err(Code::Usage.error(cause, remedy));
        let Some(dataset) = self.work.dataset() else {
            return refuse(
                "only statistics and models can be private".into(),
                format!("leave out {EPSILON}"),
            );
        };
        privacy.check(&dataset.columns)?;
        if job.memory_bytes < MEMORY_BYTES_MIN {
            return refuse(
                format!("a private job takes at least {} MiB", MEMORY_BYTES_MIN >> 20),
                format!("raise {MEMORY}"),
            );
        }
        match &self.work {
            Work::Training { .. } if privacy.has_quantiles => {
                refuse("a model has no quantiles".into(), format!("leave out {QUANTILES}"))
            }
            Work::Training { training, .. } if !is_plain(training) => refuse(
                "a private model is linear or logistic, and has no other settings".into(),
                format!(
                    "give at most {} or {}; it needs no {HOLDOUT}, since it cannot learn single rows",
                    MODEL.to("linear"),
                    MODEL.to("logistic")
                ),
            ),
            Work::Training { .. } => Ok(()),
            _ => {
                let (fields, by) = self.fields_and_group();
                privacy.check_size(fields, by, self.period_starts()?.len().max(1))
            }
        }
    }

    /// Of a private job whose terms have passed their check.
    pub fn outlook(&self) -> Option<Outlook> {
        let privacy = self.privacy.as_ref()?;
        let columns = &self.work.dataset()?.columns;
        Some(match self.work {
            Work::Training { .. } => Outlook::of_model(privacy, columns, 1),
            _ => {
                let periods = self.period_count();
                Outlook::of_statistics(privacy, columns, self.fields_and_group().0.len(), periods)
            }
        })
    }
}

fn is_plain(training: &Training) -> bool {
    matches!(training.model, None | Some(ModelKind::Linear | ModelKind::Logistic))
        && matches!(training.split, Split::None)
        && training.solver == Solver::Exact
        && training.l2 == 0.0
        && training.goal == Goal::Either
        && training.class_weights == ClassWeights::None
}

/// A worker runs one job once, so no host can have it draw this noise again.
pub(super) fn compute<'r>(
    terms: &Terms,
    privacy: &Privacy,
    owners: impl Iterator<Item = &'r mut (impl Rows + 'r)>,
    columns: &[Column],
    allotment: Allotment,
) -> Result<Outcome> {
    let noise = &mut Noise::from_seed(&priviot_job::random());
    let starts = terms.period_starts()?;
    let owners = owners.map(|rows| rows as &mut dyn Rows).collect();
    let population =
        &mut Population::new(privacy, owners, columns.len(), &starts, allotment.entries)?;
    if let Work::Training { training, .. } = &terms.work {
        return Ok(Outcome::Model(
            priviot_privacy::train(population, columns, training.model, noise)?.into(),
        ));
    }
    let is_grouped = terms.fields_and_group().1.is_some();
    Ok(Outcome::Summary(NoisySummary {
        summary: priviot_privacy::summarise(population, columns, is_grouped, noise)?,
        units: columns
            .iter()
            .filter_map(|column| Some((column.name.clone(), column.unit.clone()?)))
            .collect(),
    }))
}
