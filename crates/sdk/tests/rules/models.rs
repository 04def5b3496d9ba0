//! What is done with a model: derived columns, history, retraining, anomalies and alerts.
//! scripts/peers holds the models themselves to LightGBM and scikit-learn.

use priviot_error::Code;
use priviot_model::Model;
use priviot_sdk::{
    Rows,
    alerts::{AddAlert, ListAlerts, RemoveAlert},
    predictions::{FindAnomalies, Newest, PredictHistory, PredictStream, Span},
    training::Train,
};
use serde_json::{Value, json};

use crate::site::{Site, assert_close, assert_refused, warning};

/// 2026-01-30, midnight in UTC.
const START: i64 = 1_769_731_200;

impl Site {
    fn trained(&self, mut request: Value) -> (Value, Model) {
        request["stream"] = "s".into();
        let document = self.ask::<Train>(request);
        let model = Model::from_json(document.to_string().as_bytes()).unwrap();
        (document, model)
    }

    fn history(&self, model: &Model, from: Option<&str>) -> Vec<Value> {
        let span = Span {
            rows: Rows { from: from.map(String::from), ..Rows::default() },
            ..Span::default()
        };
        let found = self.perform(PredictHistory { model, stream: "s".into(), span }).unwrap();
        found["predictions"].as_array().unwrap().clone()
    }

    fn newest(&self, model: &Model) -> Value {
        let request = PredictStream { model, stream: "s".into(), newest: Newest::default() };
        self.perform(request).unwrap()["predictions"].take()
    }
}

/// By the hour. `heat` is the product of `torque` and `speed`, and `edit` may change or drop it.
fn machines(hours: i64, edit: impl Fn(&str, i64, f64) -> Option<f64>) -> Site {
    let mut random = fastrand::Rng::with_seed(1);
    let mut table = "time,device,torque,speed,mode,heat\n".to_owned();
    for (device, hour) in
        ["a", "b"].into_iter().flat_map(|own| (0..hours).map(move |hour| (own, hour)))
    {
        let [torque, speed, noise] = [(); 3].map(|()| 1.0 + random.f64());
        let mode = if random.bool() { "idle" } else { "run" };
        if let Some(heat) = edit(device, hour, torque * speed + 0.01 * noise) {
            table += &format!(
                "{},{device},{torque:.6},{speed:.6},{mode},{heat:.6}\n",
                START + 3_600 * hour
            );
        }
    }
    let site = Site::new();
    site.import(&table, json!({"reading": {"device_column": "device"}}));
    site
}

#[test]
fn a_derived_column_is_the_same_in_the_engine_and_at_home() {
    let site = machines(200, |_, _, heat| Some(heat));
    let derive = [
        "power=torque * speed",
        "shift=CASE WHEN extract(hour FROM time) < 12 THEN upper(mode) WHEN speed > 9 THEN 'never' ELSE 'late' END",
    ];
    for kind in ["linear", "trees"] {
        let rows = json!({"filters": ["power > 1.1"], "timezone": "Asia/Kolkata"});
        let request = json!({"target": "heat", "features": ["power,shift"], "derive": derive, "rows": rows, "fit": {"model": kind}});
        let (document, model) = site.trained(request);
        assert!(document["metrics"]["r2"].as_f64() > Some(0.99));
        assert_eq!([&document["stream"], &document["filters"][0]], ["s", "power > 1.1"]);
        let inputs = Vec::from_iter(model.inputs.iter().map(|input| &input.name));
        assert_eq!(inputs, ["torque", "speed", "mode", "time"]);
        let history = site.history(&model, None);
        assert_eq!(history.len(), document["rows"]["used"]);
        assert_close(
            &site.newest(&model)[1]["prediction"],
            history.last().unwrap()["prediction"].as_f64().unwrap(),
        );
    }
    for (derive, code, expected) in [
        ("speed=1", Code::AlreadyExists, "already"),
        ("x=torq", Code::NotFound, "torque"),
        ("x=avg(speed)", Code::Usage, "aggregate"),
        ("x=1 FROM s", Code::Usage, "column 3"),
        ("x=length(device)", Code::Usage, "label"),
    ] {
        assert_refused(
            site.try_ask::<Train>(json!({"stream": "s", "target": "heat", "derive": [derive]})),
            code,
            expected,
        );
    }
}

#[test]
fn the_fields_of_a_derived_target_are_no_features() {
    let site = machines(200, |_, _, heat| Some(heat));
    let derive = ["state=CASE WHEN heat > 3 THEN 'hot' WHEN heat > 2 THEN 'warm' ELSE 'cold' END"];
    let (document, model) = site.trained(json!({"target": "state", "derive": derive}));
    assert_eq!(document["classes"], json!(["cold", "hot", "warm"]));
    assert!(model.left_out.contains(&"heat".into()));
    let right =
        site.history(&model, None).iter().filter(|row| row["actual"] == row["prediction"]).count();
    assert_close(&document["metrics"]["accuracy"], right as f64 / 400.0);
}

#[test]
fn the_old_model_stays_unless_the_new_one_is_better() {
    let site = machines(200, |_, _, heat| Some(heat));
    let path = site.write("other", "").with_file_name("model.json");
    for (features, is_replaced) in
        [("torque", true), ("torque", false), ("torque,speed", true), ("speed", false)]
    {
        let before = std::fs::read(&path).ok();
        let (document, _) = site
            .trained(json!({"target": "heat", "features": [features], "replace_if_better": path}));
        assert_eq!(document["contest"]["replaced"], is_replaced, "{}", document["contest"]);
        assert_eq!(std::fs::read(&path).ok() != before, is_replaced);
        if before.is_some() {
            assert_close(
                &document["contest"]["new"],
                document["holdout"]["rmse"].as_f64().unwrap(),
            );
        }
    }
    let other = json!({"stream": "s", "target": "speed", "replace_if_better": path});
    assert_refused(site.try_ask::<Train>(other), Code::Usage, "something else");
}

#[test]
fn each_fault_is_one_episode_with_its_reason() {
    let site = machines(1_000, |device, hour, heat| match (device, hour) {
        ("a", 100..130) => Some(2.0),
        ("a", 500) => Some(heat + 1.0),
        ("a", 700..740) => Some(heat + 0.004 * (hour - 700) as f64 * (740 - hour) as f64 / 30.0),
        ("b", 300..350 | 900..) => None,
        _ => Some(heat),
    });
    let rows = json!({"devices": ["b"]});
    let request = json!({"target": "heat", "features": ["power"], "derive": ["power=torque*speed"], "rows": rows});
    let (_, model) = site.trained(request);
    let span = Span {
        rows: Rows { devices: vec!["a".into(), "b".into()], ..Rows::default() },
        ..Span::default()
    };
    let found = site.perform(FindAnomalies { model: &model, stream: "s".into(), span }).unwrap();
    let brief = |own: &Value| {
        format!("{} {} {}", own["device"], own["kind"], own["first_row"].as_u64().unwrap() / 10)
    };
    let mut episodes = Vec::from_iter(found["episodes"].as_array().unwrap().iter().map(brief));
    episodes[2..].sort();
    assert_eq!(
        episodes.join(", ").replace('"', ""),
        "a stuck 10, a jump 50, a residual 70, b silent 30, b silent 85",
        "{found:#}"
    );
}

fn office() -> Site {
    let mut random = fastrand::Rng::with_seed(1);
    let mut drift = 0.0;
    let mut table = "time,temperature,occupied\n".to_owned();
    for hour in 0..24 * 60 {
        drift += 0.2 * (random.f64() - 0.5);
        let is_occupied = (9..17).contains(&(hour % 24));
        let temperature = 20.0 + drift + 3.0 * f64::from(is_occupied) + 0.3 * random.f64();
        table += &format!("{},{temperature:.4},{is_occupied}\n", START + 3_600 * hour);
    }
    let site = Site::new();
    site.import(&table, json!({}));
    site
}

#[test]
fn no_baseline_beats_the_default_forecast_at_any_horizon() {
    let site = office();
    for kind in ["linear", "trees", "mlp"] {
        let request = json!({"target": "temperature", "grid": {"horizon": "6h,1h,24h"}, "fit": {"model": kind, "units": 32}});
        let (_, model) = site.trained(request);
        for own in model.horizons() {
            let holdout = own.holdout.as_ref().unwrap();
            for baseline in [&holdout.no_change, &holdout.yesterday] {
                assert!(
                    holdout.metrics.rmse.unwrap()
                        <= baseline.as_ref().unwrap().rmse.unwrap() * (1.0 + 1e-9)
                );
            }
        }
        assert!(
            model.holdout.as_ref().unwrap().metrics.rmse < Some(0.25),
            "{kind}: {:?}",
            model.holdout
        );
        let newest = site.newest(&model);
        let times = Vec::from_iter(newest.as_array().unwrap().iter().map(|own| &own["time"]));
        assert_eq!(times, ["2026-03-31T00:00:00Z", "2026-03-31T05:00:00Z", "2026-03-31T23:00:00Z"]);
        assert!(newest[0]["lower"].as_f64() < newest[0]["prediction"].as_f64());
    }
}

#[test]
fn a_forecasts_history_has_the_errors_of_its_holdout() {
    let site = office();
    let grid = json!({"horizon": "2h", "every": "1h", "lag": ["22h"], "rolling": ["temperature=mean:6h,diff:3h"]});
    let (document, model) =
        site.trained(json!({"target": "temperature", "grid": grid, "folds": 3}));
    assert!(document["coefficients"]["temperature[mean 6h]"].is_number() && model.folds.len() == 3);
    let first = model.learned_until.unwrap().as_second() + 1 + 7_200;
    let history =
        site.history(&model, Some(&jiff::Timestamp::from_second(first).unwrap().to_string()));
    let square = |row: &Value| {
        (row["actual"].as_f64().unwrap() - row["prediction"].as_f64().unwrap()).powi(2)
    };
    assert_close(
        &document["holdout"]["rmse"],
        (history.iter().map(square).sum::<f64>() / history.len() as f64).sqrt(),
    );
}

#[test]
fn a_truth_is_forecast_as_one() {
    let site = office();
    let (document, model) = site.trained(json!({"target": "occupied", "grid": {"horizon": "2h"}}));
    assert_eq!(document["classes"], json!([false, true]));
    assert!(warning(&document, "below_baseline").is_none());
    assert_eq!(site.newest(&model)[0]["prediction"], false);
}

#[test]
fn an_alert_is_checked_when_it_is_added() {
    let site = office();
    let add = |mut request: Value| {
        request["name"] = "hot".into();
        request["stream"] = "s".into();
        site.try_ask::<AddAlert>(request)
    };
    for (request, code, expected) in [
        (json!({}), Code::Usage, "nothing to watch"),
        (json!({"when": "temperatur > 3"}), Code::NotFound, "temperature"),
        (json!({"when": "temperature + 3"}), Code::Usage, "neither true nor false"),
        (json!({"when": "occupied", "hysteresis": 2}), Code::Usage, "--until"),
        (json!({"when": "occupied", "silent": "1h"}), Code::Usage, "cannot be used with"),
        (json!({"silent": "1h", "webhook": "file:///etc"}), Code::Usage, "not an address"),
    ] {
        assert_refused(add(request), code, expected);
    }
    add(json!({"when": "temperature > 30", "hysteresis": 2, "duration": "10m"})).unwrap();
    assert_refused(add(json!({"silent": "1h"})), Code::AlreadyExists, "already");
    assert_eq!(
        site.perform(ListAlerts {}).unwrap()[0]["rule"],
        "temperature > 30, for 10 min, until it is back by 2"
    );
    site.perform(RemoveAlert { name: "hot".into() }).unwrap();
    assert_eq!(site.perform(ListAlerts {}).unwrap(), json!([]));
}
