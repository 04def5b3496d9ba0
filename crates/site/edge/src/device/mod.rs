//! A device's part in a conversation. The routes differ in who does the pairings, and who holds the
//! connection to the peer. Sender and receiver each choose their own.

mod agent;
mod alone;
mod held;
mod relayed;

use std::{
    net::{SocketAddr, TcpListener},
    ops::ControlFlow,
    path::PathBuf,
    sync::Arc,
};

use priviot_abe::{Key, Policy, Proof};
use priviot_agent::conversation::{Tally, check_inbox, check_message};
use priviot_attest::Trust;
use priviot_error::{Error, Result};

pub use agent::AgentAccess;
use agent::{Agent, Line};
use alone::Alone;
use held::Pairings;

use crate::check_address;

/// A sender waits for the receiver after this many messages or bytes, which bounds every queue.
const WINDOW_MESSAGES: u64 = 64;
const WINDOW_BYTES: usize = 4 << 20;

pub enum Route {
    /// No offloading: the device does its own pairings, with the authority's public file at this path.
    Direct(PathBuf),
    /// The agent does the pairings, and the device carries the ciphertext.
    Reference(AgentAccess),
    /// The agent does the pairings and talks to the peer.
    Enhanced(AgentAccess),
}

#[derive(Clone)]
pub struct Device {
    key: Arc<Key>,
    means: Means,
}

#[derive(Clone)]
enum Means {
    Direct(Alone),
    Reference(Arc<Agent>),
    Enhanced(Arc<Agent>),
}

/// What a receiver sees. The number tells concurrent conversations apart.
pub enum Event {
    /// A device of the group has signed. The authority can tell which.
    Opened(u64, Box<Proof>),
    Message(u64, Vec<u8>),
    Undecryptable(u64, Error),
    /// With an error if messages may be missing from its end.
    Ended(u64, Option<Error>),
    /// A caller that never proved to be a device. On the enhanced route only the agent hears of it.
    Refused(Error),
}

type Sink = Box<dyn FnMut(Event) -> Result<ControlFlow<()>> + Send>;

trait Outgoing {
    fn post(&mut self, message: &[u8]) -> Result<()>;
    fn confirm(&mut self, is_last: bool) -> Result<Tally>;
}

pub struct Sender {
    outgoing: Box<dyn Outgoing>,
    receiver: Proof,
    unconfirmed_messages: u64,
    unconfirmed_bytes: usize,
}

pub struct Receiver {
    device: Device,
    incoming: Incoming,
}

enum Incoming {
    Listener(TcpListener),
    Inbox(Box<Line>),
}

impl Device {
    pub fn new(key: Key, route: Route) -> Result<Self> {
        let key = Arc::new(key);
        let means = match route {
            Route::Direct(public) => Means::Direct(Alone::new(key.clone(), public)?),
            Route::Reference(access) => Means::Reference(Agent::new(key.clone(), access)?.into()),
            Route::Enhanced(access) => Means::Enhanced(Agent::new(key.clone(), access)?.into()),
        };
        Ok(Self { key, means })
    }

    /// What the agent's evidence said, once it has been reached.
    pub fn trust(&self) -> Option<Trust> {
        match &self.means {
            Means::Direct(_) => Some(Trust::Local),
            Means::Reference(agent) | Means::Enhanced(agent) => agent.trust(),
        }
    }

    fn pairings(&self) -> Result<Box<dyn Pairings>> {
        Ok(match &self.means {
            Means::Direct(alone) => Box::new(alone.clone()),
            Means::Reference(agent) | Means::Enhanced(agent) => Box::new(agent.line()?),
        })
    }

    /// `to` is `HOST:PORT` of a device, or of its agent with an optional `/INBOX`.
    pub fn connect(&self, to: &str, policy: &Policy) -> Result<Sender> {
        let (address, inbox) = to.split_once('/').unwrap_or((to, ""));
        check_address(address).and(check_inbox(inbox))?;
        let (outgoing, receiver) = match &self.means {
            Means::Enhanced(agent) => {
                relayed::connect(&self.key, agent.line()?, address, inbox, policy)
            }
            _ => held::connect(self, address, inbox, policy),
        }?;
        Ok(Sender { outgoing, receiver, unconfirmed_messages: 0, unconfirmed_bytes: 0 })
    }

    /// On the enhanced route the device takes `inbox` at its agent, and on the others it listens at
    /// `address`. Also returns what a sender must connect to.
    pub fn listen(self, address: SocketAddr, inbox: &str) -> Result<(Receiver, String)> {
        check_inbox(inbox)?;
        if let Means::Enhanced(agent) = &self.means {
            let line = relayed::listen(agent.line()?, inbox)?;
            let to = format!("{}/{inbox}", agent.address()).trim_end_matches('/').into();
            return Ok((Receiver { device: self, incoming: Incoming::Inbox(line.into()) }, to));
        }
        // A key or an agent that is refused should be so now, and not at the first call.
        self.pairings()?.kit()?;
        let (listener, address) = crate::listen(address)?;
        Ok((Receiver { device: self, incoming: Incoming::Listener(listener) }, address.to_string()))
    }
}

impl Sender {
    /// The receiver's group signature.
    pub fn receiver(&self) -> &Proof {
        &self.receiver
    }

    /// It has arrived only once a later confirmation succeeds.
    pub fn send(&mut self, message: &[u8]) -> Result<()> {
        check_message(message)?;
        if self.unconfirmed_messages >= WINDOW_MESSAGES || self.unconfirmed_bytes >= WINDOW_BYTES {
            self.confirm()?;
        }
        self.unconfirmed_messages += 1;
        self.unconfirmed_bytes += message.len();
        self.outgoing.post(message)
    }

    /// Waits until the receiving device has dealt with all so far.
    pub fn confirm(&mut self) -> Result<Tally> {
        self.unconfirmed_messages = 0;
        self.unconfirmed_bytes = 0;
        self.outgoing.confirm(false)
    }

    pub fn finish(mut self) -> Result<Tally> {
        self.outgoing.confirm(true)
    }
}

impl Receiver {
    /// Until `sink` breaks or fails. A message is confirmed to its sender only after `sink` took it.
    pub fn run(
        self,
        sink: impl FnMut(Event) -> Result<ControlFlow<()>> + Send + 'static,
    ) -> Result<()> {
        match self.incoming {
            Incoming::Listener(listener) => held::receive(self.device, listener, Box::new(sink)),
            Incoming::Inbox(line) => relayed::receive(&self.device.key, *line, Box::new(sink)),
        }
    }
}
