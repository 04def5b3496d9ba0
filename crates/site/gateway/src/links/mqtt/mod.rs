//! A subscription that acknowledges each message once its frames are in the spool.

mod cached;
mod connection;
mod resends;
mod session;

use std::path::{Path, PathBuf};

use priviot_api::Address;
use priviot_error::Result;
use priviot_service::{
    TlsFiles,
    mqtt::{BrokerAccess, MqttVersion},
};
use serde::{Deserialize, Serialize};

pub use self::connection::{Connection, Dialler, Message};
use self::session::Subscription;
use super::{LinkSettings, Start};
use crate::{
    adoption::is_filter,
    format::Format,
    intake::Link,
    settings::{self, first_broken, yes},
};

pub const LINK: Link = "mqtt";
const TEXT_BYTES_MAX: usize = 65_535;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Mqtt {
    pub broker: String,
    pub client_id: String,
    pub topics: Vec<String>,
    pub format: Format,
    #[serde(default)]
    pub version: MqttVersion,
    #[serde(default = "yes")]
    pub tls: bool,
    pub ca_file: Option<PathBuf>,
    pub certificate_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub alpn: Option<String>,
    pub username: Option<String>,
    pub password_file: Option<PathBuf>,
}

/// A connection that was opened before the gateway started, and what has come on it so far.
pub struct Handover {
    pub client_id: String,
    /// None if it has broken.
    pub connection: Option<Connection>,
    pub messages: Vec<Message>,
}

impl Mqtt {
    fn tls_files(&self, folder: &Path) -> TlsFiles {
        let find = |file: &Option<PathBuf>| file.as_ref().map(|file| folder.join(file));
        TlsFiles {
            ca_file: find(&self.ca_file),
            certificate_file: find(&self.certificate_file),
            key_file: find(&self.key_file),
            alpn: self.alpn.clone(),
        }
    }

    /// Its name in the log and in the gateway's health.
    fn part(&self) -> String {
        format!("mqtt {} at {}", self.client_id, self.broker)
    }
}

impl LinkSettings for Mqtt {
    fn describe(&self) -> String {
        format!("{LINK} {}", self.broker)
    }

    fn problem(&self) -> Option<&'static str> {
        let is_text =
            |text: &String| (1..=TEXT_BYTES_MAX).contains(&text.len()) && !text.contains('\0');
        let mut texts = self.topics.iter().chain([&self.client_id]).chain(&self.username);
        first_broken([
            (Address::new(&self.broker, None).is_err(), "`broker` is written HOST:PORT"),
            (!texts.all(is_text), "a topic, `client_id` or `username` has 1 to 65,535 bytes"),
            (
                self.topics.is_empty() || !self.topics.iter().all(|topic| is_filter(topic)),
                "`topics` lists MQTT filters, in which + stands for a whole level and # for the last",
            ),
            (
                self.password_file.is_some() && self.username.is_none(),
                "a password needs a `username`",
            ),
            (
                !self.tls && !self.tls_files(Path::new("")).is_empty(),
                "`ca_file`, `certificate_file` and `alpn` need `tls = true`",
            ),
            (
                self.certificate_file.is_some() != self.key_file.is_some(),
                "`certificate_file` and `key_file` go together",
            ),
        ])
    }

    fn prepare(&self, folder: &Path) -> Result<Start> {
        let password = self.password_file.as_ref().map(|file| settings::secret(&folder.join(file)));
        let access = BrokerAccess {
            authority: self.broker.clone(),
            tls: self.tls.then(|| self.tls_files(folder)),
            username: self.username.clone(),
            password: password.transpose()?,
        };
        let dialler = Dialler::new(access, self)?;
        let config = self.clone();
        Ok(Box::new(move |wiring| {
            // Until it has subscribed, the gateway is not healthy.
            wiring.intake.expect(&config.part());
            let handover = wiring.handover.take_if(|early| early.client_id == config.client_id);
            let subscription = Subscription::new(config, wiring.intake.clone());
            wiring.run(move |stop| subscription.run(&dialler, handover, stop))
        }))
    }
}
