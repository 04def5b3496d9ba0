//! Files that were dropped on the Import page, each in memory until it is imported.

use std::{
    collections::VecDeque,
    fs::File,
    future::poll_fn,
    io::{self, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    pin::Pin,
    sync::{Arc, Mutex},
};

use axum::body::{Body, HttpBody};
use priviot_error::{Code, Error, Result, shown};
use tempfile::TempDir;

use crate::{lock, random_id};

/// Of one file, and of all that wait.
const BYTES_MAX: usize = 1 << 30;
const FILES_MAX: usize = 8;
const NAME_BYTES_MAX: usize = 255;

/// Newest first.
#[derive(Default)]
pub struct Uploads(Mutex<VecDeque<Arc<Upload>>>);

/// An import takes a path, so a link in a private folder leads to the memory.
pub struct Upload {
    id: String,
    pub path: PathBuf,
    bytes: usize,
    _folder: TempDir,
    file: File,
}

#[cfg(target_os = "linux")]
fn file_in_memory() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("upload", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn file_in_memory() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

fn not_kept(error: io::Error) -> Error {
    Code::Io.error(format!("cannot keep the file in memory: {error}"), "use `priviot import`")
}

impl Upload {
    fn empty(name: &str) -> Result<Self> {
        let unwritable = |error| Error::file("write in", &std::env::temp_dir(), &error);
        let private = PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("priviot-").permissions(private).tempdir();
        let folder = folder.map_err(unwritable)?;
        let path = folder.path().join(name);
        let file = file_in_memory().map_err(not_kept)?;
        symlink(format!("/proc/self/fd/{}", file.as_raw_fd()), &path).map_err(unwritable)?;
        Ok(Self { id: random_id(), path, bytes: 0, _folder: folder, file })
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len();
        if self.bytes > BYTES_MAX {
            return Err(Code::Limit
                .error("the dashboard takes files of up to 1 GiB", "use `priviot import`"));
        }
        self.file.write_all(bytes).map_err(not_kept)
    }
}

impl Uploads {
    /// The file keeps its name, which is that of its device unless it says otherwise. Returns its id.
    pub async fn receive(&self, name: &str, mut body: Body) -> Result<String> {
        let is_plain = Path::new(name).file_name().is_some_and(|own| own == name);
        if !is_plain || name.len() > NAME_BYTES_MAX || name.contains(char::is_control) {
            return Err(
                Code::BadInput.error(format!("{} is no name for a file", shown(name)), "rename it")
            );
        }
        let mut upload = Upload::empty(name)?;
        while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
            let frame = frame.map_err(|_| {
                Code::BadInput.error("the file did not arrive whole", "drop it again")
            })?;
            upload.append(&frame.into_data().unwrap_or_default())?;
            self.make_room(upload.bytes);
        }
        let id = upload.id.clone();
        let mut uploads = lock(&self.0);
        uploads.truncate(FILES_MAX - 1);
        uploads.push_front(upload.into());
        Ok(id)
    }

    /// Discards the oldest files.
    fn make_room(&self, mut bytes: usize) {
        lock(&self.0).retain(|upload| {
            bytes += upload.bytes;
            bytes <= BYTES_MAX
        });
    }

    /// Its path stays good for as long as it is held, even if it is discarded meanwhile.
    pub fn find(&self, id: &str) -> Result<Arc<Upload>> {
        lock(&self.0).iter().find(|upload| upload.id == id).cloned().ok_or_else(|| {
            Code::NotFound
                .error("that file has been imported or discarded", "drop it again if you need it")
        })
    }

    pub fn remove(&self, id: &str) {
        lock(&self.0).retain(|upload| upload.id != id);
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_dropped_file_reads_under_its_name_and_is_on_no_disk() {
        let uploads = Uploads::default();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let id = runtime.block_on(uploads.receive("shed.csv", "t\n1.5\n".into())).unwrap();
        let path = uploads.find(&id).unwrap().path.clone();
        assert!(path.ends_with("shed.csv"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "t\n1.5\n");
        let place = fs::read_link(fs::read_link(&path).unwrap()).unwrap();
        assert!(place.to_string_lossy().starts_with("/memfd:"));

        uploads.make_room(BYTES_MAX);
        assert!(uploads.find(&id).is_err() && !path.parent().unwrap().exists());
    }
}
