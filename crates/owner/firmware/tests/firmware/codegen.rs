use std::{fs, process::Command};

use priviot_firmware::{codegen::header, storage::CIPHER_NAMES};
use priviot_frame::{Cell, Cipher, Field, FieldType, Layout, Schema, TimeUnit, Width};

fn schema(fields: impl IntoIterator<Item = (&'static str, FieldType)>, optional: bool) -> Schema {
    let field = |(name, kind): (&str, _)| Field {
        name: name.into(),
        kind,
        optional,
        unit: Some("*/ #error ??/\n@members@ \\".into()),
    };
    Schema { fields: fields.into_iter().map(field).collect(), time_field: None }
}

/// Runs `body` as C and as C++, and returns the payload that it leaves.
fn pack_in_c(stream: &str, schema: &Schema, body: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("main.c");
    let program = folder.path().join("main");
    let main = format!(
        "#include <assert.h>\n#include <stdio.h>\nint main(void) {{
            static uint8_t payload[2000]; size_t bytes = 0; {body}
            return fwrite(payload, 1, bytes, stdout) != bytes; }}\n"
    );
    fs::write(&source, header(stream, 9, schema).unwrap() + &main).unwrap();
    let [c, cpp] = [["cc", "-std=c99", "-xc"], ["c++", "-std=gnu++11", "-xc++"]].map(|command| {
        let mut compiler = Command::new(command[0]);
        compiler.args(&command[1..]).args(["-Wall", "-Wextra", "-Wconversion", "-Werror", "-o"]);
        assert!(compiler.arg(&program).arg(&source).status().unwrap().success());
        let output = Command::new(&program).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    });
    assert_eq!(c, cpp);
    c
}

#[test]
fn every_type_packs_as_in_rust() {
    let levels = ["idle", "On!", "on"].map(String::from).into();
    let fields = [
        ("heat", FieldType::Integer { width: Width::I16, scale: 0.01, offset: -40.0 }),
        ("tilt", FieldType::whole(Width::I8)),
        ("count", FieldType::whole(Width::U32)),
        ("total", FieldType::whole(Width::I64)),
        ("single", FieldType::F32),
        ("wide", FieldType::F64),
        ("open", FieldType::Bool),
        ("mode", FieldType::Category { levels }),
        ("at", FieldType::Time(TimeUnit::Microseconds)),
        ("note", FieldType::Text { bytes_max: 300 }),
    ];
    let schema = schema(fields, true);
    let cells = [
        Cell::Number(-51.236),
        Cell::Integer(-3),
        Cell::Integer(4_000_000_000),
        Cell::Integer(-5_000_000_000),
        Cell::Number(1.5),
        Cell::Number(0.1),
        Cell::Bool(true),
        Cell::Text("On!"),
        Cell::Time(1_700_000_000_000_001_000),
        Cell::Text("né"),
    ];
    let layout = Layout::new(&schema).unwrap();
    let mut expected = vec![9];
    layout.pack(cells, &mut expected).unwrap();
    layout.pack([], &mut expected).unwrap();
    let body = r#"
        static s_row rows[2];
        s_row *r = rows;
        assert(!s_set_heat(r, 287.68) && !s_set_heat(r, -367.69) && !r->has_heat);
        assert(s_set_heat(r, 287.67) && s_set_heat(r, -367.68) && s_set_heat(r, -51.236));
        r->tilt = -3; r->count = 4000000000u; r->total = -5000000000; r->single = 1.5f;
        r->wide = 0.1; r->open = true; r->at = 1700000000000001; rows[1].count = 5;
        r->has_tilt = r->has_count = r->has_total = r->has_single = r->has_wide = true;
        r->has_open = r->has_mode = r->has_at = r->has_note = true;
        assert(!s_pack(payload, sizeof payload, rows, 2));
        static char essay[302];
        r->note = (char *)memset(essay, 'x', 301);
        assert(!s_pack(payload, sizeof payload, rows, 2));
        r->note = "né"; r->mode = 3;
        assert(!s_pack(payload, sizeof payload, rows, 2));
        r->mode = S_MODE_ON;
        assert(!s_pack(payload, S_PAYLOAD_BYTES(2) - 1, rows, 2));
        bytes = s_pack(payload, S_PAYLOAD_BYTES(2), rows, 2);"#;
    assert_eq!(pack_in_c("s", &schema, body), expected);
}

#[test]
fn no_name_can_break_the_header() {
    let names =
        ["int", "class", "2nd", "温度", "湿度", "a b", "a-b", "x", "has_x", "*/ }", "size_t"];
    let levels = ["bytes", "h", "*/", "\\"].map(String::from).into();
    let fields = names.map(|name| (name, FieldType::Bool)).into_iter();
    let schema = schema(fields.chain([("row", FieldType::Category { levels })]), true);
    let body = "static stream_9_lives_row row; row.int_field = row.has_int_field = true;
        bytes = stream_9_lives_pack(payload, sizeof payload, &row, 1);";
    assert_eq!(pack_in_c("9 lives */\n", &schema, body)[..5], [9, 1, 0, 1, 0]);
}

#[test]
fn cipher_ids_are_those_of_the_c_header() {
    let c_header = include_str!("../../../../../device/src/priviot.h");
    for (id, name) in (1..).zip(CIPHER_NAMES) {
        let name = name.to_uppercase().replace(['-', '.'], "_");
        assert!(c_header.contains(&format!("PRIVIOT_ID_{name} = {id}")), "{name}");
    }
    assert!(Cipher::ALL.iter().all(|cipher| CIPHER_NAMES.contains(&cipher.name())));
}
