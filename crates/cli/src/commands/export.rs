use priviot_error::{Error, Result};
use priviot_owner::Engine;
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
}

impl Export {
    pub fn run(self, context: &Context) -> Result<()> {
        let scope = self.scope.scope()?;
        let mut owner = self.share.owner(context, &scope.stream)?;
        if context.engine().is_some_and(|engine| engine != Engine::Local) {
            output::note(
                "note: an export is always decrypted on this machine, so no key goes to an enclave",
            );
        }
        let mut export = |out: &mut dyn std::io::Write, format| {
            output::with_progress(|progress| {
                owner.export(&scope, out, (format, !self.rows.no_escape), progress)
            })
        };
        if context.json && self.rows.output.is_none() {
            let mut lines = Vec::new();
            let exported = export(&mut lines, Format::Jsonl)?;
            let rows: Result<Vec<serde_json::Value>, _> =
                serde_json::Deserializer::from_slice(&lines).into_iter().collect();
            let mut document = serde_json::json!(exported);
            document["readings"] = rows.map_err(|error| Error::output(error.into()))?.into();
            output::warn_all(&exported.warnings);
            return context.print(&document, |_| String::new());
        }
        let exported =
            output::write_to(self.rows.output.as_deref(), |out| export(out, self.rows.format()))?;
        output::warn_all(&exported.warnings);
        match self.rows.output.filter(|path| path.as_os_str() != "-") {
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
