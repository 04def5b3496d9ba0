//! An authority, and two devices with an agent each, on loopback. The workers are threads.

use std::{
    net::SocketAddr,
    ops::ControlFlow,
    os::unix::net::UnixStream,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use priviot_abe::{Access, Authority, Key, Policy, Role};
use priviot_attest::{Attester, Evidence, InsecureSimulator};
use priviot_edge::{AgentAccess, Device, Event, Host, Route, Verifier};
use priviot_error::{Error, Result};
use priviot_job::Digest;
use tempfile::TempDir;

pub const ROUTES: [&str; 3] = ["direct", "reference", "enhanced"];

pub fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

pub fn policy() -> Policy {
    "controller and level >= 2".parse().unwrap()
}

struct Counting(InsecureSimulator, Arc<AtomicUsize>);

impl Attester for Counting {
    fn evidence(&self, report_data: &[u8; 64]) -> Result<Evidence> {
        self.1.fetch_add(1, Ordering::SeqCst);
        self.0.evidence(report_data)
    }
}

pub struct Agent {
    pub address: String,
    pub attestations: Arc<AtomicUsize>,
}

impl Agent {
    pub fn start(authority: Digest, simulator: InsecureSimulator) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let attestations = Arc::default();
        let attester = Counting(simulator, Arc::clone(&attestations));
        thread::spawn(move || priviot_agent::serve(&mut &theirs, &mut &theirs, Ok(&attester), &[]));
        let host = Host::new(ours.try_clone().unwrap(), ours, authority, None).unwrap();
        let (listener, address) = priviot_edge::listen(any_port()).unwrap();
        thread::spawn(move || host.run(listener));
        Self { address: address.to_string(), attestations }
    }
}

/// Device 0 is the sensor, and device 1 the valve.
pub struct Site {
    pub folder: TempDir,
    pub keys: [Key; 2],
    pub agents: [Agent; 2],
}

impl Site {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut authority = Authority::create(folder.path(), None).unwrap();
        let id = authority.bulletin().parameters().id();
        let agents = [0, 1].map(|_| Agent::start(id, InsecureSimulator::default()));
        let keys =
            [(0, "sensor", "sensor"), (1, "valve", "controller, level=2")].map(|(n, name, own)| {
                let access = Some(Access::Attributes(own.parse().unwrap()));
                let key = authority.issue(name, Role::Device, access.clone()).unwrap();
                let role =
                    Role::Agent { address: agents[n].address.clone(), serves: vec![name.into()] };
                authority.issue(&format!("{name}'s agent"), role, access).unwrap();
                key
            });
        drop(authority);
        let site = Self { folder, keys, agents };
        site.provision(&[]).unwrap();
        site
    }

    pub fn authority(&self) -> Authority {
        Authority::open(self.folder.path(), || Ok(None)).unwrap()
    }

    pub fn public(&self) -> PathBuf {
        Authority::public_path(self.folder.path())
    }

    pub fn provision(&self, names: &[&str]) -> Result<()> {
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        let outcomes = Verifier::InsecureSimulator.provision_all(self.authority(), &names)?;
        outcomes.into_iter().try_for_each(|(_, outcome)| outcome.map(drop))
    }

    pub fn access(&self, device: usize) -> AgentAccess {
        AgentAccess {
            address: self.agents[device].address.clone(),
            verifier: Verifier::InsecureSimulator,
            session: self.folder.path().join(format!("{device}.session")),
        }
    }

    pub fn device_on(&self, device: usize, route: Route) -> Device {
        Device::new(self.keys[device].clone(), route).unwrap()
    }

    pub fn device(&self, device: usize, route: &str) -> Device {
        let route = match route {
            "direct" => Route::Direct(self.public()),
            "reference" => Route::Reference(self.access(device)),
            _ => Route::Enhanced(self.access(device)),
        };
        self.device_on(device, route)
    }
}

pub struct Inbox {
    pub to: String,
    events: mpsc::Receiver<Event>,
}

impl Inbox {
    pub fn of(device: Device) -> Self {
        let (receiver, to) = device.listen(any_port(), "").unwrap();
        let (show, events) = mpsc::channel();
        thread::spawn(move || {
            receiver.run(move |event| {
                Ok(show.send(event).map_or(ControlFlow::Break(()), ControlFlow::Continue))
            })
        });
        Self { to, events }
    }

    pub fn next(&self) -> Event {
        self.events.recv_timeout(Duration::from_secs(300)).unwrap()
    }

    /// The messages of the next conversation, and how it ended.
    pub fn conversation(&self) -> (Vec<Vec<u8>>, Option<Error>) {
        let mut messages = Vec::new();
        loop {
            match self.next() {
                Event::Message(_, message) => messages.push(message),
                Event::Ended(_, error) => return (messages, error),
                _ => {}
            }
        }
    }
}

/// One whole conversation, and how many of its messages were delivered.
pub fn send(device: &Device, to: &str, messages: &[&[u8]]) -> Result<u64> {
    let mut sender = device.connect(to, &policy())?;
    messages.iter().try_for_each(|message| sender.send(message))?;
    sender.finish().map(|tally| tally.delivered)
}
