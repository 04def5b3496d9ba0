//! A subscription that acknowledges each message once its frames are in the spool.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use priviot_api::Address;
use priviot_error::Result;
use priviot_frame::BatchBuilder;
use priviot_service::{
    Backoff, Stop,
    mqtt::{self as wire, Decoder, Login, MqttVersion, Packet},
    socket::{Socket, is_quiet, trusting},
};
use serde::Deserialize;
use zeroize::Zeroizing;

use super::{GROUP_BYTES, LinkSettings, POLL_TIME, Start};
use crate::{
    admission::{Found, Rejection},
    format::Format,
    intake::{Intake, Link},
    key_file::KEY_NOT_SAVED,
    message,
    settings::{self, first_broken, yes},
    spool::Patience,
};

const LINK: Link = "mqtt";
const TEXT_BYTES_MAX: usize = 65_535;
const PING_TIME: Duration = Duration::from_secs(10);
const SILENCE_MAX: Duration = Duration::from_secs(45);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mqtt {
    pub broker: String,
    pub client_id: String,
    topics: Vec<String>,
    pub format: Format,
    #[serde(default)]
    version: MqttVersion,
    #[serde(default = "yes")]
    tls: bool,
    ca_file: Option<PathBuf>,
    username: Option<String>,
    password_file: Option<PathBuf>,
}

struct Subscription {
    config: Mqtt,
    tls: Option<Arc<rustls::ClientConfig>>,
    password: Option<Zeroizing<String>>,
}

struct Session<'a> {
    config: &'a Mqtt,
    intake: &'a Intake,
    socket: Socket,
    batch: BatchBuilder,
    /// Sent once `batch` is durable.
    acknowledgements: Vec<u8>,
    pinged: Instant,
    has_warned: bool,
}

impl LinkSettings for Mqtt {
    fn describe(&self) -> String {
        format!("{LINK} {}", self.broker)
    }

    fn problem(&self) -> Option<&'static str> {
        let is_text =
            |text: &String| (1..=TEXT_BYTES_MAX).contains(&text.len()) && !text.contains('\0');
        let is_filter = |filter: &String| {
            let levels = filter.strip_suffix("/#").unwrap_or(filter);
            filter == "#"
                || levels.split('/').all(|level| level == "+" || !level.contains(['+', '#']))
        };
        let mut texts = self.topics.iter().chain([&self.client_id]).chain(&self.username);
        first_broken([
            (Address::new(&self.broker, None).is_err(), "`broker` is written HOST:PORT"),
            (!texts.all(is_text), "a topic, `client_id` or `username` has 1 to 65,535 bytes"),
            (
                self.topics.is_empty() || !self.topics.iter().all(is_filter),
                "`topics` lists MQTT filters, in which + stands for a whole level and # for the last",
            ),
            (
                self.password_file.is_some() && self.username.is_none(),
                "a password needs a `username`",
            ),
            (self.ca_file.is_some() && !self.tls, "`ca_file` needs `tls = true`"),
        ])
    }

    fn prepare(&self, folder: &Path) -> Result<Start> {
        let ca_file = self.ca_file.as_ref().map(|file| folder.join(file));
        let password = self.password_file.as_ref().map(|file| settings::secret(&folder.join(file)));
        let subscription = Subscription {
            tls: self.tls.then(|| trusting(ca_file.as_deref())).transpose()?,
            password: password.transpose()?,
            config: self.clone(),
        };
        Ok(Box::new(move |wiring| {
            let intake = wiring.intake.clone();
            // Until it has subscribed, the gateway is not healthy.
            intake.expect(&part(&subscription.config));
            wiring.run(move |stop| subscription.run(&intake, stop))
        }))
    }
}

impl Subscription {
    fn run(&self, intake: &Intake, stop: &Stop) {
        let mut backoff = Backoff::default();
        while !stop.is_due() {
            let started = Instant::now();
            if let Err(error) = self.connect(intake).and_then(|session| session.run(stop)) {
                intake.report(&part(&self.config), Some(&error.to_string()));
            }
            if started.elapsed() > SILENCE_MAX {
                backoff = Backoff::default();
            }
            stop.pause(backoff.pause());
        }
    }

    fn connect<'a>(&'a self, intake: &'a Intake) -> io::Result<Session<'a>> {
        let config = &self.config;
        let mut socket = Socket::connect(&config.broker, self.tls.as_ref())?;
        socket.tcp.set_read_timeout(Some(POLL_TIME))?;
        socket.send(&wire::connect(
            config.version,
            &Login {
                client_id: Some(&config.client_id),
                username: config.username.as_deref(),
                password: self.password.as_deref().map(String::as_str),
                will: None,
            },
        ))?;
        Ok(Session {
            config,
            intake,
            socket,
            batch: BatchBuilder::default(),
            acknowledgements: Vec::new(),
            pinged: Instant::now(),
            has_warned: false,
        })
    }
}

fn part(config: &Mqtt) -> String {
    format!("mqtt {} at {}", config.client_id, config.broker)
}

impl Session<'_> {
    fn run(mut self, stop: &Stop) -> io::Result<()> {
        let mut decoder = Decoder::new(self.config.version);
        let mut heard = Instant::now();
        let mut buffer = vec![0; GROUP_BYTES];
        while !stop.is_due() {
            let received = self.receive(&mut buffer)?;
            decoder.push(&buffer[..received]);
            let handled = self.handle_all(&mut decoder, stop);
            self.commit(stop)?;
            handled?;
            if received > 0 {
                heard = Instant::now();
            } else if heard.elapsed() > SILENCE_MAX {
                return Err(io::Error::other("the broker has stopped answering"));
            }
            self.keep_alive()?;
        }
        self.socket.send(&wire::DISCONNECT)
    }

    /// Waits for some bytes, then takes all that have come, so that they share one sync.
    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = match self.socket.read(buffer) {
            Ok(0) => return Err(io::Error::other("the broker closed the connection")),
            Err(error) if is_quiet(&error) => return Ok(0),
            read => read?,
        };
        self.socket.tcp.set_nonblocking(true)?;
        while let Ok(more @ 1..) = self.socket.read(&mut buffer[filled..]) {
            filled += more;
        }
        self.socket.tcp.set_nonblocking(false)?;
        Ok(filled)
    }

    fn handle_all(&mut self, decoder: &mut Decoder, stop: &Stop) -> io::Result<()> {
        while let Some(packet) = decoder.next_packet()? {
            match packet {
                Packet::Connected { has_session } => {
                    if !has_session {
                        tracing::warn!(
                            part = part(self.config),
                            "the session is new, so the broker has queued nothing from before now"
                        );
                    }
                    self.socket.send(&wire::subscribe(self.config.version, &self.config.topics))?
                }
                Packet::Subscribed => self.intake.report(&part(self.config), None),
                Packet::Message { topic, id, is_retained, payload } => {
                    if id.is_none() && !std::mem::replace(&mut self.has_warned, true) {
                        tracing::warn!(
                            topic,
                            "a message came at QoS 0, so the broker keeps none like it while the gateway is away"
                        );
                    }
                    self.take(&topic, is_retained, payload.as_deref())?;
                    self.acknowledgements.extend(id.into_iter().flat_map(wire::acknowledge));
                    if self.batch.bytes() >= GROUP_BYTES {
                        self.commit(stop)?;
                    }
                }
                Packet::Acknowledged | Packet::Pong => {}
            }
        }
        Ok(())
    }

    /// A message that can never be used is counted and acknowledged, or it would block the rest.
    fn take(&mut self, topic: &str, is_retained: bool, payload: Option<&[u8]>) -> io::Result<()> {
        let format = self.config.format;
        let found = match payload {
            // The broker repeats it at each subscription, and it would be sealed as a new reading.
            _ if is_retained && format != Format::Frame => Ok(Found::OtherEvent),
            Some(payload) => {
                message::unpack(format, topic, payload, &self.intake.sealers, &mut self.batch)
            }
            None => Err(Rejection::new("too_large", format!("on {topic:?}"))),
        };
        match found {
            Ok(Found::Frames) => {}
            Ok(Found::OtherEvent) => self.intake.ignore(LINK),
            Err(rejection) if rejection.reason == KEY_NOT_SAVED => {
                return Err(io::Error::other(rejection.detail));
            }
            Err(rejection) => self.intake.reject(LINK, &rejection, 1),
        }
        Ok(())
    }

    /// While the spool is full this reads nothing, and the broker keeps the queue.
    fn commit(&mut self, stop: &Stop) -> io::Result<()> {
        while let Err(error) = self.intake.store(LINK, &self.batch, Patience::CanWait) {
            if stop.is_due() {
                return Err(io::Error::other(error));
            }
            self.keep_alive()?;
            stop.pause(POLL_TIME);
        }
        self.batch.clear();
        let acknowledgements = std::mem::take(&mut self.acknowledgements);
        self.socket.send(&acknowledgements)
    }

    fn keep_alive(&mut self) -> io::Result<()> {
        if self.pinged.elapsed() < PING_TIME {
            return Ok(());
        }
        self.pinged = Instant::now();
        self.socket.send(&wire::PING)
    }
}
