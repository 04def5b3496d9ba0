use std::path::PathBuf;

use priviot_error::{Code, Result};
use priviot_files::Draft;
use priviot_frame::EPOCH_LENGTH_DEFAULT;
use priviot_owner::Enrolment;
use serde_json::json;

use crate::{context::Context, flags::SuiteFlags, output};

#[derive(clap::Subcommand)]
pub enum Device {
    /// Enrol a device, and write its key
    Add(Add),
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

#[derive(clap::Args)]
pub struct Add {
    name: String,
    #[arg(long)]
    stream: String,
    #[command(flatten)]
    suite: SuiteFlags,
    /// Frames sealed under one key
    #[arg(long, value_name = "FRAMES", default_value_t = EPOCH_LENGTH_DEFAULT)]
    epoch_length: u32,
    /// The key file, which must not exist yet [default: NAME.key.json]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Device {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add(add) => add.run(context),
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

impl Add {
    fn run(self, context: &Context) -> Result<()> {
        let safe_name = self
            .name
            .replace(|character: char| !character.is_alphanumeric() && character != '-', "_");
        let path = self.output.unwrap_or_else(|| format!("{safe_name}.key.json").into());
        if path.exists() {
            return Err(Code::AlreadyExists
                .error(format!("{} exists already", path.display()), "name another file with -o"));
        }
        let file = Draft::new(&path)?;
        let enrolment = Enrolment {
            stream: self.stream,
            devices: vec![self.name],
            suite: self.suite.suite()?,
            epoch_length: self.epoch_length,
        };
        let enrolled = context.owner()?.enrol(&enrolment)?.remove(0);
        file.with(&enrolled.key_file())?.create()?;
        let path = path.display().to_string();
        context.print(&json!({"name": enrolled.device, "sender_id": enrolled.sender, "key_file": path}), |_| {
            format!("Enrolled {} as sender {}.\nIts key is in {path}: load it into one device, then delete the file.", enrolled.device, enrolled.sender)
        })
    }
}
