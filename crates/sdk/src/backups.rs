//! Copying a store, putting it back, and making its catalogue current again.

use std::{collections::BTreeSet, path::PathBuf};

use jiff::Timestamp;
use priviot_catalogue::{Members, Session, remembered_catalogue};
use priviot_error::{Code, Result, setting::DATA};
use priviot_home::{EMBEDDED_STORE, Home, Place};
use priviot_job::Identity;
use priviot_readings::Readings;
use priviot_store::{Backup, Store};
use serde::Serialize;

use crate::{Owner, Request, User, erasure, stores};

pub use priviot_readings::Losses;

pub enum WhichStore {
    OfTheHome,
    /// A server's data folder.
    Folder(PathBuf),
    /// A server's PostgreSQL, by its URL.
    Database(String),
}

fn embedded_store(home: &Home) -> Result<PathBuf> {
    match home.settings()?.place {
        Place::Embedded(path) => Ok(home.folder().join(path)),
        Place::Server(_) => Err(Code::Usage
            .error("this home's store is on a server", format!("run this there, with {DATA} DIR"))),
    }
}

/// Copies a store while it is in use.
pub struct BackUp {
    pub store: WhichStore,
    /// A new one.
    pub file: PathBuf,
}

#[derive(Serialize)]
pub struct BackedUp {
    pub file: String,
}

impl Request for BackUp {
    type Reply = BackedUp;

    fn perform(self, owner: &mut Owner, _: &dyn User) -> Result<BackedUp> {
        let file = &self.file;
        match self.store {
            WhichStore::OfTheHome => Store::back_up_file(&embedded_store(&owner.home()?)?, file)?,
            WhichStore::Folder(folder) => Store::back_up_file(&folder.join(EMBEDDED_STORE), file)?,
            WhichStore::Database(url) => {
                Store::name_of(&url)?;
                Store::open_at(&url)?.back_up(file)?
            }
        }
        Ok(BackedUp { file: file.display().to_string() })
    }
}

/// A home's own store is republished at once.
pub struct Restore {
    pub store: WhichStore,
    pub file: PathBuf,
    /// A new file for what the store holds now. It lies beside the store, unless set.
    pub keep: Option<PathBuf>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Restored {
    Home(Republished),
    /// An admin of each owner has yet to republish.
    Server {
        store: String,
        replaced: Option<PathBuf>,
        /// Tokens and studies are as the backup had them.
        #[serde(skip)]
        has_old_tokens: bool,
    },
}

impl Request for Restore {
    type Reply = Restored;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Restored> {
        let backup = Backup::open(&self.file)?;
        let path = match &self.store {
            WhichStore::OfTheHome => embedded_store(&owner.home()?)?,
            WhichStore::Folder(folder) => folder.join(EMBEDDED_STORE),
            // PostgreSQL has no folder, so its copy goes into the working one.
            WhichStore::Database(_) => PathBuf::new(),
        };
        let store = match &self.store {
            WhichStore::Database(url) => Store::name_of(url)?,
            _ => path.display().to_string(),
        };
        let now = Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
        let keep = self
            .keep
            .unwrap_or_else(|| path.with_file_name(format!("store.replaced-{now}.sqlite")));
        user.confirm(&format!(
            "This replaces all that {store} holds, and keeps that in {}.",
            keep.display()
        ))?;
        let restored = match self.store {
            WhichStore::Database(url) => Store::connect(&url)?.restore(&backup, &keep)?,
            WhichStore::Folder(folder) => {
                priviot_files::create_folder(&folder)?;
                Store::restore_file(&path, &backup, &keep)?
            }
            WhichStore::OfTheHome => {
                let identity = owner.identity(user)?;
                owner.session = None;
                check_can_republish(&owner.home()?, &identity, &backup)?;
                let replaced = Store::restore_file(&path, &backup, &keep)?.replaced;
                let republished = republish(owner, identity, |_| Ok(()))?;
                return Ok(Restored::Home(Republished { replaced, ..republished }));
            }
        };
        Ok(Restored::Server {
            store,
            replaced: restored.replaced,
            has_old_tokens: restored.has_old_tokens,
        })
    }
}

fn check_can_republish(home: &Home, identity: &Identity, backup: &Backup) -> Result<()> {
    let refuse = |cause| Err(Code::BadInput.error(cause, "nothing was changed; check the file"));
    let backed_up = backup.catalogue(home.settings()?.catalogue.unwrap_or_default())?;
    if backed_up.is_empty() {
        return refuse("the backup is another owner's");
    }
    let log = stores::open_log(home)?;
    let catalogue = remembered_catalogue(home, identity, &*log)?;
    let role = &catalogue.member(identity.public())?.role;
    if !role.is_admin() {
        return Err(role.refusal());
    }
    let last_shared = backed_up.len().min(catalogue.length as usize) - 1;
    let logged = log.entries(last_shared as u64)?;
    if logged.first().is_none_or(|entry| entry.digest() != backed_up[last_shared]) {
        return refuse("the backup's catalogue has entries that this home's does not");
    }
    Ok(())
}

/// After a server's restore, sends it this home's newer catalogue.
pub struct Republish;

#[derive(Serialize)]
pub struct Republished {
    #[serde(flatten)]
    pub losses: Losses,
    /// The file with what the store held before.
    pub replaced: Option<PathBuf>,
    /// The ids of the tokens that a removed admin may have had.
    #[serde(skip)]
    pub revoked_tokens: Vec<String>,
}

impl Request for Republish {
    type Reply = Republished;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Republished> {
        republish(owner, owner.identity(user)?, |losses| {
            let lost = describe(losses);
            user.confirm(&format!("{lost}\nGo on only if you know that the store was restored."))
        })
    }
}

fn republish(
    owner: &mut Owner,
    identity: Identity,
    confirm: impl FnOnce(&Losses) -> Result<()>,
) -> Result<Republished> {
    let home = owner.home()?;
    let place = home.settings()?.place;
    let mut session =
        Session::remembered(stores::connect(home, place, identity, &owner.simulator)?)?;
    let mut readings = Readings::of(&mut session);
    let losses = readings.losses()?;
    confirm(&losses)?;
    readings.republish(&losses)?;
    let revoked_tokens = Members::of(&mut session).revoke_tokens_of_former_admins()?;
    owner.session = Some(session);
    Ok(Republished { losses, replaced: None, revoked_tokens })
}

pub fn describe(losses: &Losses) -> String {
    let join = |names: &BTreeSet<String>| Vec::from_iter(names.iter().cloned()).join(", ");
    let mut lines = vec![format!("The store lacked {} entries of the catalogue.", losses.entries)];
    lines
        .extend(losses.imports.chunks(1).map(|plan| format!("Lost: {}.", erasure::describe(plan))));
    if !losses.files.is_empty() {
        lines.push(format!("Import these again: {}", join(&losses.files)));
    }
    if !losses.devices.is_empty() {
        lines.push(format!("Lost: the latest frames of {}.", join(&losses.devices)));
    }
    lines.push("Live frames that came after the backup are lost too, and show as gaps.".into());
    lines.join("\n")
}
