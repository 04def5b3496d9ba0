use std::{path::PathBuf, time::Duration};

use priviot_error::Result;
use priviot_model::{Model, short};
use priviot_sdk::training::{
    self, CalendarFeature, Contest, Fit, Grid, HoldoutBy, ModelFiles, ModelKind, Solver,
};

use crate::{
    context::Context,
    flags::{self, JobFlags, ScopeFlags},
    output,
};

#[derive(clap::Args)]
pub struct Train {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    share: super::share::ShareKey,
    /// The field to predict
    #[arg(long, value_name = "COL")]
    target: String,
    /// Score the model on all of this other stream
    #[arg(long, value_name = "STREAM")]
    test: Option<String>,
    /// Cross-validate in so many folds, each scored by a model of the rows before it
    #[arg(long, value_name = "N")]
    folds: Option<u32>,
    /// Write the model here, unless the one that is here predicts the held-out rows as well
    #[arg(long, value_name = "MODEL")]
    replace_if_better: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    grid: GridFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Forecasts")]
struct GridFlags {
    /// Align readings on periods of this length; names are then [STREAM/][DEVICE.|LABEL=VALUE.]FIELD
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    every: Option<Duration>,
    /// Predict the target this far ahead, such as 1h or 1h,6h,1d; it also gives the default of --every
    #[arg(long, value_name = "DURATIONS", value_delimiter = ',', value_parser = flags::duration)]
    horizon: Vec<Duration>,
    /// Add each feature, or one, as it was this long before, such as 1h,2h or north.temperature=1d
    #[arg(long, value_name = "[NAME=]TIMES")]
    lag: Vec<String>,
    /// Add each number's mean, min, max or diff over a window, or one's, such as mean:6h or rain=max:1d
    #[arg(long, value_name = "[NAME=]HOW:TIME")]
    rolling: Vec<String>,
    /// mean, last, min, max or sum; for all numbers, or for one as in rain=sum [default: mean]
    #[arg(long, value_name = "[NAME=]HOW")]
    aggregate: Vec<String>,
    /// Count a reading for the nearest time of the grid, as clocks that jitter need
    #[arg(long)]
    nearest: bool,
    /// Carry a feature's last value at most this far into a gap [default: not at all]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    fill: Option<Duration>,
    /// Add the target's hour of day, its weekday or both, in --timezone
    #[arg(long, value_name = "PARTS", value_delimiter = ',', value_parser = flags::choice::<CalendarFeature>(["hour", "weekday"]))]
    calendar: Vec<CalendarFeature>,
    /// Add all fields of this other stream; may be repeated
    #[arg(long, value_name = "STREAM")]
    join: Vec<String>,
}

impl From<GridFlags> for Grid {
    fn from(flags: GridFlags) -> Self {
        let GridFlags { every, horizon, lag, rolling, aggregate, nearest, fill, calendar, join } =
            flags;
        Self { every, horizon, lag, rolling, aggregate, nearest, fill, calendar, join }
    }
}

#[derive(clap::Args)]
pub struct ModelFlags {
    /// Only these fields [default: every number, bool and category]
    #[arg(long, value_name = "A,B")]
    features: Vec<String>,
    /// All but these fields
    #[arg(long, value_name = "A,B")]
    exclude: Vec<String>,
    /// Add a column in the expressions of `query`, such as 'power=torque*speed'; may be repeated
    #[arg(long, value_name = "NAME=EXPRESSION")]
    derive: Vec<String>,
    /// Choose a classifier's threshold to find this share of the positive held-out rows
    #[arg(long, value_name = "SHARE")]
    recall: Option<f64>,
    /// Or so that this share of the held-out rows that it calls positive are
    #[arg(long, value_name = "SHARE")]
    precision: Option<f64>,
    /// Give each prediction an interval that holds this share of real values [default: 0.9 for a forecast]
    #[arg(long, value_name = "SHARE")]
    coverage: Option<f64>,
    /// Keep this share of the rows from training, and score the model on them [default: 0.2 for a forecast]
    #[arg(long, value_name = "SHARE")]
    holdout: Option<f64>,
    /// Which rows are held out [default: the latest if rows have a time, else a sample]
    #[arg(long, value_parser = flags::choice::<HoldoutBy>(["time", "sample", "device"]))]
    holdout_by: Option<HoldoutBy>,
    #[command(flatten)]
    fit: FitFlags,
    /// Write the model here: ONNX if the name ends in .onnx, else JSON
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write a page with plots here
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    job: JobFlags,
}

#[derive(clap::Args)]
pub struct FitFlags {
    /// [default: logistic for a category or a target with two values, else linear]
    #[arg(long, value_parser = flags::choice::<ModelKind>(ModelKind::ALL.iter().map(|kind| kind.about().name)))]
    model: Option<ModelKind>,
    /// A ridge penalty on the standardised coefficients
    #[arg(long, value_name = "X", default_value_t = 0.0, allow_negative_numbers = true)]
    l2: f64,
    /// QR or Newton's method, or mini-batch gradient descent
    #[arg(long, default_value = "exact", value_parser = flags::choice::<Solver>(["exact", "sgd"]))]
    solver: Solver,
    /// Decides samples, shuffles and a perceptron's first weights
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Scans of the rows, for sgd and mlp [default: by the number of rows]
    #[arg(long, value_name = "N")]
    epochs: Option<u32>,
    /// Hidden units of an mlp [default: 100]
    #[arg(long, value_name = "N")]
    units: Option<u32>,
    /// The rows are independent and their order means nothing, so give the classical standard errors
    #[arg(long)]
    independent: bool,
    /// Take each value of a target that is a number as a class
    #[arg(long)]
    classify: bool,
    /// `balanced`, or how much the rows of one class count; may be repeated
    #[arg(long, value_name = "CLASS=WEIGHT", allow_hyphen_values = true)]
    class_weight: Vec<String>,
    /// Grow so many trees [default: as many as help on a validation part]
    #[arg(long, value_name = "N")]
    trees: Option<u32>,
    /// The most leaves of a tree [default: 31]
    #[arg(long, value_name = "N")]
    leaves: Option<u32>,
    /// The share of each tree's step that is taken [default: 0.1]
    #[arg(long, value_name = "X")]
    learning_rate: Option<f64>,
}

impl From<FitFlags> for Fit {
    fn from(flags: FitFlags) -> Self {
        let FitFlags { model, l2, solver, seed, epochs, units, independent, .. } = flags;
        let FitFlags { classify, class_weight, trees, leaves, learning_rate, .. } = flags;
        Self {
            model,
            solver,
            l2,
            seed,
            epochs,
            units,
            independent,
            classify,
            class_weight,
            trees,
            leaves,
            learning_rate,
        }
    }
}

impl ModelFlags {
    /// Of no stream yet.
    pub fn request(self, target: String) -> training::Train {
        training::Train {
            target,
            features: self.features,
            exclude: self.exclude,
            derive: self.derive,
            fit: self.fit.into(),
            recall: self.recall,
            precision: self.precision,
            coverage: self.coverage,
            holdout: self.holdout,
            holdout_by: self.holdout_by,
            job: self.job.settings(),
            files: ModelFiles {
                model: self.output,
                report: self.report,
                receipt: self.job.receipt,
            },
            ..training::Train::default()
        }
    }
}

impl Train {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut call = self.share.call(context, &self.scope.stream)?;
        let request = training::Train {
            rows: self.scope.rows(),
            stream: self.scope.stream,
            test: self.test,
            folds: self.folds,
            replace_if_better: self.replace_if_better,
            grid: self.grid.into(),
            ..self.model.request(self.target)
        };
        call.show(request, |trained| {
            let parts =
                [text(&trained.model)].into_iter().chain(trained.contest.as_ref().map(verdict));
            Vec::from_iter(parts).join("\n\n")
        })
    }
}

fn verdict(Contest { replaced, metric, rows, old, new }: &Contest) -> String {
    let Some((old, new)) = old.zip(*new) else {
        return "Wrote the new model, since no old one predicts these rows.".into();
    };
    let outcome = if *replaced { "Replaced the old model" } else { "Kept the old model" };
    format!(
        "{outcome}: on {rows} held-out rows its {metric} is {}, and the new one's is {}.",
        short(old),
        short(new)
    )
}

pub fn text(model: &Model) -> String {
    Vec::from_iter(model.horizons().map(text_of_horizon)).join("\n\n")
}

fn text_of_horizon(model: &Model) -> String {
    let facts = model
        .facts()
        .into_iter()
        .chain(model.provenance.receipt.clone().map(|path| ("receipt", path)));
    let parts = [
        model.title(),
        output::table(model.estimates_table(), 1),
        output::table(model.metrics_table(), 1),
        output::table(model.confusion_table(), 1),
        output::facts(facts),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
