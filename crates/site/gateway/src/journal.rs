//! Makes all that follows from a group of plain messages durable in one step: their frames, those
//! of them that are held for later, and the marks by which their resends are known.
//!
//! An entry is synced before any of its steps is taken, and a start takes the last entry's steps
//! again. That is harmless, since the store drops a frame that it has. The first entry of a file
//! restates every mark, so only the newest file counts.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    io,
};

use priviot_error::{Error, Result};
use priviot_frame::{Batch, BatchBuilder};
use serde::{Deserialize, Serialize};

use crate::{disk::Disk, record};

const FORMAT: &str = "1";
const ENTRIES: &str = ".journal";
const HELD: &str = ".held";
const FILE_BYTES: usize = 1 << 20;

/// Stands for a subscription or a delivery. It never depends on a reading.
pub type Mark = [u8; 8];

/// A change in what one subscription has taken.
#[derive(Clone, Serialize, Deserialize)]
pub struct Taken {
    pub subscription: Mark,
    pub added: Vec<Mark>,
    /// The broker may still resend so many of the latest deliveries. Earlier ones are forgotten.
    pub in_doubt: usize,
}

/// What has become of the messages that one sync covers.
#[derive(Default)]
pub struct Group {
    pub frames: BatchBuilder,
    /// Encrypted messages that cannot be sealed as frames yet.
    pub held: Vec<Vec<u8>>,
    /// The numbers of the [`Held`] messages that are now among the frames.
    pub released: Vec<u64>,
}

impl Group {
    pub fn bytes(&self) -> usize {
        self.frames.bytes() + self.held.iter().map(Vec::len).sum::<usize>()
    }
}

/// The held messages of one group.
#[derive(Serialize, Deserialize)]
pub struct Held {
    pub number: u64,
    pub messages: Vec<Vec<u8>>,
}

/// One with no steps says that those of the entry before it have been taken.
#[derive(Serialize)]
struct Entry<'a> {
    taken: Vec<Taken>,
    steps: Option<&'a Steps>,
}

#[derive(Serialize, Deserialize)]
struct Steps {
    batch: Vec<u8>,
    held: Held,
    released: Vec<u64>,
}

struct OpenFile {
    name: String,
    bytes: usize,
}

pub struct Journal<D> {
    disk: D,
    marks: BTreeMap<Mark, VecDeque<Mark>>,
    unfinished: Option<Steps>,
    /// What a start reads may never have been synced.
    is_inherited: bool,
    /// None after a start or a failed write, so that nothing follows a torn entry.
    open: Option<OpenFile>,
    /// They go once a later file is durable.
    files: Vec<String>,
    next_number: u64,
    /// The size of each file of held messages, by its number.
    held_sizes: BTreeMap<u64, u64>,
    held_bytes: u64,
    unclaimed: BTreeSet<u64>,
}

fn name(number: u64, extension: &str) -> String {
    format!("{number:016}{extension}{FORMAT}")
}

/// Of the files with this extension, in order.
fn numbers(names: &[String], extension: &str) -> Result<BTreeSet<u64>> {
    let mut numbers = BTreeSet::new();
    for (number, format) in names.iter().filter_map(|name| name.split_once(extension)) {
        if format != FORMAT {
            return Err(Error::newer_format("the gateway's journal", format));
        }
        numbers.extend(number.parse::<u64>());
    }
    Ok(numbers)
}

/// Up to the first that is torn. What lies beyond could be a frame that imitates an entry.
fn entries(mut bytes: &[u8]) -> impl Iterator<Item = (Vec<Taken>, Option<Steps>)> {
    std::iter::from_fn(move || {
        let body;
        (body, bytes) = record::split_first(bytes)?;
        priviot_job::decode("an entry", body).ok()
    })
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    record::encode(&priviot_job::encode(value))
}

impl<D: Disk> Journal<D> {
    pub fn open(disk: D) -> Result<Self> {
        let names = disk.list().map_err(|error| Error::file("list", disk.path(), &error))?;
        let files = numbers(&names, ENTRIES)?;
        let held = numbers(&names, HELD)?;
        let size = |number| disk.read(&name(number, HELD)).map_or(0, |bytes| bytes.len() as u64);
        let held_sizes = BTreeMap::from_iter(held.iter().map(|&number| (number, size(number))));
        let mut journal = Self {
            marks: BTreeMap::new(),
            unfinished: None,
            is_inherited: true,
            open: None,
            files: files.iter().map(|&number| name(number, ENTRIES)).collect(),
            next_number: files.last().max(held.last()).map_or(0, |last| last.saturating_add(1)),
            held_bytes: held_sizes.values().sum(),
            held_sizes,
            unclaimed: held,
            disk,
        };
        for (taken, steps) in journal.newest_entries()? {
            taken.into_iter().for_each(|taken| journal.remember(taken));
            journal.unfinished = steps;
        }
        if let Some(Steps { held, released, .. }) = &journal.unfinished {
            journal.unclaimed.retain(|number| *number != held.number && !released.contains(number));
            journal.next_number = journal.next_number.max(held.number.saturating_add(1));
        }
        Ok(journal)
    }

    fn newest_entries(&self) -> Result<Vec<(Vec<Taken>, Option<Steps>)>> {
        for file in self.files.iter().rev() {
            let unread = |error| Error::file("read", &self.disk.path().join(file), &error);
            let entries = Vec::from_iter(entries(&self.disk.read(file).map_err(unread)?));
            if !entries.is_empty() {
                return Ok(entries);
            }
        }
        Ok(Vec::new())
    }

    /// Of the deliveries that the broker may resend, oldest first.
    pub fn marks(&self, subscription: Mark) -> Vec<Mark> {
        self.marks.get(&subscription).into_iter().flatten().copied().collect()
    }

    pub fn held_bytes(&self) -> u64 {
        self.held_bytes
    }

    /// Returns once the group is durable, so that its messages may be acknowledged. After an error
    /// a start finds all of it or none. `spool` serves to [finish](Self::finish) the group before.
    pub fn commit(
        &mut self,
        taken: Option<Taken>,
        group: &Group,
        spool: impl FnOnce(Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        self.finish(spool)?;
        let steps = Steps {
            batch: group.frames.batch().as_bytes().into(),
            held: Held { number: self.new_number(), messages: group.held.clone() },
            released: group.released.clone(),
        };
        self.write(taken.clone(), &steps)?;
        taken.into_iter().for_each(|taken| self.remember(taken));
        self.unfinished = Some(steps);
        Ok(())
    }

    /// Takes the last group's steps, if that has not been done. `spool` makes frames durable.
    pub fn finish(&mut self, spool: impl FnOnce(Batch<'_>) -> Result<()>) -> Result<()> {
        let Some(steps) = self.unfinished.take() else { return Ok(()) };
        if let Err(error) = self.take_steps(&steps, spool) {
            self.unfinished = Some(steps);
            return Err(error);
        }
        self.unclaimed.extend((!steps.held.messages.is_empty()).then_some(steps.held.number));
        // This only saves the next start some work, so it is not synced.
        let finished = encode(&Entry { taken: Vec::new(), steps: None });
        self.open = self.open.take().filter(|open| self.disk.append(&open.name, &finished).is_ok());
        Ok(())
    }

    /// The oldest that nobody else is sealing. They stay on disk until a group releases them.
    pub fn claim(&mut self) -> Result<Option<Held>> {
        let Some(&number) = self.unclaimed.first() else { return Ok(None) };
        let file = name(number, HELD);
        let bytes = match self.disk.read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => {
                read.map_err(|error| Error::file("read", &self.disk.path().join(file), &error))?
            }
        };
        self.unclaimed.remove(&number);
        let messages = record::split_first(&bytes)
            .and_then(|(body, _)| priviot_job::decode("held messages", body).ok());
        // A damaged file counts as one message that does not open.
        Ok(Some(Held { number, messages: messages.unwrap_or_else(|| vec![Vec::new()]) }))
    }

    pub fn give_back(&mut self, held: &Held) {
        self.unclaimed.insert(held.number);
    }

    fn new_number(&mut self) -> u64 {
        let number = self.next_number;
        self.next_number = number.wrapping_add(1);
        number
    }

    fn remember(&mut self, Taken { subscription, added, in_doubt }: Taken) {
        let marks = self.marks.entry(subscription).or_default();
        marks.extend(added);
        marks.drain(..marks.len().saturating_sub(in_doubt));
    }

    fn restated(&self) -> Vec<Taken> {
        let restate = |(&subscription, marks): (&Mark, &VecDeque<Mark>)| Taken {
            subscription,
            added: marks.iter().copied().collect(),
            in_doubt: marks.len(),
        };
        self.marks.iter().filter(|(_, marks)| !marks.is_empty()).map(restate).collect()
    }

    fn write(&mut self, change: Option<Taken>, steps: &Steps) -> Result<()> {
        let (mut open, mut taken) = match self.open.take().filter(|open| open.bytes < FILE_BYTES) {
            Some(open) => (open, Vec::new()),
            None => {
                let name = name(self.new_number(), ENTRIES);
                self.files.push(name.clone());
                (OpenFile { name, bytes: 0 }, self.restated())
            }
        };
        taken.extend(change);
        let entry = encode(&Entry { taken, steps: Some(steps) });
        let is_new = open.bytes == 0;
        let written = (self.disk.append(&open.name, &entry))
            .and_then(|()| self.disk.sync(&open.name))
            .and_then(|()| if is_new { self.disk.sync_folder() } else { Ok(()) });
        if let Err(error) = written {
            // A full disk must not gain a file at each attempt.
            if is_new && self.remove(&open.name).is_ok() {
                self.files.pop();
            }
            return Err(Error::file("write to", self.disk.path(), &error));
        }
        if is_new {
            let mut files = std::mem::take(&mut self.files);
            files.retain(|file| *file == open.name || self.remove(file).is_err());
            self.files = files;
        }
        open.bytes += entry.len();
        self.open = Some(open);
        self.is_inherited = false;
        Ok(())
    }

    fn take_steps(
        &mut self,
        steps: &Steps,
        spool: impl FnOnce(Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.is_inherited {
            self.write(None, steps)?;
        }
        self.update_held(steps)
            .map_err(|error| Error::file("write to", self.disk.path(), &error))?;
        let batch = Batch::parse(&steps.batch).ok().filter(|batch| batch.frames().next().is_some());
        batch.map_or(Ok(()), spool)
    }

    fn update_held(&mut self, Steps { held, released, .. }: &Steps) -> io::Result<()> {
        if held.messages.is_empty() && released.is_empty() {
            return Ok(());
        }
        if !held.messages.is_empty() {
            let file = name(held.number, HELD);
            let bytes = encode(&held.messages);
            // An earlier attempt may have left a part.
            self.remove(&file)?;
            self.disk.append(&file, &bytes)?;
            self.disk.sync(&file)?;
            self.held_bytes += bytes.len() as u64;
            self.held_bytes -= self.held_sizes.insert(held.number, bytes.len() as u64).unwrap_or(0);
        }
        for number in released {
            self.remove(&name(*number, HELD))?;
            self.held_bytes -= self.held_sizes.remove(number).unwrap_or(0);
        }
        self.disk.sync_folder()
    }

    fn remove(&mut self, file: &str) -> io::Result<()> {
        match self.disk.remove(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}
