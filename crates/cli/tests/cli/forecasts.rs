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
    let local = at(START + 53 * HOUR + 900).strftime("%FT%T");
    let in_zone =
        user.json(&format!("predict model.json --stream beds --at {local} --timezone +03:00"));
    assert_eq!(in_zone["predictions"], earlier["predictions"]);
    // The file has the last engine's model.
    assert_eq!(warnings(&earlier), ["simulated"]);
    assert!(
        user.ok("predict model.json --stream beds")
            .starts_with("time,as_of,prediction,lower,upper\n")
    );
    assert!(user.ok(FORECAST).contains("1h ahead"));

    let last = user.json(&format!("{FORECAST} --aggregate weather/wind=last"));
    assert_close(&last["intercept"], -1.0, 1e-9);
    let sum = user.json(&format!("{FORECAST} --aggregate sum"));
    assert_close(&sum["coefficients"]["weather/roof.wind[-1h]"], 1.0, 1e-9);
    let joined = user.json("train beds --target t --join weather --horizon 2h --every 1h");
    assert_eq!(
        names(&joined["coefficients"]),
        ["t", "weather/wind", "t[-1h]", "t[-2h]", "t[-22h]", "t[-1d]"]
    );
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
