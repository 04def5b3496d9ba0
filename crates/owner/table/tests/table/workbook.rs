use std::io::{Cursor, Write};

use priviot_error::Code;
use rust_xlsxwriter::{Format, Workbook};

use crate::{open, read, refused};

/// A sheet of notes, then each of `sheets` with a title above a table that starts in column B.
fn workbook(sheets: &[&str]) -> Vec<u8> {
    let date = Format::new().set_num_format("dd/mm/yyyy");
    let clock = Format::new().set_num_format("hh:mm");
    let mut book = Workbook::new();
    book.add_worksheet()
        .set_name("Notes")
        .unwrap()
        .write_column(0, 0, ["Read me", "first"])
        .unwrap();
    for name in sheets {
        let sheet = book.add_worksheet().set_name(*name).unwrap();
        sheet.write(0, 0, "Boiler log").unwrap();
        sheet.write_row(2, 1, ["Date", "Time", "site", "temp", "ok"]).unwrap();
        for (row, temperature) in [(3, 1.234), (5, -20.0)] {
            sheet.write_with_format(row, 1, 45_352, &date).unwrap();
            sheet.write_with_format(row, 2, f64::from(row) / 24.0, &clock).unwrap();
            sheet.write(row, 3, *name).unwrap().write(row, 4, temperature).unwrap();
        }
        sheet.write(3, 5, true).unwrap();
    }
    book.save_to_buffer().unwrap()
}

#[test]
fn the_one_sheet_with_a_table_is_read_with_its_types() {
    let expected = "Time|site|temp|ok / 2024-03-01T03:00:00Z|'East'|1.234|true / 2024-03-01T05:00:00Z|'East'|-20.0|_";
    assert_eq!(read(workbook(&["East"]), ""), expected);
    assert_eq!(read(workbook(&["East"]), "--skip-lines 2 --decimal comma"), expected);
}

#[test]
fn several_tables_need_a_sheet_which_is_part_of_the_digest() {
    let book = workbook(&["East", "West"]);
    refused(&book, "", Code::Ambiguous, &["--sheet", "East", "West"]);
    refused(&book, "--sheet Wets", Code::NotFound, &["did you mean \"West\""]);
    assert!(read(&book, "--sheet west").contains("'West'"));
    let digest = |flags| open(&book, flags).digest();
    assert_eq!(digest("--sheet west"), digest("--sheet 3"));
    assert_ne!(digest("--sheet west"), digest("--sheet east"));
}

#[test]
fn a_damaged_or_swollen_workbook_is_refused() {
    refused(&workbook(&["East"])[..900], "", Code::BadInput, &["xlsx"]);
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let quick = zip::write::SimpleFileOptions::default().compression_level(Some(1));
    archive.start_file("xl/sharedStrings.xml", quick).unwrap();
    for _ in 0..257 {
        archive.write_all(&vec![b' '; 1 << 20]).unwrap();
    }
    refused(archive.finish().unwrap().into_inner(), "", Code::Limit, &["256 MiB"]);
}
