//! Models on a grid of time. `scripts/peers` holds their digits to pandas.

use jiff::Timestamp;
use priviot_frame::Cell;
use serde_json::{Value, json};

use crate::{
    fleet::{START, greenhouse},
    support::{Device, ENGINES, User, assert_close, warning, warnings},
};

const HOUR: i64 = 3_600;

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap()
}

fn seal(device: &mut Device, seconds: i64, value: f64) -> Vec<u8> {
    device.seal(&[Cell::Time(i128::from(seconds) * 1_000_000_000), Cell::Number(value)])
}

/// Whole numbers with no pattern.
fn noise(count: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.u8(..50).into()).collect()
}

fn names(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

/// Indoors it is 1 + 2 × the mean outdoors of two hours before, for 200 hours.
fn site() -> (User, Device, Vec<f64>) {
    let user = greenhouse();
    let outdoors = noise(202, 1);
    user.ok("stream add weather --field time:time --field wind:f32");
    let mut north = user.device("beds", "north.1", "");
    let mut roof = user.device("weather", "roof", "");
    let mut frames = Vec::new();
    for hour in 0..200 {
        let time = START + HOUR * hour as i64;
        frames.push(seal(&mut north, time + 60, 1.0 + 2.0 * outdoors[hour]));
        // The later reading of each hour is sent first.
        frames.extend(
            [(3_000, 1.0), (600, -1.0)]
                .map(|(into, off)| seal(&mut roof, time + into, outdoors[hour + 2] + off)),
        );
    }
    fastrand::Rng::with_seed(1).shuffle(&mut frames);
    frames.chunks(250).for_each(|late| user.ingest(late));
    (user, north, outdoors)
}

const FORECAST: &str =
    "train beds --target north.1.t --features weather/roof.wind --horizon 1h --lag 1h";

#[test]
fn streams_are_aligned_and_the_model_file_is_the_whole_recipe() {
    let (user, _, outdoors) = site();
    for engine in ENGINES {
        let model = user.json(&format!("{FORECAST} -o model.json --engine {engine}"));
        assert_eq!(names(&model["coefficients"]), ["weather/roof.wind", "weather/roof.wind[-1h]"]);
        assert_close(&model["coefficients"]["weather/roof.wind[-1h]"], 2.0, 1e-9);
        assert_close(&model["intercept"], 1.0, 1e-9);
        assert_eq!([&model["rows"]["used"], &model["holdout"]["rows"]], [158, 40]);
        assert!(
            model["holdout"]["no_change"]["rmse"].as_f64().unwrap() > 10.0
                && !warnings(&model).contains(&"below_no_change")
        );

        let found =
            user.json(&format!("predict model.json --stream beds --last 2 --engine {engine}"));
        assert_eq!(found["trust"], model["trust"]);
        assert_eq!(found["predictions"][1]["time"], json!(at(START + 200 * HOUR)));
        assert_close(&found["predictions"][1]["prediction"], 1.0 + 2.0 * outdoors[200], 1e-9);
        assert!(warning(&found, "stale").contains(&at(START + 200 * HOUR).to_string()));
    }
    let earlier =
        user.json(&format!("predict model.json --stream beds --at {}", START + 50 * HOUR + 900));
    assert_close(&earlier["predictions"][0]["prediction"], 1.0 + 2.0 * outdoors[50], 1e-9);
    assert!(warnings(&earlier).is_empty());
    assert!(user.ok("predict model.json --stream beds").starts_with("time,as_of,prediction\n"));
    assert!(user.ok(FORECAST).contains("1h ahead"));

    let last = user.json(&format!("{FORECAST} --aggregate weather/wind=last"));
    assert_close(&last["intercept"], -1.0, 1e-9);
    let sum = user.json(&format!("{FORECAST} --aggregate sum"));
    assert_close(&sum["coefficients"]["weather/roof.wind[-1h]"], 1.0, 1e-9);
    let joined = user.json("train beds --target t --join weather --horizon 2h --every 1h");
    assert_eq!(names(&joined["coefficients"]), ["t", "weather/wind"]);
}

#[test]
fn wrong_clocks_are_named_and_change_nothing() {
    let (user, mut north, _) = site();
    let before = user.json(FORECAST);
    user.ingest(&[5, 65, 4_000_000_000].map(|seconds| seal(&mut north, seconds, 99.0)));
    for engine in ENGINES {
        let after = user.json(&format!("{FORECAST} --memory 40MiB --engine {engine}"));
        assert_eq!(
            [&after["coefficients"], &after["holdout"]],
            [&before["coefficients"], &before["holdout"]]
        );
        assert!(warning(&after, "clock_restarted").starts_with("2 readings of \"north.1\""));
        assert!(warning(&after, "future_time").starts_with("1 readings of \"north.1\""));
    }
}

#[test]
fn a_label_follows_a_sensor_that_is_replaced() {
    let user = greenhouse();
    let values = noise(60, 2);
    let [mut old, mut new, mut probe] =
        ["old", "new", "probe"].map(|name| user.device("beds", name, ""));
    let mut frames = Vec::new();
    for (hour, value) in (0..).zip(&values) {
        let (there, elsewhere) =
            if hour < 30 { (&mut old, &mut new) } else { (&mut new, &mut old) };
        let time = START + HOUR * hour;
        frames.extend([
            seal(there, time, *value),
            seal(elsewhere, time, 7.0),
            seal(&mut probe, time, 3.0 * value),
        ]);
    }
    user.ingest(&frames);
    user.ok("device label old site=east");
    user.ok(&format!("device label old site= --from {}", START + 30 * HOUR));
    user.ok(&format!("device label new site=east --from {}", START + 30 * HOUR));
    let model = user.json("train beds --every 1h --target probe.t --features site=east.t");
    assert_close(&model["coefficients"]["site=east.t"], 3.0, 1e-9);
    assert_eq!((&model["rows"]["used"], model.get("holdout")), (&json!(60), None));
    assert_eq!(
        names(&user.json("train beds --every 1h --target probe.t")["coefficients"]),
        ["new.t", "old.t"]
    );
    assert!(
        warnings(&user.json("train beds --every 1h --target probe.t --features t"))
            .contains(&"target_in_feature")
    );
}

#[test]
fn gaps_are_filled_only_as_far_as_asked_and_jitter_is_matched() {
    let user = User::new();
    let values = noise(100, 3);
    let row = |(minute, value): (i64, &f64)| {
        let x = if (20..25).contains(&minute) { String::new() } else { value.to_string() };
        format!(
            "{},{x},{}\n",
            at(START + 60 * minute - minute % 2),
            value * 2.0 + (minute % 3) as f64
        )
    };
    user.import("s", &format!("time,x,y\n{}", String::from_iter((0..).zip(&values).map(row))), "");
    let rows =
        |flags: &str| user.json(&format!("train s --target y --every 1m {flags}"))["rows"].clone();
    assert_eq!(rows("--nearest"), json!({"used": 95, "missing": 5}));
    assert_eq!(rows("--nearest --fill 2m"), json!({"used": 97, "missing": 3}));
    assert_eq!(rows("")["used"], 48);
}

#[test]
fn a_forecast_that_loses_to_no_change_says_so() {
    let user = User::new();
    let walk = noise(300, 4)
        .into_iter()
        .scan(0.0, |sum, step| Some(*sum + step).inspect(|next| *sum = *next));
    let rows = walk.zip(noise(300, 5)).map(|(y, x)| format!("{x},{y},{}\n", y % 3000.0 < 1500.0));
    user.import(
        "s",
        &format!("x,y,on\n{}", String::from_iter(rows)),
        "--start 2026-01-01 --interval 1h",
    );
    for target in ["y", "on"] {
        let model = user.json(&format!("train s --target {target} --features x --horizon 1h"));
        assert!(warning(&model, "below_no_change").contains("no better"));
    }
    assert!(user.json("train s --target y --horizon 1h --holdout 0").get("holdout").is_none());
    user.fails("train s --target y --horizon 1h --holdout 0.2 --holdout-by sample", 2, "future");
    user.fails("train s --target y --every 1h --lag 90m", 2, "whole number of periods");
    user.fails("train s --target y --every 1h --aggregate median", 2, "mean, last");
    user.fails("train s --target y --lag 1h", 2, "--every");
    user.fails("train s --target nort.y --every 1h", 1, "DEVICE");
    user.fails("train s --target y --horizon 1h --oblivious", 2, "grid");
    user.fails("train s --target y --horizon 1m", 1, "only 0 of those");
}

#[test]
fn memory_follows_the_grid() {
    let user = User::new();
    let rows = noise(40_000, 6).into_iter().map(|value| format!("{value}\n"));
    user.import(
        "s",
        &format!("y\n{}", String::from_iter(rows)),
        "--start 2026-01-01 --interval 1m",
    );
    let model = user.json("train s --target y --horizon 1h --memory 40MiB");
    assert_eq!(model["memory"], json!({"held": false, "passes": 1}));
    user.fails("train s --target y --horizon 1s --memory 40MiB", 1, "longer --every");
}
