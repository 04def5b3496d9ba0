use std::{
    io::{Read, stdin},
    path::PathBuf,
};

use priviot_error::{Code, Result};
use priviot_sdk::{
    RecoveryKey,
    homes::{self, NewHome, Recovered, StorePlace},
};
use zeroize::Zeroizing;

use crate::{
    context::{Context, HOME_PASSPHRASE, new_passphrase, passphrase_if_wanted, secret},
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
        passphrase_if_wanted(self.passphrase, HOME_PASSPHRASE)
    }
}

impl Init {
    pub fn run(self, context: &Context) -> Result<()> {
        let backup = match self.server {
            Some(_) => "",
            None => {
                "\nThe key alone does not bring the readings back: also run `priviot backup FILE` regularly."
            }
        };
        let text = |NewHome { home, store, recovery_key }: &NewHome| {
            format!(
                "Made a home in {home}. Its store is {store}.\n\nRecovery key, shown only now:\n\n  {}\n\n\
                 Keep it on paper, away from this machine. With the store, it opens everything.{backup}\n\
                 Next: priviot import FILE --stream NAME",
                **recovery_key
            )
        };
        let hand_over =
            |new: &NewHome| context.print(new, text).and_then(|()| output::make_durable());
        let init = homes::Init {
            invite: self.server,
            passphrase: self.lock.passphrase()?,
            hand_over: Some(&hand_over),
        };
        context.call()?.perform(init).map(drop)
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

fn place(invite: Option<String>, file: Option<PathBuf>) -> StorePlace {
    invite.map(StorePlace::Server).or(file.map(StorePlace::File)).unwrap_or_default()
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
        let recover = homes::Recover {
            key: self.key()?,
            store: place(self.server, self.store),
            passphrase: self.lock.passphrase()?,
        };
        context.show(recover, |Recovered { home, store, streams, timezone, .. }| {
            format!(
                "Restored the home in {home}. Its store is {store}.\n\
                 Streams found: {}. Time zone: {timezone}.\n\
                 If the old home may be in other hands, remove it: priviot member list",
                streams.len()
            )
        })?;
        output::warn(
            "freshness cannot be verified: a store that hides its latest entries looks the same, so check the streams and devices",
        );
        Ok(())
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
        let reconnect = homes::Reconnect { store: place(self.invite, self.store) };
        context.show(reconnect, |reply| format!("The home's store is now {}.", reply.store))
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
        let mut call = context.call()?;
        // The old one is asked for first.
        call.session()?;
        let passphrase =
            (!self.remove).then(|| new_passphrase("PRIVIOT_NEW_PASSPHRASE")).transpose()?;
        call.show(homes::SetPassphrase { passphrase }, |reply| {
            if reply.locked { "The passphrase is set." } else { "The home has no passphrase." }
                .into()
        })
    }
}
