//! One JSON file for each platform. `attest verify --collateral` can read them as they are.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use priviot_attest::Collateral;
use priviot_error::{Error, Result};
use tempfile::NamedTempFile;

use crate::files::read_bounded;

const FORMAT: u32 = 1;

pub(crate) struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).map_err(|error| Error::file("create", folder, &error))?;
        Ok(Self { folder: folder.into() })
    }

    /// A damaged file counts as absent, and the next `store` replaces it.
    pub fn load(&self, key: &str) -> Option<Collateral> {
        let json = read_bounded(&self.path(key), Collateral::BYTES_MAX).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// Readers see the old file or the new one, never a part.
    pub fn store(&self, key: &str, collateral: &Collateral) -> Result<()> {
        let path = self.path(key);
        let write = || -> io::Result<()> {
            let mut file = NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(collateral)?)?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|error| Error::file("write", &path, &error))
    }

    fn path(&self, key: &str) -> PathBuf {
        let name = blake3::hash(key.as_bytes()).to_hex();
        self.folder.join(format!("{}.v{FORMAT}.json", &name[..32]))
    }
}
