use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use priviot_attest::Trust;
use priviot_edge::Verifier;
use priviot_error::Result;
use priviot_sdk::authority::{Agent, Holder, IssueKey, KeyInfo, Location};
use serde::Serialize;

use super::AccessFlags;
use crate::{context::Context, output};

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
    pub fn run(self, authority: Option<PathBuf>, context: &Context) -> Result<()> {
        let serves = self.serves.iter().map(|device| device.trim().into()).collect();
        let holder = match self.agent {
            Some(address) => Holder::Agent(Agent { address, serves }),
            None if self.device => Holder::Device(self.output),
            None => Holder::Reader(self.output),
        };
        let request = IssueKey { authority, name: self.name, terms: self.access.into(), holder };
        context.show(request, |KeyInfo { name, file, .. }| match file {
            Some(file) => format!("Wrote {file}. It is secret: hand it to {name} alone."),
            None => format!("Issued the key of {name}. Once `priviot agent serve` runs there: priviot abe provision"),
        })
    }
}

pub fn list(keys: &[KeyInfo]) -> String {
    let rows = keys.iter().map(|key| {
        let role = match &key.agent {
            Some(Agent { address, serves }) => {
                format!("agent at {address} for {} devices", serves.len())
            }
            None => key.role.into(),
        };
        let policy = key.policy.as_ref().map(|policy| format!("policy: {policy}"));
        let access = policy.or(key.attributes.as_ref().map(ToString::to_string));
        let revoked = key.revoked_at.map(|time| time.to_string());
        [
            key.name.clone(),
            role,
            access.unwrap_or_default(),
            key.issued_at.to_string(),
            revoked.unwrap_or_default(),
        ]
    });
    let empty = "No key is issued. Try: priviot abe keygen NAME --attributes LIST";
    output::listing(["key", "role", "attributes", "issued", "revoked"], rows, empty)
}

pub fn revoked(key: &KeyInfo, public: &Path) -> String {
    format!(
        "Revoked {}. What is encrypted from now on is closed to that key; what exists already is not.\n\
         Give the new {} to all who encrypt, and to agents with: priviot abe provision",
        key.name,
        public.display()
    )
}

#[derive(Serialize)]
struct Provisioned<'a> {
    agent: &'a str,
    trust: Trust,
    changed: bool,
}

pub fn provision(
    authority: Option<PathBuf>,
    names: &[String],
    every: Option<Duration>,
    verifier: Verifier,
    context: &Context,
) -> Result<()> {
    let call = context.call()?;
    let location = Location::find(authority, &call.owner, &call.terminal)?;
    let round = || verifier.provision_all(location.open(&call.terminal)?, names);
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
    let documents = done.clone().map(|(agent, done)| Provisioned {
        agent,
        trust: done.trust,
        changed: done.changed,
    });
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
