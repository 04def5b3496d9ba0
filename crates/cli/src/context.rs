//! The flags that every command takes, and what follows from them.

use std::{
    env,
    io::{IsTerminal, stdin},
    path::PathBuf,
};

use priviot_error::{Code, Error, Result};
use priviot_host::WorkerCommand;
use priviot_sdk::{Engine, Home};
use zeroize::Zeroizing;

pub const HOME_PASSPHRASE: &str = "PRIVIOT_PASSPHRASE";
pub const AUTHORITY_PASSPHRASE: &str = "PRIVIOT_AUTHORITY_PASSPHRASE";

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Context {
    /// The folder with your keys [default: priviot in the platform's data folder]
    #[arg(long, global = true, env = "PRIVIOT_HOME", value_name = "DIR", hide_env_values = true)]
    pub home: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// Where readings are decrypted [default: local]
    #[arg(long, global = true)]
    engine: Option<EngineName>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum EngineName {
    /// In this process
    Local,
    /// In attested hardware at the server
    Enclave,
    /// In a child of the server, for development: it protects nothing
    InsecureSimulator,
}

impl Context {
    pub fn engine(&self) -> Option<Engine> {
        self.engine.map(|name| match name {
            EngineName::Local => Engine::Local,
            EngineName::Enclave => Engine::Enclave,
            EngineName::InsecureSimulator => Engine::InsecureSimulator,
        })
    }

    pub fn home(&self) -> Result<Home> {
        self.home.as_ref().map_or_else(Home::usual, |folder| Ok(Home::at(folder)))
    }
}

/// What starts this command, where that is not the running program itself.
pub static LAUNCHER: std::sync::OnceLock<Vec<std::ffi::OsString>> = std::sync::OnceLock::new();

/// This very program, run as a worker.
pub fn simulator() -> Result<WorkerCommand> {
    let (program, first) = match LAUNCHER.get().and_then(|launcher| launcher.split_first()) {
        Some((program, first)) => (program.clone(), first),
        None => (
            env::current_exe()
                .map_err(|error| Error::file("find", "the priviot program".as_ref(), &error))?
                .into(),
            &[][..],
        ),
    };
    Ok(WorkerCommand { program, arguments: [first, &["insecure-simulator".into()]].concat() })
}

/// From the environment, or else typed unseen if there is a terminal. Secrets are never arguments,
/// which other users of the machine can read.
pub fn secret(variable: &str, prompt: &str) -> Result<Option<Zeroizing<String>>> {
    match env::var(variable) {
        Ok(secret) => Ok(Some(secret.into())),
        Err(env::VarError::NotUnicode(_)) => {
            Err(Code::Usage.error(format!("{variable} is not UTF-8"), "set it again"))
        }
        Err(_) if stdin().is_terminal() => (rpassword::prompt_password(prompt)
            .map(|typed| Some(typed.into())))
        .map_err(|error| {
            Code::Io
                .error(format!("cannot read from the terminal: {error}"), format!("set {variable}"))
        }),
        Err(_) => Ok(None),
    }
}

/// A passphrase that is typed is asked for twice.
pub fn new_passphrase(variable: &str) -> Result<Zeroizing<String>> {
    let passphrase = secret(variable, "New passphrase: ")?;
    if passphrase != secret(variable, "Once more: ")? {
        return Err(Code::Usage.error("the two passphrases differ", "try again"));
    }
    passphrase.ok_or_else(|| {
        Code::Usage.error("there is no terminal to ask for a passphrase", format!("set {variable}"))
    })
}

/// Setting the variable asks for one too.
pub fn passphrase_if_wanted(is_wanted: bool, variable: &str) -> Result<Option<Zeroizing<String>>> {
    let is_set = env::var_os(variable).is_some_and(|value| !value.is_empty());
    (is_wanted || is_set).then(|| new_passphrase(variable)).transpose()
}
