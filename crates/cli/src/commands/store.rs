use std::path::PathBuf;

use priviot_error::{Code, Result};
use priviot_job::Digest;
use priviot_sdk::Progress;
use priviot_server::command::DATABASE_VARIABLE;
use serde::Serialize;

use crate::{context::Context, terminal};

#[derive(clap::Subcommand)]
pub enum Store {
    /// Copy a SQLite store into PostgreSQL and verify it; run it again to resume
    Copy {
        /// A stopped server's data folder, or a store's file
        source: PathBuf,
        /// A postgres:// URL [default: PRIVIOT_DATABASE]
        #[arg(value_name = "URL")]
        database: Option<String>,
    },
}

/// The environment keeps a password off the command line, which other users can read.
pub fn database_url(given: Option<String>) -> Result<String> {
    given.or_else(|| std::env::var(DATABASE_VARIABLE).ok()).ok_or_else(|| {
        let hint = format!("give its postgres:// URL, or set {DATABASE_VARIABLE}");
        Code::Usage.error("no database is named", hint)
    })
}

#[derive(Serialize)]
struct Copied {
    rows: u64,
    rows_found: u64,
    bytes: u64,
    digest: Digest,
}

impl Store {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self::Copy { source, database } = self;
        if source.to_string_lossy().contains("://") {
            let hint =
                "name the SQLite store first; `priviot backup --database` copies the other way";
            return Err(Code::Usage.error("the source is a URL", hint));
        }
        let url = database_url(database)?;
        let name = priviot_store::Store::name_of(&url)?;
        let copied = terminal::with_progress(|show| {
            priviot_server::copy_to_database(&source, &url, &|done, total| {
                show(Progress { stage: "copying rows", done, total });
            })
        })?;
        let priviot_store::Copied { rows, rows_found, bytes, digest } = copied;
        context.print(&Copied { rows, rows_found, bytes, digest }, |_| {
            let resumed = match rows_found {
                0 => String::new(),
                _ => format!(" An earlier run had copied {rows_found} of them."),
            };
            format!("Copied and verified {rows} rows, of {bytes} bytes, into {name}.{resumed}\nServe them with `priviot serve --database`.")
        })
    }
}
