//! One JSON file for each platform. `attest verify --collateral` can read them as they are.

use std::{
    fs,
    path::{Path, PathBuf},
};

use priviot_attest::Collateral;
use priviot_error::{Error, Result};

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

    pub fn store(&self, key: &str, collateral: &Collateral) -> Result<()> {
        let json = serde_json::to_vec(collateral).expect("collateral has only string keys");
        priviot_files::replace_private(&self.path(key), &json)
    }

    fn path(&self, key: &str) -> PathBuf {
        let name = blake3::hash(key.as_bytes()).to_hex();
        self.folder.join(format!("{}.v{FORMAT}.json", &name[..32]))
    }
}
