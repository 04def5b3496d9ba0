//! Homes: their files, their recovery, and writers that race or die.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::{
    proxy::Proxy,
    support::{Server, User, files_under, plane},
};

fn recovered(from: &User, flags: &str) -> User {
    let user = User::without_home();
    let ran = user.run_with_input(
        &format!("recover {flags}"),
        &format!(" {} \r\n", from.recovery_key.to_uppercase()),
    );
    assert!(ran.status == 0 && ran.stderr.contains("freshness cannot be verified"), "{ran:?}");
    user
}

fn rows(user: &User, stream: &str) -> u64 {
    user.json(&format!("stats {stream}"))["groups"][0]["rows"].as_u64().unwrap()
}

#[test]
fn a_lost_home_comes_back_from_its_recovery_key() {
    let server = Server::start("");
    let remote = User::on(&server.invite);
    let embedded = User::new();
    let places = [
        format!("--server {}", server.invite),
        format!("--store {}", embedded.path("kept.sqlite").display()),
    ];
    for (lost, place) in [&remote, &embedded].into_iter().zip(&places) {
        lost.import("plane", &plane(30, 1), "");
        lost.ok("stream add live --field x:u8");
        let mut device = lost.device("live", "north", "");
        lost.ok(&format!("trust allow sgx {}", "cd".repeat(32)));
        let before = lost.ok("export plane");
        let policy = lost.json("trust show");
        if lost.path("home/store.sqlite").exists() {
            fs::rename(lost.path("home/store.sqlite"), lost.path("kept.sqlite")).unwrap();
        }
        fs::remove_dir_all(lost.path("home")).unwrap();

        let user = recovered(lost, place);
        fs::remove_file(user.path("home/catalogue.cache")).unwrap();
        assert_eq!((user.ok("export plane"), user.json("trust show")), (before, policy));
        user.ingest([&device.seal(&[priviot_frame::Cell::Integer(1)])]);
        user.import("plane", &plane(30, 2), "");
        assert_eq!((rows(&user, "live"), rows(&recovered(lost, place), "plane")), (1, 60));
    }

    let stranger = User::without_home();
    stranger.write("key", &embedded.recovery_key);
    stranger.fails(
        &format!("recover --key-file key {}", places[0]),
        1,
        "no owner with that recovery key",
    );
    stranger.write("key", &remote.recovery_key[..remote.recovery_key.len() - 1]);
    stranger.fails(&format!("recover --key-file key {}", places[0]), 1, "typing error");
    stranger.fails("stream list", 1, "priviot init");
}

#[test]
fn files_are_private_and_a_passphrase_locks_the_keys() {
    let mut user = User::without_home();
    user.fails("init --passphrase", 2, "PRIVIOT_PASSPHRASE");
    user.environment.push(("PRIVIOT_PASSPHRASE", "seven green beans".into()));
    let mut user = user.init("init");
    user.ok("stream add live --field x:u8");
    user.ok("device add north --stream live -o key.json");
    user.ok("stats live");
    user.fails("init", 1, "already");
    for file in files_under(user.folder.path()) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
    user.environment[0].1 = "eight green beans".into();
    user.fails("stream list", 1, "passphrase is wrong");
    user.environment.clear();
    user.fails("stream list", 1, "locked");
    user.environment.push(("PRIVIOT_PASSPHRASE", "seven green beans".into()));
    user.ok("passphrase --remove");
    user.environment.clear();
    assert_eq!(user.json("stream list")[0]["name"], "live");
}

#[test]
fn files_of_a_later_format_are_refused_untouched() {
    let user = User::new();
    let settings = user.read("home/home.json");
    user.write("home/home.json", settings.replace("\"format\": 1", "\"format\": 2"));
    user.fails("stream list", 1, "upgrade priviot");
    user.write("home/home.json", settings);
    rusqlite::Connection::open(user.path("home/store.sqlite"))
        .unwrap()
        .pragma_update(None, "user_version", 2)
        .unwrap();
    user.fails("stream list", 1, "the store has format 2");
    user.write("later.json", "{\"format\": 2}");
    user.fails("receipt verify later.json", 1, "upgrade priviot");
    user.fails("predict later.json later.json", 1, "upgrade priviot");
}

#[test]
fn imports_at_once_all_land_from_one_home_or_two() {
    let server = Server::start("");
    let embedded = User::new();
    let first = User::on(&server.invite);
    let second = recovered(&first, &format!("--server {}", server.invite));
    for homes in [[&embedded, &embedded], [&first, &second]] {
        let start = |(seed, user): (usize, &User)| {
            // The last two race with one content, and exactly one of them may land.
            user.write(&format!("{seed}.csv"), plane(500, seed.min(4) as u64));
            user.command(&format!("import {seed}.csv --stream shared")).spawn().unwrap()
        };
        let children: Vec<_> = homes.into_iter().cycle().take(6).enumerate().map(start).collect();
        let landed: Vec<_> = children
            .into_iter()
            .map(|child| child.wait_with_output().unwrap().status.success())
            .collect();
        assert!(landed[..4] == [true; 4] && landed[4] != landed[5], "{landed:?}");
        assert_eq!(homes.map(|home| rows(home, "shared")), [2500; 2]);
    }
}

#[test]
fn an_import_killed_after_any_request_leaves_all_or_nothing() {
    let server = Server::start("");
    let proxy = Proxy::before(&server);
    // It reads the catalogue, reserves its senders, sends each file's frames, and commits.
    let points = 1..=5;
    for nth in points.clone() {
        let user = User::on(&proxy.invite);
        user.write("a.csv", plane(100, 1));
        user.write("b.csv", plane(100, 2));
        let line = "import a.csv b.csv --stream plane";
        let has_landed = nth == 5;
        assert!(proxy.kill_after(nth, user.command(line)));
        if !has_landed {
            assert_eq!(
                (user.json("stream list"), user.json("device list")),
                (json!([]), json!([])),
                "{nth}"
            );
            user.ok(line);
        }
        user.fails(line, 1, "--again");
        assert_eq!(rows(&user, "plane"), 200);
    }
    let segments = server.count("SELECT count(*) FROM segments");
    assert_eq!(segments, 2 * points.count() as i64, "the frames of killed attempts are removed");
}

#[test]
fn an_embedded_import_killed_at_any_moment_leaves_all_or_nothing() {
    let user = User::new();
    user.write("data.csv", plane(20_000, 1));
    for attempt in 0..24 {
        let line = format!("import data.csv --stream s{attempt}");
        let mut import = user.command(&line).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(5 * attempt));
        import.kill().unwrap();
        import.wait().unwrap();
        let again = user.run(&line);
        assert!(again.status == 0 || again.stderr.contains("already in stream"), "{again:?}");
        assert_eq!(rows(&user, &format!("s{attempt}")), 20_000);
    }
}

#[test]
fn an_embedded_store_can_move_behind_a_server() {
    let user = User::new();
    user.import("plane", &plane(30, 1), "");
    let mut server = Server::on(None, "");
    server.kill();
    fs::remove_dir_all(server.operator.path("data")).unwrap();
    fs::create_dir(server.operator.path("data")).unwrap();
    fs::rename(user.path("home/store.sqlite"), server.operator.path("data/store.sqlite")).unwrap();
    server.restart("");
    user.ok(&format!("reconnect {}", server.invite));
    assert_eq!(rows(&user, "plane"), 30);
}
