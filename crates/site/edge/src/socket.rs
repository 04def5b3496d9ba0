//! Framed messages over TCP.

use std::{
    io::{self, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use priviot_agent::{Channel, frame};
use priviot_error::{Code, Error, Result};
use priviot_job::encode;
use serde::{Serialize, de::DeserializeOwned};

/// For a connection to be made, and for a stranger to prove who it is.
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(30);
/// For an answer, which may wait for a whole window of messages.
pub const ANSWER_TIME: Duration = Duration::from_secs(120);
pub const CONNECTIONS_MAX: usize = 256;

static BYTES_EXCHANGED: AtomicU64 = AtomicU64::new(0);

/// All that this process has sent and received as a device, without TCP's own headers.
pub fn bytes_exchanged() -> u64 {
    BYTES_EXCHANGED.load(Ordering::Relaxed)
}

pub fn check_address(address: &str) -> Result<()> {
    match address.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(()),
        _ => Err(Code::Usage.error(format!("{address:?} is no address"), "write HOST:PORT")),
    }
}

/// With the port that it got.
pub fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address).and_then(|own| own.local_addr().map(|at| (own, at)));
    bound.map_err(|error| {
        Code::Io.error(format!("cannot listen on {address}: {error}"), "choose another --listen")
    })
}

pub fn dial(address: &str) -> io::Result<TcpStream> {
    let mut connected = Err(io::Error::other("the name has no address"));
    for candidate in address.to_socket_addrs()? {
        connected = connected.or_else(|_| TcpStream::connect_timeout(&candidate, HANDSHAKE_TIME));
    }
    connected
}

pub fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_write_timeout(Some(ANSWER_TIME))?;
    // An admitted connection may idle for ever, so only this finds a peer that has lost its power.
    Ok(rustix::net::sockopt::set_socket_keepalive(stream, true)?)
}

/// Gives each connection a thread, and hangs up on those past the limit.
pub fn accept_each(listener: TcpListener, serve: impl Fn(TcpStream) + Send + Sync + 'static) {
    let serve = Arc::new(serve);
    for stream in listener.incoming() {
        match stream {
            Ok(_) if Arc::strong_count(&serve) > CONNECTIONS_MAX => {}
            Ok(stream) => {
                let serve = serve.clone();
                // With no thread to be had, the stream is dropped, which hangs up.
                let _ = thread::Builder::new().spawn(move || serve(stream));
            }
            // Out of descriptors, most likely, until some connection ends.
            Err(_) => thread::sleep(Duration::from_millis(100)),
        }
    }
}

/// A limit on each read alone would let a stranger keep its place with a byte now and then.
struct Stream {
    tcp: TcpStream,
    deadline: Option<Instant>,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(deadline) = self.deadline {
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            self.tcp.set_read_timeout(Some(left))?;
        }
        self.tcp.read(buffer)
    }
}

pub struct Socket {
    stream: BufReader<Stream>,
    /// Who is at the other end, for errors.
    peer: String,
    outgoing: Vec<u8>,
}

impl Socket {
    pub fn connect(role: &str, address: &str) -> Result<Self> {
        check_address(address)?;
        let peer = format!("{role} at {address}");
        let stream = dial(address).map_err(|error| {
            let hint = "check the address, and that it is running";
            Code::Unavailable.error(format!("cannot reach {peer}: {error}"), hint)
        })?;
        let mut socket = Self::new(stream, peer, None)?;
        socket.wait_at_most(Some(HANDSHAKE_TIME)).map(|()| socket)
    }

    /// All reads share one [`HANDSHAKE_TIME`], until [`Self::wait_at_most`].
    pub fn accept(role: &str, stream: TcpStream) -> Result<Self> {
        Self::new(stream, role.into(), Some(Instant::now() + HANDSHAKE_TIME))
    }

    fn new(tcp: TcpStream, peer: String, deadline: Option<Instant>) -> Result<Self> {
        let stream = BufReader::new(Stream { tcp, deadline });
        let socket = Self { stream, peer, outgoing: Vec::new() };
        tune(&socket.stream.get_ref().tcp).map_err(|error| socket.lost(&error))?;
        Ok(socket)
    }

    /// For each read from now on.
    pub fn wait_at_most(&mut self, time: Option<Duration>) -> Result<()> {
        let Stream { tcp, deadline } = self.stream.get_mut();
        *deadline = None;
        tcp.set_read_timeout(time).map_err(|error| self.lost(&error))
    }

    fn lost(&self, error: &io::Error) -> Error {
        let why = match error.kind() {
            io::ErrorKind::UnexpectedEof => "it hung up".into(),
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => "it stays silent".into(),
            _ => error.to_string(),
        };
        let cause = format!("the connection to {} is lost: {why}", self.peer);
        Code::Unavailable.error(cause, "its log may say why; then start again")
    }

    pub fn write(&mut self, payload: &[u8]) -> Result<()> {
        BYTES_EXCHANGED.fetch_add((frame::LENGTH_BYTES + payload.len()) as u64, Ordering::Relaxed);
        frame::write(&mut self.stream.get_mut().tcp, payload).map_err(|error| self.lost(&error))
    }

    pub fn read(&mut self) -> Result<Vec<u8>> {
        let payload = frame::read(&mut self.stream, frame::BYTES_MAX).map_err(|e| self.lost(&e))?;
        BYTES_EXCHANGED.fetch_add((frame::LENGTH_BYTES + payload.len()) as u64, Ordering::Relaxed);
        Ok(payload)
    }

    /// A question and its answer, both in the clear.
    pub fn ask<T: DeserializeOwned>(&mut self, question: &impl Serialize) -> Result<T> {
        self.write(&encode(question))?;
        frame::parse::<Result<T>>(&self.read()?)?.map_err(Error::untrusted)
    }

    pub fn send(&mut self, channel: &mut Channel, message: &impl Serialize) -> Result<()> {
        channel.seal_frame(message, &mut self.outgoing);
        BYTES_EXCHANGED.fetch_add(self.outgoing.len() as u64, Ordering::Relaxed);
        self.stream.get_mut().tcp.write_all(&self.outgoing).map_err(|error| self.lost(&error))
    }

    pub fn receive<T: DeserializeOwned>(&mut self, channel: &mut Channel) -> Result<T> {
        channel.open(&self.read()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stranger_that_keeps_sending_still_runs_out_of_time() {
        let (listener, address) = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let mut stranger = TcpStream::connect(address).unwrap();
        let mut socket = Socket::accept("a stranger", listener.accept().unwrap().0).unwrap();
        frame::write(&mut stranger, b"late").unwrap();
        *socket.stream.get_mut().deadline.as_mut().unwrap() -= HANDSHAKE_TIME;
        assert!(socket.read().unwrap_err().cause.contains("stays silent"));
        socket.wait_at_most(None).unwrap();
        assert_eq!(socket.read().unwrap(), b"late");
    }
}
