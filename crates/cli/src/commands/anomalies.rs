use std::path::PathBuf;

use priviot_error::Result;
use priviot_model::Model;
use priviot_sdk::predictions::{self, Episode, FindAnomalies, Span};

use crate::{
    context::Context,
    flags::{self, ModeFlags, ScopeFlags},
    output,
};

#[derive(clap::Args)]
pub struct Anomalies {
    #[command(flatten)]
    scope: ScopeFlags,
    /// A JSON model from `priviot train -o`, whose target is judged
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// List so many episodes; --json gives all
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// The job's memory
    #[arg(long, value_name = "SIZE", value_parser = flags::bytes, default_value = "1GiB", help_heading = "Job")]
    memory: u64,
    #[command(flatten)]
    mode: ModeFlags,
}

impl Anomalies {
    pub fn run(self, context: &Context) -> Result<()> {
        let request = FindAnomalies {
            model: &Model::read(&self.model)?,
            span: Span { rows: self.scope.rows(), job: self.mode.job(self.memory) },
            stream: self.scope.stream,
        };
        context.call()?.show(request, |found| text(found, self.top))
    }
}

fn text(found: &predictions::Anomalies, top: usize) -> String {
    let row = |episode: &Episode| {
        let last_row = episode.first_row + episode.rows.saturating_sub(1);
        let [from, to] = [(episode.from, episode.first_row), (episode.to, last_row)]
            .map(|(time, row)| time.map_or(format!("row {row}"), |time| time.to_string()));
        let device = episode.device.clone().unwrap_or("-".into());
        [
            format!("{:.0}", episode.score),
            device,
            from,
            to,
            output::name_of(episode.kind),
            episode.reason.clone(),
        ]
    };
    let header = ["score", "device", "from", "to", "kind", "reason"];
    let episodes = found.episodes.iter().take(top).map(row);
    let count = format!("{} in {} rows of {}", found.episodes.len(), found.rows, found.target);
    let facts = [("episodes", count)]
        .into_iter()
        .chain(found.provenance.iter().flat_map(|own| own.facts()));
    format!(
        "{}\n\n{}",
        output::listing(header, episodes, "Nothing is out of the ordinary."),
        output::facts(facts)
    )
}
