use std::path::PathBuf;

use priviot_error::Result;
use priviot_owner::{Losses, Owner};
use priviot_store::Store;
use serde_json::json;

use crate::{context::Context, flags::Confirm, output};

#[derive(clap::Args)]
struct Which {
    /// A server's data folder [default: the home's embedded store]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A server's PostgreSQL; without a URL, the one in PRIVIOT_DATABASE
    #[arg(long, value_name = "URL", conflicts_with = "data")]
    database: Option<Option<String>>,
}

impl Which {
    /// The variable alone is not enough, lest a home's restore replace a whole server's store.
    fn url(&self) -> Result<Option<String>> {
        self.database.clone().map(super::store::database_url).transpose()
    }

    fn path(&self, context: &Context) -> Result<PathBuf> {
        self.data.as_ref().map_or_else(
            || context.home()?.embedded_store(),
            |data| Ok(priviot_server::store_path(data)),
        )
    }
}

#[derive(clap::Args)]
pub struct Backup {
    /// A new file
    file: PathBuf,
    #[command(flatten)]
    store: Which,
}

impl Backup {
    pub fn run(self, context: &Context) -> Result<()> {
        let store = match self.store.url()? {
            Some(url) => Store::name_of(&url).and_then(|_| Store::open_at(&url))?,
            None => Store::open(&self.store.path(context)?)?,
        };
        store.back_up(&self.file)?;
        let path = self.file.display().to_string();
        context.print(&json!({"file": path}), |_| {
            format!("Wrote {path}. It holds only ciphertext; keep the recovery key apart from it.")
        })
    }
}

#[derive(clap::Args)]
pub struct Restore {
    /// From `priviot backup`
    file: PathBuf,
    #[command(flatten)]
    store: Which,
    #[command(flatten)]
    confirm: Confirm,
}

impl Restore {
    pub fn run(self, context: &Context) -> Result<()> {
        let url = self.store.url()?;
        let name = match &url {
            Some(url) => Store::name_of(url)?,
            None => self.store.path(context)?.display().to_string(),
        };
        self.confirm.ask(&format!(
            "This replaces all that {name} holds. Frames that came after the backup are lost."
        ))?;
        self.store.data.as_deref().map(priviot_files::create_folder).transpose()?;
        let store = match &url {
            Some(url) => Store::connect(url)?,
            None => Store::create(&self.store.path(context)?)?,
        };
        store.restore(&self.file)?;
        if self.store.data.is_none() && url.is_none() {
            return republish(context, |_| Ok(()));
        }
        context.print(&json!({"store": name}), |_| {
            "Restored. An admin of each owner now runs `priviot republish`; until then their homes refuse the older catalogue.".into()
        })
    }
}

#[derive(clap::Args)]
pub struct Republish {
    #[command(flatten)]
    confirm: Confirm,
}

impl Republish {
    pub fn run(self, context: &Context) -> Result<()> {
        republish(context, |losses| {
            self.confirm.ask(&format!(
                "{}\nGo on only if you know that the store was restored.",
                describe(losses)
            ))
        })
    }
}

fn republish(context: &Context, confirm: impl FnOnce(&Losses) -> Result<()>) -> Result<()> {
    let mut owner = context.unlock(Owner::open_remembered)?;
    let losses = owner.losses()?;
    confirm(&losses)?;
    owner.republish(&losses)?;
    output::warn("ingest tokens are as the backup had them: check `priviot token list`");
    context.print(&losses, |losses| {
        format!(
            "{}\nThe catalogue is current again, and its tombstones are applied.",
            describe(losses)
        )
    })
}

fn describe(losses: &Losses) -> String {
    let join = |names: &std::collections::BTreeSet<String>| {
        names.iter().cloned().collect::<Vec<_>>().join(", ")
    };
    let mut lines = vec![format!("The store lacked {} entries of the catalogue.", losses.entries)];
    lines.extend(
        losses.imports.iter().map(|plan| format!("Lost: {}.", super::erase::describe(plan))),
    );
    lines.extend(
        (!losses.files.is_empty()).then(|| format!("Import these again: {}", join(&losses.files))),
    );
    lines.extend(
        (!losses.devices.is_empty())
            .then(|| format!("Lost: the latest frames of {}.", join(&losses.devices))),
    );
    lines.push("Live frames that came after the backup are lost too, and show as gaps.".into());
    lines.join("\n")
}
