//! Exports that repeat earlier ones, and what else a stream makes of a vendor's files.

use priviot_error::Code;
use priviot_sdk::{imports::ImportFiles, training::Train};
use priviot_table::Format;
use serde_json::{Value, json};

use crate::site::{Site, assert_refused, warning};

/// A row for each hour of these, with its number as the value unless `changed` has another.
fn export_of(hours: std::ops::Range<u32>, changed: &[(u32, u32)]) -> String {
    let value = |hour| changed.iter().find(|(at, _)| *at == hour).map_or(hour, |(_, value)| *value);
    let rows = hours.map(|hour| format!("2024-01-15T{hour:02}:00Z,{}\n", value(hour)));
    "time,kwh\n".to_owned() + &String::from_iter(rows)
}

fn values(site: &Site, field: &str) -> Vec<f64> {
    let lines = site.export(Format::Jsonl);
    let rows = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut values = Vec::from_iter(rows.filter_map(|row| row[field].as_f64()));
    values.sort_by(f64::total_cmp);
    values
}

#[test]
fn a_repeated_row_counts_once_across_requests_files_and_units() {
    let site = Site::new();
    site.import(&export_of(0..3, &[]), json!({"reading": {"unit": ["kwh=kWh"]}}));
    let files =
        [site.write("a.csv", &export_of(1..5, &[])), site.write("b.csv", &export_of(3..6, &[]))];
    let report = site.ask::<ImportFiles>(json!({"stream": "s", "files": files, "device": "data"}));
    assert_eq!([&report["rows"], &report["repeated_rows"]], [3, 4]);
    site.import("time,kwh\n2024-01-15T02:00Z,2000\n", json!({"reading": {"unit": ["kwh=Wh"]}}));
    assert_eq!(values(&site, "kwh"), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);

    site.import("time,volts\n2024-01-15T02:00Z,230\n", json!({}));
    site.import(&export_of(0..1, &[]), json!({"again": true, "fresh": true}));
    assert_eq!((values(&site, "volts").len(), values(&site, "kwh").len()), (1, 7));
}

#[test]
fn another_value_for_a_row_is_reported_and_settled_by_a_choice() {
    for (choice, expected) in [
        ("keep", &[0.0, 1.0, 2.0, 3.0][..]),
        ("replace", &[0.0, 2.0, 3.0, 9.0]),
        ("both", &[0.0, 1.0, 2.0, 3.0, 9.0]),
    ] {
        let site = Site::new();
        site.import(&export_of(0..3, &[]), json!({}));
        let later = export_of(1..4, &[(1, 9)]);
        let place = "\"kwh\" of \"data\" at 2024-01-15T01:00:00Z";
        assert_refused(site.try_import(&later, json!({})), Code::Ambiguous, place);
        assert_eq!(values(&site, "kwh"), [0.0, 1.0, 2.0]);
        site.import(&later, json!({"on_conflict": choice}));
        assert_eq!(values(&site, "kwh"), expected, "{choice}");
    }
}

#[test]
fn counts_that_a_float_cannot_tell_apart_still_conflict() {
    let site = Site::new();
    let row = |count: i64| format!("time,pulses\n2024-01-15T00:00Z,{count}\n");
    site.import(&row(1 << 53), json!({}));
    let next = row((1 << 53) + 1);
    assert_refused(site.try_import(&next, json!({})), Code::Ambiguous, "\"pulses\"");
    site.import(&next, json!({"on_conflict": "replace"}));
    assert_eq!(site.import(&(next + "2024-01-15T01:00Z,1\n"), json!({}))["repeated_rows"], 1);
}

#[test]
fn several_rows_of_one_time_are_paired_before_any_conflicts() {
    let site = Site::new();
    let row = |meter, kind, value| format!("2024-01-15,{meter},{kind},{value}\n");
    let file = |rows: &[String]| format!("time,meter,kind,v\n{}", rows.concat());
    let by_meter = json!({"reading": {"device_column": "meter"}});
    site.import(&file(&[row("a", "power", 1), row("b", "power", 5)]), by_meter);
    site.import(
        &file(&[row("a", "gas", 2), row("a", "power", 1), row("b", "power", 5)]),
        json!({}),
    );
    assert_eq!(values(&site, "v"), [1.0, 2.0, 5.0]);
    assert_eq!(site.stats("s")["warnings"], json!([]));
}

#[test]
fn the_next_export_under_another_file_name_is_not_taken_for_another_device() {
    let site = Site::new();
    let first = site.write("week1.csv", &export_of(0..5, &[]));
    let second = site.write("week2.csv", &export_of(2..7, &[]));
    let import = |files, device| {
        site.try_ask::<ImportFiles>(json!({"stream": "s", "files": files, "device": device}))
    };
    assert_refused(import(vec![&first, &second], None), Code::Ambiguous, "\"week1\"");
    import(vec![&first], None).unwrap();
    assert_refused(import(vec![&second], None), Code::Ambiguous, "\"week1\"");
    import(vec![&second], Some("week1")).unwrap();
    assert_eq!(values(&site, "kwh").len(), 7);
}

#[test]
fn a_stream_remembers_how_its_last_file_was_read() {
    let site = Site::new();
    let reading = json!({"timezone": "Europe/Berlin", "rename": ["T=temp"]});
    site.import("Zeit,T\n13/07/2024 14:00,20\n", json!({"reading": reading}));
    let next = "Zeit,T\n01/08/2024 14:00,21\n";
    assert_refused(site.try_import(next, json!({"fresh": true})), Code::Ambiguous, "date-order");
    assert_eq!(site.import(next, json!({}))["files"][0]["detected"]["as_last_time"], true);
    assert_eq!(
        site.export(Format::Csv),
        "Zeit,temp\n2024-07-13T12:00:00Z,20\n2024-08-01T12:00:00Z,21\n"
    );
}

#[test]
fn a_column_of_rare_events_is_no_feature_unless_it_is_named() {
    let site = Site::new();
    let row = |x: u32| format!("{x},{},{}\n", 2 * x + x % 2, if x == 3 { "Logged" } else { "" });
    site.import(&("x,y,event\n".to_owned() + &String::from_iter((0..20).map(row))), json!({}));
    let train = |features: &[&str]| {
        site.try_ask::<Train>(json!({"stream": "s", "target": "y", "features": features}))
    };
    let model = train(&[]).unwrap();
    assert!(
        model["rows"]["used"] == 20 && warning(&model, "sparse_field").unwrap().contains("event")
    );
    train(&["x", "event"]).unwrap_err();
}
