use std::{path::PathBuf, time::Duration};

use priviot_error::Result;
use priviot_model::Model;
use priviot_sdk::training::{
    self, CalendarFeature, Fit, Grid, HoldoutBy, ModelFiles, ModelKind, Solver,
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
    /// Predict the target this far ahead; it is also the default of --every
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    horizon: Option<Duration>,
    /// Add each feature, or one, as it was this long before, such as 1h,2h or north.temperature=1d
    #[arg(long, value_name = "[NAME=]TIMES")]
    lag: Vec<String>,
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
        let GridFlags { every, horizon, lag, aggregate, nearest, fill, calendar, join } = flags;
        Self { every, horizon, lag, aggregate, nearest, fill, calendar, join }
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
    /// [default: logistic for a target with two values, else linear]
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
}

impl From<FitFlags> for Fit {
    fn from(FitFlags { model, l2, solver, seed, epochs, units, independent }: FitFlags) -> Self {
        Self { model, solver, l2, seed, epochs, units, independent }
    }
}

impl ModelFlags {
    /// Of no stream yet.
    pub fn request(self, target: String) -> training::Train {
        training::Train {
            target,
            features: self.features,
            exclude: self.exclude,
            fit: self.fit.into(),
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
            grid: self.grid.into(),
            ..self.model.request(self.target)
        };
        call.show(request, |trained| text(&trained.model))
    }
}

pub fn text(model: &Model) -> String {
    let facts = model
        .facts()
        .into_iter()
        .chain(model.provenance.receipt.clone().map(|path| ("receipt", path)));
    let parts = [
        model.title(),
        output::table(model.estimates_table(), 1),
        output::table(model.metrics_table(), 1),
        output::facts(facts),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
