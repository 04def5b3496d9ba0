//! Many numbers as one string: Base64 of their little-endian bytes. That is shorter than digits, and
//! much quicker to write in constant time and to read.

use std::io;

use base64::{Engine, prelude::BASE64_STANDARD};
use base64ct::{Base64, Encoding};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// It serialises as bytes, which a result holds as [`quoted`].
#[derive(Clone, Debug, Default)]
pub struct Packed(pub Vec<f64>);

pub fn quoted(bytes: &[u8]) -> Vec<u8> {
    let mut text = vec![b'"'; Base64::encoded_len(bytes) + 2];
    let end = text.len() - 1;
    Base64::encode(bytes, &mut text[1..end]).expect("the text has the encoded length");
    text
}

/// For JSON that need not be written in constant time.
pub struct BytesQuoted;

impl serde_json::ser::Formatter for BytesQuoted {
    fn write_byte_array<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        bytes: &[u8],
    ) -> io::Result<()> {
        out.write_all(&quoted(bytes))
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = Vec::from_iter(self.0.iter().map(|number| number.to_le_bytes()));
        serializer.serialize_bytes(bytes.as_flattened())
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Only the owner reads it, so this may take the quick way.
        let bytes =
            BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(Self(bytes.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes)).collect()))
    }
}
