use std::{io::Write, path::PathBuf};

use priviot_error::Result;
use priviot_sdk::{
    Engine, Style,
    exports::{self, ExportNew, Exported},
};
use priviot_table::Format;

use crate::{
    call::Call,
    context::Context,
    flags::{RowsOutput, ScopeFlags},
    output::{self, WithReadings},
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
    pub fn run(self, context: &Context) -> Result<()> {
        let mut call = self.share.call(context, &self.scope.stream)?;
        if context.engine().is_some_and(|engine| engine != Engine::Local) {
            output::note(
                "note: an export is always decrypted on this machine, so no key goes to an enclave",
            );
        }
        let style = match self.rows.is_in_document(context) {
            true => Style::plain(Format::Jsonl),
            false => self.rows.style(),
        };
        if self.follow || self.cursor.is_some() {
            return self.only_new(call, style);
        }
        let export = |out: &mut dyn Write| {
            let stream = self.scope.stream.clone();
            call.perform(exports::Export { stream, rows: self.scope.rows(), out, style })
        };
        if self.rows.is_in_document(context) {
            return context.print_if_json(&WithReadings::gather(export)?);
        }
        let exported = output::write_to(self.rows.file(), export)?;
        let Some(path) = self.rows.file() else { return Ok(()) };
        context.print(&exported, |Exported { rows, frames, .. }| {
            format!("Wrote {rows} rows to {}.\nFrames: {frames}", path.display())
        })
    }

    fn only_new(self, mut call: Call<'_>, style: Style) -> Result<()> {
        call.terminal.warns_at_once = true;
        let request = ExportNew {
            rows: self.scope.rows(),
            stream: self.scope.stream,
            cursor: self.cursor,
            file: self.rows.file().map(PathBuf::from),
            style,
            follow: self.follow,
        };
        match self.rows.file() {
            Some(path) => {
                call.show(request, |new| format!("Added {} rows to {}.", new.rows, path.display()))
            }
            None => call.perform(request).map(drop),
        }
    }
}
