//! How far a follower has come. It holds no secret.

use std::path::{Path, PathBuf};

use priviot_error::{Code, Result};
use priviot_job::Digest;
use serde::{Deserialize, Serialize};

use crate::Readings;

const FORMAT: u64 = 1;
const BYTES_MAX: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    format: u64,
    catalogue: Digest,
    stream: String,
    /// A stream may be deleted, and its name taken by another.
    #[serde(default)]
    pub(super) stream_index: Option<usize>,
    /// The store's number of the last batch that was read.
    pub(super) batch: u64,
    /// An import's frames arrive before it exists, so those that were read are listed.
    pub(super) imports: Vec<usize>,
    pub(super) file: Option<Written>,
}

/// What an output file held when the cursor was saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Written {
    pub path: PathBuf,
    pub inode: u64,
    pub bytes: u64,
    pub columns: Vec<String>,
}

impl Cursor {
    pub fn save(&self, path: &Path) -> Result<()> {
        let json = serde_json::to_vec_pretty(self).map_err(|error| {
            Code::Usage
                .error(format!("cannot record the output's name: {error}"), "use a path in UTF-8")
        })?;
        priviot_files::replace_private(path, &json)
    }
}

impl Readings<'_> {
    /// Before a stream's first reading.
    pub fn first_cursor(&self, stream: &str) -> Cursor {
        Cursor {
            format: FORMAT,
            catalogue: self.catalogue().id,
            stream: stream.into(),
            stream_index: None,
            batch: 0,
            imports: Vec::new(),
            file: None,
        }
    }

    /// None if there is no such file yet.
    pub fn read_cursor(&self, path: &Path, stream: &str) -> Result<Option<Cursor>> {
        let json = match priviot_files::read(path, BYTES_MAX) {
            Err(error) if error.code == Code::NotFound => return Ok(None),
            json => json?,
        };
        if json.is_empty() {
            return Ok(None);
        }
        let name = path.display();
        let hint = "name another file; a new cursor starts from the beginning";
        let cursor: Cursor = priviot_json::parse("the cursor", FORMAT, &json, |_| {
            Code::BadInput.error(format!("{name} is not a cursor"), hint)
        })?;
        if cursor.catalogue != self.catalogue().id || cursor.stream != stream {
            return Err(Code::Usage.error(format!("{name} is the cursor of another stream"), hint));
        }
        Ok(Some(cursor))
    }
}
