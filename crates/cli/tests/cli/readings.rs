//! Files in, and readings and statistics out.

use serde_json::{Value, json};

use crate::support::{ENGINES, User, assert_close, plane, warning};

const SITES: &str = "time,unit,site,fan speed,ok,note\n\
    2026-03-01T23:30:00Z,u1,north,10,true,\n\
    2026-03-02T00:00:00Z,u1,south,20,false,dry\n\
    2026-03-02T00:59:59Z,u1,north,,true,wet\n\
    2026-03-02T01:00:00Z,u2,east,40,true,dry\n\
    2026-03-09T00:00:00Z,u2,south,90,false,dry\n";

fn sites() -> User {
    let user = User::new();
    user.import("s", SITES, "--device-column unit --text note");
    user
}

#[test]
fn export_returns_every_value_unchanged() {
    let content = "when,unit,big,x,flag,label\n\
        2026-03-01T10:00:00.123456789Z,a,9007199254740993,0.30000000000000004,true,\"two, \"\"quoted\"\"\nlines\"\n\
        1969-12-31T23:59:59Z,a,-9223372036854775807,-2.5,,Küche\n\
        2026-03-01T10:00:01Z,b,,,false,=SUM(A1)\n";
    let user = User::new();
    user.write("data.csv", content);
    assert_eq!(
        user.json("import data.csv --stream s --device-column unit --rows-per-frame 2")["frames"],
        2
    );
    assert_eq!(user.ok("export s --no-escape"), content);
    assert_eq!(user.ok("export s"), content.replace("=SUM(A1)", "\"'=SUM(A1)\""));
    user.ok("export s -o out.jsonl");
    let lines: Vec<Value> =
        user.read("out.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        (&lines[0]["big"], &lines[2]["label"]),
        (&json!(9_007_199_254_740_993_i64), &json!("=SUM(A1)"))
    );
    assert_eq!(user.json("export s")["readings"], json!(lines));
    user.ok("import out.jsonl --stream copy --device-column unit");
    assert_eq!(user.ok("export copy --no-escape"), content);
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let user = User::new();
    let ran = user.run_with_input("import - --stream comma", "t;v\n1;21,5\n");
    assert!(ran.stdout.contains("comma"), "{ran:?}");
    assert_eq!(user.json("export comma")["readings"][0]["v"], 21.5);
    user.import(
        "bom",
        "\u{feff}time,v\r\n2026-01-01 10:00,1\r\n2026-01-01 11:00,2\r\n",
        "--timezone Europe/Berlin",
    );
    assert_eq!(user.ok("export bom --from 2026-01-01T09:30Z"), "time,v\n2026-01-01T10:00:00Z,2\n");
}

#[test]
fn a_later_file_may_reorder_columns_add_levels_and_exceed_ranges() {
    let user = User::new();
    user.import("s", "x,site,empty,y\n1,b,,3\n2,c,,15\n3,b,,7\n", "");
    user.import("s", "Y ,SITE,X,empty\n2001.5,b,1000.25,4\n-29,a,-5,5\n-23,a,-2,\n", "");
    user.import("s", "x,site,y\n1,7,103\n", "");
    let model = user.json("train s --target y --exclude empty");
    for (term, expected) in [("x", 2.0), ("site=a", -120.0), ("site=b", -100.0), ("site=c", -90.0)]
    {
        assert_close(&model["coefficients"][term], expected, 1e-10);
    }
    assert_eq!(user.json("stats s")["groups"][0]["fields"]["empty"]["mean"], 4.5);
    user.write("bad.csv", "x,site,y\n1,a,2\nwarm,a,3\n");
    user.fails("import bad.csv --stream s", 1, "line 3");
    assert_eq!(user.json("import bad.csv --stream s --skip-bad-rows")["skipped_rows"], 1);
}

#[test]
fn a_dry_run_a_bad_file_and_a_repeat_store_nothing() {
    let user = User::without_home();
    user.write("good.csv", plane(10, 1));
    assert!(user.ok("import good.csv --dry-run").contains("Nothing was stored"));
    let user = user.init("init");
    user.ok("import good.csv --stream s --dry-run");
    user.fails("import good.csv missing.csv --stream s", 1, "missing.csv");
    user.fails("import good.csv good.csv --stream s", 1, "--again");
    user.fails("import good.csv --stream s --rows-per-frame 9999", 2, "--rows-per-frame");
    assert_eq!(user.json("stream list"), json!([]));
    user.ok("import good.csv --stream s");
    user.ok("import good.csv --stream s --again");
    assert_eq!(user.json("stream show s")["imported_rows"], 20);
}

#[test]
fn statistics_match_those_by_hand() {
    let user = sites();
    for engine in ENGINES {
        let fields = user.json(&format!("stats s --engine {engine}"))["groups"][0]["fields"].take();
        let fan = &fields["fan speed"];
        assert_eq!([&fan["count"], &fan["missing"], &fields["note"]["missing"]], [4, 1, 1]);
        assert_eq!(
            [&fan["mean"], &fan["min"], &fan["max"], &fan["rank_error"], &fields["ok"]["mean"]],
            [40.0, 10.0, 90.0, 0.0, 0.6]
        );
        assert_close(&fan["deviation"], (3800.0_f64 / 3.0).sqrt(), 1e-14);
        assert_eq!(
            ["0.25", "0.5", "0.75"].map(|share| &fan["quantiles"][share]),
            [17.5, 30.0, 52.5]
        );
        let bins: Vec<_> =
            fan["histogram"].as_array().unwrap().iter().map(|bin| &bin["count"]).collect();
        assert_eq!(bins, [1, 1, 0, 1, 0, 0, 0, 0, 0, 1]);
        assert_eq!(fields["site"]["levels"], json!({"east": 1, "north": 2, "south": 2}));
    }
    let groups = |flags: &str| {
        let label = |group: &Value| {
            format!("{} {} {}", group["device"], group["start"], group["rows"]).replace('"', "")
        };
        user.json(&format!("stats s {flags}"))["groups"]
            .as_array()
            .unwrap()
            .iter()
            .map(label)
            .collect::<Vec<_>>()
    };
    assert_eq!(groups("--by device"), ["u1 null 3", "u2 null 2"]);
    assert_eq!(
        groups("--every 1w"),
        [
            "null 2026-02-23T00:00:00Z 1",
            "null 2026-03-02T00:00:00Z 3",
            "null 2026-03-09T00:00:00Z 1"
        ]
    );
    assert_eq!(
        groups("--every 1h --by device --from 2026-03-02 --to 2026-03-09"),
        ["u1 2026-03-02T00:00:00Z 2", "u2 2026-03-02T01:00:00Z 1"]
    );
    assert_eq!(groups("--from 2030-01-01"), [""; 0]);
    assert!(user.ok("stats s").contains("time: 2026-03-01T23:30:00Z to 2026-03-09T00:00:00Z"));
}

#[test]
fn filters_pick_the_same_rows_for_export_and_stats() {
    let user = sites();
    let cases = [
        ("fan speed > 10", 3),
        ("not `Fan Speed` > 10", 1),
        ("fan speed is missing or site=east", 2),
        ("site in (north, east) and ok = true and not fan speed is missing", 2),
        ("site not in (north) AND NOT (ok = false or fan speed <= 20)", 1),
        ("note = dry", 3),
        ("note != dry", 1),
        ("time >= 2026-03-02 00:59:59", 3),
    ];
    for (filter, rows) in cases {
        assert_eq!(
            user.json(&format!("stats s --where '{filter}'"))["groups"][0]["rows"],
            rows,
            "{filter}"
        );
        assert_eq!(
            user.ok(&format!("export s --where '{filter}'")).lines().count(),
            rows + 1,
            "{filter}"
        );
    }
    assert_eq!(
        user.ok("export s --device u2 --where 'ok = no' --where 'site = south'").lines().count(),
        2
    );
    let deep = format!("{}ok = 1{}", "(".repeat(30), ")".repeat(30));
    let errors = [
        ("site = nort", 1, "did you mean"),
        ("site > north", 2, "no order"),
        ("ok = 1 and", 2, "character 11"),
        ("fan speed = fast", 2, "a number"),
        ("unit = u1", 2, "--device"),
        (&deep, 1, "nests"),
    ];
    errors.into_iter().for_each(|(filter, status, text)| {
        user.fails(&format!("stats s --where '{filter}'"), status, text)
    });
    user.fails("stats s --device u3", 1, "no device named");
}

#[test]
fn order_statistics_that_do_not_fit_are_sketched_within_the_stated_error() {
    const ROWS: u64 = 600_000;
    let user = User::new();
    let row = |index: u64| {
        format!(
            "{},{}\n",
            index * 7919 % ROWS,
            u8::from(index * 7919 % ROWS + index * index % 300_007 > 350_000)
        )
    };
    user.import(
        "s",
        &("x,y\n".to_owned() + &(0..ROWS).map(row).collect::<String>()),
        "--rows-per-frame 1000",
    );
    let sketched = user.json("stats s --fields x --memory 1MiB");
    let x = &sketched["groups"][0]["fields"]["x"];
    let error = x["rank_error"].as_f64().unwrap();
    assert!(error > 0.0 && error < 0.002 && warning(&sketched, "sketched").contains("--memory"));
    assert!((x["quantiles"]["0.25"].as_f64().unwrap() / ROWS as f64 - 0.25).abs() <= error + 1e-5);
    let exact = user.json("train s --target y")["metrics"].take();
    let sketched = user.json("train s --target y --memory 1MiB")["metrics"].take();
    assert!(exact["auc_error"].is_null());
    assert!(
        (exact["auc"].as_f64().unwrap() - sketched["auc"].as_f64().unwrap()).abs()
            <= sketched["auc_error"].as_f64().unwrap()
    );
}
