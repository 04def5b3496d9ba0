use priviot_error::Result;
use priviot_owner::{Departure, DeviceInfo};
use serde_json::json;

use crate::{context::Context, flags::Confirm, output};

#[derive(clap::Subcommand)]
pub enum Key {
    /// Replace the recovery key, and the keys of the catalogue and of every stream
    Rotate {
        /// Someone else may have had the old recovery key, so the homes made with it are removed, and every device needs a new key
        #[arg(long)]
        stolen: bool,
        /// A member, or the id of a token, that you know to be in the right hands; may be repeated
        #[arg(long, value_name = "NAME", requires = "stolen")]
        keep: Vec<String>,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Keep this home's key under an external command, such as a KMS or a hardware token
    Protect {
        /// A shell command that encrypts its standard input to its standard output
        #[arg(long, value_name = "COMMAND")]
        wrap: String,
        /// The one that decrypts; the home keeps it, and runs it for each command
        #[arg(long, value_name = "COMMAND")]
        unwrap: String,
    },
}

impl Key {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut owner = context.owner()?;
        match self {
            Self::Rotate { stolen, keep, confirm } => {
                let plan = owner.plan_rotation(stolen, &keep)?;
                let losses = losses(&plan);
                confirm.ask(&format!(
                    "The present recovery key will stop working, and a new one will be shown once.\n{losses}"
                ))?;
                owner.rotate_keys(&plan, |key| {
                    let key = key.expose();
                    let mut result = json!(plan);
                    result["recovery_key"] = key.as_str().into();
                    context.print(&result, |_| {
                        format!(
                            "New recovery key, shown only now:\n\n  {}\n\nMake a new backup, then destroy the old key.\n{losses}{}",
                            *key,
                            exposure(&plan.devices_to_rekey)
                        )
                    })?;
                    output::make_durable()
                })
            }
            Self::Protect { wrap, unwrap } => {
                owner.protect_with(&wrap, &unwrap)?;
                context.print(&json!({"unwrap": unwrap}), |_| {
                    "The home's key is wrapped. `priviot passphrase` undoes that.".into()
                })
            }
        }
    }
}

/// A line for the members who go, and one for the tokens.
pub fn losses(plan: &Departure) -> String {
    let lists = [("Members removed", &plan.members), ("Tokens revoked", &plan.tokens)];
    let filled = lists.into_iter().filter(|(_, names)| !names.is_empty());
    filled.map(|(heading, names)| format!("{heading}: {}\n", names.join(", "))).collect()
}

pub fn exposure(devices: &[DeviceInfo]) -> String {
    if devices.is_empty() {
        return "No former member could know the key of an active device.".into();
    }
    let rows = devices.iter().map(|device| [device.name.clone(), device.stream.clone()]);
    format!(
        "A former member could know the keys of these devices. Run `priviot device rekey` for each:\n{}",
        output::listing(["device", "stream"], rows, "")
    )
}
