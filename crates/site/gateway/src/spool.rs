//! Frames on disk until the server has them. `docs/reference/formats.md` gives the bytes.
//!
//! A file is only appended to, then sent whole, then removed. Nothing is written after a failed
//! write or a restart into the same file, so a torn tail harms no earlier record.

use std::{collections::VecDeque, io, sync::Mutex};

use priviot_api::Ingested;
use priviot_error::{Code, Error, Result};
use priviot_frame::{Batch, BatchBuilder};

use crate::{disk::Disk, lock, record};

const FORMAT: &str = "1";
const EXTENSION: &str = ".spool";
const FILE_BYTES: u64 = 1 << 20;

/// Whether a link can make its source wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Leaves the last quarter of the spool to those that cannot.
    CanWait,
    CannotWait,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    pub frames: u64,
    pub bytes: u64,
    pub oldest_ms: Option<u64>,
}

#[derive(Clone, Copy)]
struct Part {
    number: u64,
    held: Backlog,
}

pub struct Spool<D> {
    disk: D,
    bytes_max: u64,
    bytes: u64,
    closed: VecDeque<Part>,
    open: Option<Part>,
    next_number: u64,
    damaged_bytes: u64,
}

impl Backlog {
    fn of(batch: Batch<'_>, bytes: usize) -> Self {
        let oldest_ms = batch.frames().next().and_then(|(time_ms, _)| time_ms);
        Self { frames: batch.frames().count() as u64, bytes: bytes as u64, oldest_ms }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            frames: self.frames + other.frames,
            bytes: self.bytes + other.bytes,
            oldest_ms: self.oldest_ms.into_iter().chain(other.oldest_ms).min(),
        }
    }
}

fn name(number: u64) -> String {
    format!("{number:016}{EXTENSION}{FORMAT}")
}

impl<D: Disk> Spool<D> {
    pub fn open(disk: D, bytes_max: u64) -> Result<Self> {
        let mut names = disk.list().map_err(|error| Error::file("list", disk.path(), &error))?;
        names.sort_unstable();
        let mut closed = VecDeque::new();
        for file in &names {
            let Some((number, format)) = file.split_once(EXTENSION) else { continue };
            let Ok(number) = number.parse::<u64>() else { continue };
            if format != FORMAT {
                return Err(Error::newer_format("the spool", format));
            }
            // A file that cannot be read keeps its turn, and is reported then.
            let bytes = disk.read(file).unwrap_or_default();
            let held = Backlog::of(salvage(&bytes).0.batch(), bytes.len());
            closed.push_back(Part { number, held });
        }
        Ok(Self {
            next_number: closed.back().map_or(0, |part| part.number.wrapping_add(1)),
            bytes: closed.iter().map(|part| part.held.bytes).sum(),
            disk,
            bytes_max,
            closed,
            open: None,
            damaged_bytes: 0,
        })
    }

    pub fn backlog(&self) -> Backlog {
        self.closed
            .iter()
            .chain(&self.open)
            .map(|part| part.held)
            .fold(Backlog::default(), Backlog::plus)
    }

    pub fn bytes_max(&self) -> u64 {
        self.bytes_max
    }

    /// Bytes that were skipped since the start: torn writes, which nobody was told of, and decay.
    pub fn damaged_bytes(&self) -> u64 {
        self.damaged_bytes
    }

    /// Whether a whole file waits, so that there is no point in waiting for more frames.
    pub fn has_closed_file(&self) -> bool {
        !self.closed.is_empty()
    }

    /// The last append may pass the limit, so a source is never stuck on the size of its batch.
    pub fn room(&self, patience: Patience) -> Result<()> {
        let reserve = if patience == Patience::CanWait { self.bytes_max / 4 } else { 0 };
        if self.bytes < self.bytes_max - reserve {
            return Ok(());
        }
        Err(Code::Limit.error("the spool is full", "bring the server back, or raise `spool_limit`"))
    }

    /// Returns once the frames are durable. After an error they may still be delivered.
    pub fn append(&mut self, batch: Batch<'_>, patience: Patience) -> Result<()> {
        self.room(patience)?;
        let record = record::encode(batch.as_bytes());
        let mut part = self.open.take().unwrap_or_else(|| {
            let number = self.next_number;
            self.next_number = number.wrapping_add(1);
            Part { number, held: Backlog::default() }
        });
        let file = name(part.number);
        let is_new = part.held.bytes == 0;
        let written = (self.disk.append(&file, &record))
            .and_then(|()| self.disk.sync(&file))
            .and_then(|()| if is_new { self.disk.sync_folder() } else { Ok(()) });
        if let Err(error) = written {
            if is_new {
                // If this fails too, the next start finds the file.
                drop(self.disk.remove(&file));
            } else {
                self.closed.push_back(part);
            }
            return Err(Error::file("write to", self.disk.path(), &error));
        }
        self.bytes += record.len() as u64;
        part.held = part.held.plus(Backlog::of(batch, record.len()));
        if part.held.bytes >= FILE_BYTES.min(self.bytes_max / 8) {
            self.closed.push_back(part);
        } else {
            self.open = Some(part);
        }
        Ok(())
    }

    /// Sends the oldest file, and removes it if the server has all of it. Appends go on meanwhile.
    /// Returns the number of frames, or `None` if the spool is empty. One caller at a time.
    pub fn forward(
        spool: &Mutex<Self>,
        send: impl FnOnce(Batch<'_>) -> Result<Ingested>,
    ) -> Result<Option<u64>> {
        let Some(bytes) = lock(spool).read_oldest()? else { return Ok(None) };
        let (batch, damaged_bytes) = salvage(&bytes);
        drop(bytes);
        let frames = batch.batch().frames().count() as u64;
        if frames > 0 {
            let Ingested { stored, malformed } = send(batch.batch())?;
            if stored.checked_add(malformed) != Some(frames) {
                let cause = format!("the server stored {stored} of {frames} frames");
                return Err(Code::Unavailable.error(cause, "see the server's log"));
            }
        }
        lock(spool).remove_oldest(damaged_bytes)?;
        Ok(Some(frames))
    }

    fn read_oldest(&mut self) -> Result<Option<Vec<u8>>> {
        if self.closed.is_empty() {
            self.closed.extend(self.open.take());
        }
        let Some(part) = self.closed.front() else { return Ok(None) };
        let file = name(part.number);
        match self.disk.read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.damaged_bytes += part.held.bytes;
                Ok(Some(Vec::new()))
            }
            read => read.map(Some).map_err(|error| self.skip_oldest("read", &file, &error)),
        }
    }

    fn remove_oldest(&mut self, damaged_bytes: u64) -> Result<()> {
        let Some(&part) = self.closed.front() else { return Ok(()) };
        let file = name(part.number);
        // The removal is not synced: a file that comes back is sent again, which is harmless.
        if let Err(error) = self.disk.remove(&file)
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(self.skip_oldest("remove", &file, &error));
        }
        self.closed.pop_front();
        self.bytes -= part.held.bytes;
        self.damaged_bytes += damaged_bytes;
        Ok(())
    }

    /// One bad file must not hold up the others.
    fn skip_oldest(&mut self, action: &str, file: &str, error: &io::Error) -> Error {
        self.closed.extend(self.open.take());
        self.closed.rotate_left(1);
        Error::file(action, &self.disk.path().join(file), error)
    }
}

/// The frames of every sound record, and the number of bytes that belong to none.
fn salvage(mut rest: &[u8]) -> (BatchBuilder, u64) {
    let mut all = BatchBuilder::default();
    let mut damaged_bytes = 0;
    while !rest.is_empty() {
        match first_record(rest) {
            Some((batch, after)) => {
                all.append(batch);
                rest = after;
            }
            None => {
                rest = &rest[1..];
                damaged_bytes += 1;
            }
        }
    }
    (all, damaged_bytes)
}

fn first_record(bytes: &[u8]) -> Option<(Batch<'_>, &[u8])> {
    let (body, rest) = record::split_first(bytes)?;
    Some((Batch::parse(body).ok()?, rest))
}
