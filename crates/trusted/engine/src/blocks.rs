//! The two memory modes. The first scan keeps its blocks while they fit. If they all do, later
//! scans read those; if not, each later scan is another pass over the frames.

use priviot_error::Result;
use priviot_learn::{BLOCK_ROWS, Block, Rows, Visit, VisitAndTell};
use rayon::prelude::*;

use crate::{Row, decode::Decoder, reader::Reader};

pub const FILLING_BYTES: usize = 4 << 20;
const HELD_BLOCKS_AT_ONCE: usize = 256;

pub struct Blocks<'s, 'a> {
    reader: &'s mut Reader<'a>,
    decoder: &'s Decoder<'s>,
    hold_blocks_max: usize,
    held: Option<Vec<Block>>,
    /// Of its blocks. A scan starts at the first, and sets the end.
    pub numbers: std::ops::Range<u64>,
}

/// The blocks that are being filled together. Only the first can have rows between two calls.
struct Filling<'s> {
    decoder: &'s Decoder<'s>,
    blocks: Vec<Block>,
    next_number: u64,
    /// All earlier blocks, until they are too many.
    held: Option<Vec<Block>>,
    hold_blocks_max: usize,
    /// They were let go unasked for, and not for lack of room.
    declined: bool,
}

impl<'s, 'a> Blocks<'s, 'a> {
    pub fn new(reader: &'s mut Reader<'a>, decoder: &'s Decoder<'s>, hold_bytes: usize) -> Self {
        Self {
            reader,
            decoder,
            hold_blocks_max: hold_bytes / Block::bytes(decoder.columns),
            held: None,
            numbers: 0..0,
        }
    }
}

impl Rows for Blocks<'_, '_> {
    fn scan(&mut self, visit: Visit<'_>) -> Result<()> {
        self.scan_and_tell(&mut |blocks| visit(blocks).map(|()| true))
    }

    fn idle(&mut self) {
        self.reader.idle();
    }

    fn are_held(&self) -> bool {
        self.held.is_some()
    }

    fn scan_and_tell(&mut self, visit: VisitAndTell<'_>) -> Result<()> {
        if let Some(held) = &mut self.held {
            return held.chunks(HELD_BLOCKS_AT_ONCE).try_for_each(|blocks| {
                self.reader.idle();
                // On one of the pool's threads, so that its work needs no other thread woken first.
                rayon::scope(|_| visit(blocks).map(drop))
            });
        }
        let hold_blocks_max = std::mem::take(&mut self.hold_blocks_max);
        let held = (hold_blocks_max > 0).then(Vec::new);
        let mut filling = Filling {
            decoder: self.decoder,
            blocks: Vec::new(),
            next_number: self.numbers.start,
            held,
            hold_blocks_max,
            declined: false,
        };
        let rows_max = (FILLING_BYTES / Block::bytes(self.decoder.columns)).max(1) * BLOCK_ROWS;
        self.reader.pass(&mut |mut rows| {
            while let Some(some) = rows.split_off(..filling.room(rows_max).min(rows.len()))
                && !some.is_empty()
            {
                filling.fill(some);
                filling.emit(BLOCK_ROWS, visit)?;
            }
            Ok(())
        })?;
        filling.emit(1, visit)?;
        self.numbers.end = filling.next_number;
        self.held = filling.held;
        self.hold_blocks_max = if filling.declined { hold_blocks_max } else { 0 };
        Ok(())
    }
}

impl Filling<'_> {
    fn room(&self, rows_max: usize) -> usize {
        rows_max - self.blocks.first().map_or(0, |block| block.rows)
    }

    fn fill(&mut self, rows: &[Row<'_>]) {
        let room = self.room(BLOCK_ROWS);
        let (head, rest) = rows.split_at(room.min(rows.len()));
        let parts: Vec<_> = [head].into_iter().chain(rest.chunks(BLOCK_ROWS)).collect();
        let decoder = self.decoder;
        // On all cores, since the first touch of fresh memory costs about as much as decoding into it.
        let together = Block::tasks_per_thread(parts.len(), decoder.columns);
        let lacking = (self.blocks.len()..parts.len()).into_par_iter().with_min_len(together);
        self.blocks.par_extend(lacking.map(|_| Block::new(decoder.columns)));
        let tasks = self.blocks.par_iter_mut().zip(parts).with_max_len(1).with_min_len(together);
        tasks.for_each(|(block, rows)| decoder.append(rows, block));
    }

    /// Hands on the leading blocks that have at least `rows_min` rows.
    fn emit(&mut self, rows_min: usize, visit: VisitAndTell<'_>) -> Result<()> {
        let ready = self.blocks.iter().take_while(|block| block.rows >= rows_min).count();
        for block in &mut self.blocks[..ready] {
            block.number = self.next_number;
            self.next_number += 1;
        }
        let is_wanted = visit(&self.blocks[..ready])?;
        let unwanted =
            self.held.take_if(|held| !is_wanted || held.len() + ready > self.hold_blocks_max);
        self.declined |= unwanted.is_some() && !is_wanted;
        if let Some(held) = &mut self.held {
            held.extend(self.blocks.drain(..ready));
        } else {
            self.blocks[..ready].iter_mut().for_each(|block| block.rows = 0);
            self.blocks.rotate_left(ready);
        }
        Ok(())
    }
}
