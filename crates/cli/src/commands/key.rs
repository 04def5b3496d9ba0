use priviot_error::Result;
use priviot_owner::DeviceInfo;
use serde_json::json;

use crate::{context::Context, flags::Confirm, output};

#[derive(clap::Subcommand)]
pub enum Key {
    /// Replace the recovery key, and the keys of the catalogue and of every stream
    Rotate {
        /// Someone else may have had the old recovery key, so every device needs a new key
        #[arg(long)]
        stolen: bool,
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
            Self::Rotate { stolen, confirm } => {
                confirm.ask(
                    "The present recovery key will stop working, and a new one will be shown once.",
                )?;
                let (key, exposed) =
                    (owner.rotate_keys(stolen)?.expose(), owner.exposed_devices()?);
                context.print(&json!({"recovery_key": *key, "devices_to_rekey": exposed}), |_| {
                    format!("New recovery key, shown only now:\n\n  {}\n\nMake a new backup, then destroy the old key.\n{}", *key, exposure(&exposed))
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
