//! Commands as calls, for the Python package. They take the command's own flags, so that the two
//! cannot drift apart, and return what it would print.

use std::ffi::OsString;

use priviot_error::{Code, Result};
use priviot_model::Model;
use priviot_owner::{
    Engine, ImportRequest, Owner, Predictions, Progress, Scope, Statistics, joint::Joining,
};

pub use crate::commands::{job::outputs_document, train::text as model_text};
use crate::{
    commands::{import::Import, job::join::Readings, predict::Newest, stats::Stats, train::Train},
    flags::ScopeFlags,
};

pub type Words = Vec<OsString>;

/// Where a job runs, and who is told how far it is.
pub type Run<'a> = (&'a mut Owner, Engine, &'a dyn Fn(Progress));

fn parse<T: clap::Args>(words: Words) -> Result<T> {
    let parser = clap::Command::new("priviot").no_binary_name(true).disable_help_flag(true);
    let matches = T::augment_args(parser).try_get_matches_from(words);
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        // The later paragraphs are about the command line.
        let first = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        let cause = Vec::from_iter(first.lines().map(str::trim)).join(" ");
        Code::Usage.error(cause, "see the function's help")
    })
}

pub fn table_options(words: Words) -> Result<priviot_table::Options> {
    parse(words)
}

pub fn import_request(owner: &Owner, words: Words) -> Result<ImportRequest> {
    parse::<Import>(words)?.request(owner.timezone()?)
}

pub fn scope(owner: &Owner, words: Words) -> Result<Scope> {
    parse::<ScopeFlags>(words)?.scope(owner.timezone()?)
}

pub fn stats((owner, engine, progress): Run<'_>, words: Words) -> Result<Statistics> {
    let command: Stats = parse(words)?;
    let request = command.request(owner.timezone()?)?;
    command.perform(owner, &request, engine, progress)
}

pub fn train((owner, engine, progress): Run<'_>, words: Words) -> Result<Model> {
    let command: Train = parse(words)?;
    let request = command.request(owner.timezone()?)?;
    command.perform(owner, &request, engine, progress)
}

pub fn predict(
    (owner, engine, progress): Run<'_>,
    model: &Model,
    stream: &str,
    words: Words,
) -> Result<Predictions> {
    parse::<Newest>(words)?.predict(owner, model, stream, engine, progress)
}

/// With the readings that the flags of `job join` name, and nothing else.
pub fn joining(owner: &Owner, engine: Engine, words: Words) -> Result<Joining> {
    let mut joining = Joining { engine, ..Joining::default() };
    parse::<Readings>(words)?.fill(&mut joining, owner.timezone()?).map(|()| joining)
}
