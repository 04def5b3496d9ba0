//! The authority that issues and revokes the keys of readers, devices and agents.
//!
//! Each request may name its folder, which is otherwise `authority` in the home.

use std::path::PathBuf;

use jiff::Timestamp;
use priviot_abe::{Access, Attributes, Authority, Document, HomeLock, Policy, Proof, Record, Role};
use priviot_error::{
    Code, Doubt, Result,
    setting::{ATTRIBUTES, PASSPHRASE, POLICY, one_at_most},
};
use priviot_files::Draft;
use priviot_share::authority::{home_lock, is_guarded, usual_folder};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Owner, Passphrase, Request, User, owner::passphrase_of, values};

/// An authority's folder, with the home's lock if that covers it.
pub struct Location {
    pub folder: PathBuf,
    lock: Option<HomeLock>,
}

impl Location {
    /// The home is unlocked only if the authority needs it.
    pub fn find(folder: Option<PathBuf>, owner: &Owner, user: &dyn User) -> Result<Self> {
        let folder = folder_or_usual(folder, owner)?;
        if !owner.home().map_or(Ok(false), |home| is_guarded(&home, &folder))? {
            return Ok(Self { folder, lock: None });
        }
        let settings = owner.home()?.settings()?;
        let passphrase = passphrase_of(&settings, user)?;
        let passphrase = values::exposed(&passphrase);
        // An open session may be older than the home's passphrase, so that is proved again.
        let identity = match passphrase {
            Some(_) => settings.identity(passphrase)?,
            None => owner.identity(user)?,
        };
        let lock = home_lock(&identity, settings.is_protected(), passphrase);
        Ok(Self { folder, lock: Some(lock) })
    }

    pub fn open(&self, user: &dyn User) -> Result<Authority> {
        let passphrase = || user.passphrase(Passphrase::Authority);
        match &self.lock {
            Some(lock) => Authority::open_in_home(&self.folder, lock, passphrase),
            None => Authority::open(&self.folder, passphrase),
        }
    }
}

pub fn folder_or_usual(folder: Option<PathBuf>, owner: &Owner) -> Result<PathBuf> {
    folder.map_or_else(|| Ok(usual_folder(&owner.home()?)), Ok)
}

pub(crate) fn open(folder: Option<PathBuf>, owner: &Owner, user: &dyn User) -> Result<Authority> {
    Location::find(folder, owner, user)?.open(user)
}

/// Of a key or a ciphertext: a policy, or attributes.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Terms {
    /// Such as "(agronomist and site:north) or auditor".
    pub policy: Option<String>,
    /// Each such as "agronomist, site:north, level=3".
    pub attributes: Vec<String>,
}

impl Terms {
    pub fn access(&self) -> Result<Option<Access>> {
        one_at_most([(POLICY, self.policy.is_some()), (ATTRIBUTES, !self.attributes.is_empty())])?;
        match &self.policy {
            Some(policy) => policy.parse().map(Access::Policy).map(Some),
            None if self.attributes.is_empty() => Ok(None),
            None => self.attributes.join(", ").parse().map(Access::Attributes).map(Some),
        }
    }
}

#[derive(Deserialize)]
pub struct SetUpAuthority {
    pub authority: Option<PathBuf>,
    /// Of its own. Without one, it is locked as its home is.
    pub passphrase: Option<Zeroizing<String>>,
}

#[derive(Serialize)]
pub struct NewAuthority {
    pub authority: String,
    /// The file with which anyone may encrypt.
    pub public: String,
    pub fingerprint: String,
    #[serde(skip)]
    pub lock: AuthorityLock,
}

pub enum AuthorityLock {
    /// By a passphrase of its own, or not at all.
    Apart,
    HomesPassphrase,
    /// It does not open without the home.
    HomesKey,
}

impl Request for SetUpAuthority {
    type Reply = NewAuthority;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<NewAuthority> {
        let Location { folder, lock } = match self.passphrase {
            Some(_) => Location { folder: folder_or_usual(self.authority, owner)?, lock: None },
            None => Location::find(self.authority, owner, user)?,
        };
        let authority = match &lock {
            Some(lock) => Authority::create_in_home(&folder, lock)?,
            None => Authority::create(&folder, values::exposed(&self.passphrase))?,
        };
        let is_home_locked =
            owner.home().and_then(|home| home.settings()).is_ok_and(|home| home.has_passphrase());
        if is_home_locked && self.passphrase.is_none() && lock.is_none() {
            let message = format!(
                "that folder is outside the home, and not locked; {PASSPHRASE} would lock it"
            );
            user.warn(&Doubt::UnlockedAuthority.warning(message));
        }
        Ok(NewAuthority {
            authority: folder.display().to_string(),
            public: Authority::public_path(&folder).display().to_string(),
            fingerprint: authority.bulletin().parameters().fingerprint().to_string(),
            lock: match lock {
                None => AuthorityLock::Apart,
                Some(HomeLock { passphrase: None, .. }) => AuthorityLock::HomesKey,
                Some(_) => AuthorityLock::HomesPassphrase,
            },
        })
    }
}

#[derive(Serialize)]
pub struct KeyInfo {
    pub name: String,
    pub serial: u64,
    pub role: &'static str,
    pub issued_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<Policy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Attributes>,
    #[serde(flatten)]
    pub agent: Option<Agent>,
    /// Of a key that has just been issued.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Agent {
    pub address: String,
    /// The devices that it works for.
    pub serves: Vec<String>,
}

impl From<&Record> for KeyInfo {
    fn from(record: &Record) -> Self {
        let time = |seconds: u64| Timestamp::from_second(seconds as i64).unwrap_or_default();
        Self {
            name: record.name.clone(),
            serial: record.serial.into(),
            role: record.role.name(),
            issued_at: time(record.issued_at),
            revoked_at: record.revoked_at.map(time),
            policy: if let Some(Access::Policy(policy)) = &record.access {
                Some(policy.clone())
            } else {
                None
            },
            attributes: if let Some(Access::Attributes(own)) = &record.access {
                Some(own.clone())
            } else {
                None
            },
            agent: match record.role.clone() {
                Role::Agent { address, serves } => Some(Agent { address, serves }),
                _ => None,
            },
            file: None,
        }
    }
}

/// A key's file is NAME.key, unless a path is given.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Reader(Option<PathBuf>),
    /// It signs for the group.
    Device(Option<PathBuf>),
    /// Its key goes into no file, only into its enclave.
    Agent(Agent),
}

#[derive(Deserialize)]
pub struct IssueKey {
    pub authority: Option<PathBuf>,
    pub name: String,
    pub terms: Terms,
    pub holder: Holder,
}

impl Request for IssueKey {
    type Reply = KeyInfo;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<KeyInfo> {
        let name = &self.name;
        let access = self.terms.access()?;
        let mut authority = open(self.authority, owner, user)?;
        let (role, path) = match self.holder {
            Holder::Reader(path) => (Role::Reader, path),
            Holder::Device(path) => (Role::Device, path),
            Holder::Agent(Agent { address, serves }) => {
                priviot_edge::check_address(&address)?;
                authority.issue(name, Role::Agent { address, serves }, access)?;
                return Ok(authority.record(name)?.into());
            }
        };
        let path = path.unwrap_or_else(|| (values::file_stem(name) + ".key").into());
        // Before the key is on record, which would take its name.
        if path.exists() && !authority.has_issued(name) {
            let cause = format!("{} exists already", path.display());
            return Err(Code::AlreadyExists.error(cause, "move it away, or name another file"));
        }
        let file = Draft::new(&path)?;
        file.with(&authority.issue(name, role, access)?.to_json())?.create()?;
        Ok(KeyInfo { file: Some(path.display().to_string()), ..authority.record(name)?.into() })
    }
}

#[derive(Deserialize)]
pub struct ListKeys {
    pub authority: Option<PathBuf>,
}

impl Request for ListKeys {
    type Reply = Vec<KeyInfo>;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Self::Reply> {
        Ok(open(self.authority, owner, user)?.records().iter().map(KeyInfo::from).collect())
    }
}

/// Closes all that is encrypted from now on to a key.
#[derive(Deserialize)]
pub struct RevokeKey {
    pub authority: Option<PathBuf>,
    pub name: String,
}

impl Request for RevokeKey {
    type Reply = KeyInfo;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<KeyInfo> {
        let mut authority = open(self.authority, owner, user)?;
        authority.record(&self.name)?;
        user.confirm(&format!("This revokes the key of {} for good.", self.name))?;
        Ok((&authority.revoke(&self.name)?).into())
    }
}

/// Lets an agent serve more devices, once it is provisioned again.
pub struct AttachDevices {
    pub authority: Option<PathBuf>,
    pub attachment: Attachment,
}

#[derive(Serialize)]
pub struct Attachment {
    pub agent: String,
    pub devices: Vec<String>,
}

impl Request for AttachDevices {
    type Reply = Attachment;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Attachment> {
        open(self.authority, owner, user)?
            .attach(&self.attachment.agent, &self.attachment.devices)?;
        Ok(self.attachment)
    }
}

/// Names the device that made a group signature.
pub struct IdentifySigner {
    pub authority: Option<PathBuf>,
    pub signature: String,
}

impl Request for IdentifySigner {
    type Reply = KeyInfo;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<KeyInfo> {
        let proof: Proof = self.signature.parse()?;
        Ok(open(self.authority, owner, user)?.identify(&proof)?.into())
    }
}
