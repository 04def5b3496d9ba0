//! Periods and times in the owner's zone.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    parties::Parties,
    support::{ENGINES, User},
};

/// One row for each hour of 2026 in Berlin.
fn hours() -> String {
    let start: Timestamp = "2026-01-01T00:00+01:00".parse().unwrap();
    let row =
        |hour: i64| format!("{},{}\n", start + jiff::SignedDuration::from_hours(hour), hour % 5);
    format!("time,x\n{}", String::from_iter((0..365 * 24).map(row)))
}

/// Each period's start, to the minute in UTC, and its rows.
fn periods(result: &Value) -> Vec<(&str, u64)> {
    let groups = result["groups"].as_array().unwrap().iter();
    groups
        .map(|own| (&own["start"].as_str().unwrap()[5..16], own["rows"].as_u64().unwrap()))
        .collect()
}

#[test]
fn periods_follow_the_local_clock() {
    let user = User::new();
    user.import("s", &hours(), "--rows-per-frame 100");
    let cases: [(_, &[_]); 7] = [
        ("1d --from 2026-03-29 --to 2026-03-31", &[("03-28T23:00", 23), ("03-29T22:00", 24)]),
        ("1d --from 2026-10-25 --to 2026-10-27", &[("10-24T22:00", 25), ("10-25T23:00", 24)]),
        ("12h --from 2026-10-25 --to 2026-10-26", &[("10-24T22:00", 13), ("10-25T11:00", 12)]),
        (
            "1h --from 2026-10-25T00:00Z --to 2026-10-25T03:00",
            &[("10-25T00:00", 1), ("10-25T01:00", 1)],
        ),
        ("1w --from 2026-03-23 --to 2026-03-31", &[("03-22T23:00", 167), ("03-29T22:00", 24)]),
        ("1mo --from 2026-02-01 --to 2026-04-01", &[("01-31T23:00", 672), ("02-28T23:00", 743)]),
        ("6mo", &[("12-31T23:00", 4_343), ("06-30T22:00", 4_417)]),
    ];
    for engine in ENGINES {
        for (flags, expected) in cases {
            let line =
                format!("stats s --timezone Europe/Berlin --engine {engine} --every {flags}");
            assert_eq!(periods(&user.json(&line)), expected, "{line}");
        }
    }
    // There the clocks skip midnight itself.
    let line = "stats s --timezone America/Santiago --every 1d --from 2026-09-05 --to 2026-09-07";
    assert_eq!(periods(&user.json(line)), [("09-05T04:00", 24), ("09-06T04:00", 23)]);
    user.fails("stats s --every '1mo 1d'", 2, "whole months");
    user.fails("stats s --every 1d --timezone Europe/Atlantis", 2, "no time zone");
}

#[test]
fn a_homes_zone_stands_in_wherever_none_is_given() {
    let user = User::new();
    assert_eq!(user.json("timezone"), json!({"timezone": "UTC"}));
    user.fails("timezone Mars/Olympus", 2, "no time zone");
    assert_eq!(user.json("timezone asia/tokyo"), json!({"timezone": "Asia/Tokyo"}));
    user.import("s", "time,x\n2026-05-01 08:00,1\n2026-05-01 10:00,2\n2026-05-02 00:00,4\n", "");
    assert_eq!(user.ok("export s --to 2026-05-01T09:00"), "time,x\n2026-04-30T23:00:00Z,1\n");
    let days = user.json("stats s --every 1d");
    assert_eq!(periods(&days), [("04-30T15:00", 2), ("05-01T15:00", 1)]);
    assert_eq!(days["timezone"], "Asia/Tokyo");
    assert!(user.ok("stats s --every 1d").starts_with("from 2026-05-01T00:00:00+09:00, 2 rows"));
    let in_utc = user.json("stats s --every 1d --timezone UTC");
    assert_eq!(periods(&in_utc), [("04-30T00:00", 1), ("05-01T00:00", 2)]);

    user.write("home/timezone", "Nowhere");
    user.fails("stats s", 2, "`priviot timezone ZONE`");
    user.ok("timezone UTC");
    assert_eq!(user.json("stats s --every 1d")["groups"], in_utc["groups"]);
    User::without_home().fails("timezone UTC", 1, "no home");
}

#[test]
fn a_recovered_home_has_the_zone_that_an_admin_last_set() {
    let user = User::new();
    user.ok("timezone Europe/Berlin");
    user.ok("timezone asia/tokyo");
    user.import("s", "time,x\n2026-05-01 08:00,1\n2026-05-01 10:00,2\n", "");
    let analyst = crate::organisation::member(&user, "analyst", "analyst --stream s");
    assert_eq!(analyst.json("timezone America/Lima")["timezone"], "America/Lima");
    let place = format!("--store {}", user.path("home/store.sqlite").display());
    let heir = crate::organisation::recovered(&user.recovery_key, &place);
    assert_eq!(heir.json("timezone")["timezone"], "Asia/Tokyo");
    assert_eq!(periods(&heir.json("stats s --every 1d")), [("04-30T15:00", 2)]);
}

#[test]
fn a_share_goes_on_after_its_home_gets_a_zone() {
    let user = User::new();
    user.import("s", "time,x\n2026-05-01 08:00,1\n", "");
    user.ok("abe setup");
    let [whole, filtered] = ["share s --policy a", "share s --policy a --where 'x > 0' -o x.share"];
    [whole, filtered, "timezone Europe/Berlin"].iter().for_each(|line| drop(user.ok(line)));
    user.import("s", "time,x\n2026-05-02 08:00,2\n", "");
    assert_eq!(user.json(whole)["rows"], 1);
    user.fails(filtered, 1, "--timezone");
    assert_eq!(user.json(&format!("{filtered} --timezone UTC"))["rows"], 1);
}

#[test]
fn a_joint_job_has_its_makers_zone_and_a_partys_own_filter_has_its_own() {
    let parties = Parties::new(2);
    parties[0].ok("timezone Europe/Berlin");
    parties[1].ok("timezone Asia/Tokyo");
    parties.iter().for_each(|party| party.import("s", &hours(), "--rows-per-frame 100"));
    let task = "stats --fields x --every 1mo --where 'time < 2026-04-01' --recipient p0";
    let job = parties.propose(task, 2);
    assert!(parties[1].ok(&format!("job show {job}")).contains("1mo in \"Europe/Berlin\""));
    parties.join(0, &job, "--stream s --from 2026-03-01");
    parties.join(1, &job, "--stream s --where 'time >= 2026-03-02'");
    let result = parties.result(0, &job);
    // In Tokyo, the second of March starts 16 hours after Berlin's first.
    assert_eq!(periods(&result), [("02-28T23:00", 743 + 743 - 16)]);
    assert_eq!(result["timezone"], "Europe/Berlin");
}
