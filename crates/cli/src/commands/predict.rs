use std::path::PathBuf;

use priviot_error::{Error, Result, Warning};
use priviot_model::{Model, Prediction, Predictor, json_value};
use priviot_owner::{Engine, Owner, PredictRequest, Predictions, Progress, RunOptions};
use serde::Serialize;

use crate::{
    context::Context,
    flags::{self, RowsOutput},
    output,
};

#[derive(clap::Args)]
pub struct Predict {
    /// A JSON model from `priviot train -o`
    model: PathBuf,
    /// A file with the model's fields, in any form that `import` reads
    #[arg(required_unless_present = "stream", conflicts_with_all = ["last", "at", "memory"])]
    file: Option<PathBuf>,
    /// Apply it to this stream's newest readings instead
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    stream: Option<String>,
    #[command(flatten)]
    newest: Newest,
    #[command(flatten)]
    rows: RowsOutput,
    #[command(flatten)]
    options: priviot_table::Options,
}

#[derive(clap::Args)]
pub struct Newest {
    /// Predict from each of the newest N periods
    #[arg(long, value_name = "N", default_value_t = 1)]
    last: usize,
    /// Use only the readings before this time
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// The job's memory
    #[arg(long, value_name = "SIZE", value_parser = flags::bytes, default_value = "1GiB")]
    memory: u64,
}

impl Predict {
    pub fn run(self, context: &Context) -> Result<()> {
        let model = Model::read(&self.model)?;
        match &self.stream {
            Some(stream) => self.on_stream(context, &model, stream),
            None => self.on_file(context, &model),
        }
    }

    fn on_stream(&self, context: &Context, model: &Model, stream: &str) -> Result<()> {
        let mut owner = context.owner()?;
        let engine = context.engine().unwrap_or_default();
        let found = output::with_progress(|progress| {
            self.newest.predict(&mut owner, model, stream, engine, progress)
        })?;
        if !context.json || self.rows.file().is_some() {
            output::write_to(self.rows.file(), |out| {
                found.write(out, self.rows.format(), !self.rows.no_escape).map_err(Error::output)
            })?;
        }
        output::warn_all(&found.warnings);
        if context.json { context.print(&found, |_| String::new()) } else { Ok(()) }
    }

    fn on_file(mut self, context: &Context, model: &Model) -> Result<()> {
        #[derive(Serialize)]
        struct Predicted {
            prediction: serde_json::Value,
            probability: Option<f64>,
        }
        #[derive(Serialize)]
        struct Document<'a> {
            target: &'a str,
            predictions: Vec<Predicted>,
            warnings: Vec<Warning>,
        }
        self.options.usual_timezone = context.timezone()?;
        let predictor = Predictor::open(model, &self.file.unwrap_or_default(), self.options)?;
        if !context.json || self.rows.file().is_some() {
            let warnings = output::write_to(self.rows.file(), |out| {
                predictor.write(out, self.rows.format(), !self.rows.no_escape)
            })?;
            if !context.json {
                output::warn_all(&warnings);
                return Ok(());
            }
        }
        let mut predictions = Vec::new();
        let warnings = predictor.run(|_, Prediction { value, probability }| {
            predictions.push(Predicted { prediction: json_value(value), probability });
            Ok(())
        })?;
        output::warn_all(&warnings);
        context.print(&Document { target: &model.target, predictions, warnings }, |_| String::new())
    }
}

impl Newest {
    pub fn predict(
        &self,
        owner: &mut Owner,
        model: &Model,
        stream: &str,
        engine: Engine,
        progress: &dyn Fn(Progress),
    ) -> Result<Predictions> {
        let zone = model.recipe.as_ref().map(|recipe| recipe.timezone.clone());
        let at = flags::time(&self.at, zone.or(owner.timezone()?).as_deref())?;
        let options =
            RunOptions { engine, memory_bytes: self.memory, progress, ..RunOptions::default() };
        owner.predict(
            model,
            &PredictRequest { stream: stream.into(), at, last: self.last },
            &options,
        )
    }
}
