//! The links by which messages reach the gateway. Each has a file here, and a line in `Config::links`.

mod lossy;
pub mod mqtt;
pub mod serial;
pub mod tls;
pub mod udp;
pub mod webhook;

use std::{
    collections::BTreeMap, net::SocketAddr, path::Path, sync::Arc, thread::JoinHandle,
    time::Duration,
};

use priviot_error::Result;
use priviot_link::{Decoder, Kind};
use priviot_service::{Service, Stop};

use crate::{
    admission::Rejection,
    intake::{Intake, Link},
    spawn,
};

/// About the most that one link puts in the spool at once.
pub const GROUP_BYTES: usize = 256 << 10;
/// How often a waiting link looks up.
pub const POLL_TIME: Duration = Duration::from_millis(200);

/// A link's section of the settings file.
pub trait LinkSettings {
    /// As `gateway check` lists it.
    fn describe(&self) -> String;

    /// What is wrong with the section itself.
    fn problem(&self) -> Option<&'static str> {
        None
    }

    /// Reads the files that the section names, which count from `folder`, and changes nothing.
    fn prepare(&self, folder: &Path) -> Result<Start>;
}

pub type Start = Box<dyn FnOnce(&mut Wiring) -> Result<()>>;

/// What a link plugs into.
pub struct Wiring {
    pub intake: Arc<Intake>,
    pub service: Service,
    /// Has the gateway's certificate.
    pub tls: Arc<rustls::ServerConfig>,
    pub frames_per_minute: u64,
    pub handover: Option<mqtt::Handover>,
    /// Where each listener is, by its name in the settings.
    pub addresses: BTreeMap<&'static str, SocketAddr>,
    pub threads: Vec<JoinHandle<()>>,
}

impl Wiring {
    /// Runs `work` on a thread, for which the gateway waits when it stops.
    pub fn run(&mut self, work: impl FnOnce(&Stop) + Send + 'static) -> Result<()> {
        let stop = self.service.stop_signal();
        spawn(move || work(&stop)).map(|thread| self.threads.push(thread))
    }
}

/// The frames in a stream of link packets.
struct Packets {
    link: Link,
    decoder: Decoder,
}

impl Packets {
    fn new(link: Link) -> Self {
        Self { link, decoder: Decoder::new(u16::MAX) }
    }

    /// No bytes means that the line went quiet or ended.
    fn frames(&mut self, bytes: &[u8], intake: &Intake) -> Vec<Vec<u8>> {
        let skipped_before = self.decoder.skipped_bytes();
        if bytes.is_empty() {
            self.decoder.silence()
        } else {
            self.decoder.push(bytes)
        }
        let packets = std::iter::from_fn(|| self.decoder.next_packet());
        let frames =
            packets.filter(|packet| packet.kind == Kind::FRAME).map(|packet| packet.body).collect();
        if self.decoder.skipped_bytes() > skipped_before {
            intake.reject(self.link, &Rejection::new("noise", "bytes that belong to no packet"), 1);
        }
        frames
    }
}
