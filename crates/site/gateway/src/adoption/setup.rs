//! The files of a gateway that adoption makes, or adds to.

use std::path::{Path, PathBuf};

use priviot_error::{Code, Error, Result};
use priviot_frame::Schema;
use priviot_service::mqtt::{BrokerAccess, MqttVersion};
use serde::Serialize;

use super::{
    Family, Home, Listener, Survey,
    holding::{HoldingKey, ReleasingKey},
    key_path, save_key, save_versions,
};
use crate::{
    Config,
    format::Format,
    links::{
        LinkSettings,
        mqtt::{Dialler, Mqtt},
    },
};

const OPENING: &str = "\
# A priviot gateway, written by `priviot gateway adopt`. Paths count from this file's folder.
# `priviot gateway init OTHER.toml` writes a file that explains each setting.
";

pub struct Setup {
    file: PathBuf,
    /// If the file is there already.
    existing: Option<Config>,
    access: BrokerAccess,
    mqtt: Mqtt,
}

#[derive(Default, Serialize)]
struct Written<'a> {
    state: Option<&'a str>,
    home: Option<&'a str>,
    invite_file: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mqtt: Vec<&'a Mqtt>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    family: Vec<Family>,
}

impl Setup {
    /// It changes nothing.
    pub fn new(file: &Path, access: BrokerAccess, topics: Vec<String>) -> Result<Self> {
        let existing = file.exists().then(|| Config::read(file)).transpose()?;
        if existing.as_ref().is_some_and(|config| config.home.is_none()) {
            return Err(Code::AlreadyExists.error(
                format!("{} is a gateway that adoption did not make", file.display()),
                "name a new file in another folder; two gateways can share a broker",
            ));
        }
        let mut unique = [0; 4];
        getrandom::fill(&mut unique)
            .map_err(|error| Code::Io.error(error.to_string(), "try again"))?;
        let files = access.tls.clone().unwrap_or_default();
        let absolute = |path: Option<PathBuf>| {
            path.map(|path| {
                std::path::absolute(&path).map_err(|error| Error::file("find", &path, &error))
            })
            .transpose()
        };
        let client_id = format!("priviot{}", hex::encode(unique));
        let mqtt = Mqtt {
            broker: access.authority.clone(),
            topics,
            format: Format::Json,
            version: MqttVersion::default(),
            tls: access.tls.is_some(),
            ca_file: absolute(files.ca_file)?,
            certificate_file: absolute(files.certificate_file)?,
            key_file: absolute(files.key_file)?,
            alpn: files.alpn,
            username: access.username.clone(),
            password_file: access
                .password
                .as_ref()
                .map(|_| format!("state/{client_id}.password").into()),
            client_id,
        };
        if let Some(problem) = mqtt.problem() {
            return Err(Code::Usage.error(problem, "correct the topics or the login"));
        }
        Ok(Self { file: file.into(), existing, access, mqtt })
    }

    pub fn listen(&self) -> Result<Listener> {
        let dialler = Dialler::new(self.access.clone(), &self.mqtt)?;
        Listener::start(dialler, &self.mqtt.client_id, &self.mqtt.broker)
    }

    pub fn is_new(&self) -> bool {
        self.existing.is_none()
    }

    /// The gateway's name as a member, should it need to become one.
    pub fn member_name(&self) -> String {
        self.mqtt.client_id.replacen("priviot", "gateway-", 1)
    }

    /// Those that the file has for this broker.
    pub fn families(&self) -> &[Family] {
        let existing = self.existing.as_ref().filter(|_| !self.needs_subscription());
        existing.map_or(&[], |config| &config.family)
    }

    pub fn home(&self) -> PathBuf {
        let named = self.existing.as_ref().and_then(|config| config.home.clone());
        named.unwrap_or_else(|| self.state().join("home"))
    }

    pub fn has_key(&self, stream: &str, device: &str) -> bool {
        key_path(&self.state(), stream, device).exists()
    }

    pub fn save_key(&self, stream: &str, device: &str, key_file: &[u8]) -> Result<()> {
        save_key(&self.state(), stream, device, key_file)
    }

    pub fn save_versions(&self, stream: &str, versions: &[Schema]) -> Result<()> {
        save_versions(&self.state(), stream, versions)
    }

    /// With it the gateway takes new sensors even if it first starts while its server is away.
    pub fn make_holding_key(&self, home: &dyn Home) -> Result<()> {
        match HoldingKey::load(&self.state())? {
            Some(_) => Ok(()),
            None => ReleasingKey::fetch(home, &self.state()).map(drop),
        }
    }

    /// Whether the file lacks these topics of this broker.
    pub fn needs_subscription(&self) -> bool {
        let has =
            |own: &Mqtt, topic: &String| own.topics.iter().any(|own| own == topic || own == "#");
        let covers = |own: &Mqtt| {
            own.broker == self.mqtt.broker
                && own.format == Format::Json
                && self.mqtt.topics.iter().all(|topic| has(own, topic))
        };
        !self.existing.iter().flat_map(|config| &config.mqtt).any(covers)
    }

    /// With no `invite`, frames go to the store through the gateway's home.
    pub fn write(&self, survey: &mut Survey, invite: Option<&str>) -> Result<()> {
        const INVITE: &str = "state/invite";
        let beside = |path: &Path| self.file.with_file_name("").join(path);
        let mut written = Written::default();
        let mut text = match &self.existing {
            Some(_) => {
                priviot_text::decode(&priviot_files::read(&self.file, u64::MAX >> 1)?).into_owned()
            }
            None => {
                survey.announced.save_if_changed(&self.state())?;
                written.state = Some("state");
                written.home = Some("state/home");
                written.invite_file = invite.map(|_| INVITE);
                OPENING.into()
            }
        };
        if let Some(invite) = invite {
            priviot_files::replace_private(&beside(INVITE.as_ref()), invite.as_bytes())?;
        }
        if self.needs_subscription() {
            written.mqtt.push(&self.mqtt);
            if let Some((file, password)) =
                self.mqtt.password_file.as_ref().zip(self.access.password.as_ref())
            {
                priviot_files::replace_private(&beside(file), password.as_bytes())?;
            }
        }
        for proposed in &survey.streams {
            let family =
                |topic: &String| Family { topic: topic.clone(), stream: proposed.stream.clone() };
            let is_new = |family: &Family| {
                !self.existing.iter().any(|config| config.family.contains(family))
            };
            written.family.extend(proposed.topics.iter().map(family).filter(is_new));
        }
        let added = toml::to_string(&written).map_err(|error| {
            Code::Usage.error(format!("cannot write the settings: {error}"), "use paths in UTF-8")
        })?;
        text.extend(["\n", &added]);
        priviot_files::replace_private(&self.file, text.as_bytes())
    }

    fn state(&self) -> PathBuf {
        let named = self.existing.as_ref().map(|config| config.state.clone());
        named.unwrap_or_else(|| self.file.with_file_name("state"))
    }
}
