use priviot_error::Code;
use priviot_table::{Class, Kind, Options};

use crate::{lines, open, open_with, read, refused, warns};

/// Reads `cells` as the second column of a tab-separated file.
#[track_caller]
fn column(cells: &[&str], flags: &str) -> String {
    let rows = lines(&open(file(cells), flags));
    rows[1..].iter().map(|row| &row[2..]).collect::<Vec<_>>().join(" ")
}

fn file(cells: &[impl AsRef<str>]) -> String {
    cells.iter().fold("n\tv\n".to_owned(), |text, cell| text + "1\t" + cell.as_ref() + "\n")
}

#[test]
fn numbers_are_read_however_they_are_written() {
    let cases: [(&[&str], &str); 10] = [
        (&["00202", "+5", "-7"], "202 5 -7"),
        (&["3504.", ".5", "3.38e-005"], "3504.0 0.5 3.38e-5"),
        (&["1,234", "1,234,567", "12,34,567"], "1234 1234567 1234567"),
        (&["1,234", "2.5"], "1234.0 2.5"),
        (&["1,234", "2,5", "1.234,5", "1\u{a0}000"], "1.234 2.5 1234.5 1000.0"),
        (&["1.234", "1'000.5"], "1.234 1000.5"),
        (&["−1.5", "(2.5)", "3.5-", "２１.５"], "-1.5 -2.5 -3.5 21.5"),
        (&["$1,200.50", "-$3", "4"], "1200.5 -3.0 4.0"),
        (&["21.5 m3", "2m3"], "21.5 2.0"),
        (
            &["9223372036854775807", "-9223372036854775808"],
            "9223372036854775807 -9223372036854775808",
        ),
    ];
    for (cells, expected) in cases {
        assert_eq!(column(cells, ""), expected);
    }
    assert_eq!(open(file(&["45 %", "47%"]), "").columns()[1].unit.as_deref(), Some("%"));
    assert_eq!(column(&["2 kg", "3 kg", "300 g"], ""), "2.0 3.0 0.3");
}

#[test]
fn a_comma_before_three_digits_needs_evidence_or_a_flag() {
    let cells = ["1,234", "12"];
    refused(file(&cells), "", Code::Ambiguous, &["line 2", "\"v\"", "1,234", "--decimal"]);
    assert_eq!(column(&cells, "--decimal point"), "1234 12");
    assert_eq!(column(&cells, "--decimal comma"), "1.234 12.0");
    assert_eq!(read("a;b\n1,234;0,5\n", ""), "a|b / 1.234|0.5");
    refused("a;b\n1.234;5\n", "", Code::Ambiguous, &["1.234", "--decimal comma"]);
    assert_eq!(read("a;b\n1.234;0.5\n", ""), "a|b / 1.234|0.5");
}

#[test]
fn no_digit_is_lost() {
    assert_eq!(column(&["89014103211118510720", "7"], ""), "'89014103211118510720' '7'");
    refused(
        file(&["1.5", "9007199254740993"]),
        "",
        Code::BadInput,
        &["line 3", "digits", "--text"],
    );
    assert_eq!(column(&["\"007\"", "\"12\""], ""), "'007' '12'");
}

#[test]
fn a_stray_word_is_a_bad_row_and_not_a_category() {
    let cells = ["1.5", "ERR", "2.5", "inf"];
    refused(
        file(&cells),
        "",
        Code::BadInput,
        &["sample, line 3, column \"v\"", "ERR", "--missing"],
    );
    refused("t,v\n1,2\n\nERR,OFF\n3,4\n", "", Code::BadInput, &["line 4", "ERR"]);
    refused("1,ERR\n2,5\n3,6\n", "", Code::BadInput, &["line 1", "ERR"]);
    assert_eq!(column(&cells, "--missing ERR --missing inf"), "1.5 _ 2.5 _");
    assert_eq!(column(&cells, "--category v"), "'1.5' 'ERR' '2.5' 'inf'");
    let table = open(file(&cells), "--skip-bad-rows");
    assert_eq!(
        (table.skipped_rows(), lines(&table).join(" / ").as_str()),
        (2, "n|v / 1|1.5 / 1|2.5")
    );
    warns(&table, "line 3");
    warns(&open(file(&["low", "low", "low", "3"]), "--header"), "1 of its 4 values");
}

#[test]
fn a_skipped_row_leaves_no_trace_in_the_kinds() {
    let table = open("n,s,v\n1,a,1\n99,z,oops\n2,b,2\n", "--skip-bad-rows");
    assert_eq!(table.columns()[0].kind, Kind::Integer { min: 1, max: 2 });
    assert_eq!(table.columns()[1].kind, Kind::Category { levels: vec!["a".into(), "b".into()] });
}

#[test]
fn a_row_stays_skipped_when_the_column_that_spoiled_it_is_dropped() {
    let content = "n,,v\n1,,1\nx,5,2\nx,6,3\n2,oops,4\n3,,5\n4,,6\n";
    let table = open(content, "--skip-bad-rows --header");
    assert_eq!(table.skipped_rows(), 3);
    assert_eq!(lines(&table), ["n|v", "1|1", "3|5", "4|6"]);
}

#[test]
fn missing_values_depend_on_the_column() {
    assert_eq!(
        column(&["1", "", "NA", "n/a", "NaN", "None", "?", "-", "#DIV/0!"], ""),
        "1 _ _ _ _ _ _ _ _"
    );
    assert_eq!(column(&["+", "-", "None", "?", "NA", "\"NA\""], ""), "'+' '-' 'None' _ _ 'NA'");
    assert_eq!(column(&["-999.0", "5", "-999"], "--missing -999"), "_ 5 _");
    assert_eq!(open(file(&["1", "", "NA"]), "").columns()[1].missing, 2);
    assert_eq!(open(file(&["", "NA"]), "").columns()[1].kind, Kind::Empty);
    refused("d,v\na,1\n,2\n", "--device-column d", Code::BadInput, &["line 3", "no device"]);
}

#[test]
fn only_whole_words_are_booleans_unless_asked() {
    assert_eq!(column(&["TRUE", "no", "On", "NA"], ""), "true false true _");
    assert_eq!(column(&["t", "f", "t"], ""), "'t' 'f' 't'");
    assert_eq!(column(&["0", "1"], ""), "0 1");
    assert_eq!(column(&["0", "Y"], "--bool v"), "false true");
}

#[test]
fn labels_are_a_category_while_they_repeat() {
    let is_category = |levels: usize, rows: usize, flags: &str| {
        let cells: Vec<_> = (0..rows).map(|row| format!("k{}", row % levels)).collect();
        matches!(open(file(&cells), flags).columns()[1].kind, Kind::Category { .. })
    };
    assert!(is_category(20, 20, "") && is_category(1_000, 3_000, ""));
    assert!(
        !is_category(100, 100, "")
            && !is_category(1_001, 3_000, "")
            && !is_category(2, 9, "--text v")
    );
    assert!(
        is_category(2_000, 2_000, "--category v")
            && is_category(70_000, 70_000, "--device-column v")
    );
    let cells: Vec<_> = (0..65_536).map(|row| row.to_string()).collect();
    refused(file(&cells), "--category v", Code::Limit, &["65535"]);
    warns(&open(file(&["Café", "cafe\u{301}"]), ""), "count as different");
}

#[test]
fn expected_columns_keep_their_class_and_spelling() {
    let expected =
        [("Site", Class::Label), ("OK", Class::Bool), ("when", Class::Time), ("x", Class::Number)];
    let options = Options {
        expected: expected.map(|(name, class)| (name.into(), class)).into(),
        ..Options::default()
    };
    let table = open_with("X, ok,SITE,When\n5,1,1,1700000000\n", &options).unwrap();
    assert_eq!(lines(&table), ["x|OK|Site|when", "5|true|'1'|2023-11-14T22:13:20Z"]);
    let error = open_with("x,site\nlow,a\n", &options).unwrap_err();
    assert!(error.cause.contains("line 2, column \"x\""), "{error}");
}

#[test]
fn a_sentinel_far_from_the_other_values_needs_a_word_from_the_user() {
    for sentinel in ["-200", "-999", "-9999", "-999.9", "65535", "9999", "-127"] {
        let content = format!("v\n12.5\n{sentinel}\n14\n");
        refused(
            &content,
            "",
            Code::Ambiguous,
            &["line 3", &format!("--missing {sentinel}"), "--not-missing"],
        );
        assert_eq!(read(&content, &format!("--missing {sentinel}")), "v / 12.5 / _ / 14.0");
        assert_eq!(open(&content, &format!("--not-missing {sentinel}")).columns()[0].missing, 0);
    }
    for real in ["1005\n999\n1006", "-60\n-99\n-80", "-900\n-200\n700", "100\n65535\n60000"] {
        assert_eq!(open(format!("v\n{real}\n"), "").row_count(), 3);
    }
}

#[test]
fn a_last_row_of_totals_goes_only_if_it_is_one() {
    let stations = |total| {
        format!("station,litres,price\nAral,120.25,1.71\nEsso,340,1.69\nTotal,{total},1.7\n")
    };
    assert_eq!(open(stations("460.3"), "").row_count(), 2);
    refused(stations("95"), "", Code::Ambiguous, &["line 4", "--keep-totals", "--drop-totals"]);
    assert_eq!(
        ["--keep-totals", "--drop-totals"].map(|flag| open(stations("95"), flag).row_count()),
        [3, 2]
    );
    assert_eq!(open("day,n\n2024-07-15,1\n2024-07-16,2\nTotal,99\n", "").row_count(), 2);
}

#[test]
fn a_zero_among_booleans_is_false() {
    assert_eq!(
        read("peak,n\n0,1\nfalse,2\n0,3\ntrue,4\n", ""),
        "peak|n / false|1 / false|2 / false|3 / true|4"
    );
}
