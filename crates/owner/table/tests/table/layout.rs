use priviot_error::Code;

use crate::{lines, open, read, refused, warns};

const PLAIN: &str =
    "time,site,temp\n2024-03-01 10:00,Café nord,21.5\n2024-03-02 11:00,Roof,-3.25\n";
const READ: &str =
    "time|site|temp / 2024-03-01T10:00:00Z|'Café nord'|21.5 / 2024-03-02T11:00:00Z|'Roof'|-3.25";

#[test]
fn every_way_of_saving_one_table_reads_the_same() {
    let under_header = |row: &str| PLAIN.replacen('\n', &format!("\n{row}\n"), 1);
    let quoted = format!("\"{}", PLAIN.replace(',', "\",\"").replace('\n', "\"\n\""));
    let variants = [
        PLAIN.to_owned(),
        PLAIN.trim_end().to_owned(),
        PLAIN.replace('\n', "\r"),
        PLAIN.replace('\n', "\n  \n"),
        PLAIN.replace('\n', ",\n"),
        PLAIN.replace('\n', &format!("{}\n", ",".repeat(16_000))),
        PLAIN.replace(',', "\t"),
        PLAIN.replace(',', " | "),
        PLAIN.replace(',', ", ").replace("Roof", "\"Roof\""),
        PLAIN.replace(',', ";").replace('.', ","),
        PLAIN.replace("Roof", "'Roof'").replace("Café nord", "'Café nord'"),
        quoted.trim_end_matches('"').to_owned(),
        format!("sep=;\n{}", PLAIN.replace(',', ";")),
        format!("Boiler log\n\n{PLAIN}"),
        format!("Boiler log,,\n,,\n{PLAIN},,\n,,\n"),
        format!("Exported,2024-03-05\nInterval,60\n\n{PLAIN}"),
        format!("When,Where,What\n{PLAIN}"),
        format!("# logger 2, \"east\n# {PLAIN}# end, of, file\n"),
        format!("```csv\n{PLAIN}```\n"),
        format!("{PLAIN}Total,,18.25\n"),
        format!("{PLAIN}\x1a"),
        under_header(",,°C"),
        under_header("---,---,---"),
        PLAIN.replace("21.5\n", "21.5\ntime,site,temp\n"),
    ];
    for variant in variants {
        assert_eq!(read(&variant, ""), READ, "{variant:.200?}");
    }
}

#[test]
fn encodings_are_detected_and_named() {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let marked = format!("\u{feff}{PLAIN}");
    let cases: [(Vec<u8>, &str); 3] = [
        (utf16(&marked, u16::to_le_bytes), "utf-16le"),
        (utf16(&marked, u16::to_be_bytes), "utf-16be"),
        (PLAIN.chars().map(|letter| letter as u8).collect(), "windows-1252"),
    ];
    for (bytes, name) in cases {
        let table = open(bytes, "");
        assert_eq!(lines(&table).join(" / "), READ);
        assert_eq!(table.detected().encoding.as_deref(), Some(name));
    }
    refused(utf16(PLAIN, u16::to_le_bytes), "", Code::Ambiguous, &["--encoding utf-16le"]);
    assert_eq!(read(utf16(PLAIN, u16::to_le_bytes), "--encoding utf-16le"), READ);
}

#[test]
fn other_code_pages_are_detected_or_named() {
    let file = |site: &[u8]| [b"n,site\n1,", site, b"\n"].concat();
    let cases =
        [(&b"\xea\xf0\xfb\xf8\xe0"[..], "крыша"), (b"Z\xfcrich", "Zürich"), (b"in \xb0C", "in °C")];
    for (bytes, site) in cases {
        assert_eq!(read(file(bytes), ""), format!("n|site / 1|'{site}'"));
    }
    for (bytes, name, site) in
        [(&b"\xa3\xf3d\x9f"[..], "windows-1250", "Łódź"), (b"\xb5g/m\xb3", "windows-1252", "µg/m³")]
    {
        refused(file(bytes), "", Code::Ambiguous, &[&format!("--encoding {name}")]);
        assert_eq!(
            read(file(bytes), &format!("--encoding {name}")),
            format!("n|site / 1|'{site}'")
        );
    }
    refused(file(b"\xa3"), "--encoding utf-8", Code::BadInput, &["line 2", "--encoding"]);
}

#[test]
fn a_byte_order_mark_with_crlf_keeps_the_time_column() {
    let table = open(format!("\u{feff}{}", PLAIN.replace('\n', "\r\n")), "");
    assert_eq!((table.time_column(), lines(&table).join(" / ").as_str()), (Some(0), READ));
    let report = "format: text, utf-8, separator comma\nlayout: header\nvalues: decimal point\n\
                  time: \"time\", in UTC unless it names a zone";
    assert_eq!(table.detected().to_string(), report);
}

#[test]
fn small_tables_keep_their_shape() {
    for (content, expected) in [
        ("t;v\n1;21,5\n", "t|v / 1|21.5"),
        ("1;21,5\n2;22,5\n", "c1|c2 / 1|21.5 / 2|22.5"),
        ("No,t\n1,20\n2,21\n", "No|t / 1|20 / 2|21"),
        ("site,t,on\na,1,true\nb,2,false\n", "site|t|on / 'a'|1|true / 'b'|2|false"),
        ("a,1,on\nb,2,off\n", "c1|c2|c3 / 'a'|1|true / 'b'|2|false"),
        ("v\n21,5\n22,5\n", "v / 21.5 / 22.5"),
        ("1,5 2,5\n3,5 4,5\n", "c1|c2 / 1.5|2.5 / 3.5|4.5"),
        ("at\n2024-03-01 10:00\n", "at / 2024-03-01T10:00:00Z"),
        ("site\nNorth gate\nSouth gate\n", "site / 'North gate' / 'South gate'"),
        ("a,x\nb,x\n", "c1|c2 / 'a'|'x' / 'b'|'x'"),
        ("|a remark\n25, Private, <=50K.\n", "c1|c2|c3 / 25|'Private'|'<=50K.'"),
        (" 1.5  2\t\"a b\"\n10.5  3\t\"c\"\n", "c1|c2|c3 / 1.5|2|'a b' / 10.5|3|'c'"),
        ("n id\n1\t3\n2\t3\n", "n|id / 1|3 / 2|3"),
        ("Data:  y  x\n  1  2\n  3  4\n", "y|x / 1|2 / 3|4"),
        ("site,2023,2024\na,7,5\nb,9,3\n", "site|2023|2024 / 'a'|7|5 / 'b'|9|3"),
        ("t,v\n1,2\n\nt,v\n3,4\n", "t|v / 1|2 / 3|4"),
        (
            "RecordSource,logger\nInterval,60\nCount,2\n\nsite,v\na,1\nb,2\n",
            "site|v / 'a'|1 / 'b'|2",
        ),
        ("place\nRoom 1\nRoom 2\n", "place / 'Room 1' / 'Room 2'"),
        ("#group,false,true\n#datatype,long,double\n,n,v\n,0,1\n,0,2\n", "n|v / 0|1 / 0|2"),
        (
            "TOA5,a\nTIMESTAMP,RECORD,T\nTS,RN,Deg C\n,,Avg\n2024-03-01,0,1\n2024-03-02,1,2\n2024-03-03,2,3\n",
            "TIMESTAMP|RECORD|T / 2024-03-01T00:00:00Z|0|1 / 2024-03-02T00:00:00Z|1|2 / 2024-03-03T00:00:00Z|2|3",
        ),
        ("a,,b,c\n1,,2,\n", "a|b|c / 1|2|_"),
        ("id,n\n#1 pump,3\nTotal,4\nfan,5\n", "id|n / '#1 pump'|3 / 'Total'|4 / 'fan'|5"),
        ("n,s\n1,\"a\r\n\"\"b\"\"\"\n2,5\" pipe\n", "n|s / 1|'a\r\n\"b\"' / 2|'5\" pipe'"),
        ("n,s\n1,\"a \\\"b\\\"\"\n", "n|s / 1|'a \"b\"'"),
    ] {
        assert_eq!(read(content, ""), expected, "{content:?}");
    }
}

#[test]
fn row_names_are_dropped() {
    for content in [
        "\"a\",\"b\"\n\"1\",5,6\n\"2\",7,8\n",
        "\"\",\"a\",\"b\"\n\"x\",5,6\n\"y\",7,8\n",
        ",a,b\n0,5,6\n1,7,8\n",
        "a b\nx 5 6\ny 7 8\n",
    ] {
        assert_eq!(read(content, ""), "a|b / 5|6 / 7|8", "{content:?}");
    }
    assert_eq!(read(",a\n0,5\n1,7\n", "--keep-row-names"), "c1|a / 0|5 / 1|7");
    assert_eq!(read(",a\n2024-03-01,5\n", ""), "c1|a / 2024-03-01T00:00:00Z|5");
}

#[test]
fn each_guess_has_a_flag() {
    assert_eq!(read("1,2\n3,4\n", "--header"), "1|2 / 3|4");
    assert_eq!(read("a,b\nc,d\n", "--no-header"), "c1|c2 / 'a'|'b' / 'c'|'d'");
    assert_eq!(read("9,9\n1,2\n", "--skip-lines 1 --names x,y"), "x|y / 1|2");
    assert_eq!(read("a:b\n1:2\n", "--separator :"), "a|b / 1|2");
    assert_eq!(read("n,s\n1,\"a\n", "--quoting none"), "n|s / 1|'\"a'");
    assert_eq!(read("s,n\na,1\nTotal,1\n", "--keep-totals"), "s|n / 'a'|1 / 'Total'|1");
    assert_eq!(read("a,b,c\n1,2\n3,4\n5\n", "--short-rows"), "a|b|c / 1|2|_ / 3|4|_ / 5|_|_");
    warns(&open("Air temp  Rel hum\n21.5  40\n22  41\n", ""), "--names");
    let table = open("x,y [Nm],z (°C)\nfurlongs,,\n1,2,3\n", "--units-row true");
    let units: Vec<_> = table.columns().iter().map(|column| column.unit.as_deref()).collect();
    assert_eq!(units, [Some("furlongs"), Some("Nm"), Some("°C")]);
}

#[test]
fn names_match_loosely_and_stay_distinct() {
    let table = open("Mote ,v,V\n7,1,2\n", "--device-column MOTE");
    assert_eq!(
        (table.device_column(), lines(&table).join(" / ").as_str()),
        (Some(0), "Mote|v|V_2 / '7'|1|2")
    );
    warns(&table, "V_2");
    refused(PLAIN, "--category sight,temp", Code::NotFound, &["sight"]);
    refused(PLAIN, "--device-column stie", Code::NotFound, &["did you mean \"site\""]);
    refused(PLAIN, "--names a,b", Code::Usage, &["2 names for 3 columns"]);
    refused(PLAIN, "--text temp --number temp", Code::Usage, &["two flags"]);
}

#[test]
fn what_is_no_table_is_refused_with_the_cause() {
    refused("", "", Code::BadInput, &["no rows"]);
    refused("a,b\n", "", Code::BadInput, &["no rows"]);
    refused("t,v\n1,21,5\n2,22,5\n", "", Code::BadInput, &["line 1", "2 names", "3 cells"]);
    refused("a,b\n1,2\n3\n5,6\n", "", Code::BadInput, &["sample, line 3", "1 cell"]);
    refused("a,b\n1,\"x\n2,y\n3,\"z\"\n", "--skip-bad-rows", Code::BadInput, &["line 2", "quote"]);
    refused("1,2\n1,2,3\n4,5,6\n", "", Code::BadInput, &["line 1", "--short-rows"]);
    refused("a,\"b\n1,2\n", "", Code::BadInput, &["line 1", "quote"]);
    refused("<!DOCTYPE html><p>404", "", Code::BadInput, &["web page"]);
    refused(b"\xd0\xcf\x11\xe0\xa1\xb1", "", Code::BadInput, &["workbook"]);
}

#[test]
fn limits_are_errors() {
    let wide = |count: usize| format!("{}1\n", "1,".repeat(count - 1));
    assert_eq!(open(wide(2_000), "").columns().len(), 2_000);
    refused(wide(2_001), "", Code::Limit, &["2000 columns"]);
    let long = |bytes: usize| format!("n,s\n1,{}\n", "x".repeat(bytes));
    assert_eq!(open(long(16_000), "").row_count(), 1);
    refused(long(16_001), "", Code::Limit, &["line 2", "16,000 bytes"]);
    refused(long(17 << 20), "", Code::Limit, &["line 2", "16 MiB"]);
}
