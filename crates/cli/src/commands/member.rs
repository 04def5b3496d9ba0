use std::path::PathBuf;

use priviot_error::Result;
use priviot_files::Draft;
use priviot_sdk::members::{
    self, AcceptWelcome, AddMember, AddedMember, Candidate, ListMembers, MemberInfo, MemberRequest,
    RemoveMembers, RequestMembership, Welcome,
};

use super::home::Lock;
use crate::{
    context::Context,
    flags::Confirm,
    output::{self, Fingerprint, Saved},
};

const FILE_BYTES_MAX: u64 = 1 << 20;

#[derive(clap::Subcommand)]
pub enum Member {
    /// On the newcomer's machine: make a home's keys, and a request for an admin
    Request {
        /// It holds no secret
        #[arg(short, long, value_name = "FILE", default_value = "request.json")]
        output: PathBuf,
        #[command(flatten)]
        lock: Lock,
    },
    /// Admit the home that made a request, and write its welcome
    Add(Add),
    /// On the newcomer's machine: enter the catalogue that a welcome names
    Join { welcome: PathBuf },
    /// List the members and their roles
    List,
    /// Remove members, replace every key that they had, and revoke the tokens that they issued
    Remove {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        /// A member whom they let in, or the id of a token, that you know to be in other hands; may be repeated
        #[arg(long, value_name = "NAME")]
        keep: Vec<String>,
        #[command(flatten)]
        confirm: Confirm,
    },
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// From `priviot member request`
    #[arg(long, value_name = "FILE")]
    request: PathBuf,
    #[arg(long)]
    role: RoleName,
    /// A stream that an analyst may read; may be repeated
    #[arg(long = "stream", value_name = "NAME")]
    streams: Vec<String>,
    /// It holds no secret
    #[arg(short, long, value_name = "FILE", default_value = "welcome.json")]
    output: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RoleName {
    /// Reads and changes everything
    Admin,
    /// Enrols and labels devices, and has no stream's key
    Enroller,
    /// Reads the named streams
    Analyst,
}

impl Member {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Request { output, lock } => {
                let Candidate { fingerprint, request } = context
                    .call()?
                    .perform(RequestMembership { passphrase: lock.passphrase()? })?;
                priviot_files::write_output(&output, &priviot_api::to_json(&request))?;
                let saved = Saved::new(Fingerprint { fingerprint }, &output);
                context.print(&saved, |Saved { reply: Fingerprint { fingerprint }, file }| {
                    format!("Send {file} to an admin, and read them its fingerprint: {fingerprint}\nThey run `priviot member add`, and you then run `priviot member join welcome.json`.")
                })
            }
            Self::Add(add) => add.run(context),
            Self::Join { welcome } => {
                let welcome = Welcome::from_json(&priviot_files::read(&welcome, FILE_BYTES_MAX)?)?;
                context.show(AcceptWelcome { welcome }, |joined| {
                    format!(
                        "Joined. Check with the admin that the catalogue is {}.",
                        joined.catalogue
                    )
                })
            }
            Self::List => context.show(ListMembers {}, |members| list(members)),
            Self::Remove { names, keep, confirm } => {
                context.confirmed(&confirm)?.show(RemoveMembers { names, keep }, |removed| {
                    super::key::text(&removed.departure)
                })
            }
        }
    }
}

fn list(members: &[MemberInfo]) -> String {
    let rows = members.iter().cloned().map(|member| {
        let status = match member {
            MemberInfo { removed: true, .. } => "removed",
            MemberInfo { this_home: true, .. } => "this home",
            _ => "",
        };
        [
            member.name,
            member.role.into(),
            member.streams.join(", "),
            member.fingerprint,
            status.into(),
        ]
    });
    output::listing(["member", "role", "streams", "fingerprint", ""], rows, "")
}

impl Add {
    fn run(self, context: &Context) -> Result<()> {
        let role = match self.role {
            RoleName::Admin => members::RoleName::Admin,
            RoleName::Enroller => members::RoleName::Enroller,
            RoleName::Analyst => members::RoleName::Analyst,
        };
        let request =
            MemberRequest::from_json(&priviot_files::read(&self.request, FILE_BYTES_MAX)?)?;
        let file = Draft::output(&self.output)?;
        let added = context.call()?.perform(AddMember {
            name: self.name,
            request,
            role,
            streams: self.streams,
        })?;
        file.with(&priviot_api::to_json(&added.welcome))?.replace()?;
        context.print(&Saved::new(added, &self.output), |Saved { reply, file }| {
            let AddedMember { name, fingerprint, catalogue, .. } = reply;
            format!("Added {name}, whose fingerprint is {fingerprint}.\nSend them {file}, and read them the catalogue's fingerprint: {catalogue}")
        })
    }
}
