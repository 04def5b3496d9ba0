//! Values as people write them, for the command's flags and for requests that come as JSON.

use std::{path::Path, time::Duration};

use jiff::Timestamp;
use priviot_error::{Code, Error, Result};
use priviot_files::Draft;
use priviot_frame::{Cipher, Suite};
use priviot_learn::Period;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use zeroize::Zeroizing;

pub use priviot_analytics::zone::parse_period;

const TEXT_BYTES_MAX: u64 = 16 << 20;

pub fn parse_size(text: &str) -> Result<u64> {
    parse_size::parse_size(text).ok().filter(|&bytes| bytes > 0).ok_or_else(|| {
        Code::Usage.error(format!("{text:?} is not a size"), "write a size such as 64MiB or 2GiB")
    })
}

pub fn parse_duration(text: &str) -> Result<Duration> {
    priviot_table::parse_duration(text).map(|duration| duration.unsigned_abs())
}

/// A variant of an enum, by the name that it has in a request.
pub fn parse_choice<T: DeserializeOwned>(name: &str) -> Result<T> {
    serde_json::from_value(name.into())
        .map_err(|error| Code::Usage.error(error.to_string(), "choose one of those"))
}

fn parse_cipher(name: &str) -> Result<Cipher> {
    let found = Cipher::ALL.iter().copied().find(|cipher| cipher.name() == name);
    found.ok_or_else(|| {
        Error::unknown_name("cipher", name, Cipher::ALL.iter().map(|cipher| cipher.name()))
    })
}

/// With the cipher's full tag, unless `tag_bytes` shortens it.
pub fn suite(cipher: Cipher, tag_bytes: Option<u8>) -> Result<Suite> {
    tag_bytes.map_or(Ok(Suite::full(cipher)), |bytes| {
        Suite::try_from((cipher, bytes)).map_err(|error| {
            Code::Usage.error(error.to_string(), format!("it allows {:?}", cipher.tag_lengths()))
        })
    })
}

/// The start of a file's name in the working folder, whatever `name` holds.
pub fn file_stem(name: &str) -> String {
    const CHARACTERS_MAX: usize = 50;
    let safe = |(index, character): (usize, char)| {
        if character.is_alphanumeric() || (character == '-' && index > 0) { character } else { '_' }
    };
    name.chars().take(CHARACTERS_MAX).enumerate().map(safe).collect()
}

/// Names the file that an error is about.
pub fn in_file(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.within(path.display())
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(priviot_text::decode(&priviot_files::read(path, TEXT_BYTES_MAX)?).into_owned())
}

/// A time, or a duration that stands for so long ago.
pub(crate) fn moment(text: Option<&str>, zone: Option<&str>) -> Result<Option<Timestamp>> {
    text.map(|text| priviot_table::parse_moment(text, zone)).transpose()
}

pub(crate) fn exposed(secret: &Option<Zeroizing<String>>) -> Option<&str> {
    secret.as_deref().map(String::as_str)
}

/// Starts a file that was asked for, so that a wrong path fails before the work is done.
pub(crate) fn draft(path: Option<&Path>) -> Result<Option<Draft>> {
    path.map(Draft::output).transpose()
}

/// `bytes` is called only if there is a file.
pub(crate) fn finish(draft: Option<Draft>, bytes: impl FnOnce() -> Vec<u8>) -> Result<()> {
    draft.map_or(Ok(()), |draft| draft.with(&bytes())?.replace())
}

fn written<'de, D: Deserializer<'de>, T>(
    input: D,
    parse: fn(&str) -> Result<T>,
) -> Result<Option<T>, D::Error> {
    let parsed = Option::<String>::deserialize(input)?.as_deref().map(parse).transpose();
    parsed.map_err(refusal)
}

/// One that is also a file, whose reader checks its format.
pub(crate) fn document<'de, D: Deserializer<'de>, T>(
    input: D,
    read: fn(&[u8]) -> Result<T>,
) -> Result<T, D::Error> {
    read(serde_json::Value::deserialize(input)?.to_string().as_bytes()).map_err(refusal)
}

fn refusal<E: serde::de::Error>(error: Error) -> E {
    E::custom(format!("{error}; {}", error.hint))
}

pub(crate) fn size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    written(input, parse_size)
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    written(input, parse_duration)
}

pub(crate) fn period<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Period>, D::Error> {
    written(input, parse_period)
}

pub(crate) fn cipher<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Cipher>, D::Error> {
    written(input, parse_cipher)
}

/// With commas between them.
pub(crate) fn durations<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Duration>, D::Error> {
    Ok(written(input, |list| list.split(',').map(parse_duration).collect())?.unwrap_or_default())
}
