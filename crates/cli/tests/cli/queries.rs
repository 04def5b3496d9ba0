//! `query` on each engine, and in each format.

use serde_json::json;

use crate::support::{ENGINES, User, warnings};

const TABLE: &str = "time,bed,t,soil\n2026-03-28T23:30:00Z,=east,1.5,clay\n2026-03-29T21:30:00Z,=east,2.5,loam\n\
    2026-03-29T22:30:00Z,west,4,clay\n";
const DAYS: &str = "query \"SELECT date_trunc('day', time) AS day, device, sum(t) FROM beds GROUP BY 1, 2 ORDER BY 1\" \
    --timezone Europe/Berlin";
const SIMULATOR: &str = "--engine insecure-simulator";

fn user() -> User {
    let user = User::new();
    user.import("beds", TABLE, "--device-column bed --category soil");
    user
}

#[test]
fn every_engine_gives_the_rows_and_a_receipt_for_each_scan() {
    let user = user();
    let rows = json!([
        ["2026-03-29T00:00:00+01:00", "=east", 4.0],
        ["2026-03-30T00:00:00+02:00", "west", 4.0]
    ]);
    for (engine, trust) in ENGINES.into_iter().zip(["local", "simulated"]) {
        let answer = user.json(&format!("{DAYS} --engine {engine}"));
        assert_eq!(
            [&answer["columns"], &answer["rows"]],
            [&json!(["day", "device", "sum"]), &rows]
        );
        assert_eq!(
            [&answer["trust"], &answer["oblivious"]],
            [&json!(trust), &json!(trust != "local")]
        );
    }
    let above = "query 'SELECT count(*) FROM beds WHERE t > (SELECT avg(t) FROM beds)'";
    let answer = user.json(&format!("{above} {SIMULATOR} --receipt r.json"));
    assert_eq!(answer["rows"], json!([[1]]));
    for (file, job) in ["r.json", "r.2.json"].into_iter().zip(answer["jobs"].as_array().unwrap()) {
        assert_eq!(&user.json(&format!("receipt verify {file}"))["job"], job);
    }
}

#[test]
fn nothing_falls_back_from_an_enclave_unsaid() {
    let user = user();
    let raw = user.json(&format!("query 'SELECT t FROM beds ORDER BY t DESC LIMIT 1' {SIMULATOR}"));
    assert_eq!([&raw["trust"], &raw["rows"]], [&json!("local"), &json!([[4.0]])]);
    assert_eq!(warnings(&raw), ["decrypted_at_home"]);

    let noted = || user.ok("audit export").lines().count();
    let before = noted();
    let steps =
        "query 'SELECT max(d) FROM (SELECT t - lag(t) OVER (ORDER BY time) AS d FROM beds) s'";
    user.fails(&format!("{steps} {SIMULATOR}"), 2, "--engine local");
    let floors = "query 'SELECT floor(t), count(*) FROM beds GROUP BY 1'";
    user.fails(&format!("{floors} {SIMULATOR}"), 2, "--no-oblivious");
    assert_eq!(noted(), before);
    assert_eq!(user.json(steps)["rows"], json!([[1.5]]));
    assert_eq!(user.json(&format!("{floors} {SIMULATOR} --no-oblivious"))["oblivious"], false);
    assert_eq!(noted(), before + 2);
}

#[test]
fn rows_and_statistics_are_written_in_each_format() {
    let user = user();
    assert!(
        user.ok(DAYS).starts_with(
            "day                     device  sum\n2026-03-29 00:00:00+01  =east     4\n"
        )
    );
    user.ok(&format!("{DAYS} -o days.csv"));
    assert_eq!(
        user.read("days.csv").lines().nth(1),
        Some("2026-03-29T00:00:00+01:00,\"'=east\",4.0")
    );
    let piped = user.run_with_input(
        "query - --format jsonl",
        "SELECT max(t), max(time) - min(time) AS max FROM beds",
    );
    assert_eq!(piped.stdout, "{\"max\":4.0,\"max_\":82800.0}\n");

    let stats = "stats beds --by device --fields t,soil --no-quantiles";
    let header =
        "device,rows,t_count,t_mean,t_deviation,t_min,t_max,soil_count,soil_clay,soil_loam";
    let csv = user.ok(&format!("{stats} --format csv"));
    assert_eq!(Vec::from_iter(csv.lines().step_by(2)), [header, "west,1,1,4.0,,4.0,4.0,1,1,0"]);
    for (line, column, total) in [(DAYS, "sum", 8), (stats, "t_count", 3)] {
        user.ok(&format!("{line} -o out.parquet"));
        user.ok(&format!("import out.parquet --stream {column}"));
        let back = user.json(&format!("query 'SELECT sum({column})::int FROM {column}'"));
        assert_eq!(back["rows"], json!([[total]]));
    }
}

#[test]
fn a_share_is_a_table_for_its_reader() {
    let owner = user();
    owner.ok("abe setup");
    owner.ok("abe keygen ann --attributes auditor");
    owner.ok("share beds --policy auditor");
    let reader = User::without_home();
    for file in ["beds.share", "ann.key"] {
        reader.write(file, std::fs::read(owner.path(file)).unwrap());
    }
    assert_eq!(
        reader.json(&format!("{DAYS} --share beds.share --key ann.key"))["rows"],
        owner.json(DAYS)["rows"]
    );
}
