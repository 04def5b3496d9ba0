//! Choosing and naming columns, and reading a file as the last one was read.

use priviot_error::Code;
use priviot_table::Options;

use crate::{lines, open, open_with, options, read, refused, units};

const FIRST: &str = "When;Tmp;RH;Note\n13/07/2024 14:00;-40,5;-1;x\n";
const FLAGS: &str =
    "--timezone Europe/Berlin --rename Tmp=temp --unit temp=degF --missing -1 --columns temp,RH";

fn after(first: &str, flags: &str) -> Options {
    Options { last_time: Some(open(first, flags).recipe().clone()), ..Options::default() }
}

#[test]
fn columns_are_chosen_and_renamed_and_keep_what_their_headings_said() {
    assert_eq!(read(FIRST, FLAGS), "When|temp|RH / 2024-07-13T12:00:00Z|-40.5|_");
    let table = open(
        "\"Time, GMT+01:00\",T(°C),d\n2024-07-13 14:00,5,01/02/2024\n",
        "--rename T(°C)=t --columns t",
    );
    assert_eq!(
        (lines(&table)[1].as_str(), units(&table)),
        ("2024-07-13T13:00:00Z|5", vec!["", "°C"])
    );
    refused(FIRST, "--rename Tpm=temp", Code::NotFound, &["Tpm"]);
}

#[test]
fn the_next_file_of_a_source_needs_no_flags() {
    let next =
        open_with("When;Tmp;RH;Note\n01/08/2024 14:00;1,250;-1;x\n", &after(FIRST, FLAGS)).unwrap();
    assert_eq!(lines(&next), ["When|temp|RH", "2024-08-01T12:00:00Z|1.25|_"]);
    assert!(units(&next)[1] == "degF" && next.detected().as_last_time);

    let given = Options {
        last_time: after(FIRST, FLAGS).last_time,
        ..options("--timezone UTC --rename T2=temp")
    };
    let renamed = open_with("When;T2;RH;Note\n08/13/2024 14:00;2;3;x\n", &given).unwrap();
    assert_eq!(lines(&renamed), ["When|temp|RH", "2024-08-13T14:00:00Z|2|3"]);
}

#[test]
fn a_file_of_another_source_is_read_afresh() {
    let other = open_with("time,x,RH\n2024-08-01 14:00,1,-1\n", &after(FIRST, FLAGS)).unwrap();
    assert_eq!(lines(&other)[1], "2024-08-01T14:00:00Z|1|-1");
    assert!(!other.detected().as_last_time);
}
