//! Making, opening and recovering a home.

use std::path::PathBuf;

use priviot_api::{Cloud, Invite, NewOwner, Token};
use priviot_client::Client;
use priviot_error::{
    Code, Result,
    setting::{SERVER, STORE},
};
use priviot_host::{Account, Host, WorkerCommand};
use priviot_job::Identity;
use priviot_store::{Backup, Store};

use crate::{
    Home, Owner, Place, RecoveryKey,
    catalogue::{Catalogue, Member, Role},
    home::{EMBEDDED_STORE, Settings},
    sync::{self, Replica},
};

/// What opening a home takes beside its folder.
#[derive(Clone, Copy, Default)]
pub struct Access<'a> {
    pub passphrase: Option<&'a str>,
    /// What an embedded store starts for the simulator.
    pub simulator: Option<&'a WorkerCommand>,
}

/// Derived, so that the recovery key alone gets back into the store.
pub(crate) fn token(identity: &Identity) -> Token {
    Token(*identity.derive("priviot 1 store token"))
}

pub(crate) fn connect(
    home: &Home,
    place: &Place,
    identity: &Identity,
    access: Access<'_>,
) -> Result<Box<dyn Cloud>> {
    Ok(match place {
        Place::Server(address) => {
            Box::new(Client::new(Invite { address: address.clone(), token: token(identity) }))
        }
        Place::Embedded(path) => {
            let store = Store::open(&home.folder().join(path))?;
            let caller = store.authenticate(token(identity).hash())?;
            let settings = priviot_host::Settings::unlimited(access.simulator.cloned());
            Box::new(Account { host: Host::new(store, settings), caller })
        }
    })
}

/// An admin named after the user of this machine, and unlike any other member.
fn admin(identity: &Identity, catalogue: &Catalogue) -> Member {
    let user =
        std::env::var("USER").ok().filter(|user| !user.trim().is_empty()).unwrap_or("owner".into());
    let is_taken = catalogue.members.iter().any(|member| member.name == user);
    let name = if is_taken {
        format!("{user}-{}", &identity.public().fingerprint().to_string()[..4])
    } else {
        user
    };
    Member {
        name,
        role: Role::Admin,
        keys: identity.public().clone(),
        token: token(identity).hash(),
        removed: false,
    }
}

/// The place's file, if that is a backup or read-only, and is not the home's own store.
fn foreign_backup(home: &Home, place: &Place) -> Option<PathBuf> {
    let Place::Embedded(path) = place else { return None };
    let file = home.folder().join(path).canonicalize().ok()?;
    let is_own = home.folder().join(EMBEDDED_STORE).canonicalize().is_ok_and(|own| own == file);
    let is_read_only = file.metadata().ok()?.permissions().readonly();
    (!is_own && (is_read_only || Backup::is_one(&file))).then_some(file)
}

impl Owner {
    /// A new owner, on the invite's server or with a store in the home.
    pub fn init(
        home: Home,
        invite: Option<&Invite>,
        access: Access<'_>,
    ) -> Result<(Self, RecoveryKey)> {
        Self::init_showing(home, invite, access, |_, _| Ok(()))
    }

    /// The same, but the folder becomes a home only once `show` has handed over the recovery key.
    pub fn init_showing(
        home: Home,
        invite: Option<&Invite>,
        access: Access<'_>,
        show: impl FnOnce(&Place, &RecoveryKey) -> Result<()>,
    ) -> Result<(Self, RecoveryKey)> {
        let _claim = home.claim()?;
        let identity = Identity::generate();
        let recovery = Identity::generate();
        let place =
            invite.map_or_else(Place::default, |invite| Place::Server(invite.address.clone()));
        let settings = Settings::new(place.clone(), None, &identity, access.passphrase)?;
        let tokens = vec![token(&recovery).hash(), token(&identity).hash()];
        if let Place::Embedded(path) = &place {
            Store::create(&home.folder().join(path))?.create_owner(&tokens)?;
        } else if let Some(invite) = invite {
            Client::new(invite.clone()).create_owner(&NewOwner { tokens })?;
        }
        let cloud = connect(&home, &place, &identity, access)?;
        let mut replica = Replica::new(Catalogue::generate());
        replica.append(&*cloud, &recovery, |draft| {
            draft.add_recovery_key(&recovery);
            draft.add_member(admin(&identity, draft.catalogue))
        })?;
        let recovery = RecoveryKey(recovery);
        show(&place, &recovery).map_err(RecoveryKey::unseen)?;
        let owner = Self { home, place, identity, cloud, replica }.settle(settings)?;
        Ok((owner, recovery))
    }

    /// A new admin of the catalogue that the recovery key has endorsed. Nothing can tell whether the
    /// store shows all of that catalogue. A backup is copied into the home, and is not changed.
    pub fn recover(
        home: Home,
        place: Place,
        key: &RecoveryKey,
        access: Access<'_>,
    ) -> Result<Self> {
        let _claim = home.claim()?;
        let Some(backup) = foreign_backup(&home, &place) else {
            return Self::recover_from(home, place, key, access);
        };
        let copy = home.folder().join(EMBEDDED_STORE);
        Store::back_up_file(&backup, &copy)?;
        Store::create(&copy)
            .map(drop)
            .and_then(|()| Self::recover_from(home, Place::default(), key, access))
            // It would stand in the way of the next attempt.
            .inspect_err(|_| drop(std::fs::remove_file(&copy)))
    }

    fn recover_from(
        home: Home,
        place: Place,
        RecoveryKey(recovery): &RecoveryKey,
        access: Access<'_>,
    ) -> Result<Self> {
        let wrong_store = |error: priviot_error::Error| {
            match error.code {
            Code::Denied => Code::Denied.error(
                "this store has no owner with that recovery key",
                format!("check {SERVER} or {STORE}; after `priviot key rotate`, only the newest key works"),
            ),
            _ => error,
        }
        };
        let cloud = connect(&home, &place, recovery, access).map_err(wrong_store)?;
        let entries = sync::fetch(&*cloud, 0, None).map_err(wrong_store)?;
        let mut replica = Replica::new(Catalogue::unlock(&entries, recovery).map_err(wrong_store)?);
        replica.accept(entries, recovery).map_err(wrong_store)?;
        if replica.catalogue.member(recovery.public()).map_err(wrong_store)?.role != Role::Recovery
        {
            return Err(Code::Tampered.error(
                "the store shows a catalogue that this recovery key did not endorse",
                "do not trust this store",
            ));
        }
        let identity = Identity::generate();
        let settings = Settings::new(place.clone(), None, &identity, access.passphrase)?;
        cloud.put_token(admin(&identity, &replica.catalogue).token_record())?;
        replica.append(&*cloud, recovery, |draft| {
            draft.add_member(admin(&identity, draft.catalogue))
        })?;
        let cloud = connect(&home, &place, &identity, access)?;
        Self { home, place, identity, cloud, replica }.settle(settings)
    }

    /// The settings come last: until they are there, the folder is no home.
    fn settle(mut self, mut settings: Settings) -> Result<Self> {
        self.replica.remember(&self.home, &self.identity, &*self.cloud)?;
        if self.home.is_scratch() {
            return Ok(self);
        }
        settings.catalogue = Some(self.catalogue().id);
        self.home.save_settings(&settings).map(|()| self)
    }

    pub fn open(home: Home, access: Access<'_>) -> Result<Self> {
        let settings = home.settings()?;
        Self::open_with(home, &settings, access, true)
    }

    pub(crate) fn open_with(
        home: Home,
        settings: &Settings,
        access: Access<'_>,
        with_senders: bool,
    ) -> Result<Self> {
        let id = settings.catalogue.ok_or_else(|| {
            Code::NotFound.error(
                "this home has joined no catalogue yet",
                "run `priviot member join welcome.json`",
            )
        })?;
        let identity = settings.identity(access.passphrase)?;
        let is_untidy = home.is_untidy();
        if settings.is_protected() {
            home.lock_open_authority(&identity, access.passphrase);
        }
        let cloud = connect(&home, &settings.place, &identity, access)?;
        let replica = Replica::current(&home, &identity, &*cloud, id, with_senders || is_untidy)?;
        replica.catalogue.member(identity.public())?;
        let mut owner = Self { home, place: settings.place.clone(), identity, cloud, replica };
        owner.home.seal_plain_receipts(&owner.identity, owner.catalogue())?;
        match is_untidy.then(|| owner.tidy()) {
            // A store that cannot be written can still be read. The next command tries again.
            Some(Err(error)) if !error.is_failure_to_write() => return Err(error),
            _ => {}
        }
        if with_senders {
            owner.settle_replaced_keys()?;
        }
        Ok(owner)
    }

    /// Points the home at its store's new place, once that shows the same catalogue or an older one.
    pub fn reconnect(home: Home, place: Place, access: Access<'_>) -> Result<Place> {
        if let Some(backup) = foreign_backup(&home, &place) {
            let cause =
                format!("{} is a backup, which the home would write into", backup.display());
            return Err(Code::Usage.error(cause, "put it back with `priviot restore`"));
        }
        let mut settings = home.settings()?;
        settings.place = place;
        let cloud =
            connect(&home, &settings.place, &settings.identity(access.passphrase)?, access)?;
        if cloud.entries(priviot_api::EntriesFrom { number: 1 })?.previous != settings.catalogue {
            return Err(Code::Tampered
                .error("that store has another catalogue", "check the invite or the path"));
        }
        home.save_settings(&settings).map(|()| settings.place)
    }

    fn settings_with(&self, passphrase: Option<&str>) -> Result<Settings> {
        Settings::new(self.place.clone(), Some(self.catalogue().id), &self.identity, passphrase)
    }

    pub fn set_passphrase(&self, passphrase: Option<&str>) -> Result<()> {
        let settings = self.settings_with(passphrase)?;
        self.home.relock_authority(&self.identity, settings.is_protected(), passphrase)?;
        self.home.save_settings(&settings)
    }

    /// In place of any passphrase.
    pub fn protect_with(&self, wrap: &str, unwrap: &str) -> Result<()> {
        let mut settings = self.settings_with(None)?;
        settings.wrap_seed(wrap, unwrap)?;
        self.home.relock_authority(&self.identity, true, None)?;
        self.home.save_settings(&settings)
    }
}
