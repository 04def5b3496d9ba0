//! Talks to `device/tests/probe.c`, wherever it runs.

use std::{
    io::{Read, Write},
    process::{Child, Command, Stdio},
};

use priviot_link::{self as link, Decoder, Kind};

use crate::built;

pub const LOAD: Kind = Kind(16);
pub const SEAL: Kind = Kind(17);
pub const LOSE: Kind = Kind(18);
pub const REBOOT: Kind = Kind(19);
pub const SLEEP: Kind = Kind(20);
pub const KNOWN_ANSWER: Kind = Kind(21);

/// A program behind a serial line. It ends when this is dropped, or after a quarter of an hour.
pub struct Probe {
    child: Child,
    decoder: Decoder,
}

impl Probe {
    pub fn host(program: &str) -> Self {
        Self::start(limited().arg(built(program)))
    }

    pub fn uno(firmware: &str) -> Self {
        Self::start(limited().arg(built("uno")).arg("--quick").arg(built(firmware)))
    }

    pub fn cortex_m0(firmware: &str) -> Self {
        let options = "qemu-system-arm -M microbit -display none -monitor none \
            -chardev stdio,id=line,signal=off -serial chardev:line -kernel";
        Self::start(limited().args(options.split(' ')).arg(built(firmware)))
    }

    fn start(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { child, decoder: Decoder::new(u16::MAX) }
    }

    /// The body of the next packet of this kind.
    pub fn receive(&mut self, kind: Kind) -> Vec<u8> {
        loop {
            match self.decoder.next_packet() {
                Some(packet) if packet.kind == kind => return packet.body,
                Some(_) => {}
                None => {
                    let mut bytes = [0; 4096];
                    let count = self.child.stdout.as_mut().unwrap().read(&mut bytes).unwrap();
                    assert!(count > 0, "the firmware stopped");
                    self.decoder.push(&bytes[..count]);
                }
            }
        }
    }

    pub fn send(&mut self, kind: Kind, body: &[u8]) {
        let packet = link::encode(kind, body).unwrap();
        self.child.stdin.as_mut().unwrap().write_all(&packet).unwrap();
    }

    pub fn ask(&mut self, kind: Kind, body: &[u8]) -> Vec<u8> {
        self.send(kind, body);
        self.receive(kind)
    }

    pub fn order(&mut self, kind: Kind, body: &[u8]) {
        assert_eq!(self.ask(kind, body), [0], "the status of {kind:?}");
    }

    /// Seals in steps of `rounds`, or in one call for zero.
    pub fn seal(&mut self, rounds: u8, payload: &[u8]) -> Vec<u8> {
        self.ask(SEAL, &[&[rounds], payload].concat())
    }

    pub fn lose(&mut self, frames: u32) {
        self.order(LOSE, &frames.to_be_bytes()[1..]);
    }
}

fn limited() -> Command {
    let mut command = Command::new("timeout");
    command.arg("900");
    command
}

impl Drop for Probe {
    fn drop(&mut self) {
        // `timeout` passes SIGTERM on; SIGKILL would orphan the emulator.
        let _ = Command::new("sh").arg("-c").arg(format!("kill {}", self.child.id())).status();
        let _ = self.child.wait();
    }
}
