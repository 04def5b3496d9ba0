//! Link packets from a serial port.

use std::{
    io::{self, Read},
    path::Path,
    time::Duration,
};

use priviot_error::Result;
use priviot_service::{Backoff, Stop, socket::is_quiet};
use serde::Deserialize;

use super::{LinkSettings, Packets, Start, lossy::Queue};
use crate::{
    intake::{Intake, Link},
    settings::number,
};

const LINK: Link = "serial";
/// A pause this long on a serial line ends a packet that was cut off.
const SILENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Serial {
    port: String,
    #[serde(default = "number::<115_200>")]
    baud: u64,
}

impl LinkSettings for Serial {
    fn describe(&self) -> String {
        format!("{LINK} {}", self.port)
    }

    fn problem(&self) -> Option<&'static str> {
        (!(1..=u32::MAX.into()).contains(&self.baud)).then_some("`baud` is out of range")
    }

    fn prepare(&self, _: &Path) -> Result<Start> {
        let serial = self.clone();
        Ok(Box::new(move |wiring| {
            let intake = wiring.intake.clone();
            let queue = Queue::start(LINK, wiring)?;
            wiring.run(move |stop| read_port(&serial, queue, &intake, stop))
        }))
    }
}

/// Opens the port again whenever it comes back.
fn read_port(serial: &Serial, mut queue: Queue, intake: &Intake, stop: &Stop) {
    let part = serial.describe();
    let mut backoff = Backoff::default();
    let mut packets = Packets::new(LINK);
    let mut buffer = [0; 4096];
    let mut take = |bytes: &[u8]| {
        packets.frames(bytes, intake).iter().for_each(|frame| queue.offer(None, frame))
    };
    intake.expect(&part);
    while !stop.is_due() {
        let mut read = || -> io::Result<()> {
            let mut port =
                serialport::new(&serial.port, serial.baud as u32).timeout(SILENCE).open()?;
            intake.report(&part, None);
            backoff = Backoff::default();
            while !stop.is_due() {
                match port.read(&mut buffer) {
                    Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                    Err(error) if is_quiet(&error) => take(&[]),
                    read => take(&buffer[..read?]),
                }
            }
            Ok(())
        };
        if let Err(error) = read() {
            intake.report(&part, Some(&error.to_string()));
        }
        take(&[]);
        stop.pause(backoff.pause());
    }
}
