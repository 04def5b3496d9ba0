//! The devices' end of each link, for simulations.

use std::{
    io::{self, Read, Write},
    net::{ToSocketAddrs, UdpSocket},
    path::PathBuf,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use priviot_api::Address;
use priviot_error::{Code, Error, Result};
use priviot_frame::{Frame, SenderId};
use priviot_link::{self as link, Kind};
use priviot_service::{
    TlsFiles,
    mqtt::{Login, Publisher},
    socket::Socket,
};
use serde_json::json;

use crate::{format::Format, settings};

pub const LINK_FORMS: &str = "tls://HOST:PORT, udp://HOST:PORT, serial:PORT, mqtt[s]://HOST:PORT/TOPIC or http[s]://HOST:PORT/FORMAT";
const BAUD: u32 = 115_200;
const REPLY_BYTES_MAX: u64 = 64 << 10;

#[derive(Default)]
pub struct Credentials {
    pub ca_file: Option<PathBuf>,
    pub username: Option<String>,
    /// A broker's password, or a webhook's secret.
    pub secret_file: Option<PathBuf>,
}

pub struct Emitter {
    name: String,
    link: Box<dyn Transmit>,
}

trait Transmit {
    fn transmit(&mut self, sender: SenderId, frame: &[u8]) -> io::Result<()>;

    /// Waits for the acknowledgements that the link has.
    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn can_wait(&self) -> bool {
        true
    }
}

fn failure(name: &str, error: io::Error) -> Error {
    Code::Unavailable.error(
        format!("cannot send to {name}: {error}"),
        "check the address, and the log at its other end",
    )
}

impl Emitter {
    pub fn connect(name: &str, credentials: &Credentials) -> Result<Self> {
        let unknown =
            || Code::Usage.error(format!("{name:?} is not a link"), format!("write {LINK_FORMS}"));
        let failed = |error| failure(name, error);
        if let Some(port) = name.strip_prefix("serial:") {
            let port = serialport::new(port, BAUD).timeout(Duration::from_secs(15)).open();
            return Ok(Self {
                name: name.into(),
                link: Box::new(port.map_err(|error| failed(error.into()))?),
            });
        }
        let (scheme, rest) = name.split_once("://").ok_or_else(unknown)?;
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        Address::new(authority, None)?;
        let tls = ["tls", "mqtts", "https"]
            .contains(&scheme)
            .then(|| {
                TlsFiles { ca_file: credentials.ca_file.clone(), ..TlsFiles::default() }.client()
            })
            .transpose()?;
        let secret = credentials.secret_file.as_deref().map(settings::secret).transpose()?;
        let secret = secret.as_deref().map(String::as_str);
        let username = credentials.username.as_deref();
        if [Some(path), secret, username]
            .into_iter()
            .flatten()
            .any(|text| text.len() > 16 << 10 || text.contains(char::is_control))
        {
            return Err(Code::Usage
                .error("a topic, name or secret is one line of at most 16 KiB", "shorten it"));
        }
        let connect = || Socket::connect(authority, tls.as_ref()).map_err(failed);
        let link: Box<dyn Transmit> = match (scheme, path) {
            ("tls", "") => Box::new(connect()?),
            ("udp", "") => Box::new(udp(authority).map_err(failed)?),
            ("mqtt" | "mqtts", topic) if !topic.is_empty() => {
                let login = Login { username, password: secret, ..Login::default() };
                let publisher = Publisher::new(connect()?, &login).map_err(failed)?;
                Box::new(Topic { publisher, name: topic.into() })
            }
            ("http" | "https", "frame" | "things-stack" | "chirpstack") => {
                connect()?.close().map_err(failed)?;
                let head = format!(
                    "POST /{path} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\nAuthorization: Bearer {}\r\n",
                    secret.unwrap_or_default()
                );
                Box::new(Poster {
                    authority: authority.into(),
                    tls,
                    head,
                    format: Format::named(path).ok_or_else(unknown)?,
                })
            }
            _ => return Err(unknown()),
        };
        Ok(Self { name: name.into(), link })
    }

    /// Whether the link slows a sender down, and does not drop what comes too fast.
    pub fn can_wait(&self) -> bool {
        self.link.can_wait()
    }

    pub fn send(&mut self, frame: &[u8]) -> Result<()> {
        let sender = Frame::parse(frame).map(|frame| frame.header.sender).map_err(io::Error::other);
        sender
            .and_then(|sender| self.link.transmit(sender, frame))
            .map_err(|error| failure(&self.name, error))
    }

    pub fn finish(mut self) -> Result<()> {
        self.link.finish().map_err(|error| failure(&self.name, error))
    }
}

fn packet(frame: &[u8]) -> Vec<u8> {
    link::encode(Kind::FRAME, frame).expect("a frame fits in a packet")
}

impl Transmit for Box<dyn serialport::SerialPort> {
    fn transmit(&mut self, _: SenderId, frame: &[u8]) -> io::Result<()> {
        self.write_all(&packet(frame))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.flush()
    }
}

impl Transmit for Socket {
    fn transmit(&mut self, _: SenderId, frame: &[u8]) -> io::Result<()> {
        self.send(&packet(frame))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.close()?;
        // This ends well only at the gateway's own `close_notify`.
        io::copy(&mut self.take(REPLY_BYTES_MAX), &mut io::sink()).map(drop)
    }
}

fn udp(authority: &str) -> io::Result<UdpSocket> {
    let address = authority.to_socket_addrs()?.next().ok_or(io::ErrorKind::NotFound)?;
    let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    socket.connect(address).map(|()| socket)
}

impl Transmit for UdpSocket {
    fn transmit(&mut self, _: SenderId, frame: &[u8]) -> io::Result<()> {
        self.send(frame).map(drop)
    }

    fn can_wait(&self) -> bool {
        false
    }
}

struct Topic {
    publisher: Publisher,
    name: String,
}

impl Transmit for Topic {
    fn transmit(&mut self, _: SenderId, frame: &[u8]) -> io::Result<()> {
        self.publisher.publish(&self.name, frame, false)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.publisher.disconnect()
    }
}

struct Poster {
    authority: String,
    tls: Option<std::sync::Arc<rustls::ClientConfig>>,
    head: String,
    format: Format,
}

impl Transmit for Poster {
    fn transmit(&mut self, sender: SenderId, frame: &[u8]) -> io::Result<()> {
        let eui = format!("{:016x}", sender.0);
        let payload = BASE64_STANDARD.encode(frame);
        let event = match self.format {
            Format::ThingsStack => Some(
                json!({"end_device_ids": {"dev_eui": eui}, "uplink_message": {"frm_payload": payload}}),
            ),
            Format::Chirpstack => Some(json!({"deviceInfo": {"devEui": eui}, "data": payload})),
            _ => None,
        };
        let body = event.map_or_else(|| frame.to_vec(), |event| event.to_string().into());
        let mut socket = Socket::connect(&self.authority, self.tls.as_ref())?;
        socket.send(
            &[format!("{}Content-Length: {}\r\n\r\n", self.head, body.len()).as_bytes(), &body]
                .concat(),
        )?;
        let mut status = [0; "HTTP/1.1 204".len()];
        socket.read_exact(&mut status)?;
        match status {
            [.., b'2', _, _] => Ok(()),
            _ => Err(io::Error::other(format!("it answered {}", status.escape_ascii()))),
        }
    }
}
