//! A payload of any size under a capsule. It goes in chunks, of which only the last is short, so
//! memory stays constant and a file that is cut anywhere fails.

use std::io::{self, Read, Write};

use priviot_error::{Code, Error, Result};
use zeroize::Zeroizing;

use crate::{Access, Bulletin, CAPSULE_BYTES_MAX, Capsule, Secret, Sequence, capsule::altered};

const MAGIC: &[u8; 11] = b"priviot abe";
const FORMAT: u8 = 1;
const CHUNK_BYTES: usize = 64 << 10;

/// The context of a file. Whatever else uses an envelope has its own, and so opens no file.
pub const FILE: &[u8] = b"file";

/// Fills `buffer` with the next `bytes`, or with all that is left.
fn fill(from: &mut impl Read, bytes: usize, buffer: &mut Vec<u8>) -> Result<()> {
    buffer.clear();
    from.take(bytes as u64).read_to_end(buffer).map(drop).map_err(|error: io::Error| {
        Code::Io.error(format!("cannot read the input: {error}"), "check the path and the disk")
    })
}

/// Returns the size of the payload. It opens only under the same `context`.
pub fn seal(
    bulletin: &Bulletin,
    access: &Access,
    context: &[u8],
    mut from: impl Read,
    mut to: impl Write,
) -> Result<u64> {
    let (capsule, secret) = Capsule::seal(bulletin, access)?;
    let capsule = capsule.to_bytes();
    let length = (capsule.len() as u32).to_be_bytes();
    to.write_all(&[MAGIC, &[FORMAT][..], &length, &capsule].concat()).map_err(Error::output)?;
    let mut sequence = Sequence::new(&secret);
    let mut total = 0;
    let mut chunk = Zeroizing::new(Vec::with_capacity(CHUNK_BYTES));
    loop {
        fill(&mut from, CHUNK_BYTES, &mut chunk)?;
        to.write_all(&sequence.seal(context, &chunk)).map_err(Error::output)?;
        total += chunk.len() as u64;
        if chunk.len() < CHUNK_BYTES {
            return to.flush().map(|()| total).map_err(Error::output);
        }
    }
}

/// Writes only authentic chunks, but they are the whole payload only if this succeeds.
pub fn open(
    unlock: impl FnOnce(&Capsule) -> Result<Secret>,
    context: &[u8],
    mut from: impl Read,
    mut to: impl Write,
) -> Result<u64> {
    let mut sequence = Sequence::new(&unlock(&read_capsule(&mut from)?)?);
    let mut sealed = Vec::new();
    let mut total = 0;
    loop {
        fill(&mut from, CHUNK_BYTES + Sequence::TAG_BYTES, &mut sealed)?;
        let chunk = sequence.open(context, &sealed).ok_or_else(altered)?;
        to.write_all(&chunk).map_err(Error::output)?;
        total += chunk.len() as u64;
        if chunk.len() < CHUNK_BYTES {
            return to.flush().map(|()| total).map_err(Error::output);
        }
    }
}

fn read_capsule(from: &mut impl Read) -> Result<Capsule> {
    let mut bytes = Vec::new();
    fill(from, MAGIC.len() + 5, &mut bytes)?;
    let length = match bytes.strip_prefix(MAGIC) {
        Some(&[FORMAT, a, b, c, d]) => u32::from_be_bytes([a, b, c, d]) as usize,
        Some(&[format, ..]) if format > FORMAT => {
            return Err(Error::newer_format("the ciphertext", format));
        }
        Some(_) => return Err(altered()),
        None => {
            return Err(Code::BadInput.error(
                "this does not start as a file from `priviot abe encrypt` does",
                "check the path; a share is read with `priviot export FILE --key KEY`",
            ));
        }
    };
    if length > CAPSULE_BYTES_MAX {
        return Err(altered());
    }
    fill(from, length, &mut bytes)?;
    Capsule::from_bytes(&bytes)
}
