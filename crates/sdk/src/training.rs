//! Fitting a model to a stream.

pub use priviot_analytics::Trained;
use std::{path::PathBuf, time::Duration};

use priviot_analytics::{GridRequest, Holdout, TrainRequest};
use priviot_error::{
    Result,
    setting::{
        AGGREGATE, CALENDAR, EVERY, FILL, HOLDOUT, HOLDOUT_BY, HORIZON, JOIN, LAG, NEAREST, TEST,
        first_given, needs, one_at_most,
    },
};
use priviot_learn::Training;
use serde::Deserialize;

use crate::{Owner, Request, Rows, User, statistics::JobSettings, values};

pub use priviot_learn::{CalendarFeature, ModelKind, Solver};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Train {
    pub stream: String,
    pub rows: Rows,
    pub target: String,
    /// Names, or lists of names with commas. Empty for every number, bool and category.
    pub features: Vec<String>,
    pub exclude: Vec<String>,
    pub fit: Fit,
    /// The share of the rows that only scores the model. A forecast's default is 0.2.
    pub holdout: Option<f64>,
    /// The latest rows if they have a time, else a sample, unless set.
    pub holdout_by: Option<HoldoutBy>,
    /// Another stream, all of which scores the model.
    pub test: Option<String>,
    pub grid: Grid,
    pub job: JobSettings,
    pub files: ModelFiles,
    /// A report has them anyway.
    pub plots: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldoutBy {
    Time,
    Sample,
    Device,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fit {
    /// Logistic for a target with two values, else linear, unless set.
    pub model: Option<ModelKind>,
    pub solver: Solver,
    /// A ridge penalty on the standardised coefficients.
    pub l2: f64,
    pub seed: u64,
    pub epochs: Option<u32>,
    /// Of a perceptron's hidden layer.
    pub units: Option<u32>,
    /// The rows' order means nothing, so the classical standard errors hold.
    pub independent: bool,
}

/// With `every` or `horizon`, the model reads periods of time and not single rows.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grid {
    #[serde(deserialize_with = "values::duration")]
    pub every: Option<Duration>,
    /// How far ahead the target is. It is also the default of `every`.
    #[serde(deserialize_with = "values::duration")]
    pub horizon: Option<Duration>,
    /// Each such as "1h,2h" or "north.temperature=1d".
    pub lag: Vec<String>,
    /// Each such as "max" or "rain=sum".
    pub aggregate: Vec<String>,
    /// A reading counts for the nearest time of the grid.
    pub nearest: bool,
    /// How far a feature's last value is carried into a gap.
    #[serde(deserialize_with = "values::duration")]
    pub fill: Option<Duration>,
    pub calendar: Vec<CalendarFeature>,
    /// Streams whose fields are all features.
    pub join: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelFiles {
    /// ONNX if its name ends in .onnx, else JSON.
    pub model: Option<PathBuf>,
    /// A page with plots.
    pub report: Option<PathBuf>,
    pub receipt: Option<PathBuf>,
}

impl Fit {
    pub(crate) fn training(self) -> Training {
        let Self { model, solver, l2, seed, epochs, units, independent } = self;
        Training {
            model,
            solver,
            l2,
            seed,
            epochs,
            units,
            are_rows_independent: independent,
            ..Training::default()
        }
    }
}

impl Grid {
    fn request(self) -> Result<Option<GridRequest>> {
        let every = self.every.or(self.horizon);
        let detail = first_given([
            (LAG, !self.lag.is_empty()),
            (AGGREGATE, !self.aggregate.is_empty()),
            (NEAREST, self.nearest),
            (FILL, self.fill.is_some()),
            (CALENDAR, !self.calendar.is_empty()),
            (JOIN, !self.join.is_empty()),
        ]);
        needs(detail, format!("{EVERY} or {HORIZON}"), every.is_some())?;
        let calendar = [CalendarFeature::Hour, CalendarFeature::Weekday];
        Ok(every.map(|every| GridRequest {
            every,
            horizon: self.horizon.unwrap_or_default(),
            fill: self.fill.unwrap_or_default(),
            nearest: self.nearest,
            lags: self.lag,
            aggregates: self.aggregate,
            calendar: calendar.into_iter().filter(|part| self.calendar.contains(part)).collect(),
            joined: self.join,
        }))
    }
}

impl ModelFiles {
    /// Starts the files, so that a wrong path fails before the work is done.
    pub fn writer(self) -> Result<impl FnOnce(&Trained) -> Result<()>> {
        let model = values::draft(self.model.as_deref())?;
        let report = values::draft(self.report.as_deref())?;
        let receipt = values::draft(self.receipt.as_deref())?;
        Ok(move |trained: &Trained| {
            values::finish(model, || trained.model.bytes_for(&self.model.unwrap_or_default()))?;
            values::finish(report, || trained.model.report(&trained.plots).into())?;
            values::finish(receipt, || trained.receipt.to_json())
        })
    }
}

impl Train {
    fn holdout(&self) -> Result<Option<Holdout>> {
        one_at_most([(TEST, self.test.is_some()), (HOLDOUT, self.holdout.is_some())])?;
        needs(self.holdout_by.map(|_| HOLDOUT_BY), HOLDOUT, self.holdout.is_some())?;
        let share = self.holdout.map(match self.holdout_by {
            None => Holdout::Usual,
            Some(HoldoutBy::Time) => Holdout::Latest,
            Some(HoldoutBy::Sample) => Holdout::Sample,
            Some(HoldoutBy::Device) => Holdout::Devices,
        });
        Ok(share.or(self.test.clone().map(Holdout::Stream)))
    }
}

impl Request for Train {
    type Reply = Trained;
    const IS_QUERY: bool = true;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Trained> {
        let plots = self.plots || self.files.report.is_some();
        let request = TrainRequest {
            holdout: self.holdout()?,
            grid: self.grid.request()?,
            scope: self.rows.scope(self.stream, owner)?,
            target: self.target,
            features: self.features,
            exclude: self.exclude,
            training: Training { plots, ..self.fit.training() },
        };
        let write = self.files.writer()?;
        let trained =
            self.job.run(owner, user, |analytics, options| analytics.train(&request, options))?;
        write(&trained)?;
        user.warn_all(&trained.model.warnings);
        Ok(trained)
    }
}
