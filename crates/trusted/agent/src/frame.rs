//! Messages on a byte stream: a 32-bit big-endian length, then that many bytes.

use std::io::{self, Read, Write};

use priviot_error::{Code, Error, Result};
use serde::de::DeserializeOwned;

pub const LENGTH_BYTES: usize = 4;
/// On a socket: the largest message under the largest capsule, or an agent's provisions.
pub const BYTES_MAX: usize = 4 << 20;
/// Between a host and its worker, which may answer one frame with several.
pub const WORKER_BYTES_MAX: usize = 4 * BYTES_MAX;

pub fn write(stream: &mut impl Write, payload: &[u8]) -> io::Result<()> {
    let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), payload].concat())
}

pub fn read(stream: &mut impl Read, bytes_max: usize) -> io::Result<Vec<u8>> {
    let mut length = [0; LENGTH_BYTES];
    stream.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > bytes_max {
        return Err(io::Error::other("it speaks another protocol"));
    }
    // Memory follows the bytes that arrive, and not the length that is claimed.
    let mut payload = Vec::with_capacity(length.min(64 << 10));
    if stream.take(length as u64).read_to_end(&mut payload)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(payload)
}

/// Whether `bytes` start with all of a frame.
pub fn is_whole(bytes: &[u8]) -> bool {
    let frame = bytes.split_first_chunk();
    frame.is_some_and(|(length, rest)| rest.len() >= u32::from_be_bytes(*length) as usize)
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    priviot_job::decode("", bytes).map_err(|_| violation())
}

pub fn violation() -> Error {
    Code::Tampered.error(
        "a message came that the protocol does not allow here",
        "check the address, and use one version of priviot on devices and agents",
    )
}
