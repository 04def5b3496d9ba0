use std::{
    io::{IsTerminal, stdout},
    path::Path,
    process::{Command, Stdio},
};

use priviot_dashboard::Dashboard;
use priviot_error::Result;
use priviot_sdk::Owner;
use serde::Serialize;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Ui {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

#[derive(Serialize)]
struct Served<'a> {
    url: &'a str,
}

impl Ui {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut call = context.call()?;
        call.session()?;
        show(context, call.owner, self.port, context.home()?.folder())
    }
}

/// Serves until it is interrupted. On a terminal it opens a browser.
pub fn show(context: &Context, owner: Owner, port: u16, folder: &Path) -> Result<()> {
    let dashboard = Dashboard::start(owner, port)?;
    // Through a private file, since other users could read the token among a browser's arguments.
    let url = &dashboard.url;
    let page = folder.join("dashboard.html");
    let served = dashboard.wait_for_signal(|| {
        context.print(&Served { url }, |_| format!("The dashboard is at {url}\nWhoever has that address can read your readings. Ctrl-C stops it."))?;
        if stdout().is_terminal() {
            priviot_files::replace_private(&page, format!(r#"<meta http-equiv="refresh" content="0;url={url}">"#).as_bytes())?;
            let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
            // With no browser, the printed address serves.
            let _ = Command::new(opener).arg(&page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        }
        Ok(())
    });
    let _ = std::fs::remove_file(page);
    served
}
