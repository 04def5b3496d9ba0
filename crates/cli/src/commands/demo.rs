use std::path::PathBuf;

use priviot_demo::Shown;
use priviot_error::Result;
use priviot_sdk::{Engine, exports::StoredFrame};

use super::train::{self, ModelFlags};
use crate::{
    context::{Context, simulator},
    terminal::Terminal,
};

#[derive(clap::Args)]
#[command(
    after_help = "The demo runs under --engine insecure-simulator unless told otherwise, so that it can show an attestation. The dashboard runs locally unless told otherwise."
)]
pub struct Demo {
    /// Seal this file's rows [default: a simulated greenhouse]
    #[arg(requires = "goal")]
    file: Option<PathBuf>,
    /// The column to predict
    #[arg(long, value_name = "COL", group = "goal")]
    target: Option<String>,
    /// Open the dashboard on it instead, with the greenhouse still sending
    #[arg(long, group = "goal")]
    ui: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    options: priviot_table::Options,
}

impl Demo {
    pub fn run(self, context: &Context) -> Result<()> {
        let demo =
            priviot_demo::Demo { file: self.file, reading: self.options, simulator: simulator()? };
        let terminal = Terminal::default();
        if self.ui {
            let (stage, mut owner) = demo.stage(&terminal)?;
            drop(terminal);
            owner.engine = context.engine();
            return super::ui::show(context, owner, 0, stage.folder.path());
        }
        let engine = context.engine().unwrap_or(Engine::InsecureSimulator);
        let shown =
            demo.run(self.model.request(self.target.unwrap_or_default()), engine, &terminal)?;
        terminal.end_progress();
        let story = story(&shown)?;
        context
            .print(&shown.trained, |trained| format!("{story}\n4. {}", train::text(&trained.model)))
    }
}

fn story(shown: &Shown) -> Result<String> {
    let mut lines = vec![
        format!("1. Sealed {}.", shown.source),
        format!("2. All that the server at https://{} holds is like this:", shown.server),
    ];
    for StoredFrame { header, body, .. } in &shown.frames {
        let position = header.position;
        let start = hex::encode(&body[..body.len().min(16)]);
        lines.push(format!(
            "   sender {} epoch {} index {}: {start}... ({} bytes)",
            header.sender,
            position.epoch.get(),
            position.index,
            body.len()
        ));
    }
    let receipt = &shown.trained.receipt;
    lines.push(match receipt.verify(&Default::default(), receipt.attested_at)? {
        None => "3. Fetched the ciphertext and opened it here. No key left this process.".into(),
        Some(verified) => format!(
            "3. Attested the worker, then released this job's frame keys to it:\n   SGX-format quote under the TEST root, measurement {}..., TCB {}\n   It answers our nonce, names job {}, and signs the receipt.",
            hex::encode(&verified.measurement()[..8]),
            verified.tcb_status(),
            receipt.job.id,
        ),
    });
    Ok(lines.join("\n"))
}
