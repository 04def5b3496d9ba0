//! What scripts rely on in the command's output.

use serde_json::{Value, json};

use crate::support::{User, plane, warnings};

#[test]
fn documents_keep_their_keys() {
    let user = User::new();
    user.write("in.csv", plane(60, 1));
    let result = "trust frames.used job receipt warnings";
    let model = "model.json";
    for (line, keys) in [
        (
            "import in.csv --stream s",
            "stream rows skipped_rows frames files.0.detected.time_column",
        ),
        ("import list", "0.id 0.stream 0.file 0.rows 0.imported_at"),
        ("stream add t --field x:u8", "name fields devices versions imports retention_seconds"),
        ("device add d --stream t", "devices.0.name devices.0.sender_id devices.0.file"),
        ("device list --stream t", "0.name 0.sender_id 0.status 0.last_seen 0.frames 0.gaps"),
        ("device rekey d -o new.json", "name sender_id file frames_kept warnings"),
        ("device revoke d", "name stream frames_kept warnings"),
        ("export s", "rows frames.used warnings readings.0.a"),
        ("latest s", "stream readings.0.device readings.0.time readings.0.values.a warnings"),
        ("stats s", &format!("{result} groups.0.rows groups.0.fields.a.mean")),
        (&format!("train s --target y -o {model}"), &format!("{result} rows.used coefficients.a")),
        (&format!("predict {model} in.csv"), "target predictions.0.prediction warnings"),
        (&format!("predict {model} --stream s"), "target predictions.0.prediction warnings"),
        ("receipt list", "0.job 0.kind 0.attested_at 0.receipt"),
        ("job card", "file fingerprint"),
        ("member request --home other", "file fingerprint"),
        ("member add m --request request.json --role admin", "name file fingerprint catalogue"),
        ("member remove m --yes", "name removed devices_to_rekey"),
        ("backup copy.sqlite", "file"),
        ("abe setup", "authority public fingerprint"),
        ("abe keygen k --attributes a", "name role issued_at revoked_at file"),
        ("abe encrypt in.csv --policy a -o in.abe", "file bytes"),
        ("abe blind --key k.key", "file"),
        ("share s --policy a", "file rows total_rows readers warnings"),
        ("stream delete s --yes", "erased.0.stream erased.0.devices erased.0.frames"),
    ] {
        let document = user.json(line);
        for key in keys.split(' ') {
            let pointer = format!("/{}", key.replace('.', "/"));
            assert!(document.pointer(&pointer).is_some(), "{line} lacks {key}: {document}");
        }
    }
}

#[test]
fn a_warning_has_one_shape_whatever_raises_it() {
    let user = User::new();
    user.write("in.csv", plane(60, 1).replacen("high", "a", 1));
    let imported = user.json("import in.csv --stream s");
    assert_eq!(warnings(&imported["files"][0]), ["renamed_column"]);
    user.ok("train s --target y -o model.json --receipt r.json --engine insecure-simulator");
    assert_eq!(warnings(&user.json("predict model.json in.csv")), ["renamed_column", "simulated"]);
    assert!(warnings(&user.json("demo in.csv --target y")).contains(&"renamed_column"));
    let verdict = user.json("receipt verify r.json");
    assert_eq!(warnings(&verdict["evidence"]), ["attestation"]);
    assert!(verdict["checked_at"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert_eq!(user.json("import in.csv --dry-run")["stream"], Value::Null);
    assert_eq!(user.json("export s -o -")["rows"], json!(60));
}

#[test]
fn a_suggested_command_keeps_a_name_as_one_word() {
    let shown = User::new().ok("stream add 'a; b' --field x:u8");
    assert!(shown.ends_with("--stream 'a; b'\n"), "{shown}");
}
