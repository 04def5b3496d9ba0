//! The commands that make keys: `device add` and `device rekey`.

use std::path::PathBuf;

use priviot_error::Result;
use priviot_firmware::lorawan::Link;
use priviot_frame::{Cipher, EPOCH_LENGTH_DEFAULT, Layout, Suite};
use priviot_owner::{Enrolling, Enrolment, read_device_names};
use serde_json::json;

use super::delivery::{Delivered, DeliveryFlags, Place};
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

impl LinkFlag {
    /// A line that says how many rows fit, if a link is given.
    fn check(&self, layout: &Layout, suite: Suite) -> Result<String> {
        let Some(link) = &self.link else { return Ok(String::new()) };
        let link: Link = link.parse()?;
        let rows = link.rows_per_frame(layout.row_bytes(), suite)?;
        Ok(format!("\nRows that fit in one frame on {link}: {rows}."))
    }
}

impl Add {
    pub fn run(self, context: &Context) -> Result<()> {
        let suite = self.suite.suite()?;
        let (mut owner, devices) = self.open(context)?;
        let fit = self.link.check(&owner.live_layout(&self.stream)?, suite)?;
        let is_fleet = self.count.is_some() || self.csv.is_some();
        let mut delivery = match is_fleet {
            true => self.delivery.for_fleet()?,
            false => self.delivery.for_device(&devices[0], suite.cipher())?,
        };
        let enrolment = Enrolment {
            stream: self.stream,
            devices,
            suite,
            epoch_length: self.epoch_length,
            by_gateway: self.by_gateway,
        };
        let enrolled = owner.enrol(&enrolment)?;
        let delivered = enrolled.iter().map(|device| delivery.deliver(device));
        let delivered = delivered.collect::<Result<Vec<_>>>()?;
        context.print(&json!({"devices": delivered}), |_| {
            if !is_fleet {
                let Delivered { name, sender_id, place } = &delivered[0];
                return format!(
                    "Enrolled {name} as sender {sender_id}.{fit}\n{}",
                    next_step(place, self.by_gateway)
                );
            }
            let rows = delivered.iter().map(|Delivered { name, sender_id, place }| {
                let (Place::Serial(path) | Place::File(path)) = place;
                [name.clone(), sender_id.to_string(), path.clone()]
            });
            let table = output::listing(["device", "sender", "file"], rows, "");
            let next_step = match self.by_gateway {
                true => format!("Move each file {TO_THE_GATEWAY}"),
                false => "Load each file into one device once, then delete it.".into(),
            };
            format!("{table}\n{fit}\n{next_step}")
        })
    }

    /// The home, and the names of the new devices.
    fn open(&self, context: &Context) -> Result<(Enrolling, Vec<String>)> {
        let name = self.name.clone().unwrap_or_default();
        if let Some(count) = self.count {
            let owner = context.owner()?;
            return owner
                .numbered_names(&self.stream, &name, count)
                .map(|names| (owner.into(), names));
        }
        let names = self
            .csv
            .as_ref()
            .map_or(Ok(vec![name]), |path| read_device_names(path, &self.name_column))?;
        Ok((context.unlock(Enrolling::open)?, names))
    }
}

impl Rekey {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut owner = context.owner()?;
        let mut enrolment = owner.enrolment_of(&self.name, self.stream.as_deref())?;
        let before = enrolment.suite;
        let cipher = self.cipher.unwrap_or(before.cipher());
        let kept_tag_bytes = (cipher == before.cipher()).then_some(before.tag_bytes() as u8);
        enrolment.suite = flags::suite(cipher, self.tag_bytes.or(kept_tag_bytes))?;
        enrolment.epoch_length = self.epoch_length.unwrap_or(enrolment.epoch_length);
        let fit = self.link.check(&owner.live_layout(&enrolment.stream)?, enrolment.suite)?;

        let mut delivery = self.delivery.for_device(&self.name, cipher)?;
        let (revoked, enrolled) = owner.rekey_device(&self.name, &enrolment, self.stolen)?;
        output::warn_all(&revoked.warnings);
        let delivered = delivery.deliver(&enrolled)?;
        let mut result = json!(delivered);
        result["frames_kept"] = revoked.frames.into();
        result["warnings"] = json!(revoked.warnings);
        let later = if self.stolen {
            "no later one under the old key will"
        } else {
            "so do those under the old key that arrive before the first under the new one"
        };
        context.print(&result, |_| {
            format!(
                "{} is now sender {}. Its {} frames so far still count; {later}.{fit}\n{}",
                delivered.name,
                delivered.sender_id,
                revoked.frames,
                next_step(&delivered.place, enrolment.by_gateway)
            )
        })
    }
}

const TO_THE_GATEWAY: &str =
    "into the folder `keys` of the gateway's state, and name it as the `key` of a [[seal]] entry.";

fn next_step(place: &Place, by_gateway: bool) -> String {
    match place {
        Place::File(path) if by_gateway => {
            format!("Its key is in {path}: move it {TO_THE_GATEWAY}")
        }
        Place::Serial(port) => format!("The device on {port} has stored its key."),
        Place::File(path) => {
            format!("Its key is in {path}: load it into one device once, then delete the file.")
        }
    }
}
