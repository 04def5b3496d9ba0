//! Where new keys go: to key files, to storage images, or down a serial line.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use priviot_error::{Code, Error, Result};
use priviot_files::Draft;
use priviot_firmware::{
    provision::Connection,
    storage::{Geometry, Record},
};
use priviot_frame::{Cipher, SenderId};
use priviot_owner::Enrolled;
use serde::Serialize;

use crate::output::file_stem;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Where the key goes")]
pub struct DeliveryFlags {
    /// Write a single-use storage image for the device's EEPROM or flash; for a fleet, a folder
    #[arg(long, value_name = "PATH", conflicts_with_all = ["output", "serial"])]
    image: Option<PathBuf>,
    /// How many slots the firmware's storage has
    #[arg(long, value_name = "N", default_value_t = 16, requires = "image")]
    slots: usize,
    /// From one slot to the next: 32 for EEPROM, an erase unit for flash
    #[arg(long, value_name = "N", default_value_t = 32, requires = "image")]
    slot_bytes: usize,
    /// Send the key to the running firmware on this serial port
    #[arg(long, value_name = "PORT", conflicts_with = "output")]
    serial: Option<String>,
    /// The serial port's speed
    #[arg(long, value_name = "N", default_value_t = 115_200, requires = "serial", value_parser = clap::value_parser!(u32).range(1..))]
    baud: u32,
    /// Write a JSON key file; for a fleet, a folder [default: NAME.key.json]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

/// A destination that has been tried, so that a wrong one fails before anything is enrolled.
pub enum Delivery {
    Serial(Connection, String),
    File(PathBuf, Option<Geometry>),
    Folder(PathBuf, Option<Geometry>),
}

#[derive(Serialize)]
pub struct Delivered {
    pub name: String,
    pub sender_id: SenderId,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Serial(String),
    File(String),
}

impl DeliveryFlags {
    pub fn for_device(self, name: &str, cipher: Cipher) -> Result<Delivery> {
        if let Some(port) = self.serial {
            return Ok(Delivery::Serial(
                Connection::open(&port, self.baud, cipher, PATIENCE)?,
                port,
            ));
        }
        let geometry = self.geometry()?;
        let path = self.image.or(self.output);
        let path = path.unwrap_or_else(|| format!("{}.key.json", file_stem(name)).into());
        if path.symlink_metadata().is_ok() {
            let flag = if geometry.is_some() { "--image" } else { "-o" };
            return Err(Code::AlreadyExists.error(
                format!("{} exists already", path.display()),
                format!("name another file with {flag}"),
            ));
        }
        Draft::new(&path)?;
        Ok(Delivery::File(path, geometry))
    }

    pub fn for_fleet(self) -> Result<Delivery> {
        let geometry = self.geometry()?;
        let folder = self.image.or(self.output).ok_or_else(|| {
            Code::Usage.error("a fleet's keys go into a folder", "name one with --image or -o")
        })?;
        priviot_files::create_folder(&folder)?;
        Draft::new(&folder.join("key"))?;
        Ok(Delivery::Folder(folder, geometry))
    }

    fn geometry(&self) -> Result<Option<Geometry>> {
        self.image.as_ref().map(|_| Geometry::new(self.slots, self.slot_bytes)).transpose()
    }
}

impl Delivery {
    pub fn deliver(&mut self, enrolled: &Enrolled) -> Result<Delivered> {
        let Enrolled { device, sender, .. } = enrolled;
        let place = match self {
            Self::Serial(connection, port) => {
                connection.provision(&record(enrolled)).map(|()| Place::Serial(port.clone()))
            }
            Self::File(path, geometry) => write(path, *geometry, enrolled),
            Self::Folder(folder, geometry) => {
                let extension = if geometry.is_some() { "bin" } else { "key.json" };
                let file = format!("{}-{sender}.{extension}", file_stem(device));
                write(&folder.join(file), *geometry, enrolled)
            }
        };
        let place = place.map_err(|error| Error {
            hint: format!(
                "{}; then give {device:?}, and each device after it, a key with `priviot device rekey`",
                error.hint
).into(),
            ..error
        })?;
        Ok(Delivered { name: device.clone(), sender_id: *sender, place })
    }
}

fn record(enrolled: &Enrolled) -> Record {
    Record::new(enrolled.sender, enrolled.suite, enrolled.epoch_length, &enrolled.root_key)
}

fn write(path: &Path, geometry: Option<Geometry>, enrolled: &Enrolled) -> Result<Place> {
    let bytes =
        geometry.map_or_else(|| enrolled.key_file(), |geometry| record(enrolled).image(geometry));
    priviot_files::create_private(path, &bytes)?;
    Ok(Place::File(path.display().to_string()))
}
