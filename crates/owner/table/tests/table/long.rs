//! Tables with a row for each quantity, and JSON with an array for each.

use priviot_error::Code;

use crate::{open, read, refused, units, warns};

const WIDE: &str = "time|t|rh / 2024-07-15T00:00:00Z|20.5|40 / 2024-07-15T00:01:00Z|21.0|_";

#[test]
fn each_layout_gives_the_rows_of_a_wide_table() {
    let first = 1721001600;
    let second = 1721001660;
    for content in [
        format!(
            "entity_id,state,time\nt,20.5,{first}\nt,21,{second}\nrh,40,{first}\nrh,unavailable,{second}\n"
        ),
        format!(
            "time,parameter,value,unit\n{first},t,20.5,°C\n{first},rh,40,%\n{second},t,69.8,°F\n"
        ),
        format!(
            r#"{{"t": [{{"time": {first}, "value": "20.5"}}, {{"time": {second}, "value": 21}}], "rh": [{{"time": {first}, "value": 40}}]}}"#
        ),
        format!(
            r#"{{"ok": true, "data": {{"t": [[{first}000, 20.5], [{second}000, 21]], "rh": [[{first}000, 40]]}}}}"#
        ),
        format!(
            r#"[{{"target": "t", "datapoints": [[20.5, {first}], [21, {second}]]}}, {{"target": "rh", "datapoints": [[40, {first}]]}}]"#
        ),
        format!(
            r#"{{"data": {{"result": [{{"metric": {{"__name__": "t"}}, "values": [[{first}, "20.5"], [{second}, "21"]]}}, {{"metric": {{"__name__": "rh"}}, "values": [[{first}, "40"]]}}]}}}}"#
        ),
        format!(
            r#"{{"hourly": {{"time": [{first}, {second}], "t": [20.5, 21], "rh": [40, nan]}}}}"#
        ),
        format!(
            r#"[[{{"entity_id": "t", "state": "20.5", "time": {first}}}, {{"entity_id": "t", "state": "21", "time": {second}}}], [{{"entity_id": "rh", "state": "40", "time": {first}}}]]"#
        ),
    ] {
        assert_eq!(read(&content, ""), WIDE, "{content}");
    }
}

#[test]
fn a_long_table_of_plain_numbers_is_widened_only_when_asked() {
    let content = "time,sensor,value\n1721001600,t,20.5\n1721001600,rh,40\n1721001660,t,21\n";
    assert_eq!(open(content, "").row_count(), 3);
    assert_eq!(read(content, "--long sensor,value"), WIDE);
    assert_eq!(open(content.replace("sensor", "entity_id"), "--keep-long").row_count(), 3);
    assert_eq!(read("k,q,value\n1,a,5\n1,a,6\n1,b,7\n", "--long q,value"), "k|a|b / 1|5|7 / 1|6|_");
}

#[test]
fn influx_tables_with_different_tags_and_types_are_one_table() {
    let content = "#datatype,string,long,dateTime:RFC3339,double,string,string\n,result,table,_time,_value,_field,host\n\
                   ,_result,0,2024-07-15T00:00:00Z,0.5,load,a\n,_result,1,2024-07-15T00:00:00Z,7,free,a\n\n\
                   #datatype,string,long,dateTime:RFC3339,boolean,string,string,string\n,result,table,_time,_value,_field,host,door\n\
                   ,_result,2,2024-07-15T00:00:00Z,true,open,a,back\n";
    assert_eq!(
        read(content, ""),
        "_time|host|door|load|free|open / 2024-07-15T00:00:00Z|'a'|_|0.5|7|_ / 2024-07-15T00:00:00Z|'a'|'back'|_|_|true"
    );
}

#[test]
fn where_each_quantity_is_a_device_the_words_of_a_switch_get_a_column() {
    let content =
        "entity_id,state\nsensor.t,20.5\nsensor.t,unknown\nswitch.fan,on\nswitch.fan,off\n";
    assert_eq!(
        read(content, "--device-column entity_id"),
        "entity_id|state|state_text / 'sensor.t'|20.5|_ / 'sensor.t'|_|_ / 'switch.fan'|_|true / 'switch.fan'|_|false"
    );
}

#[test]
fn units_that_change_from_row_to_row_are_converted_or_kept_apart() {
    for content in ["p\n900 W\n1.5 kW\n80 W\n", "p,unit\n900,W\n1.5,kW\n80,W\n"] {
        assert_eq!(
            (read(content, "").as_str(), units(&open(content, ""))),
            ("p / 900.0 / 1500.0 / 80.0", vec!["W"])
        );
    }
    assert_eq!(units(&open("Volume;Eenheid\n1,5;kWh\n", "")), ["kWh", ""]);
    assert_eq!(
        read("n;Volume;Eenheid\n1;2;kWh\n1;3;m³\n", ""),
        "n|Volume [kWh]|Volume [m³] / 1|2|3"
    );
    refused("p\n900 W\n2 kg\n80 W\n", "", Code::BadInput, &["line 3", "does not convert"]);
}

#[test]
fn rows_within_one_object_stream_whatever_their_number() {
    let rows = vec![format!(r#"{{"n": 1, "note": "{}"}}"#, "x".repeat(200)); 100_000].join(",");
    let table =
        open(format!(r#"{{"meta": {{"tags": ["a"]}}, "data": {{"readings": [{rows}]}}}}"#), "");
    assert_eq!(
        (table.row_count(), table.detected().rows_key.as_deref()),
        (100_000, Some("data.readings"))
    );
}

#[test]
fn json_with_several_tables_or_an_unknown_layout_is_refused() {
    let both = r#"{"hourly": {"time": ["2024-07-15T05:00"], "t": [1]}, "daily": {"time": ["2024-07-15"], "t": [2]}, "daily_units": {"t": "°C"}}"#;
    refused(both, "", Code::Ambiguous, &["\"hourly\", \"daily\"", "--rows-key"]);
    assert_eq!(units(&open(both, "--rows-key daily")), ["", "°C"]);
    refused(
        r#"{"time": ["2024-07-15", "2024-07-16"], "t": [1]}"#,
        "",
        Code::BadInput,
        &["has 1 values"],
    );
    refused(r#"{"x": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}"#, "", Code::Ambiguous, &["long lists"]);
}

#[test]
fn quantities_that_are_spelt_nearly_alike_are_pointed_out() {
    let content = "time,parameter,value,unit\n2024-07-15,rain,1,mm\n2024-07-15,t,2,°C\n2024-07-16,rain.,3,mm\n";
    warns(&open(content, ""), r#"both "rain" and "rain.""#);
}
