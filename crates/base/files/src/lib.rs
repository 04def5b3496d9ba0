//! Bounded reads, and private files that are written whole or not at all.

mod draft;
mod output;

use std::{
    fs::{DirBuilder, File},
    io::{self, Read},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use priviot_error::{Code, Error, Result};
use zeroize::Zeroizing;

pub use draft::{Draft, NamedDraft, folder_of};
pub use output::{check_output, write_output};

/// The whole file, which is wiped from memory when dropped.
pub fn read(path: &Path, bytes_max: u64) -> Result<Zeroizing<Vec<u8>>> {
    let read = || -> io::Result<_> {
        let file = File::open(path)?;
        let stated_bytes = file.metadata()?.len();
        if stated_bytes > bytes_max {
            return Ok(None);
        }
        // Room for all of it, so that growing leaves no copy behind.
        let mut bytes = Zeroizing::new(Vec::with_capacity(stated_bytes as usize + 1));
        file.take(bytes_max + 1).read_to_end(&mut bytes)?;
        Ok((bytes.len() as u64 <= bytes_max).then_some(bytes))
    };
    read().map_err(|error| Error::file("read", path, &error))?.ok_or_else(|| {
        let cause = format!("{} is larger than the limit of {bytes_max} bytes", path.display());
        Code::Limit.error(cause, "check that it is the right file")
    })
}

/// With its parents, for its owner alone.
pub fn create_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(|error| Error::file("create", path, &error))
}

/// Fails if the file exists.
pub fn create_private(path: &Path, bytes: &[u8]) -> Result<()> {
    Draft::new(path)?.with(bytes)?.create()
}

pub fn replace_private(path: &Path, bytes: &[u8]) -> Result<()> {
    Draft::new(path)?.with(bytes)?.replace()
}
