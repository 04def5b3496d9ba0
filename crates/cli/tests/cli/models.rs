//! Training, predictions, reports and receipts, as the command gives them.

use serde_json::{Value, json};

use crate::support::{ENGINES, User, assert_close, plane, warning, warnings};

fn csv<R: IntoIterator<Item = T>, T: ToString>(
    header: &str,
    rows: impl IntoIterator<Item = R>,
) -> String {
    let line =
        |row: R| row.into_iter().map(|cell| cell.to_string()).collect::<Vec<_>>().join(",") + "\n";
    format!("{header}\n{}", rows.into_iter().map(line).collect::<String>())
}

fn fit(content: &str, flags: &str) -> Value {
    let user = User::new();
    user.import("s", content, "");
    user.json(&format!("train s --target y {flags}"))
}

#[test]
fn the_demo_recovers_the_law_of_its_greenhouse() {
    let user = User::without_home();
    let model = user.json("demo");
    assert_eq!(model["trust"], "simulated");
    for (name, law) in
        [("temperature", 3.0), ("humidity", -1.0), ("light", 0.2), ("vent_open", 12.0)]
    {
        let [from, to] =
            [0, 1].map(|end| model["confidence_intervals"][name][end].as_f64().unwrap());
        assert!(from < law && law < to && to - from < 0.2 * f64::abs(law), "{name}");
    }
    let screen = user.ok("demo");
    assert!(
        screen.lines().count() <= 30
            && screen.contains("TEST root")
            && screen.contains("SIMULATED"),
        "{screen}"
    );
    assert!(!user.path("home").exists());
}

#[test]
fn inference_matches_a_fit_by_hand() {
    let model = fit("x,y\n1,2\n2,4\n3,5\n4,4\n5,5\n6,\n", "");
    assert_eq!(
        (&model["model"], &model["rows"]),
        (&json!("linear"), &json!({"used": 5, "missing": 1}))
    );
    let error = 0.08_f64.sqrt();
    assert_close(&model["intercept"], 2.2, 1e-14);
    assert_close(&model["standard_errors"]["x"], error, 1e-14);
    // Student's t with three degrees of freedom has a closed form.
    let angle = (0.6 / error / 3_f64.sqrt()).atan();
    assert_close(
        &model["p_values"]["x"],
        1.0 - (2.0 * angle + (2.0 * angle).sin()) / std::f64::consts::PI,
        1e-10,
    );
    assert_close(&model["confidence_intervals"]["x"][1], 0.6 + 3.182_446_305_284 * error, 1e-9);
    assert_close(&model["metrics"]["r2"], 0.6, 1e-14);
    assert_close(&model["baseline"]["rmse"], 1.2_f64.sqrt(), 1e-14);
}

#[test]
fn a_logistic_fit_of_one_category_gives_the_odds_ratio() {
    let counts =
        [("a", "no", 30), ("a", "yes", 10), ("b", "no", 5), ("b", "yes", 15), ("c", "", 3)];
    let model = fit(
        &csv(
            "g,y",
            counts.into_iter().flat_map(|(g, y, count)| std::iter::repeat_n([g, y], count)),
        ),
        "--independent",
    );
    assert_eq!(model["coefficients"].as_object().unwrap().len(), 1, "c has no used row");
    assert_close(&model["coefficients"]["g=b"], 9_f64.ln(), 1e-10);
    assert_close(&model["standard_errors"]["g=b"], 0.4_f64.sqrt(), 1e-7);
    for (metric, expected) in
        [("accuracy", 0.75), ("precision", 0.75), ("recall", 0.6), ("auc", (0.6 + 6.0 / 7.0) / 2.0)]
    {
        assert_close(&model["metrics"][metric], expected, 1e-12);
    }
    assert_close(&model["baseline"]["accuracy"], 35.0 / 60.0, 1e-12);
}

#[test]
fn fewer_rows_than_columns_is_said_and_gives_no_nan() {
    let model = fit("a,b,c,d,y\n1,5,2,8,1\n2,3,9,1,2\n4,4,4,7,7\n", "");
    assert_eq!((&model["dropped"], &model["standard_errors"]), (&json!(["c", "d"]), &json!({})));
    assert!(warning(&model, "few_rows").contains("3 rows"));
}

#[test]
fn unusable_requests_are_explained() {
    let user = User::new();
    user.import("s", "x,g,same,hole,y\n1,a,7,,1e200\n2,b,7,,3\n3,c,7,,4\n4,a,7,,1\n", "");
    let cases = [
        ("--target X --features why", 1, "no field named \"why\""),
        ("--target sam", 1, "did you mean \"same\""),
        ("--target same --features x", 1, "one value"),
        ("--target g --features x --solver sgd", 2, "two classes"),
        ("--target x --features hole", 2, "free text or empty"),
        ("--target x --features x", 2, "both the target and a feature"),
        ("--target x", 1, "too large"),
        ("--target x --where 'x > 9'", 1, "no row matches"),
        ("--target x --l2 -1", 2, "--l2"),
        ("--target x --holdout 1", 2, "between 0 and 1"),
        ("--target x --from 2026-01-01", 2, "no time"),
        ("--target x --features g -o nowhere/model.json", 1, "nowhere"),
    ];
    cases
        .into_iter()
        .for_each(|(flags, status, text)| user.fails(&format!("train s {flags}"), status, text));
}

#[test]
fn a_holdout_is_the_latest_rows_a_sample_whole_devices_or_a_stream() {
    let user = User::new();
    let row = |hour: i32| {
        [
            format!("{}", 1_767_225_600 + 3600 * hour),
            format!("d{}", hour % 5),
            (hour % 7).to_string(),
            (hour % 7 * if hour < 80 { 2 } else { -2 }).to_string(),
        ]
    };
    user.import("timed", &csv("time,unit,x,y", (0..100).rev().map(row)), "--device-column unit");
    let latest = user.json("train timed --target y --holdout 0.2");
    assert_close(&latest["coefficients"]["x"], 2.0, 1e-12);
    assert_eq!(
        (&latest["holdout"]["rows"], &latest["left_out"]),
        (&json!(20), &json!(["time", "unit"]))
    );
    assert!(
        latest["holdout"]["r2"].as_f64().unwrap() < 0.0
            && warnings(&latest).contains(&"below_baseline")
    );
    let devices = user.json("train timed --target y --holdout 0.4 --holdout-by device");
    assert_eq!(
        (
            &devices["holdout"]["rows"],
            devices["holdout"]["chosen"].as_str().unwrap().matches(", d").count()
        ),
        (&json!(40), 1)
    );

    user.import("plane", &plane(500, 1), "");
    let sample = |seed| {
        user.json(&format!("train plane --target y --holdout 0.2 --seed {seed}"))["holdout"].take()
    };
    assert!(
        sample(1) == sample(1)
            && sample(1)["rmse"] != sample(2)["rmse"]
            && sample(1)["rows"] == 100
    );
    user.import("highs", "b,high,a\n0.5,1,9\n0.5,1,8\n0.5,1,1\n", "");
    let tested = user.json("train plane --target high --features a --test highs");
    assert_close(&tested["holdout"]["recall"], 2.0 / 3.0, 1e-12);
    assert_eq!(
        (warnings(&tested), &tested["rows"]["used"]),
        (vec!["one_class_holdout", "below_baseline"], &json!(500))
    );
    user.import("strange", "high,a\n2,9\n0,1\n", "");
    user.fails("train plane --target high --features a --test strange", 1, "no training row has");
}

#[test]
fn results_depend_on_neither_threads_nor_memory_nor_engine() {
    let mut user = User::new();
    user.import("plane", &plane(12_000, 1), "--rows-per-frame 7");
    for flags in [
        "--target y",
        "--target high --holdout 0.1",
        "--target y --solver sgd",
        "--target high --model mlp --units 8 --epochs 3",
    ] {
        let mut results = Vec::new();
        for (threads, rest) in
            [("1", ""), ("3", "--memory 1MiB"), ("2", "--engine insecure-simulator")]
        {
            user.environment = vec![("RAYON_NUM_THREADS", threads.into())];
            let model = user.json(&format!("train plane {flags} {rest}"));
            results.push(
                ["coefficients", "metrics", "holdout", "network"].map(|key| model[key].clone()),
            );
        }
        assert!(results[0] == results[1] && results[0] == results[2], "{flags}");
    }
}

#[test]
fn large_fits_agree_with_those_that_take_no_short_cut() {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |index: u32| {
        // The first rows are far from typical, and `twin` all but repeats the first column.
        let mut row: Vec<f64> = (0..12)
            .map(|_| (f64::from(random.u8(..) / 4) + f64::from(index / 2000)).round())
            .collect();
        let score = row[0] - row[1] + f64::from(random.i8(..));
        row.extend([
            row[0] + f64::from(index % 3) / 4096.0,
            score + 1000.0,
            f64::from(score > 0.0),
        ]);
        row
    };
    let table = csv("a,b,c,d,e,f,g,h,i,j,k,l,twin,y,high", (0..30_000).map(row));
    let sites = ["site"].into_iter().chain(["north", "south", "west", "east"].into_iter().cycle());
    let with_site = |(line, site)| format!("{line},{site}\n");
    let table = String::from_iter(table.lines().zip(sites).map(with_site));
    let user = User::new();
    // So few rows go by QR. Five copies of them go by cross products, and have the same fit.
    user.import("few", &table, "");
    (0..5).for_each(|copy| user.import("many", &table, &format!("--again --device d{copy}")));
    let agree = |quick: &Value, plain: &Value, relative| {
        for (key, value) in plain.as_object().unwrap() {
            assert_close(&quick[key], value.as_f64().unwrap(), relative)
        }
    };
    for (flags, [few_l2, many_l2], passes) in [
        ("--target y --exclude twin,high", ["", ""], 1),
        ("--target y --exclude twin,high", ["--l2 1000", "--l2 5000"], 1),
        ("--target y --exclude high", ["", ""], 2),
    ] {
        let quick = user.json(&format!("train many {flags} {many_l2} --independent"));
        let plain = user.json(&format!("train few {flags} {few_l2} --independent"));
        assert_eq!(quick["memory"], json!({"held": passes > 1, "passes": passes}), "{flags}");
        agree(&quick["coefficients"], &plain["coefficients"], 1e-8);
        agree(&quick["metrics"], &plain["metrics"], 1e-9);
        assert_close(&quick["intercept"], plain["intercept"].as_f64().unwrap(), 1e-11);
        let freedom =
            |rows: f64| rows - 1.0 - plain["coefficients"].as_object().unwrap().len() as f64;
        let shrinkage = (freedom(30_000.0) / freedom(150_000.0)).sqrt();
        for (term, error) in plain["standard_errors"].as_object().unwrap() {
            assert_close(
                &quick["standard_errors"][term],
                error.as_f64().unwrap() * shrinkage,
                1e-8,
            );
        }
    }
    for flags in ["--target y --exclude twin,high", "--target high --exclude twin,y"] {
        let held_out = "--holdout 0.2 --holdout-by device --report page.html --independent";
        let quick = user.json(&format!("train many {flags} {held_out}"));
        let plain = user.json(&format!("train few {flags} --independent"));
        assert_eq!(quick["memory"]["passes"], 1, "{flags}");
        agree(&quick["coefficients"], &plain["coefficients"], 1e-7);
        agree(&quick["holdout"], &plain["metrics"], 1e-8);
    }
    assert_eq!(
        warnings(&user.json("train many --target high --exclude y --independent")),
        ["collinear"]
    );
}

#[test]
fn predict_applies_a_saved_model_to_a_rearranged_file() {
    let user = User::new();
    user.import("s", "x,site,y\n1,north,3\n2,north,5\n3,south,17\n5,south,21\n4,north,9\n", "");
    user.ok("train s --target y -o model.json");
    user.write("new.csv", "SITE ;note;X\nsouth;=1+1;0,5\nwest;b;1\nnorth;c;\n");
    let result = user.json("predict model.json new.csv");
    assert_close(&result["predictions"][0]["prediction"], 12.0, 1e-12);
    assert_eq!(
        (&result["predictions"][1]["prediction"], &result["predictions"][2]["prediction"]),
        (&Value::Null, &Value::Null)
    );
    assert!(
        warning(&result, "unseen_level").contains("site=west")
            && warning(&result, "missing").starts_with("1 rows")
    );
    assert!(
        user.ok("predict model.json new.csv")
            .starts_with("site,note,x,prediction\nsouth,\"'=1+1\",0.5,1")
    );
    user.write("ids.csv", "id,x,site\n9007199254740993,1,north\n");
    user.ok("predict model.json ids.csv -o out.parquet");
    user.ok("import out.parquet --stream out");
    assert!(user.ok("export out").contains("\n9007199254740993,1,north,"));
    let mut wide: Value = serde_json::from_str(&user.read("model.json")).unwrap();
    wide["terms"] = vec![wide["terms"][0].clone(); 2_001].into();
    user.write("wide.json", wide.to_string());
    user.fails("predict wide.json new.csv", 1, "not a priviot model");
    user.write("short.csv", "x,sight\n1,north\n");
    user.fails("predict model.json short.csv", 1, "needs a column \"site\"");

    user.import("plane", &plane(300, 1), "");
    for model in ["logistic", "mlp --epochs 20"] {
        let trained = user.json(&format!(
            "train plane --target high --features a,b --model {model} -o model.json"
        ));
        let predicted = user.json("predict model.json data.csv");
        let truths = user.read("data.csv");
        let pairs = truths.lines().skip(1).zip(predicted["predictions"].as_array().unwrap());
        let loss: f64 = pairs
            .map(|(line, row)| {
                -(f64::from(line.ends_with('0')) - row["probability"].as_f64().unwrap()).abs().ln()
            })
            .sum();
        assert_close(&trained["metrics"]["log_loss"], loss / 300.0, 1e-10);
    }
}

#[test]
fn a_report_stands_alone_and_keeps_names_as_text() {
    let user = User::new();
    user.import("s", &plane(300, 1).replacen("a,b", "<script>a</script>,b&\u{1b}[2J", 1), "");
    for (target, chart) in [("y", "Residuals"), ("high", "ROC curve")] {
        let shown = user.ok(&format!(
            "train s --target {target} --holdout 0.3 --report page.html --engine insecure-simulator"
        ));
        let page = user.read("page.html");
        assert!(
            !page.contains("<script")
                && page.matches("&lt;script&gt;a").count() >= 2
                && !shown.contains('\u{1b}')
        );
        assert!(
            page.contains(chart)
                && page.matches("<svg").count() == 2
                && page.contains("No enclave")
                && page.contains("210 used")
        );
        assert!(!page.contains("src=") && !page.contains("href="));
    }
}

#[test]
fn a_receipt_verifies_offline_and_not_once_it_is_altered() {
    let user = User::new();
    let auditor = User::without_home();
    user.import("plane", &plane(40, 1), "");
    let mut receipts = Vec::new();
    for (engine, trust) in ENGINES.into_iter().zip(["local", "simulated"]) {
        let model =
            user.json(&format!("train plane --target y --engine {engine} --receipt receipt.json"));
        assert_eq!(user.json(&format!("receipt verify {}", model["job"]))["trust"], trust);
        user.write("receipt.txt", "a neighbour of the same name is not read in its place");
        user.fails(&format!("receipt verify {}", user.path("receipt.txt").display()), 1, "not a");
        auditor.write("receipt.json", format!("\u{feff}{}", user.read("receipt.json")));
        let verified = auditor.json("receipt verify receipt.json");
        assert_eq!(
            (&verified["trust"], &verified["self_asserted"]),
            (&json!(trust), &json!(trust == "local"))
        );
        assert_eq!(
            verified["result"]["fit"]["parameters"]["linear"]["intercept"],
            model["intercept"]
        );
        receipts.push(serde_json::from_str::<Value>(&user.read("receipt.json")).unwrap());
    }
    assert_eq!(user.json("receipt list").as_array().unwrap().len(), 2);
    let [local, simulated] = &receipts[..] else { unreachable!() };
    let changed = |receipt: &Value, pointer: &str, value: &Value| {
        let mut receipt = receipt.clone();
        *receipt.pointer_mut(pointer).unwrap() = value.clone();
        auditor.write("receipt.json", receipt.to_string());
    };
    let result = json!(
        simulated["disclosure"]["result"].as_str().unwrap().replace("\"rows\":40", "\"rows\":41")
    );
    let edits = [
        ("/statement/frames/used", json!(41)),
        ("/job/memory_bytes", json!(5)),
        ("/disclosure/result", result),
        ("/disclosure/task", json!("{}")),
    ];
    let swaps = ["/nonce", "/signature", "/statement", "/job", "/attestation", "/disclosure"]
        .map(|pointer| (pointer, local.pointer(pointer).unwrap().clone()));
    for (pointer, value) in edits.iter().chain(&swaps) {
        changed(simulated, pointer, value);
        auditor.fails("receipt verify receipt.json", 3, "");
    }
    changed(local, "/attestation", &simulated["attestation"]);
    auditor.fails("receipt verify receipt.json", 3, "");
    changed(simulated, "/disclosure", &Value::Null);
    assert!(auditor.ok("receipt verify receipt.json").contains("not disclosed"));
}

#[test]
fn autocorrelated_rows_get_errors_that_hold_or_none() {
    let series = |memory: f64| {
        let mut random = fastrand::Rng::with_seed(3);
        let mut row = [0.0; 2];
        let next = |_| {
            row = row.map(|value| memory * value + random.f64() - 0.5);
            row
        };
        csv("x,y", (0..3_000).map(next))
    };
    let walks = fit(&series(1.0), "");
    assert!(walks["p_values"] == json!({}) && walks["intercept_inference"].is_null());
    assert!(warning(&walks, "autocorrelated").contains("no standard errors"));

    let [local, simulated] = ENGINES.map(|name| fit(&series(0.8), &format!("--engine {name}")));
    assert_eq!(local["standard_errors"], simulated["standard_errors"]);
    assert_eq!(local["newey_west"], json!({"lags": 63, "degrees_of_freedom": 45}));
    // For two such series, the variance is (1 + 0.8²) / (1 - 0.8²) times that of independent rows.
    assert_close(&local["standard_errors"]["x"], (1.64 / 0.36 / 3_000_f64).sqrt(), 0.25);
}

#[test]
fn a_category_as_target_gives_a_probability_for_each_level() {
    let user = User::new();
    let row =
        |row: usize| format!("{},{}\n", row * 7 % 11, ["dry soil", "wet", "icy", "wet"][row % 4]);
    user.import("s", &format!("x,ground state\n{}", String::from_iter((0..60).map(row))), "");
    let train = "train s --target 'ground state'";
    user.fails(&format!("{train} --model linear"), 1, "--model logistic");
    user.fails(&format!("{train} --model trees --oblivious"), 2, "--no-oblivious");
    user.write("new.csv", "x\n3\n");
    for model in ["", "--model logistic", "--model mlp", "--model trees"] {
        let trained = user.json(&format!("{train} {model} -o model.json"));
        assert_eq!(trained["classes"], json!(["dry soil", "icy", "wet"]));
        let header =
            "x,prediction,probability,probability_dry soil,probability_icy,probability_wet\n";
        assert!(user.ok("predict model.json new.csv").starts_with(header));
    }
}
