mod files;
mod keys;

use std::{path::PathBuf, time::Duration};

use priviot_abe::{Access, Authority, Bulletin, Document, HomeLock, Proof};
use priviot_error::{Code, Result};
use priviot_owner::Home;
use serde_json::json;
use zeroize::Zeroizing;

use super::agent_trust::TrustFlag;
use crate::{
    context::{Context, new_passphrase, secret},
    flags, output,
};

const PASSPHRASE: &str = "PRIVIOT_AUTHORITY_PASSPHRASE";

#[derive(clap::Args)]
pub struct Abe {
    #[command(flatten)]
    authority: AuthorityFlag,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make an authority, which issues and revokes keys
    Setup {
        /// Lock it with a passphrase of its own, and not as its home is; setting PRIVIOT_AUTHORITY_PASSPHRASE does the same
        #[arg(long)]
        passphrase: bool,
    },
    /// Issue the key of a reader, a device or an agent
    Keygen(keys::Keygen),
    /// Encrypt a file of any size under a policy, or under attributes
    Encrypt(files::Encrypt),
    /// Decrypt a file, if the key meets its policy or attributes
    Decrypt(files::Decrypt),
    /// List the keys that were issued
    List,
    /// Close all that is encrypted from now on to a key
    Revoke {
        name: String,
        #[command(flatten)]
        confirm: flags::Confirm,
    },
    /// Let an agent serve more devices
    Attach {
        agent: String,
        #[arg(required = true)]
        devices: Vec<String>,
    },
    /// Attest agents, and give them their keys and the newest revocations
    Provision {
        /// [default: all]
        agents: Vec<String>,
        /// Keep running and repeat this often, so that restarts and revocations need no command
        #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
        every: Option<Duration>,
        #[command(flatten)]
        trust: TrustFlag,
    },
    /// Name the device that made a group signature
    Identify { signature: String },
    /// Derive a transformation key, with which an untrusted agent does a key's pairings
    Blind(files::Blind),
}

#[derive(clap::Args)]
pub struct AuthorityFlag {
    /// The authority's folder [default: `authority` in the home]
    #[arg(
        long,
        global = true,
        env = "PRIVIOT_AUTHORITY",
        value_name = "DIR",
        hide_env_values = true
    )]
    authority: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct PublicFlag {
    /// The authority's public file [default: public.json in its folder]
    #[arg(long, value_name = "FILE")]
    public: Option<PathBuf>,
}

/// Neither is parsed by clap, so that an error can point at its place.
#[derive(clap::Args)]
#[group(multiple = false)]
struct AccessFlags {
    /// Such as "(agronomist and site:north) or 2 of (auditor, trainee, level >= 3)"
    #[arg(long)]
    policy: Option<String>,
    /// Such as "agronomist, site:north, level=3"; may be repeated
    #[arg(long, value_name = "LIST")]
    attributes: Vec<String>,
}

impl AccessFlags {
    fn access(&self) -> Result<Option<Access>> {
        match &self.policy {
            Some(policy) => policy.parse().map(Access::Policy).map(Some),
            None if self.attributes.is_empty() => Ok(None),
            None => self.attributes.join(", ").parse().map(Access::Attributes).map(Some),
        }
    }
}

fn passphrase() -> Result<Option<Zeroizing<String>>> {
    secret(PASSPHRASE, "The authority's passphrase: ")
}

/// An authority's folder, with the home's lock if that covers it.
pub struct Location {
    folder: PathBuf,
    lock: Option<HomeLock>,
}

impl Location {
    pub fn open(&self) -> Result<Authority> {
        self.open_asking(passphrase)
    }

    fn open_asking(
        &self,
        passphrase: impl FnOnce() -> Result<Option<Zeroizing<String>>>,
    ) -> Result<Authority> {
        match &self.lock {
            Some(lock) => Authority::open_in_home(&self.folder, lock, passphrase),
            None => Authority::open(&self.folder, passphrase),
        }
    }
}

impl AuthorityFlag {
    fn folder(&self, context: &Context) -> Result<PathBuf> {
        self.authority.clone().map_or_else(|| Ok(context.home()?.authority_folder()), Ok)
    }

    /// Asks for the home's passphrase only if the authority needs it.
    fn locate(&self, context: &Context) -> Result<Location> {
        let folder = self.folder(context)?;
        let is_guarded = context.home().map_or(Ok(false), |home| home.guards_authority(&folder))?;
        let lock = is_guarded.then(|| context.unlock(|home, access| home.authority_lock(access)));
        Ok(Location { folder, lock: lock.transpose()? })
    }

    /// For a command that opens the home too, and must not ask twice.
    pub fn locate_in(&self, home: &Home, access: priviot_owner::Access<'_>) -> Result<Location> {
        let folder = self.authority.clone().unwrap_or_else(|| home.authority_folder());
        let lock = home.guards_authority(&folder)?.then(|| home.authority_lock(access));
        Ok(Location { folder, lock: lock.transpose()? })
    }

    pub fn open(&self, context: &Context) -> Result<Authority> {
        self.locate(context)?.open()
    }

    fn public_path(&self, context: &Context) -> Result<PathBuf> {
        self.folder(context).map(|folder| Authority::public_path(&folder))
    }
}

impl PublicFlag {
    pub fn path(&self, authority: &AuthorityFlag, context: &Context) -> Result<PathBuf> {
        self.public.clone().map_or_else(
            || {
                Some(authority.public_path(context)?).filter(|path| path.exists()).ok_or_else(|| {
                    let hint = "pass --public with the authority's public.json, or run `priviot abe setup`";
                    Code::NotFound.error("there is no authority here", hint)
                })
            },
            Ok,
        )
    }

    pub fn read(&self, authority: &AuthorityFlag, context: &Context) -> Result<Bulletin> {
        Bulletin::read(&self.path(authority, context)?)
    }
}

impl Abe {
    pub fn run(self, context: &Context) -> Result<()> {
        let authority = self.authority;
        match self.action {
            Action::Setup { passphrase } => setup(&authority, passphrase, context),
            Action::Keygen(keygen) => keygen.run(&authority, context),
            Action::Encrypt(encrypt) => encrypt.run(&authority, context),
            Action::Decrypt(decrypt) => decrypt.run(context),
            Action::Blind(blind) => blind.run(context),
            Action::List => keys::list(&authority.open(context)?, context),
            Action::Revoke { name, confirm } => keys::revoke(&authority, &name, &confirm, context),
            Action::Attach { agent, devices } => {
                authority.open(context)?.attach(&agent, &devices)?;
                context.print(&json!({"agent": agent, "devices": devices}), |_| {
                    format!("Attached to {agent}. It takes effect with: priviot abe provision")
                })
            }
            Action::Provision { agents, every, trust } => {
                keys::provision(&authority, &agents, every, trust.verifier(context)?, context)
            }
            Action::Identify { signature } => {
                let proof: Proof = signature.parse()?;
                let authority = authority.open(context)?;
                let device = authority.identify(&proof)?;
                context.print(&keys::describe(device), |_| device.name.clone())
            }
        }
    }
}

fn setup(flag: &AuthorityFlag, wants_passphrase: bool, context: &Context) -> Result<()> {
    let is_set = std::env::var_os(PASSPHRASE).is_some_and(|value| !value.is_empty());
    let passphrase =
        (wants_passphrase || is_set).then(|| new_passphrase(PASSPHRASE)).transpose()?;
    let folder = flag.folder(context)?;
    let public = flag.public_path(context)?;
    let lock = if passphrase.is_none() { flag.locate(context)?.lock } else { None };
    let authority = match &lock {
        Some(lock) => Authority::create_in_home(&folder, lock)?,
        None => Authority::create(&folder, passphrase.as_deref().map(String::as_str))?,
    };
    let backup = match &lock {
        Some(HomeLock { passphrase: None, .. }) => {
            "It is locked as the home is. Back up both folders"
        }
        Some(_) => "The home's passphrase locks it. Back that folder up",
        None => "Back that folder up",
    };
    let is_exposed = passphrase.is_none() && lock.is_none();
    if is_exposed && context.home().and_then(|home| home.is_locked()).unwrap_or(false) {
        output::warn("that folder is outside the home, and not locked; --passphrase would lock it");
    }
    let fingerprint = authority.bulletin().parameters().fingerprint();
    let folder = folder.display().to_string();
    let public = public.display().to_string();
    context.print(
        &json!({"authority": folder, "public": public, "fingerprint": fingerprint}),
        |_| {
            format!(
                "Made an authority in {folder}, with the fingerprint {fingerprint}.\n\
             {backup}: the recovery key does not restore it.\n\
             Anyone may have {public}, and encrypt with it.\n\
             Next: priviot abe keygen alice --attributes \"agronomist, site:north\""
            )
        },
    )
}
