//! The few file operations that the spool and the journal need, so that a simulation can stand in for them.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use priviot_error::{Code, Error, Result};

pub trait Disk {
    fn path(&self) -> &Path;
    fn list(&self) -> io::Result<Vec<String>>;
    fn read(&self, name: &str) -> io::Result<Vec<u8>>;
    /// Makes the file if it is not there. A failure may leave some of the bytes.
    fn append(&mut self, name: &str, bytes: &[u8]) -> io::Result<()>;
    /// Makes the file's content durable.
    fn sync(&mut self, name: &str) -> io::Result<()>;
    /// Makes the files' names durable.
    fn sync_folder(&mut self) -> io::Result<()>;
    fn remove(&mut self, name: &str) -> io::Result<()>;
}

/// A folder that no other gateway uses.
pub struct Folder {
    path: PathBuf,
    handle: File,
    open: Option<OpenFile>,
}

struct OpenFile {
    name: String,
    file: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self> {
        priviot_files::create_folder(path)?;
        let failed = |error| Error::file("open", path, &error);
        // The folder and its parent may both be new, and their names must outlast a power cut.
        for parent in path.canonicalize().map_err(failed)?.ancestors().skip(1).take(2) {
            if let Ok(parent) = File::open(parent) {
                drop(parent.sync_all());
            }
        }
        let handle = File::open(path).map_err(failed)?;
        match handle.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), handle, open: None }),
            Err(TryLockError::Error(error)) => Err(failed(error)),
            Err(TryLockError::WouldBlock) => Err(Code::Conflict.error(
                format!("another gateway uses {}", path.display()),
                "stop it, or give this one its own `state`",
            )),
        }
    }

    fn file(&mut self, name: &str) -> io::Result<&mut File> {
        let open = match self.open.take().filter(|open| open.name == name) {
            Some(open) => open,
            None => {
                let path = self.path.join(name);
                let file = File::options().create(true).append(true).mode(0o600).open(path)?;
                OpenFile { name: name.into(), file }
            }
        };
        Ok(&mut self.open.insert(open).file)
    }
}

impl Disk for Folder {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|file| Ok(file?.file_name().to_string_lossy().into()))
            .collect()
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        fs::read(self.path.join(name))
    }

    fn append(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.file(name)?.write_all(bytes)
    }

    fn sync(&mut self, name: &str) -> io::Result<()> {
        self.file(name)?.sync_data()
    }

    fn sync_folder(&mut self) -> io::Result<()> {
        self.handle.sync_all()
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        // An open file would keep its space.
        self.open.take_if(|open| open.name == name);
        fs::remove_file(self.path.join(name))
    }
}
