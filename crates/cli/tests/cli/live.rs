//! `latest`, and exports that go on. `scripts/peers` tests the bridge with a real broker.

use std::{
    fs,
    io::{BufRead, BufReader},
};

use priviot_frame::Cell;
use serde_json::{Value, json};

use crate::{
    fleet::{greenhouse, readings},
    organisation::member,
    support::{Server, User, assert_close, plane, warning},
};

fn values(csv: &str) -> Vec<i64> {
    csv.lines()
        .skip(1)
        .map(|line| line.rsplit(',').next().unwrap().parse::<f64>().unwrap() as i64)
        .collect()
}

#[test]
fn latest_is_the_last_authentic_frame_whatever_the_clock_says() {
    let user = greenhouse();
    assert_eq!(user.ok("latest beds"), "No reading yet.\n");
    let mut north = user.device("beds", "north", "--epoch-length 8");
    let mut south = user.device("beds", "south", "");
    user.ingest(&readings(&mut north, 0..200));
    user.ingest(&readings(&mut south, 0..3));
    let mut forged = readings(&mut north, 200..201);
    forged[0][12] ^= 1;
    user.ingest(&forged);
    let latest = user.json("latest beds");
    assert_eq!(
        [&latest["readings"][0]["values"], &latest["readings"][1]["values"]],
        [&json!({"t": 199.0}), &json!({"t": 2.0})]
    );
    assert_eq!(latest["readings"][1]["time"], "2026-01-01T00:02:00Z");
    let age = jiff::Timestamp::now().as_second() - crate::fleet::START - 120;
    assert_close(&latest["readings"][1]["age_seconds"], age as f64, 1e-3);

    user.ingest([&north.seal(&[Cell::Time(0), Cell::Integer(7)])]);
    let latest = user.json("latest beds --device north");
    assert!(
        latest["readings"][0]["values"]["t"] == 7.0
            && latest["frames"]["read"].as_u64().unwrap() < 30
    );
    assert!(warning(&latest, "wrong_clock").contains("north"));
}

#[test]
fn a_model_of_rows_is_applied_to_each_devices_newest() {
    let user = User::new();
    user.import("s", &plane(100, 1), "");
    user.ok("train s --target y --features a,b -o model.json");
    user.import(
        "now",
        "time,bed,a,b\n2026-01-02,x,1,0\n2026-01-01,x,5,0\n2026-01-01,y,2,1\n",
        "--device-column bed",
    );
    let found = user.json("predict model.json --stream now");
    assert_eq!(found["predictions"][1]["device"], "y");
    assert_close(&found["predictions"][0]["prediction"], 3.0, 0.02);
    user.import("other", "c\n1\n2\n", "");
    user.fails("predict model.json --stream other", 1, "no field named \"a\"");
}

#[test]
fn a_cursor_gives_each_reading_once_however_late_it_comes() {
    let user = greenhouse();
    const EXPORT: &str = "export beds --cursor cursor -o out.csv";
    assert_eq!(user.json(EXPORT)["rows"], 0);
    let mut frames = readings(&mut user.device("beds", "north", "--epoch-length 4"), 0..300);
    fastrand::Rng::with_seed(1).shuffle(&mut frames[..250]);
    for batch in frames.chunks(60) {
        user.ingest(batch);
        user.ingest(&frames[..5]);
        assert_eq!(user.json(EXPORT)["rows"], 60);
        // What a kill between writing rows and saving the cursor leaves.
        user.write("out.csv", user.read("out.csv") + "north,2026-01");
    }
    user.import("beds", "time,t\n2025-01-01,300\n2025-01-02,301\n", "");
    assert_eq!([user.json(EXPORT)["rows"].take(), user.json(EXPORT)["rows"].take()], [2, 0]);
    let mut all = values(&user.read("out.csv"));
    all.sort();
    assert_eq!(all, Vec::from_iter(0..302));

    user.fails("export beds --cursor new -o out.csv", 1, "does not account for");
    user.fails("export beds --cursor out.csv", 1, "not a cursor");
    user.import("other", "c\n1\n2\n", "");
    user.fails("export other --cursor cursor", 2, "another stream");
    user.ok("stream evolve beds --field h:u8");
    user.fails(EXPORT, 1, "header");
    fs::remove_file(user.path("out.csv")).unwrap();
    user.ok(EXPORT);
    assert_eq!(user.read("out.csv"), "device,time,t,h\n");
}

#[test]
fn a_restored_store_hides_nothing_from_a_cursor() {
    let user = greenhouse();
    let frames = readings(&mut user.device("beds", "north", ""), 0..6);
    user.ok("backup old.sqlite");
    frames[..3].iter().for_each(|frame| user.ingest([frame]));
    user.ok("export beds --cursor cursor");
    user.ok("restore old.sqlite --yes");
    frames[3..].iter().for_each(|frame| user.ingest([frame]));
    assert_eq!(values(&user.ok("export beds --cursor cursor")), [3, 4, 5]);
}

#[test]
fn an_analyst_follows_through_a_restart_of_the_server_until_removed() {
    let mut server = Server::start("");
    let admin = User::on(&server.invite);
    admin.ok("stream add beds --field time:time --field t:i16");
    let analyst = member(&admin, "dashboard", "analyst --stream beds");
    let mut follower =
        analyst.command("export beds --follow --format jsonl --where 't != 1'").spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut next = || {
        lines.next().map(|line| {
            serde_json::from_str::<Value>(&line.unwrap()).unwrap()["t"].as_i64().unwrap()
        })
    };
    let frames = readings(&mut admin.device("beds", "north", ""), 0..4);
    admin.ingest(&frames[1..3]);
    assert_eq!(next(), Some(2));
    server.restart("");
    admin.ingest([&frames[0], &frames[3]]);
    assert_eq!([next(), next()], [Some(0), Some(3)]);
    admin.ok("member remove dashboard --yes");
    assert_eq!((next(), follower.wait().unwrap().code()), (None, Some(1)));
}
