//! The records that the spool and the journal append to their files.

const MARK: [u8; 4] = *b"prvs";

/// `body`, after a mark, its length and its checksum.
pub fn encode(body: &[u8]) -> Vec<u8> {
    let length = body.len() as u32;
    let checksum = crc32fast::hash(body);
    [&MARK, &length.to_be_bytes(), &checksum.to_be_bytes(), body].concat()
}

/// The body of the record that `bytes` start with, if that is sound, and the bytes after it.
pub fn split_first(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.strip_prefix(&MARK)?.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let (body, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    (crc32fast::hash(body) == u32::from_be_bytes(*checksum)).then_some((body, rest))
}
