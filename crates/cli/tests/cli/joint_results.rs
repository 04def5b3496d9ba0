//! What a job over several owners' readings gives, and what each owner must allow for that.

use serde_json::{Value, json};

use crate::{
    parties::{Parties, SIMULATOR},
    support::{assert_close, plane, warning, warnings},
};

fn with_sites(table: &str, sites: [&str; 2]) -> String {
    let site = |row: usize| if row == 0 { "site" } else { sites[row % 2] };
    table.lines().enumerate().map(|(row, line)| format!("{line},{}\n", site(row))).collect()
}

#[test]
fn joint_training_equals_training_on_the_pooled_file() {
    let parties = Parties::new(3);
    let tables = [
        with_sites(&plane(1_500, 1), ["west", "north"]),
        with_sites(&plane(2_300, 2), ["north", "east"]),
    ];
    parties[0].import("mine", &tables[0], "");
    // The same fields, in another order and case.
    let reversed =
        tables[1].lines().map(|line| Vec::from_iter(line.split(',').rev()).join(",") + "\n");
    parties[1].import(
        "ours",
        &String::from_iter(reversed).replacen("site", "Site", 1),
        "--cipher aes-128-gcm",
    );
    parties[2].import("pooled", &(tables[0].clone() + tables[1].split_once('\n').unwrap().1), "");
    for flags in [
        "--target y --features a,b,site",
        "--target high --features a,site --l2 1 --where 'site != west or b < 0.5' --memory 40MiB",
    ] {
        let job = parties.propose(&format!("train {flags} --recipient p2=p2.json"), 2);
        parties[0].fails(
            &format!("job join {job} --stream mine --allow exact --yes {SIMULATOR}"),
            2,
            "--allow levels",
        );
        parties[0].fails(
            &format!("job join {job} --stream mine --allow exact {SIMULATOR}"),
            2,
            "can subtract its own share",
        );
        assert_eq!(
            parties.join(0, &job, "--stream mine --allow levels --expect p1=p1.json")["frames"]["used"],
            2
        );
        parties.join(1, &job, "--stream ours --allow levels --min-rows 1000");
        assert_eq!(parties[1].json(&format!("job status {job}"))["missing"], json!(["p2"]));
        parties[0].fails(&format!("job result {job}"), 1, "waits for \"p2\"");

        let joint = parties.join(2, &job, "--wait -o model.json");
        let pooled = parties[2].json(&format!("train pooled {flags}"));
        assert_eq!(
            [&joint["rows"], &joint["terms"], &joint["trust"]],
            [&pooled["rows"], &pooled["terms"], &json!("simulated")]
        );
        for (name, expected) in pooled["coefficients"].as_object().unwrap() {
            assert_close(&joint["coefficients"][name], expected.as_f64().unwrap(), 1e-9);
        }
        assert_eq!(parties.result(0, &job), json!({"recipient": false}));
        parties[2].ok("predict model.json data.csv");
        assert_eq!(
            parties[2].json(&format!("receipt verify {}", joint["job"].as_str().unwrap()))["job_hash"],
            json!(job)
        );
    }
    let seen = parties
        .proxy
        .take_traffic()
        .into_iter()
        .flat_map(|exchange| [exchange.request, exchange.reply]);
    assert!(!seen.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains("north")));
}

#[test]
fn an_owners_minimum_and_consent_hold_for_every_figure() {
    let parties = Parties::new(2);
    // p1 has 30 rows of two devices in the north, and 4 rows of one in the east.
    let rows = (0..34).map(|row| {
        format!(
            "d{},{},{row},{}\n",
            if row < 30 { row % 2 } else { 0 },
            if row < 30 { "north" } else { "east" },
            row * row % 7
        )
    });
    parties[1].import(
        "s",
        &format!("unit,site,t,u\n{}", String::from_iter(rows)),
        "--device-column unit",
    );
    parties[0].import(
        "s",
        "site,t,u\nnorth,100,1\neast,7,2\nwest,8,3\nwest,9,1\n",
        "--category site",
    );
    let run = |task: &str, demands: &str| {
        let job = parties.propose(&format!("{task} --recipient p0"), 2);
        parties.join(1, &job, &format!("--stream s {demands}"));
        parties[0].run(&format!("job join {job} --stream s --min-rows 0 --allow exact,extremes,quantiles,levels --yes --wait --json {SIMULATOR}"))
    };
    let document =
        |task, demands| serde_json::from_str::<Value>(&run(task, demands).stdout).unwrap();

    let plain = document("stats --fields t,site", "--min-rows 4");
    assert_eq!(plain["groups"][0]["fields"]["site"], json!({"count": 38, "missing": 0}));
    assert_eq!(
        Vec::from_iter(plain["groups"][0]["fields"]["t"].as_object().unwrap().keys()),
        ["count", "missing", "mean", "deviation"]
    );
    assert!(warning(&plain, "not_allowed").contains("extremes or quantiles or levels"));
    assert!(!parties[0].read(plain["receipt"].as_str().unwrap()).contains("north"));
    let quantiles =
        document("stats --fields t", "--allow quantiles")["groups"][0]["fields"]["t"].take();
    assert!(
        quantiles["quantiles"].is_object()
            && quantiles["histogram"] == json!([])
            && quantiles["max"].is_null()
    );
    assert_eq!(
        document("stats --fields t", "--allow extremes")["groups"][0]["fields"]["t"]["max"],
        100.0
    );

    for demands in ["--allow levels --min-rows 5", "--allow levels --min-rows 0 --min-devices 2"] {
        let alone = format!(
            "job new stats --fields t --by site --party p1=p1.json --recipient p0 {SIMULATOR}"
        );
        let job = parties[0].ok(&alone);
        parties.join(1, job.trim(), &format!("--stream s {demands}"));
        let grouped = parties.join(0, job.trim(), "--wait");
        assert_eq!(
            Vec::from_iter(
                grouped["groups"].as_array().unwrap().iter().map(|group| &group["level"])
            ),
            ["north"]
        );
        assert!(
            warnings(&grouped).contains(&"groups_withheld")
                && !parties[0].read(grouped["receipt"].as_str().unwrap()).contains("east")
        );
        assert_eq!(run("train --target t --features u", demands).status, 0);
        for task in [
            "stats --fields t --by site",
            "train --target t --features u,site",
            "train --target t --features u --where 't > 32'",
            "stats --fields u --where 't = 100'",
        ] {
            assert!(
                run(task, demands).stderr.contains("fewer rows or devices of \"p1\""),
                "{task}"
            );
        }
    }
}

#[test]
fn neither_an_empty_field_nor_another_owners_type_lifts_a_minimum() {
    let parties = Parties::new(2);
    let table = |no: &str, yes: &str| {
        format!("site,heat,vent\n{}east,,{yes}\n", format!("north,1,{no}\n").repeat(9))
    };
    parties[0].import("s", &table("0", "2"), "--category site");
    parties[1].import("s", &table("false", "true"), "--category site");
    for (task, cause) in [
        ("--fields heat --by site", "fewer rows or devices"),
        ("--fields vent", "has one type for"),
    ] {
        let job = parties.propose(&format!("stats {task} --recipient p0"), 2);
        parties.join(1, &job, "--stream s --allow levels --min-rows 5");
        let join = format!(
            "job join {job} --stream s --allow exact,levels --min-rows 0 --yes --wait {SIMULATOR}"
        );
        parties[0].fails(&join, 1, cause);
    }
}

#[test]
fn by_default_no_figure_rests_on_a_few_rows() {
    let parties = Parties::new(2);
    let row = |plot: u32| {
        let site = if plot < 3 { "east" } else { "north" };
        format!("{plot},{site},{},{}\n", 731_500 + plot * plot % 23, u32::from(plot == 17) * 555)
    };
    let rows = String::from_iter((0..40).map(row));
    parties[1].import("s", &format!("plot,site,value,spill\n{rows}"), "--category site");
    let run = |task: &str, consent: &str| {
        let new = format!("job new {task} --party p1=p1.json --recipient p0 {SIMULATOR}");
        let job = parties[0].ok(&new);
        parties.join(1, job.trim(), &format!("--stream s --allow levels {consent}"));
        parties[0].run(&format!("job join {} --yes --wait --json {SIMULATOR}", job.trim()))
    };
    for task in [
        "stats --fields value --where 'plot = 17'",
        "train --target value --features plot --holdout 0.1",
        "train --target value --features plot,spill",
    ] {
        assert!(run(task, "").stderr.contains("fewer rows or devices of \"p1\""), "{task}");
        assert_eq!(run(task, "--min-rows 1").status, 0, "{task}");
    }
    let padded = |consent| run("stats --fields spill", consent).stdout;
    assert!(!padded("").contains("13.875") && padded("--min-rows 1").contains("13.875"));
    let grouped = run("stats --fields value --by site", "").stdout;
    assert!(grouped.contains("north") && !grouped.contains("east"), "{grouped}");
}

#[test]
fn an_unseen_circuit_and_a_neural_network_need_consent_by_name() {
    let parties = Parties::new(2);
    parties[1].import("s", &plane(50, 1), "");
    let network = "job new train --target y --features a --model mlp --party p1=p1.json";
    let network = parties[0].ok(&format!("{network} --recipient p0 {SIMULATOR}"));
    for (job, input, consent) in [
        (parties.sum(""), "--input 2", "--allow unseen-circuit"),
        (network.trim().into(), "--stream s", "--allow mlp"),
    ] {
        parties[1].fails(&format!("job join {job} {input} --yes {SIMULATOR}"), 2, consent);
        assert_eq!(
            parties[1].json(&format!("job status {job}"))["missing"].as_array().unwrap().len(),
            2
        );
        assert_eq!(parties.join(1, &job, &format!("{input} {consent}"))["missing"], json!(["p0"]));
    }
}

#[test]
fn recipients_and_analysts_hear_of_a_device_with_no_frame_but_not_its_name() {
    let parties = Parties::new(2);
    parties.iter().for_each(|party| party.import("s", &plane(40, 1), ""));
    parties[1].ok("stream add s --field a:f32 --field y:f32");
    parties[1].device("s", "cellar", "");
    for task in ["stats --fields a", "train --target y --features a"] {
        let job = parties.propose(&format!("{task} --recipient p0"), 2);
        (0..2).for_each(|role| drop(parties.join(role, &job, "--stream s")));
        let result = parties.result(0, &job);
        assert!(
            warning(&result, "owner_was_warned").contains("\"p1\" was warned of: silent_device")
        );
        assert!(!result.to_string().contains("cellar"));
    }

    parties[0].ok("he new --fields a,y --min-owners 2 -o study.json --key study.key");
    parties[1].write("study.json", parties[0].read("study.json"));
    parties
        .iter()
        .for_each(|party| drop(party.ok("he contribute s --allow exact --study study.json")));
    let pooled = parties[0].json("he result --key study.key");
    assert!(warning(&pooled, "owner_was_warned").contains("no frame at all"));
}

#[test]
fn joint_trees_need_consent_and_a_waiver_and_are_those_of_the_pooled_rows() {
    let parties = Parties::new(2);
    let tables = [plane(300, 1), plane(300, 2)];
    parties.iter().zip(&tables).for_each(|(party, table)| party.import("s", table, ""));
    let model = "--target y --features a,b --model trees --trees 30";
    let job = parties.propose(&format!("train {model} --recipient p0"), 2);
    let join = format!("job join {job} --stream s --allow exact --yes {SIMULATOR}");
    parties[1].fails(&join, 2, "--allow trees");
    parties[1].fails(&format!("{join} --allow trees"), 2, "--no-oblivious");
    (0..2)
        .for_each(|role| drop(parties.join(role, &job, "--stream s --allow trees --no-oblivious")));
    let joint = parties.result(0, &job);

    parties[0].import("s", &tables[1], "--device other");
    let pooled = parties[0].json(&format!("train s {model}"));
    let [joint, pooled] = [joint, pooled].map(|own| own["metrics"]["rmse"].as_f64().unwrap());
    assert!((joint / pooled - 1.0).abs() < 1e-3, "{joint} {pooled}");
}
