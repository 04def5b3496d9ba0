//! Whatever the cloud does, the job fails by name or gives the right model.

use priviot_frame::{Record, Segment, SegmentBuilder, SenderId};
use rusqlite::params;
use serde_json::{Value, json};

use crate::{
    proxy::{Proxy, as_json},
    support::{ENGINES, PRIVIOT, Server, User, files_under, plane},
};

const TRAIN: &str = "train plane --target y --features a,b";
const SIMULATE: &str = "train plane --target y --features a,b --engine insecure-simulator";

struct Scene {
    server: Server,
    proxy: Proxy,
    user: User,
    honest: Value,
}

impl Scene {
    fn new(flags: &str) -> Self {
        let server = Server::on(None, flags);
        let proxy = Proxy::before(&server);
        let user = User::on(&proxy.invite);
        user.import("plane", &plane(200, 1), "--rows-per-frame 1");
        user.import("other", &plane(200, 2), "--rows-per-frame 1");
        let honest = user.json(TRAIN);
        proxy.behave();
        Self { server, proxy, user, honest }
    }

    fn segment(&self, id: i64) -> Vec<u8> {
        self.server
            .database()
            .query_row("SELECT segment FROM segments WHERE id = ?", [id], |row| row.get(0))
            .unwrap()
    }

    fn set_segment(&self, bytes: &[u8]) {
        assert_eq!(
            self.server
                .database()
                .execute("UPDATE segments SET segment = ? WHERE id = 1", params![bytes])
                .unwrap(),
            1
        );
    }

    /// Both engines, in both memory modes.
    fn trainings() -> impl Iterator<Item = String> {
        ENGINES.into_iter().flat_map(|engine| {
            ["1GiB", "1MiB"].map(|memory| format!("{TRAIN} --engine {engine} --memory {memory}"))
        })
    }

    #[track_caller]
    fn all_fail(&self, text: &str) {
        Self::trainings().for_each(|line| self.user.fails(&line, 1, text));
    }

    #[track_caller]
    fn all_count(&self, kind: &str, count: u64) {
        for line in Self::trainings() {
            let model = self.user.json(&line);
            assert_eq!(model["coefficients"], self.honest["coefficients"]);
            assert_eq!(
                (&model["frames"][kind], &model["frames"]["used"]),
                (&json!(count), &json!(200))
            );
        }
    }

    #[track_caller]
    fn refuses_trust(&self, line: &str, text: &str) {
        self.user.fails(line, 3, text);
        let paths: Vec<_> =
            self.proxy.take_traffic().into_iter().map(|exchange| exchange.path).collect();
        assert!(
            paths.contains(&"/v1/jobs/open".into()) && !paths.contains(&"/v1/jobs/input".into()),
            "a key left: {paths:?}"
        );
    }

    fn reply_to(&self, path: &str) -> Vec<u8> {
        self.proxy.take_traffic().into_iter().rfind(|exchange| exchange.path == path).unwrap().reply
    }
}

fn records(mut bytes: &[u8]) -> (SenderId, Vec<Record<'_>>) {
    let segment = Segment::take(&mut bytes).unwrap();
    (segment.sender(), segment.records().collect())
}

fn pack(sender: SenderId, records: &[Record]) -> Vec<u8> {
    SegmentBuilder::default().pack(sender, records).to_vec()
}

#[test]
fn altered_frames_fail_by_name_or_are_counted() {
    let scene = Scene::new("");
    let own = scene.segment(1);
    let (sender, real) = records(&own);
    scene.set_segment(&pack(sender, &real[..150]));
    scene.all_fail("50 of the 200 frames of an import");
    scene.set_segment(&[pack(sender, &real[..71]), pack(sender, &real[70..])].concat());
    scene.all_count("duplicate", 1);
}

#[test]
fn a_pass_that_is_cut_short_fails() {
    let Scene { proxy, user, server: _server, .. } = Scene::new("");
    proxy.edit_replies("/v1/frames/read", |reply| reply.truncate(reply.len() - 5));
    user.fails(TRAIN, 1, "stopped sending");
}

#[test]
fn an_old_forked_or_altered_catalogue_is_refused() {
    let Scene { server, user, .. } = &Scene::new("");
    let database = server.database();
    let cache = user.path("home/catalogue.cache");
    database
        .execute_batch(
            "CREATE TABLE kept AS SELECT * FROM entries; DELETE FROM entries WHERE number >= 3",
        )
        .unwrap();
    user.fails(TRAIN, 1, "older catalogue");
    std::fs::remove_file(&cache).unwrap();
    user.fails(TRAIN, 1, "older catalogue");

    let mut second = User::without_home();
    second.environment.push(("PRIVIOT_RECOVERY_KEY", user.recovery_key.clone()));
    second.ok(&format!("recover --server {}", server.invite));
    second.import("fork", &plane(20, 3), "");
    user.fails(TRAIN, 1, "older catalogue than this home has seen, or another one");

    database.execute_batch("DELETE FROM entries; INSERT INTO entries SELECT * FROM kept").unwrap();
    second.fails("stream list", 1, "or another one");
    user.ok(TRAIN);
    std::fs::remove_file(&cache).unwrap();
    database.execute("DELETE FROM secrets WHERE entry = 1", []).unwrap();
    user.fails(TRAIN, 1, "is withheld or altered");
}

#[test]
fn misnumbered_entries_do_not_keep_a_home_from_remembering_them() {
    let Scene { server, proxy, user, .. } = &Scene::new("");
    let other =
        crate::organisation::recovered(&user.recovery_key, &format!("--server {}", server.invite));
    other.ok("trust allow-tcb OutOfDate");
    let misnumber = |reply: &mut Value| {
        reply["entries"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|entry| entry["number"] = json!(0))
    };
    proxy.edit_replies("/v1/catalogue/read", as_json(misnumber));
    assert!(user.ok("trust show").contains("OutOfDate"));
    server
        .database()
        .execute("DELETE FROM entries WHERE number = (SELECT max(number) FROM entries)", [])
        .unwrap();
    user.fails("trust show", 1, "older catalogue");
}

#[test]
fn no_bit_of_a_new_entry_can_be_changed() {
    let Scene { server, user, .. } = &Scene::new("");
    let database = server.database();
    let home = user.path("home");
    let before = ["catalogue.sqlite", "catalogue.cache"]
        .map(|name| (home.join(name), std::fs::read(home.join(name)).unwrap()));
    user.ok("stream add late --field x:u8");
    before.iter().for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
    let entry: Vec<u8> = database
        .query_row(
            "SELECT sealed FROM entries WHERE number = (SELECT max(number) FROM entries)",
            [],
            |row| row.get(0),
        )
        .unwrap();
    let flip = |byte: usize| {
        entry.iter().enumerate().map(|(index, bits)| bits ^ u8::from(index == byte)).collect()
    };
    let padded_number = [&[entry[0], entry[1] | 0x80, 0], &entry[2..]].concat();
    for altered in [0, 1, 10, 60, entry.len() / 2, entry.len() - 1]
        .map(flip)
        .into_iter()
        .chain([[&entry[..], &[0]].concat(), padded_number])
    {
        database
            .execute(
                "UPDATE entries SET sealed = ? WHERE number = (SELECT max(number) FROM entries)",
                [altered],
            )
            .unwrap();
        user.fails("stream list", 1, "the catalogue is refused");
    }
    database
        .execute(
            "UPDATE entries SET sealed = ? WHERE number = (SELECT max(number) FROM entries)",
            [entry],
        )
        .unwrap();
    assert!(user.ok("stream list").contains("late"));
}

#[test]
fn old_evidence_an_altered_job_and_swapped_keys_get_no_key() {
    let scene = Scene::new("");
    scene.user.ok(SIMULATE);
    let old = scene.reply_to("/v1/jobs/open");
    let old_keys = serde_json::from_slice::<Value>(&old).unwrap()["attestation"]["keys"].take();

    scene.proxy.edit_replies("/v1/jobs/open", move |reply| reply.clone_from(&old));
    scene.refuses_trust(SIMULATE, "old or replayed");
    let keys = old_keys.clone();
    scene.proxy.edit_replies(
        "/v1/jobs/open",
        as_json(move |reply| reply["attestation"]["keys"] = keys.clone()),
    );
    scene.refuses_trust(SIMULATE, "other keys");
    scene.proxy.edit_requests(
        "/v1/jobs/open",
        as_json(move |request| request["job"]["recipients"][0] = old_keys.clone()),
    );
    scene.refuses_trust(SIMULATE, "the job was altered");
}

#[test]
fn a_swapped_result_a_replayed_input_and_a_narrowed_feed_fail() {
    let scene = Scene::new("");
    scene.user.ok("train other --target y --features a,b --engine insecure-simulator");
    let traffic = scene.proxy.take_traffic();
    let result =
        traffic.iter().rfind(|exchange| exchange.path == "/v1/jobs/status").unwrap().reply.clone();
    scene.proxy.edit_replies("/v1/jobs/status", move |reply| reply.clone_from(&result));
    scene.user.fails(SIMULATE, 1, "does not come from the enclave");

    let input = traffic.iter().find(|exchange| exchange.path == "/v1/jobs/input").unwrap();
    let greeting = serde_json::from_slice::<Value>(&input.request).unwrap()["message"].take();
    scene.proxy.edit_requests(
        "/v1/jobs/input",
        as_json(move |request| request["message"] = greeting.clone()),
    );
    scene.user.fails(SIMULATE, 1, "did not send");

    scene
        .proxy
        .edit_requests("/v1/jobs/start", as_json(|request| request["feed"]["cursor"] = json!(0)));
    scene.user.fails(SIMULATE, 1, "withheld");
}

#[test]
fn a_wrong_measurement_a_debug_enclave_and_a_simulator_in_disguise_get_no_key() {
    let worker = format!("{PRIVIOT} insecure-simulator");
    Scene::new(&format!("--simulator '{worker} --measurement {}'", "ab".repeat(32)))
        .refuses_trust(SIMULATE, "measurement");
    Scene::new(&format!("--simulator '{worker} --debug'")).refuses_trust(SIMULATE, "debug");
    let on_hardware = format!("{TRAIN} --engine enclave");
    let disguised = Scene::new(&format!("--enclave '{worker}'"));
    disguised.refuses_trust(&on_hardware, "simulator");
    disguised
        .user
        .ok(&format!("trust allow sgx {}", hex::encode(priviot_attest::SIMULATOR_MEASUREMENT)));
    disguised.refuses_trust(&on_hardware, "simulator");
    Scene::new("").refuses_trust(&on_hardware, "no enclave");
}

#[test]
fn no_value_or_name_reaches_the_server() {
    let server = Server::start("");
    let proxy = Proxy::before(&server);
    let user = User::on(&proxy.invite);
    let row = |index| {
        format!(
            "orchid-house-{},{}.987654321,{},vanilla-planifolia-{}\n",
            index % 2,
            41 + index % 3,
            index * index % 23,
            index % 4
        )
    };
    user.write(
        "confidential-file.csv",
        "which_sensor,leaf_wetness,harvest_mass,cultivar_name\n".to_owned()
            + &(0..60).map(row).collect::<String>(),
    );
    user.ok("import confidential-file.csv --stream secret-garden --device-column which_sensor");
    user.ok("stream add hidden-cellar --field barrel_pressure:f64");
    user.ingest([&user
        .device("hidden-cellar", "oak-barrel", "")
        .seal(&[priviot_frame::Cell::Number(41.987654321)])]);
    let mut coefficient = String::new();
    for engine in ENGINES {
        let filter = "--where 'cultivar_name != vanilla-planifolia-1'";
        coefficient = user
            .json(&format!("train secret-garden --target harvest_mass {filter} --engine {engine}"))
            ["intercept"]
            .to_string();
        user.ok(&format!("stats hidden-cellar --by device --engine {engine}"));
        user.fails(
            &format!("train secret-garden --target cultivar_name --model linear --engine {engine}"),
            1,
            "cultivar_name",
        );
    }
    assert!(user.ok("export secret-garden").contains("orchid-house-1,42.987654321"));

    let traffic = proxy.take_traffic();
    assert!(traffic.iter().any(|exchange| exchange.path == "/v1/jobs/input"));
    let mut seen: Vec<_> =
        traffic.into_iter().flat_map(|exchange| [exchange.request, exchange.reply]).collect();
    let documents: Vec<Value> =
        seen.iter().filter_map(|body| serde_json::from_slice(body).ok()).collect();
    documents.iter().for_each(|document| decode_strings(document, &mut seen));
    seen.extend(
        files_under(server.operator.folder.path()).iter().map(|path| std::fs::read(path).unwrap()),
    );

    let texts = "orchid vanilla which_sensor leaf_wet harvest cultivar confidential garden cellar barrel .987654";
    let number = 41.987654321_f64.to_le_bytes();
    for secret in texts.split(' ').map(str::as_bytes).chain([&number[..], coefficient.as_bytes()]) {
        let leaked =
            seen.iter().any(|bytes| bytes.windows(secret.len()).any(|window| window == secret));
        assert!(!leaked, "{}", String::from_utf8_lossy(secret));
    }
}

/// Adds what each Base64 or hexadecimal string of a document stands for.
fn decode_strings(value: &Value, decoded: &mut Vec<Vec<u8>>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| decode_strings(item, decoded)),
        Value::Object(items) => items.values().for_each(|item| decode_strings(item, decoded)),
        Value::String(text) => {
            decoded.extend(hex::decode(text));
            decoded.extend(
                serde_json::from_value::<priviot_api::Blob>(value.clone()).map(|blob| blob.0),
            );
        }
        _ => {}
    }
}
