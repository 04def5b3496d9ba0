//! Private jobs and studies. Their noise is the enclave's own, so a figure is held to four times its
//! interval; `priviot-privacy` tests the distributions with seeds.

use serde_json::{Value, json};

use crate::{
    parties::{Parties, SIMULATOR},
    support::{User, warning},
};

const GLUCOSE: &str = "--fields glucose --range glucose=40..240";

/// Each has a device, and three readings. Glucose is 60 + age + 20 in the west, and age is 50 on average.
pub fn patients(count: u32, header: &str) -> String {
    let patient = |number: u32| {
        let age = 20 + number % 61;
        let is_west = number.is_multiple_of(2);
        let ward = if number == 7 {
            "secret"
        } else if is_west {
            "west"
        } else {
            "east"
        };
        let glucose = 60 + age + 20 * u32::from(is_west);
        let is_high = glucose + number * 7 % 30 > 135;
        String::from_iter((1..=3).map(|day| {
            format!("d{number},2026-03-0{day},{number},{ward},{age},{glucose},{is_high}\n")
        }))
    };
    format!("{header}\n{}", String::from_iter((0..count).map(patient)))
}

pub fn import_patients(user: &User, stream: &str, count: u32) {
    user.import(
        stream,
        &patients(count, "device,time,patient,ward,age,glucose,high"),
        "--device-column device --category ward",
    );
}

/// Two clinics, p0 and p1, of which p0 gets the results.
fn clinics(each: u32) -> Parties {
    let parties = Parties::new(2);
    for clinic in parties.iter() {
        import_patients(clinic, "s", each);
        clinic.ok("budget set s 1000");
    }
    parties
}

fn join(job: &str, flags: &str) -> String {
    format!("job join {job} --stream s {flags} --yes {SIMULATOR}")
}

#[track_caller]
fn run(parties: &Parties, work: &str, flags: &str) -> Value {
    let job = parties.propose(&format!("{work} --recipient p0"), 2);
    parties[1].ok(&join(&job, flags));
    parties[0].json(&join(&job, &format!("{flags} --wait -o result.json")))
}

#[track_caller]
fn assert_near(value: &Value, interval: &Value, truth: f64, width_max: f64) {
    let [value, low, high] =
        [value, &interval[0], &interval[1]].map(|number| number.as_f64().unwrap());
    assert!(low <= value && value <= high && high - low < width_max, "{value} in {interval}");
    assert!(
        (value - truth).abs() <= 4.0 * (high - low),
        "{value} in {interval} is far from {truth}"
    );
}

#[track_caller]
fn assert_figure(field: &Value, name: &str, truth: f64, width_max: f64) {
    assert_near(&field[name], &field["intervals"][name], truth, width_max);
}

#[test]
fn statistics_are_noised_and_say_nothing_else_of_the_rows() {
    let parties = clinics(610);
    let result = run(&parties, &format!("stats {GLUCOSE} --quantiles --epsilon 2"), "");
    let glucose = &result["groups"][0]["fields"]["glucose"];
    assert_figure(glucose, "count", 1220.0, 16.0);
    assert_figure(glucose, "mean", 120.0, 1.0);
    assert_figure(glucose, "sum", 146_400.0, 2_500.0);
    assert_figure(glucose, "deviation", 20.2, 4.0);
    assert_near(
        &glucose["quantiles"]["0.5"],
        &glucose["intervals"]["quantiles"]["0.5"],
        120.0,
        8.0,
    );
    assert_eq!(
        result["privacy"],
        json!({"epsilon": 2.0, "delta": 2e-8, "protects": "device", "max_rows": 1})
    );
    assert!(
        result.get("frames").is_none() && result["groups"][0].get("rows").is_none(),
        "{result}"
    );
    let receipt = parties[0].json(&format!("receipt verify {}", result["job"].as_str().unwrap()));
    assert!(receipt["frames"].as_object().unwrap().values().all(|count| count == 0), "{receipt}");
    assert_ne!(
        run(&parties, &format!("stats {GLUCOSE} --epsilon 2"), "")["groups"][0]["fields"]["glucose"]
            ["sum"],
        glucose["sum"]
    );

    let grouped = run(&parties, "stats --fields glucose --by ward --epsilon 3", "");
    let levels =
        Vec::from_iter(grouped["groups"].as_array().unwrap().iter().map(|group| &group["level"]));
    assert_eq!(levels, ["east", "west"]);
    assert_figure(&grouped["groups"][1]["fields"]["glucose"], "mean", 130.0, 1.0);
    assert!(warning(&grouped, "range_found").contains("glucose 64 to 256"));
    assert!(!parties[0].read(grouped["receipt"].as_str().unwrap()).contains("secret"));

    // The last day has no reading, and is there all the same.
    let daily = run(
        &parties,
        &format!(
            "stats {GLUCOSE} --every 1d --from 2026-03-02 --to 2026-03-05 --protect patient --epsilon 3"
        ),
        "--protect patient",
    );
    for (group, count) in daily["groups"].as_array().unwrap().iter().zip([1220.0, 1220.0, 0.0]) {
        assert_figure(&group["fields"]["glucose"], "count", count, 14.0);
    }
    assert_eq!(daily["groups"][2]["start"], "2026-03-04T00:00:00Z");
}

#[test]
fn a_job_over_one_patient_or_none_ends_like_any_other() {
    let parties = clinics(100);
    for filter in ["patient = 17", "patient = 1700", "ward = secret", "ward = nowhere"] {
        let result = run(&parties, &format!("stats {GLUCOSE} --where '{filter}' --epsilon 1"), "");
        assert_figure(&result["groups"][0]["fields"]["glucose"], "count", 0.0, 60.0);
        assert_eq!(result["warnings"].as_array().unwrap().len(), 1, "{result}");
    }
}

#[test]
fn models_are_noised_and_predict() {
    let parties = clinics(1500);
    let terms = "--features age,ward --range age=20..80 --levels ward=east,west --epsilon 10";
    let linear =
        run(&parties, &format!("train --target glucose --range glucose=80..160 {terms}"), "");
    for (term, truth, width_max) in [("age", 1.0, 0.1), ("ward=west", 20.0, 3.0)] {
        assert_near(
            &linear["coefficients"][term],
            &linear["privacy"]["coefficient_intervals"][term],
            truth,
            width_max,
        );
    }
    assert_near(&linear["rows"]["used"], &linear["privacy"]["rows_interval"], 2998.0, 20.0);
    assert!(linear["rows"].get("missing").is_none() && linear.get("frames").is_none(), "{linear}");
    parties[0].write("new.csv", "age,ward\n75,west\n25,east\n");
    assert!(parties[0].ok("predict result.json new.csv").contains("15"));

    let logistic = run(&parties, &format!("train --target high {terms}"), "");
    assert!(logistic["metrics"]["accuracy"].as_f64().unwrap() > 0.8, "{logistic}");
    let predicted = parties[0].ok("predict result.json new.csv");
    assert!(predicted.find("true") < predicted.rfind("false"), "{predicted}");
}

#[test]
fn a_join_needs_consent_and_a_refusal_costs_nothing() {
    let parties = Parties::new(2);
    let clinic = &parties[1];
    import_patients(clinic, "s", 30);
    let propose = |work: &str| {
        parties[0]
            .ok(&format!("job new {work} --party p1=p1.json --recipient adviser {SIMULATOR}"))
            .trim()
            .to_owned()
    };
    for (work, flags, status, cause) in [
        ("stats --fields glucose", "", 2, "--allow exact"),
        ("train --target glucose --features age", "--min-rows 5", 2, "--allow exact"),
        ("stats --fields glucose --epsilon 0.05", "", 1, "mostly noise"),
        ("train --target glucose --features age --epsilon 1", "", 1, "mostly noise"),
        ("stats --fields glucose --epsilon 5.1", "", 1, "5 left"),
        ("stats --fields glucose --epsilon 4 --protect row", "", 2, "--protect row"),
        ("stats --fields glucose --epsilon 4", "--min-rows 5", 2, "no minimum"),
        ("stats --fields ward --range ward=0..1 --epsilon 4", "", 2, "is a category"),
        (
            "stats --fields glucose --by age --epsilon 4",
            "--allow noisy",
            2,
            "neither a label nor a category",
        ),
        ("stats --fields sugar --epsilon 4", "", 1, "--column sugar="),
        ("stats --fields glucose --epsilon 4", "--column glucos=age", 1, "glucose"),
    ] {
        let job = propose(work);
        clinic.fails(&join(&job, flags), status, cause);
        clinic.ok(&format!("job cancel {job}"));
    }
    assert_eq!(
        clinic.json("budget"),
        json!([{"stream": "s", "budget": 5.0, "spent": 0.0, "left": 5.0, "disclosures": []}])
    );
    for (work, cause) in [
        ("stats --fields a --epsilon 0", "from 0.01"),
        ("stats --fields a --epsilon NaN", "from 0.01"),
        ("stats --fields a --range a=0..1", "--epsilon"),
        ("stats --fields a --range a=1..0 --epsilon 1", "lower end first"),
        ("stats --fields a --every 1d --epsilon 1", "--from"),
        (
            "stats --fields a --every 1y --from 1900-01-01 --to 2100-01-01 --epsilon 1",
            "hundred years",
        ),
        ("stats --fields a --epsilon 1 --memory 100MiB", "at least 256 MiB"),
        ("train --target a --features b --model mlp --epsilon 1", "linear or logistic"),
    ] {
        parties[0].fails(&parties.proposal(&format!("{work} --recipient p0"), 2), 2, cause);
    }

    let job = propose(&format!("stats {GLUCOSE} --where 'age > 30' --epsilon 1.5"));
    let shown = clinic.ok(&format!("job show {job}"));
    assert!(shown.contains("spends ε = 1.5") && shown.contains("4.5 at a count of 100"), "{shown}");
    assert_eq!(clinic.json(&join(&job, ""))["budget_left"], 3.5);
    clinic.ok(&join(&propose("stats --fields glucose"), "--allow exact"));
    let budget = &clinic.json("budget s")[0];
    assert_eq!(
        [&budget["disclosures"][0]["epsilon"], &budget["disclosures"][1]["epsilon"]],
        [&json!(1.5), &Value::Null]
    );
    let trail = clinic.ok("audit export");
    let entry = trail.lines().find(|line| line.contains("disclosed")).unwrap();
    assert!(
        [&job, "adviser", "1.5", "glucose", "age > 30"].iter().all(|part| entry.contains(part)),
        "{entry}"
    );
}

#[test]
fn an_exact_job_with_another_party_needs_consent_even_from_its_only_recipient() {
    let parties = clinics(20);
    let job = parties.propose("stats --fields glucose --where 'patient = 17' --recipient p0", 2);
    parties[0].fails(&join(&job, ""), 2, "--allow exact");
}

#[test]
fn a_stream_goes_to_a_job_from_one_home_only() {
    let parties = clinics(100);
    let analyst = crate::organisation::member(&parties[0], "analyst", "analyst --stream s");
    analyst.ok(&format!("job card -o {}", parties[0].path("p1.json").display()));
    let job = parties.propose(&format!("stats {GLUCOSE} --epsilon 1 --recipient p0"), 2);
    parties[0].ok(&join(&job, ""));
    analyst.fails(&join(&job, ""), 3, "has gone to that job already");
}

#[test]
fn what_would_fail_in_the_enclave_is_refused_whatever_the_jobs_times() {
    let parties = clinics(800);
    let hourly = "--every 1h --from 2020-01-01 --to 2020-02-10 --memory 256MiB";
    let job = parties.propose(&format!("stats {GLUCOSE} {hourly} --epsilon 1 --recipient p0"), 2);
    parties[0].fails(&join(&job, "--allow noisy"), 1, "share of the job's memory");

    parties[1].import("long", "id,glucose\n9007199254740993,90\n9007199254740992,91\n", "");
    let job =
        parties.propose(&format!("stats {GLUCOSE} --protect id --epsilon 1 --recipient p0"), 2);
    let line = format!("job join {job} --stream long --protect id --allow noisy --yes {SIMULATOR}");
    parties[1].fails(&line, 2, "64 bits");
    assert!(parties.iter().all(|party| {
        party.json("budget").as_array().unwrap().iter().all(|own| own["spent"] == 0.0)
    }));
}

#[test]
fn terms_are_held_against_the_stated_size_or_fixed_bounds() {
    let parties = Parties::new(2);
    let clinic = &parties[1];
    import_patients(clinic, "few", 20);
    import_patients(clinic, "handful", 19);
    import_patients(clinic, "many", 900);
    clinic.import("unnamed", "glucose\n90\n91\n", "");
    let joining = |stream: &str, terms: &str, flags: &str| {
        let job = parties.propose(&format!("stats {GLUCOSE} {terms} --recipient p0"), 2);
        (format!("job join {job} --stream {stream} {flags} --yes {SIMULATOR}"), job)
    };
    let joins = |stream: &str, terms: &str, flags: &str| {
        let (line, job) = joining(stream, terms, flags);
        clinic.ok(&line);
        clinic.ok(&format!("job cancel {job}"));
    };
    let is_refused = |stream: &str, terms: &str, flags: &str, cause: &str| {
        let (line, job) = joining(stream, terms, flags);
        clinic.fails(&line, 1, cause);
        clinic.ok(&format!("job cancel {job}"));
    };
    let hourly = "--epsilon 1 --every 1h --from 2020-01-01 --to 2020-02-10";
    for stream in ["few", "many"] {
        joins(stream, "--epsilon 0.1", "");
        is_refused(stream, "--epsilon 0.02", "", "counts as having 100;");
        is_refused(stream, hourly, "--allow noisy", "up to 10000 devices");
        clinic.ok(&format!("budget set {stream} --devices 1000"));
        joins(stream, "--epsilon 0.02", "");
        joins(stream, hourly, "--allow noisy");
    }
    let long_filter = format!(" --where 'ward = {}'", "w".repeat(6_000));
    is_refused("few", &format!("--epsilon 1{}", long_filter.repeat(2)), "", "10000 bytes in all");
    is_refused("handful", "--epsilon 1", "", "mostly noise");
    is_refused("unnamed", "--epsilon 1", "", "holds many people");

    // A stream that belies its statement is refused, however much room the job has.
    clinic.ok("budget set many --rows 2000");
    is_refused("many", "--epsilon 1 --protect patient", "--protect patient", "2700 rows");
    clinic.ok("he new --fields age --range age=20..80 --epsilon 1 --key study.key -o study.json");
    clinic.fails("he contribute many --study study.json --yes", 1, "2700 rows");
    clinic.ok("budget set many --devices 899");
    is_refused("many", "--epsilon 1", "", "900 devices");
    let budget = &clinic.json("budget many")[0];
    assert_eq!(
        ["budget", "spent", "devices", "rows"].map(|key| budget[key].as_f64()),
        [5.0, 1.12, 899.0, 2000.0].map(Some)
    );
    assert!(clinic.ok("audit export").contains("899 devices and 2000 rows"));
}

#[test]
fn a_party_maps_its_own_names_onto_the_jobs() {
    let parties = Parties::new(2);
    import_patients(&parties[0], "s", 122);
    // Its `age` is the job's `glucose`, and its `years` the job's `age`.
    parties[1].import(
        "s",
        &patients(122, "device,time,id,unit,years,age,high"),
        "--device-column device",
    );
    let job = parties.propose("stats --fields glucose --where 'age >= 50' --recipient p0", 2);
    parties.join(
        1,
        &job,
        "--stream s --column glucose=age --column AGE=years --where 'age > 0 and years < 80'",
    );
    let joint = parties.join(0, &job, "--stream s --where 'age < 80' --wait");
    let own = parties[0].json("stats s --fields glucose --where 'age >= 50 and age < 80'");
    let [joint, own] = [&joint, &own].map(|result| &result["groups"][0]["fields"]["glucose"]);
    assert_eq!(joint["count"], 2 * own["count"].as_u64().unwrap());
    crate::support::assert_close(&joint["mean"], own["mean"].as_f64().unwrap(), 1e-12);
}

#[test]
fn the_owners_of_a_private_study_add_the_noise() {
    let parties = clinics(1500);
    let new = "he new --fields age,glucose --min-owners 2 --key study.key -o study.json";
    parties[0].fails(&format!("{new} --epsilon 1 --range age=20..80"), 2, "range of \"glucose\"");
    parties[0].ok(&format!(
        "{new} --epsilon 10 --protect patient --range age=20..80 --range glucose=80..160"
    ));
    parties[1].write("study.json", parties[0].read("study.json"));
    assert!(parties[1].ok("he status --study study.json").contains("spends ε = 10"));
    parties[1].fails("he contribute s --study study.json --yes", 2, "--protect patient");
    parties[1].fails("he contribute s --study study.json --protect patient", 2, "spends ε = 10");
    for owner in parties.iter() {
        owner.ok("he contribute s --study study.json --protect patient --yes");
        assert_eq!(owner.json("budget s")[0]["spent"], 10.0);
    }
    let pooled = parties[0].json("he result --key study.key --target glucose -o model.json");
    assert_figure(&pooled["fields"]["glucose"], "count", 3000.0, 20.0);
    assert_figure(&pooled["fields"]["glucose"], "mean", 119.8, 0.5);
    assert_figure(&pooled["fields"]["age"], "deviation", 17.6, 0.5);
    let model = &pooled["model"];
    assert_near(
        &model["coefficients"]["age"],
        &model["privacy"]["coefficient_intervals"]["age"],
        1.0,
        0.1,
    );
    assert!(pooled.get("frames").is_none() && pooled.get("rows").is_none(), "{pooled}");

    parties[0].ok("he new --fields age --key exact.key -o exact.json");
    parties[0].fails("he contribute s --study exact.json", 2, "--allow exact");
}
