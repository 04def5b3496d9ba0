mod files;
mod keys;

use std::{path::PathBuf, time::Duration};

use priviot_abe::{Authority, Bulletin, Document};
use priviot_error::{Code, Result};
use priviot_sdk::authority::{
    self, AttachDevices, Attachment, AuthorityLock, IdentifySigner, ListKeys, NewAuthority,
    RevokeKey, SetUpAuthority, Terms,
};

use super::agent_trust::TrustFlag;
use crate::{
    context::{AUTHORITY_PASSPHRASE, Context, passphrase_if_wanted},
    flags,
};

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
        long = "authority",
        id = "authority",
        global = true,
        env = "PRIVIOT_AUTHORITY",
        value_name = "DIR",
        hide_env_values = true
    )]
    pub folder: Option<PathBuf>,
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

impl From<AccessFlags> for Terms {
    fn from(AccessFlags { policy, attributes }: AccessFlags) -> Self {
        Self { policy, attributes }
    }
}

impl AuthorityFlag {
    fn public_path(&self, context: &Context) -> Result<PathBuf> {
        let folder = authority::folder_or_usual(self.folder.clone(), &context.call()?.owner)?;
        Ok(Authority::public_path(&folder))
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
        let flag = self.authority;
        let authority = flag.folder.clone();
        match self.action {
            Action::Setup { passphrase } => {
                let passphrase = passphrase_if_wanted(passphrase, AUTHORITY_PASSPHRASE)?;
                context.show(SetUpAuthority { authority, passphrase }, made)
            }
            Action::Keygen(keygen) => keygen.run(authority, context),
            Action::Encrypt(encrypt) => encrypt.run(&flag, context),
            Action::Decrypt(decrypt) => decrypt.run(context),
            Action::Blind(blind) => blind.run(context),
            Action::List => context.show(ListKeys { authority }, |keys| keys::list(keys)),
            Action::Revoke { name, confirm } => {
                let public = flag.public_path(context)?;
                context
                    .confirmed(&confirm)?
                    .show(RevokeKey { authority, name }, |key| keys::revoked(key, &public))
            }
            Action::Attach { agent, devices } => {
                let attachment = Attachment { agent, devices };
                context.show(AttachDevices { authority, attachment }, |attached| {
                    format!(
                        "Attached to {}. It takes effect with: priviot abe provision",
                        attached.agent
                    )
                })
            }
            Action::Provision { agents, every, trust } => {
                keys::provision(authority, &agents, every, trust.verifier(context)?, context)
            }
            Action::Identify { signature } => {
                context.show(IdentifySigner { authority, signature }, |device| device.name.clone())
            }
        }
    }
}

fn made(NewAuthority { authority, public, fingerprint, lock }: &NewAuthority) -> String {
    let backup = match lock {
        AuthorityLock::HomesKey => "It is locked as the home is. Back up both folders",
        AuthorityLock::HomesPassphrase => "The home's passphrase locks it. Back that folder up",
        AuthorityLock::Apart => "Back that folder up",
    };
    format!(
        "Made an authority in {authority}, with the fingerprint {fingerprint}.\n\
         {backup}: the recovery key does not restore it.\n\
         Anyone may have {public}, and encrypt with it.\n\
         Next: priviot abe keygen alice --attributes \"agronomist, site:north\""
    )
}
