mod delivery;
mod keys;

use priviot_error::Result;

use crate::{
    context::Context,
    flags::{self, Confirm},
    output,
};

#[derive(clap::Subcommand)]
pub enum Device {
    /// Enrol a device or a fleet, and hand out the keys
    Add(keys::Add),
    /// Give a device a new key; the old one counts until the first frame under the new one arrives
    Rekey(keys::Rekey),
    /// List each sender: a device has one for each enrolment or import
    List {
        /// Only this stream
        #[arg(long)]
        stream: Option<String>,
    },
    /// Erase a device's frames and keys, all of them or the older ones
    Erase {
        name: String,
        /// Needed only if several streams have a device of this name
        #[arg(long)]
        stream: Option<String>,
        /// Only readings before this time, or older than this, such as 2026-03-01 or 90d
        #[arg(long, value_name = "TIME")]
        before: Option<String>,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Show or set a device's labels, for --by and --where
    Label {
        name: String,
        /// Such as site=north; site= ends the label
        #[arg(value_name = "LABEL=VALUE")]
        labels: Vec<String>,
        /// Needed only if several streams have a device of this name
        #[arg(long)]
        stream: Option<String>,
        /// [default: always for a label's first value, and now for a later one]
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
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
            Self::Erase { name, stream, before, confirm } => {
                let owner = context.owner()?;
                let zone = context.timezone()?;
                let before = before.map(|text| priviot_owner::parse_cutoff(&text, zone.as_deref()));
                let plan =
                    owner.plan_device_erasure(&name, stream.as_deref(), before.transpose()?)?;
                super::erase::erase(context, owner, &confirm, vec![plan])
            }
            Self::Label { name, labels, stream, from } => {
                let from = flags::time(&from, context.timezone()?.as_deref())?;
                let labels = context.owner()?.label(&name, stream.as_deref(), &labels, from)?;
                context.print(&labels, |labels| {
                    let rows = labels.iter().map(|label| {
                        let from = label.from.map_or("always".into(), |from| from.to_string());
                        [label.name.clone(), label.value.clone().unwrap_or("-".into()), from]
                    });
                    output::listing(["label", "value", "from"], rows, "No labels.")
                })
            }
            Self::List { stream } => list(context, stream.as_deref()),
            Self::Revoke { name, stream } => {
                let revoked = context.owner()?.revoke_device(&name, stream.as_deref())?;
                output::warn_all(&revoked.warnings);
                let newest = revoked.newest.map(|time| format!(", up to {time}"));
                let frames = revoked.frames;
                let newest = newest.unwrap_or_default();
                context.print(&revoked, |_| {
                    format!("Revoked {name}. Its {frames} frames so far still count{newest}; no later one will.")
                })
            }
        }
    }
}

fn list(context: &Context, stream: Option<&str>) -> Result<()> {
    let (devices, warnings) = context.owner()?.activity(stream)?;
    output::warn_all(&warnings);
    context.print(&devices, |devices| {
        let rows = devices.iter().map(|priviot_owner::DeviceActivity { device, heard }| {
            let [last_seen, frames, gaps] = heard.map_or_else(Default::default, |heard| {
                let last_seen = heard.last_seen.map_or("never".into(), |time| format!("{time:.0}"));
                [last_seen, heard.frames.to_string(), heard.gaps.to_string()]
            });
            let status = if device.needs_rekey { "needs rekey" } else { device.status };
            let sender = device.sender_id.to_string();
            let cipher = device.cipher.name().into();
            [
                device.name.clone(),
                device.stream.clone(),
                sender,
                cipher,
                status.into(),
                last_seen,
                frames,
                gaps,
            ]
        });
        let headings =
            ["device", "stream", "sender", "cipher", "status", "last seen", "frames", "gaps"];
        output::listing(
            headings,
            rows,
            "No devices yet. Try: priviot device add NAME --stream STREAM",
        )
    })
}
