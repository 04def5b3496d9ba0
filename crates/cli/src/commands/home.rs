use std::{
    io::{Read, stdin},
    path::{self, PathBuf},
};

use priviot_api::Invite;
use priviot_error::{Code, Error, Result};
use priviot_owner::{Access, Owner, Place, RecoveryKey};
use serde_json::json;
use zeroize::Zeroizing;

use crate::{
    context::{Context, new_passphrase, secret},
    output,
};

#[derive(clap::Args)]
pub struct Init {
    /// The invite that `priviot serve` printed [default: a store embedded in the home]
    #[arg(long, value_name = "INVITE")]
    server: Option<String>,
    #[command(flatten)]
    lock: Lock,
}

#[derive(clap::Args)]
pub struct Lock {
    /// Lock the home's keys with a passphrase; setting PRIVIOT_PASSPHRASE does the same
    #[arg(long)]
    passphrase: bool,
}

impl Lock {
    pub fn passphrase(&self) -> Result<Option<Zeroizing<String>>> {
        const VARIABLE: &str = "PRIVIOT_PASSPHRASE";
        (self.passphrase || std::env::var_os(VARIABLE).is_some_and(|value| !value.is_empty()))
            .then(|| new_passphrase(VARIABLE))
            .transpose()
    }
}

pub fn access(passphrase: &Option<Zeroizing<String>>) -> Access<'_> {
    Access { passphrase: passphrase.as_deref().map(String::as_str), simulator: None }
}

fn describe(place: &Place) -> String {
    match place {
        Place::Embedded(path) if path.is_relative() => "embedded in the home".into(),
        Place::Embedded(path) => path.display().to_string(),
        Place::Server(address) => format!("https://{}", address.authority),
    }
}

impl Init {
    pub fn run(self, context: &Context) -> Result<()> {
        let home = context.home()?;
        let invite = self.server.as_deref().map(str::parse::<Invite>).transpose()?;
        let folder = home.folder().display().to_string();
        let show = |place: &Place, recovery: &RecoveryKey| {
            let store = describe(place);
            let key = recovery.expose();
            context.print(&json!({"home": folder, "store": store, "recovery_key": *key}), |_| {
                let backup = if invite.is_some() { "" } else { "\nThe key alone does not bring the readings back: also run `priviot backup FILE` regularly." };
                format!(
                    "Made a home in {folder}. Its store is {store}.\n\nRecovery key, shown only now:\n\n  {}\n\n\
                     Keep it on paper, away from this machine. With the store, it opens everything.{backup}\n\
                     Next: priviot import FILE --stream NAME",
                    *key
                )
            })?;
            output::make_durable()
        };
        Owner::init_showing(home, invite.as_ref(), access(&self.lock.passphrase()?), show).map(drop)
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "The recovery key is read from PRIVIOT_RECOVERY_KEY, --key-file, the terminal or standard input."
)]
pub struct Recover {
    /// The server's invite
    #[arg(long, value_name = "INVITE", conflicts_with = "store")]
    server: Option<String>,
    /// An embedded store's file, which stays where it is, or a backup, which is copied [default: store.sqlite in the new home]
    #[arg(long, value_name = "FILE")]
    store: Option<PathBuf>,
    /// A file with the recovery key
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    #[command(flatten)]
    lock: Lock,
}

fn place(server: Option<String>, store: Option<PathBuf>) -> Result<Place> {
    match (server, store) {
        (Some(invite), _) => Ok(Place::Server(invite.parse::<Invite>()?.address)),
        (_, Some(path)) => {
            let file = if path.is_dir() { priviot_server::store_path(&path) } else { path };
            path::absolute(&file)
                .map(Place::Embedded)
                .map_err(|error| Error::file("find", &file, &error))
        }
        _ => Ok(Place::default()),
    }
}

impl Recover {
    fn key(&self) -> Result<RecoveryKey> {
        const BYTES_MAX: u64 = 4 << 10;
        if let Some(path) = &self.key_file {
            return priviot_text::decode(&priviot_files::read(path, BYTES_MAX)?).parse();
        }
        if let Some(text) = secret("PRIVIOT_RECOVERY_KEY", "Recovery key: ")? {
            return text.parse();
        }
        let mut text = Zeroizing::new(String::with_capacity(BYTES_MAX as usize));
        match stdin().take(BYTES_MAX).read_to_string(&mut text) {
            Ok(1..) => priviot_text::decode(text.as_bytes()).parse(),
            _ => Err(Code::Usage.error(
                "no recovery key was given",
                "set PRIVIOT_RECOVERY_KEY, or pass --key-file",
            )),
        }
    }

    pub fn run(self, context: &Context) -> Result<()> {
        let home = context.home()?;
        let key = self.key()?;
        let owner = Owner::recover(
            home.clone(),
            place(self.server, self.store)?,
            &key,
            access(&self.lock.passphrase()?),
        )?;
        output::warn(
            "freshness cannot be verified: a store that hides its latest entries looks the same, so check the streams and devices",
        );
        let folder = home.folder().display().to_string();
        let store = describe(owner.place());
        let streams = owner.streams()?;
        context.print(
            &json!({"home": folder, "store": store, "streams": streams, "freshness_verified": false}),
            |_| {
                format!(
                    "Restored the home in {folder}, with {} streams. Its store is {store}.\n\
                 If the old home may be in other hands, remove it: priviot member list",
                    streams.len()
                )
            },
        )
    }
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Reconnect {
    /// The server's current invite
    invite: Option<String>,
    /// An embedded store's file
    #[arg(long, value_name = "FILE")]
    store: Option<PathBuf>,
}

impl Reconnect {
    pub fn run(self, context: &Context) -> Result<()> {
        let place = place(self.invite, self.store)?;
        let store =
            describe(&context.unlock(|home, access| Owner::reconnect(home, place, access))?);
        context.print(&json!({"store": store}), |_| format!("The home's store is now {store}."))
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "With no terminal, the old one is read from PRIVIOT_PASSPHRASE and the new one from PRIVIOT_NEW_PASSPHRASE."
)]
pub struct Passphrase {
    /// Keep the keys under the file's permissions alone
    #[arg(long)]
    remove: bool,
}

impl Passphrase {
    pub fn run(self, context: &Context) -> Result<()> {
        let owner = context.owner()?;
        let passphrase =
            (!self.remove).then(|| new_passphrase("PRIVIOT_NEW_PASSPHRASE")).transpose()?;
        owner.set_passphrase(access(&passphrase).passphrase)?;
        context.print(&json!({"locked": !self.remove}), |_| {
            if self.remove { "The home has no passphrase." } else { "The passphrase is set." }
                .into()
        })
    }
}
