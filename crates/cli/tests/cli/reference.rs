//! Published data sets against fits by statsmodels and scikit-learn, and NIST's certified values.

use std::fs;

use priviot_testdata::{needs_data, reference};
use serde_json::Value;

use crate::support::{ENGINES, User, assert_close};

fn flags(list: &Value) -> String {
    shlex::try_join(list.as_array().unwrap().iter().map(|flag| flag.as_str().unwrap())).unwrap()
}

/// Imports each case that `wanted` picks, and passes on its command for training.
fn each_case(wanted: impl Fn(&str) -> bool, check: impl Fn(&User, &str, &Value)) {
    let path = reference("datasets/expected.json");
    let expected: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let user = User::new();
    let mut checked = 0;
    for case in expected["cases"].as_array().unwrap() {
        let name = case["name"].as_str().unwrap();
        let file = path.with_file_name(case["file"].as_str().unwrap());
        if wanted(name) {
            user.ok(&format!("import {file:?} --stream {name} {}", flags(&case["import_flags"])));
            // The reference has the classical errors. scripts/peers checks the others.
            check(
                &user,
                &format!("train {name} --independent {}", flags(&case["train_flags"])),
                case,
            );
            checked += 1;
        }
    }
    assert!(checked > 0);
}

fn assert_matches(model: &Value, case: &Value) {
    assert_eq!((&model["rows"]["used"], &model["dropped"]), (&case["rows_used"], &case["dropped"]));
    assert_close(&model["intercept"], case["intercept"].as_f64().unwrap(), 1e-6);
    assert!(
        model["coefficients"]
            .as_object()
            .unwrap()
            .keys()
            .eq(case["coefficients"].as_object().unwrap().keys())
    );
    for table in ["coefficients", "standard_errors", "metrics"] {
        for (name, expected) in case[table].as_object().into_iter().flatten() {
            assert_close(&model[table][name], expected.as_f64().unwrap(), 1e-6);
        }
    }
}

#[needs_data]
#[test]
fn every_data_set_gives_its_reference_fit() {
    each_case(|_| true, |user, train, case| assert_matches(&user.json(train), case));
}

#[needs_data]
#[test]
fn both_engines_and_both_memory_modes_give_the_same_digits() {
    let loss = |model: &Value| {
        model["metrics"]["log_loss"]
            .as_f64()
            .unwrap_or_else(|| model["metrics"]["rmse"].as_f64().unwrap().powi(2))
    };
    each_case(
        |name| ["wine-quality", "diabetes", "housing"].contains(&name),
        |user, train, case| {
            let exact = user.json(train);
            for (engine, trust) in ENGINES.into_iter().zip(["local", "simulated"]) {
                for (memory, held) in [("1GiB", true), ("1MiB", false)] {
                    let line = format!("{train} --engine {engine} --memory {memory}");
                    let model = user.json(&line);
                    assert_matches(&model, case);
                    assert_eq!(model["coefficients"], exact["coefficients"]);
                    assert_eq!(
                        (&model["trust"], &model["memory"]["held"]),
                        (&trust.into(), &held.into())
                    );
                    assert!(
                        loss(&user.json(&format!("{line} --solver sgd"))) < 1.01 * loss(&exact),
                        "{line}"
                    );
                }
            }
        },
    );
}

#[needs_data]
#[test]
fn longley_and_norris_have_thirteen_certified_digits() {
    for name in ["Longley", "Norris"] {
        let path = reference(&format!("datasets/strd/{name}.dat"));
        let user = User::new();
        let text = fs::read_to_string(&path).unwrap();
        let certified = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let certified: Vec<_> =
            certified.filter(|words| words.len() == 3 && words[0].starts_with('B')).collect();
        user.ok(&format!("import {path:?} --stream nist --skip-lines 60"));
        for memory in ["1GiB", "1MiB"] {
            let model = user.json(&format!("train nist --target c1 --memory {memory}"));
            let with = |first, table: &'static str| {
                [first]
                    .into_iter()
                    .chain(model[table].as_object().unwrap().values())
                    .collect::<Vec<_>>()
            };
            let estimates = with(&model["intercept"], "coefficients");
            let errors = with(&model["intercept_inference"]["standard_error"], "standard_errors");
            assert_eq!(estimates.len(), certified.len());
            for ((estimate, error), words) in estimates.into_iter().zip(errors).zip(&certified) {
                assert_close(estimate, words[1].parse().unwrap(), 1e-13);
                assert_close(error, words[2].parse().unwrap(), 1e-11);
            }
        }
    }
}

#[needs_data]
#[test]
fn every_other_file_imports_as_it_is() {
    let folder = reference("datasets");
    let user = User::new();
    let motes = ["outdoor_moteid1", "outdoor_moteid2", "indoor_moteid3", "indoor_moteid4"];
    let motes = motes
        .map(|mote| format!("{:?}", folder.join(format!("wsn-multihop/multihop_{mote}_data.txt"))));
    assert_eq!(user.json(&format!("import {} --stream motes", motes.join(" ")))["rows"], 18_760);
    assert_eq!(user.json("stats motes --by device")["groups"].as_array().unwrap().len(), 4);
    for (file, rows) in [
        ("adult.test", 16_281),
        ("occupancy/datatest.txt", 2_665),
        ("occupancy/datatest2.txt", 9_752),
    ] {
        assert_eq!(
            user.json(&format!("import {:?} --stream {file}", folder.join(file)))["rows"],
            rows
        );
    }
}

#[needs_data]
#[test]
fn the_demo_fits_the_wine_data() {
    let file = reference("datasets/winequality-red.csv");
    let model = User::without_home().json(&format!("demo {file:?} --target quality"));
    assert_close(&model["coefficients"]["alcohol"], 0.276_197_699_226_884, 1e-9);
}

#[needs_data]
#[test]
fn recorded_evidence_gives_its_verdict() {
    let folder = reference("attestation");
    let user = User::without_home();
    let intel = |name: &str, rest: &str| {
        format!(
            "attest verify {:?} --collateral {:?} {rest}",
            folder.join(format!("{name}.bin")),
            folder.join(format!("{name}_collateral.json"))
        )
    };
    let mrenclave = "33d8736db756ed4997e04ba358d27833188f1932ff7b1d156904d3f560452fbb";
    let sgx = intel("sgx/sgx_quote", &format!("--measurement {mrenclave}"));
    user.fails(&format!("{sgx} --at 1750334171"), 3, "ConfigurationAndSWHardeningNeeded");
    let sgx = format!("{sgx} --allow-tcb ConfigurationAndSWHardeningNeeded");
    let found = user.json(&format!("{sgx} --at 1750334171"));
    assert_eq!(
        [&found["kind"], &found["measurement"], &found["advisories"][0]],
        ["sgx", mrenclave, "INTEL-SA-00289"]
    );
    assert!(found["report_data"].as_str().unwrap().starts_with(&hex::encode("Hello, world!")));
    user.fails(&sgx, 3, "the collateral expired at 2025-07-19T10:01:18Z");
    user.fails(&format!("{} --at 1750334171", sgx.replace("33d8", "33d9")), 3, "measurement");

    let mrtd = "--measurement 91eb2b44d141d4ece09f0c75c2c53d247a3c68edd7fafe8a3520c942a604a407de03ae6dc5f87f27428b2538873118b7";
    let tdx = intel("tdx/tdx_quote", &format!("{mrtd} --at 1750332747"));
    user.fails(&tdx, 3, "--skip-check rtmr");
    user.fails(&format!("{tdx} --skip-check tcb"), 3, "--skip-check rtmr");
    user.fails(&format!("{tdx} --skip-check measurement"), 2, "no check that can be skipped");
    let tdx = user.run(&format!("{tdx} --skip-check rtmr"));
    assert!(
        tdx.status == 0 && tdx.stdout.contains("UpToDate") && tdx.stderr.contains("RTMR"),
        "{tdx:?}"
    );
    user.fails(&intel("tdx/tdx_quote_outdated", &format!("{mrtd} --at 1771415931")), 3, "TCB");

    let launch = "7a1e5c266c0108dbc9bb94fa926951320940915d0aafb42464bd88b579ea158d3e1a0dc39b2c60bd95b9c480cd81841f";
    let report = folder.join("snp/report_milan.bin");
    let vcek = folder.join("snp/vcek_milan.der");
    let snp = format!(
        "attest verify {report:?} --collateral {vcek:?} --measurement {launch} --at 1750000000"
    );
    user.fails(&snp, 3, "--skip-check tcb --skip-check revocation");
    // Its firmware is older than the alias check.
    user.fails(&format!("{snp} --snp-minimum milan snp=8 --skip-check revocation"), 3, "aliases");
    let snp = user.run(&format!("{snp} --skip-check tcb --skip-check revocation"));
    assert!(
        snp.status == 0 && snp.stdout.contains("snp") && snp.stderr.contains("revocation"),
        "{snp:?}"
    );
}
