//! Frame format 1, and what is built from frames. `docs/reference/formats.md` gives the bytes.
#![no_std]

extern crate alloc;

mod batch;
mod chain;
mod header;
mod row;
mod salt;
mod schema;
mod segment;

use core::fmt;

pub use batch::{BATCH_BYTES_MAX, Batch, BatchBuilder};
pub use chain::{Chain, EPOCH_LENGTH_DEFAULT, EPOCH_LENGTH_MAX, FrameKey, Sealer};
pub use header::{Epoch, FRAME_BYTES_MAX, Frame, HEADER_BYTES, Header, Position, SenderId};
pub use priviot_cipher::{Cipher, Key, Suite};
pub use row::{Cell, Layout, NO_TIME, Slot};
pub use salt::{RunId, SALT_BYTES, Salt, open_frames};
pub use schema::{FIELDS_MAX, Field, FieldType, NAME_BYTES_MAX, Schema, TimeUnit, Width};
pub use segment::{Arrival, Record, Segment, SegmentBuilder};

/// The schema version in the frames of an import, whose schema the import's own entry holds.
pub const IMPORT_SCHEMA_VERSION: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    UnknownFormat(u8),
    Truncated,
    TooLong,
    Unordered,
    EpochsExhausted,
    /// The value for the field at this index is of another type, out of range, or absent.
    DoesNotFit(usize),
    BadSchema(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownFormat(format) => write!(formatter, "format {format} is unknown"),
            Self::Truncated => formatter.write_str("its length does not match its content"),
            Self::TooLong => write!(formatter, "a frame holds at most {FRAME_BYTES_MAX} bytes"),
            Self::Unordered => formatter.write_str("its frames are out of order"),
            Self::EpochsExhausted => formatter.write_str("the sender has used its last epoch"),
            Self::DoesNotFit(field) => write!(formatter, "value {} does not fit", field + 1),
            Self::BadSchema(reason) => formatter.write_str(reason),
        }
    }
}

impl core::error::Error for Error {}

/// A big-endian number of up to eight bytes.
fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
