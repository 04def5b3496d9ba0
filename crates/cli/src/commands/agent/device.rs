use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::SocketAddr,
    ops::ControlFlow,
    path::PathBuf,
    sync::mpsc,
};

use priviot_abe::{Document, Key};
use priviot_attest::Trust;
use priviot_edge::{AgentAccess, Device, Event, MESSAGE_BYTES_MAX, Route, Sender};
use priviot_error::{Code, Error, Result, printable};
use serde::Serialize;

use crate::{
    commands::{
        abe::{AuthorityFlag, PublicFlag},
        agent_trust::TrustFlag,
    },
    context::Context,
    output,
};

#[derive(clap::Args)]
struct DeviceFlags {
    /// From `priviot abe keygen --device`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// [default: enhanced with --agent, else direct]
    #[arg(long)]
    route: Option<RouteName>,
    /// This device's agent
    #[arg(long, value_name = "HOST:PORT")]
    agent: Option<String>,
    /// Keeps the agent's attestation between runs [default: the key's file, with .session added]
    #[arg(long, value_name = "FILE", requires = "agent")]
    session: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustFlag,
    #[command(flatten)]
    public: PublicFlag,
    #[command(flatten)]
    authority: AuthorityFlag,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum RouteName {
    /// No offloading: this device does its own pairings
    Direct,
    /// The agent does the pairings, and this device carries the ciphertext
    Reference,
    /// The agent does the pairings and talks to the other side
    Enhanced,
}

#[derive(clap::Args)]
pub struct Send {
    /// [default: each line of standard input]
    messages: Vec<String>,
    /// What the receiver printed: its address, or its agent's and its inbox
    #[arg(long, value_name = "HOST:PORT[/INBOX]")]
    to: String,
    /// Who may read, such as "controller and site:north"
    #[arg(long)]
    policy: String,
    /// Send this file as one message; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "messages")]
    file: Vec<PathBuf>,
    #[command(flatten)]
    device: DeviceFlags,
}

#[derive(clap::Args)]
pub struct Receive {
    /// On the direct and reference routes; port 0 takes any free one [default: 127.0.0.1:7449]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// On the enhanced route: what senders add to the agent's address, if several devices receive there
    #[arg(long, value_name = "NAME")]
    inbox: Option<String>,
    /// Stop when the first conversation ends
    #[arg(long)]
    once: bool,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    device: DeviceFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One message a line, with control characters spelled out
    Text,
    /// One message a line, in hexadecimal
    Hex,
    /// The messages' bytes, with nothing between them
    Raw,
}

impl DeviceFlags {
    fn route(&self) -> RouteName {
        self.route.unwrap_or(if self.agent.is_some() {
            RouteName::Enhanced
        } else {
            RouteName::Direct
        })
    }

    fn device(&self, context: &Context) -> Result<Device> {
        let access = |address: &String| -> Result<_> {
            let session =
                self.session.clone().unwrap_or_else(|| self.key.with_added_extension("session"));
            Ok(AgentAccess {
                address: address.clone(),
                verifier: self.trust.verifier(context)?,
                session,
            })
        };
        let route = match (self.route(), &self.agent) {
            (RouteName::Direct, None) => Route::Direct(self.public.path(&self.authority, context)?),
            (RouteName::Reference, Some(address)) => Route::Reference(access(address)?),
            (RouteName::Enhanced, Some(address)) => Route::Enhanced(access(address)?),
            (RouteName::Direct, Some(_)) => {
                return Err(Code::Usage.error("the direct route has no agent", "leave out --agent"));
            }
            (_, None) => return Err(Code::Usage.error("this route needs an agent", "pass --agent")),
        };
        Device::new(Key::read(&self.key)?, route)
    }
}

impl Send {
    pub fn run(self, context: &Context) -> Result<()> {
        let policy = self.policy.parse()?;
        let files =
            self.file.iter().map(|path| priviot_files::read(path, MESSAGE_BYTES_MAX as u64));
        let files: Vec<_> = files.collect::<Result<_>>()?;
        let device = self.device.device(context)?;
        let mut sender = device.connect(&self.to, &policy)?;
        self.messages.iter().try_for_each(|message| sender.send(message.as_bytes()))?;
        files.iter().try_for_each(|file| sender.send(file))?;
        if self.messages.is_empty() && files.is_empty() {
            send_lines(&mut sender)?;
        }
        let receiver = sender.receiver().to_string();
        let tally = sender.finish()?;
        if tally.undecryptable > 0 {
            let failed = tally.undecryptable;
            let all = tally.undecryptable.saturating_add(tally.delivered);
            return Err(Code::Denied.error(
                format!("the receiver could not decrypt {failed} of {all} messages"),
                "its key or its agent's does not meet the policy, or is revoked",
            ));
        }
        let document = Sent { delivered: tally.delivered, trust: device.trust(), receiver };
        context.print(&document, |_| format!("Delivered {} messages.", tally.delivered))
    }
}

#[derive(Serialize)]
struct Sent {
    delivered: u64,
    /// Of the agent, if the route has one.
    trust: Option<Trust>,
    receiver: String,
}

#[derive(Serialize)]
struct Received {
    text: Option<String>,
    hex: String,
    signature: Option<String>,
}

fn send_lines(sender: &mut Sender) -> Result<()> {
    let mut input = BufReader::new(io::stdin());
    let mut line = Vec::new();
    loop {
        line.clear();
        // With room for the line's end, and one byte more, which the sender then refuses.
        let read = input.by_ref().take(MESSAGE_BYTES_MAX as u64 + 3).read_until(b'\n', &mut line);
        if read.map_err(|error| Error::file("read", "the standard input".as_ref(), &error))? == 0 {
            return Ok(());
        }
        let text = line.strip_suffix(b"\n").map(|text| text.strip_suffix(b"\r").unwrap_or(text));
        sender.send(text.unwrap_or(&line))?;
        // The next line may be long in coming, and a failure should not wait for it.
        if input.buffer().is_empty() {
            sender.confirm()?;
        }
    }
}

impl Receive {
    pub fn run(self, context: &Context) -> Result<()> {
        let is_enhanced = self.device.route() == RouteName::Enhanced;
        let has_other_flag = if is_enhanced { self.listen.is_some() } else { self.inbox.is_some() };
        if has_other_flag {
            let cause = "the enhanced route takes --inbox, and the others take --listen";
            return Err(Code::Usage.error(cause, "leave out the other"));
        }
        if context.json && !self.once {
            return Err(Code::Usage.error("one JSON document needs an end", "pass --once"));
        }
        let address = self.listen.unwrap_or(([127, 0, 0, 1], 7449).into());
        let device = self.device.device(context)?;
        let (receiver, to) = device.listen(address, &self.inbox.unwrap_or_default())?;
        output::note(&format!("Receiving. A sender passes: --to {to}"));

        let (collect, collected) = mpsc::channel();
        let json = context.json;
        let mut signatures = std::collections::HashMap::new();
        receiver.run(move |event| {
            match event {
                Event::Opened(number, proof) => {
                    output::note(&format!("conversation {number} is signed by: {proof}"));
                    signatures.insert(number, proof.to_string());
                }
                Event::Message(number, bytes) if json => drop(collect.send(Received {
                    text: str::from_utf8(&bytes).ok().map(String::from),
                    hex: hex::encode(&bytes),
                    signature: signatures.get(&number).cloned(),
                })),
                Event::Message(_, bytes) => self.format.write(bytes).map_err(Error::output)?,
                Event::Undecryptable(number, error) => {
                    output::warn(&format!(
                        "a message of conversation {number} is dropped: {error}"
                    ));
                }
                Event::Refused(error) => output::warn(&format!("a caller is refused: {error}")),
                Event::Ended(_, error) if self.once => {
                    return error.map_or(Ok(ControlFlow::Break(())), Err);
                }
                Event::Ended(number, error) => {
                    signatures.remove(&number);
                    error.inspect(|error| {
                        output::warn(&format!("conversation {number} broke off: {error}"))
                    });
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        context.print_if_json(&Vec::from_iter(collected.try_iter()))
    }
}

impl Format {
    fn write(self, message: Vec<u8>) -> io::Result<()> {
        let bytes = match self {
            Self::Text => (printable(&String::from_utf8_lossy(&message)) + "\n").into(),
            Self::Hex => (hex::encode(message) + "\n").into(),
            Self::Raw => message,
        };
        let mut out = io::stdout().lock();
        out.write_all(&bytes).and_then(|()| out.flush())
    }
}
