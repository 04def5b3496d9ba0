//! Fitting a model to a stream.

use std::{path::PathBuf, time::Duration};

use priviot_analytics::{
    Analytics, GridRequest, Holdout, RunOptions, TrainRequest, add_new_warnings,
};
pub use priviot_analytics::{Contest, Trained};
use priviot_error::{
    Code, Result, name_key,
    setting::{
        AGGREGATE, CALENDAR, CLASS_WEIGHT, COVERAGE, DERIVE, EVERY, FILL, HOLDOUT, HOLDOUT_BY,
        HORIZON, JOIN, LAG, NEAREST, OUTPUT, PRECISION, RECALL, REPLACE_IF_BETTER, ROLLING, TEST,
        first_given, needs, one_at_most,
    },
};
use priviot_learn::{Boosting, ClassWeights, Goal, Training, Wanted};
pub use priviot_learn::{CalendarFeature, ModelKind, Solver};
use priviot_model::{Derived, Model, is_onnx};
use priviot_readings::{Query, Scope};
use priviot_sql::Derivation;
use serde::Deserialize;

use crate::{Owner, Request, Rows, User, models, statistics::JobSettings, values};

const HORIZONS_MAX: usize = 48;
const DERIVED_MAX: usize = 200;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Train {
    pub stream: String,
    pub rows: Rows,
    pub target: String,
    /// Names, or lists of names with commas. Empty for every number, bool and category.
    pub features: Vec<String>,
    pub exclude: Vec<String>,
    /// Further columns, each as NAME=EXPRESSION in SQL.
    pub derive: Vec<String>,
    pub fit: Fit,
    /// The share of the rows that only scores the model. A forecast's default is 0.2.
    pub holdout: Option<f64>,
    /// The latest rows if they have a time, else a sample, unless set.
    pub holdout_by: Option<HoldoutBy>,
    /// Another stream, all of which scores the model.
    pub test: Option<String>,
    /// Of a cross-validation forward in time.
    pub folds: Option<u32>,
    /// A classifier's threshold is chosen to reach one of these two on the held-out rows.
    pub recall: Option<f64>,
    pub precision: Option<f64>,
    /// The level of a regression's prediction intervals. A forecast's default is 0.9.
    pub coverage: Option<f64>,
    /// The model is written here unless the one that is here predicts the held-out rows as well.
    pub replace_if_better: Option<PathBuf>,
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
    /// Logistic for a category or a target with two values, else linear, unless set.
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
    /// Each value of a target that is a number is a class.
    pub classify: bool,
    /// "balanced", or each as CLASS=WEIGHT.
    pub class_weight: Vec<String>,
    /// Unless set, as many as lower the loss of a validation part.
    pub trees: Option<u32>,
    pub leaves: Option<u32>,
    pub learning_rate: Option<f64>,
}

/// With `every` or `horizon`, the model reads periods of time and not single rows.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grid {
    #[serde(deserialize_with = "values::duration")]
    pub every: Option<Duration>,
    /// How far ahead the target is. The longest period that divides all is the default of `every`.
    #[serde(deserialize_with = "values::durations")]
    pub horizon: Vec<Duration>,
    /// Each such as "1h,2h" or "north.temperature=1d".
    pub lag: Vec<String>,
    /// Each such as "mean:6h,diff:1h" or "rain=max:1d".
    pub rolling: Vec<String>,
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
    pub(crate) fn training(self) -> Result<Training> {
        let Self { model, solver, l2, seed, epochs, units, trees, leaves, learning_rate, .. } =
            self;
        Ok(Training {
            model,
            solver,
            l2,
            seed,
            epochs,
            units,
            are_rows_independent: self.independent,
            goal: if self.classify { Goal::Class } else { Goal::Either },
            boosting: Boosting { trees, leaves, learning_rate },
            class_weights: class_weights(&self.class_weight)?,
            ..Training::default()
        })
    }
}

fn class_weights(texts: &[String]) -> Result<ClassWeights> {
    let weight = |text: &String| {
        let given = text
            .rsplit_once('=')
            .and_then(|(class, own)| Some((class.into(), own.trim().parse().ok()?)));
        given.ok_or_else(|| {
            let hint = format!(
                "write {}, or repeat {}",
                CLASS_WEIGHT.to("balanced"),
                CLASS_WEIGHT.to("CLASS=10")
            );
            Code::Usage.error(format!("{text:?} is not the weight of a class"), hint)
        })
    };
    match texts {
        [] => Ok(ClassWeights::None),
        [word] if word == "balanced" => Ok(ClassWeights::Balanced),
        each => each.iter().map(weight).collect::<Result<_>>().map(ClassWeights::Given),
    }
}

fn derived(
    texts: &[String],
    scope: &Scope,
    analytics: &Analytics<'_>,
    options: &RunOptions<'_>,
) -> Result<Vec<Derived>> {
    if texts.len() > DERIVED_MAX {
        return Err(Code::Limit
            .error(format!("a model has at most {DERIVED_MAX} of {DERIVE}"), "leave some out"));
    }
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    let whole = Scope::of(&scope.stream);
    let query = Query::new(analytics.readings.catalogue(), &whole)?;
    let mut all: Vec<Derived> = Vec::new();
    for text in texts {
        let parts = text.split_once('=').map(|(name, expression)| (name.trim(), expression.trim()));
        let (name, expression) = parts.filter(|(name, _)| !name.is_empty()).ok_or_else(|| {
            Code::Usage.error(
                format!("{text:?} has no name"),
                format!("write {}", DERIVE.to("'power=torque*speed'")),
            )
        })?;
        let is_derived = all.iter().any(|own| name_key(&own.column.name) == name_key(name));
        if is_derived || query.column(name).is_ok() || query.is_device_column(name) {
            let cause = format!("there is a column named {name:?} already");
            return Err(Code::AlreadyExists.error(cause, format!("give {DERIVE} another name")));
        }
        let timezone = scope.timezone.as_deref();
        let derivation =
            Derivation { stream: &scope.stream, name, expression, timezone, further_columns: &[] };
        all.push(
            derivation.derive(analytics, options).map_err(|error| error.within(DERIVE.to(name)))?,
        );
    }
    Ok(all)
}

fn common_divisor(one: Duration, other: Duration) -> Duration {
    match other.as_micros() {
        0 => one,
        length => common_divisor(other, Duration::from_micros((one.as_micros() % length) as u64)),
    }
}

impl Grid {
    fn request(mut self) -> Result<Option<GridRequest>> {
        self.horizon.sort();
        self.horizon.dedup();
        if self.horizon.len() > HORIZONS_MAX {
            return Err(Code::Limit.error(
                format!("a model has at most {HORIZONS_MAX} of {HORIZON}"),
                "leave some out",
            ));
        }
        let every = self.every.or(self.horizon.iter().copied().reduce(common_divisor));
        let detail = first_given([
            (LAG, !self.lag.is_empty()),
            (ROLLING, !self.rolling.is_empty()),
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
            horizons: self.horizon,
            windows: self.rolling,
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
            let bytes = self.model.map(|path| trained.model.bytes_for(&path)).transpose()?;
            values::finish(model, || bytes.unwrap_or_default())?;
            values::finish(report, || trained.model.report(&trained.plots).into())?;
            values::finish(receipt, || trained.receipt.to_json())
        })
    }
}

impl Train {
    fn holdout(&self) -> Result<Option<Holdout>> {
        one_at_most([(TEST, self.test.is_some()), (HOLDOUT, self.holdout.is_some())])?;
        needs(self.holdout_by.map(|_| HOLDOUT_BY), HOLDOUT, self.holdout.is_some())?;
        let scored = first_given([
            (RECALL, self.recall.is_some()),
            (PRECISION, self.precision.is_some()),
            (COVERAGE, self.coverage.is_some()),
            (REPLACE_IF_BETTER, self.replace_if_better.is_some()),
        ]);
        needs(scored, format!("a {HOLDOUT} above 0"), self.holdout != Some(0.0))?;
        let share =
            self.holdout.or(scored.filter(|_| self.test.is_none()).map(|_| Holdout::SHARE_DEFAULT));
        let share = share.map(match self.holdout_by {
            None => Holdout::Usual,
            Some(HoldoutBy::Time) => Holdout::Latest,
            Some(HoldoutBy::Sample) => Holdout::Sample,
            Some(HoldoutBy::Device) => Holdout::Devices,
        });
        Ok(share.or(self.test.clone().map(Holdout::Stream)))
    }

    fn training(&self) -> Result<Training> {
        one_at_most([(RECALL, self.recall.is_some()), (PRECISION, self.precision.is_some())])?;
        Ok(Training {
            plots: self.plots || self.files.report.is_some(),
            wanted: self.recall.map(Wanted::Recall).or(self.precision.map(Wanted::Precision)),
            interval: self.coverage,
            folds: self.folds,
            ..self.fit.clone().training()?
        })
    }

    /// The model that it is to replace, if there is one yet.
    fn rival(&self) -> Result<Option<Model>> {
        let Some(path) = &self.replace_if_better else { return Ok(None) };
        one_at_most([
            (REPLACE_IF_BETTER, true),
            (OUTPUT, self.files.model.is_some()),
            (TEST, self.test.is_some()),
        ])?;
        if is_onnx(path) {
            let cause =
                format!("{REPLACE_IF_BETTER} must read the old model, and cannot read ONNX");
            return Err(Code::Usage.error(cause, "name a JSON file"));
        }
        path.exists().then(|| Model::read(path)).transpose()
    }
}

impl Request for Train {
    type Reply = Trained;
    const IS_QUERY: bool = true;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Trained> {
        let rival = self.rival()?;
        let mut request = TrainRequest {
            holdout: self.holdout()?,
            training: self.training()?,
            grid: self.grid.request()?,
            scope: self.rows.scope(self.stream, owner)?,
            target: self.target,
            features: self.features,
            exclude: self.exclude,
        };
        let write = self.files.writer()?;
        let replacement = values::draft(self.replace_if_better.as_deref())?;
        let trained = self.job.run(owner, user, |analytics, options| {
            request.scope.derived = derived(&self.derive, &request.scope, analytics, options)?;
            let mut trained = analytics.train(&request, options)?;
            trained.contest = match &rival {
                Some(old) => Some(analytics.contest(&trained, old, &request.scope, options)?),
                None => replacement.as_ref().map(|_| Contest::unopposed(&trained.model)),
            };
            Ok(trained)
        })?;
        write(&trained)?;
        models::keep(owner.session(user)?, &request.scope.stream, &trained)?;
        let wins = trained.contest.as_ref().is_some_and(|contest| contest.replaced);
        values::finish(replacement.filter(|_| wins), || trained.model.to_json())?;
        let mut warnings = Vec::new();
        add_new_warnings(
            &mut warnings,
            trained.model.horizons().flat_map(|own| own.warnings.clone()),
        );
        user.warn_all(&warnings);
        Ok(trained)
    }
}
