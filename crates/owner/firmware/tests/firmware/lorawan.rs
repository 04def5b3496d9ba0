use priviot_firmware::lorawan::Link;
use priviot_frame::Suite;

fn rows(link: &str, row_bytes: usize) -> Result<usize, String> {
    let rows = link.parse().and_then(|link: Link| link.rows_per_frame(row_bytes, Suite::default()));
    rows.map_err(|error| format!("{}; {}", error.cause, error.hint))
}

#[test]
fn a_frame_fits_up_to_the_last_byte() {
    for (link, limit) in [("EU868:DR0", 51), ("us915-dr1", 53), ("AU915-nodwell/DR3", 115)] {
        assert_eq!(rows(link, limit - 27), Ok(1));
        assert!(rows(link, limit - 26).unwrap_err().contains(&format!("at most {limit};")));
    }
    assert_eq!(rows("EU868:DR0", 8), Ok(3));
}

#[test]
fn a_refusal_says_what_would_fit() {
    assert!(rows("US915:DR0", 1).unwrap_err().ends_with("at most 11; use DR1 or faster"));
    let remedies = "use DR3 or faster, or pass --tag-bytes 10, or shrink the row to 24 bytes";
    assert!(rows("EU868:DR0", 30).unwrap_err().ends_with(remedies));
    assert!(rows("EU868", 1).unwrap_err().contains("like EU868:DR0"));
    assert!(rows("EU886:DR0", 1).unwrap_err().contains("did you mean \"EU868\""));
    assert!(rows("AS923:DR0", 1).unwrap_err().contains("one of: DR2,"));
    assert!(rows("US915:DR99", 1).is_err());
}
