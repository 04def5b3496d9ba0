//! SQL. scripts/peers/sql holds its answers to PostgreSQL's and to pandas's.

use priviot_error::{Code, Result};
use priviot_sdk::{devices::LabelDevice, imports::ImportFiles, queries::Query};
use serde_json::{Value, json};

use crate::site::{Site, assert_close, assert_refused, warning};

/// 2026-01-30, midnight in UTC.
const START: i64 = 1_769_731_200;

impl Site {
    fn try_query(&self, sql: &str) -> Result<Value> {
        self.try_ask::<Query>(json!({"sql": sql}))
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Value {
        self.try_query(sql).unwrap()["rows"].take()
    }

    fn import_as(&self, stream: &str, content: &str, reading: Value) {
        let file = self.write("data.csv", content);
        self.ask::<ImportFiles>(json!({"stream": stream, "files": [file], "reading": reading}));
    }
}

/// Four days, by the hour. The first two are cold. From noon on it is 12 degrees warmer.
fn greenhouse() -> Site {
    let site = Site::new();
    let mut beds = "time,device,temperature,humidity\n".to_owned();
    let mut meters = "time,kwh\n".to_owned();
    let mut kwh = 1_000.0;
    for hour in 0..96 {
        let temperature = if hour < 48 { 4 } else { 14 } + if hour % 24 < 12 { 0 } else { 12 };
        for device in ["east", "west"] {
            beds +=
                &format!("{},{device},{temperature},{}\n", START + 3_600 * hour, 90 - temperature);
        }
        kwh = if hour == 60 { 0.25 } else { kwh + if hour < 48 { 0.5 } else { 0.25 } };
        meters += &format!("{},{kwh}\n", START + 3_600 * hour);
    }
    site.import_as("beds", &beds, json!({"device_column": "device"}));
    site.import_as("meters", &meters, json!({}));
    site
}

#[test]
fn the_guide_answers_its_questions_with_no_row_decrypted_for_them() {
    let site = greenhouse();
    let guide = include_str!("../../../../docs/reference/sql.md").split("```sql").skip(1);
    let answers = guide.map(|block| site.try_query(block.split("```").next().unwrap()).unwrap());
    let mut answers = answers
        .inspect(|own| assert_eq!(own["warnings"], json!([])))
        .map(|mut own| own["rows"].take());
    let mut next = || answers.next().unwrap();
    assert_eq!(next()[2], json!(["2026-02-01", 14, 26]));
    assert_eq!(next(), json!([["2026-01-01T00:00:00Z", 23.5], ["2026-02-01T00:00:00Z", 12.0]]));
    assert_eq!(next(), json!([["east", 23.0], ["west", 23.0]]));
    assert_eq!(next(), json!([["2026-01", 16.0], ["2026-02", 0.0]]));
    assert_close(&next()[0][0], -1.0);
    assert!(next()[0][0].as_f64().unwrap() < -0.99);
    assert_eq!(next()[12], json!([12, 21.0]));
    assert_eq!(next()[2 * (4 * 11 + 1)], json!(["2026-01-30T11:15:00Z", "east", 7.0]));
    assert!(answers.next().is_none());
}

#[test]
fn conditions_on_time_device_and_label_decide_which_frames_are_read() {
    let site = Site::new();
    for (day, device) in [(0, "a"), (0, "b"), (1, "a"), (1, "b"), (2, "c")] {
        let table = format!("time,x\n{},1\n", START + 86_400 * day);
        site.import(&table, json!({"device": device, "again": true}));
    }
    site.perform(LabelDevice {
        name: "b".into(),
        stream: None,
        labels: vec!["wing=left".into()],
        from: None,
    })
    .unwrap();
    for (condition, frames) in [
        ("x = 1", 5),
        ("device = 'a'", 2),
        ("upper(device) LIKE 'C%' OR device IN ('b')", 3),
        ("wing = 'left'", 2),
        ("wing IS NULL", 3),
        ("device = 'nobody'", 0),
        ("time >= '2026-01-31'", 3),
        ("time > '2026-01-31'", 1),
        ("'2026-01-31' > time AND device <> 'b'", 1),
        ("time::date = '2026-01-31'", 2),
        ("date_trunc('month', time) = '2026-02-01'", 1),
        ("extract(epoch FROM time) <= 1769731200", 2),
        ("time BETWEEN '2026-02-02' AND '2026-01-01'", 0),
        ("time = (SELECT '2026-02-01'::timestamptz)", 1),
    ] {
        for outputs in ["count(*)", "x"] {
            let answer =
                site.try_query(&format!("SELECT {outputs} FROM s WHERE {condition}")).unwrap();
            assert_eq!(answer["frames"]["read"], frames, "{condition}");
            let rows = if outputs == "x" { json!(vec![[1]; frames]) } else { json!([[frames]]) };
            assert_eq!(answer["rows"], rows, "{condition}");
        }
    }
}

#[test]
fn explain_says_what_runs_where_and_reads_nothing() {
    let site = greenhouse();
    let sql =
        "EXPLAIN SELECT * FROM meters, (SELECT avg(humidity) FROM beds WHERE device = 'east') b";
    let answer = site.try_query(sql).unwrap();
    let lines = Vec::from_iter(
        answer["rows"].as_array().unwrap().iter().map(|row| row[0].as_str().unwrap()),
    );
    assert_eq!(lines[0], "Decrypt the rows of meters at home");
    let scan = [
        "Scan beds in the engine (local, not oblivious)",
        "  keys released for: east",
        "  columns decoded: humidity",
    ];
    assert_eq!(lines[3..6], scan);
    assert_eq!(answer["frames"]["read"], 0);
}

#[test]
fn an_error_names_its_cause_and_its_place() {
    let site = greenhouse();
    for (sql, expected) in [
        (
            "SELECT device,\n  avg(temprature) FROM beds",
            "line 2, column 7: there is no column named \"temprature\"; did you mean \"temperature\"?",
        ),
        (
            "SELECT 1 FROM bed",
            "column 15: there is no stream named \"bed\"; did you mean \"beds\"?",
        ),
        ("SELECT incrase(kwh) FROM meters", "did you mean \"increase\"?"),
        (
            "SELECT avg(device) FROM beds",
            "column 12: this is text, where double precision is needed",
        ),
        (
            "SELECT 1 FROM beds WHERE time > 5",
            "column 33: timestamp with time zone and integer do not go together",
        ),
        ("SELECT 1 FROM beds WHERE time > 'soon'", "column 33: \"soon\" is not a time"),
        (
            "SELECT time, max(humidity) FROM beds",
            "column 8: \"time\" has many values in each group",
        ),
        ("SELECT 1 FROM beds WHERE avg(humidity) > 1", "column 26: WHERE cannot hold an aggregate"),
        ("SELECT time FROM beds, meters", "several columns are named \"time\""),
        (
            "SELECT 1 FROM beds GROUP BY ROLLUP (device)",
            "column 37: grouping by several sets is not supported",
        ),
        ("SELECT 1 FROM beds WHERE", "column 25: the query cannot be read"),
        ("SELECT (SELECT device FROM beds GROUP BY 1)", "gave several rows"),
        ("SELECT increase(kwh) FROM meters, beds", "needs the rows of one stream"),
        ("SELECT 9223372036854775807 + 1", "out of the range of bigint"),
        ("DELETE FROM beds", "a query is read-only"),
        ("SELECT 1; SELECT 2", "the text holds 2 statements"),
    ] {
        let error = site.try_query(sql).unwrap_err();
        assert!(format!("{error}; {}", error.hint).contains(expected), "{sql}\n{error:?}");
    }
}

#[test]
fn a_query_past_a_limit_is_refused() {
    let site = greenhouse();
    let nested = |open: &str, close: &str, count| {
        format!("SELECT {}kwh{} FROM meters", open.repeat(count), close.repeat(count))
    };
    let doubling = String::from_iter(
        (1..30).map(|own| format!(", t{own} AS (SELECT 1 FROM t{0} a, t{0} b)", own - 1)),
    );
    for (sql, expected) in [
        (format!("SELECT '{}'", "a".repeat(1 << 20)), "bytes"),
        (nested("", "+1", 20_000), "operators"),
        (nested("", "+1", 9_000), "within one another"),
        (nested("(", ")", 100), "nests more than"),
        (nested("nullif(", ", 1)", 25), "parts"),
        (format!("WITH t0 AS (SELECT 1){doubling} SELECT 1 FROM t29"), "tables and subqueries"),
        ("SELECT time_bucket_gapfill('1 ms', time) FROM beds GROUP BY 1".into(), "periods to fill"),
        ("SELECT time_bucket('1 s', time), duration(humidity > 1) FROM beds GROUP BY 1".into(), "groups"),
        ("SELECT * FROM beds a, beds b, beds c".into(), "fit in memory"),
        ("SELECT count(*) FROM (SELECT DISTINCT a, b FROM generate_series(1, 9999) a, generate_series(1, 9999) b) c".into(), "fit in memory"),
    ] {
        assert_refused(site.try_ask::<Query>(json!({"sql": sql, "job": {"memory": "40MiB"}})), Code::Limit, expected);
    }
    let alternatives = Vec::from_iter((0..2_000).map(|own| format!("kwh = {own}"))).join(" OR ");
    assert_eq!(
        site.rows(&format!("SELECT count(*) FROM meters WHERE {alternatives}")),
        json!([[36]])
    );
}

#[test]
fn a_limit_on_raw_rows_holds_only_a_few_of_them() {
    let site = Site::new();
    let rows =
        (0..400_000).map(|second| format!("{},{},{second}.5\n", START + second, second % 1_000));
    site.import(&format!("time,a,b\n{}", String::from_iter(rows)), json!({}));
    let ask = |sql: &str| site.try_ask::<Query>(json!({"sql": sql, "job": {"memory": "32MiB"}}));
    assert_refused(ask("SELECT * FROM s"), Code::Limit, "export");
    let answer = ask("SELECT a, b, device, time FROM s WHERE a::text LIKE '%7' ORDER BY time DESC LIMIT 1 OFFSET 1").unwrap();
    assert_eq!([&answer["rows"][0][0], &answer["rows"][0][1]], [987.0, 399_987.5]);
    assert!(warning(&answer, "decrypted_at_home").is_some());
    assert_eq!(ask("SELECT b FROM s LIMIT 2").unwrap()["rows"], json!([[0.5], [1.5]]));
}

#[test]
fn an_f32_is_the_decimal_that_the_device_meant() {
    let site = Site::new();
    site.add_stream("s", "x");
    let mut device = site.device("s", "probe");
    site.ingest(&[device.seal(START, 21.3), device.seal(START + 1, 0.1)]);
    assert_eq!(
        site.rows("SELECT max(x), last(x), count(*) FILTER (WHERE x >= 21.3) FROM s"),
        json!([[21.3, 0.1, 1]])
    );
    assert_eq!(site.rows("SELECT x FROM s WHERE x IN (21.3, 5)"), json!([[21.3]]));
}

#[test]
fn whole_numbers_beyond_a_float_are_exact_or_refused() {
    let site = Site::new();
    site.import("id,x\n9007199254740993,1\n9007199254740992,2\n", json!({}));
    assert_eq!(site.rows("SELECT id FROM s WHERE x = 1"), json!([[9_007_199_254_740_993_i64]]));
    assert_eq!(site.rows("SELECT sum(x) FROM s WHERE id = 9007199254740993"), json!([[1]]));
    assert_refused(site.try_query("SELECT id, count(*) FROM s GROUP BY id"), Code::Usage, "2^53");
}

#[test]
fn names_and_texts_stay_text() {
    let site = Site::new();
    let table = "\"a\"\"; DROP TABLE t1; --\",Note\n1,it's ?1 @1.0; {0}\n2,\n";
    site.import(table, json!({}));
    let sql = "SELECT note, (SELECT \"a\"\"; DROP TABLE t1; --\" WHERE note = $1) FROM s WHERE note IS NOT NULL";
    let answer = site.ask::<Query>(json!({"sql": sql, "parameters": ["it's ?1 @1.0; {0}"]}));
    assert_eq!(
        (&answer["columns"][0], &answer["rows"]),
        (&json!("Note"), &json!([["it's ?1 @1.0; {0}", 1]]))
    );
    let scanned = site
        .try_query("SELECT count(note), count(*) FILTER (WHERE note <> 'other') FROM s")
        .unwrap();
    assert_eq!((&scanned["rows"], &scanned["warnings"]), (&json!([[1, 1]]), &json!([])));
}

#[test]
fn odd_buckets_count_from_the_first_monday_of_2000() {
    let sql = "SELECT time_bucket('2 days', t), time_bucket('7 hours', t), 7 / 2 FROM (VALUES ('2026-07-01 12:00'::timestamptz)) v (t)";
    let answer = Site::new().ask::<Query>(json!({"sql": sql, "timezone": "Europe/Berlin"}));
    assert_eq!(
        answer["rows"],
        json!([["2026-07-01T00:00:00+02:00", "2026-07-01T09:00:00+02:00", 3]])
    );
}
