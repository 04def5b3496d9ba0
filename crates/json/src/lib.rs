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
    let recoded = from_utf16(file);
    let json = recoded.as_ref().map_or(file, |text| text.as_bytes());
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    match serde_json::from_slice(json) {
        Ok(Versioned { format }) if format > newest_format => {
            Err(Error::newer_format(what, format))
        }
        _ => serde_json::from_slice(json).map_err(malformed),
    }
}

/// As Windows PowerShell redirects, and as Notepad saves "Unicode".
fn from_utf16(file: &[u8]) -> Option<Zeroizing<String>> {
    let unit = match file {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return None,
    };
    // Room for all of it, so that growing leaves no copy of a key behind.
    let mut text = Zeroizing::new(String::with_capacity(file.len() / 2 * 3));
    for character in char::decode_utf16(file.as_chunks().0.iter().copied().map(unit)) {
        text.push(character.ok()?);
    }
    Some(text)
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
