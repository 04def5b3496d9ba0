//! People's files, under the flags of `import`, and the times and durations in flags.

use std::io::Write as _;

use clap::Parser as _;
use priviot_table::{Format, Options, Table, Value, ValueType, Writer};

use crate::{Parser, join, parser, references, split, text_parser, write};

pub const READINGS: &str = "time,probe,site,temp,wet,yield\n\
    2024-03-01T00:00:00Z,a,north,20.5,true,3\n2024-03-01T01:00:00Z,b,south,21,false,4.5\n\
    2024-03-01T02:00:00Z,a,north,,true,2\n2024-03-01T03:00:00Z,b,north,19,true,7\n\
    2024-03-01T04:00:00Z,a,south,25,false,1\n2024-03-01T05:00:00Z,b,south,22,true,6\n\
    2024-03-01T06:00:00Z,a,north,18,false,5\n2024-03-01T07:00:00Z,b,north,23,false,8\n";

/// Flags, then the file.
const FILES: [(&str, &str); 12] = [
    ("--device-column probe --category site --missing NA", READINGS),
    (
        "--timezone Europe/Berlin",
        "\u{feff}sep=;\r\nDatum;Zeit;Wert\r\n;;°C\r\n31.03.2024;01:30;1.234,5\r\nSumme;;1.234,5\r\n",
    ),
    ("--date-order mdy --skip-bad-rows", "# log\nat\tv\n3/4/24 1:05 PM\t12%\n4 Mar 2024\t(3)\n"),
    ("--time-column t --time-unit ms", "t  v\n1700000000000  1e-3\n1700000001000  -inf\n"),
    ("--time-column t --time-unit days --decimal point", "t|v\n45000.5|$1,000\n45001|−2\n"),
    ("--start 2024-01-01 --interval 1m --no-header --names a,b --short-rows", "1,\"x\"\"y\"\n2\n"),
    ("--quoting backslash --skip-lines 1 --encoding latin1", "x\n,a\n1,\"b\\\"\"\n2,c\n"),
    ("", "{\"t\":\"2024-01-01T00:00:00.123456789+01:00\",\"a\":{\"b\":[1,null]}}\n{\"c\":\"é\"}\n"),
    ("--number a --bool b --text c", r#"[{"a":1.5,"b":"yes","c":"\ud83d\ude00"},{"a":"2"}]"#),
    ("", r#"[{"bn":"d/","bt":1.7e9,"bu":"Cel","bv":1,"n":"t","v":2},{"n":"o","t":1,"vb":true}]"#),
    ("", "@relation r\n@attribute a numeric\n@attribute b {x,y}\n@data\n1,x\n?,y\n"),
    ("", "year,month,day,hour,v\n2024,2,29,23,1\n2024,3,1,0,2\n"),
];
/// A workbook's parts that hold the user's data. The seed has them in this order, with zeros between.
const WORKBOOK: [(&str, &str); 4] = [
    (
        "xl/worksheets/sheet1.xml",
        r#"<worksheet><dimension ref="A1:C3"/><sheetData><row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" t="inlineStr"><is><t>v</t></is></c><c t="str"><v>ok</v></c></row><row r="2"><c r="A2" s="1"><v>45352.5</v></c><c r="B2"><f>1+1</f><v>2</v></c><c r="C2" t="b"><v>1</v></c></row><row><c r="A3" s="1"><v>45353</v></c><c r="B3" t="e"><v>#N/A</v></c></row></sheetData></worksheet>"#,
    ),
    ("xl/sharedStrings.xml", r#"<sst count="1" uniqueCount="1"><si><t>time</t></si></sst>"#),
    (
        "xl/styles.xml",
        r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="dd/mm/yyyy"/></numFmts><cellXfs><xf numFmtId="0"/><xf numFmtId="164"/></cellXfs></styleSheet>"#,
    ),
    (
        "xl/workbook.xml",
        r#"<workbook xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"><workbookPr date1904="0"/><sheets><sheet name="a" sheetId="1" r:id="r1"/></sheets></workbook>"#,
    ),
];
const WORKBOOK_LINKS: [(&str, &str); 2] = [
    (
        "_rels/.rels",
        r#"<Relationships><Relationship Id="r1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" Target="xl/workbook.xml"/></Relationships>"#,
    ),
    (
        "xl/_rels/workbook.xml.rels",
        r#"<Relationships><Relationship Id="r1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet" Target="worksheets/sheet1.xml"/></Relationships>"#,
    ),
];
const TIMES: [&str; 7] = [
    "2024-03-31T02:30:00.5+01:00\0Europe/Berlin",
    "Mon, 4 Mar 2024 10:00:00 GMT",
    "1700000000.25\0-03:30",
    "2024-03-01",
    "1h30m",
    "7d",
    "yesterday",
];

#[derive(clap::Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
}

pub fn parsers() -> Vec<Parser> {
    let utf16 = "\u{feff}a,b\n1,2\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let published = references("datasets", "").into_iter().map(|file| {
        let lines = file.split_inclusive(|byte| *byte == b'\n');
        lines.take(8).flatten().copied().take(2_000).collect()
    });
    let parts = WORKBOOK.map(|(_, part)| part).join("\0");
    let (json, delimited): (Vec<_>, Vec<_>) =
        FILES.into_iter().partition(|(_, file)| file.starts_with(['[', '{']));
    let plain = |file: &[u8]| read(file, &Options::default());
    let bare =
        |files: &[(&str, &str)]| Vec::from_iter(files.iter().map(|(_, file)| Vec::from(*file)));
    let flagged = |name, files: &[(&str, &str)]| {
        parser(name, files.iter().map(|(flags, file)| join(flags, file)), |input| {
            let (flags, file) = split(input);
            let flags =
                ["import"].into_iter().chain(str::from_utf8(flags).ok()?.split_whitespace());
            read(file, &Flags::try_parse_from(flags).ok()?.options)
        })
    };
    vec![
        parser("delimited", bare(&delimited).into_iter().chain([utf16]).chain(published), plain),
        flagged("delimited", &delimited),
        parser("json", [bare(&json), references("lorawan", "senml")].concat(), plain),
        flagged("json", &json),
        parser("packed", [parquet(), gzip(READINGS), workbook(&parts)], plain),
        text_parser("workbook", [parts], move |input| plain(&workbook(input))),
        text_parser("time", TIMES, |input| {
            let (text, zone) = input.split_once('\0').map_or((input, None), |(a, b)| (a, Some(b)));
            let duration = priviot_table::parse_duration(text).ok().map(drop);
            let moment = priviot_table::parse_moment(text, zone).ok().map(drop);
            priviot_table::parse_time(text, zone).ok().map(drop).or(moment).or(duration)
        }),
    ]
}

/// Whatever opens must read whole, and can be written out again.
fn read(file: &[u8], options: &Options) -> Option<()> {
    let table = Table::open(write("input", file), options).ok()?;
    let names = Vec::from_iter(table.columns().iter().map(|column| column.name.clone()));
    let mut writers = [Format::Csv, Format::Jsonl]
        .map(|format| Writer::new(std::io::sink(), format, &names, true).unwrap());
    let mut rows = 0;
    let outcome = table.for_each_row(|row| {
        assert_eq!(row.len(), names.len());
        writers.iter_mut().for_each(|writer| writer.write_row(row).unwrap());
        rows += 1;
        Ok(())
    });
    assert_eq!(outcome.map(|()| rows).unwrap(), table.row_count());
    Some(())
}

fn workbook(parts: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, part) in
        WORKBOOK.map(|(name, _)| name).into_iter().zip(parts.split('\0')).chain(WORKBOOK_LINKS)
    {
        archive.start_file(name, stored).unwrap();
        archive.write_all(part.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(text.as_bytes()).unwrap();
    packed.finish().unwrap()
}

fn parquet() -> Vec<u8> {
    let names = ["at", "count", "value", "wet", "site"].map(String::from);
    let types = [
        ValueType::Microseconds,
        ValueType::Integer,
        ValueType::Number,
        ValueType::Bool,
        ValueType::Text,
    ];
    let mut writer =
        Writer::new(Vec::new(), Format::Parquet, &names, false).unwrap().with_types(types);
    let time = Value::Time("2024-01-01T00:00:00Z".parse().unwrap());
    let row = [time, Value::Integer(3), Value::Number(0.5), Value::Bool(true), Value::Text("a")];
    [row, [Value::Missing; 5], row].iter().for_each(|row| writer.write_row(row).unwrap());
    writer.finish().unwrap()
}
