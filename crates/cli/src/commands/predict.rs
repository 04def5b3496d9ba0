use std::path::PathBuf;

use priviot_error::Result;
use priviot_model::{Model, Predictor};
use priviot_table::Value;
use serde_json::json;

use crate::{context::Context, flags::RowsOutput, output};

const MODEL_BYTES_MAX: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Predict {
    /// A JSON model from `priviot train -o`
    model: PathBuf,
    /// A file with the model's fields, in any form that `import` reads
    file: PathBuf,
    #[command(flatten)]
    rows: RowsOutput,
    #[command(flatten)]
    options: priviot_table::Options,
}

impl Predict {
    pub fn run(self, context: &Context) -> Result<()> {
        let model = Model::from_json(&priviot_files::read(&self.model, MODEL_BYTES_MAX)?)?;
        let predictor = Predictor::open(&model, &self.file, self.options)?;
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
            predictions.push(match prediction.value {
                Value::Integer(whole) => json!(whole),
                Value::Number(number) => json!(number),
                Value::Bool(truth) => json!(truth),
                Value::Text(level) => json!(level),
                Value::Missing | Value::Time(_) => json!(null),
            });
            probabilities.push(prediction.probability);
            Ok(())
        })?;
        let probabilities = model.classes.is_some().then_some(probabilities);
        let document = json!({"target": model.target, "predictions": predictions, "probabilities": probabilities, "warnings": warnings});
        context.print(&document, |_| String::new())
    }
}
