mod delivery;
mod keys;

use priviot_error::Result;

use crate::{context::Context, output};

#[derive(clap::Subcommand)]
pub enum Device {
    /// Enrol a device or a fleet, and hand out the keys
    Add(keys::Add),
    /// Give a device a new key; the frames that the store has now still count
    Rekey(keys::Rekey),
    /// List each sender: a device has one for each enrolment or import
    List {
        /// Only this stream
        #[arg(long)]
        stream: Option<String>,
    },
    /// Stop counting a device's frames after those that the store has now
    Revoke {
        name: String,
        /// Needed only if several streams have a device of this name
        #[arg(long)]
        stream: Option<String>,
    },
}

impl Device {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add(add) => add.run(context),
            Self::Rekey(rekey) => rekey.run(context),
            Self::List { stream } => context.print(&context.owner()?.devices(stream.as_deref())?, |devices| {
                let rows = devices.iter().map(|device| {
                    [device.name.clone(), device.stream.clone(), device.sender_id.to_string(), device.cipher.name().into(), device.status.into()]
                });
                output::listing(["device", "stream", "sender", "cipher", "status"], rows, "No devices yet. Try: priviot device add NAME --stream STREAM")
            }),
            Self::Revoke { name, stream } => context.print(&context.owner()?.revoke_device(&name, stream.as_deref())?, |revoked| {
                let newest = revoked.newest.map(|time| format!(", up to {time}")).unwrap_or_default();
                format!("Revoked {name}. Its {} frames so far still count{newest}; no later one will.", revoked.frames)
            }),
        }
    }
}
