//! Exports that repeat earlier ones, and what else a stream makes of a vendor's files.

use serde_json::json;

use crate::support::{ENGINES, User, assert_close, warning};

/// A row for each hour of these, with its number as the value unless `changed` has another.
fn export_of(hours: std::ops::Range<u32>, changed: &[(u32, u32)]) -> String {
    let value = |hour| changed.iter().find(|(at, _)| *at == hour).map_or(hour, |(_, value)| *value);
    "time,kwh\n".to_owned()
        + &String::from_iter(
            hours.map(|hour| format!("2024-01-15T{hour:02}:00Z,{}\n", value(hour))),
        )
}

fn values(user: &User, field: &str) -> Vec<f64> {
    let readings = user.json("export s")["readings"].take();
    let mut values =
        Vec::from_iter(readings.as_array().unwrap().iter().filter_map(|row| row[field].as_f64()));
    values.sort_by(f64::total_cmp);
    values
}

#[test]
fn a_repeated_row_counts_once_across_commands_files_and_units() {
    let user = User::new();
    user.import("s", &export_of(0..3, &[]), "--unit kwh=kWh");
    user.write("a.csv", export_of(1..5, &[]));
    user.write("b.csv", export_of(3..6, &[]));
    let report = user.json("import a.csv b.csv --stream s --device data");
    assert_eq!([&report["rows"], &report["repeated_rows"]], [3, 4]);
    user.import("s", "time,kwh\n2024-01-15T02:00Z,2000\n", "--unit kwh=Wh");
    assert_eq!(values(&user, "kwh"), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);

    user.import("s", "time,volts\n2024-01-15T02:00Z,230\n", "");
    user.import("s", &export_of(0..1, &[]), "--again --fresh");
    assert_eq!((values(&user, "volts").len(), values(&user, "kwh").len()), (1, 7));
}

#[test]
fn another_value_for_a_row_is_reported_and_settled_by_a_flag() {
    for (choice, expected) in [
        ("keep", &[0.0, 1.0, 2.0, 3.0][..]),
        ("replace", &[0.0, 2.0, 3.0, 9.0]),
        ("both", &[0.0, 1.0, 2.0, 3.0, 9.0]),
    ] {
        let user = User::new();
        user.import("s", &export_of(0..3, &[]), "");
        user.write("data.csv", export_of(1..4, &[(1, 9)]));
        user.fails("import data.csv --stream s", 1, "\"kwh\" of \"data\" at 2024-01-15T01:00:00Z");
        assert_eq!(values(&user, "kwh"), [0.0, 1.0, 2.0]);
        user.ok(&format!("import data.csv --stream s --on-conflict {choice}"));
        assert_eq!(values(&user, "kwh"), expected, "{choice}");
    }
}

#[test]
fn counts_that_a_float_cannot_tell_apart_still_conflict() {
    let user = User::new();
    let row = |count: i64| format!("time,pulses\n2024-01-15T00:00Z,{count}\n");
    user.import("s", &row(1 << 53), "");
    user.write("data.csv", row((1 << 53) + 1));
    user.fails("import data.csv --stream s", 1, "\"pulses\"");
    user.ok("import data.csv --stream s --on-conflict replace");
    user.write("data.csv", row((1 << 53) + 1) + "2024-01-15T01:00Z,1\n");
    assert_eq!(user.json("import data.csv --stream s")["repeated_rows"], 1);
}

#[test]
fn several_rows_of_one_time_are_paired_before_any_conflicts() {
    let user = User::new();
    let row = |meter, kind, value| format!("2024-01-15,{meter},{kind},{value}\n");
    let file = |rows: &[String]| format!("time,meter,kind,v\n{}", rows.concat());
    user.import("s", &file(&[row("a", "power", 1), row("b", "power", 5)]), "--device-column meter");
    user.import("s", &file(&[row("a", "gas", 2), row("a", "power", 1), row("b", "power", 5)]), "");
    assert_eq!(values(&user, "v"), [1.0, 2.0, 5.0]);
    assert!(user.json("stats s")["warnings"] == json!([]));
}

#[test]
fn the_next_export_under_another_file_name_is_not_taken_for_another_device() {
    let user = User::new();
    user.write("week1.csv", export_of(0..5, &[]));
    user.write("week2.csv", export_of(2..7, &[]));
    user.fails("import week1.csv week2.csv --stream s", 1, "--device \"week1\"");
    user.ok("import week1.csv --stream s");
    user.fails("import week2.csv --stream s", 1, "--device \"week1\"");
    user.ok("import week2.csv --stream s --device week1");
    assert_eq!(values(&user, "kwh").len(), 7);
}

#[test]
fn a_stream_remembers_how_its_last_file_was_read() {
    let user = User::new();
    user.import("s", "Zeit,T\n13/07/2024 14:00,20\n", "--timezone Europe/Berlin --rename T=temp");
    user.write("data.csv", "Zeit,T\n01/08/2024 14:00,21\n");
    user.fails("import data.csv --stream s --fresh", 1, "--date-order");
    assert!(user.ok("import data.csv --stream s").contains("as for the stream's last file"));
    assert_eq!(
        user.ok("export s"),
        "Zeit,temp\n2024-07-13T12:00:00Z,20\n2024-08-01T12:00:00Z,21\n"
    );
}

#[test]
fn compass_directions_have_a_circular_mean() {
    let user = User::new();
    user.import("s", "wind_dir (°),heading,tilt (°)\n355,350,355\n5,10,5\n15,0,15\n", "");
    for flags in
        ENGINES.map(|engine| format!("--engine {engine}")).into_iter().chain(["--oblivious".into()])
    {
        let fields = user.json(&format!("stats s {flags}"))["groups"][0]["fields"].take();
        assert_eq!(
            ["wind_dir (°)", "heading", "tilt (°)"].map(|name| &fields[name]["mean"]),
            [5.0, 0.0, 125.0]
        );
        // As scipy.stats.circstd gives it.
        assert_close(&fields["heading"]["deviation"], 8.175389, 1e-5);
    }
}

#[test]
fn a_column_of_rare_events_is_no_feature_unless_it_is_named() {
    let user = User::new();
    let row = |x: u32| format!("{x},{},{}\n", 2 * x + x % 2, if x == 3 { "Logged" } else { "" });
    user.import("s", &("x,y,event\n".to_owned() + &String::from_iter((0..20).map(row))), "");
    let model = user.json("train s --target y");
    assert!(model["rows"]["used"] == 20 && warning(&model, "sparse_field").contains("event"));
    assert_ne!(user.run("train s --target y --features x,event").status, 0);
}
