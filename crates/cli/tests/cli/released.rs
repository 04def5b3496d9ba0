//! What a release stored opens whole, and what a later one stores is refused untouched.
//! scripts/freeze-formats wrote the files, and scripts/checks/device boots the Uno's.

use std::{
    collections::BTreeMap,
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
};

use priviot_sdk::{
    Owner, Unattended,
    models::{ListModels, OpenModel},
    saved_queries::ListSavedQueries,
};
use serde_json::{Value, json};

use crate::{
    gateway::{Gateway, SECRET, http, wait_until},
    support::{Server, User, assert_close, files_under},
};

const FIRST: &str = "format-1";
const SECOND: &str = "release-0.2";
const RELEASES: [&str; 2] = [FIRST, SECOND];

fn released(release: &str) -> User {
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(release);
    let mut user = User::without_home();
    for file in files_under(&frozen) {
        let copy = user.folder.path().join(file.strip_prefix(&frozen).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
    user.environment.push(("PRIVIOT_PASSPHRASE", "format-one".into()));
    user.environment.push(("PRIVIOT_AUTHORITY", "authority".into()));
    user
}

/// The released server's folder, on another port.
fn serve(user: &User) -> Server {
    let server = Server::on_folder(&user.path("server"));
    user.ok(&format!("reconnect {}", server.invite));
    server
}

fn redirect_invite(user: &User, file: &str, server: &Server) {
    let mut invite: priviot_api::Invite = user.read(file).trim().parse().unwrap();
    invite.address.authority = server.address();
    user.write(file, invite.expose());
}

#[test]
fn a_home_and_its_store_open_whole() {
    for user in RELEASES.map(released) {
        let server = serve(&user);
        user.ok(&format!("reconnect --home analyst {}", server.invite));
        user.ok(&format!("recover --home new --server {} --key-file recovery.txt", server.invite));
        for (home, stream) in
            [("home", "beds"), ("home", "greenhouse"), ("analyst", "beds"), ("new", "greenhouse")]
        {
            let rows = user.ok(&format!("export {stream} --home {home}"));
            assert_eq!(rows, user.read(&format!("expected/{stream}.csv")), "{home}");
            assert!(rows.lines().count() > 10);
        }
        let north = user.json("stats beds --where 'site = north' --engine insecure-simulator");
        assert_eq!(north["groups"][0]["rows"], 20, "{north}");
        assert!(user.ok("trust show").contains(&"ab".repeat(32)));
        assert!(user.ok("member list").contains("cron"));
        user.ok("audit verify trail.csv");
        assert_eq!(user.ok("export greenhouse --cursor greenhouse.cursor").lines().count(), 1);
        user.ok("import beds.csv --stream later");
    }
}

#[test]
fn a_homes_receipts_are_sealed_and_say_what_they_said() {
    let user = released(FIRST);
    let _server = serve(&user);
    let plain = files_under(&user.path("home/receipts"))
        .into_iter()
        .map(|file| (fs::read(&file).unwrap(), file));
    let plain = Vec::from_iter(plain.filter(|(_, file)| file.extension().is_some()));
    assert!(!plain.is_empty());
    user.ok("stream list");
    for (before, file) in plain {
        user.write("before.json", &before);
        assert!(!fs::read_to_string(&file).unwrap().contains("yield"), "{file:?}");
        let [then, now] = ["before.json".as_ref(), file.as_path()]
            .map(|file: &Path| user.json(&format!("receipt verify {}", file.display())));
        assert!(then == now && !now["result"].is_null(), "{file:?}");
    }
}

#[test]
fn a_spool_is_delivered_and_its_gateway_seals_on() {
    for user in RELEASES.map(released) {
        let server = serve(&user);
        redirect_invite(&user, "invite", &server);
        user.write(
            "gateway.toml",
            format!("status = '127.0.0.1:0'\n{}", user.read("gateway.toml")),
        );
        user.write("secret", SECRET);
        let gateway = Gateway::start(&user, ".");
        let reading = json!({"time": "2026-03-01T08:04:00Z", "temperature": 24.5}).to_string();
        assert_eq!(gateway.post("/json/hall", reading), 204);
        gateway.drain();
        let rows = user.ok("export rooms");
        let temperatures =
            Vec::from_iter(rows.lines().map(|line| line.rsplit(',').next().unwrap()));
        assert_eq!(temperatures, ["temperature", "21.5", "22.5", "23.5", "24.5"]);
    }
}

#[test]
fn models_receipts_and_shares_open_whole() {
    fn numbers(value: &Value) -> Vec<f64> {
        match value {
            Value::Array(items) => items.iter().flat_map(numbers).collect(),
            Value::Object(map) => map.values().flat_map(numbers).collect(),
            _ => value.as_f64().into_iter().collect(),
        }
    }
    for (release, frames) in [(FIRST, 60), (SECOND, 3)] {
        let user = released(release);
        let _server = serve(&user);
        for (model, rows) in [("model.json", "beds.csv"), ("forecast.json", "--stream beds")] {
            let then: Value =
                serde_json::from_str(&user.read(&format!("expected/{model}"))).unwrap();
            let now = user.json(&format!("predict {model} {rows}"));
            let [then, now] = [then, now].map(|result| numbers(&result["predictions"]));
            assert!(!then.is_empty() && then.len() == now.len());
            then.iter().zip(now).for_each(|(then, now)| assert_close(&json!(now), *then, 1e-12));
        }
        for trust in ["local", "simulated"] {
            let verdict = user.json(&format!("receipt verify {trust}.receipt.json"));
            assert_eq!(
                (&verdict["trust"], &verdict["frames"]["used"]),
                (&json!(trust), &json!(frames))
            );
        }
        user.ok("abe keygen later --attributes site:north");
        for key in ["north.key", "later.key"] {
            assert_eq!(
                user.ok(&format!("abe decrypt beds.abe --key {key}")),
                user.read("beds.csv")
            );
            assert_eq!(
                user.ok(&format!("export beds.share --key {key}")),
                user.read("expected/beds.csv")
            );
        }
    }
}

#[test]
fn a_joint_result_opens_and_its_stored_input_serves_again() {
    for user in RELEASES.map(released) {
        let server = serve(&user);
        user.ok(&format!("reconnect --home neighbour {}", server.invite));
        let job = |line: String| user.json(&format!("job {line} --engine insecure-simulator"));
        assert_eq!(job(format!("result {}", user.read("job.txt")))["outputs"], json!(["2"]));

        let parties = "--party a --party b=neighbour.json --input a --input b --recipient a";
        let hash = job(format!("new circuit adder.txt {parties}"))["job_hash"].clone();
        job(format!("join {hash} --circuit adder.txt --input 0 --home neighbour --yes"));
        let joined = job(format!("join {hash} --circuit adder.txt --stored one --yes --wait"));
        assert_eq!(joined["outputs"], json!(["1"]));
    }
}

#[test]
fn a_pooled_total_opens_and_its_study_takes_more() {
    for user in RELEASES.map(released) {
        let _server = serve(&user);
        user.ok("init --home third");
        user.ok("import beds.csv --stream beds --text note --home third");
        user.ok("he contribute beds --allow exact --study study.json -o third.sum --home third");
        user.ok("he add total.sum third.sum -o all.sum");
        let own = user.json("train beds --target yield --features rain,covered");
        for (total, rows) in [("total.sum", 2 * 59), ("all.sum", 3 * 59)] {
            // A home opens only one total of a study.
            let flags = format!("--total {total} --target yield --home for-{total}");
            let pooled = user.json(&format!("he result --key study.key {flags}"));
            assert_eq!(pooled["rows"]["used"], rows);
            let slope = own["coefficients"]["rain"].as_f64().unwrap();
            assert_close(&pooled["model"]["coefficients"]["rain"], slope, 1e-9);
        }
    }
}

#[test]
fn trees_alerts_budgets_and_private_results_open_whole() {
    let user = released(SECOND);
    let _server = serve(&user);
    let job = format!("job result {} --engine insecure-simulator", user.read("private-job.txt"));
    for (line, file, part) in [
        ("predict trees.json beds.csv", "trees", "/predictions"),
        ("alert list", "alerts", ""),
        ("budget beds", "budget", ""),
        (&job, "private-job", "/groups"),
        ("he result --key private-study.key", "private-study", "/fields"),
    ] {
        let then = user.read(&format!("expected/{file}.json"));
        let then: Value = serde_json::from_str(&then).unwrap();
        assert_eq!(user.json(line).pointer(part), Some(then.pointer(part).unwrap()), "{line}");
    }
    assert!(user.ok("timezone").contains("Europe/Berlin"));
}

#[test]
fn a_homes_kept_models_and_saved_queries_open() {
    let user = released(SECOND);
    let _server = serve(&user);
    user.ok("passphrase --remove");
    let mut owner = Owner::at(user.path("home"));
    let saved = owner.perform(ListSavedQueries, &Unattended).unwrap();
    assert_eq!(saved["wettest"], "SELECT max(rain) FROM beds");
    let summaries = owner.perform(ListModels, &Unattended).unwrap();
    let kept = summaries.into_iter().map(|summary| {
        let kept = owner.perform(OpenModel { job: summary.job }, &Unattended).unwrap();
        serde_json::from_slice::<Value>(&kept.model.to_json()).unwrap()
    });
    let trees: Value = serde_json::from_str(&user.read("trees.json")).unwrap();
    let kept = Vec::from_iter(kept);
    assert!(kept.len() == 3 && kept.iter().any(|model| model["forest"] == trees["forest"]));
}

#[test]
fn a_bridge_remembers_that_its_alert_fires() {
    let user = released(SECOND);
    let _server = serve(&user);
    let mut bridge = user.command("bridge beds --metrics 127.0.0.1:0 --json").spawn().unwrap();
    let output = serde_json::Deserializer::from_reader(bridge.stdout.take().unwrap());
    let ready: Value = output.into_iter().next().unwrap().unwrap();
    let metrics = || http(ready["metrics"].as_str().unwrap(), "GET /metrics", "", b"").1;
    wait_until(|| metrics().contains(r#"device="bed-0",alert="wet"} 1"#));
    bridge.kill().unwrap();
    bridge.wait().unwrap();
}

#[test]
fn an_adopting_gateway_seals_the_message_that_it_held() {
    let user = released(SECOND);
    let server = serve(&user);
    user.ok(&format!("reconnect --home adopted/state/home {}", server.invite));
    redirect_invite(&user, "adopted/state/invite", &server);
    let silent_broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = user.read("adopted/gateway.toml");
    let former = settings.lines().find(|line| line.starts_with("broker")).unwrap();
    let present = format!("broker = '{}'", silent_broker.local_addr().unwrap());
    user.write("adopted/gateway.toml", settings.replace(former, &present));
    let _gateway = Gateway::start(&user, "adopted");
    let attic = "export tasmota --device attic";
    wait_until(|| user.run(attic).stdout.contains("attic"));
    user.ok("device accept attic");
    let answer = user.json("query 'SELECT device, temperature FROM tasmota ORDER BY device'");
    assert_eq!(answer["rows"], json!([["attic", 17.0], ["cellar", 12.0]]));
}

#[test]
fn a_newer_file_is_refused_untouched() {
    fn contents(user: &User) -> BTreeMap<PathBuf, Vec<u8>> {
        let files = files_under(user.folder.path()).into_iter();
        let files = files.filter(|file| !file.to_string_lossy().ends_with("lock"));
        files.map(|file| (file.clone(), fs::read(file).unwrap())).collect()
    }
    let in_json = |user: &User, file: &str| {
        let mut document: Value = serde_json::from_str(&user.read(file)).unwrap();
        // A later format may have other keys, too.
        document = json!({"format": document["format"].as_u64().unwrap() + 1, "future": []});
        user.write(file, document.to_string());
    };
    let in_sqlite = |user: &User, file: &str| {
        let database = rusqlite::Connection::open(user.path(file)).unwrap();
        database.pragma_update(None, "user_version", 2).unwrap();
    };
    let after_name = |user: &User, file: &str| {
        let mut bytes = fs::read(user.path(file)).unwrap();
        *bytes.iter_mut().find(|byte| **byte == 1).unwrap() = 2;
        user.write(file, bytes);
    };
    let in_name = |user: &User, folder: &str| {
        let file = files_under(&user.path(folder))
            .into_iter()
            .find(|file| file.extension().is_some_and(|end| end == "spool1"))
            .unwrap();
        fs::rename(&file, file.with_extension("spool2")).unwrap();
    };
    type Bump<'a> = &'a dyn Fn(&User, &str);
    let cases: [(&str, Bump, &str); 14] = [
        ("home/home.json", &in_json, "stream list"),
        ("server/store.sqlite", &in_sqlite, "serve --data server --listen 127.0.0.1:0"),
        ("gateway/spool", &in_name, "gateway"),
        ("gateway/keys/hall.key.json", &in_json, "gateway"),
        ("model.json", &in_json, "predict model.json beds.csv"),
        ("local.receipt.json", &in_json, "receipt verify local.receipt.json"),
        ("north.key", &in_json, "export beds.share --key north.key"),
        ("authority/authority.json", &in_json, "abe keygen later --attributes a"),
        ("study.json", &in_json, "he status --study study.json"),
        ("study.key", &in_json, "he result --key study.key --total total.sum"),
        ("north.transform", &in_json, "agent transform north.transform"),
        ("total.sum", &after_name, "he result --key study.key --total total.sum"),
        ("beds.share", &after_name, "export beds.share --key north.key"),
        ("beds.abe", &after_name, "abe decrypt beds.abe --key north.key"),
    ];
    for (file, bump, line) in cases {
        let user = released(FIRST);
        bump(&user, file);
        let before = contents(&user);
        user.fails(line, 1, "has format 2");
        assert!(contents(&user) == before, "{line} changed something");
    }
}
