//! Headers of several rows, banners, and files with several tables.

use priviot_error::Code;

use crate::{lines, open, read, refused, units};

const DAY: &str = "2024-07-15T00:00:00Z";

#[test]
fn names_may_be_spread_over_two_rows() {
    let console = "\tWind\tHi\tLow\nDate\tChill\tTemp\tTemp\n2024-07-15\t1\t2\t3\n";
    assert_eq!(read(console, ""), format!("Date|Wind Chill|Hi Temp|Low Temp / {DAY}|1|2|3"));
    let groups = ",Indoor,,Outdoor,\ntime,temp,rh,temp,rh\n2024-07-15,1,2,3,4\n";
    assert_eq!(lines(&open(groups, ""))[0], "time|Indoor temp|Indoor rh|Outdoor temp|Outdoor rh");
}

#[test]
fn groups_may_be_divided_in_the_row_below() {
    let groups = "time,Outdoor,,Indoor,\n,temp,rh,temp,rh\n2024-07-15,1,2,3,4\n";
    assert_eq!(lines(&open(groups, ""))[0], "time|Outdoor temp|Outdoor rh|Indoor temp|Indoor rh");
    let victron = "timestamp,Battery,Battery,Charger\nEurope/Amsterdam (+02:00),Voltage,Current,Voltage\n\
                   ,V,A,V\n2024-07-15 02:00:00,1,2,3\n";
    assert_eq!(
        read(victron, ""),
        format!("timestamp|Battery Voltage|Battery Current|Charger Voltage / {DAY}|1|2|3")
    );
    assert_eq!(units(&open(victron, "")), ["", "V", "A", "V"]);
}

#[test]
fn agencies_put_formats_or_commented_units_below_the_names() {
    let gauge = "# retrieved today\nagency_cd\tdatetime\tflow\n5s\t20d\t14n\nUSGS\t2024-07-15\t9\nUSGS\t2024-07-15\t8\n";
    assert_eq!(
        read(gauge, ""),
        format!("agency_cd|datetime|flow / 'USGS'|{DAY}|9 / 'USGS'|{DAY}|8")
    );
    let buoy = open(
        "#YY MM DD hh WSPD PRES\n#yr mo dy hr m/s hPa\n2024 07 15 00 5.5 1013\n2024 07 15 01 5 1014\n",
        "",
    );
    assert_eq!(lines(&buoy)[1], format!("{DAY}|2024|7|15|0|5.5|1013"));
    assert_eq!(units(&buoy)[5..], ["m/s", "hPa"]);
}

#[test]
fn json_may_hold_the_names_apart_from_the_rows() {
    let indexed = r#"{"columns":["a","b"],"index":[1721001600000],"data":[[1,null]]}"#;
    assert_eq!(read(indexed, ""), format!("time|a|b / {DAY}|1|_"));
    let pairs = r#"{"columns":["time","rain"],"data":[["2024-07-15",1]]}"#;
    assert_eq!(read(pairs, ""), format!("time|rain / {DAY}|1"));
    refused(r#"{"columns":["a","b"],"data":[[1]]}"#, "", Code::BadInput, &["1 values for 2"]);
}

#[test]
fn a_block_above_the_values_gives_names_and_units() {
    let content = ",East,East,West,West\n,Type 4,Type 4,Type 4,Type 4\n,Energy,Power,Energy,Power\n\
                   ,Counter,Analog,Counter,Analog\nMM/DD/YYYY,[kWh],[W],[kWh],[W]\n07/01/2024,1,2,3,4\n07/02/2024,1,2,3,4\n";
    let table = open(content, "");
    assert_eq!(
        lines(&table)[..2],
        ["time|East Energy|East Power|West Energy|West Power", "2024-07-01T00:00:00Z|1|2|3|4"]
    );
    assert_eq!(units(&table), ["", "kWh", "W", "kWh", "W"]);
}

#[test]
fn times_of_day_may_name_columns() {
    for names in ["00:00|00:30", "00:00-00:30|00:30-01:00"] {
        let content = format!("Day,{}\n2024-07-15,0.5,0.25\n", names.replace('|', ","));
        assert_eq!(read(content, ""), format!("Day|{names} / {DAY}|0.5|0.25"));
    }
}

#[test]
fn a_banner_before_a_repeated_header_is_left_out_but_a_cut_row_is_not() {
    let block = "time,a,b\n2024-07-15,1,2\n2024-07-15,3,4\n";
    let table = open(format!("{block}----------\nLogger restarted\n{block}"), "");
    assert_eq!((table.row_count(), table.detected().ignored_lines), (4, 3));
    refused(format!("{block}2024-07-15,5\n{block}"), "", Code::BadInput, &["line 4", "2 cells"]);
    refused(format!("{block}Logger restarted\n2024-07-15,5,6\n"), "", Code::BadInput, &["line 4"]);
}

#[test]
fn the_columns_of_several_tables_are_matched_by_name() {
    let short = "time,rain\n2024-07-15,1\n";
    let long = "time,wind,rain\n2024-07-15,2,3\n2024-07-15,4,5\n2024-07-15,6,7\n";
    assert_eq!(
        read(format!("{short}\n{long}"), ""),
        format!("time|rain|wind / {DAY}|1|_ / {DAY}|3|2 / {DAY}|5|4 / {DAY}|7|6")
    );
    assert_eq!(
        lines(&open(format!("{long}\n{short}"), "--skip-bad-rows"))[4],
        format!("{DAY}|_|1")
    );
}

#[test]
fn a_phase_is_no_unit_and_a_unit_need_not_stand_in_brackets() {
    let names =
        "Voltage (A),Current (A),Current (B),Energy Wh (C),Energie in kWh,\"Temp, °F (S/N: 1)\"";
    assert_eq!(
        units(&open(format!("{names}\n1,2,3,4,5,6\n"), "")),
        ["", "", "", "Wh", "kWh", "°F"]
    );
    assert_eq!(units(&open("Current (A),Temp (C)\n1,2\n", "")), ["A", "C"]);
}
