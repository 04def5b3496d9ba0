//! JSON files that carry their format, however an editor saved them.

use priviot_error::{Error, Result};
use serde::{Deserialize, de::DeserializeOwned};
use zeroize::Zeroizing;

/// Reads `format` before all else, since a later one may have any other keys.
pub fn parse<T: DeserializeOwned>(
    what: &str,
    newest_format: u64,
    file: &[u8],
    malformed: impl FnOnce(serde_json::Error) -> Error,
) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    // A file may hold a key, so the text is wiped.
    let text = Zeroizing::new(priviot_text::decode(file).into_owned());
    let json = text.as_bytes();
    match serde_json::from_slice(json) {
        Ok(Versioned { format }) if format > newest_format => {
            Err(Error::newer_format(what, format))
        }
        _ => serde_json::from_slice(json).map_err(malformed),
    }
}

#[cfg(test)]
mod tests {
    use priviot_error::Code;

    use super::*;

    #[derive(Debug, Deserialize)]
    struct Named {
        name: String,
    }

    fn name(file: &[u8]) -> Result<String, Code> {
        let parsed = parse("the file", 1, file, |_| Code::BadInput.error("", ""));
        parsed.map(|Named { name }| name).map_err(|error| error.code)
    }

    #[test]
    fn each_way_of_saving_gives_the_same_value_or_the_same_refusal() {
        for (json, expected) in [
            ("{\"name\": \"Größe 🌱\",\r\n\"format\": 1}\r\n", Ok("Größe 🌱".into())),
            (r#"{"name": [], "format": 2}"#, Err(Code::NewerFormat)),
            (r#"{"format": 1}"#, Err(Code::BadInput)),
        ] {
            let marked = format!("\u{feff}{json}");
            let utf16 = [u16::to_le_bytes, u16::to_be_bytes]
                .map(|bytes| Vec::from_iter(marked.encode_utf16().flat_map(bytes)));
            for file in [json.as_bytes(), marked.as_bytes(), &utf16[0], &utf16[1]] {
                assert_eq!(name(file), expected);
            }
        }
    }
}
