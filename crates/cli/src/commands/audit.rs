use std::path::PathBuf;

use priviot_error::{Error, Result};
use priviot_owner::Event;
use serde_json::json;

use crate::{context::Context, flags::RowsOutput, output};

#[derive(clap::Subcommand)]
pub enum Audit {
    /// Write who did what and when, from the signed log
    Export(RowsOutput),
    /// Check every signature of the log, and that an earlier export is true to it
    Verify { export: Option<PathBuf> },
}

impl Audit {
    pub fn run(self, context: &Context) -> Result<()> {
        let events = context.owner()?.audit()?;
        match self {
            Self::Export(rows) => {
                if !context.json || rows.file().is_some() {
                    output::write_to(rows.file(), |out| {
                        Event::write_all(&events, out, rows.format(), !rows.no_escape)
                            .map_err(Error::output)
                    })?;
                }
                if context.json { context.print(&events, |_| String::new()) } else { Ok(()) }
            }
            Self::Verify { export } => {
                let exported = export
                    .map(|path| Event::check_export(&events, &priviot_files::read(&path, 1 << 30)?))
                    .transpose()?;
                context.print(&json!({"events": events.len(), "exported_events": exported}), |_| {
                    let file = exported.map(|count| format!(" The file holds the first {count}, unchanged.")).unwrap_or_default();
                    format!("All {} events are signed by members, in one chain that this home has followed.{file}", events.len())
                })
            }
        }
    }
}
