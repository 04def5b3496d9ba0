//! Live devices: what counts, and what a result says of the rest.

use priviot_frame::Cell;
use serde_json::{Value, json};

use crate::support::{Device, ENGINES, User, assert_close, warning, warnings};

pub const START: i64 = 1_767_225_600;

pub fn greenhouse() -> User {
    let user = User::new();
    user.ok("stream add beds --field time:time --field t:i16,scale=0.01,unit=C");
    user
}

/// One reading a minute, whose value is its number.
pub fn readings(device: &mut Device, minutes: std::ops::Range<i64>) -> Vec<Vec<u8>> {
    minutes
        .map(|minute| {
            device.seal(&[
                Cell::Time(i128::from(START + 60 * minute) * 1_000_000_000),
                Cell::Integer(minute),
            ])
        })
        .collect()
}

fn summary(result: &Value) -> &Value {
    &result["groups"][0]["fields"]["t"]
}

#[test]
fn shuffled_repeated_and_forged_frames_change_nothing() {
    let user = greenhouse();
    let mut frames =
        readings(&mut user.device("beds", "north", "--epoch-length 16 --tag-bytes 8"), 0..101);
    let mut forged = frames[40].clone();
    forged[12] ^= 1;
    let mut longer = frames[41].clone();
    longer.push(0);
    user.ingest([&forged, &longer]);
    for seed in 0..2 {
        fastrand::Rng::with_seed(seed).shuffle(&mut frames);
        user.ingest(&frames);
    }
    for engine in ENGINES {
        let result = user.json(&format!("stats beds --engine {engine}"));
        assert_eq!(
            (&summary(&result)["count"], &summary(&result)["mean"]),
            (&json!(101), &json!(50.0))
        );
        assert_eq!(
            (&result["frames"]["used"], &result["frames"]["rejected"]),
            (&json!(101), &json!(2))
        );
        assert_eq!(result["frames"]["newest"], "2026-01-01T01:40:00Z");
        assert!(warning(&result, "rejected_frames").contains("north"));
    }
}

#[test]
fn gaps_reboots_lost_epochs_and_silence_are_reported() {
    let user = greenhouse();
    let mut north = user.device("beds", "north", "--epoch-length 10");
    user.device("beds", "south", "");
    let mut frames = readings(&mut north, 0..35);
    north.sealer.reboot();
    frames.extend(readings(&mut north, 35..40));
    frames.drain(10..20);
    frames.drain(3..5);
    user.ingest(&frames);
    let result = user.json("stats beds");
    let counts = ["used", "gaps", "empty_epochs", "early_ends"]
        .map(|key| result["frames"][key].as_u64().unwrap());
    assert_eq!(counts, [28, 2, 1, 1]);
    assert!(warning(&result, "silent_device").contains("south"));
}

#[test]
fn a_restored_device_is_named_as_cloned() {
    let user = greenhouse();
    let mut device = user.device("beds", "north", "");
    user.ingest(&readings(&mut device, 0..5));
    device.restore(0);
    user.ingest(&readings(&mut device, 5..8));
    let result = user.json("stats beds");
    assert_eq!(summary(&result)["count"], 8);
    assert!(
        warning(&result, "cloned_device")
            .contains("\"north\" sent different frames under one header 3 times")
    );
}

#[test]
fn forged_epochs_are_not_walked_to_and_starve_no_real_device() {
    let user = greenhouse();
    let mut real = user.device("beds", "real", "");
    real.restore(70_000);
    let mut frames = readings(&mut real, 0..3);
    let forge = |device: &Device, epoch: u32| {
        [&[1], &device.id.0.to_be_bytes()[..], &epoch.to_be_bytes()[1..], &[0; 25]].concat()
    };
    frames.push(forge(&real, 0xff_ffff));
    for victim in 0..6 {
        frames.push(forge(&user.device("beds", &format!("victim{victim}"), ""), 260_000));
    }
    user.ingest(&frames);
    let result = user.json("stats beds");
    let counts =
        ["used", "rejected", "unreached"].map(|key| result["frames"][key].as_u64().unwrap());
    assert_eq!(counts, [3, 3, 4], "the job's budget covers three of the six walks");
    assert!(warning(&result, "unreached_frames").contains("real"));
}

#[test]
fn a_longer_walk_reaches_a_device_that_restarted_very_often() {
    let user = greenhouse();
    let mut device = user.device("beds", "north", "");
    device.restore(300_000);
    user.ingest(&readings(&mut device, 0..2));
    assert_eq!(user.json("stats beds")["frames"]["unreached"], 2);
    assert_eq!(user.json("stats beds --walk 400000")["frames"]["used"], 2);
    assert_eq!(user.json("stats beds")["frames"]["used"], 2, "the checkpoint stays");
}

#[test]
fn a_recent_query_skips_old_frames_and_misses_no_row() {
    [1, 50, 1024].into_iter().for_each(query_recent_rows);
}

fn query_recent_rows(epoch_length: u32) {
    let user = greenhouse();
    let mut device = user.device("beds", "north", &format!("--epoch-length {epoch_length}"));
    let mut stored = 0;
    for end in [100, 290, 320] {
        user.ingest(&readings(&mut device, stored..end));
        stored = end;
        for from in [end - 5, 0, end - 70, end - 1] {
            let result = user.json(&format!("stats beds --from {}", START + 60 * from));
            assert_eq!(summary(&result)["count"], end - from);
            assert_eq!(warnings(&result), [""; 0]);
        }
        let read =
            user.json(&format!("stats beds --from {}", START + 60 * (end - 5)))["frames"]["read"]
                .as_i64()
                .unwrap();
        assert!(read <= 40, "{read}");
    }
}

#[test]
fn a_store_that_loses_frames_it_had_is_noticed() {
    let user = greenhouse();
    user.ingest(&readings(&mut user.device("beds", "north", ""), 0..5));
    user.ok("stats beds");
    rusqlite::Connection::open(user.path("home/store.sqlite"))
        .unwrap()
        .execute("DELETE FROM segments", [])
        .unwrap();
    assert!(warning(&user.json("stats beds"), "withheld_frames").contains("north"));
}

#[test]
fn a_revoked_device_keeps_its_history_and_adds_nothing() {
    let user = greenhouse();
    let mut stolen = user.device("beds", "north", "--epoch-length 4");
    user.ingest(&readings(&mut stolen, 0..6));
    user.fails("device add north --stream beds -o again.json", 1, "already");
    user.fails("device revoke nort", 1, "did you mean \"north\"");
    assert_eq!(user.json("device revoke north")["frames_kept"], 6);
    user.ingest(&readings(&mut stolen, 100..110));
    user.ingest(&readings(&mut user.device("beds", "north", ""), 6..9));
    let result = user.json("stats beds --by device");
    assert_eq!((&summary(&result)["count"], &summary(&result)["max"]), (&json!(9), &json!(8.0)));
    assert_eq!(
        (&result["frames"]["rejected"], &result["frames"]["revoked"]),
        (&json!(2), &json!(8))
    );
    let devices = user.json("device list");
    assert_eq!([&devices[0]["status"], &devices[1]["status"]], ["revoked", "active"]);
}

#[test]
fn a_revocation_outlasts_a_hidden_tail_and_notices_filled_gaps() {
    let user = greenhouse();
    let frames = readings(&mut user.device("beds", "north", ""), 0..6);
    user.ingest(&frames);
    user.ok("stats beds");
    rusqlite::Connection::open(user.path("home/store.sqlite"))
        .unwrap()
        .execute("DELETE FROM segments", [])
        .unwrap();
    user.ingest(&frames[..4]);
    assert_eq!(warnings(&user.json("device revoke north")), ["withheld_frames"]);
    user.ingest(&frames);
    let result = user.json("stats beds");
    assert!(
        summary(&result)["count"] == 6
            && warning(&result, "added_after_revocation").starts_with("2 frames")
    );
}

#[test]
fn arrival_stands_in_for_a_missing_clock_and_says_so() {
    let user = User::new();
    user.ok("stream add doors --field state:category,levels=shut/open --field volts:f32,optional");
    let mut device = user.device("doors", "gate", "");
    let mut unknown_version = Vec::new();
    device.sealer.seal(&[9; 7], &mut unknown_version).unwrap();
    let frames = [
        device.seal(&[Cell::Text("open"), Cell::Number(3.3)]),
        device.seal(&[Cell::Text("shut")]),
        unknown_version,
    ];
    user.ingest(&frames);
    assert_eq!(warnings(&user.json("stats doors")), ["unreadable_frames"]);
    let result = user.json("stats doors --from 1h");
    assert_eq!(result["groups"][0]["fields"]["state"]["levels"], json!({"open": 1, "shut": 1}));
    assert_close(&result["groups"][0]["fields"]["volts"]["mean"], 3.3, 1e-7);
    assert!(warning(&result, "unauthenticated_time").contains("gate"));
    let exported = user.ok("export doors");
    let lines: Vec<_> = exported.lines().collect();
    assert_eq!(lines[0], "device,arrived,state,volts");
    assert!(
        lines[1].starts_with("gate,20")
            && lines[1].ends_with("Z,open,3.3")
            && lines[2].ends_with("Z,shut,"),
        "{exported}"
    );
}

#[test]
fn bad_fields_and_bad_frame_files_are_explained() {
    let user = greenhouse();
    user.fails("stream add beds --field t:f32", 1, "already");
    user.fails("stream add other --field t", 2, "no type");
    user.fails("stream add other --field t:f32,scale=2", 2, "no option \"scale\"");
    user.fails("stream add other --field t:u8 --field T:u8", 1, "one name");
    user.fails("device add north --stream beds --tag-bytes 4", 2, "does not allow");
    user.write("frames.hex", "# a log\r\n\r\n0102\r\n");
    user.fails("ingest frames.hex", 1, "line 3");
    assert_eq!(user.json("stream list").as_array().unwrap().len(), 1);
}
