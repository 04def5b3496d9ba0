//! Erasure, backups and restores.

use std::fs;

use priviot_frame::Cell;
use serde_json::json;

use crate::{
    organisation::{member, recovered, rows},
    support::{Device, Server, User, plane, warnings},
};

const START: i64 = 1_767_225_600;

fn days(device: &mut Device, days: std::ops::Range<i64>) -> Vec<Vec<u8>> {
    days.map(|day| {
        device.seal(&[
            Cell::Time(i128::from(START + 86_400 * day) * 1_000_000_000),
            Cell::Integer(day),
        ])
    })
    .collect()
}

fn has(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn erased_frames_stay_shut_to_the_new_recovery_key_even_if_they_come_back() {
    let user = User::new();
    user.ok("stream add beds --field time:time --field x:u8");
    let [north, south] = ["north", "south"]
        .map(|name| days(&mut user.device("beds", name, "--epoch-length 5"), 0..40));
    user.ingest(north.iter().chain(&south));
    assert_eq!(rows(&user, "beds"), 80);
    let database = rusqlite::Connection::open(user.path("home/store.sqlite")).unwrap();
    let old_keys: Vec<Vec<u8>> = database
        .prepare("SELECT wrapped FROM secrets")
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    drop(database);

    let refused = user.run("device erase north");
    assert!(
        refused.status == 2
            && refused.stderr.contains("40 frames of stream beds, from north")
            && rows(&user, "beds") == 80
    );
    user.ok("device erase north --yes");
    let trimmed = user.json("device erase south --before 2026-01-13 --yes")["erased"][0].take();
    assert_eq!([&trimmed["frames"], &trimmed["frames_whose_key_is_kept"]], [12, 2]);
    let store = fs::read(user.path("home/store.sqlite")).unwrap();
    assert!(
        old_keys.iter().all(|key| !has(&store, key))
            && !has(&store, &north[3][10..])
            && !has(&store, &south[11][10..])
            && has(&store, &south[12][10..])
    );

    let key = user.json("key rotate --yes")["recovery_key"].take();
    let heir =
        recovered(key.as_str().unwrap(), &format!("--store {}", user.path("home").display()));
    for user in [&user, &heir] {
        user.ingest(north.iter().chain(&south));
        let result = user.json("stats beds");
        assert_eq!(["used", "erased", "gaps"].map(|key| &result["frames"][key]), [28, 52, 0]);
        assert_eq!(
            (&result["groups"][0]["fields"]["x"]["min"], warnings(&result)),
            (&json!(12.0), vec!["erased_keys"])
        );
        assert_eq!(user.json("stats beds --device north")["frames"]["erased"], 40);
    }
}

#[test]
fn undoing_an_import_destroys_the_keys_of_its_killed_attempts_too() {
    let server = Server::start("");
    let proxy = crate::proxy::Proxy::before(&server);
    let user = User::on(&proxy.invite);
    user.write("data.csv", plane(20, 1));
    assert!(proxy.kill_after(3, user.command("import data.csv --stream s")));
    user.ok("import data.csv --stream s");
    user.ok(&format!("import undo {} --yes", user.json("import list")[0]["id"]));
    let keys = server.count("SELECT count(*) FROM secrets");
    assert_eq!(keys, 0);
}

#[test]
fn a_restored_server_is_made_current_and_says_what_was_lost() {
    let server = Server::start("");
    let admin = User::on(&server.invite);
    admin.ok("stream add beds --field time:time --field x:u8");
    let mut north = admin.device("beds", "north", "--epoch-length 5");
    let mut gone = admin.device("beds", "gone", "");
    admin.ingest(days(&mut north, 0..5).iter().chain(&days(&mut gone, 0..5)));
    admin.import("plane", &plane(20, 1), "");
    let store = server.store_flag();
    server.operator.ok(&format!("backup night.sqlite {store}"));
    server.operator.fails(&format!("backup night.sqlite {store}"), 1, "exists already");

    let mut south = admin.device("beds", "south", "");
    let analyst = member(&admin, "cron", "analyst --stream beds");
    admin.ingest(&days(&mut north, 5..9));
    admin.ok("device erase gone --yes");
    admin.write("later.csv", plane(30, 2));
    admin.ok("import later.csv --stream plane");
    let key = admin.json("key rotate --yes")["recovery_key"].take();
    assert_eq!(rows(&admin, "beds"), 9);

    server.operator.write("junk", "not a store");
    server.operator.fails(&format!("restore junk {store} --yes"), 1, "not a whole backup");
    server.operator.ok(&format!("restore night.sqlite {store} --yes"));
    admin.fails("stats beds", 1, "priviot republish");
    admin.fails("republish", 2, "--yes");
    let losses = admin.json("republish --yes");
    assert_eq!(
        (&losses["files"], &losses["devices"], &losses["imports"][0]["imported_rows"]),
        (&json!(["later.csv"]), &json!(["north"]), &json!(30))
    );

    admin.ingest(&days(&mut south, 0..2));
    let heir = recovered(key.as_str().unwrap(), &format!("--server {}", server.invite));
    assert_eq!([&admin, &analyst, &heir].map(|user| rows(user, "beds")), [7; 3]);
    let senders = server.count("SELECT count(DISTINCT sender) FROM segments");
    assert_eq!(
        (senders, rows(&admin, "plane")),
        (3, 20),
        "the erased device's frames are gone again"
    );
    admin.ok("import later.csv --stream plane");
}

#[test]
fn an_embedded_store_is_restored_and_republished_in_one_command() {
    let user = User::new();
    user.import("plane", &plane(20, 1), "");
    user.ok("backup night.sqlite");
    user.ok("stream add late --field x:u8");
    fs::remove_file(user.path("home/store.sqlite")).unwrap();
    assert_eq!(user.json("restore night.sqlite --yes")["entries"], 1);
    assert_eq!((rows(&user, "plane"), user.json("stream list").as_array().unwrap().len()), (20, 2));
}
