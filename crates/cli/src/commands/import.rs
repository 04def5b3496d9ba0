use std::path::PathBuf;

use priviot_error::{Code, Result, Warning};
use priviot_owner::{FileReport, ImportRequest, OnConflict};
use serde_json::json;

use crate::{
    context::Context,
    flags::{Confirm, SuiteFlags},
    output,
};

#[derive(clap::Subcommand)]
enum Past {
    /// List the imports
    List {
        /// Only of this stream
        #[arg(long)]
        stream: Option<String>,
    },
    /// Erase an import's frames and keys
    Undo {
        /// As `import list` shows it
        id: String,
        #[command(flatten)]
        confirm: Confirm,
    },
}

impl Past {
    fn run(self, context: &Context) -> Result<()> {
        let owner = context.owner()?;
        match self {
            Self::List { stream } => context.print(&owner.imports(stream.as_deref())?, |imports| {
                let rows = imports.iter().map(|import| {
                    [
                        import.id.clone(),
                        import.stream.clone(),
                        import.file.clone(),
                        import.rows.to_string(),
                        import.imported_at.map_or("not finished".into(), |time| time.to_string()),
                    ]
                });
                output::listing(["id", "stream", "file", "rows", "imported"], rows, "No imports.")
            }),
            Self::Undo { id, confirm } => {
                let plan = owner.plan_import_undo(&id)?;
                super::erase::erase(context, owner, &confirm, vec![plan])
            }
        }
    }
}

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true, disable_help_subcommand = true)]
pub struct Import {
    #[command(subcommand)]
    past: Option<Past>,
    /// CSV, TSV, whitespace tables, xlsx, Parquet, JSON Lines or SenML, gzipped or not; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The stream to add to, which is created if it is new
    #[arg(long, value_name = "NAME", required_unless_present = "dry_run")]
    stream: Option<String>,
    /// The device of a file with no device column [default: the file's name]
    #[arg(long, value_name = "NAME", conflicts_with = "device_column")]
    device: Option<String>,
    #[command(flatten)]
    suite: SuiteFlags,
    /// More rows to a frame take less room [default: 1]
    #[arg(long, value_name = "N")]
    rows_per_frame: Option<usize>,
    /// Import every row, even if the stream has it already
    #[arg(long)]
    again: bool,
    /// What to do with a row for whose device and time the stream has other values
    #[arg(long, value_name = "CHOICE", conflicts_with = "again")]
    on_conflict: Option<Choice>,
    /// Use none of the flags with which the stream's last file was read
    #[arg(long)]
    fresh: bool,
    /// Show what is detected, and store nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    options: priviot_table::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Keep the stream's values
    Keep,
    /// Erase the stream's row, and add the file's
    Replace,
    /// They are different readings
    Both,
}

impl Import {
    pub fn request(mut self, home_zone: Option<String>) -> Result<ImportRequest> {
        self.options.usual_timezone = home_zone;
        Ok(ImportRequest {
            stream: self.stream.unwrap_or_default(),
            files: self.files,
            options: self.options,
            device: self.device,
            suite: self.suite.suite()?,
            rows_per_frame: self.rows_per_frame,
            again: self.again,
            on_conflict: self.on_conflict.map(|choice| match choice {
                Choice::Keep => OnConflict::Keep,
                Choice::Replace => OnConflict::Replace,
                Choice::Both => OnConflict::Both,
            }),
            fresh: self.fresh,
            dry_run: self.dry_run,
        })
    }

    pub fn run(self, context: &Context) -> Result<()> {
        if let Some(past) = self.past {
            return past.run(context);
        }
        let dry_run = self.dry_run;
        let request = self.request(context.timezone()?)?;
        let has_no_home = || {
            context
                .home()
                .and_then(|home| home.is_locked())
                .is_err_and(|error| error.code == Code::NotFound)
        };
        let reports = if dry_run && (request.stream.is_empty() || has_no_home()) {
            request.inspect()?
        } else {
            let mut owner = context.owner()?;
            output::with_progress(|progress| owner.import(&request, progress))?
        };
        for report in &reports {
            report.warnings.iter().for_each(|Warning { code, message }| {
                output::warn(&format!("{}: {message} [{code}]", report.file))
            });
        }
        let total = |count: fn(&FileReport) -> u64| reports.iter().map(count).sum::<u64>();
        let rows = total(|file| file.rows);
        let skipped = total(|file| file.skipped_rows);
        let frames = total(|file| file.frames);
        let stream = Some(&request.stream).filter(|stream| !stream.is_empty());
        let repeated = total(|file| file.repeated_rows);
        let summary = json!({"stream": stream, "rows": rows, "repeated_rows": repeated, "skipped_rows": skipped, "frames": frames, "dry_run": dry_run, "files": reports});
        context.print(&summary, |_| {
            let describe = |file: &FileReport| {
                format!(
                    "{}: {} rows\n{}\n{}\n\n",
                    file.file,
                    file.rows,
                    file.detected.to_string().trim_end(),
                    super::stream::fields(&file.schema)
                )
            };
            let skipped =
                if skipped > 0 { format!(" Skipped {skipped} bad rows.") } else { String::new() };
            let repeated = if repeated > 0 {
                format!(" It had {repeated} more already.")
            } else {
                String::new()
            };
            let ending = if dry_run {
                "Nothing was stored.".into()
            } else {
                format!("Sealed {rows} rows into {frames} frames of stream {}.", request.stream)
            };
            format!(
                "{}{ending}{repeated}{skipped}",
                reports.iter().map(describe).collect::<String>()
            )
        })
    }
}

#[derive(clap::Args)]
pub struct Ingest {
    /// - is standard input
    file: PathBuf,
    /// Send with this ingest token's invite, from a machine with no home
    #[arg(long, value_name = "INVITE", env = "PRIVIOT_INGEST", hide_env_values = true)]
    server: Option<String>,
}

impl Ingest {
    pub fn run(self, context: &Context) -> Result<()> {
        let ingested = match &self.server {
            Some(invite) => priviot_api::ingest_hex_lines(
                &priviot_client::Client::new(invite.parse()?),
                &self.file,
            )?,
            None => priviot_api::ingest_hex_lines(context.owner()?.cloud(), &self.file)?,
        };
        context.print(&ingested, |ingested| format!("Stored {} frames.", ingested.stored))
    }
}
