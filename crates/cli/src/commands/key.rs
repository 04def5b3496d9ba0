use priviot_error::Result;
use priviot_sdk::{
    devices::DeviceInfo,
    homes::ProtectKey,
    members::{self, Departure, RotateKeys, Rotated},
};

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
        match self {
            Self::Rotate { stolen, keep, confirm } => {
                let hand_over = |rotated: &Rotated| {
                    context.print(rotated, |Rotated { departure, recovery_key }| {
                        format!(
                            "New recovery key, shown only now:\n\n  {}\n\nMake a new backup, then destroy the old key.\n{}",
                            **recovery_key,
                            text(departure)
                        )
                    })?;
                    output::make_durable()
                };
                context
                    .confirmed(&confirm)?
                    .perform(RotateKeys { stolen, keep, hand_over: &hand_over })
                    .map(drop)
            }
            Self::Protect { wrap, unwrap } => context.show(ProtectKey { wrap, unwrap }, |_| {
                "The home's key is wrapped. `priviot passphrase` undoes that.".into()
            }),
        }
    }
}

pub fn text(departure: &Departure) -> String {
    members::describe(departure) + &exposure(&departure.devices_to_rekey)
}

fn exposure(devices: &[DeviceInfo]) -> String {
    if devices.is_empty() {
        return "No former member could know the key of an active device.".into();
    }
    let rows = devices.iter().map(|device| [device.name.clone(), device.stream.clone()]);
    format!(
        "A former member could know the keys of these devices. Run `priviot device rekey` for each:\n{}",
        output::listing(["device", "stream"], rows, "")
    )
}
