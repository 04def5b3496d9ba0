use jiff::SignedDuration;
use priviot_error::Code;
use priviot_table::{Kind, parse_duration, parse_time};

use crate::{lines, open, read, refused, warns};

#[test]
fn one_instant_in_many_spellings() {
    for spelling in [
        "2024-03-15T14:30:00Z",
        "2024-03-15 14:30",
        "2024-03-15T20:00:00+05:30",
        "2024-03-15 09:30:00 -0500 EST",
        "2024-03-15T15:30:00+01:00[Europe/Berlin]",
        "2024/3/15 14:30:00.000 UTC",
        "20240315T143000Z",
        "15/03/2024 14.30.00",
        "3/15/24 2:30\u{202f}PM",
        "15.03.2024, 14:30",
        "15-Mar-24 14:30",
        "March 15th, 2024 at 2:30 pm",
        "Fri, 15 Mar 2024 14:30:00 GMT",
        "Fri Mar 15 14:30:00 2024",
        "2024年3月15日 14:30",
        "1710513000",
        "1.710513e9",
        "1710513000000",
        "1710513000000000000",
        "20240315143000",
        "45366.6041666667",
    ] {
        let table = open(format!("v\ttimestamp\n1\t{spelling}\n"), "");
        assert_eq!(lines(&table)[1], "1|2024-03-15T14:30:00Z", "{spelling}");
        assert_eq!(table.time_column(), Some(1));
    }
}

#[test]
fn fractions_of_a_second_are_exact() {
    let table = open("ts,at\n1700000000.123456789,2024-03-15T14:30:00.000001Z\n", "");
    assert_eq!(lines(&table)[1], "2023-11-14T22:13:20.123456789Z|2024-03-15T14:30:00.000001Z");
    let kinds: Vec<_> = table.columns().iter().map(|column| column.kind.clone()).collect();
    assert_eq!(kinds, [Kind::Time { nanoseconds: true }, Kind::Time { nanoseconds: false }]);
}

#[test]
fn numbers_are_times_only_by_name_and_size_or_by_flag() {
    assert_eq!(
        read("count,time,version\n1700000000,5.5,1.2.10\n", ""),
        "count|time|version / 1700000000|5.5|'1.2.10'"
    );
    refused("time,v\n5,1\n", "--time-column time", Code::BadInput, &["line 2", "--time-unit"]);
    assert_eq!(
        read("time,v\n5,1\n", "--time-column time --time-unit ms"),
        "time|v / 1970-01-01T00:00:00.005Z|1"
    );
    assert_eq!(open("date,v\n2024-03-01,1\n", "--no-time-column").time_column(), None);
    warns(&open("time,v\n45366.5,1\n", ""), "--time-column");
    warns(&open("date,v\nweek 3,1\n", ""), "no dates");
}

#[test]
fn day_or_month_first_needs_evidence_or_a_flag() {
    let doubtful = "d,v\n01/02/2024,1\n03/02/2024,2\n";
    refused(doubtful, "", Code::Ambiguous, &["line 2", "01/02/2024", "--date-order"]);
    let first = |content: &str, flags| lines(&open(content, flags))[1].clone();
    assert_eq!(first(doubtful, "--date-order mdy"), "2024-01-02T00:00:00Z|1");
    assert_eq!(first(&format!("{doubtful}13/02/2024,3\n"), ""), "2024-02-01T00:00:00Z|1");
    assert_eq!(first(&doubtful.replace('/', "."), ""), "2024-02-01T00:00:00Z|1");
    refused("d,v\n2024-02-28,1\n2024-02-29,1\n2024-02-30,2\n", "", Code::BadInput, &["line 4"]);
}

#[test]
fn a_date_and_a_time_of_day_merge() {
    let content = "Date;Time;v\n13/03/2004;18.00.00;1\n13/03/2004;24:00;2\n";
    assert_eq!(read(content, ""), "Time|v / 2004-03-13T18:00:00Z|1 / 2004-03-14T00:00:00Z|2");
    assert_eq!(read("2004-02-28 00:59:16.5 3\n", ""), "c2|c3 / 2004-02-28T00:59:16.5Z|3");
    let content = "day,sunrise\n2024-03-01,06:40\n";
    assert_eq!(read(content, ""), "day|sunrise / 2024-03-01T00:00:00Z|'06:40'");
    assert_eq!(read(content, "--time-column day,sunrise"), "sunrise / 2024-03-01T06:40:00Z");
}

#[test]
fn local_times_follow_the_zone_through_clock_changes() {
    let berlin = "--timezone Europe/Berlin";
    let table = open(
        "t\n2024-10-27 02:30\n2024-10-27 02:00\n2024-10-27 02:30\n2024-10-27 03:00Z\n",
        berlin,
    );
    let hours: Vec<_> = lines(&table)[1..].iter().map(|line| line[11..16].to_owned()).collect();
    assert_eq!(hours, ["00:30", "01:00", "01:30", "03:00"]);
    refused("t,v\n2024-03-31 02:30,1\n", berlin, Code::BadInput, &["line 2", "clocks skip"]);
    refused("t,v\n1,1\n", "--timezone Mars/Olympus", Code::Usage, &["Mars/Olympus"]);
}

#[test]
fn start_and_interval_count_each_devices_rows_even_bad_ones() {
    let flags =
        "--start 2024-03-01 --interval 1h --device-column d --skip-bad-rows --timezone -01:00";
    let table = open("d,v\na,1\nb,2\na,oops\na,4\n", flags);
    assert_eq!((table.time_column(), table.device_column()), (Some(0), Some(1)));
    let expected = [
        "time|d|v",
        "2024-03-01T01:00:00Z|'a'|1",
        "2024-03-01T01:00:00Z|'b'|2",
        "2024-03-01T03:00:00Z|'a'|4",
    ];
    assert_eq!(lines(&table), expected);
    refused("v\n1\n", "--start 2024-03-01", Code::Usage, &["--interval"]);
}

#[test]
fn times_and_durations_on_the_command_line() {
    let time = |text, zone| {
        parse_time(text, zone).map(|time| time.to_string()).map_err(|error| error.code)
    };
    assert_eq!(time("2024-07-01", Some("Europe/Berlin")), Ok("2024-06-30T22:00:00Z".into()));
    assert_eq!(time("1700000000", None), Ok("2023-11-14T22:13:20Z".into()));
    assert_eq!(time("01/02/2024", None), Err(Code::Ambiguous));
    assert_eq!(time("2024", None), Err(Code::Usage));
    for (text, seconds) in
        [("90s", 90), ("15m", 900), ("1h30m", 5_400), ("7d", 604_800), ("1w", 604_800)]
    {
        assert_eq!(parse_duration(text), Ok(SignedDuration::from_secs(seconds)));
    }
    for text in ["0s", "-1h", "5", "1mo", ""] {
        assert_eq!(parse_duration(text).unwrap_err().code, Code::Usage);
    }
}
