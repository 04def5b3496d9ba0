use std::{path::PathBuf, time::Duration};

use priviot_abe::{Access, Authority, Document, Record, Role};
use priviot_edge::Verifier;
use priviot_error::{Code, Result};
use priviot_files::Draft;
use serde_json::{Value, json};

use super::{AccessFlags, AuthorityFlag, passphrase};
use crate::{context::Context, flags::Confirm, output};

#[derive(clap::Args)]
pub struct Keygen {
    /// Whose it is. A policy can say @NAME, and `share` can say --with NAME
    name: String,
    #[command(flatten)]
    access: AccessFlags,
    /// Make it a device, which signs for the group; with an agent, it needs no attributes
    #[arg(long, conflicts_with = "agent")]
    device: bool,
    /// Make it the agent at this address; its key goes into no file, only into its enclave
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "output")]
    agent: Option<String>,
    /// The devices that the agent works for
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "agent")]
    serves: Vec<String>,
    /// [default: NAME.key]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Keygen {
    pub fn run(self, flag: &AuthorityFlag, context: &Context) -> Result<()> {
        let name = self.name;
        let access = self.access.access()?;
        let mut authority = flag.open(context)?;
        if let Some(address) = self.agent {
            priviot_edge::check_address(&address)?;
            let serves = self.serves.iter().map(|device| device.trim().into()).collect();
            authority.issue(&name, Role::Agent { address, serves }, access)?;
            return context.print(&describe(authority.record(&name)?), |_| {
                format!("Issued the key of {name}. Once `priviot agent serve` runs there: priviot abe provision")
            });
        }
        let path = self.output.unwrap_or_else(|| (output::file_stem(&name) + ".key").into());
        // Before the key is on record, which would take its name.
        if path.exists() && !authority.has_issued(&name) {
            let cause = format!("{} exists already", path.display());
            return Err(Code::AlreadyExists.error(cause, "move it away, or name another with -o"));
        }
        let file = Draft::new(&path)?;
        let role = if self.device { Role::Device } else { Role::Reader };
        file.with(&authority.issue(&name, role, access)?.to_json())?.create()?;
        let path = path.display().to_string();
        let mut document = describe(authority.record(&name)?);
        document["file"] = path.clone().into();
        context
            .print(&document, |_| format!("Wrote {path}. It is secret: hand it to {name} alone."))
    }
}

fn time(seconds: u64) -> String {
    jiff::Timestamp::from_second(seconds as i64).unwrap_or_default().to_string()
}

pub fn describe(record: &Record) -> Value {
    let mut document = json!({
        "name": record.name,
        "serial": record.serial,
        "role": record.role.name(),
        "issued_at": time(record.issued_at),
        "revoked_at": record.revoked_at.map(time),
    });
    match &record.access {
        Some(Access::Policy(policy)) => document["policy"] = json!(policy),
        Some(Access::Attributes(attributes)) => document["attributes"] = json!(attributes),
        None => {}
    }
    if let Role::Agent { address, serves } = &record.role {
        document["address"] = json!(address);
        document["serves"] = json!(serves);
    }
    document
}

pub fn list(authority: &Authority, context: &Context) -> Result<()> {
    context.print(&Vec::from_iter(authority.records().iter().map(describe)), |_| {
        let rows = authority.records().iter().map(|record| {
            let role = match &record.role {
                Role::Agent { address, serves } => {
                    format!("agent at {address} for {} devices", serves.len())
                }
                role => role.name().into(),
            };
            let access = match &record.access {
                Some(Access::Policy(policy)) => format!("policy: {policy}"),
                Some(Access::Attributes(attributes)) => attributes.to_string(),
                None => String::new(),
            };
            let revoked = record.revoked_at.map(time).unwrap_or_default();
            [record.name.clone(), role, access, time(record.issued_at), revoked]
        });
        let empty = "No key is issued. Try: priviot abe keygen NAME --attributes LIST";
        output::listing(["key", "role", "attributes", "issued", "revoked"], rows, empty)
    })
}

pub fn revoke(
    flag: &AuthorityFlag,
    name: &str,
    confirm: &Confirm,
    context: &Context,
) -> Result<()> {
    let mut authority = flag.open(context)?;
    authority.record(name)?;
    confirm.ask(&format!("This revokes the key of {name} for good."))?;
    let record = authority.revoke(name)?;
    let public = flag.public_path(context)?;
    context.print(&describe(&record), |_| {
        format!(
            "Revoked {name}. What is encrypted from now on is closed to that key; what exists already is not.\n\
             Give the new {} to all who encrypt, and to agents with: priviot abe provision",
            public.display()
        )
    })
}

pub fn provision(
    flag: &AuthorityFlag,
    names: &[String],
    every: Option<Duration>,
    verifier: Verifier,
    context: &Context,
) -> Result<()> {
    let location = flag.locate(context)?;
    let mut typed = None;
    let mut round = || {
        let remembered =
            || typed.take().map_or_else(passphrase, Ok).inspect(|own| typed = Some(own.clone()));
        verifier.provision_all(location.open_asking(remembered)?, names)
    };
    let mut outcomes = round()?;
    if let Some(pause) = every {
        priviot_program::start_log(context.json);
        loop {
            for (agent, outcome) in outcomes {
                match outcome {
                    Ok(done) if done.changed => {
                        tracing::info!(agent, trust = %done.trust, "provisioned")
                    }
                    Ok(_) => {}
                    Err(error) => tracing::warn!(agent, hint = &*error.hint, "{error}"),
                }
            }
            std::thread::sleep(pause.max(Duration::from_secs(1)));
            outcomes = round()?;
        }
    }
    let done = outcomes.iter().filter_map(|(agent, outcome)| Some((agent, outcome.as_ref().ok()?)));
    let mut failures = outcomes.iter().filter_map(|(agent, outcome)| {
        outcome
            .as_ref()
            .err()
            .map(|error| error.code.error(format!("{agent}: {error}"), error.hint.clone()))
    });
    let first_failure = failures.next();
    failures.for_each(|error| output::warn(&error.cause));
    let documents = done
        .clone()
        .map(|(agent, done)| json!({"agent": agent, "trust": done.trust, "changed": done.changed}));
    if first_failure.is_none() || done.clone().next().is_some() {
        context.print(&Vec::from_iter(documents), |_| {
            let rows = done.map(|(agent, done)| {
                let state = if done.changed { "provisioned" } else { "up to date" };
                [agent.clone(), done.trust.to_string(), state.into()]
            });
            let empty = "There is no agent. Try: priviot abe keygen NAME --agent HOST:PORT --attributes LIST";
            output::listing(["agent", "trust", ""], rows, empty)
        })?;
    }
    first_failure.map_or(Ok(()), Err)
}
