//! One connection to a broker. It logs in, subscribes and keeps itself alive.

use std::{
    io::{self, Read},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use priviot_error::Result;
use priviot_service::{
    TlsFiles,
    mqtt::{self as wire, BrokerAccess, Decoder, Login, MESSAGE_BYTES_MAX, Packet},
    socket::{Socket, is_quiet},
};

use super::Mqtt;
use crate::{
    format::Format,
    links::{GROUP_BYTES, POLL_TIME},
};

const PING_TIME: Duration = Duration::from_secs(10);
pub const SILENCE_MAX: Duration = Duration::from_secs(45);
/// Zigbee2MQTT's list has some 10 KiB for each device.
const ANNOUNCEMENT_BYTES_MAX: usize = 16 << 20;

pub struct Dialler {
    access: BrokerAccess,
    tls: Option<Arc<rustls::ClientConfig>>,
    config: Mqtt,
}

pub struct Connection {
    socket: Socket,
    decoder: Decoder,
    subscription: Vec<u8>,
    buffer: Vec<u8>,
    heard: Instant,
    pinged: Instant,
}

/// One that was kept in memory for a while.
pub struct Message {
    pub topic: String,
    pub payload: Vec<u8>,
    pub is_retained: bool,
    pub arrived: Timestamp,
}

impl Dialler {
    pub fn new(access: BrokerAccess, config: &Mqtt) -> Result<Self> {
        let tls = access.tls.as_ref().map(TlsFiles::client).transpose()?;
        Ok(Self { access, tls, config: config.clone() })
    }

    pub fn connect(&self) -> io::Result<Connection> {
        let Mqtt { version, topics, format, .. } = &self.config;
        let limit =
            if *format == Format::Json { ANNOUNCEMENT_BYTES_MAX } else { MESSAGE_BYTES_MAX };
        let socket = self.log_in(false)?;
        socket.tcp.set_read_timeout(Some(POLL_TIME))?;
        Ok(Connection {
            socket,
            decoder: Decoder::with_limit(*version, limit),
            subscription: wire::subscribe(*version, topics),
            buffer: vec![0; GROUP_BYTES],
            heard: Instant::now(),
            pinged: Instant::now(),
        })
    }

    /// Has the broker drop the session, for which it would else queue for ever.
    pub fn end_session(&self) -> io::Result<()> {
        let mut socket = self.log_in(true)?;
        socket.read_exact(&mut [0; 4])?;
        socket.send(&wire::DISCONNECT)
    }

    fn log_in(&self, forgets_session: bool) -> io::Result<Socket> {
        let mut socket = Socket::connect(&self.access.authority, self.tls.as_ref())?;
        let login = Login {
            client_id: Some(&self.config.client_id),
            forgets_session,
            username: self.access.username.as_deref(),
            password: self.access.password.as_deref().map(String::as_str),
            will: None,
        };
        socket.send(&wire::connect(self.config.version, &login)).map(|()| socket)
    }
}

impl Connection {
    /// Waits a moment for some bytes, then takes all that have come, so that they share one sync.
    pub fn receive(&mut self) -> io::Result<()> {
        let mut filled = match self.socket.read(&mut self.buffer) {
            Ok(0) => return Err(io::Error::other("the broker closed the connection")),
            Err(error) if is_quiet(&error) && self.heard.elapsed() > SILENCE_MAX => {
                return Err(io::Error::other("the broker has stopped answering"));
            }
            Err(error) if is_quiet(&error) => return Ok(()),
            read => read?,
        };
        self.heard = Instant::now();
        self.socket.tcp.set_nonblocking(true)?;
        while let Ok(more @ 1..) = self.socket.read(&mut self.buffer[filled..]) {
            filled += more;
        }
        self.decoder.push(&self.buffer[..filled]);
        self.socket.tcp.set_nonblocking(false)
    }

    /// Of those that have been received.
    pub fn next_packet(&mut self) -> io::Result<Option<Packet>> {
        let packet = self.decoder.next_packet()?;
        if let Some(Packet::Connected { .. }) = packet {
            self.socket.send(&self.subscription)?;
        }
        Ok(packet)
    }

    pub fn acknowledge(&mut self, ids: impl IntoIterator<Item = u16>) -> io::Result<()> {
        self.socket.send(&Vec::from_iter(ids.into_iter().flat_map(wire::acknowledge)))
    }

    /// Whether it was time for a ping.
    pub fn keep_alive(&mut self) -> io::Result<bool> {
        if self.pinged.elapsed() < PING_TIME {
            return Ok(false);
        }
        self.pinged = Instant::now();
        self.socket.send(&wire::PING).map(|()| true)
    }

    pub fn disconnect(mut self) -> io::Result<()> {
        self.socket.send(&wire::DISCONNECT)
    }
}
