//! A disk that keeps only what was synced for certain, fills up, and whose process can die at any call.

use std::{cell::RefCell, collections::BTreeMap, io, path::Path, rc::Rc};

use fastrand::Rng;
use priviot_gateway::disk::Disk;

#[derive(Clone)]
pub struct SimulatedDisk(Rc<RefCell<State>>);

struct State {
    random: Rng,
    ignores_syncs: bool,
    files: BTreeMap<String, File>,
    /// Removed since the folder was last synced.
    removed: BTreeMap<String, File>,
    free_bytes: Option<usize>,
    calls_to_live: Option<u32>,
    next_sync_fails: bool,
}

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    synced_bytes: usize,
    is_name_synced: bool,
    /// After a failed sync, Linux may drop the pages and report later syncs as good.
    has_failed: bool,
}

impl State {
    fn call(&mut self) -> io::Result<()> {
        self.calls_to_live = self.calls_to_live.map(|calls| calls.saturating_sub(1));
        if self.calls_to_live == Some(0) { Err(io::Error::other("killed")) } else { Ok(()) }
    }
}

impl SimulatedDisk {
    pub fn new(random: Rng, ignores_syncs: bool) -> Self {
        let state = State {
            random,
            ignores_syncs,
            files: Default::default(),
            removed: Default::default(),
            free_bytes: Default::default(),
            calls_to_live: Default::default(),
            next_sync_fails: Default::default(),
        };
        Self(Rc::new(state.into()))
    }

    pub fn die_within(&self, calls: u32) {
        self.0.borrow_mut().calls_to_live = Some(calls);
    }

    pub fn is_dead(&self) -> bool {
        self.0.borrow().calls_to_live == Some(0)
    }

    pub fn revive(&self) {
        self.0.borrow_mut().calls_to_live = None;
    }

    pub fn set_free_bytes(&self, bytes: Option<usize>) {
        self.0.borrow_mut().free_bytes = bytes;
    }

    pub fn fail_a_sync(&self) {
        self.0.borrow_mut().next_sync_fails = true;
    }

    pub fn file_count(&self) -> usize {
        self.0.borrow().files.len()
    }

    pub fn cut_power(&self) {
        let State { random, files, removed, .. } = &mut *self.0.borrow_mut();
        files.retain(|_, file| file.is_name_synced || random.bool());
        for (name, file) in std::mem::take(removed).into_iter().filter(|_| random.bool()) {
            files.entry(name).or_insert(file);
        }
        for file in files.values_mut() {
            file.bytes.truncate(random.usize(file.synced_bytes..=file.bytes.len()));
            for sector in file.bytes[file.synced_bytes..].chunks_mut(32) {
                match random.u8(..8) {
                    0 => sector.fill(0),
                    1 => random.fill(sector),
                    _ => {}
                }
            }
            file.synced_bytes = file.bytes.len();
            file.is_name_synced = true;
            file.has_failed = false;
        }
    }
}

impl Disk for SimulatedDisk {
    fn path(&self) -> &Path {
        "spool".as_ref()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.borrow().files.keys().cloned().collect())
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut state = self.0.borrow_mut();
        state.call()?;
        Ok(state.files.get(name).ok_or(io::ErrorKind::NotFound)?.bytes.clone())
    }

    fn append(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let state = &mut *self.0.borrow_mut();
        state.call()?;
        let mut length = bytes.len().min(state.free_bytes.unwrap_or(usize::MAX));
        let alive = state.call().inspect_err(|_| length = state.random.usize(..=length));
        state.free_bytes = state.free_bytes.map(|free| free - length);
        state.files.entry(name.into()).or_default().bytes.extend(&bytes[..length]);
        alive.and(if length == bytes.len() {
            Ok(())
        } else {
            Err(io::ErrorKind::StorageFull.into())
        })
    }

    fn sync(&mut self, name: &str) -> io::Result<()> {
        let state = &mut *self.0.borrow_mut();
        state.call()?;
        let file = state.files.get_mut(name).unwrap();
        if std::mem::take(&mut state.next_sync_fails) {
            file.has_failed = true;
            return Err(io::Error::other("the sync failed"));
        }
        if !state.ignores_syncs && !file.has_failed {
            file.synced_bytes = file.bytes.len();
        }
        Ok(())
    }

    fn sync_folder(&mut self) -> io::Result<()> {
        let mut state = self.0.borrow_mut();
        state.call()?;
        state.removed.clear();
        state.files.values_mut().for_each(|file| file.is_name_synced = true);
        Ok(())
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        let mut state = self.0.borrow_mut();
        state.call()?;
        let file = state.files.remove(name).ok_or(io::ErrorKind::NotFound)?;
        state.free_bytes = state.free_bytes.map(|free| free + file.bytes.len());
        state.removed.insert(name.into(), file);
        Ok(())
    }
}
