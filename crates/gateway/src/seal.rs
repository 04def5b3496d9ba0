//! Seals plain readings for devices that cannot, each as a sender of its own.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Mutex,
};

use priviot_error::{Code, Error, Result, name_key};
use priviot_frame::{
    BatchBuilder, Chain, Cipher, EPOCH_LENGTH_MAX, Epoch, Key, Layout, Schema, Sealer, SenderId,
    Suite,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use zeroize::Zeroizing;

use crate::{
    config::{Config, Seal},
    intake::{Rejection, admit},
    lock,
    message::Found,
    readings::Reading,
};

const FILE_BYTES_MAX: u64 = 16 << 20;
const FORMAT: u8 = 1;
/// The reason for a rejection that is the gateway's fault, so that the source should try again.
pub const KEY_NOT_SAVED: &str = "key_not_saved";

pub struct Sealers(HashMap<String, DeviceSealer>);

pub struct DeviceSealer {
    layout: Layout,
    paths: Vec<String>,
    chain: Mutex<StoredChain>,
}

/// What `device add` writes, and what the gateway replaces it with at each new epoch.
#[derive(Serialize, Deserialize)]
struct KeyFile {
    format: u8,
    sender_id: SenderId,
    cipher: Cipher,
    tag_bytes: u8,
    epoch_length: u32,
    schema_version: u8,
    #[serde(default)]
    by_gateway: bool,
    #[serde(default)]
    epoch: u32,
    #[serde(alias = "root_key", with = "hex")]
    chain_key: [u8; 16],
}

impl Drop for KeyFile {
    fn drop(&mut self) {
        zeroize::Zeroize::zeroize(&mut self.chain_key);
    }
}

/// Opens an epoch only once the next one's key is on disk, so no restart repeats a nonce.
struct StoredChain {
    path: PathBuf,
    /// The open epoch's sealer, and how many frames it has left.
    open: Option<(Sealer, u32)>,
    sender: SenderId,
    schema_version: u8,
}

fn read_json<T: DeserializeOwned>(path: &Path, command: &str) -> Result<T> {
    let (file, name) = (priviot_files::read(path, FILE_BYTES_MAX)?, path.display().to_string());
    priviot_json::parse(&name, FORMAT.into(), &file, |error| {
        // The error's own text could quote a key.
        let cause = format!("{name} is not as expected, at line {}", error.line());
        Code::BadInput.error(cause, format!("use the file from `priviot {command}`"))
    })
}

impl KeyFile {
    fn read(path: &Path) -> Result<(Self, Chain)> {
        let file: Self = read_json(path, "device add")?;
        let suite = Suite::try_from((file.cipher, file.tag_bytes)).ok();
        let (suite, epoch) = suite.zip(Epoch::try_from(file.epoch).ok()).ok_or_else(|| {
            let cause = format!("{} is damaged or used up", path.display());
            Code::BadInput.error(cause, "get a new key with `priviot device rekey`")
        })?;
        let chain = Chain::new(file.sender_id, suite, epoch, Key::new(file.chain_key));
        Ok((file, chain))
    }
}

pub fn is_for_a_gateway(key_file: &Path) -> Result<bool> {
    Ok(KeyFile::read(key_file)?.0.by_gateway)
}

impl StoredChain {
    fn next_epoch(&self) -> Result<(Sealer, u32)> {
        let (mut file, chain) = KeyFile::read(&self.path)?;
        let unusable =
            |cause: String| Code::Conflict.error(cause, "restart the gateway with a new key");
        if (file.sender_id, file.schema_version) != (self.sender, self.schema_version) {
            return Err(unusable(format!(
                "{} was replaced; restart the gateway",
                self.path.display()
            )));
        }
        let mut next = chain.clone();
        next.advance().map_err(|error| unusable(error.to_string()))?;
        (file.epoch, file.chain_key) = (file.epoch + 1, *next.key().expose());
        let mut json = Zeroizing::new(Vec::with_capacity(1 << 10));
        serde_json::to_writer_pretty(&mut *json, &file).expect("a key file has only string keys");
        priviot_files::replace_private(&self.path, &json)?;
        let frames = file.epoch_length.clamp(1, EPOCH_LENGTH_MAX);
        Ok((Sealer::new(chain, frames), frames))
    }

    fn seal(&mut self, payload: &[u8], batch: &mut BatchBuilder) -> Result<(), Rejection> {
        let open = match self.open.take().filter(|(_, left)| *left > 0) {
            Some(open) => open,
            None => {
                self.next_epoch().map_err(|error| Rejection::new(KEY_NOT_SAVED, error.cause))?
            }
        };
        let ((sealer, left), mut frame) = (self.open.insert(open), Vec::new());
        *left -= 1;
        sealer
            .seal(payload, &mut frame)
            .map_err(|error| Rejection::new("does_not_fit", error.to_string()))?;
        admit(&frame, batch)
    }
}

/// MQTT topics differ by case, but the two LoRaWAN servers write one DevEUI in different cases.
fn device_key(name: &str) -> String {
    let is_eui = name.len() == 16 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_eui { name.to_ascii_lowercase() } else { name.into() }
}

impl Sealers {
    pub fn new(config: &Config) -> Result<Self> {
        let (mut devices, mut senders) = (HashMap::new(), BTreeSet::new());
        for seal in &config.seal {
            let sealer = DeviceSealer::new(seal, &config.state.join("keys"))?;
            let is_new_sender = senders.insert(lock(&sealer.chain).sender);
            if !is_new_sender || devices.insert(device_key(&seal.device), sealer).is_some() {
                return Err(Code::BadInput.error(
                    format!("the [[seal]] of {:?} repeats an earlier device or key", seal.device),
                    "give each device one entry, and a key of its own",
                ));
            }
        }
        Ok(Self(devices))
    }

    /// By the first of a device's names that is known.
    pub fn find<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<&DeviceSealer, Rejection> {
        let names = Vec::from_iter(names);
        (names.iter().find_map(|name| self.0.get(&device_key(name))))
            .ok_or_else(|| Rejection::new("unknown_device", format!("no [[seal]] names {names:?}")))
    }
}

impl DeviceSealer {
    fn new(seal: &Seal, keys: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stream {
            versions: Vec<Schema>,
        }
        // Only there does the state folder's lock keep a second gateway from the same chain.
        if seal.key.contains('/') {
            return Err(Code::BadInput.error(
                format!("the key {:?} is a path", seal.key),
                format!("move the file into {}, and give only its name", keys.display()),
            ));
        }
        let path = keys.join(&seal.key);
        if !is_for_a_gateway(&path)? {
            return Err(Code::Usage.error(
                format!("results would not show that a gateway holds {}", path.display()),
                "enrol the device with `priviot device add --by-gateway`",
            ));
        }
        let stream: Stream = read_json(&seal.stream_file, "stream show STREAM --json")?;
        Self::open(path, &stream.versions, &seal.fields)
    }

    /// `fields` says where a message has each field that is not under its own name.
    pub fn open(
        path: PathBuf,
        versions: &[Schema],
        fields: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let (key, _) = KeyFile::read(&path)?;
        let schema = versions.get(usize::from(key.schema_version).wrapping_sub(1));
        let (schema, layout) = schema
            .and_then(|schema| Some((schema, Layout::new(schema).ok()?)))
            .ok_or_else(|| {
                Code::BadInput.error(
                    format!(
                        "the stream's description lacks schema version {}, which {} names",
                        key.schema_version,
                        path.display()
                    ),
                    "write it again with `priviot stream show STREAM --json`",
                )
            })?;
        let names = || schema.fields.iter().map(|field| &*field.name);
        if let Some(stranger) = fields.keys().find(|name| !names().any(|known| known == *name)) {
            return Err(Error::unknown_name("field", stranger, names()));
        }
        let paths =
            names().map(|name| name_key(fields.get(name).map_or(name, |path| path))).collect();
        let chain = StoredChain {
            path,
            open: None,
            sender: key.sender_id,
            schema_version: key.schema_version,
        };
        Ok(Self { layout, paths, chain: chain.into() })
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.layout.slots().iter().map(|slot| slot.field().name.as_str())
    }

    /// A frame for each reading. If one of them does not fit, none is sealed.
    pub fn seal(&self, readings: &[Reading], batch: &mut BatchBuilder) -> Result<Found, Rejection> {
        const SEALED_BYTES_MAX: usize = 2 << 20;
        let (mut chain, mut payloads) = (lock(&self.chain), Vec::new());
        if batch.bytes() + readings.len() * self.layout.row_bytes() > SEALED_BYTES_MAX {
            return Err(Rejection::new("too_large", "its rows would exceed 2 MiB"));
        }
        for reading in readings {
            let mut payload = Zeroizing::new(vec![chain.schema_version]);
            if reading.pack(&self.layout, &self.paths, &mut payload)? {
                payloads.push(payload);
            }
        }
        payloads.iter().try_for_each(|payload| chain.seal(payload, batch))?;
        Ok(if payloads.is_empty() { Found::OtherEvent } else { Found::Frames })
    }
}
