use std::path::{Path, PathBuf};

use priviot_error::Result;
use priviot_sdk::backups::{self, BackUp, Republished, Restored, WhichStore};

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
    fn store(self) -> Result<WhichStore> {
        match (self.database, self.data) {
            (Some(url), _) => super::store::database_url(url).map(WhichStore::Database),
            (None, Some(folder)) => Ok(WhichStore::Folder(folder)),
            (None, None) => Ok(WhichStore::OfTheHome),
        }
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
        context.show(BackUp { store: self.store.store()?, file: self.file }, |backup| {
            format!(
                "Wrote {}. It holds only ciphertext; keep the recovery key apart from it.",
                backup.file
            )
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
        let request =
            backups::Restore { store: self.store.store()?, file: self.file, keep: self.keep };
        let restored = context.confirmed(&self.confirm)?.perform(request)?;
        let replaced = match &restored {
            Restored::Home(republished) => return show(context, republished),
            Restored::Server { replaced, has_old_tokens: false, .. } => replaced,
            Restored::Server { replaced, has_old_tokens: true, .. } => {
                output::warn(
                    "tokens and studies are as the backup had them: let nobody else reach the server until each owner has republished",
                );
                replaced
            }
        };
        context.print(&restored, |_| {
            format!("Restored. An admin of each owner now runs `priviot republish`; until then their homes refuse the older catalogue.{}", kept(replaced.as_deref()))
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
        show(context, &context.confirmed(&self.confirm)?.perform(backups::Republish)?)
    }
}

fn show(context: &Context, republished: &Republished) -> Result<()> {
    let Republished { losses, replaced, revoked_tokens } = republished;
    if !revoked_tokens.is_empty() {
        let tokens = revoked_tokens.join(", ");
        output::warn(&format!(
            "these tokens are revoked, since a removed admin may have them: {tokens}"
        ));
    }
    context.print(republished, |_| {
        format!(
            "{}\nThe catalogue is current again, and its tombstones are applied.{}",
            backups::describe(losses),
            kept(replaced.as_deref())
        )
    })
}
