//! Making, opening and recovering a home.

use priviot_api::{Client, Cloud, Invite, NewOwner, Scope, Token, TokenRecord};
use priviot_error::{Code, Result};
use priviot_host::{Account, Host, WorkerCommand};
use priviot_job::Identity;
use priviot_store::Store;

use crate::{Home, Owner, Place, RecoveryKey, catalogue::Catalogue, home::Settings, sync};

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

fn connect(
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
        let mut settings =
            Settings::new(place.clone(), Default::default(), &identity, access.passphrase)?;
        let tokens = vec![token(&recovery).hash(), token(&identity).hash()];
        if let Place::Embedded(path) = &place {
            Store::create(&home.folder().join(path))?.create_owner(&tokens)?;
        } else if let Some(invite) = invite {
            Client::new(invite.clone()).create_owner(&NewOwner { tokens })?;
        }
        let (cloud, mut catalogue) =
            (connect(&home, &place, &identity, access)?, Catalogue::generate());
        sync::append(&*cloud, &mut catalogue, &recovery, |draft| {
            draft.add_member(recovery.public(), true)?;
            draft.add_member(identity.public(), false)
        })?;
        settings.catalogue = catalogue.id;
        let owner = Self { home, place, identity, cloud, catalogue };
        owner.settle(&settings)?;
        Ok((owner, RecoveryKey(recovery)))
    }

    /// A new member of the catalogue that the recovery key founded. Nothing can tell whether the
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
                "check the key, and --server or --store",
            ),
            _ => error,
        };
        let cloud = connect(&home, &place, recovery, access).map_err(wrong_store)?;
        let entries = sync::fetch(&*cloud, 0, None).map_err(wrong_store)?;
        let mut catalogue = Catalogue::unlock(&entries, recovery)?;
        entries.iter().try_for_each(|entry| catalogue.accept(entry))?;
        if catalogue.members.first().is_none_or(|founder| founder.keys != *recovery.public()) {
            return Err(Code::Tampered.error(
                "the store shows a catalogue that this recovery key did not start",
                "do not trust this store",
            ));
        }
        let identity = Identity::generate();
        let settings = Settings::new(place.clone(), catalogue.id, &identity, access.passphrase)?;
        cloud.put_token(TokenRecord {
            hash: token(&identity).hash(),
            scope: Scope::Owner,
            revoked: false,
        })?;
        sync::append(&*cloud, &mut catalogue, recovery, |draft| {
            draft.add_member(identity.public(), false)
        })?;
        let cloud = connect(&home, &place, &identity, access)?;
        let owner = Self { home, place, identity, cloud, catalogue };
        owner.settle(&settings)?;
        Ok(owner)
    }

    /// The settings come last: until they are there, the folder is no home.
    fn settle(&self, settings: &Settings) -> Result<()> {
        sync::remember(&self.home, &self.identity, &self.catalogue)?;
        self.home.save_settings(settings)
    }

    pub fn open(home: Home, access: Access<'_>) -> Result<Self> {
        let settings = home.settings()?;
        Self::open_with(home, &settings, access)
    }

    fn open_with(home: Home, settings: &Settings, access: Access<'_>) -> Result<Self> {
        let identity = settings.identity(access.passphrase)?;
        let cloud = connect(&home, &settings.place, &identity, access)?;
        let catalogue = sync::current(&home, &identity, &*cloud, settings.catalogue)?;
        Ok(Self { home, place: settings.place.clone(), identity, cloud, catalogue })
    }

    /// Points the home at its store's new place, once that shows the same catalogue.
    pub fn reconnect(home: Home, place: Place, access: Access<'_>) -> Result<Self> {
        let mut settings = home.settings()?;
        settings.place = place;
        let owner = Self::open_with(home, &settings, access)?;
        owner.home.save_settings(&settings)?;
        Ok(owner)
    }

    pub fn set_passphrase(&self, passphrase: Option<&str>) -> Result<()> {
        self.home.save_settings(&Settings::new(
            self.place.clone(),
            self.catalogue.id,
            &self.identity,
            passphrase,
        )?)
    }
}
