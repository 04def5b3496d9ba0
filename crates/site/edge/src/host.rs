//! The untrusted side of an agent: it moves frames between sockets and the enclave's byte stream.

use std::{
    collections::HashMap,
    io::{self, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use priviot_agent::{
    admission::Greeting,
    events::{Action, ConnectionId, Event},
    frame::{self, BYTES_MAX, WORKER_BYTES_MAX},
};
use priviot_attest::{Collateral, Evidence, Platform, is_simulated, simulator_collateral};
use priviot_error::{Code, Error, Result};
use priviot_job::{Digest, encode};

use crate::{
    socket::{HANDSHAKE_TIME, accept_each, dial, tune},
    verifier::now,
};

/// What may wait for one connection: the windows of many senders. Past it, the connection ends.
const QUEUE_BYTES_MAX: usize = 128 << 20;

/// The collateral for hardware's evidence, at a time in Unix seconds.
pub type CollateralSource = Box<dyn Fn(&Evidence, u64) -> Result<Collateral> + Send + Sync>;

pub struct Host {
    state: Mutex<State>,
    collateral: Option<CollateralSource>,
    accepted: AtomicU64,
}

/// Under one lock, so that frames leave in the order in which the enclave sealed them.
struct State {
    to_worker: Box<dyn Write + Send>,
    from_worker: Box<dyn Read + Send>,
    failure: Option<Error>,
    connections: HashMap<ConnectionId, Connection>,
    unsent: HashMap<ConnectionId, Vec<u8>>,
}

struct Connection {
    queue: mpsc::Sender<Vec<u8>>,
    queued_bytes: Arc<AtomicUsize>,
    /// Until it is admitted.
    deadline: Option<Instant>,
}

/// The other end of a connection's queue. The connection ends when that does.
struct Outbox {
    queued: mpsc::Receiver<Vec<u8>>,
    queued_bytes: Arc<AtomicUsize>,
}

fn worker_died(error: io::Error) -> Error {
    let hint = "see what it printed; `priviot doctor` says which enclaves this machine can host";
    Code::Unavailable.error(format!("the agent's worker has ended: {error}"), hint)
}

/// The next frame, and those that came with it, up to the buffer's 8 KiB. Their answers leave
/// together: waking a device costs it more than a small message does. Nothing waits for more.
fn read_backlog(frames: &mut BufReader<&TcpStream>) -> Option<Vec<Vec<u8>>> {
    let mut backlog = vec![frame::read(frames, BYTES_MAX).ok()?];
    while frame::is_whole(frames.buffer()) {
        backlog.push(frame::read(frames, BYTES_MAX).ok()?);
    }
    Some(backlog)
}

impl State {
    fn ask<T: serde::de::DeserializeOwned>(&mut self, message: &[u8]) -> Result<T> {
        frame::write(&mut self.to_worker, message).map_err(worker_died)?;
        frame::parse(&frame::read(&mut self.from_worker, WORKER_BYTES_MAX).map_err(worker_died)?)
    }

    fn add(&mut self, id: ConnectionId) -> Outbox {
        let (queue, queued) = mpsc::channel();
        let queued_bytes = Arc::<AtomicUsize>::default();
        let outbox = Outbox { queued, queued_bytes: queued_bytes.clone() };
        let deadline = Instant::now() + HANDSHAKE_TIME;
        self.connections.insert(id, Connection { queue, queued_bytes, deadline: Some(deadline) });
        outbox
    }

    /// It leaves with the next [`Self::flush`].
    fn send(&mut self, id: ConnectionId, payload: &[u8]) {
        frame::write(self.unsent.entry(id).or_default(), payload).expect("no frame has 4 GiB");
    }

    fn flush(&mut self) {
        for (id, frames) in self.unsent.drain() {
            let Some(connection) = self.connections.get(&id) else { continue };
            let waiting = connection.queued_bytes.fetch_add(frames.len(), Ordering::Relaxed);
            if waiting > QUEUE_BYTES_MAX || connection.queue.send(frames).is_err() {
                self.connections.remove(&id);
            }
        }
    }
}

impl Host {
    /// Greets the worker, which will take keys from `authority` alone.
    pub fn new(
        to_worker: impl Write + Send + 'static,
        from_worker: impl Read + Send + 'static,
        authority: Digest,
        collateral: Option<CollateralSource>,
    ) -> Result<Self> {
        let mut state = State {
            to_worker: Box::new(to_worker),
            from_worker: Box::new(BufReader::new(from_worker)),
            failure: None,
            connections: HashMap::new(),
            unsent: HashMap::new(),
        };
        for note in state.ask::<Result<Vec<String>>>(&encode(&authority))?? {
            tracing::warn!("{note}");
        }
        Ok(Self { state: state.into(), collateral, accepted: 0.into() })
    }

    /// Serves until the worker ends, and says why it did.
    pub fn run(self, listener: TcpListener) -> Error {
        let host = Arc::new(self);
        let acceptor = host.clone();
        thread::spawn(move || accept_each(listener, move |stream| acceptor.accept(stream)));
        loop {
            thread::sleep(Duration::from_secs(1));
            let mut state = host.state();
            let now = Instant::now();
            state
                .connections
                .retain(|_, connection| connection.deadline.is_none_or(|end| now < end));
            // No connection has this id. It finds a dead worker on an idle agent.
            let probed = state.ask::<Vec<Action>>(&encode(&Event::Closed(ConnectionId::MAX)));
            if let Some(error) = state.failure.take().or(probed.err()) {
                state.connections.clear();
                return error;
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn accept(self: &Arc<Self>, stream: TcpStream) {
        let id = self.accepted.fetch_add(1, Ordering::Relaxed);
        let outbox = self.state().add(id);
        self.report([Event::Accepted(id)]);
        self.carry(id, Ok(stream), outbox);
    }

    /// Moves one connection's frames both ways until it ends.
    fn carry(self: &Arc<Self>, id: ConnectionId, stream: io::Result<TcpStream>, outbox: Outbox) {
        match stream.and_then(|stream| tune(&stream).map(|()| stream)) {
            Err(error) => tracing::warn!("connection {id} cannot be made: {error}"),
            Ok(stream) => thread::scope(|scope| {
                let mut frames = BufReader::new(&stream);
                let drain = || outbox.drain_into(&stream);
                if thread::Builder::new().spawn_scoped(scope, drain).is_ok() {
                    while let Some(backlog) = read_backlog(&mut frames) {
                        self.report(
                            backlog.into_iter().map(|bytes| Event::Received(id, bytes.into())),
                        );
                    }
                }
                self.state().connections.remove(&id);
            }),
        }
        self.state().connections.remove(&id);
        self.report([Event::Closed(id)]);
    }

    fn report(self: &Arc<Self>, events: impl IntoIterator<Item = Event>) {
        let mut state = self.state();
        let mut actions = Vec::new();
        let mut greetings = Vec::new();
        for event in events {
            match state.ask::<Vec<Action>>(&encode(&event)) {
                Ok(more) => actions.extend(more),
                Err(error) => drop(state.failure.get_or_insert(error)),
            }
        }
        for action in actions {
            match action {
                Action::Send(id, payload) => state.send(id, &payload),
                Action::Greet(id, greeting) => greetings.push((id, greeting)),
                Action::Dial(id, address) => {
                    let host = self.clone();
                    let outbox = state.add(id);
                    // With no thread to be had, the device hears nothing and gives up.
                    let _ = thread::Builder::new()
                        .spawn(move || host.carry(id, dial(&address), outbox));
                }
                Action::Admit(id) => {
                    state.connections.entry(id).and_modify(|own| own.deadline = None);
                }
                Action::Close(id) => {
                    state.flush();
                    state.connections.remove(&id);
                }
                Action::Log(text) => tracing::info!("{text}"),
            }
        }
        state.flush();
        // Collateral may have to be fetched, and no other connection should wait for that.
        drop(state);
        for (id, greeting) in greetings {
            let answer = encode(&self.complete(*greeting));
            let mut state = self.state();
            state.send(id, &answer);
            state.flush();
        }
    }

    fn complete(&self, greeting: Greeting) -> Result<Greeting> {
        let collateral = match &self.collateral {
            _ if is_simulated(&greeting.evidence) => simulator_collateral(),
            _ if matches!(greeting.evidence.platform()?, Platform::SelfContained) => {
                Collateral::default()
            }
            Some(source) => source(&greeting.evidence, now())?,
            None => {
                let cause = "the agent's host has no source of collateral for its evidence";
                return Err(Code::Unavailable.error(cause, "start it with --pccs or --kds"));
            }
        };
        Ok(Greeting { collateral, ..greeting })
    }
}

impl Outbox {
    fn drain_into(self, mut stream: &TcpStream) {
        for frames in &self.queued {
            self.queued_bytes.fetch_sub(frames.len(), Ordering::Relaxed);
            if stream.write_all(&frames).is_err() {
                break;
            }
        }
        // This ends the reading too. It fails only if the other end has gone already.
        let _ = stream.shutdown(Shutdown::Both);
    }
}
