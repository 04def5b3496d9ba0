//! Every cipher works wherever the default does, and `priviot cipher`.

use priviot_frame::{Cell, Cipher};
use serde_json::{Value, json};

use crate::support::{ENGINES, PRIVIOT, User, assert_close, plane};

/// The first record of the official file.
const ASCON_V12_RECORD: &str = "Count = 1\nKey = 000102030405060708090A0B0C0D0E0F\n\
    Nonce = 000102030405060708090A0B0C0D0E0F\nPT = \nAD = \nCT = E355159F292911F794CB1432A0103A8A\n";

#[test]
fn imports_under_all_thirteen_give_what_the_default_gives() {
    let user = User::new();
    for (seed, cipher) in (0..).zip(Cipher::ALL) {
        user.import("mixed", &plane(30, seed), &format!("--cipher {}", cipher.name()));
        user.import("plain", &plane(30, seed), "");
    }
    let result = |stream: &str, engine: &str| {
        let stats = user.json(&format!("stats {stream} --engine {engine}"));
        let model = user.json(&format!("train {stream} --target y --engine {engine}"));
        (stats["groups"][0].clone(), model["coefficients"].clone())
    };
    let local = result("mixed", ENGINES[0]);
    let plain = result("plain", ENGINES[0]);
    assert_eq!(local.0["rows"], 13 * 30);
    assert!(!local.1.is_null());
    assert_eq!(result("mixed", ENGINES[1]), local);
    let mean = plain.0["fields"]["y"]["mean"].as_f64().unwrap();
    assert_close(&local.0["fields"]["y"]["mean"], mean, 1e-12);
    let rows = |stream: &str| {
        let mut rows: Vec<_> =
            user.ok(&format!("export {stream}")).lines().map(String::from).collect();
        rows.sort();
        rows
    };
    assert_eq!(rows("mixed"), rows("plain"));
}

#[test]
fn a_fleet_may_mix_all_thirteen_and_each_refuses_a_forgery() {
    let user = User::new();
    user.ok("stream add beds --field t:i16");
    let mut frames = Vec::new();
    for name in Cipher::ALL.iter().map(|cipher| cipher.name()) {
        let mut device = user.device("beds", name, &format!("--cipher {name} --epoch-length 4"));
        frames.extend((0..11).map(|value| device.seal(&[Cell::Integer(value)])));
        let mut forged = device.seal(&[Cell::Integer(1000)]);
        forged[11] ^= 1;
        frames.push(forged);
    }
    user.ingest(&frames);
    for engine in ENGINES {
        let result = user.json(&format!("stats beds --by device --engine {engine}"));
        let summaries: Vec<_> = (result["groups"].as_array().unwrap().iter())
            .map(|group| json!([group["rows"], group["fields"]["t"]["mean"]]))
            .collect();
        assert_eq!(summaries, vec![json!([11, 5.0]); 13], "{engine}");
    }
    let short_tag = "device add late --stream beds --cipher romulus --tag-bytes 8";
    user.fails(short_tag, 2, "romulus does not allow a tag of 8 bytes");
}

#[test]
fn the_list_has_thirteen_ciphers_and_three_standards() {
    let user = User::without_home();
    let Value::Array(ciphers) = user.json("cipher list") else { panic!("not a list") };
    let standards: Vec<_> =
        ciphers.iter().filter(|c| !c["standard"].is_null()).map(|c| &c["name"]).collect();
    assert_eq!(ciphers.len(), 13);
    assert_eq!(standards, ["ascon-aead128", "aes-128-gcm", "aes-128-ccm"]);
    assert!(user.ok("cipher list").contains("Schwaemm256-128"));
}

#[test]
fn a_known_answer_file_passes_only_whole_and_under_its_own_cipher() {
    let user = User::without_home();
    let check = "cipher check kat.txt --cipher ascon-128-v1.2";
    user.write("kat.txt", ASCON_V12_RECORD);
    assert_eq!(user.json(check)["passed"], 1);
    user.fails("cipher check kat.txt --cipher ascon-aead128", 1, "--cipher ascon-128-v1.2");
    user.write("kat.txt", ASCON_V12_RECORD.to_owned() + &ASCON_V12_RECORD.replace("E355", "E354"));
    user.fails(check, 1, "1 of 2 records passed");
    user.write("kat.txt", "");
    user.fails(check, 1, "no records");
}

#[test]
fn the_benchmark_gives_a_table_json_and_a_chart() {
    let user = User::without_home();
    let report = user.json("cipher bench --cipher sparkle,isap --bytes 0,16 --chart times.svg");
    assert_eq!(report["enclave"], "simulated");
    let rows = report["rows"].as_array().unwrap();
    let labels: Value =
        rows.iter().map(|row| json!([row["cipher"], row["message_bytes"]])).collect();
    assert_eq!(labels, json!([["sparkle", 0], ["isap", 0], ["sparkle", 16], ["isap", 16]]));
    for timing in rows.iter().flat_map(|row| [&row["encrypt"], &row["decrypt"]]) {
        let time = |place: &str| timing[place].as_f64().unwrap();
        assert!(time("worker_ns") > 0.0 && time("process_ns") > 0.0, "{timing}");
        assert_close(&timing["overhead"], time("worker_ns") / time("process_ns"), 1e-12);
    }
    let chart = user.read("times.svg");
    for text in ["<svg", "Decrypt 16 bytes", "sparkle", "isap", "not hardware"] {
        assert!(chart.contains(text), "{text}");
    }
}

#[test]
fn the_benchmark_never_takes_the_simulator_for_hardware() {
    let user = User::without_home();
    let bench = "cipher bench --cipher xoodyak";
    let table =
        user.ok(&format!("{bench} --bytes 16 --enclave '\"{PRIVIOT}\" insecure-simulator'"));
    assert!(table.contains("not hardware") && table.contains("xoodyak"), "{table}");
    user.fails(&format!("{bench} --engine enclave"), 2, "--enclave COMMAND");
    user.fails(&format!("{bench} --enclave false"), 1, "the worker stopped sending");
    user.fails(&format!("{bench} --bytes 16385"), 1, "up to 16384 bytes");
}
