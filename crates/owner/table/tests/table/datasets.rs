use std::fs;

use priviot_table::{Kind, Table};
use priviot_testdata::{needs_data, reference};
use serde_json::Value as Json;

use crate::{lines, open_path};

/// Whether the table has the number column or the level that a coefficient is named after.
fn has_term(table: &Table, term: &str) -> bool {
    table.columns().iter().any(|column| match &column.kind {
        Kind::Integer { .. } | Kind::Number => column.name == term,
        Kind::Category { levels } => {
            levels.iter().any(|level| format!("{}={level}", column.name) == term)
        }
        _ => false,
    })
}

#[needs_data]
#[test]
fn every_reference_fit_finds_its_columns() {
    let folder = reference("datasets");
    let expected: Json =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    for case in expected["cases"].as_array().unwrap() {
        let flags: Vec<_> =
            case["import_flags"].as_array().unwrap().iter().filter_map(Json::as_str).collect();
        let table = open_path(&folder.join(case["file"].as_str().unwrap()), &flags.join(" "));
        for term in case["coefficients"].as_object().unwrap().keys() {
            assert!(has_term(&table, term), "{}: {term}", case["file"]);
        }
        assert!(lines(&table).len() as u64 > case["rows_used"].as_u64().unwrap());
        assert_eq!(table.warnings(), [], "{}", case["file"]);
    }
}

#[needs_data]
#[test]
fn the_other_published_files_open_as_they_are() {
    for (file, flags, rows, names) in [
        ("datasets/adult.test", "", 16_281, "c1|c2|c3|c4|c5|c6|c7|c8|c9|c10|c11|c12|c13|c14|c15"),
        (
            "datasets/occupancy/datatest2.txt",
            "",
            9_752,
            "date|Temperature|Humidity|Light|CO2|HumidityRatio|Occupancy",
        ),
        (
            "datasets/wsn-multihop/multihop_indoor_moteid3_data.txt",
            "",
            4_690,
            "Reading#|Mote-ID|Humidity|Temperature|Label",
        ),
        ("datasets/strd/Longley.dat", "--skip-lines 60", 16, "c1|c2|c3|c4|c5|c6|c7"),
        ("datasets/strd/Longley.dat", "--skip-lines 59", 16, "y|x1|x2|x3|x4|x5|x6"),
        ("datasets/strd/Norris.dat", "--skip-lines 60", 36, "c1|c2"),
        ("datasets/strd/Norris.dat", "--skip-lines 59", 36, "y|x"),
        ("lorawan/senml_5.1.1_single.json", "", 1, "device|Cel"),
        ("lorawan/senml_5.1.2_time_series.json", "", 6, "time|device|voltage|current"),
        ("lorawan/senml_5.1.5_data_types.json", "", 1, "device|temp|label|open|nfv-reader"),
        ("lorawan/senml_5.1.6_collection.json", "", 2, "time|device|temperature|humidity"),
    ] {
        let path = reference(file);
        let table = open_path(&path, flags);
        assert_eq!((table.row_count(), lines(&table)[0].as_str()), (rows, names), "{file}");
    }
}

#[needs_data]
#[test]
fn the_rfcs_compact_pack_equals_its_resolved_form() {
    let folder = reference("lorawan");
    let read = |file| lines(&open_path(&folder.join(file), ""));
    assert_eq!(read("senml_5.1.3_multiple_measurements.json"), read("senml_5.1.4_resolved.json"));
}
