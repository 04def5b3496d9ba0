use std::path::PathBuf;

use priviot_error::{Code, Result};
use priviot_owner::{MemberRequest, NewRole, Owner, Welcome};
use serde_json::json;

use super::home::{Lock, access};
use crate::{context::Context, flags::Confirm, output};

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
    #[arg(long = "stream", value_name = "NAME", required_if_eq("role", "analyst"))]
    streams: Vec<String>,
    /// It holds no secret
    #[arg(short, long, value_name = "FILE", default_value = "welcome.json")]
    output: PathBuf,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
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
                let request = context.home()?.request_membership(access(&lock.passphrase()?))?;
                priviot_files::write_output(&output, json!(request).to_string().as_bytes())?;
                let path = output.display().to_string();
                let fingerprint = request.fingerprint();
                context.print(&json!({"file": path, "fingerprint": fingerprint}), |_| {
                    format!("Send {path} to an admin, and read them its fingerprint: {fingerprint}\nThey run `priviot member add`, and you then run `priviot member join welcome.json`.")
                })
            }
            Self::Add(add) => add.run(context),
            Self::Join { welcome } => {
                let welcome = Welcome::from_json(&priviot_files::read(&welcome, FILE_BYTES_MAX)?)?;
                let owner = context.unlock(|home, access| Owner::join(home, welcome, access))?;
                let own = owner.members().into_iter().find(|member| member.this_home);
                let catalogue = owner.catalogue_fingerprint();
                context.print(&json!({"member": own, "catalogue": catalogue}), |_| {
                    format!("Joined. Check with the admin that the catalogue is {catalogue}.")
                })
            }
            Self::List => context.print(&context.owner()?.members(), |members| {
                let rows = members.iter().map(|member| {
                    let status = if member.removed {
                        "removed"
                    } else if member.this_home {
                        "this home"
                    } else {
                        ""
                    };
                    [
                        member.name.clone(),
                        member.role.into(),
                        member.streams.join(", "),
                        member.fingerprint.clone(),
                        status.into(),
                    ]
                });
                output::listing(["member", "role", "streams", "fingerprint", ""], rows, "")
            }),
            Self::Remove { names, keep, confirm } => {
                let mut owner = context.owner()?;
                let plan = owner.plan_removal(&names, &keep)?;
                let losses = super::key::losses(&plan);
                confirm.ask(&format!(
                    "This is for good, and replaces the keys of the catalogue and of every stream.\n{losses}"
                ))?;
                owner.remove_members(&plan)?;
                let mut result = json!(plan);
                result["name"] = names[0].clone().into();
                result["removed"] = true.into();
                context.print(&result, |_| losses + &super::key::exposure(&plan.devices_to_rekey))
            }
        }
    }
}

impl Add {
    fn run(self, context: &Context) -> Result<()> {
        let role = match self.role {
            RoleName::Analyst => NewRole::Analyst(self.streams),
            _ if !self.streams.is_empty() => {
                return Err(Code::Usage
                    .error("only an analyst is limited to streams", "leave out --stream"));
            }
            RoleName::Admin => NewRole::Admin,
            RoleName::Enroller => NewRole::Enroller,
        };
        let request =
            MemberRequest::from_json(&priviot_files::read(&self.request, FILE_BYTES_MAX)?)?;
        let mut owner = context.owner()?;
        let file = priviot_files::Draft::output(&self.output)?;
        file.with(json!(owner.add_member(&self.name, &role, &request)?).to_string().as_bytes())?
            .replace()?;
        let name = self.name;
        let path = self.output.display().to_string();
        let fingerprint = request.fingerprint();
        let catalogue = owner.catalogue_fingerprint();
        context.print(&json!({"name": name, "fingerprint": fingerprint, "file": path, "catalogue": catalogue}), |_| {
            format!("Added {name}, whose fingerprint is {fingerprint}.\nSend them {path}, and read them the catalogue's fingerprint: {catalogue}")
        })
    }
}
