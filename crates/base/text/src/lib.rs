//! Turns bytes into text. A byte-order mark names the encoding, and is no part of the text.

mod duration;

use std::{borrow::Cow, io::Read};

pub use duration::parse_duration;
pub use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Of a file that is read whole. Sound UTF-8 is not copied, so a secret stays in one place.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// The same for a file of any length, as UTF-8. With no `encoding`, unmarked bytes pass unchecked.
pub fn decode_stream(bytes: impl Read, encoding: Option<&'static Encoding>) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .strip_bom(true)
        .utf8_passthru(true)
        .build(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_is_marked() {
        let marked = "\u{feff}Łódź";
        let in_utf16 =
            |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(bytes));
        for file in
            ["Łódź".into(), marked.into(), in_utf16(u16::to_le_bytes), in_utf16(u16::to_be_bytes)]
        {
            assert_eq!(decode(&file), "Łódź");
            assert_eq!(std::io::read_to_string(decode_stream(&file[..], None)).unwrap(), "Łódź");
        }
    }
}
