use jiff::Timestamp;
use priviot_table::{Class, Format, Options, Value, Writer};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{lines, open_with, options};

fn write(format: Format, names: &[String], rows: &[Vec<Value<'_>>], escape: bool) -> String {
    let mut writer = Writer::new(Vec::new(), format, names, escape).unwrap();
    for row in rows {
        writer.write_row(row).unwrap();
    }
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

#[test]
fn formulas_are_escaped_in_csv_text_and_names_only() {
    let names = ["=a".to_owned(), "n".to_owned()];
    let rows = [vec![Value::Text("@SUM(1)"), Value::Number(-0.1)], vec![Value::Missing; 2]];
    assert_eq!(write(Format::Csv, &names, &rows, true), "\"'=a\",n\n\"'@SUM(1)\",-0.1\nNA,\n");
    assert_eq!(write(Format::Csv, &names, &rows, false), "=a,n\n@SUM(1),-0.1\nNA,\n");
    let json = "{\"=a\":\"@SUM(1)\",\"n\":-0.1}\n{\"=a\":null,\"n\":null}\n";
    assert_eq!(write(Format::Jsonl, &names, &rows, true), json);
}

#[test]
fn long_texts_leave_a_parquet_writer_before_it_finishes() {
    let mut out = Vec::new();
    let text = "x".repeat(16_000);
    let mut writer = Writer::new(&mut out, Format::Parquet, &["text".into()], false).unwrap();
    (0..2_200).for_each(|_| writer.write_row(&[Value::Text(&text)]).unwrap());
    drop(writer);
    assert!(out.starts_with(b"PAR1"));
}

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 1_000,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

const LABEL: &str = "(NA|null|Total|None|# c|-|'=|[-=+@' \",;|\t\r\n\\\\#aé]){1,4}";
type Row = (Option<i64>, Option<f64>, Option<bool>, Option<i64>, Option<String>, Option<String>);

fn row() -> impl Strategy<Value = Row> {
    use proptest::{num::f64, option::of};
    let number = f64::POSITIVE | f64::NEGATIVE | f64::NORMAL | f64::SUBNORMAL | f64::ZERO;
    (
        any::<Option<i64>>(),
        of(number),
        any::<Option<bool>>(),
        any::<Option<i64>>(),
        of(LABEL),
        of(LABEL),
    )
}

fn values<'a>(row: &'a Row, columns: &[usize]) -> Vec<Value<'a>> {
    let all = [
        row.0.map(Value::Integer),
        row.1.map(Value::Number),
        row.2.map(Value::Bool),
        row.3.map(|nanoseconds| {
            Value::Time(Timestamp::from_nanosecond(nanoseconds.into()).unwrap())
        }),
        row.4.as_deref().map(Value::Text),
        row.5.as_deref().map(Value::Text),
    ];
    columns.iter().map(|&column| all[column].unwrap_or(Value::Missing)).collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn what_is_written_reads_back(
        rows in prop::collection::vec(row(), 1..6),
        columns in prop::sample::subsequence(vec![0, 1, 2, 3, 4, 5], 1..=6).prop_shuffle(),
    ) {
        let all = [("count", Class::Number), ("=x, y", Class::Number), ("2024", Class::Bool),
            ("when", Class::Time), ("site name", Class::Label), ("#note", Class::Label)];
        let expected: Vec<_> = columns.iter().map(|&c| (all[c].0.to_owned(), all[c].1)).collect();
        let names: Vec<_> = expected.iter().map(|(name, _)| name.clone()).collect();
        let rows: Vec<_> = rows.iter().map(|row| values(row, &columns)).collect();
        let options = Options { expected, ..Options::default() };
        for format in [Format::Csv, Format::Jsonl] {
            let text = write(format, &names, &rows, true);
            let table = open_with(&text, &options).unwrap_or_else(|e| panic!("{e} in {text:?}"));
            prop_assert_eq!(&lines(&table)[0], &names.join("|"), "{:?}", text);
            let mut wanted = rows.iter();
            table.for_each_row(|row| {
                assert_eq!(Some(row), wanted.next().map(Vec::as_slice), "{text:?}");
                Ok(())
            }).unwrap();
            prop_assert_eq!(wanted.len(), 0, "{:?}", text);
        }
    }

    #[test]
    fn any_text_gives_an_error_or_rows_of_the_promised_kinds(
        text in r#"(\[\{"bn":"d",|\{"a":|"v":|"t":|2024-03-01|10:30|1e308|Mar|[-0-9 ,;.:/"'\t\n\r\\\[\]{}()#$%eé−１]){0,40}"#,
        flags in prop::sample::select(vec!["", "--skip-bad-rows", "--header --units-row true",
            "--time-column c1 --time-unit days", "--input-format json", "--input-format senml"]),
    ) {
        match open_with(&text, &options(flags)) {
            Ok(table) => prop_assert!(lines(&table).len() > 1),
            Err(error) => prop_assert!(!error.hint.is_empty()),
        }
    }
}
