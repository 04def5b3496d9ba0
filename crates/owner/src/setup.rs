//! Making, opening and recovering a home.

use priviot_api::{Client, Cloud, Invite, NewOwner, Token};
use priviot_error::{Code, Result};
use priviot_host::{Account, Host, WorkerCommand};
use priviot_job::Identity;
use priviot_store::Store;

use crate::{
    Home, Owner, Place, RecoveryKey,
    catalogue::{Catalogue, Member, Role},
    home::Settings,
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

impl Owner {
    /// A new owner, on the invite's server or with a store in the home.
    pub fn init(
        home: Home,
        invite: Option<&Invite>,
        access: Access<'_>,
    ) -> Result<(Self, RecoveryKey)> {
        let _claim = home.claim()?;
        let (identity, recovery) = (Identity::generate(), Identity::generate());
        let place =
            invite.map_or_else(Place::default, |invite| Place::Server(invite.address.clone()));
        let settings = Settings::new(place.clone(), None, &identity, access.passphrase)?;
        let tokens = vec![token(&recovery).hash(), token(&identity).hash()];
        if let Place::Embedded(path) = &place {
            Store::create(&home.folder().join(path))?.create_owner(&tokens)?;
        } else if let Some(invite) = invite {
            Client::new(invite.clone()).create_owner(&NewOwner { tokens })?;
        }
        let (cloud, mut replica) =
            (connect(&home, &place, &identity, access)?, Replica::new(Catalogue::generate()));
        replica.append(&*cloud, &recovery, |draft| {
            draft.add_recovery_key(&recovery);
            draft.add_member(admin(&identity, draft.catalogue))
        })?;
        Ok((
            Self { home, place, identity, cloud, replica }.settle(settings)?,
            RecoveryKey(recovery),
        ))
    }

    /// A new admin of the catalogue that the recovery key has endorsed. Nothing can tell whether the
    /// store shows all of that catalogue.
    pub fn recover(
        home: Home,
        place: Place,
        RecoveryKey(recovery): &RecoveryKey,
        access: Access<'_>,
    ) -> Result<Self> {
        let _claim = home.claim()?;
        let wrong_store = |error: priviot_error::Error| match error.code {
            Code::Denied => Code::Denied.error(
                "this store has no owner with that recovery key",
                "check --server or --store; after `priviot key rotate`, only the newest key works",
            ),
            _ => error,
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
        let (identity, is_untidy) = (settings.identity(access.passphrase)?, home.is_untidy());
        if settings.is_protected() {
            home.lock_open_authority(&identity, access.passphrase);
        }
        let cloud = connect(&home, &settings.place, &identity, access)?;
        let replica = Replica::current(&home, &identity, &*cloud, id, with_senders || is_untidy)?;
        replica.catalogue.member(identity.public())?;
        let owner = Self { home, place: settings.place.clone(), identity, cloud, replica };
        if is_untidy {
            owner.tidy()?;
        }
        Ok(owner)
    }

    /// Points the home at its store's new place, once that shows the same catalogue or an older one.
    pub fn reconnect(home: Home, place: Place, access: Access<'_>) -> Result<Place> {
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
