use std::path::{Path, PathBuf};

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
        match self.store.url()? {
            Some(url) => {
                Store::name_of(&url).and_then(|_| Store::open_at(&url))?.back_up(&self.file)?
            }
            None => Store::back_up_file(&self.store.path(context)?, &self.file)?,
        }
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
    /// A new file for what the store holds now [default: store.replaced-TIME.sqlite beside the store]
    #[arg(long, value_name = "FILE")]
    keep: Option<PathBuf>,
    #[command(flatten)]
    store: Which,
    #[command(flatten)]
    confirm: Confirm,
}

impl Restore {
    pub fn run(self, context: &Context) -> Result<()> {
        let backup = priviot_store::Backup::open(&self.file)?;
        let url = self.store.url()?;
        // PostgreSQL has no folder, so its copy goes into the working one.
        let path = if url.is_some() { PathBuf::new() } else { self.store.path(context)? };
        let name = url.as_deref().map_or_else(|| Ok(path.display().to_string()), Store::name_of)?;
        let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
        let keep = self
            .keep
            .unwrap_or_else(|| path.with_file_name(format!("store.replaced-{now}.sqlite")));
        self.confirm.ask(&format!(
            "This replaces all that {name} holds, and keeps that in {}.",
            keep.display()
        ))?;
        let restored = match (&url, &self.store.data) {
            (Some(url), _) => Store::connect(url)?.restore(&backup, &keep)?,
            (None, Some(folder)) => {
                priviot_files::create_folder(folder)?;
                Store::restore_file(&path, &backup, &keep)?
            }
            (None, None) => {
                return context.unlock(|home, access| {
                    let restored = home.restore(&backup, &keep, access)?;
                    let owner = Owner::open_remembered(home, access);
                    republish(context, owner?, restored.replaced, |_| Ok(()))
                });
            }
        };
        if restored.has_old_tokens {
            output::warn(
                "tokens and studies are as the backup had them: let nobody else reach the server until each owner has republished",
            );
        }
        let kept = kept(restored.replaced.as_deref());
        context.print(&json!({"store": name, "replaced": restored.replaced}), |_| {
            format!("Restored. An admin of each owner now runs `priviot republish`; until then their homes refuse the older catalogue.{kept}")
        })
    }
}

fn kept(replaced: Option<&Path>) -> String {
    replaced.map_or_else(String::new, |path| {
        format!(
            "\nWhat the store held is in {}. `priviot recover --store` reads it in a new home.",
            path.display()
        )
    })
}

#[derive(clap::Args)]
pub struct Republish {
    #[command(flatten)]
    confirm: Confirm,
}

impl Republish {
    pub fn run(self, context: &Context) -> Result<()> {
        republish(context, context.unlock(Owner::open_remembered)?, None, |losses| {
            self.confirm.ask(&format!(
                "{}\nGo on only if you know that the store was restored.",
                describe(losses)
            ))
        })
    }
}

fn republish(
    context: &Context,
    mut owner: Owner,
    replaced: Option<PathBuf>,
    confirm: impl FnOnce(&Losses) -> Result<()>,
) -> Result<()> {
    let losses = owner.losses()?;
    confirm(&losses)?;
    let revoked = owner.republish(&losses)?;
    if !revoked.is_empty() {
        output::warn(&format!(
            "these tokens are revoked, since a removed admin may have them: {}",
            revoked.join(", ")
        ));
    }
    let mut result = json!(losses);
    result["replaced"] = json!(replaced);
    context.print(&result, |_| {
        format!(
            "{}\nThe catalogue is current again, and its tombstones are applied.{}",
            describe(&losses),
            kept(replaced.as_deref())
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
