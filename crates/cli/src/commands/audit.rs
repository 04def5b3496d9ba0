use std::path::PathBuf;

use priviot_error::Result;
use priviot_sdk::audit::{Event, ListEvents, VerifyTrail};

use crate::{context::Context, flags::RowsOutput};

#[derive(clap::Subcommand)]
pub enum Audit {
    /// Write who did what and when, from the signed log
    Export(RowsOutput),
    /// Check every signature of the log, and that an earlier export is true to it
    Verify { export: Option<PathBuf> },
}

impl Audit {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Export(rows) => {
                let events = context.call()?.perform(ListEvents)?;
                if !rows.is_in_document(context) {
                    rows.write(|out, format, escapes| Event::write_all(&events, out, format, escapes))?;
                }
                context.print_if_json(&events)
            }
            Self::Verify { export } => context.show(VerifyTrail { export }, |trail| {
                let file = trail.exported_events.map(|count| format!(" The file holds the first {count}, unchanged."));
                let events = trail.events;
                format!("All {events} events are signed by members, in one chain that this home has followed.{}", file.unwrap_or_default())
            }),
        }
    }
}
