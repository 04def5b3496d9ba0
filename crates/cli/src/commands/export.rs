use std::path::PathBuf;

use priviot_error::Result;
use priviot_owner::{Engine, Owner, Scope, Tail};
use priviot_table::Format;

use crate::{
    context::Context,
    flags::{RowsOutput, ScopeFlags},
    output,
};

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    share: super::share::ShareKey,
    #[command(flatten)]
    rows: RowsOutput,
    /// Keep running, and write readings as they arrive, late ones too
    #[arg(long, short, conflicts_with = "key")]
    follow: bool,
    /// Write only what is new since this file was last saved, and save it
    #[arg(long, value_name = "FILE", conflicts_with = "key")]
    cursor: Option<PathBuf>,
}

impl Export {
    fn tail(
        context: &Context,
        mut owner: Owner,
        scope: Scope,
        (rows, cursor, follow): (RowsOutput, Option<PathBuf>, bool),
    ) -> Result<()> {
        let format =
            if context.json && rows.file().is_none() { Format::Jsonl } else { rows.format() };
        let file = rows.file();
        let mut tail = Tail::new(&mut owner, scope, cursor, file, (format, !rows.no_escape))?;
        if follow {
            return Err(tail.follow(&mut owner, &mut output::warn_all));
        }
        let (written, warnings) = tail.advance(&mut owner, false)?;
        output::warn_all(&warnings);
        file.map_or(Ok(()), |path| {
            context.print(&serde_json::json!({"rows": written, "warnings": warnings}), |_| {
                format!("Added {written} rows to {}.", path.display())
            })
        })
    }

    pub fn run(self, context: &Context) -> Result<()> {
        let scope = self.scope.scope(context.timezone()?)?;
        let mut owner = self.share.owner(context, &scope.stream)?;
        if context.engine().is_some_and(|engine| engine != Engine::Local) {
            output::note(
                "note: an export is always decrypted on this machine, so no key goes to an enclave",
            );
        }
        if self.follow || self.cursor.is_some() {
            return Self::tail(context, owner, scope, (self.rows, self.cursor, self.follow));
        }
        let mut export = |out: &mut dyn std::io::Write, format| {
            output::with_progress(|progress| {
                owner.export(&scope, out, (format, !self.rows.no_escape), progress)
            })
        };
        if context.json && self.rows.file().is_none() {
            let (exported, rows) = output::json_rows(|out| export(out, Format::Jsonl))?;
            let mut document = serde_json::json!(exported);
            document["readings"] = rows;
            output::warn_all(&exported.warnings);
            return context.print(&document, |_| String::new());
        }
        let exported = output::write_to(self.rows.file(), |out| export(out, self.rows.format()))?;
        output::warn_all(&exported.warnings);
        match self.rows.file() {
            Some(path) => context.print(&exported, |exported| {
                format!(
                    "Wrote {} rows to {}.\nFrames: {}",
                    exported.rows,
                    path.display(),
                    exported.frames
                )
            }),
            None => Ok(()),
        }
    }
}
