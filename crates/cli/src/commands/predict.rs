use std::{io::Write, path::PathBuf};

use priviot_error::Result;
use priviot_model::Model;
use priviot_sdk::{
    Rows,
    predictions::{Newest, PredictFile, PredictHistory, PredictStream, Span},
};

use crate::{
    context::Context,
    flags::{self, ModeFlags, RowsOutput},
    output,
};

#[derive(clap::Args)]
pub struct Predict {
    /// A JSON model from `priviot train -o`
    model: PathBuf,
    /// A file with the model's fields, in any form that `import` reads
    #[arg(required_unless_present = "stream", conflicts_with_all = ["last", "at", "history", "from", "to", "filter", "device", "memory", "oblivious", "no_oblivious"])]
    file: Option<PathBuf>,
    /// Apply it to this stream's newest readings instead
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    stream: Option<String>,
    #[command(flatten)]
    newest: NewestFlags,
    #[command(flatten)]
    history: HistoryFlags,
    #[command(flatten)]
    rows: RowsOutput,
    #[command(flatten)]
    options: priviot_table::Options,
}

#[derive(clap::Args)]
struct NewestFlags {
    /// Predict from each of the newest N periods
    #[arg(long, value_name = "N", default_value_t = 1)]
    last: usize,
    /// Use only the readings before this time
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// The job's memory
    #[arg(long, value_name = "SIZE", value_parser = flags::bytes, default_value = "1GiB")]
    memory: u64,
    #[command(flatten)]
    mode: ModeFlags,
}

#[derive(clap::Args)]
#[group(multiple = true, conflicts_with_all = ["last", "at"])]
struct HistoryFlags {
    /// Apply it to all of the stream, beside the real values. The next four imply this
    #[arg(long, help_heading = "History")]
    history: bool,
    /// Only rows from this time on, or from this long ago
    #[arg(long, value_name = "TIME", help_heading = "History")]
    from: Option<String>,
    /// Only rows before this time
    #[arg(long, value_name = "TIME", help_heading = "History")]
    to: Option<String>,
    /// Only rows where this holds
    #[arg(long = "where", value_name = "CONDITION", help_heading = "History")]
    filter: Vec<String>,
    /// Only this device; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "History")]
    device: Vec<String>,
}

impl HistoryFlags {
    /// None unless one of them is given.
    fn rows(self, timezone: Option<String>) -> Option<Rows> {
        let rows = Rows {
            from: self.from,
            to: self.to,
            filters: self.filter,
            devices: self.device,
            ..Rows::default()
        };
        (self.history || rows != Rows::default()).then_some(Rows { timezone, ..rows })
    }
}

impl Predict {
    pub fn run(mut self, context: &Context) -> Result<()> {
        let model = Model::read(&self.model)?;
        match self.stream.take() {
            Some(stream) => self.on_stream(context, &model, stream),
            None => self.on_file(context, &model),
        }
    }

    fn on_stream(self, context: &Context, model: &Model, stream: String) -> Result<()> {
        let NewestFlags { last, at, memory, mode } = self.newest;
        let job = mode.job(memory);
        let mut call = context.call()?;
        let timezone = self.options.timezone;
        let found = match self.history.rows(timezone.clone()) {
            Some(rows) => {
                call.perform(PredictHistory { model, stream, span: Span { rows, job } })?
            }
            None => call.perform(PredictStream {
                model,
                stream,
                newest: Newest { last: Some(last), at, timezone, job },
            })?,
        };
        if !self.rows.is_in_document(context) {
            self.rows.write(|out, format, escapes| found.write(out, format, escapes))?;
        }
        context.print_if_json(&found)
    }

    fn on_file(self, context: &Context, model: &Model) -> Result<()> {
        let mut call = context.call()?;
        let predict = |out: Option<&mut dyn Write>| {
            call.perform(PredictFile {
                model,
                file: self.file.unwrap_or_default(),
                reading: self.options,
                out: out.map(|out| out as _),
                style: self.rows.style(),
                lists: context.json,
            })
        };
        let found = match self.rows.is_in_document(context) {
            true => predict(None)?,
            false => output::write_to(self.rows.file(), |out| predict(Some(out)))?,
        };
        context.print_if_json(&found)
    }
}
