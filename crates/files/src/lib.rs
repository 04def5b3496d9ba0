//! Bounded reads, and private files that are written whole or not at all.

use std::{
    fs::{DirBuilder, File},
    io::{self, Read, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use priviot_error::{Code, Error, Result};
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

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

/// A file of mode 0600 that takes its name only once it is whole and durable. Starting one before
/// long work finds a wrong path early.
pub struct Draft {
    path: PathBuf,
    file: NamedTempFile,
}

impl Draft {
    pub fn new(path: &Path) -> Result<Self> {
        // Renaming over a link would cut it, and over a device would destroy it.
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(Code::Usage
                .error(format!("{} is not a regular file", path.display()), "name a file"));
        }
        let file = NamedTempFile::new_in(folder(&path))
            .map_err(|error| Error::file("write", &path, &error.kind().into()))?;
        Ok(Self { path, file })
    }

    /// For a library that writes the file by its name.
    pub fn temporary_path(&self) -> &Path {
        self.file.path()
    }

    pub fn with(mut self, bytes: &[u8]) -> Result<Self> {
        self.write_all(bytes).map_err(|error| Error::file("write", &self.path, &error))?;
        Ok(self)
    }

    /// Fails if the file exists.
    pub fn create(self) -> Result<()> {
        self.finish(|file, path| file.persist_noclobber(path))
    }

    pub fn replace(self) -> Result<()> {
        self.finish(|file, path| file.persist(path))
    }

    fn finish(
        self,
        rename: impl FnOnce(NamedTempFile, &Path) -> Result<File, tempfile::PersistError>,
    ) -> Result<()> {
        let Self { path, file } = self;
        let finish = || {
            file.as_file().sync_all()?;
            rename(file, &path)?;
            File::open(folder(&path))?.sync_all()
        };
        finish().map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Code::AlreadyExists.error(
                format!("{} exists already", path.display()),
                "move it away, or choose another name",
            ),
            _ => Error::file("write", &path, &error),
        })
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
