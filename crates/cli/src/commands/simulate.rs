use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use priviot_demo::fleet::{Script, Simulation};
use priviot_error::Result;
use priviot_gateway::emit::{Credentials, Emitter, LINK_FORMS};
use serde::Serialize;

use crate::context::Context;

const LOSSY_RATE: u32 = 100;

#[derive(clap::Args)]
pub struct Simulate {
    /// The stream that gets the new devices
    stream: String,
    /// Play this file's rows [default: random readings]
    file: Option<PathBuf>,
    #[arg(long, value_name = "LINK", help = LINK_FORMS)]
    over: String,
    /// How many take turns, unless the file has a device column
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    devices: u32,
    /// Random readings for each device
    #[arg(long, value_name = "N", default_value_t = 100, conflicts_with = "file", value_parser = clap::value_parser!(u32).range(1..))]
    readings: u32,
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "file")]
    seed: u64,
    /// Starts each device's name
    #[arg(long, default_value = "simulated")]
    prefix: String,
    /// Frames a second [default: 100 over UDP, else all that the link takes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// The PEM certificate to trust [default: the system's authorities]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// For the broker
    #[arg(long, value_name = "NAME")]
    username: Option<String>,
    /// Holds the broker's password, or the webhook's secret
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    #[command(flatten)]
    options: priviot_table::Options,
}

impl Simulate {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut call = context.call()?;
        let session = call.session()?;
        let credentials = Credentials {
            ca_file: self.ca_file,
            username: self.username,
            secret_file: self.secret_file,
        };
        let mut link = Emitter::connect(&self.over, &credentials)?;
        let script = match self.file {
            Some(path) => Script::File(path, self.options.into()),
            None => Script::Random { readings_each: self.readings.into(), seed: self.seed },
        };
        let simulation = Simulation {
            stream: self.stream,
            prefix: self.prefix,
            devices: self.devices as usize,
            script,
        };
        let fleet = simulation.enrol(session)?;
        let rate = self.rate.or((!link.can_wait()).then_some(LOSSY_RATE));
        let interval = rate.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate);
        let devices = fleet.names.clone();
        let mut due = Instant::now();
        let frames = fleet.play(&mut |frame| {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            due += interval;
            link.send(frame)
        })?;
        link.finish()?;
        context.print(&Played { devices, frames }, |played| {
            let count = played.devices.len();
            format!("Sent {frames} frames from {count} simulated devices over {}.", self.over)
        })
    }
}

#[derive(Serialize)]
struct Played {
    devices: Vec<String>,
    frames: u64,
}
