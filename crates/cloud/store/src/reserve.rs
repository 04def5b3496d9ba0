//! Erasing takes room before it frees any. So a server's store holds some back in an empty file,
//! which it gives up only for that.

use std::{fs::File, os::unix::fs::OpenOptionsExt, path::Path};

use priviot_error::{Code, Result};
use rustix::fs::FallocateFlags;

use crate::{Backend, Store, sqlite::companion};

const SUFFIX: &str = "-reserve";
const BYTES_MAX: u64 = 64 << 20;
const BYTES_MIN: u64 = 1 << 20;

impl Store {
    /// As [`Self::create`], with a reserve.
    pub fn create_with_reserve(path: &Path) -> Result<Self> {
        let store = with_reserve(path, || Self::create(path))?;
        fill(path);
        Ok(store)
    }

    /// For work that must succeed on a full disk. It may run twice.
    pub(crate) fn urgently<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        match &self.0 {
            Backend::Sqlite(file) => with_reserve(&file.path, work),
            Backend::Postgres(_) => work(),
        }
    }
}

fn with_reserve<T>(store: &Path, work: impl Fn() -> Result<T>) -> Result<T> {
    match work() {
        Err(error) if error.code == Code::Io && release(store) => {
            let outcome = work();
            fill(store);
            outcome
        }
        outcome => outcome,
    }
}

fn release(store: &Path) -> bool {
    let reserve = File::options().write(true).open(companion(store, SUFFIX));
    reserve.and_then(|reserve| reserve.set_len(0)).is_ok()
}

/// Takes as much as the disk has to give. A store works without any.
fn fill(store: &Path) {
    let Ok(reserve) =
        File::options().create(true).append(true).mode(0o600).open(companion(store, SUFFIX))
    else {
        return;
    };
    let mut bytes = BYTES_MAX;
    while rustix::fs::fallocate(&reserve, FallocateFlags::empty(), 0, bytes).is_err()
        && bytes > BYTES_MIN
    {
        // A failed attempt may have kept part of what it asked for.
        release(store);
        bytes /= 2;
    }
}
