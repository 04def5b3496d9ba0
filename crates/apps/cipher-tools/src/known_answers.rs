//! Known-answer files in the format of NIST's lightweight cryptography process.

use std::{collections::HashMap, fs::File, io::Read, path::Path};

use priviot_cipher::{Cipher, KEY_BYTES, Key, Suite};
use priviot_error::{Code, Error, Result};

/// An official file has about 260,000 bytes.
pub const FILE_BYTES_MAX: u64 = 64 << 20;
const FIELDS: [&str; 6] = ["Count", "Key", "Nonce", "PT", "AD", "CT"];
const FORMAT_HINT: &str =
    "give each record the lines Count, Key, Nonce, PT, AD and CT, as `Name = HEX`";

#[derive(Clone, Debug)]
pub struct Record {
    /// Where the record starts in its file.
    pub line: usize,
    pub key: Vec<u8>,
    pub nonce: Vec<u8>,
    pub plaintext: Vec<u8>,
    pub associated_data: Vec<u8>,
    /// The ciphertext, then the tag.
    pub sealed: Vec<u8>,
}

/// Checks every record of a file in both directions, and gives their number.
pub fn check_file(path: &Path, cipher: Cipher) -> Result<usize> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::file("read", path, &error))?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        let cause = format!("{} is larger than {} MiB", path.display(), FILE_BYTES_MAX >> 20);
        return Err(Code::Limit.error(cause, "split it between two records"));
    }
    check(&parse(&priviot_text::decode(&bytes))?, cipher)
}

/// Fails on any mismatch, and if there are no records.
pub fn check(records: &[Record], cipher: Cipher) -> Result<usize> {
    let Some(first) = records.first() else {
        return Err(Code::BadInput.error("the file has no records", FORMAT_HINT));
    };
    let mut mismatches =
        records.iter().filter_map(|record| Some((record.line, record.check(cipher).err()?)));
    let Some((line, reason)) = mismatches.next() else { return Ok(records.len()) };
    let passed = records.len() - 1 - mismatches.count();
    let total = records.len();
    let hint = match Cipher::ALL.iter().find(|&&other| first.check(other).is_ok()) {
        Some(&other) if other != cipher => format!("the file matches --cipher {}", other.name()),
        _ => format!("check that the code which wrote the file implements {}", cipher.title()),
    };
    let cause =
        format!("{passed} of {total} records passed; in the record at line {line}, {reason}");
    Err(Code::BadInput.error(cause, hint))
}

/// A record ends at a blank line or at the next `Count`. Lines that start with `#` are comments.
pub fn parse(text: &str) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    let mut fields = HashMap::new();
    let mut start = 0;
    let lines = text.lines().map(str::trim).chain([""]);
    for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.starts_with('#')) {
        let malformed = |what| Code::BadInput.error(format!("line {number} {what}"), FORMAT_HINT);
        let (name, value) = line.split_once('=').unwrap_or_default();
        let name = FIELDS.into_iter().find(|field| field.eq_ignore_ascii_case(name.trim()));
        if (line.is_empty() || name == Some("Count")) && !fields.is_empty() {
            records.push(Record::from_fields(start, std::mem::take(&mut fields))?);
        }
        if line.is_empty() {
            continue;
        }
        if fields.is_empty() {
            start = number;
        }
        let name = name.ok_or_else(|| malformed("is not a field of an AEAD record"))?;
        let bytes = match name {
            "Count" => Vec::new(),
            _ => hex::decode(value.trim()).map_err(|_| malformed("is not whole bytes in hex"))?,
        };
        if fields.insert(name, bytes).is_some() {
            return Err(malformed("repeats a field of its record"));
        }
    }
    Ok(records)
}

impl Record {
    fn from_fields(line: usize, mut fields: HashMap<&str, Vec<u8>>) -> Result<Self> {
        let mut take = |name: &str| {
            let cause = || format!("the record at line {line} has no {name}");
            fields.remove(name).ok_or_else(|| Code::BadInput.error(cause(), FORMAT_HINT))
        };
        Ok(Self {
            line,
            key: take("Key")?,
            nonce: take("Nonce")?,
            plaintext: take("PT")?,
            associated_data: take("AD")?,
            sealed: take("CT")?,
        })
    }

    /// The error says what differs. The tag's length is whatever CT has beyond PT.
    fn check(&self, cipher: Cipher) -> Result<(), String> {
        let Self { nonce, plaintext, associated_data, .. } = self;
        let wrong_length = |field, found: usize, wanted: usize| {
            format!("{field} has {found} bytes, and {} takes {wanted}", cipher.name())
        };
        let key = (self.key[..].try_into().map(Key::new))
            .map_err(|_| wrong_length("Key", self.key.len(), KEY_BYTES))?;
        if nonce.len() != cipher.nonce_bytes() {
            return Err(wrong_length("Nonce", nonce.len(), cipher.nonce_bytes()));
        }
        let (ciphertext, tag) =
            self.sealed.split_at_checked(plaintext.len()).ok_or("CT is shorter than PT")?;
        let tag_bytes = tag.len().try_into().map_err(|_| "CT is far longer than PT")?;
        let suite = Suite::try_from((cipher, tag_bytes)).map_err(|error| error.to_string())?;

        let mut message = plaintext.clone();
        let mut our_tag = vec![0; tag.len()];
        (suite.encrypt(&key, nonce, associated_data, &mut message, &mut our_tag))
            .map_err(|_| format!("PT is too long for {}", cipher.name()))?;
        if let Some(offset) = message.iter().zip(ciphertext).position(|(a, b)| a != b) {
            return Err(format!("the ciphertext differs from byte {offset}"));
        }
        if our_tag != tag {
            return Err(format!("the tag should be {}", hex::encode_upper(our_tag)));
        }
        let opened = suite.decrypt(&key, nonce, associated_data, &mut message, tag);
        if opened.is_err() || message != *plaintext {
            return Err("CT does not decrypt to PT".into());
        }
        Ok(())
    }
}
