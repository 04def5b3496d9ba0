//! Ordinary commands lose nothing, and leave nothing readable.

use std::{fs, process::Stdio};

use priviot_frame::Cell;
use serde_json::json;

use crate::{
    organisation::{member, recovered, rows},
    proxy::Proxy,
    support::{Server, User, files_under, plane, warnings},
};

fn is_anywhere_in(user: &User, folder: &str, text: &str) -> bool {
    let holds = |bytes: Vec<u8>| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    files_under(&user.path(folder)).into_iter().any(|file| holds(fs::read(file).unwrap()))
}

#[test]
fn a_restore_checks_first_and_can_be_undone() {
    let user = User::new();
    let stranger = User::new();
    user.import("plane", &plane(10, 1), "");
    user.ok("backup old.sqlite");
    user.import("plane", &plane(20, 2), "");
    stranger.ok(&format!("backup {}", user.path("foreign.sqlite").display()));
    let old = fs::read(user.path("old.sqlite")).unwrap();
    user.write("cut.sqlite", &old[..old.len() / 2]);
    user.fails("restore foreign.sqlite --yes", 1, "another owner's");
    user.fails("restore cut.sqlite --yes", 1, "not a whole backup");
    assert_eq!(rows(&user, "plane"), 30);

    let restored = user.json("restore old.sqlite --yes");
    assert_eq!(rows(&user, "plane"), 10);
    let kept = format!("--store {}", restored["replaced"].as_str().unwrap());
    assert_eq!(rows(&recovered(&user.recovery_key, &kept), "plane"), 30);
}

#[test]
fn a_backup_is_never_written_to() {
    let user = User::new();
    user.import("plane", &plane(10, 1), "");
    user.ok("backup night.sqlite");
    let before = fs::read(user.path("night.sqlite")).unwrap();
    let place = format!("--store {}", user.path("night.sqlite").display());
    let heir = recovered(&user.recovery_key, &place);
    heir.import("plane", &plane(10, 2), "");
    assert_eq!(rows(&heir, "plane"), 20);
    user.fails("reconnect --store night.sqlite", 2, "priviot restore");
    assert!(fs::read(user.path("night.sqlite")).unwrap() == before);
}

#[test]
fn a_damaged_log_in_the_home_is_named_and_its_hint_mends_it() {
    let user = User::new();
    user.import("plane", &plane(10, 1), "");
    user.write("home/catalogue.sqlite", [7; 8192]);
    user.fails("stream list", 1, "catalogue.sqlite is damaged; the store is not at fault");
    fs::remove_file(user.path("home/catalogue.sqlite")).unwrap();
    assert_eq!(rows(&user, "plane"), 10);
}

#[test]
fn no_recovery_key_counts_that_could_not_be_shown() {
    let unseen = |user: &User, line| {
        let full = fs::File::create("/dev/full").unwrap();
        assert!(!user.command(line).stdout(Stdio::from(full)).output().unwrap().status.success());
    };
    let user = User::without_home();
    unseen(&user, "init");
    user.fails("stream list", 1, "priviot init");
    let user = user.init("init");
    user.import("plane", &plane(10, 1), "");
    unseen(&user, "key rotate --yes");
    let place = format!("--store {}", user.path("home").display());
    assert_eq!(rows(&recovered(&user.recovery_key, &place), "plane"), 10);
}

#[test]
fn output_replaces_no_key_and_nothing_in_a_home() {
    let user = User::new();
    user.import("plane", &plane(30, 1), "");
    user.ok("stream add beds --field x:u8");
    user.ok("device add north --stream beds -o north.json");
    user.write("recovery.txt", &user.recovery_key);
    let commands = [
        "export plane -o",
        "train plane --target y -o",
        "stats plane --receipt",
        "audit export -o",
        "job card -o",
    ];
    for file in ["north.json", "recovery.txt", "home/home.json"] {
        let before = user.read(file);
        commands.iter().for_each(|line| user.fails(&format!("{line} {file}"), 1, "not written"));
        assert_eq!(user.read(file), before);
    }
}

#[test]
fn a_killed_import_is_listed_and_each_erasure_removes_it() {
    let server = Server::start("");
    let proxy = Proxy::before(&server);
    for line in ["import undo 1.1", "device erase data", "stream delete plane"] {
        let user = User::on(&proxy.invite);
        user.write("data.csv", plane(100, 1));
        assert!(
            proxy.kill_after(3, user.command("import data.csv --stream plane --rows-per-frame 1"))
        );
        assert_eq!(user.json("import list")[0]["imported_at"], json!(null));
        assert_eq!(user.json(&format!("{line} --yes"))["erased"][0]["frames"], 100, "{line}");
        assert_eq!(user.json("import list"), json!([]));
        assert_eq!(server.count("SELECT count(*) FROM segments"), 0);
    }
}

#[test]
fn retention_goes_by_arrival_where_a_clock_is_wrong_and_leaves_no_gaps() {
    let user = User::new();
    user.ok("stream add beds --field time:time --field n:u8");
    let mut device = user.device("beds", "north", "--epoch-length 4");
    let now = jiff::Timestamp::now().as_second();
    let old = now - 100 * 86_400;
    let times = [[old, 4_070_908_800].as_slice(), &[old; 10], &[60, old, now]].concat();
    let seal = |(n, time): (i64, &i64)| {
        device.seal(&[Cell::Time(i128::from(*time) * 1_000_000_000), Cell::Integer(n)])
    };
    let frames = Vec::from_iter((0..).zip(&times).map(seal));
    user.ingest(&frames);
    user.import("beds", "n\n100\n", "");
    user.fails("stream retention beds 6m", 1, "6min or 6mo");
    user.fails("device erase north --before 6m", 1, "6min or 6mo");
    user.ok("stream retention beds 1mo");
    assert_eq!(user.json("expire --yes")["erased"][0]["frames"], 12);
    let left = || {
        let export = user.json("export beds");
        (
            Vec::from_iter(
                export["readings"].as_array().unwrap().iter().map(|row| row["n"].as_i64().unwrap()),
            ),
            export,
        )
    };
    let (numbers, export) = left();
    assert_eq!((numbers, warnings(&export)), (vec![1, 12, 14, 100], vec![]));
    user.ingest(&frames);
    assert_eq!(left().0, [1, 12, 14, 100], "erased frames do not come back");

    user.ok("device erase data --before 2090-01-01 --yes");
    assert_eq!(left().0, [1, 12, 14], "an undated import goes by when it was made");
}

#[test]
fn levels_are_for_those_with_the_streams_key_and_go_with_their_rows() {
    let server = Server::start("");
    let admin = User::on(&server.invite);
    let visits = |day, name| format!("2026-01-0{day},{name}\n").repeat(10);
    admin.import(
        "ward",
        &format!("time,diagnosis\n{}{}", visits(1, "measles"), visits(3, "mumps")),
        "",
    );
    admin.import("other", "x\n1\n", "");
    let outsider = member(&admin, "outsider", "analyst --stream other");
    let insider = member(&admin, "insider", "analyst --stream ward");
    let shows = |user: &User, level| user.ok("stream show ward --json").contains(level);
    assert!(shows(&insider, "measles") && !shows(&outsider, "measles"));

    admin.ok("device erase data --stream ward --before 2026-01-02 --yes");
    admin.ok("key rotate --yes");
    for user in [&admin, &insider, &member(&admin, "late", "admin")] {
        assert!(shows(user, "mumps") && !shows(user, "measles"));
        assert_eq!(rows(user, "ward --where 'diagnosis = mumps'"), 10);
    }
    admin.ok("stream delete ward --yes");
    assert_eq!(
        server.count("SELECT count(*) FROM secrets"),
        1,
        "only the other stream's key is left"
    );
}

#[test]
fn receipts_are_sealed_outlive_no_erasure_and_survive_a_damaged_one() {
    let user = User::new();
    user.import("ward", "pulse\n123.456\n", "");
    user.import("other", "x\n1\n", "");
    let jobs = ["ward", "other", "other"]
        .map(|stream| user.json(&format!("stats {stream}"))["job"].clone());
    let jobs = jobs.map(|job| job.as_str().unwrap().to_owned());
    assert!(!is_anywhere_in(&user, "home", "123.456") && !is_anywhere_in(&user, "home", "pulse"));
    assert!(user.ok(&format!("receipt verify {} --json", jobs[0])).contains("123.456"));

    user.write(&format!("home/receipts/{}.json", jobs[1]), "{");
    let listed = user.run("receipt list");
    assert!(
        listed.stdout.contains(&jobs[0]) && listed.stderr.contains("damaged_receipt"),
        "{listed:?}"
    );
    user.ok("stream delete ward --yes");
    let left = user.json("receipt list");
    assert!(left.as_array().unwrap().len() == 1 && left[0]["job"] == *jobs[2], "{left}");
}

#[test]
fn a_restore_over_a_damaged_store_keeps_that_too_and_replaces_no_other_file() {
    let user = User::new();
    user.import("plane", &plane(10, 1), "");
    user.ok("backup night.sqlite");
    user.write("home/store.sqlite", [7; 8192]);
    user.fails("restore night.sqlite --keep night.sqlite --yes", 1, "exists already");
    user.ok("restore night.sqlite --keep damaged --yes");
    assert_eq!(
        (rows(&user, "plane"), fs::read(user.path("damaged")).unwrap()),
        (10, vec![7; 8192])
    );
}

#[test]
fn a_revoked_devices_key_goes_with_its_last_frame() {
    let server = Server::start("");
    let user = User::on(&server.invite);
    user.ok("stream add beds --field x:u8");
    user.ingest([&user.device("beds", "north", "").seal(&[Cell::Integer(1)])]);
    user.ok("device revoke north");
    user.ok("device erase north --before 2090-01-01 --yes");
    assert_eq!(server.count("SELECT count(*) FROM secrets"), 0);
}
