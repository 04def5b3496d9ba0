//! The engine marks frame keys as undefined, and so valgrind takes every reading for undefined too.
//! It then reports each branch, address and system call that depends on one.

use std::fs;

use priviot_frame::Cell;
use serde_json::Value;

use crate::{
    given, server,
    support::{Server, User, files_under},
};

const START: i64 = 1_767_225_600;
const FROM: &str = "--from 2026-01-01T01:00:00Z";
/// Too little to hold the rows, so that each scan opens the frames again.
const STREAMING: &str = "--memory 32MiB";

struct Watched {
    server: Server,
    user: User,
}

impl Watched {
    fn new() -> Self {
        let worker = given("PRIVIOT_DYNAMIC_WORKER");
        let valgrind = "valgrind --quiet --leak-check=no --num-callers=8 --log-file=%p.valgrind";
        let server =
            server("--simulator", &format!("{valgrind} {worker} insecure-simulator --no-sandbox"));
        Self { user: User::on(&server.invite), server }
    }

    /// The job's result, and what valgrind said of its worker.
    fn watch(&self, job: &str) -> (Value, String) {
        let result = self.user.json(&format!("{job} --engine insecure-simulator"));
        (result, self.report(job))
    }

    fn report(&self, job: &str) -> String {
        let mut logs = files_under(self.server.operator.folder.path());
        logs.retain(|path| path.extension().is_some_and(|extension| extension == "valgrind"));
        let [log] = &logs[..] else { panic!("{job} left the logs {logs:?}") };
        let report = fs::read_to_string(log).unwrap();
        fs::remove_file(log).unwrap();
        report
    }

    #[track_caller]
    fn assert_oblivious(&self, jobs: &[&str]) {
        let reports = jobs.iter().map(|job| (job, self.watch(&format!("{job} --oblivious")).1));
        let leaks = reports.filter(|(_, report)| report.contains("uninitialised"));
        let leaks: String = leaks.map(|(job, report)| format!("\n{job}\n{report}")).collect();
        assert!(leaks.is_empty(), "the worker depends on a key or a reading:{leaks}");
    }
}

/// Two imports whose categories differ, with missing values, under two ciphers.
fn imported() -> Watched {
    let watched = Watched::new();
    let mut random = fastrand::Rng::with_seed(1);
    let imports = [
        (["east", "north", "south"], "--device one"),
        (["north", "west", "hill"], "--device two --cipher aes-128-gcm --rows-per-frame 7"),
    ];
    for (sites, flags) in imports {
        let mut table = "time,a,b,fan,site,y,high\n".to_owned();
        for minute in 0..300 {
            let time = jiff::Timestamp::from_second(START + 60 * minute).unwrap();
            let a = random.f64() * 10.0;
            let b = random.i32(-50..50);
            let site = random.usize(..3);
            let y = 2.0 * a - 0.1 * f64::from(b) + site as f64 + random.f64();
            let high = u8::from(random.f64() < 1.0 / (1.0 + (5.0 - a).exp()));
            let fan = random.bool().to_string();
            let site = sites[site].into();
            let cells =
                [format!("{a:.2}"), b.to_string(), fan, site, y.to_string(), high.to_string()];
            let cells = cells.map(|cell| if random.u8(..25) == 0 { String::new() } else { cell });
            table += &format!("{time},{}\n", cells.join(","));
        }
        watched.user.import("s", &table, flags);
    }
    watched
}

#[test]
fn the_control_is_caught() {
    let (result, report) = imported().watch("stats s --fields a");
    assert!(result["groups"][0]["fields"]["a"]["count"].as_u64().unwrap() > 500);
    let caught = report.contains("uninitialised") && report.contains("priviot_learn");
    assert!(caught, "valgrind missed the quantiles, so its silence proves nothing:\n{report}");
}

#[test]
fn linear_models() {
    imported().assert_oblivious(&[
        "train s --target y",
        &format!("train s --target y --l2 0.5 --holdout 0.2 --holdout-by sample {FROM} {STREAMING}"),
        "train s --target y --where 'site != east and (a > 2 or b <= 0)' --holdout 0.5 --holdout-by device",
    ]);
}

#[test]
fn logistic_models() {
    imported().assert_oblivious(&[
        &format!("train s --target high --exclude y --where 'b < 40' {STREAMING}"),
        &format!("train s --target fan --l2 0.5 --holdout 0.2 --holdout-by sample {FROM}"),
    ]);
}

#[test]
fn autocorrelated_rows_in_two_units() {
    let watched = Watched::new();
    let mut random = fastrand::Rng::with_seed(4);
    for unit in ["C", "F"] {
        let mut drift = 0.0;
        let row = |_| {
            drift = 0.6 * drift + random.f64();
            format!("{:.2},{drift}\n", 50.0 * random.f64())
        };
        let table = format!("t,y\n{}", String::from_iter((0..700).map(row)));
        watched.user.import("s", &table, &format!("--unit t={unit} --device {unit}"));
    }
    assert!(watched.user.json("train s --target y")["newey_west"].is_object());
    watched.assert_oblivious(&["train s --target y --where 't > -10'"]);
}

#[test]
fn statistics() {
    imported().assert_oblivious(&[
        &format!("stats s {STREAMING}"),
        &format!("stats s --by device --where 'site = north or fan = true' {FROM}"),
    ]);
}

#[test]
fn live_frames_with_optional_time_and_a_forgery() {
    let watched = Watched::new();
    let user = &watched.user;
    user.ok("stream add beds --field time:time,optional --field t:i16,scale=0.01,optional \
        --field y:f32 --field seen:time-ns");
    let mut random = fastrand::Rng::with_seed(2);
    for (name, flags) in [("one", "--tag-bytes 8"), ("two", "--cipher aes-128-ccm")] {
        let mut device = user.device("beds", name, &format!("--epoch-length 40 {flags}"));
        let reading = |minute: i64| {
            let time = Cell::Time(i128::from(START + 60 * minute) * 1_000_000_000);
            let t = random.f64() * 30.0;
            let mut sometimes = |cell| if random.u8(..5) == 0 { Cell::Missing } else { cell };
            let own = sometimes(time);
            let warmth = sometimes(Cell::Number(t));
            device.seal(&[own, warmth, Cell::Number(t + random.f64()), time])
        };
        let mut frames: Vec<_> = (0..150).map(reading).collect();
        frames[70][12] ^= 1;
        user.ingest(&frames);
    }
    watched.assert_oblivious(&[
        &format!("stats beds --by device {FROM}"),
        &format!("train beds --target y --features t {STREAMING}"),
    ]);
}

/// Rows times the square of the terms exceeds ten million, so the fit sums cross-products.
#[test]
fn large_fits() {
    const FEATURES: usize = 60;
    let watched = Watched::new();
    let mut random = fastrand::Rng::with_seed(3);
    let mut table: String = (0..FEATURES).map(|index| format!("x{index},")).collect();
    table += "y,high\n";
    for _ in 0..4_000 {
        let values: Vec<_> = (0..FEATURES).map(|_| random.i32(-99..100)).collect();
        let y = values.iter().sum::<i32>() + random.i32(-900..900);
        table.extend(values.iter().map(|value| format!("{value},")));
        table += &format!("{y},{}\n", u8::from(y > 0));
    }
    watched.user.import("wide", &table, "");
    watched.assert_oblivious(&[
        "train wide --target y --exclude high",
        "train wide --target high --exclude y",
    ]);
}

/// The engine marks inputs and programming bits as it marks frame keys.
#[test]
fn circuits_and_rules() {
    let watched = imported();
    let grower = &watched.user;
    let vendor = &User::on(&watched.server.invite);
    let rule = "input a: 0 to 9 step 0.01\ninput fan: bool\noutput x: 0 to 50 = if fan then a * a / 2 else 3";
    vendor.ok(&format!("job card -o {}", grower.path("vendor.json").display()));
    [grower, vendor].iter().for_each(|party| party.write("x.rule", rule));
    for (work, growers, vendors) in [
        (
            "circuit x.rule --input grower --input vendor",
            "--input 123 --circuit x.rule",
            "--input 1 --circuit x.rule",
        ),
        (
            "circuit --gates 3000 --outputs 6 --input grower:11 --secret-of vendor",
            "--input 523",
            "--function x.rule --store-as x",
        ),
        ("rule x.rule --gates 3000 --secret-of vendor", "--stream s --where 'b > 0'", "--stored x"),
    ] {
        let job = grower.ok(&format!("job new {work} --party grower --party vendor=vendor.json --recipient grower --engine insecure-simulator"));
        vendor.ok(&format!("job join {} {vendors} --yes --engine insecure-simulator", job.trim()));
        let (result, report) =
            watched.watch(&format!("job join {} {growers} --yes --wait", job.trim()));
        assert!(
            result["outputs"] == serde_json::json!(["04"]) || result["readings"][100].is_object(),
            "{result}"
        );
        assert!(
            !report.contains("uninitialised"),
            "the worker depends on a secret in {work}:\n{report}"
        );
    }
}
