//! Members, their roles, and the replacement of keys.

use std::fs;

use priviot_frame::Cell;
use serde_json::{Value, json};

use crate::{
    proxy::Proxy,
    support::{Server, User, files_under, plane, warning},
};

pub fn member(admin: &User, name: &str, role: &str) -> User {
    let user = User::without_home();
    user.ok("member request");
    user.fails("stream list", 1, "member join");
    admin.write("request.json", user.read("request.json"));
    let added = admin.json(&format!("member add {name} --request request.json --role {role}"));
    user.write("welcome.json", admin.read("welcome.json"));
    assert_eq!(user.json("member join welcome.json")["catalogue"], added["catalogue"]);
    user
}

pub fn recovered(key: &str, place: &str) -> User {
    let mut user = User::without_home();
    user.environment.push(("PRIVIOT_RECOVERY_KEY", key.into()));
    user.ok(&format!("recover {place}"));
    user
}

pub fn rows(user: &User, query: &str) -> u64 {
    user.json(&format!("stats {query}"))["groups"][0]["rows"].as_u64().unwrap_or(0)
}

fn names(devices: &Value) -> Vec<&str> {
    devices.as_array().unwrap().iter().map(|device| device["name"].as_str().unwrap()).collect()
}

/// An admin on a server, with two live streams and a device in each.
fn farm(invite: &str) -> User {
    let admin = User::on(invite);
    for (stream, device) in [("beds", "north"), ("tanks", "cellar")] {
        admin.ok(&format!("stream add {stream} --field x:u8"));
        admin.ingest([&admin.device(stream, device, "").seal(&[Cell::Integer(1)])]);
    }
    admin
}

/// Has the server ignore roles and revocations, as one that sides with the member would.
fn collude(server: &Server) {
    server.execute("UPDATE tokens SET scope = 0, revoked = 0");
}

#[test]
fn each_role_can_do_its_part_and_no_more() {
    let server = Server::start("");
    let admin = farm(&server.invite);
    let analyst = member(&admin, "cron", "analyst --stream beds");
    let enroller = member(&admin, "installer", "enroller");
    analyst.fails("token add", 1, "ask an admin");
    collude(&server);

    enroller.ingest([&enroller.device("beds", "south", "").seal(&[Cell::Integer(2)])]);
    enroller.ok("device label south site=shed");
    assert_eq!(
        [&admin, &analyst].map(|user| rows(user, "beds --engine insecure-simulator")),
        [2, 2]
    );
    analyst.fails("export tanks", 1, "no key for stream \"tanks\"");
    enroller.fails("export beds", 1, "no key for stream \"beds\"");
    analyst.fails("device add east --stream beds -o east.json", 1, "may not");
    analyst.write("data.csv", plane(5, 1));
    let forbidden = [
        "stream delete beds --yes",
        "device revoke north",
        "key rotate --yes",
        "member remove cron --yes",
        "stream retention beds 1d",
        "trust allow-tcb OutOfDate",
    ];
    for (user, line) in forbidden.into_iter().flat_map(|line| [(&analyst, line), (&enroller, line)])
    {
        user.fails(line, 1, "may not");
    }
    analyst.fails("import data.csv --stream new", 1, "may not");

    let removal = admin.json("member remove installer --yes");
    assert_eq!(names(&removal["devices_to_rekey"]), ["south"]);
    assert_eq!(rows(&analyst, "beds"), 2, "the others follow to the new keys");
    assert_eq!(
        names(&admin.json("member remove cron --yes")["devices_to_rekey"]),
        ["north", "south"]
    );
    admin.fails("member remove owner --yes", 2, "cannot remove itself");
}

#[test]
fn a_removed_member_with_a_copy_of_the_store_opens_nothing_new() {
    let server = Server::start("");
    let admin = farm(&server.invite);
    let leaver = member(&admin, "leaver", "admin");
    assert_eq!(rows(&leaver, "beds"), 1);
    let known = server.count("SELECT count(*) FROM entries");

    admin.fails("member remove leaver", 2, "--yes");
    assert_eq!(
        names(&admin.json("member remove leaver --yes")["devices_to_rekey"]),
        ["north", "cellar"]
    );
    admin.ok("device rekey north -o rekeyed.json");
    admin.ingest([&admin.device("beds", "south", "").seal(&[Cell::Integer(2)])]);
    let rotation = admin.json("key rotate --yes");
    assert_eq!(names(&rotation["devices_to_rekey"]), ["cellar"]);

    leaver.fails("export beds", 1, "revoked");
    collude(&server);
    leaver.fails("export beds", 1, "no member");
    let place = format!("--server {}", server.invite);
    let mut stale = User::without_home();
    stale.environment.push(("PRIVIOT_RECOVERY_KEY", admin.recovery_key.clone()));
    stale.fails(&format!("recover {place}"), 1, "no owner with that recovery key");
    assert_eq!(rows(&recovered(rotation["recovery_key"].as_str().unwrap(), &place), "beds"), 2);

    // Shown the catalogue of their own time, they still have only the senders of that time.
    server.execute(&format!("DELETE FROM entries WHERE number >= {known}"));
    assert_eq!(leaver.ok("export beds").lines().count(), 2);
}

#[test]
fn two_admins_writing_at_once_lose_nothing() {
    let server = Server::start("");
    let first = farm(&server.invite);
    let second = member(&first, "second", "admin");
    let lines =
        (0..8).map(|number| format!("device add d{number} --stream beds -o d{number}.json"));
    let lines = lines.chain(
        [
            "key rotate --yes",
            "device label north site=a",
            "stream delete tanks --yes",
            "key rotate --yes",
        ]
        .map(String::from),
    );
    let children: Vec<_> = lines
        .zip([&first, &second].into_iter().cycle())
        .map(|(line, user)| user.command(&line).spawn().unwrap())
        .collect();
    for child in children {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    for user in [&first, &second] {
        assert_eq!(
            (names(&user.json("device list")).len(), rows(user, "beds --where site=a")),
            (9, 1)
        );
    }
}

#[test]
fn a_command_killed_after_any_request_can_be_finished() {
    let server = Server::start("");
    let proxy = Proxy::before(&server);
    let commands = [
        "member remove cron --yes",
        "key rotate --yes",
        "device erase north --yes",
        "device erase data --before 2026-01-02 --yes",
        "stream delete tanks --yes",
        "republish --yes",
    ];
    let admin = farm(&proxy.invite);
    member(&admin, "cron", "analyst --stream beds");
    admin.import("days", "time,x\n2026-01-03,1\n2026-01-01,2\n2026-01-02,3\n", "");
    server.operator.ok(&format!("backup start.sqlite {}", server.store_flag()));
    let start: Vec<_> = files_under(&admin.path("home"))
        .into_iter()
        .map(|path| (fs::read(&path).unwrap(), path))
        .collect();
    for (line, nth) in commands.into_iter().flat_map(|line| (1..=8).map(move |nth| (line, nth))) {
        server.operator.ok(&format!("restore start.sqlite {} --yes", server.store_flag()));
        server.execute("UPDATE tokens SET revoked = 0");
        fs::remove_dir_all(admin.path("home")).unwrap();
        fs::create_dir(admin.path("home")).unwrap();
        start.iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
        if !proxy.kill_after(nth, admin.command(line)) {
            continue;
        }
        let again = admin.run(line);
        assert!(
            again.status == 0 || again.stderr.contains("there is no"),
            "{line} {nth} {again:?}"
        );
        let left = ["beds", "days"].map(|stream| rows(&admin, stream));
        assert_eq!(
            left,
            [u64::from(!line.contains("north")), 3 - u64::from(line.contains("data"))],
            "{line} {nth}"
        );
        let count = |query| server.count(query);
        assert_eq!(
            count("SELECT count(*) FROM tokens WHERE revoked = 1") > 0,
            line.contains("remove") || line.contains("rotate"),
            "{line} {nth}"
        );
        if line.contains("north") || line.contains("tanks") {
            assert_eq!(
                (count("SELECT count(*) FROM segments"), count("SELECT count(*) FROM secrets")),
                (2, 2),
                "{line} {nth}"
            );
        }
    }
}

#[test]
fn an_external_command_keeps_the_key() {
    let user = User::new();
    user.write("token", "");
    user.fails("key protect --wrap base64 --unwrap cat", 2, "does not give back");
    user.ok("key protect --wrap base64 --unwrap 'test -e token && base64 -d'");
    assert_eq!(user.json("stream list"), json!([]));
    fs::remove_file(user.path("token")).unwrap();
    user.fails("stream list", 1, "the key command");
}

#[test]
fn the_audit_trail_says_who_did_what_and_an_edited_export_fails() {
    let server = Server::start("");
    let admin = farm(&server.invite);
    let analyst = member(&admin, "=cron", "analyst --stream beds");
    analyst.ok("export beds --where 'x != 77'");
    admin.import("plane", &plane(20, 1), "");
    admin.ok("train plane --target y --engine insecure-simulator");
    admin.ok("trust allow-tcb OutOfDate");
    admin.ok("audit export -o trail.csv");
    admin.ok("device erase north --yes");
    admin.ok("key rotate --yes");

    let events = analyst.json("audit export");
    let line = |event: &Value| {
        ["member", "action", "stream", "detail"].map(|key| event[key].as_str().unwrap()).join("|")
    };
    let lines: Vec<_> = events.as_array().unwrap().iter().map(line).collect();
    let expected = [
        "owner|enrolled|beds|north",
        "owner|member_added|beds|=cron, as analyst",
        "=cron|export|beds|local; all devices, filtered",
        "owner|imported|plane|data.csv, 20 rows",
        "owner|train|plane|insecure-simulator",
        "owner|trust_changed",
        "owner|erased|beds|device_erased: 1 frames of north",
        "owner|keys_rotated",
    ];
    let places = expected.map(|start| {
        lines
            .iter()
            .position(|line| line.starts_with(start))
            .unwrap_or_else(|| panic!("{start} in {lines:#?}"))
    });
    assert!(places.is_sorted());
    assert_eq!(admin.json("audit verify trail.csv")["exported_events"], places[5] + 1);
    assert!(admin.read("trail.csv").contains("'=cron"));
    admin.write("trail.csv", admin.read("trail.csv").replace("export", "stats_"));
    admin.fails("audit verify trail.csv", 1, "not the start");
}

#[test]
fn dated_labels_follow_a_sensor_that_moves() {
    let user = User::new();
    user.import("s", "time,unit,x\n2026-01-01,a,1\n2026-02-01,a,2\n2026-03-01,a,4\n2026-01-01,b,8\n2026-01-01,c,16\n", "--device-column unit");
    for line in [
        "a site=shed",
        "a site=field --from 2026-02-01",
        "a site= --from 2026-03-01",
        "b site=field tenant=x",
    ] {
        user.ok(&format!("device label {line}"));
    }
    let groups = user.json("stats s --by site --engine insecure-simulator")["groups"].take();
    let means: Vec<_> = groups
        .as_array()
        .unwrap()
        .iter()
        .map(|group| json!([group["level"], group["fields"]["x"]["mean"]]))
        .collect();
    assert_eq!(json!(means), json!([[null, 10.0], ["field", 5.0], ["shed", 1.0]]));
    assert_eq!(
        user.ok("export s --where 'site = field and tenant is missing'"),
        "time,unit,x\n2026-02-01T00:00:00Z,a,2\n"
    );
    user.fails("device label a x=1", 1, "name of a field");
}

#[test]
fn old_and_new_firmware_run_side_by_side() {
    let user = User::new();
    user.ok("stream add beds --field x:u8 --field y:u8");
    let mut old = user.device("beds", "old", "");
    let mut new = user.device("beds", "new", "--by-gateway");
    user.ok("stream evolve beds --field z:u8");
    user.fails("stream evolve beds --field Z:u8", 1, "one name");
    let mut frames: Vec<_> =
        (0..30).map(|x| old.seal(&[x, x * x % 7].map(Cell::Integer))).collect();
    for x in 0..10 {
        frames.push(Vec::new());
        new.sealer.seal(&[2, x, x * x % 7, x % 3], frames.last_mut().unwrap()).unwrap();
    }
    user.ingest(&frames);
    let model = user.json("train beds --target y");
    assert!(model["rows"]["used"] == 10 && warning(&model, "new_field").contains("\"z\""));
    assert!(warning(&model, "sealed_by_gateway").contains("10 frames of \"new\""));
    assert_eq!(user.json("train beds --target y --exclude z")["rows"]["used"], 40);
}

#[test]
fn enrolling_reads_no_sender_and_still_knows_their_names() {
    let user = User::new();
    user.ok("stream add beds --field x:u8");
    for number in 0..40 {
        user.ok(&format!("device add d{number} --stream beds -o {number}.json"));
    }
    for name in ["d0", "d39"] {
        user.fails(&format!("device add {name} --stream beds -o again.json"), 1, "already");
    }
    user.ok("device revoke d0");
    user.ok("device add d0 --stream beds -o again.json");
    assert_eq!(names(&user.json("device list")).len(), 41);
}
