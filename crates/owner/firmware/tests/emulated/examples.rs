//! The examples, as built for their boards.

use std::{collections::HashMap, fs, process::Command};

use priviot_firmware::{codegen, storage::Geometry};
use priviot_frame::{Field, FieldType, Schema, Suite};
use priviot_link::Kind;

use crate::{Sender, built, frames_in, probe::Probe};

/// The frames that an Uno sends, and the emulator's measurements.
fn on_uno(firmware: &str, image: &[u8], options: &str) -> (Vec<Vec<u8>>, HashMap<String, i64>) {
    let eeprom = tempfile::NamedTempFile::new().unwrap();
    fs::write(&eeprom, image).unwrap();
    let mut uno = Command::new(built("uno"));
    uno.arg(built(firmware)).arg("--eeprom").arg(eeprom.path()).args(options.split(' '));
    let output = uno.output().unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{report}");
    let figures = report.lines().filter_map(|line| line.split_once(' '));
    let figures = figures.map(|(name, value)| (name.into(), value.parse().unwrap()));
    (frames_in(&output.stdout), figures.collect())
}

fn robot(epoch_length: u32) -> (Sender, Vec<u8>) {
    let sender = Sender::new(1, Suite::default());
    let image = sender.record(epoch_length).image(Geometry::new(16, 32).unwrap()).to_vec();
    (sender, image)
}

#[test]
fn an_uno_with_no_key_or_one_of_a_newer_format_sends_and_writes_nothing() {
    let mut newer = robot(3).1;
    newer[0] = 2;
    let checksum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&newer[..28]);
    newer[28..32].copy_from_slice(&checksum.to_le_bytes());
    for firmware in ["greenhouse-fast.elf", "freertos-fast.elf"] {
        for image in [&[0xff][..], &newer] {
            let (frames, figures) = on_uno(firmware, image, "--seconds 0.5");
            assert_eq!((frames.len(), figures["eeprom_bytes_written"]), (0, 0));
        }
    }
}

#[test]
fn an_uno_survives_torn_eeprom_writes() {
    for firmware in ["greenhouse-fast.elf", "freertos-fast.elf"] {
        let (sender, image) = robot(3);
        let (frames, figures) = on_uno(firmware, &image, "--seconds 15 --cuts 70");
        let payloads = sender.open(&frames);
        assert!(figures["power_cuts"] > 20 && payloads.len() > 30, "{firmware}: {figures:?}");
        assert!(payloads.iter().all(|payload| payload.len() == 15 && payload[0] == 1));
    }
}

#[test]
fn the_motor_task_keeps_its_period_and_a_suspended_pipeline_loses_nothing() {
    let (sender, image) = robot(40);
    let run = |options| on_uno("freertos-fast.elf", &image, options);
    let symbols = Command::new("avr-nm").arg(built("freertos-fast.elf")).output().unwrap().stdout;
    let symbols = String::from_utf8(symbols).unwrap();
    let task = &symbols.lines().find(|line| line.ends_with(" pxCurrentTCB")).unwrap()[4..8];
    let options = format!("--seconds 8 --pause --meter {task}");
    let (frames, figures) = run(&options);
    let (unpaused, _) = run("--seconds 8");

    assert!((995..=1000).contains(&figures["motor_updates"]), "{figures:?}");
    assert!(figures["motor_gap_max_cycles"] < 9 * 16_000, "{figures:?}");
    assert!((100..unpaused.len()).contains(&sender.open(&frames).len()));
    for (number, frame) in frames.iter().enumerate() {
        assert_eq!([frame[7], frame[9]], [number / 40, number % 40].map(|n| n as u8));
    }
}

#[test]
fn the_cortex_m0_example_takes_a_key_over_serial() {
    let (sender, _) = robot(2);
    let mut board = Probe::cortex_m0("cortex_m0.elf");
    board.send(Kind::PROVISION, sender.record(2).expose());
    assert_eq!(board.receive(Kind::REPLY), [&[0, 1], &sender.id.0.to_be_bytes()[..]].concat());
    let frames: Vec<_> = (0..10).map(|_| board.receive(Kind::FRAME)).collect();
    assert!(sender.open(&frames).iter().all(|payload| payload[3..5] == 2150_i16.to_le_bytes()));
}

#[test]
fn generated_code_widens_the_32_bit_double_of_an_avr() {
    let field = Field { name: "x".into(), kind: FieldType::F64, optional: false, unit: None };
    let header = codegen::header("s", 1, &Schema { fields: vec![field], time_field: None });
    let main = r#"
        #include "board.h"
        int main(void) {
            const s_row rows[] = {{-21.53}, {0}, {3e38}, {1 / 0.0}};
            uint8_t payload[S_PAYLOAD_BYTES(4)];
            board_start();
            for (size_t i = 0; i < s_pack(payload, sizeof payload, rows, 4); i++) board_put(payload[i]);
        }"#;
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("main.c");
    let firmware = folder.path().join("main.elf");
    fs::write(&source, header.unwrap() + main).unwrap();
    let options = "-mmcu=atmega328p -std=c99 -Os -Wall -Wextra -Werror -Isrc -Iexamples/boards \
        examples/boards/uno.c src/storage/priviot_avr.c -o";
    let mut compiler = Command::new("avr-gcc");
    compiler.current_dir("../../../device").args(options.split(' ')).args([&firmware, &source]);
    assert!(compiler.status().unwrap().success());
    let sent = Command::new(built("uno")).arg(firmware).arg("--seconds=0.1").output().unwrap();
    let expected = [-21.53, 0.0, 3e38, f32::INFINITY].map(|x| f64::from(x).to_le_bytes());
    assert_eq!(sent.stdout[1..], expected.concat());
}
