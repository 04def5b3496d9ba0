//! Frames that were opened and admitted, on their way to becoming rows.

use std::{num::NonZeroU32, ops::Range};

use priviot_error::Result;
use priviot_frame::{Arrival, Layout, NO_TIME, Position};
use priviot_secrecy::declassified;
use zeroize::Zeroizing;

/// Bounds the memory of frames that hold very many small rows.
const ROWS_AT_ONCE: usize = 16 << 10;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub bytes: &'a [u8],
    /// An index into the plan's schemas.
    pub layout: u32,
    pub device: u32,
    /// An index into the job's senders.
    pub sender: u32,
    /// Of its frame.
    pub position: Position,
    /// Tells apart the starts of a sealer that salts its frames. One that was restored repeats positions.
    pub run: Option<NonZeroU32>,
    pub arrival: Arrival,
    /// In microseconds: its own, or that of its arrival, or [`NO_TIME`].
    pub time: i64,
}

pub type RowVisitor<'v> = dyn FnMut(&[Row<'_>]) -> Result<()> + 'v;

#[derive(Default)]
pub struct Opened {
    /// Only its start is in use, so that it is not cleared for each chunk.
    pub plaintext: Zeroizing<Vec<u8>>,
    pub used_bytes: usize,
    pub frames: Vec<Admitted>,
}

pub struct Admitted {
    /// In the plaintext.
    pub rows: Range<usize>,
    /// What its rows share, with the time that stands in for a missing one.
    pub common: Row<'static>,
}

/// In microseconds, or [`NO_TIME`].
#[inline]
pub fn own_time(layout: &Layout, row: &[u8]) -> i64 {
    layout.time_slot().map_or(NO_TIME, |slot| declassified(slot.microseconds(row)))
}

impl Opened {
    pub fn clear(&mut self) {
        self.used_bytes = 0;
        self.frames.clear();
    }

    pub fn show(batches: &[Self], layouts: &[Layout], visit: &mut RowVisitor<'_>) -> Result<()> {
        let mut rows = Vec::new();
        for Self { plaintext, frames, .. } in batches {
            for Admitted { rows: place, common } in frames {
                let layout = &layouts[common.layout as usize];
                rows.extend(plaintext[place.clone()].chunks(layout.row_bytes()).map(|bytes| {
                    let own = own_time(layout, bytes);
                    Row { bytes, time: if own == NO_TIME { common.time } else { own }, ..*common }
                }));
                if rows.len() >= ROWS_AT_ONCE {
                    visit(&rows)?;
                    rows.clear();
                }
            }
        }
        visit(&rows)
    }
}
