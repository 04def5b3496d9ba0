//! Summaries of a stream's fields, and the settings that every job has.

use std::path::PathBuf;

use priviot_analytics::{Analytics, MEMORY_BYTES_DEFAULT, RunOptions, StatsRequest};
pub use priviot_analytics::{Bin, FieldStats, Statistics};
use priviot_error::{
    Code, Result,
    setting::{BY, WHERE},
};
use priviot_learn::Period;
use serde::Deserialize;

use crate::{Owner, Request, Rows, User, values};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobSettings {
    /// In bytes. Rows that fit are held, else each scan streams them from the store.
    #[serde(deserialize_with = "values::size")]
    pub memory: Option<u64>,
    /// Whether no branch and no address may depend on a reading. Unless set, that holds on every
    /// engine but the local one.
    pub oblivious: Option<bool>,
    /// A mere view, such as a chart, leaves no receipt in the home.
    #[serde(skip)]
    pub is_view: bool,
}

impl JobSettings {
    pub(crate) fn run<T>(
        &self,
        owner: &mut Owner,
        user: &dyn User,
        job: impl FnOnce(&mut Analytics<'_>, &RunOptions<'_>) -> Result<T>,
    ) -> Result<T> {
        let options = RunOptions {
            engine: owner.engine.unwrap_or_default(),
            memory_bytes: self.memory.unwrap_or(MEMORY_BYTES_DEFAULT),
            oblivious: self.oblivious,
            keeps_receipt: !self.is_view,
            progress: &|progress| user.progress(progress),
        };
        job(&mut owner.analytics(user)?, &options)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stats {
    pub stream: String,
    pub rows: Rows,
    /// Names, or lists of names with commas. All, if empty.
    pub fields: Vec<String>,
    /// "device", a label or a category, or "device" and one of those.
    pub by: Vec<String>,
    /// One group for each period.
    #[serde(deserialize_with = "values::period")]
    pub every: Option<Period>,
    /// Leaves out quantiles and histograms, which take a sort.
    pub no_quantiles: bool,
    pub job: JobSettings,
    /// The job's receipt is also written here.
    pub receipt: Option<PathBuf>,
}

impl Request for Stats {
    type Reply = Statistics;
    const IS_QUERY: bool = true;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Statistics> {
        let (devices, mut others): (Vec<_>, Vec<_>) =
            self.by.into_iter().partition(|name| name == "device");
        if others.len() > 1 {
            return Err(Code::Usage.error(
                format!("{BY} takes one label or category, and `device`"),
                format!("pick the others with {WHERE}"),
            ));
        }
        let request = StatsRequest {
            scope: self.rows.scope(self.stream, owner)?,
            fields: self.fields,
            by_device: !devices.is_empty(),
            by: others.pop(),
            every: self.every,
            omits_distributions: self.no_quantiles,
        };
        let receipt = values::draft(self.receipt.as_deref())?;
        let statistics =
            self.job.run(owner, user, |analytics, options| analytics.stats(&request, options))?;
        values::finish(receipt, || statistics.receipt.to_json())?;
        user.warn_all(&statistics.warnings);
        Ok(statistics)
    }
}
