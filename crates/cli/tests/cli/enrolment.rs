//! Keys and code for devices. `scripts/checks/device` gives them to emulated ones.

use std::{fs, os::unix::fs::PermissionsExt};

use priviot_frame::{Chain, Cipher, Epoch, Key, Sealer, SenderId};
use serde_json::Value;

use crate::support::{User, files_under};

fn beds() -> User {
    let user = User::new();
    user.ok("stream add beds --field t:u8");
    user
}

/// A device that boots from the image, read as the manual describes it.
fn boot(user: &User, image: &str) -> Sealer {
    let image = fs::read(user.path(image)).unwrap();
    assert_eq!(image[..2], [1, 1]);
    let id = SenderId(u32::from_be_bytes(image[3..7].try_into().unwrap()));
    let suite = (Cipher::AsconAead128, image[2]).try_into().unwrap();
    let chain = Chain::new(id, suite, Epoch::FIRST, Key::new(image[12..28].try_into().unwrap()));
    Sealer::new(chain, u32::from(u16::from_be_bytes([image[10], image[11]])) + 1)
}

fn send(user: &User, device: &mut Sealer, reading: u8) {
    let mut frame = Vec::new();
    device.seal(&[1, reading], &mut frame).unwrap();
    user.ingest([&frame]);
}

fn listed(user: &User, key: &str) -> Vec<String> {
    let text = |device: &Value| device[key].as_str().unwrap().into();
    user.json("device list").as_array().unwrap().iter().map(text).collect()
}

#[test]
fn the_manuals_commands_write_the_examples_header() {
    let guide = include_str!("../../../../docs/guides/own-board.md").replace("\\\n", "");
    let user = User::new();
    for command in guide.lines().filter_map(|line| line.strip_prefix("$ priviot stream ")) {
        user.ok(&format!("stream {command}"));
    }
    let example = include_str!("../../../../device/examples/Greenhouse/greenhouse.h");
    assert_eq!(user.read("greenhouse.h"), example);
    assert_eq!(user.ok("stream codegen greenhouse --schema-version 1"), example);
    assert_eq!(user.json("stream codegen greenhouse")["header"], example);
    user.fails("stream codegen greenhouse --schema-version 2", 1, "no schema version 2");
    user.import("old", "a,b\n1,2\n", "");
    user.fails("stream codegen old", 2, "only imports");
}

#[test]
fn an_image_is_private_covers_every_slot_and_replaces_no_file() {
    let user = beds();
    user.ok("device add a --stream beds --image a.bin --slots 3 --slot-bytes 1024");
    let image = fs::read(user.path("a.bin")).unwrap();
    assert_eq!(image[32..], [0xff; 3 * 1024 - 32]);
    assert_eq!(user.path("a.bin").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    user.fails("device add b --stream beds --image a.bin", 1, "exists already");
    assert_eq!(fs::read(user.path("a.bin")).unwrap(), image);
}

#[test]
fn a_refused_enrolment_leaves_no_device_behind() {
    let user = beds();
    user.write("twice.csv", "name\na\nb\na\n");
    user.write("gap.csv", "name,site\na,x\n,y\n");
    for (flags, status, text) in [
        ("a --link US915:DR0", 1, "has 28 bytes, and US915 DR0 carries at most 11"),
        ("a --link Mars:DR0", 1, "LoRaWAN region"),
        ("a --image a.bin --slots 1", 2, "2 to 255"),
        ("a --image missing/a.bin", 1, "cannot write"),
        ("a --serial no-such-port", 1, "cannot open the serial port"),
        ("a --count 0 --image keys", 1, "not 0"),
        ("a --count 50001 --image keys", 1, "in parts"),
        ("a --count 2", 2, "folder"),
        ("--csv twice.csv --image keys", 1, "\"a\""),
        ("--csv gap.csv --image keys", 1, "gap.csv"),
        ("--csv twice.csv --name-column id --image keys", 1, "--name-column"),
    ] {
        user.fails(&format!("device add --stream beds {flags}"), status, text);
    }
    assert!(listed(&user, "name").is_empty());
    assert!(user.ok("device add a --stream beds --link eu868:dr0").contains("EU868 DR0: 24."));
}

#[test]
fn a_fleet_comes_from_a_count_or_a_table() {
    let user = beds();
    user.ok("device add bed --count 2 --stream beds --image keys");
    user.ok("device add bed --count 1 --stream beds -o keys");
    user.write("fleet.csv", "\u{feff}Site;Serial\r\nx;007\r\ny;../up\r\nz;Total\r\n");
    let added =
        user.json("device add --csv fleet.csv --name-column serial --stream beds --image keys");
    assert_eq!(
        listed(&user, "name"),
        ["bed-0001", "bed-0002", "bed-0003", "007", "../up", "Total"]
    );
    assert_eq!(files_under(&user.path("keys")).len(), 6);
    send(&user, &mut boot(&user, added["devices"][1]["file"].as_str().unwrap()), 42);
    assert!(user.ok("export beds --device ../up").trim_end().ends_with("42"));
}

#[test]
fn rekeying_keeps_the_history_and_ends_the_old_key() {
    let user = beds();
    user.ok("device add a --stream beds --image old.bin --tag-bytes 8 --epoch-length 5");
    let mut old = boot(&user, "old.bin");
    send(&user, &mut old, 10);
    user.fails("device rekey a --image old.bin", 1, "exists already");
    user.fails("device rekey a --image new.bin --epoch-length 0", 2, "an epoch has");
    user.fails("device rekey b", 1, "no live device");
    assert_eq!(listed(&user, "status"), ["active"]);

    assert_eq!(user.json("device rekey a --image new.bin")["frames_kept"], 1);
    assert_eq!(listed(&user, "status"), ["replaced", "active"]);
    let new = fs::read(user.path("new.bin")).unwrap();
    assert_eq!([new[2], new[11]], [8, 4]);
    send(&user, &mut old, 15);
    let mut new = boot(&user, "new.bin");
    send(&user, &mut new, 20);
    send(&user, &mut old, 200);
    assert_eq!(listed(&user, "status"), ["revoked", "active"]);
    user.ok("device rekey a --image third.bin --stolen");
    send(&user, &mut new, 200);
    let groups = user.json("stats beds --by device")["groups"].take();
    assert_eq!(groups.as_array().unwrap().len(), 1);
    assert_eq!([&groups[0]["rows"], &groups[0]["fields"]["t"]["max"]], [3.0, 20.0]);
}
