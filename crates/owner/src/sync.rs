//! Keeps the home's copy of the catalogue in step with the store's, and appends to it.

use std::time::Duration;

use priviot_api::{Cloud, EntriesFrom, Entry};
use priviot_error::{Code, Error, Result};
use priviot_job::{Digest, Identity};

use crate::{
    Home, Owner,
    catalogue::{Catalogue, Draft},
};

/// The length and the head that this home has seen. Unlike the cache, it cannot be rebuilt.
const HEAD: &str = "head";
const CACHE: &str = "catalogue.cache";
const ATTEMPTS_MAX: u64 = 200;

fn rollback() -> Error {
    Code::Rollback.error(
        "the store shows an older catalogue than this home has seen, or another one",
        "have the operator put the current store back; to accept the older one, run `priviot recover` in a new home",
    )
}

/// The entries from number `from` on, after checking that the one before has the digest `previous`.
pub fn fetch(cloud: &dyn Cloud, from: u64, previous: Option<Digest>) -> Result<Vec<Entry>> {
    let mut page = cloud.entries(EntriesFrom { number: from })?;
    if page.previous != previous {
        return Err(rollback());
    }
    let mut entries = Vec::new();
    while page.more && !page.entries.is_empty() {
        entries.append(&mut page.entries);
        page = cloud.entries(EntriesFrom { number: from + entries.len() as u64 })?;
    }
    entries.append(&mut page.entries);
    Ok(entries)
}

/// A cache that does not open is rebuilt from the store.
pub fn cached(home: &Home, identity: &Identity) -> Option<Catalogue> {
    home.load(identity, CACHE).ok().flatten()
}

/// The current catalogue, which descends from the first entry `id` and from the remembered head.
pub fn current(
    home: &Home,
    identity: &Identity,
    cloud: &dyn Cloud,
    id: Digest,
) -> Result<Catalogue> {
    // The head is read before the store is asked, so that a concurrent append is no rollback.
    let (length, head): (u64, Digest) = home.load(identity, HEAD)?.unwrap_or((1, id));
    let cached = cached(home, identity);
    let (start, previous) =
        cached.as_ref().map_or((0, None), |cached| (cached.length, Some(cached.head)));
    let entries = fetch(cloud, start, previous)?;
    let at_head =
        length.checked_sub(start + 1).map(|index| entries.get(index as usize).map(Entry::digest));
    if at_head.is_some_and(|digest| digest != Some(head)) {
        return Err(rollback());
    }
    let mut catalogue = cached.map_or_else(|| Catalogue::unlock(&entries, identity), Ok)?;
    entries.iter().try_for_each(|entry| catalogue.accept(entry))?;
    if !entries.is_empty() {
        remember(home, identity, &catalogue)?;
    }
    Ok(catalogue)
}

pub fn remember(home: &Home, identity: &Identity, catalogue: &Catalogue) -> Result<()> {
    let _lock = home.lock("cache.lock")?;
    // What a former home left in this folder does not open, and is replaced.
    let known: Option<(u64, Digest)> = home.load(identity, HEAD).ok().flatten();
    if known.is_none_or(|(length, _)| length <= catalogue.length) {
        home.save(identity, HEAD, &(catalogue.length, catalogue.head))?;
        home.save(identity, CACHE, catalogue)?;
    }
    Ok(())
}

/// Appends what `build` drafts. If another writer came first, it catches up and drafts again.
pub fn append<T>(
    cloud: &dyn Cloud,
    catalogue: &mut Catalogue,
    author: &Identity,
    mut build: impl FnMut(&mut Draft<'_>) -> Result<T>,
) -> Result<T> {
    for attempt in 0..ATTEMPTS_MAX {
        let mut draft = Draft::new(catalogue, author);
        let built = build(&mut draft)?;
        let entry = draft.seal()?;
        match cloud.append_entry(entry.clone()) {
            Ok(_) => return catalogue.accept(&entry).map(|()| built),
            Err(error) if error.code == Code::Conflict => {}
            Err(error) => return Err(error),
        }
        let [jitter] = priviot_job::random();
        std::thread::sleep(Duration::from_micros(attempt.min(20) * 20 * u64::from(jitter)));
        fetch(cloud, catalogue.length, Some(catalogue.head))?
            .iter()
            .try_for_each(|entry| catalogue.accept(entry))?;
    }
    Err(Code::Conflict.error(
        "the store refused the catalogue's next entry again and again",
        "try again when fewer members write",
    ))
}

impl Owner {
    pub(crate) fn commit<T>(
        &mut self,
        build: impl FnMut(&mut Draft<'_>) -> Result<T>,
    ) -> Result<T> {
        let built = append(&*self.cloud, &mut self.catalogue, &self.identity, build)?;
        remember(&self.home, &self.identity, &self.catalogue)?;
        Ok(built)
    }
}
