use std::path::{Path, PathBuf};

use priviot_error::{Code, Result};
use priviot_files::Draft;
use priviot_learn::Minimum;
use priviot_model::short;
use priviot_owner::{Contributing, Engine, Formula, Pooled};
use priviot_pool::{AnalystKey, FILE_BYTES_MAX, Study, Sum};
use priviot_table::parse_unit;
use serde_json::json;

use super::{stats::with_unit, train};
use crate::{
    context::Context,
    flags::{ScopeFlags, in_file},
    output,
};

#[derive(clap::Subcommand)]
pub enum He {
    /// As the analyst: make a study for the owners, and the key that opens its total
    New(New),
    /// As an owner: encrypt a stream's sums for a study, and send them to the server
    Contribute(Contribute),
    /// Show what a study asks for, and how many owners have contributed
    Status {
        /// The file that `he new` wrote
        #[arg(long, value_name = "FILE")]
        study: PathBuf,
    },
    /// In place of a server: add contributions that are files, with no key
    Add {
        #[arg(required = true, value_name = "FILE")]
        contributions: Vec<PathBuf>,
        /// Write the total here
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// As the analyst: close the study, and show the pooled statistics and linear model
    Result(Conclude),
}

#[derive(clap::Args)]
pub struct New {
    /// The numbers and bools to pool, as the owners' streams name them
    #[arg(long, value_name = "A,B", required = true, value_delimiter = ',')]
    fields: Vec<String>,
    /// The unit into which every owner converts a field; may be repeated
    #[arg(long, value_name = "FIELD=UNIT", value_parser = parse_unit)]
    unit: Vec<(String, String)>,
    /// No total is given out before this many owners have contributed
    #[arg(long, value_name = "N", default_value_t = 3)]
    min_owners: u32,
    /// Write the study here. It is for the owners, and not for the server
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Write the analyst's secret key here
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
}

#[derive(clap::Args)]
pub struct Contribute {
    /// The file that the analyst gave you
    #[arg(long, value_name = "FILE")]
    study: PathBuf,
    /// Write the contribution here, and send nothing. Never give it to the analyst
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The unit that all owners agreed on for a field, where the study names none; may be repeated
    #[arg(long, value_name = "FIELD=UNIT", value_parser = parse_unit)]
    unit: Vec<(String, String)>,
    /// Contribute no sum that rests on fewer of your rows
    #[arg(long, value_name = "N", default_value_t = Minimum::ROWS_DEFAULT)]
    min_rows: u64,
    #[command(flatten)]
    scope: ScopeFlags,
}

#[derive(clap::Args)]
pub struct Conclude {
    /// The key that `he new` wrote
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Open this file of `he add`, and ask no server
    #[arg(long, value_name = "FILE")]
    total: Option<PathBuf>,
    /// Also fit a linear model of this field
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    /// Only these fields [default: all but the target]
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "target")]
    features: Vec<String>,
    /// Write the model here: ONNX if the name ends in .onnx, else JSON
    #[arg(short, long, value_name = "FILE", requires = "target")]
    output: Option<PathBuf>,
}

fn load<T>(path: &Path, parse: fn(&[u8]) -> Result<T>) -> Result<T> {
    parse(&priviot_files::read(path, FILE_BYTES_MAX)?).map_err(in_file(path))
}

impl He {
    pub fn run(self, context: &Context) -> Result<()> {
        if context.engine().is_some_and(|engine| engine != Engine::Local) {
            output::note(
                "note: `priviot he` uses no enclave; readings are decrypted on this machine",
            );
        }
        match self {
            Self::New(command) => command.run(context),
            Self::Contribute(command) => command.run(context),
            Self::Status { study } => status(context, &load(&study, Study::from_json)?),
            Self::Add { contributions, output } => add(context, &contributions, &output),
            Self::Result(command) => command.run(context),
        }
    }
}

impl New {
    fn run(self, context: &Context) -> Result<()> {
        let key = AnalystKey::generate(
            self.fields.iter().map(|field| field.trim().into()).collect(),
            self.min_owners,
        )?
        .with_units(self.unit)?;
        let study = key.study()?;
        let study_file = Draft::output(&self.output)?.with(&study.to_json())?;
        priviot_files::create_private(&self.key, &key.to_json())?;
        study_file.create().inspect_err(|_| {
            // Nobody has this key's study, and the file would block the next try.
            let _ = std::fs::remove_file(&self.key);
        })?;
        let id = study.terms().id();
        context.print(&json!({"study": id, "fields": study.fields(), "min_owners": self.min_owners}), |_| {
            let study = self.output.display();
            let key = self.key.display();
            format!("Made study {id}.\nGive {study} to the owners, but not to the server. Keep {key} to yourself.")
        })
    }
}

impl Contribute {
    fn run(self, context: &Context) -> Result<()> {
        let study = load(&self.study, Study::from_json)?;
        let request = Contributing {
            study: &study,
            scope: self.scope.scope(context.timezone()?)?,
            units: self.unit,
            rows_min: self.min_rows,
            file: output::draft(&self.output)?,
        };
        let mut owner = context.owner()?;
        let made = output::with_progress(|progress| owner.contribute(request, progress))?;
        let outcome = match made.status {
            None => "written; give it to whoever adds, and never to the analyst".into(),
            Some(status) => format!(
                "sent; the server has {}, and needs {}",
                status.contributions,
                study.terms().owners_min
            ),
        };
        context.print(&made, |made| {
            output::facts([
                ("study", made.study.clone()),
                ("fields", fields(&study)),
                (
                    "rows",
                    format!(
                        "{} used, {} skipped for a missing value",
                        made.rows.used, made.rows.missing
                    ),
                ),
                ("frames", made.frames.to_string()),
                ("contribution", format!("{}, {outcome}", made.contribution)),
            ])
        })?;
        output::warn_all(&made.warnings);
        Ok(())
    }
}

fn fields(study: &Study) -> String {
    let named = study.fields().iter().map(|name| with_unit(name, study.units().get(name)));
    Vec::from_iter(named).join(", ")
}

fn status(context: &Context, study: &Study) -> Result<()> {
    let status = context.owner()?.study_status(study)?;
    let terms = study.terms();
    let report = json!({
        "study": terms.id(), "fields": study.fields(), "units": study.units(), "min_owners": terms.owners_min,
        "contributions": status.contributions, "closed": status.closed,
    });
    context.print(&report, |_| {
        output::facts([
            ("study", terms.id().to_string()),
            ("fields", fields(study)),
            (
                "contributions",
                format!("{}, of at least {}", status.contributions, terms.owners_min),
            ),
            ("state", if status.closed { "closed" } else { "open" }.into()),
        ])
    })
}

fn add(context: &Context, paths: &[PathBuf], output: &Path) -> Result<()> {
    let (first, rest) = paths
        .split_first()
        .ok_or_else(|| Code::Usage.error("there is nothing to add", "name files"))?;
    let add = |total: Sum, path: &PathBuf| {
        total.plus(&load(path, Sum::from_bytes)?).map_err(in_file(path))
    };
    let total = rest.iter().try_fold(load(first, Sum::from_bytes)?, add)?;
    total.require_enough()?;
    priviot_files::create_private(output, &total.to_bytes())?;
    let count = total.contributions().len();
    context.print(&json!({"study": total.terms().id(), "contributions": count, "file": output.display().to_string()}), |_| {
        format!(
            "Added {count} contributions into {}. Give the analyst no other total of this study.",
            output.display()
        )
    })
}

impl Conclude {
    fn run(self, context: &Context) -> Result<()> {
        // Closing is final, so whatever can be wrong is tried first.
        let key = load(&self.key, AnalystKey::from_json)?;
        let formula = self
            .target
            .map(|target| Formula::new(&key.study()?, &target, &self.features))
            .transpose()?;
        let file = output::draft(&self.output)?;
        let home = context.home()?;
        let total = match &self.total {
            Some(path) => load(path, Sum::from_bytes)?,
            None => match home.opened_total(&key.study()?)? {
                Some(total) => total,
                None => context.owner()?.close_study(&key)?,
            },
        };
        let pooled = Pooled::open(&home, &key, &total, formula.as_ref())?;
        if let (Some(file), Some(path), Some(model)) = (file, &self.output, &pooled.model) {
            file.with(&model.bytes_for(path))?.replace()?;
        }
        context.print(&pooled, text)?;
        output::warn_all(pooled.model.as_ref().map_or(&pooled.warnings, |model| &model.warnings));
        Ok(())
    }
}

fn text(pooled: &Pooled) -> String {
    const LISTED_MAX: usize = 20;
    let rows = pooled.fields.iter().map(|(name, field)| {
        [
            with_unit(name, field.unit.as_ref()),
            short(field.mean),
            short(field.deviation),
            short(field.sum),
        ]
    });
    let mut parts = vec![
        format!("{} rows of {} owners", pooled.rows.used, pooled.contributions.len()),
        output::table(
            [["field", "mean", "deviation", "sum"].map(String::from)].into_iter().chain(rows),
            1,
        ),
    ];
    parts.push(
        pooled
            .model
            .as_ref()
            .map_or_else(|| output::facts([("frames", pooled.frames.to_string())]), train::text),
    );
    let listed =
        pooled.contributions.iter().take(LISTED_MAX).map(|id| ("contribution", id.clone()));
    let more =
        (pooled.contributions.len() > LISTED_MAX).then(|| ("", "--json lists the rest".into()));
    parts.push(output::facts(
        [("study", pooled.study.clone())].into_iter().chain(listed).chain(more),
    ));
    parts.join("\n\n")
}
