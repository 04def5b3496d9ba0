use std::{path::PathBuf, time::Duration};

use priviot_error::Result;
use priviot_files::Draft;
use priviot_learn::{CalendarFeature, ModelKind, Solver, Training};
use priviot_model::Model;
use priviot_owner::{Engine, GridRequest, Holdout, Owner, Progress, TrainRequest, Trained};

use crate::{
    context::Context,
    flags::{self, JobFlags, ScopeFlags},
    output::{self, draft},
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
    #[arg(long, value_name = "STREAM", conflicts_with = "holdout")]
    test: Option<String>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    grid: GridFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Forecasts", group = clap::ArgGroup::new("grid").multiple(true))]
struct GridFlags {
    /// Align readings on periods of this length; names are then [STREAM/][DEVICE.|LABEL=VALUE.]FIELD
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, group = "grid")]
    every: Option<Duration>,
    /// Predict the target this far ahead; it is also the default of --every
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, group = "grid")]
    horizon: Option<Duration>,
    /// Add each feature, or one, as it was this long before, such as 1h,2h or north.temperature=1d
    #[arg(long, value_name = "[NAME=]TIMES", requires = "grid")]
    lag: Vec<String>,
    /// mean, last, min, max or sum; for all numbers, or for one as in rain=sum [default: mean]
    #[arg(long, value_name = "[NAME=]HOW", requires = "grid")]
    aggregate: Vec<String>,
    /// Count a reading for the nearest time of the grid, as clocks that jitter need
    #[arg(long, requires = "grid")]
    nearest: bool,
    /// Carry a feature's last value at most this far into a gap [default: not at all]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, requires = "grid")]
    fill: Option<Duration>,
    /// Add the target's hour of day, its weekday or both, in --timezone
    #[arg(long, value_name = "PARTS", value_delimiter = ',', value_parser = ["hour", "weekday"], requires = "grid")]
    calendar: Vec<String>,
    /// Add all fields of this other stream; may be repeated
    #[arg(long, value_name = "STREAM", requires = "grid")]
    join: Vec<String>,
}

impl GridFlags {
    fn request(&self) -> Option<GridRequest> {
        let parts = [("hour", CalendarFeature::Hour), ("weekday", CalendarFeature::Weekday)];
        Some(GridRequest {
            every: self.every.or(self.horizon)?,
            horizon: self.horizon.unwrap_or_default(),
            fill: self.fill.unwrap_or_default(),
            nearest: self.nearest,
            lags: self.lag.clone(),
            aggregates: self.aggregate.clone(),
            calendar: parts
                .into_iter()
                .filter(|(name, _)| self.calendar.iter().any(|part| part == name))
                .map(|(_, part)| part)
                .collect(),
            joined: self.join.clone(),
        })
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
    #[arg(long, requires = "holdout")]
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
    pub job: JobFlags,
}

#[derive(clap::Args)]
pub struct FitFlags {
    /// [default: logistic for a target with two values, else linear]
    #[arg(long)]
    model: Option<ModelName>,
    /// A ridge penalty on the standardised coefficients
    #[arg(long, value_name = "X", default_value_t = 0.0, allow_negative_numbers = true)]
    l2: f64,
    /// QR or Newton's method, or mini-batch gradient descent
    #[arg(long, default_value = "exact", value_parser = ["exact", "sgd"])]
    solver: String,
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

impl FitFlags {
    pub fn training(&self) -> Training {
        Training {
            model: self.model.map(|name| {
                [ModelKind::Linear, ModelKind::Logistic, ModelKind::Mlp][name as usize]
            }),
            solver: if self.solver == "sgd" { Solver::Sgd } else { Solver::Exact },
            l2: self.l2,
            seed: self.seed,
            epochs: self.epochs,
            units: self.units,
            are_rows_independent: self.independent,
            ..Training::default()
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModelName {
    Linear,
    Logistic,
    Mlp,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum HoldoutBy {
    Time,
    Sample,
    Device,
}

impl ModelFlags {
    pub fn request(&self, target: String) -> TrainRequest {
        let holdout = self.holdout.map(match self.holdout_by {
            None => Holdout::Usual,
            Some(HoldoutBy::Time) => Holdout::Latest,
            Some(HoldoutBy::Sample) => Holdout::Sample,
            Some(HoldoutBy::Device) => Holdout::Devices,
        });
        TrainRequest {
            target,
            features: self.features.clone(),
            exclude: self.exclude.clone(),
            holdout,
            training: Training { plots: self.report.is_some(), ..self.fit.training() },
            ..TrainRequest::default()
        }
    }

    /// Starts the files that were asked for, so that a wrong path fails before the work is done.
    pub fn writer(&self) -> Result<impl FnOnce(&Trained) -> Result<()>> {
        let model = draft(&self.output)?;
        let report = draft(&self.report)?;
        let receipt = draft(&self.job.receipt)?;
        let path = self.output.clone().unwrap_or_default();
        Ok(move |trained: &Trained| {
            let write = |file: Option<Draft>, bytes: &dyn Fn() -> Vec<u8>| {
                file.map_or(Ok(()), |file| file.with(&bytes())?.replace())
            };
            write(model, &|| trained.model.bytes_for(&path))?;
            write(report, &|| trained.model.report(&trained.plots).into())?;
            write(receipt, &|| trained.receipt.to_json())
        })
    }
}

impl Train {
    pub fn request(&self, home_zone: Option<String>) -> Result<TrainRequest> {
        let mut request = self.model.request(self.target.clone());
        request.scope = self.scope.scope(home_zone)?;
        request.grid = self.grid.request();
        request.holdout = request.holdout.or(self.test.clone().map(Holdout::Stream));
        Ok(request)
    }

    /// Also writes the files that were asked for.
    pub fn perform(
        &self,
        owner: &mut Owner,
        request: &TrainRequest,
        engine: Engine,
        progress: &dyn Fn(Progress),
    ) -> Result<Model> {
        let write = self.model.writer()?;
        let trained = owner.train(request, &self.model.job.options(engine, progress))?;
        write(&trained).map(|()| trained.model)
    }

    pub fn run(self, context: &Context) -> Result<()> {
        let request = self.request(context.timezone()?)?;
        let engine = context.engine().unwrap_or_default();
        let mut owner = self.share.owner(context, &request.scope.stream)?;
        let model =
            output::with_progress(|progress| self.perform(&mut owner, &request, engine, progress))?;
        context.print(&model, text)?;
        output::warn_all(&model.warnings);
        Ok(())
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
