//! Where new keys go: to key files, to storage images, or down a serial line.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use priviot_catalogue::Enrolled;
use priviot_error::{
    Code, Result, Setting,
    setting::{IMAGE, KEY_FILE},
};
use priviot_files::Draft;
use priviot_firmware::{
    provision::Connection,
    storage::{Geometry, Record},
};
use priviot_frame::{Cipher, SenderId};
use serde::{Deserialize, Serialize};

use crate::values::file_stem;

const PATIENCE: Duration = Duration::from_secs(10);

/// For a fleet, a path is a folder.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    /// JSON. It is NAME.key.json, unless a path is given.
    KeyFile(Option<PathBuf>),
    /// A single-use image of the device's EEPROM or flash.
    Image { path: PathBuf, slots: usize, slot_bytes: usize },
    /// The running firmware.
    Serial { port: String, baud: u32 },
}

#[derive(Serialize)]
pub struct Delivered {
    pub name: String,
    pub sender_id: SenderId,
    #[serde(flatten)]
    pub place: KeyPlace,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyPlace {
    Serial(String),
    File(String),
}

/// A destination that has been tried, so that a wrong one fails before anything is enrolled.
pub(crate) enum Delivery {
    Serial(Connection, String),
    File(PathBuf, Option<Geometry>),
    Folder(PathBuf, Option<Geometry>),
}

impl Destination {
    pub(crate) fn for_device(self, name: &str, cipher: Cipher) -> Result<Delivery> {
        match self {
            Self::Serial { port, baud } => {
                Ok(Delivery::Serial(Connection::open(&port, baud, cipher, PATIENCE)?, port))
            }
            Self::Image { path, slots, slot_bytes } => {
                let geometry = Geometry::new(slots, slot_bytes)?;
                check_is_new(&path, IMAGE).map(|()| Delivery::File(path, Some(geometry)))
            }
            Self::KeyFile(path) => {
                let path = path.unwrap_or_else(|| format!("{}.key.json", file_stem(name)).into());
                check_is_new(&path, KEY_FILE).map(|()| Delivery::File(path, None))
            }
        }
    }

    pub(crate) fn for_fleet(self) -> Result<Delivery> {
        let (folder, geometry) = match self {
            Self::Image { path, slots, slot_bytes } => {
                (path, Some(Geometry::new(slots, slot_bytes)?))
            }
            Self::KeyFile(Some(path)) => (path, None),
            Self::KeyFile(None) | Self::Serial { .. } => {
                let hint = format!("name one with {IMAGE} or {KEY_FILE}");
                return Err(Code::Usage.error("a fleet's keys go into a folder", hint));
            }
        };
        priviot_files::create_folder(&folder)?;
        Draft::new(&folder.join("key"))?;
        Ok(Delivery::Folder(folder, geometry))
    }
}

fn check_is_new(path: &Path, setting: Setting) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        let cause = format!("{} exists already", path.display());
        return Err(Code::AlreadyExists.error(cause, format!("name another file with {setting}")));
    }
    Draft::new(path).map(drop)
}

impl Delivery {
    pub fn deliver(&mut self, enrolled: &Enrolled) -> Result<Delivered> {
        let Enrolled { device, sender, .. } = enrolled;
        let place = match self {
            Self::Serial(connection, port) => {
                connection.provision(&record(enrolled)).map(|()| KeyPlace::Serial(port.clone()))
            }
            Self::File(path, geometry) => write(path, *geometry, enrolled),
            Self::Folder(folder, geometry) => {
                let extension = if geometry.is_some() { "bin" } else { "key.json" };
                let file = format!("{}-{sender}.{extension}", file_stem(device));
                write(&folder.join(file), *geometry, enrolled)
            }
        };
        let place = place.map_err(|error| {
            let then = format!(
                "then give {device:?}, and each device after it, a key with `priviot device rekey`"
            );
            error.code.error(error.cause, format!("{}; {then}", error.hint.marked()))
        })?;
        Ok(Delivered { name: device.clone(), sender_id: *sender, place })
    }
}

fn record(enrolled: &Enrolled) -> Record {
    Record::new(enrolled.sender, enrolled.suite, enrolled.epoch_length, &enrolled.root_key)
}

fn write(path: &Path, geometry: Option<Geometry>, enrolled: &Enrolled) -> Result<KeyPlace> {
    let bytes =
        geometry.map_or_else(|| enrolled.key_file(), |geometry| record(enrolled).image(geometry));
    priviot_files::create_private(path, &bytes)?;
    Ok(KeyPlace::File(path.display().to_string()))
}
