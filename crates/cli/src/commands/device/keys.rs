//! The commands that make keys: `device add` and `device rekey`.

use std::path::PathBuf;

use priviot_error::Result;
use priviot_frame::{Cipher, EPOCH_LENGTH_DEFAULT};
use priviot_sdk::{
    delivery::{Delivered, Destination, KeyPlace},
    devices::{AddDevices, AddedDevices, LinkFit, Names, RekeyDevice, Sealing},
};

use crate::{
    context::Context,
    flags::{self, SuiteFlags},
    output,
};

#[derive(clap::Args)]
pub struct Add {
    /// The device's name; with --count, the start of each name
    #[arg(required_unless_present = "csv")]
    name: Option<String>,
    /// The stream that it sends to
    #[arg(long)]
    stream: String,
    /// Enrol a fleet of N devices, named NAME-0001 and so on
    #[arg(long, value_name = "N", conflicts_with = "serial")]
    count: Option<usize>,
    /// Enrol a fleet with one device for each row of this table
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "count", "serial"])]
    csv: Option<PathBuf>,
    /// The column of --csv that has the names
    #[arg(long, value_name = "COL", default_value = "name", conflicts_with = "name")]
    name_column: String,
    #[command(flatten)]
    suite: SuiteFlags,
    /// Frames sealed under one key
    #[arg(long, value_name = "FRAMES", default_value_t = EPOCH_LENGTH_DEFAULT)]
    epoch_length: u32,
    /// A gateway will seal for this device, and so sees its readings; results say so
    #[arg(long, conflicts_with_all = ["image", "serial"])]
    by_gateway: bool,
    #[command(flatten)]
    link: LinkFlag,
    #[command(flatten)]
    delivery: DeliveryFlags,
}

#[derive(clap::Args)]
pub struct Rekey {
    /// The device
    name: String,
    /// Needed only if several streams have a device of this name
    #[arg(long)]
    stream: Option<String>,
    /// Someone else may have the old key, so no frame that arrives under it from now on counts
    #[arg(long)]
    stolen: bool,
    /// The cipher from now on [default: as before]
    #[arg(long, value_name = "NAME", value_parser = flags::cipher())]
    cipher: Option<Cipher>,
    /// The tag length from now on [default: as before, or a new cipher's full length]
    #[arg(long, value_name = "N")]
    tag_bytes: Option<u8>,
    /// Frames sealed under one key [default: as before]
    #[arg(long, value_name = "FRAMES")]
    epoch_length: Option<u32>,
    #[command(flatten)]
    link: LinkFlag,
    #[command(flatten)]
    delivery: DeliveryFlags,
}

#[derive(clap::Args)]
struct LinkFlag {
    /// Refuse unless a frame fits a LoRaWAN uplink in this region and data rate, such as EU868:DR0
    #[arg(long, value_name = "REGION:DR")]
    link: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Where the key goes")]
struct DeliveryFlags {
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

impl From<DeliveryFlags> for Destination {
    fn from(
        DeliveryFlags { image, slots, slot_bytes, serial, baud, output }: DeliveryFlags,
    ) -> Self {
        match (serial, image) {
            (Some(port), _) => Self::Serial { port, baud },
            (None, Some(path)) => Self::Image { path, slots, slot_bytes },
            (None, None) => Self::KeyFile(output),
        }
    }
}

impl Add {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self { by_gateway, .. } = self;
        let name = self.name.unwrap_or_default();
        let names = match (self.count, self.csv) {
            (Some(count), _) => Names::Numbered { prefix: name, count },
            (None, Some(file)) => Names::Listed { file, column: self.name_column },
            (None, None) => Names::One(name),
        };
        let text = if matches!(names, Names::One(_)) { one_added } else { fleet_added };
        let sealing = Sealing {
            cipher: Some(self.suite.cipher),
            tag_bytes: self.suite.tag_bytes,
            epoch_length: Some(self.epoch_length),
            link: self.link.link,
        };
        let request = AddDevices {
            stream: self.stream,
            names,
            destination: self.delivery.into(),
            sealing,
            by_gateway,
        };
        context.show(request, |added| text(added, by_gateway))
    }
}

fn one_added(added: &AddedDevices, by_gateway: bool) -> String {
    let Delivered { name, sender_id, place } = &added.devices[0];
    format!(
        "Enrolled {name} as sender {sender_id}.{}\n{}",
        fit(&added.fit),
        next_step(place, by_gateway)
    )
}

fn fleet_added(added: &AddedDevices, by_gateway: bool) -> String {
    let rows = added.devices.iter().map(|Delivered { name, sender_id, place }| {
        let (KeyPlace::Serial(path) | KeyPlace::File(path)) = place;
        [name.clone(), sender_id.to_string(), path.clone()]
    });
    let table = output::listing(["device", "sender", "file"], rows, "");
    let next_step = match by_gateway {
        true => format!("Move each file {TO_THE_GATEWAY}"),
        false => "Load each file into one device once, then delete it.".into(),
    };
    format!("{table}\n{}\n{next_step}", fit(&added.fit))
}

fn fit(fit: &Option<LinkFit>) -> String {
    let line = |LinkFit { link, rows_per_frame }: &LinkFit| {
        format!("\nRows that fit in one frame on {link}: {rows_per_frame}.")
    };
    fit.as_ref().map(line).unwrap_or_default()
}

impl Rekey {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self { name, stream, stolen, cipher, tag_bytes, epoch_length, link, delivery } = self;
        let sealing = Sealing { cipher, tag_bytes, epoch_length, link: link.link };
        let later = match stolen {
            true => "no later one under the old key will",
            false => "so do those under the old key that arrive before the first under the new one",
        };
        let request = RekeyDevice { name, stream, stolen, destination: delivery.into(), sealing };
        context.show(request, |rekeyed| {
            let Delivered { name, sender_id, place } = &rekeyed.delivered;
            format!(
                "{name} is now sender {sender_id}. Its {} frames so far still count; {later}.{}\n{}",
                rekeyed.frames_kept,
                fit(&rekeyed.fit),
                next_step(place, rekeyed.by_gateway)
            )
        })
    }
}

const TO_THE_GATEWAY: &str =
    "into the folder `keys` of the gateway's state, and name it as the `key` of a [[seal]] entry.";

fn next_step(place: &KeyPlace, by_gateway: bool) -> String {
    match place {
        KeyPlace::File(path) if by_gateway => {
            format!("Its key is in {path}: move it {TO_THE_GATEWAY}")
        }
        KeyPlace::Serial(port) => format!("The device on {port} has stored its key."),
        KeyPlace::File(path) => {
            format!("Its key is in {path}: load it into one device once, then delete the file.")
        }
    }
}
