use std::path::{Path, PathBuf};

use priviot_error::{Error, Result};
use priviot_model::{Model, Predictor, json_value};
use priviot_owner::{PredictRequest, RunOptions};
use serde_json::json;

use crate::{
    context::Context,
    flags::{self, RowsOutput},
    output,
};

const MODEL_BYTES_MAX: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Predict {
    /// A JSON model from `priviot train -o`
    model: PathBuf,
    /// A file with the model's fields, in any form that `import` reads
    #[arg(required_unless_present = "stream")]
    file: Option<PathBuf>,
    /// Apply it to this stream's newest readings instead
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    stream: Option<String>,
    /// Predict from each of the newest N periods
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "file")]
    last: usize,
    /// Use only the readings before this time
    #[arg(long, value_name = "TIME", conflicts_with = "file")]
    at: Option<String>,
    /// The job's memory
    #[arg(long, value_name = "SIZE", value_parser = flags::bytes, default_value = "1GiB", conflicts_with = "file")]
    memory: u64,
    #[command(flatten)]
    rows: RowsOutput,
    #[command(flatten)]
    options: priviot_table::Options,
}

pub fn read_model(path: &Path) -> Result<Model> {
    Model::from_json(&priviot_files::read(path, MODEL_BYTES_MAX)?)
}

impl Predict {
    pub fn run(self, context: &Context) -> Result<()> {
        let model = read_model(&self.model)?;
        match self.stream.clone() {
            Some(stream) => self.on_stream(context, &model, stream),
            None => self.on_file(context, &model),
        }
    }

    fn on_stream(self, context: &Context, model: &Model, stream: String) -> Result<()> {
        let zone = model.recipe.as_ref().map(|recipe| recipe.timezone.as_str());
        let request = PredictRequest {
            stream,
            at: self.at.map(|text| flags::time(&text, zone)).transpose()?,
            last: self.last,
        };
        let (mut owner, engine) = (context.owner()?, context.engine().unwrap_or_default());
        let found = output::with_progress(|progress| {
            owner.predict(
                model,
                &request,
                &RunOptions { engine, memory_bytes: self.memory, oblivious: false, progress },
            )
        })?;
        if !context.json || self.rows.output.is_some() {
            output::write_to(self.rows.output.as_deref(), |out| {
                found.write(out, self.rows.format(), !self.rows.no_escape).map_err(Error::output)
            })?;
        }
        output::warn_all(&found.warnings);
        if context.json { context.print(&found, |_| String::new()) } else { Ok(()) }
    }

    fn on_file(self, context: &Context, model: &Model) -> Result<()> {
        let predictor = Predictor::open(model, &self.file.unwrap_or_default(), self.options)?;
        predictor.table.warnings().iter().for_each(|warning| output::warn(warning));
        if !context.json || self.rows.output.is_some() {
            let warnings = output::write_to(self.rows.output.as_deref(), |out| {
                predictor.write(out, self.rows.format(), !self.rows.no_escape)
            })?;
            output::warn_all(&warnings);
            if !context.json {
                return Ok(());
            }
        }
        let (mut predictions, mut probabilities) = (Vec::new(), Vec::new());
        let warnings = predictor.run(|_, prediction| {
            predictions.push(json_value(prediction.value));
            probabilities.push(prediction.probability);
            Ok(())
        })?;
        let probabilities = model.classes.is_some().then_some(probabilities);
        let document = json!({"target": model.target, "predictions": predictions, "probabilities": probabilities, "warnings": warnings});
        context.print(&document, |_| String::new())
    }
}
