//! Models on a grid of time.

use jiff::Timestamp;
use priviot_error::{Code, Result};
use priviot_sdk::{devices::LabelDevice, training::Train};
use serde_json::{Value, json};

use crate::site::{Site, assert_close, assert_refused, warning, with};

const START: i64 = 1_767_225_600;
const HOUR: i64 = 3_600;

/// Whole numbers with no pattern.
fn noise(count: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.u8(..50).into()).collect()
}

/// Of `y` in the stream `s`, unless `more` says otherwise.
fn train(site: &Site, grid: Value, more: Value) -> Result<Value> {
    site.try_ask::<Train>(with(json!({"stream": "s", "target": "y", "grid": grid}), more))
}

fn timed_every(interval: &str) -> Value {
    json!({"reading": {"start": "2026-01-01", "interval": interval}})
}

#[test]
fn a_label_follows_a_sensor_that_is_replaced() {
    let site = Site::new();
    site.add_stream("s", "t");
    let [mut old, mut new, mut probe] = ["old", "new", "probe"].map(|name| site.device("s", name));
    let mut frames = Vec::new();
    for (hour, value) in (0..).zip(noise(60, 2)) {
        let [there, elsewhere] =
            if hour < 30 { [&mut old, &mut new] } else { [&mut new, &mut old] };
        let time = START + HOUR * hour;
        frames.extend([
            there.seal(time, value),
            elsewhere.seal(time, 7.0),
            probe.seal(time, 3.0 * value),
        ]);
    }
    site.ingest(&frames);
    let swapped = Some((START + 30 * HOUR).to_string());
    for (name, label, from) in [
        ("old", "site=east", None),
        ("old", "site=", swapped.clone()),
        ("new", "site=east", swapped),
    ] {
        site.perform(LabelDevice {
            name: name.into(),
            stream: None,
            labels: vec![label.into()],
            from,
        })
        .unwrap();
    }
    let of = |features: &[&str]| {
        train(&site, json!({"every": "1h"}), json!({"target": "probe.t", "features": features}))
            .unwrap()
    };
    let model = of(&["site=east.t"]);
    assert_close(&model["coefficients"]["site=east.t"], 3.0);
    assert_eq!((&model["rows"]["used"], model.get("holdout")), (&json!(60), None));
    assert_eq!(
        Vec::from_iter(of(&[])["coefficients"].as_object().unwrap().keys()),
        ["new.t", "old.t"]
    );
    assert!(warning(&of(&["t"]), "target_in_feature").is_some());
}

#[test]
fn gaps_are_filled_only_as_far_as_asked_and_jitter_is_matched() {
    let site = Site::new();
    let row = |(minute, value): (i64, f64)| {
        let time = Timestamp::from_second(START + 60 * minute - minute % 2).unwrap();
        let x = if (20..25).contains(&minute) { String::new() } else { value.to_string() };
        format!("{time},{x},{}\n", value * 2.0 + (minute % 3) as f64)
    };
    site.import(
        &format!("time,x,y\n{}", String::from_iter((0..).zip(noise(100, 3)).map(row))),
        json!({}),
    );
    let rows =
        |grid| train(&site, with(json!({"every": "1m"}), grid), json!({})).unwrap()["rows"].take();
    assert_eq!(rows(json!({"nearest": true})), json!({"used": 95, "missing": 5}));
    assert_eq!(rows(json!({"nearest": true, "fill": "2m"})), json!({"used": 97, "missing": 3}));
    assert_eq!(rows(json!({}))["used"], 48);
}

#[test]
fn a_forecast_that_loses_to_no_change_says_so() {
    let site = Site::new();
    let walk = noise(300, 4)
        .into_iter()
        .scan(0.0, |sum, step| Some(*sum + step).inspect(|next| *sum = *next));
    let rows = walk.zip(noise(300, 5)).map(|(y, x)| format!("{x},{y},{}\n", y % 3000.0 < 1500.0));
    site.import(&format!("x,y,on\n{}", String::from_iter(rows)), timed_every("1h"));
    let ahead = || json!({"horizon": "1h"});
    for target in ["y", "on"] {
        let model = train(&site, ahead(), json!({"target": target, "features": ["x"]})).unwrap();
        assert!(warning(&model, "below_no_change").unwrap().contains("no better"));
    }
    assert!(train(&site, ahead(), json!({"holdout": 0})).unwrap().get("holdout").is_none());
    for (grid, more, code, text) in [
        (ahead(), json!({"holdout": 0.2, "holdout_by": "sample"}), Code::Usage, "future"),
        (json!({"every": "1h", "lag": ["90m"]}), json!({}), Code::Usage, "whole number of periods"),
        (json!({"every": "1h", "aggregate": ["median"]}), json!({}), Code::Usage, "mean, last"),
        (json!({"lag": ["1h"]}), json!({}), Code::Usage, "every"),
        (json!({"every": "1h"}), json!({"target": "nort.y"}), Code::NotFound, "DEVICE"),
        (json!({"horizon": "1m"}), json!({}), Code::NoResult, "only 0 of those"),
    ] {
        assert_refused(train(&site, grid, more), code, text);
    }
}

#[test]
fn memory_follows_the_grid() {
    let site = Site::new();
    let rows = noise(40_000, 6).into_iter().map(|value| format!("{value}\n"));
    site.import(&format!("y\n{}", String::from_iter(rows)), timed_every("1m"));
    let ahead =
        |horizon| train(&site, json!({"horizon": horizon}), json!({"job": {"memory": "40MiB"}}));
    assert_eq!(ahead("1h").unwrap()["memory"], json!({"held": false, "passes": 1}));
    assert_refused(ahead("1s"), Code::Limit, "longer");
}
