//! Times as meters, loggers and weather services write them.

use priviot_error::Code;

use crate::{read, refused, times};

const BERLIN: &str = "--timezone Europe/Berlin";

#[test]
fn a_zone_may_stand_in_the_header_above_it_in_a_cell_or_in_a_column() {
    for content in [
        "\"Date Time, GMT+02:00\",v\n07/15/24 02:30:00 PM,1\n",
        "Time (UTC +2),v\n2024-07-15 14:30,1\n",
        "Zeit [Europe/Berlin],v\n15.07.2024 14:30,1\n",
        "MTU (CET/CEST),v\n15.07.2024 14:30 - 15.07.2024 14:45,1\n",
        "Date-Time (CEST),v\n2024-07-15 14:30,1\n",
        "Date,Time (EDT),v\n2024-07-15,08:30,1\n",
        "# Time zone: Europe/Berlin\ntime,v\n2024-07-15 14:30,1\n",
        "latitude,timezone\n52.5,Europe/Berlin\n\ntime,a,b\n2024-07-15T14:30,1,2\n",
        "time,v\n2024-07-15 14:30 MESZ,1\n",
        "time,v\n2024-07-15 08:30 America/New_York,1\n",
        "datetime\ttz_cd\tflow\n2024-07-15 05:30\tPDT\t1\n",
        r#"{"timezone": "Europe/Berlin", "hourly": {"time": ["2024-07-15T14:30"], "rain": [0.5]}}"#,
    ] {
        assert_eq!(times(content, ""), "07-15T12:30", "{content}");
    }
    assert_eq!(times("time_utc,v\n2024-07-15 12:30,1\n", BERLIN), "07-15T12:30");
}

#[test]
fn an_abbreviation_with_several_meanings_needs_a_zone() {
    let central = "time,v\n2024-01-15 06:00 CST,1\n";
    refused(central, "", Code::BadInput, &["CST", "--timezone"]);
    assert_eq!(times(central, "--timezone America/Chicago"), "01-15T12:00");
    assert_eq!(times(central, "--timezone Asia/Shanghai"), "01-14T22:00");

    let all_year = "Time (CET),v\n2024-01-15 13:00,1\n2024-07-15 13:00,2\n";
    refused(all_year, "", Code::BadInput, &["line 3", "--timezone"]);
    assert_eq!(times(all_year, BERLIN), "01-15T12:00 07-15T11:00");
    assert_eq!(times(all_year, "--timezone +01:00"), "01-15T12:00 07-15T12:00");
}

#[test]
fn a_time_may_be_spread_over_columns_or_packed_into_digits() {
    for content in [
        "year,month,day,hour,minute,pm25\n2024,7,15,14,30,9\n",
        "#YY  MM DD hh mm WSPD\n2024 07 15 14 30 3.5\n",
        "Year,DOY,HHMM,T\n2024,197,1430,20.5\n",
        "Jahr;Monat;Tag;Uhrzeit;Wert\n2024;7;15;14:30;3\n",
        "date,time,v\n20240715,143000,1\n",
        "TIMESTAMP_START,TA\n202407151430,1\n",
        "Dag;Starttijd;Van tijdstip;kWh\n15-07-2024;x;14:30;1\n",
        "Datum;von;bis;kWh\n15.07.2024;14:30;14:45;1\n",
        "Date\tTime\tOut\n7/15/24\t2:30p\t71.2\n",
    ] {
        assert_eq!(times(content, ""), "07-15T14:30", "{content}");
    }
    let hours = "07-15T23:00 07-16T00:00";
    assert_eq!(times("MESS_DATUM;TT\n2024071523;1\n2024071600;2\n", ""), hours);
    assert_eq!(times("STN,YYYYMMDD,HH,T\n260,20240715,23,1\n260,20240715,24,2\n", ""), hours);
    assert_eq!(times("a,b,c,d\n24,7,15,23\n24,7,16,0\n", "--time-column a,b,c,d"), hours);
    assert_eq!(
        read("day,hr,n\n2024-07-15,5,9\n", ""),
        "time|day|hr|n / 2024-07-15T05:00:00Z|2024-07-15T00:00:00Z|5|9"
    );
    refused("year,month,day,v\n2023,2,29,1\n", "", Code::BadInput, &["line 2", "does not exist"]);
}

#[test]
fn an_interval_bears_its_start() {
    for interval in [
        "2024-07-15 04:00 to 2024-07-15 05:00",
        "15.07.2024 04:00 - 05:00",
        "2024-07-15 04:00-05:00",
        "2024-07-15T04:00Z/2024-07-15T05:00Z",
        "7/15/2024 4:00 AM - 5:00 AM",
    ] {
        assert_eq!(times(format!("period;kWh\n{interval};1\n"), ""), "07-15T04:00", "{interval}");
    }
    assert_eq!(times("Date,Time,v\n2024-07-15,23:45-00:00,1\n", ""), "07-15T23:45");
    let offsets = "time,v\n2024-01-15 04:00-05:00,1\n2024-01-15 05:00-05:00,1\n";
    assert_eq!(times(offsets, ""), "01-15T09:00 01-15T10:00");
}

/// The hours in UTC of rows at these local times on the day when Berlin's clocks go back.
fn autumn(clocks: &str, flags: &str) -> String {
    let rows = String::from_iter(clocks.split(' ').map(|clock| format!("2024-10-27 {clock},1\n")));
    times(format!("time,v\n{rows}"), &format!("{BERLIN} {flags}"))
        .replace("10-27T", "")
        .replace("10-26T", "")
}

#[test]
fn the_order_of_the_rows_settles_the_repeated_hour() {
    for (clocks, expected) in [
        ("01:00 02:00 02:00 03:00", "23:00 00:00 01:00 02:00"),
        ("03:00 02:00 02:00 01:00", "02:00 01:00 00:00 23:00"),
        ("02:00 02:30 02:00 02:30 03:00", "00:00 00:30 01:00 01:30 02:00"),
        ("04:00 03:00 02:30 02:00 02:30 02:00 01:30", "03:00 02:00 01:30 01:00 00:30 00:00 23:30"),
        ("02:00 02:00 02:30 02:30 03:00", "00:00 01:00 00:30 01:30 02:00"),
        // The ends of intervals.
        ("02:00 02:30 03:00 02:30 03:00 03:30", "00:00 00:30 01:00 01:30 02:00 02:30"),
        ("01:00 02:00 03:00 03:00 04:00", "23:00 00:00 01:00 02:00 03:00"),
        // Two registers for each time, and one series after another.
        ("02:00 02:00 02:00 02:00 03:00 03:00", "00:00 00:00 01:00 01:00 02:00 02:00"),
        ("01:00 02:00 02:00 04:00 01:00 02:00 02:00", "23:00 00:00 01:00 03:00 23:00 00:00 01:00"),
    ] {
        assert_eq!(autumn(clocks, ""), expected, "{clocks}");
    }
    refused(
        "time,v\n2024-10-27 02:30,1\n",
        BERLIN,
        Code::Ambiguous,
        &["line 2", "--repeated-hour"],
    );
    assert_eq!(autumn("02:30 03:00", "--repeated-hour first"), "00:30 02:00");
    assert_eq!(autumn("02:30", "--repeated-hour second"), "01:30");
}

#[test]
fn an_interval_may_end_as_the_clocks_skip_but_no_clock_shows_both_hours() {
    let ends = "end,v\n2024-03-31 01:45,1\n2024-03-31 02:00,1\n2024-03-31 03:15,1\n";
    assert_eq!(times(ends, BERLIN), "03-31T00:45 03-31T01:00 03-31T01:15");
    let never_skips = "time,v\n2024-03-31 01:00,1\n2024-03-31 02:00,1\n2024-03-31 03:00,1\n";
    refused(never_skips, BERLIN, Code::BadInput, &["clocks skip", "+01:00"]);
}
