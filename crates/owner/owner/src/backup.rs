//! After a store is put back from a backup, an admin's home makes it current again.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use priviot_api::{Span, Spans};
use priviot_error::{Code, Result};
use priviot_frame::Epoch;
use priviot_store::{Backup, Restored, Store};
use serde::Serialize;

use crate::{
    Access, Home, Owner, Place,
    catalogue::{Cause, Change, Origin, Role},
    erase::Erasure,
    release::total,
    sync::{self, Replica},
};

/// What the store lacks of what this home knows.
#[derive(Debug, Serialize)]
pub struct Losses {
    /// Entries of the catalogue, which the home sends again.
    pub entries: u64,
    /// Imported frames, which get a tombstone so that the stream can be queried again.
    pub imports: Vec<Erasure>,
    pub files: BTreeSet<String>,
    /// Live devices whose latest frames this home has read, and the store no longer has.
    pub devices: BTreeSet<String>,
}

impl Home {
    pub fn embedded_store(&self) -> Result<PathBuf> {
        match self.settings()?.place {
            Place::Embedded(path) => Ok(self.folder().join(path)),
            Place::Server(_) => Err(Code::Usage
                .error("this home's store is on a server", "run this there, with --data DIR")),
        }
    }

    /// Puts a backup back into the embedded store, once it is clear that republishing can follow.
    pub fn restore(&self, backup: &Backup, keep: &Path, access: Access<'_>) -> Result<Restored> {
        let settings = self.settings()?;
        let identity = settings.identity(access.passphrase)?;
        let backed_up = backup.catalogue(settings.catalogue.unwrap_or_default())?;
        let refuse =
            |cause| Err(Code::BadInput.error(cause, "nothing was changed; check the file"));
        if backed_up.is_empty() {
            return refuse("the backup is another owner's");
        }
        let catalogue = Replica::remembered(self, &identity)?.catalogue;
        let role = &catalogue.member(identity.public())?.role;
        if !role.is_admin() {
            return Err(role.refusal());
        }
        let last_shared = backed_up.len().min(catalogue.length as usize) - 1;
        let logged = self.log()?.entries(last_shared as u64)?;
        if logged.first().is_none_or(|entry| entry.digest() != backed_up[last_shared]) {
            return refuse("the backup's catalogue has entries that this home's does not");
        }
        Store::restore_file(&self.embedded_store()?, backup, keep)
    }
}

impl Owner {
    /// Opens the home on what it remembers, whatever the store shows.
    pub fn open_remembered(home: Home, access: Access<'_>) -> Result<Self> {
        let settings = home.settings()?;
        let identity = settings.identity(access.passphrase)?;
        let cloud = crate::setup::connect(&home, &settings.place, &identity, access)?;
        let replica = Replica::remembered(&home, &identity)?;
        let mut owner = Self { home, place: settings.place, identity, cloud, replica };
        owner.require_admin()?;
        // Another admin may have republished already.
        let length = owner.catalogue().length;
        let head = owner.catalogue().head;
        if let Ok(later) = sync::fetch(&*owner.cloud, length, Some(head)) {
            owner.replica.accept(later, &owner.identity)?;
            owner.replica.remember(&owner.home, &owner.identity, &*owner.cloud)?;
        }
        Ok(owner)
    }

    /// How many of this home's entries the store has. It must have no others.
    fn stored_length(&self) -> Result<u64> {
        let stored = sync::fetch(&*self.cloud, 0, None)?;
        let last = stored.len().checked_sub(1).map(|last| (last as u64, stored[last].digest()));
        let logged = self.home.log()?.entries(last.map_or(0, |last| last.0))?;
        if last.is_some_and(|last| logged.first().is_none_or(|entry| entry.digest() != last.1)) {
            return Err(Code::Rollback.error(
                "the store's catalogue has entries that this home's does not, so the two have forked",
                "restore the backup once more, and republish before any other home writes",
            ));
        }
        Ok(stored.len() as u64)
    }

    pub fn losses(&self) -> Result<Losses> {
        let catalogue = self.catalogue();
        let checkpoints = self.checkpoints();
        let mut losses = Losses {
            entries: catalogue.length - self.stored_length()?,
            imports: Vec::new(),
            files: BTreeSet::new(),
            devices: BTreeSet::new(),
        };
        for (index, stream) in catalogue.standing_streams() {
            let senders: Vec<_> =
                stream.visible_senders().filter(|sender| !sender.is_erased()).collect();
            let start = |sender: &crate::catalogue::Sender| {
                checkpoints.last(sender.id).unwrap_or(sender.first)
            };
            let spans = senders
                .iter()
                .map(|sender| Span { sender: sender.id, first: start(sender), last: Epoch::LAST })
                .collect();
            let mut lost = BTreeSet::new();
            for (sender, epochs) in
                senders.iter().zip(self.cloud.inventory(Spans { spans })?.epochs)
            {
                match sender.origin {
                    Origin::Import(import, Some(sealed))
                        if total(&epochs) < sealed.commitment.frames =>
                    {
                        losses.files.insert(stream.imports[import].file.clone());
                        lost.insert(import);
                    }
                    _ if epochs.is_empty() && checkpoints.last(sender.id).is_some() => {
                        losses.devices.extend([sender.device.clone()])
                    }
                    _ => {}
                }
            }
            if !lost.is_empty() {
                let is_lost =
                    |origin| matches!(origin, Origin::Import(import, _) if lost.contains(&import));
                losses.imports.push(
                    self.plan(index, Cause::LostInRestore, None, |sender| is_lost(sender.origin))?,
                );
            }
        }
        Ok(losses)
    }

    /// Sends the missing entries and every key, and applies the tombstones again.
    /// Returns the ids of the tokens that it revokes because a removed admin may have issued them.
    pub fn republish(&mut self, losses: &Losses) -> Result<Vec<String>> {
        self.mark_untidy()?;
        let from = self.stored_length()?;
        self.home
            .log()?
            .entries(from)?
            .into_iter()
            .try_for_each(|entry| self.cloud.append_entry(entry).map(drop))?;
        self.commit_and_tidy(|draft| {
            draft.changes.push(Change::Republished { from });
            draft.store_keys_again()
        })?;
        self.home.forget_checkpoints()?;
        losses.imports.iter().try_for_each(|plan| self.erase(plan))?;
        let members = &self.catalogue().members;
        if members.iter().any(|member| member.removed && member.role == Role::Admin) {
            return self.revoke_unrecorded_tokens();
        }
        Ok(Vec::new())
    }
}
