use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use priviot_error::Code;

use crate::{lines, open, open_path, refused};

/// More rows than the first plan is made from, and then `last`.
fn long(row: &str, last: &str) -> String {
    format!("a\tb\n{}1\t{last}\n", format!("1\t{row}\n").repeat(51_000))
}

#[test]
fn the_last_row_counts_as_much_as_the_first() {
    for (row, last, first_read) in [
        ("1", "2.5", "1|1.0"),
        ("1.234", "2,5", "1|1234.0"),
        ("01/02/2024", "01/13/2024", "1|2024-01-02T00:00:00Z"),
        ("", "7", "1|_"),
        ("yes", "maybe", "1|'yes'"),
        ("1", "123456789012345678901", "1|'1'"),
    ] {
        assert_eq!(lines(&open(long(row, last), ""))[1], first_read);
    }
    refused(long("1", "ERR"), "", Code::BadInput, &["line 51002"]);
    refused(long("1", "1,234"), "", Code::Ambiguous, &["line 51002"]);
    refused(long("OFF", "1") + &"1\t2\n".repeat(60_000), "", Code::BadInput, &["OFF"]);
}

#[test]
fn the_digest_covers_the_content_and_the_start_but_not_the_compression() {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let members = [gzip("v\n1\n"), gzip("2\n")].concat();
    let plain = open("v\n1\n2\n", "").digest();
    assert_eq!(lines(&open(&members, "")), ["v", "1", "2"]);
    assert_eq!(open(&members, "").digest(), plain);
    assert_ne!(open("v\n1\n3\n", "").digest(), plain);
    assert_ne!(open(&members, "--start 2024-03-01 --interval 1s").digest(), plain);
    refused(&members[..members.len() - 3], "", Code::BadInput, &["gzip"]);
}

#[test]
fn a_change_between_the_passes_is_an_error_even_with_the_same_size_and_date() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "v\n1\n2\n").unwrap();
    let table = open_path(file.path(), "");
    let modified = fs::metadata(&file).unwrap().modified().unwrap();
    for content in ["v\n2\n1\n", "v\n1\n2\n3\n", "v\n1\n"] {
        fs::write(&file, content).unwrap();
        file.as_file().set_modified(modified).unwrap();
        assert_eq!(table.for_each_row(|_| Ok(())).unwrap_err().code, Code::Conflict);
    }
}

#[cfg(unix)]
#[test]
fn a_pipe_can_be_read_twice() {
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"v\n1\n").unwrap();
    drop(writer);
    let table = open_path(format!("/dev/fd/{}", reader.as_raw_fd()).as_ref(), "");
    assert_eq!([lines(&table), lines(&table)], [["v", "1"]; 2]);
}
