//! The same checks on every build of the library.

use std::fs;

use priviot_firmware::storage::{Record, cipher_id};
use priviot_frame::{Cipher, Key, Sealer, SenderId, Suite};
use priviot_testdata::{needs_data, reference};
use serde_json::Value;

use crate::{
    Sender,
    probe::{KNOWN_ANSWER, LOAD, Probe, REBOOT, SLEEP},
};

const BUILT_IN: [&str; 2] = ["ascon-aead128", "aes-128-ccm"];
/// On the host, GCM comes from mbedTLS through the NIST signature.
const ON_HOST: [&str; 3] = ["ascon-aead128", "aes-128-ccm", "aes-128-gcm"];

/// The device walks this much of the way to a far epoch in the frame vectors.
const REBOOTS_MAX: u32 = 300;

#[test]
fn the_host_agrees() {
    agrees(Probe::host("probe"), &ON_HOST);
    agrees(Probe::host("probe-table"), &ON_HOST);
}

#[test]
fn the_atmega328p_agrees() {
    agrees(Probe::uno("probe-uno.elf"), &BUILT_IN);
}

#[test]
fn the_cortex_m0_agrees() {
    agrees(Probe::cortex_m0("probe-m0.elf"), &BUILT_IN);
}

#[needs_data]
#[test]
fn each_build_gives_the_published_answers() {
    gives_published_answers(Probe::host("probe"));
    gives_published_answers(Probe::host("probe-table"));
    gives_published_answers(Probe::uno("probe-uno.elf"));
    gives_published_answers(Probe::cortex_m0("probe-m0.elf"));
}

fn gives_published_answers(mut probe: Probe) {
    let request_bytes_max = u16::from_be_bytes(probe.receive(LOAD).try_into().unwrap()).into();
    for (file, id) in [
        ("sp800-232/ascon_aead128.LWC_AEAD_KAT_128_128.txt", 1),
        ("long/ascon-aead128.txt", 1),
        ("long/aes-128-ccm.txt", 3),
    ] {
        known_answers(&mut probe, file, id, request_bytes_max);
    }
    frame_vectors(&mut probe);
}

fn agrees(mut probe: Probe, ciphers: &[&str]) {
    // The probe first says how long a request may be.
    probe.receive(LOAD);
    for &cipher in Cipher::ALL.iter().filter(|cipher| ciphers.contains(&cipher.name())) {
        for &tag_bytes in cipher.tag_lengths() {
            random_inputs(&mut probe, (cipher, tag_bytes).try_into().unwrap());
        }
    }
    a_frame_opens_after_70_000_are_lost(&mut probe);
}

fn known_answers(probe: &mut Probe, file: &str, cipher: u8, request_bytes_max: usize) {
    let path = reference(&format!("ciphers/{file}"));
    let text = fs::read_to_string(path).unwrap();
    let mut passed = 0;
    for record in text.split("Count = ").skip(1) {
        let [key, mut nonce, message, data, sealed] = ["Key =", "Nonce =", "PT =", "AD =", "CT ="]
            .map(|name| record.lines().find_map(|line| line.strip_prefix(name)).unwrap())
            .map(|digits| hex::decode(digits.trim()).unwrap());
        nonce.resize(16, 0);
        let data_bytes = (data.len() as u16).to_be_bytes().into();
        let request = [vec![cipher], key, nonce, data_bytes, data, message, vec![0; 16]].concat();
        // The longest messages exceed the Uno's RAM.
        if request.len() <= request_bytes_max {
            assert_eq!(probe.ask(KNOWN_ANSWER, &request), sealed, "{file}: {record}");
            passed += 1;
        }
    }
    println!("{file}: {passed} of {}", text.matches("Count = ").count());
    assert!(passed > 10);
}

fn frame_vectors(probe: &mut Probe) {
    let path = reference("frames/vectors.json");
    let senders: Vec<Value> = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let bytes = |value: &Value| hex::decode(value.as_str().unwrap()).unwrap();
    let number = |value: &Value| value.as_u64().unwrap() as u32;
    for sender in senders {
        let cipher: Cipher = serde_json::from_value(sender["cipher"].clone()).unwrap();
        let suite = (cipher, number(&sender["tag_bytes"]) as u8).try_into().unwrap();
        let root_key = Key::new(bytes(&sender["root_key"]).try_into().unwrap());
        let owner = Sender { id: SenderId(number(&sender["sender_id"])), suite, root_key };
        probe.order(LOAD, owner.record(1 << 16).expose());
        let mut epoch = 0;
        let mut index = 0;
        for frame in sender["frames"].as_array().unwrap() {
            if number(&frame["epoch"]) - epoch > REBOOTS_MAX {
                epoch = number(&frame["epoch"]) - REBOOTS_MAX;
                index = 0;
                jump(probe, &owner, epoch);
            }
            while epoch < number(&frame["epoch"]) {
                probe.lose(u32::from(index == 0));
                probe.order(REBOOT, &[]);
                epoch += 1;
                index = 0;
            }
            probe.lose(number(&frame["index"]) - index);
            index = number(&frame["index"]) + 1;
            assert_eq!(probe.seal(0, &bytes(&frame["payload"])), bytes(&frame["frame"]));
        }
    }
}

/// Stores a later epoch of the sender, after another sender, as a device ignores its own.
fn jump(probe: &mut Probe, sender: &Sender, epoch: u32) {
    let mut chain = sender.chain();
    chain.seek(epoch.try_into().unwrap());
    let mut record = *Record::new(sender.id, sender.suite, 1 << 16, chain.key()).expose();
    record[7..10].copy_from_slice(&epoch.to_be_bytes()[1..]);
    let checksum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&record[..28]);
    record[28..].copy_from_slice(&checksum.to_le_bytes());
    probe.order(LOAD, Sender::new(0, sender.suite).record(1).expose());
    probe.order(LOAD, &record);
}

fn random_inputs(probe: &mut Probe, suite: Suite) {
    let seed = u64::from(cipher_id(suite.cipher())) << 8 | suite.tag_bytes() as u64;
    let sender = Sender::new(seed, suite);
    let mut random = fastrand::Rng::with_seed(seed);
    let epoch_length = random.u32(6..12);
    let mut expected = Vec::new();
    let mut sealer = Sealer::new(sender.chain(), epoch_length);
    probe.order(LOAD, sender.record(epoch_length).expose());
    for length in 0..=64 {
        let payload: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
        sealer.seal(&payload, &mut expected).unwrap();
        assert_eq!(probe.seal(random.u8(..14), &payload), expected, "{suite:?}, {length} bytes");
        if random.u8(..20) == 0 {
            sealer.reboot();
            probe.order(REBOOT, &[]);
        } else if random.bool() {
            probe.ask(SLEEP, &[]);
        }
    }
}

fn a_frame_opens_after_70_000_are_lost(probe: &mut Probe) {
    let sender = Sender::new(70_000, Suite::default());
    probe.order(LOAD, sender.record(1024).expose());
    probe.lose(70_000);
    let frame = probe.seal(0, b"still here");
    assert_eq!(frame[5..10], [0, 0, 68, 1, 112], "70,000 = 68 * 1,024 + 368");
    assert_eq!(sender.open(&[frame]), [b"still here"]);
}
