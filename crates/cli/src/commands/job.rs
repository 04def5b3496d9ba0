pub mod join;
mod new;

use std::path::{Path, PathBuf};

use priviot_error::{Code, Error, Result, Warning};
use priviot_model::Provenance;
use priviot_owner::{
    Engine, Owner,
    joint::{Card, Invitation, JointResult, JointStatus, parse_hash},
};
use serde_json::{Value, json};

use crate::{
    context::Context,
    flags::{RowsOutput, in_file},
    output,
};

#[derive(clap::Subcommand)]
pub enum Job {
    /// Write this home's public keys, for whoever makes a job
    Card {
        #[arg(short, long, value_name = "FILE", default_value = "card.json")]
        output: PathBuf,
    },
    /// Make a job among several parties, and print its hash
    #[command(subcommand)]
    New(new::New),
    /// List the jobs that wait for this home
    List,
    /// Say in plain words what joining a job would mean
    Show(Named),
    /// Attest the job's enclave, and send it your input or your consent
    Join(join::Join),
    /// Say whom a job waits for, or how it ended
    Status(Named),
    /// Open a job's result
    Result {
        #[command(flatten)]
        job: Named,
        /// Until the job has ended
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        rows: RowsOutput,
    },
    /// Have the server drop a job that has not ended
    Cancel(Named),
    /// Drop an input that `job join --store-as` has left at the server
    Forget { name: String },
}

#[derive(clap::Args)]
pub struct Named {
    /// The job's hash, as its maker gave it to you
    job: String,
}

impl Named {
    fn open(&self, context: &Context) -> Result<(Owner, Invitation)> {
        let hash = parse_hash(&self.job)?;
        let owner = context.owner()?;
        owner.invitation(hash).map(|invitation| (owner, invitation))
    }
}

/// No party's process can serve the others, so these commands default to an enclave.
fn engine(context: &Context) -> Engine {
    context.engine().unwrap_or(Engine::Enclave)
}

/// `NAME=CARD`, or only a name.
fn named_card(text: &str) -> Result<(String, Option<Card>)> {
    let Some((name, path)) = text.split_once('=') else { return Ok((text.into(), None)) };
    let card = Card::from_json(&priviot_files::read(Path::new(path), 1 << 20)?)
        .map_err(in_file(path.as_ref()))?;
    Ok((name.into(), Some(card)))
}

fn explanation(invitation: &Invitation) -> String {
    let rows = invitation.parties().into_iter().map(|party| {
        let name = if party.this_home { format!("{} (you)", party.name) } else { party.name };
        [name, party.brings, if party.receives { "yes" } else { "no" }.into(), party.fingerprint]
    });
    let lines =
        Vec::from_iter(invitation.explanation().iter().map(|line| priviot_error::printable(line)))
            .join("\n");
    let place = if invitation.is_simulated {
        "\nIt runs in the SIMULATOR, where the server's operator can read every input."
    } else {
        ""
    };
    format!(
        "{lines}{place}\n\n{}",
        output::listing(["party", "brings", "gets the result", "card"], rows, "")
    )
}

fn status_text(status: &JointStatus) -> String {
    match (&status.error, status.state) {
        (Some(error), _) => format!("It has no result: {error}."),
        (_, "waiting") => {
            format!("It waits for {}, until {}.", status.missing.join(", "), status.deadline)
        }
        (_, "running") => "All have joined, and it is running.".into(),
        _ => "It has ended; `priviot job result` opens the reply.".into(),
    }
}

pub fn outputs_document(
    outputs: &[String],
    provenance: &Provenance,
    warnings: &[Warning],
) -> Value {
    let Provenance { trust, job, receipt, .. } = provenance;
    json!({"outputs": outputs, "trust": trust, "job": job, "receipt": receipt, "warnings": warnings})
}

fn show_result(context: &Context, result: JointResult, rows: &RowsOutput) -> Result<()> {
    let save = |bytes: &dyn Fn(&Path) -> Vec<u8>| {
        rows.file().iter().try_for_each(|path| priviot_files::write_output(path, &bytes(path)))
    };
    match result {
        JointResult::NotForThisParty => context.print(&json!({"recipient": false}), |_| {
            "The job has run. Its result is not for this party.".into()
        }),
        JointResult::Model(model) => {
            save(&|path| model.bytes_for(path))?;
            context.print(&*model, super::train::text).map(|()| output::warn_all(&model.warnings))
        }
        JointResult::Statistics(statistics) => {
            save(&|_| format!("{:#}\n", json!(statistics)).into())?;
            context
                .print(&*statistics, super::stats::text)
                .map(|()| output::warn_all(&statistics.warnings))
        }
        JointResult::Outputs(outputs, provenance, warnings) => {
            save(&|_| (outputs.join("\n") + "\n").into())?;
            let document = outputs_document(&outputs, &provenance, &warnings);
            output::note(&format!("trust: {}", provenance.trust.statement()));
            context.print(&document, |_| outputs.join("\n")).map(|()| output::warn_all(&warnings))
        }
        JointResult::Rule(results) => {
            let mut document = json!(results.provenance);
            if context.json && rows.file().is_none() {
                document["readings"] = output::json_rows(|out| {
                    results.write(out, priviot_table::Format::Jsonl, false).map_err(Error::output)
                })?
                .1;
            } else {
                output::write_to(rows.file(), |out| {
                    results.write(out, rows.format(), !rows.no_escape).map_err(Error::output)
                })?;
            }
            document["warnings"] = json!(results.warnings);
            output::note(&format!("trust: {}", results.provenance.trust.statement()));
            output::warn_all(&results.warnings);
            if context.json { context.print(&document, |_| String::new()) } else { Ok(()) }
        }
    }
}

impl Job {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Card { output } => {
                let card = context.owner()?.card();
                priviot_files::write_output(&output, json!(card).to_string().as_bytes())?;
                context.print(&json!({"file": output.display().to_string(), "fingerprint": card.fingerprint()}), |_| {
                    format!("Wrote {}, which holds no secret. Hand it to the other parties; its fingerprint is {}.", output.display(), card.fingerprint())
                })
            }
            Self::List => {
                let waiting = context.owner()?.invitations()?;
                let rows = waiting.iter().map(|invitation| {
                    [invitation.job.hash().to_string(), invitation.terms.parties.join(", ")]
                });
                let jobs = waiting.iter().map(|Invitation { job, terms, .. }| {
                    json!({"job_hash": job.hash(), "kind": job.kind, "parties": terms.parties})
                });
                context.print(&Vec::from_iter(jobs), |_| {
                    output::listing(["job", "parties"], rows, "No job waits for this home.")
                })
            }
            Self::New(new) => new.run(context),
            Self::Join(join) => join.run(context),
            Self::Show(job) => {
                let (owner, invitation) = job.open(context)?;
                let status = owner.job_status(&invitation)?;
                let document = invitation.document(&status);
                context.print(&document, |_| {
                    format!("{}\n\n{}", explanation(&invitation), status_text(&status))
                })
            }
            Self::Status(job) => job.open(context).and_then(|(owner, invitation)| {
                context.print(&owner.job_status(&invitation)?, status_text)
            }),
            Self::Result { job, wait, rows } => {
                job.open(context).and_then(|(owner, invitation)| {
                    show_result(context, owner.job_result(&invitation, None, wait)?, &rows)
                })
            }
            Self::Cancel(job) => {
                job.open(context).and_then(|(owner, invitation)| owner.cancel_job(&invitation))?;
                context.print(&json!({"state": "cancelled"}), |_| {
                    "The server has dropped the job.".into()
                })
            }
            Self::Forget { name } => {
                context.owner()?.forget_input(&name)?;
                context.print(&json!({"name": name, "forgotten": true}), |_| {
                    format!("Destroyed the key of {name}.")
                })
            }
        }
    }
}

fn needs_card(name: &str) -> Error {
    Code::Usage.error(
        format!("{name:?} comes without a card"),
        "write NAME=FILE, with the file from that party's `priviot job card`",
    )
}
