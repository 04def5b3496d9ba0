//! Making, recovering, moving and locking a home.

use std::{
    fs::{self, File},
    path::{self, PathBuf},
};

use priviot_api::{EntriesFrom, Invite, NewOwner};
use priviot_catalogue::{Session, StreamInfo};
use priviot_client::Client;
use priviot_error::{Code, Error, Result};
use priviot_home::{EMBEDDED_STORE, Home, Place, RecoveryKey, Settings, store_token};
use priviot_job::Identity;
use priviot_share::authority;
use priviot_store::{Backup, Store};
use serde::Serialize;
use zeroize::Zeroizing;

use crate::{Owner, Request, User, owner::unlock, stores, values::exposed};

/// Where a home's store is, as a user names it.
#[derive(Default)]
pub enum StorePlace {
    #[default]
    InTheHome,
    /// By its invite.
    Server(String),
    /// A store's file, or a server's data folder.
    File(PathBuf),
}

impl StorePlace {
    fn resolve(self) -> Result<Place> {
        match self {
            Self::InTheHome => Ok(Place::default()),
            Self::Server(invite) => Ok(Place::Server(invite.parse::<Invite>()?.address)),
            Self::File(path) => {
                let file = if path.is_dir() { path.join(EMBEDDED_STORE) } else { path };
                let absolute = path::absolute(&file);
                absolute.map(Place::Embedded).map_err(|error| Error::file("find", &file, &error))
            }
        }
    }
}

fn describe(place: &Place) -> String {
    match place {
        Place::Embedded(path) if path.is_relative() => "embedded in the home".into(),
        Place::Embedded(path) => path.display().to_string(),
        Place::Server(address) => format!("https://{}", address.authority),
    }
}

/// Makes the folder, and holds it against a second set-up until the result is dropped.
pub(crate) fn claim(home: &Home) -> Result<File> {
    let claim = home.claim()?;
    stores::forget_log(home);
    Ok(claim)
}

/// The place's file, if that is a backup or read-only, and is not the home's own store.
fn foreign_backup(home: &Home, place: &Place) -> Option<PathBuf> {
    let Place::Embedded(path) = place else { return None };
    let file = home.folder().join(path).canonicalize().ok()?;
    let is_own = home.folder().join(EMBEDDED_STORE).canonicalize().is_ok_and(|own| own == file);
    let is_read_only = file.metadata().ok()?.permissions().readonly();
    (!is_own && (is_read_only || Backup::is_one(&file))).then_some(file)
}

/// Passes on a reply whose secret is shown once. If that fails, the request changes nothing.
pub type HandOver<'a, Reply> = &'a dyn Fn(&Reply) -> Result<()>;

/// A new owner.
#[derive(Default)]
pub struct Init<'a> {
    /// Of a server. Without one, the store is embedded in the home.
    pub invite: Option<String>,
    pub passphrase: Option<Zeroizing<String>>,
    pub hand_over: Option<HandOver<'a, NewHome>>,
}

#[derive(Serialize)]
pub struct NewHome {
    pub home: String,
    pub store: String,
    pub recovery_key: Zeroizing<String>,
}

impl Init<'_> {
    pub(crate) fn create(self, home: Home, owner: &mut Owner) -> Result<NewHome> {
        let invite = self.invite.as_deref().map(str::parse::<Invite>).transpose()?;
        let _claim = claim(&home)?;
        let identity = Identity::generate();
        let recovery = RecoveryKey::generate();
        let place = invite
            .as_ref()
            .map_or_else(Place::default, |invite| Place::Server(invite.address.clone()));
        let settings = Settings::new(place.clone(), None, &identity, exposed(&self.passphrase))?;
        let tokens = vec![store_token(recovery.identity()).hash(), store_token(&identity).hash()];
        if let Some(invite) = invite {
            Client::new(invite).create_owner(&NewOwner { tokens })?;
        } else {
            Store::create(&home.folder().join(EMBEDDED_STORE))?.create_owner(&tokens)?;
        }
        let reply = NewHome {
            home: home.folder().display().to_string(),
            store: describe(&place),
            recovery_key: recovery.expose(),
        };
        let connection = stores::connect(home, place, identity, &owner.simulator)?;
        let session = Session::found(connection, &recovery)?;
        self.hand_over
            .map_or(Ok(()), |hand_over| hand_over(&reply))
            .map_err(RecoveryKey::unseen)?;
        owner.session = Some(session.settle(settings)?);
        Ok(reply)
    }
}

impl Request for Init<'_> {
    type Reply = NewHome;

    fn perform(self, owner: &mut Owner, _: &dyn User) -> Result<NewHome> {
        self.create(owner.home()?, owner)
    }
}

/// A new admin's home, from the recovery key. A backup is copied into the home, and is not changed.
pub struct Recover {
    pub key: RecoveryKey,
    pub store: StorePlace,
    pub passphrase: Option<Zeroizing<String>>,
}

#[derive(Serialize)]
pub struct Recovered {
    pub home: String,
    pub store: String,
    pub streams: Vec<StreamInfo>,
    /// The one that an admin last set.
    pub timezone: String,
    /// Never: a store that hides its latest entries looks the same.
    pub freshness_verified: bool,
}

impl Request for Recover {
    type Reply = Recovered;

    fn perform(self, owner: &mut Owner, _: &dyn User) -> Result<Recovered> {
        let home = owner.home()?;
        let place = self.store.resolve()?;
        let _claim = claim(&home)?;
        let recover_from = |place: Place| {
            let identity = Identity::generate();
            let settings =
                Settings::new(place.clone(), None, &identity, exposed(&self.passphrase))?;
            let connect =
                |identity| stores::connect(home.clone(), place.clone(), identity, &owner.simulator);
            Session::recover(&self.key, identity, connect)?.settle(settings)
        };
        let session = match foreign_backup(&home, &place) {
            None => recover_from(place)?,
            Some(backup) => {
                let copy = home.folder().join(EMBEDDED_STORE);
                Store::back_up_file(&backup, &copy)?;
                let recovered =
                    Store::create(&copy).map(drop).and_then(|()| recover_from(Place::default()));
                // The copy would stand in the way of the next attempt.
                recovered.inspect_err(|_| drop(fs::remove_file(&copy)))?
            }
        };
        let session = owner.session.insert(session);
        Ok(Recovered {
            home: home.folder().display().to_string(),
            store: describe(session.place()),
            streams: session.catalogue().stream_infos()?,
            timezone: session.catalogue().registers.timezone.clone().unwrap_or("UTC".into()),
            freshness_verified: false,
        })
    }
}

/// Points the home at its store's new place, once that shows the same catalogue or an older one.
pub struct Reconnect {
    pub store: StorePlace,
}

#[derive(Serialize)]
pub struct Reconnected {
    pub store: String,
}

impl Request for Reconnect {
    type Reply = Reconnected;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Reconnected> {
        let home = owner.home()?;
        let place = self.store.resolve()?;
        let mut settings = home.settings()?;
        if let Some(backup) = foreign_backup(&home, &place) {
            let cause =
                format!("{} is a backup, which the home would write into", backup.display());
            return Err(Code::Usage.error(cause, "put it back with `priviot restore`"));
        }
        let identity = unlock(&settings, user)?;
        let cloud = stores::connect(home.clone(), place.clone(), identity, &None)?.cloud;
        if cloud.entries(EntriesFrom { number: 1 })?.previous != settings.catalogue {
            return Err(Code::Tampered
                .error("that store has another catalogue", "check the invite or the path"));
        }
        settings.place = place;
        home.save_settings(&settings)?;
        owner.session = None;
        Ok(Reconnected { store: describe(&settings.place) })
    }
}

/// The authority within the home is locked as the home is.
fn relock(
    session: &Session,
    passphrase: Option<&str>,
    wrap: impl FnOnce(&mut Settings) -> Result<()>,
) -> Result<()> {
    let id = Some(session.catalogue().id);
    let mut settings = Settings::new(session.place().clone(), id, session.identity(), passphrase)?;
    wrap(&mut settings)?;
    authority::relock(session.home(), session.identity(), settings.is_protected(), passphrase)?;
    session.home().save_settings(&settings)
}

pub struct SetPassphrase {
    /// None leaves the keys under the file's permissions alone.
    pub passphrase: Option<Zeroizing<String>>,
}

#[derive(Serialize)]
pub struct Locked {
    pub locked: bool,
}

impl Request for SetPassphrase {
    type Reply = Locked;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Locked> {
        relock(owner.session(user)?, exposed(&self.passphrase), |_| Ok(()))?;
        Ok(Locked { locked: self.passphrase.is_some() })
    }
}

/// Keeps the home's key under two shell commands, in place of any passphrase.
pub struct ProtectKey {
    pub wrap: String,
    pub unwrap: String,
}

#[derive(Serialize)]
pub struct Protected {
    pub unwrap: String,
}

impl Request for ProtectKey {
    type Reply = Protected;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Protected> {
        relock(owner.session(user)?, None, |settings| {
            settings.wrap_seed(&self.wrap, &self.unwrap)
        })?;
        Ok(Protected { unwrap: self.unwrap })
    }
}

/// Shows the home's zone, after setting it if one is given.
pub struct Timezone {
    pub zone: Option<String>,
}

#[derive(Serialize)]
pub struct HomeZone {
    pub timezone: String,
}

impl Request for Timezone {
    type Reply = HomeZone;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<HomeZone> {
        let home = owner.home()?;
        let has_joined = home.settings()?.catalogue.is_some();
        if let Some(name) = &self.zone {
            let zone = priviot_table::parse_zone(Some(name))?;
            let name = zone.iana_name().unwrap_or(name.trim());
            if has_joined {
                owner.session(user)?.set_timezone(name)?;
            } else {
                home.set_timezone(name)?;
            }
        }
        Ok(HomeZone { timezone: home.timezone()?.unwrap_or("UTC".into()) })
    }
}
