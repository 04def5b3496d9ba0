//! The home's snapshot of the catalogue, in two files. The small one has all but the older senders,
//! and is rewritten often. Those lie in the large one, with an index, so that enrolling one more
//! reads none of them.
//!
//! The large file is a format byte, its id, the length of the sealed senders, those, and then sorted
//! 64-bit keyed hashes of every sender's id and of every active sender's name.

use std::{fs::File, os::unix::fs::FileExt};

use priviot_error::{Code, Result};
use priviot_frame::SenderId;
use priviot_home::Home;
use priviot_job::{Identity, SecretKey, decode, encode};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::outline::Outline;
use crate::chain::{Catalogue, OlderSenders, Sender};

const SMALL_FILE: &str = "catalogue.cache";
const LARGE_FILE: &str = "senders.cache";
const FORMAT: u8 = 1;
const HEAD_BYTES: usize = 1 + 16 + 8;
const RECENT_SENDERS_MAX: usize = 1_000;

/// What the large file holds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Base {
    id: [u8; 16],
    /// The catalogue's length when it was written.
    length: u64,
    /// For each stream, how many of its senders.
    counts: Vec<usize>,
    bytes: u64,
    /// It lies among the registers. Without one, the large file is written anew.
    #[serde(skip)]
    outline: Option<Outline>,
}

/// The catalogue's registers follow these, except in a file of format 1. They are JSON, so that they can grow.
#[derive(Deserialize)]
struct SmallFile {
    catalogue: Catalogue,
    base: Base,
    /// For each stream, the senders that the large file lacks.
    recent: Vec<Vec<Sender>>,
}

impl SmallFile {
    fn load(home: &Home, identity: &Identity) -> Option<Self> {
        let Ok(file) = home.load::<(Self, String)>(identity, SMALL_FILE) else {
            return home.load(identity, SMALL_FILE).ok()?;
        };
        let (mut file, registers) = file?;
        let mut registers: serde_json::Map<_, _> = serde_json::from_str(&registers).ok()?;
        file.base.outline = serde_json::from_value(registers.remove("outline").into()).ok()?;
        file.catalogue.registers = serde_json::from_value(registers.into()).ok()?;
        Some(file)
    }
}

/// The large file, unread. Being open, it outlives any replacement.
pub struct Unloaded {
    file: File,
    index_key: Zeroizing<[u8; 32]>,
    index: std::ops::Range<u64>,
}

fn sealing_key(identity: &Identity) -> SecretKey {
    SecretKey(*identity.derive("priviot 1 cache"))
}

fn index_key(identity: &Identity) -> Zeroizing<[u8; 32]> {
    identity.derive("priviot 1 cache index")
}

fn item(key: &[u8; 32], number: u64, name: &str) -> u64 {
    let hash = blake3::keyed_hash(key, &[&number.to_le_bytes(), name.as_bytes()].concat());
    u64::from_be_bytes(std::array::from_fn(|byte| hash.as_bytes()[byte]))
}

/// None if there is no snapshot that opens. Unless `with_senders`, the catalogue has only the recent ones.
pub fn open(
    home: &Home,
    identity: &Identity,
    with_senders: bool,
) -> Option<(Catalogue, Base, Option<Unloaded>)> {
    let lock = home.lock("cache.lock").ok()?;
    let SmallFile { mut catalogue, base, recent } = SmallFile::load(home, identity)?;
    let unloaded = base.open(home, identity)?;
    drop(lock);
    if with_senders {
        let mut sealed = vec![0; usize::try_from(unloaded.index.start).ok()? - HEAD_BYTES];
        unloaded.file.read_exact_at(&mut sealed, HEAD_BYTES as u64).ok()?;
        let older: Vec<_> =
            decode("the cache", &sealing_key(identity).open(&base.id, &sealed)?).ok()?;
        catalogue.streams.iter_mut().zip(older).for_each(|(stream, older)| stream.senders = older);
    }
    catalogue
        .streams
        .iter_mut()
        .zip(recent)
        .for_each(|(stream, recent)| stream.senders.extend(recent));
    Some((catalogue, base, (!with_senders).then_some(unloaded)))
}

impl Base {
    fn open(&self, home: &Home, identity: &Identity) -> Option<Unloaded> {
        let file = File::open(home.folder().join(LARGE_FILE)).ok()?;
        let mut head = [0; HEAD_BYTES];
        file.read_exact_at(&mut head, 0).ok()?;
        let start = u64::from_be_bytes(*head.last_chunk()?).checked_add(HEAD_BYTES as u64)?;
        let is_whole = head[0] == FORMAT
            && head[1..17] == self.id
            && file.metadata().ok()?.len() == self.bytes
            && start <= self.bytes;
        is_whole.then(|| Unloaded {
            file,
            index_key: index_key(identity),
            index: start..self.bytes,
        })
    }

    /// `loaded` says whether the catalogue has the older senders too.
    fn recent<'a>(&self, catalogue: &'a Catalogue, loaded: bool) -> Vec<&'a [Sender]> {
        let older = self.counts.iter().copied().filter(|_| loaded).chain(std::iter::repeat(0));
        catalogue
            .streams
            .iter()
            .zip(older)
            .map(|(stream, older)| &stream.senders[older..])
            .collect()
    }

    pub fn may_have_rows(&self, stream: usize, times: (i64, i64)) -> bool {
        self.outline.as_ref().is_none_or(|outline| outline.may_have_rows(stream, times))
    }

    /// Whether an entry has changed a sender of the large file.
    pub fn is_outdated(&self, catalogue: &Catalogue) -> bool {
        catalogue.senders_changed_at > self.length
            || self.outline.as_ref().is_none_or(|outline| outline.is_outdated(catalogue))
    }

    /// An erased key must not outlast the entry that erases it, and the index knows no changed sender.
    pub fn is_stale(&self, catalogue: &Catalogue, loaded: bool) -> bool {
        let recent: usize =
            self.recent(catalogue, loaded).iter().map(|senders| senders.len()).sum();
        self.is_outdated(catalogue) || recent > RECENT_SENDERS_MAX
    }

    /// Saves the snapshot, unless that takes senders that are not loaded. The caller holds the lock.
    pub fn save(
        &mut self,
        home: &Home,
        identity: &Identity,
        catalogue: &Catalogue,
        loaded: bool,
    ) -> Result<bool> {
        if self.is_stale(catalogue, loaded) || self.open(home, identity).is_none() {
            if !loaded {
                return Ok(false);
            }
            *self = Self::write(home, identity, catalogue)?;
        }
        let mut registers = serde_json::json!(catalogue.registers);
        registers["outline"] = serde_json::json!(self.outline);
        let file = (catalogue, &*self, self.recent(catalogue, loaded), registers.to_string());
        home.save(identity, SMALL_FILE, &file).map(|()| true)
    }

    fn write(home: &Home, identity: &Identity, catalogue: &Catalogue) -> Result<Self> {
        let id = priviot_job::random::<16>();
        let index_key = index_key(identity);
        let mut index = Vec::new();
        for (number, stream) in catalogue.streams.iter().enumerate() {
            for sender in &stream.senders {
                index.push(item(&index_key, sender.id.0.into(), ""));
                index.extend(
                    sender.is_active().then(|| item(&index_key, number as u64, &sender.device)),
                );
            }
        }
        index.sort_unstable();
        let index: Vec<u8> = index.into_iter().flat_map(u64::to_be_bytes).collect();
        let senders: Vec<_> = catalogue.streams.iter().map(|stream| &stream.senders).collect();
        let sealed = sealing_key(identity).seal(&id, &encode(&senders));
        let file = priviot_files::Draft::new(&home.folder().join(LARGE_FILE))?
            .with(&[FORMAT])?
            .with(&id)?;
        file.with(&(sealed.len() as u64).to_be_bytes())?.with(&sealed)?.with(&index)?.replace()?;
        let counts = senders.iter().map(|senders| senders.len()).collect();
        let bytes = (HEAD_BYTES + sealed.len() + index.len()) as u64;
        Ok(Self {
            id,
            length: catalogue.length,
            counts,
            bytes,
            outline: Some(Outline::of(catalogue)),
        })
    }
}

impl OlderSenders for Unloaded {
    fn has_id(&self, id: SenderId) -> Result<bool> {
        self.has(item(&self.index_key, id.0.into(), ""))
    }

    fn has_active(&self, stream: usize, device: &str) -> Result<bool> {
        self.has(item(&self.index_key, stream as u64, device))
    }
}

impl Unloaded {
    fn has(&self, wanted: u64) -> Result<bool> {
        let mut low = 0;
        let mut high = (self.index.end - self.index.start) / 8;
        while low < high {
            let middle = low.midpoint(high);
            let mut found = [0; 8];
            (self.file.read_exact_at(&mut found, self.index.start + 8 * middle)).map_err(
                |error| {
                    Code::Io.error(
                        format!("cannot read the home's {LARGE_FILE}: {error}"),
                        "delete it; it is rebuilt",
                    )
                },
            )?;
            match u64::from_be_bytes(found).cmp(&wanted) {
                std::cmp::Ordering::Equal => return Ok(true),
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        Ok(false)
    }
}
