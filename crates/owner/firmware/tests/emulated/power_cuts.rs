use std::{
    io::Write,
    process::{Command, Stdio},
};

use priviot_frame::Suite;

use crate::{Sender, built, frames_in};

/// The C side checks that every write is cut at every byte, that the device always seals again,
/// and that no old key remains.
#[test]
fn no_header_repeats_over_120_000_cut_boots() {
    let devices = [("eeprom", "2"), ("eeprom", "16"), ("flash", "2"), ("flash", "5")];
    for (seed, (medium, slots)) in (1..).zip(devices) {
        let sender = Sender::new(seed, Suite::default());
        let mut child = Command::new(built("power_cuts"))
            .args([medium, slots, &seed.to_string(), "30000"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(sender.record(3).expose()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{medium} with {slots} slots, seed {seed}");
        assert!(sender.open(&frames_in(&output.stdout)).len() > 10_000);
    }
}
