//! Gives a key to a device over its serial port.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use priviot_error::{Code, Error, Result, setting::CIPHER};
use priviot_frame::Cipher;
use priviot_link::{self as link, Decoder, Kind};
use serialport::SerialPort;
use zeroize::Zeroizing;

use crate::storage::{CIPHER_NAMES, Record, cipher_id};

/// Opening the port resets an Uno, whose bootloader then swallows the first requests.
const RESEND_AFTER: Duration = Duration::from_millis(500);
const REPLY_BYTES_MAX: u16 = 6;
const STATUS_OK: u8 = 0;
const STATUS_STORAGE_FAILED: u8 = 3;

/// A serial port on which a device has answered.
pub struct Connection {
    port: Box<dyn SerialPort>,
    path: String,
    patience: Duration,
}

impl Connection {
    /// Finds a device that runs `cipher`, and changes nothing on it. Call it before enrolling, so
    /// that a wrong port leaves no sender behind.
    pub fn open(path: &str, baud: u32, cipher: Cipher, patience: Duration) -> Result<Self> {
        let port = serialport::new(path, baud).timeout(RESEND_AFTER).open().map_err(|error| {
            Code::Io.error(
                format!("cannot open the serial port {path}: {error}"),
                "check the path and its permissions, and close any serial monitor",
            )
        })?;
        let mut connection = Self { port, path: path.into(), patience };
        let [_, found] = connection.ask(&[], &[])?;
        if found != cipher_id(cipher) {
            let known = usize::from(found).checked_sub(1).and_then(|i| CIPHER_NAMES.get(i));
            let name = known.unwrap_or(&"an unknown cipher");
            return Err(Code::BadInput.error(
                format!("the firmware on {path} seals with {name}, not {}", cipher.name()),
                format!("pass the firmware's cipher as {CIPHER}, or rebuild the firmware"),
            ));
        }
        Ok(connection)
    }

    /// Returns once the device has stored the record and read it back.
    pub fn provision(&mut self, record: &Record) -> Result<()> {
        let path = self.path.clone();
        match self.ask(record.expose(), record.sender_bytes())? {
            [STATUS_OK, _] => Ok(()),
            [STATUS_STORAGE_FAILED, _] => Err(Code::Io.error(
                format!("the device on {path} could not write its storage"),
                "check its storage hooks, their address and their number of slots",
            )),
            [status, _] => Err(Code::BadInput.error(
                format!("the device on {path} refused the key with status {status}"),
                "look the status up in priviot.h, and update the firmware's library",
            )),
        }
    }

    /// Repeats a request, which a device acts on once, until a reply ends in `echo`.
    fn ask(&mut self, body: &[u8], echo: &[u8]) -> Result<[u8; 2]> {
        let request = Zeroizing::new(link::encode(Kind::PROVISION, body).expect("it is short"));
        let mut decoder = Decoder::new(REPLY_BYTES_MAX);
        let start = Instant::now();
        let mut resend_at = Duration::ZERO;
        while start.elapsed() < self.patience {
            if start.elapsed() >= resend_at {
                self.port.write_all(&request).map_err(|error| self.lost(&error))?;
                resend_at = start.elapsed() + RESEND_AFTER;
            }
            let mut bytes = [0; 256];
            match self.port.read(&mut bytes) {
                Ok(0) => return Err(self.lost(&ErrorKind::UnexpectedEof.into())),
                Ok(count) => decoder.push(&bytes[..count]),
                Err(error) if matches!(error.kind(), ErrorKind::TimedOut) => decoder.silence(),
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted) => {}
                Err(error) => return Err(self.lost(&error)),
            }
            while let Some(packet) = decoder.next_packet() {
                match packet.body.split_first_chunk() {
                    Some((reply, rest)) if packet.kind == Kind::REPLY && rest == echo => {
                        return Ok(*reply);
                    }
                    _ => {}
                }
            }
        }
        Err(Code::Unavailable.error(
            format!("no device answered on {} in {} s", self.path, self.patience.as_secs()),
            "check the baud rate, and that the firmware calls priviot_link_serve",
        ))
    }

    fn lost(&self, error: &io::Error) -> Error {
        Code::Unavailable.error(format!("lost {}: {error}", self.path), "check the cable")
    }
}
