//! The short cuts that keep cost from growing with a history give what the long way gives.

use std::fs;

use priviot_frame::Cell;
use serde_json::{Value, json};

use crate::support::{User, plane};

fn day(number: u32, devices: u32, value: u32) -> String {
    let time = 1_600_000_000 + 86_400 * number;
    let rows = (0..devices).map(|device| format!("{time},bed-{device},{value}\n"));
    format!("time,device,x\n{}", String::from_iter(rows))
}

fn rows(user: &User) -> Value {
    user.json("stats s")["groups"][0]["rows"].take()
}

#[test]
fn an_import_rewrites_no_older_sender_and_still_finds_their_rows() {
    let user = User::new();
    let flags = "--device-column device";
    // So many senders go into the large file.
    user.import("s", &day(0, 1_100, 1), flags);
    assert_eq!(rows(&user), 1_100);
    let older = || fs::read(user.path("home/senders.cache")).unwrap();
    let before = older();
    (1..4).for_each(|number| user.import("s", &day(number, 2, 1), flags));
    assert!(before == older());

    for number in [0, 2] {
        user.write("again.csv", day(number, 1, 1));
        assert_eq!(user.json("import again.csv --stream s")["repeated_rows"], 1);
        user.write("other.csv", day(number, 1, 2));
        user.fails("import other.csv --stream s", 1, "other values than the stream has");
    }
    assert_eq!(rows(&user), 1_106);
    fs::remove_file(user.path("home/catalogue.cache")).unwrap();
    assert_eq!(rows(&user), 1_106);
}

#[test]
fn a_listing_that_adds_to_its_tallies_equals_one_that_opens_every_frame() {
    let user = User::new();
    user.ok("stream add s --field x:u16");
    let mut random = fastrand::Rng::with_seed(1);
    let mut devices = ["a", "b"].map(|name| user.device("s", name, "--epoch-length 50"));
    let mut late = Vec::new();
    for round in 0..8 {
        let mut arriving = if round % 3 == 2 { std::mem::take(&mut late) } else { Vec::new() };
        for _ in 0..random.usize(40..120) {
            let mut frame = devices[random.usize(..=round % 2)].seal(&[Cell::Integer(1)]);
            match random.u8(..20) {
                0 => late.push(frame),
                1 => {
                    *frame.last_mut().unwrap() ^= 1;
                    arriving.push(frame);
                }
                _ => arriving.push(frame),
            }
        }
        user.ingest(&arriving);
        if round == 4 {
            // It moves the checkpoints past what the tallies know.
            user.ok("stats s");
        }
        let added_up = user.run("device list --json");
        let tallies = fs::read(user.path("home/tallies.cache")).unwrap();
        fs::remove_file(user.path("home/tallies.cache")).unwrap();
        let afresh = user.run("device list --json");
        assert_eq!((added_up.stdout, added_up.stderr), (afresh.stdout, afresh.stderr), "{round}");
        user.write("home/tallies.cache", tallies);
    }
    assert!(user.json("device list")[0]["gaps"].as_u64() > Some(0));
}

#[test]
fn an_import_packs_its_rows_and_they_are_still_erased_one_by_one() {
    let user = User::new();
    let minutes = (0..5_000).map(|minute| format!("{},0.5\n", 1_600_000_000 + 60 * minute));
    user.write("bed.csv", format!("time,x\n{}", String::from_iter(minutes)));
    assert_eq!(user.json("import bed.csv --stream s")["frames"], 3);
    assert_eq!(user.json("stats s --from 1600000420")["groups"][0]["rows"], 4_993);
    let erased = user.json("device erase bed --before 1600000420 --yes")["erased"][0].take();
    assert_eq!([&erased["imported_rows"], &erased["frames"], &rows(&user)], [7, 1, 4_993]);
}

#[test]
fn one_long_text_is_refused_before_it_inflates_every_row() {
    let user = User::new();
    let notes =
        ["note".into(), "x".repeat(9_000)].into_iter().chain((0..).map(|n| format!("n{n}")));
    let table = plane(2_000, 1);
    let lines = table.lines().zip(notes).map(|(line, note)| format!("{line},{note}\n"));
    user.write("notes.csv", String::from_iter(lines));
    user.fails("import notes.csv --stream s", 1, "--pad-text");
    assert_eq!(user.json("stream list"), json!([]));
    assert_eq!(user.json("import notes.csv --stream s --pad-text")["rows"], 2_000);
}
