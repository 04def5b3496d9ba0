use priviot_error::Code;

use crate::{lines, open, read, refused};

#[test]
fn lines_arrays_and_wrapped_arrays_read_the_same() {
    let first = r#"{"a": 1, "s": "x]\",{"}"#;
    let second = r#"{"s": null, "A": "2", "b": NaN}"#;
    for content in [
        format!("{first}\n{second}\n"),
        format!("\u{feff}// export\r\n{first}\r\n\r\n{second}"),
        format!("[{first},{second}]"),
        format!("[\n  {first},\n  // one, two\n  {second}\n]\n"),
        format!("{first}\n{second}").replace("{\"a", "{\n\"a").replace("{\"s", "{\n\"s"),
        format!("{{\"count\": 2,\n\"data\": [{first},\n{second}]}}"),
    ] {
        assert_eq!(read(&content, ""), "a|s|b / 1|'x]\",{'|_ / 2|_|_", "{content}");
    }
}

#[test]
fn nested_members_become_columns_and_numbers_keep_their_digits() {
    let content = r#"{"id": 123456789012345678901, "p": {"t": 1.234, "xy": [true, "007"]}}
                     {"id": 2, "p": null}"#;
    assert_eq!(
        read(content, "--decimal comma"),
        "id|p.t|p.xy.0|p.xy.1 / '123456789012345678901'|1.234|true|'007' / '2'|_|_|_"
    );
}

#[test]
fn a_bad_line_spoils_only_itself() {
    let content = "{\"a\": 1}\n{\"a\": 2,\n[3]\n{\"a\": 4, \"a\": 5}\n{\"a\": 6}\n{\"a\": \"7";
    refused(content, "", Code::BadInput, &["line 2", "JSON"]);
    let table = open(content, "--skip-bad-rows");
    assert_eq!((table.skipped_rows(), lines(&table).join(" / ").as_str()), (4, "a / 1 / 6"));
    refused("[{\"a\": 1},\n{\"a\": 2}", "--skip-bad-rows", Code::BadInput, &["does not end"]);
    let deep = format!("{}1{}", "{\"a\":".repeat(40), "}".repeat(40));
    refused(deep, "", Code::BadInput, &["32 levels"]);
}

#[test]
fn senml_gives_a_row_for_each_device_and_time() {
    let packs = r#"
        [{"bn": "pump7:", "bt": 1.700000000001e9, "bu": "l/s", "bv": 100, "n": "flow", "v": 1.5},
         {"n": "flow", "t": -60, "v": 2, "s": 9},
         {"n": "open", "vb": true}]
        [{"n": "site/pump8/flow", "u": "l/s", "t": 1700000000, "v": 3}]"#;
    let table = open(packs, "");
    let expected = [
        "time|device|flow|flow_sum|open",
        "2023-11-14T22:13:20.001Z|'pump7'|101.5|_|true",
        "2023-11-14T22:12:20.001Z|'pump7'|102.0|9|_",
        "2023-11-14T22:13:20Z|'site/pump8'|3.0|_|_",
    ];
    assert_eq!(lines(&table), expected);
    assert_eq!((table.time_column(), table.device_column()), (Some(0), Some(1)));
    assert_eq!(table.columns()[2].unit.as_deref(), Some("l/s"));
}

#[test]
fn a_long_senml_pack_keeps_every_reading() {
    let records =
        (0..10_000).map(|t| format!(r#",{{"n":"a","t":{t},"v":{t}}},{{"n":"b","t":{t},"v":1}}"#));
    let pack = format!(r#"[{{"bn":"d/","bt":1700000000}}{}]"#, records.collect::<String>());
    let rows = lines(&open(pack, ""));
    assert_eq!((rows.len(), rows[10_000].as_str()), (10_001, "2023-11-15T00:59:59Z|'d'|9999|1"));
}

#[test]
fn senml_that_cannot_be_resolved_is_refused() {
    let relative = r#"[{"n": "a", "t": -5, "v": 1}]"#;
    refused(relative, "", Code::Ambiguous, &["--start"]);
    assert_eq!(read(relative, "--start 2024-03-01"), "time|a / 2024-02-29T23:59:55Z|1");
    refused(r#"[{"bn": "d", "v": 1, "x_": 1}]"#, "--skip-bad-rows", Code::BadInput, &["x_"]);
    refused(r#"[{"bn": "d", "bver": 26, "v": 1}]"#, "", Code::BadInput, &["version 26"]);
    refused(
        r#"[{"n": "a", "u": "Cel", "v": 1}, {"n": "a", "u": "K", "v": 1}]"#,
        "",
        Code::BadInput,
        &["Cel"],
    );
}

#[test]
fn a_long_base_name_is_refused_before_records_multiply_it() {
    let pack = format!(r#"[{{"bn": "{}"}}, {{"n": "a", "v": 1}}]"#, "x".repeat(1_001));
    refused(pack, "--skip-bad-rows", Code::BadInput, &["base name", "1000 bytes"]);
}
