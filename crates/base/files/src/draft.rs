//! Files that take their name only once they are whole and durable.

use std::{
    fs::{File, Permissions},
    io::{self, Seek, Write},
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
};

use priviot_error::{Code, Error, Result};
use rustix::fs::{AtFlags, CWD};
use tempfile::{NamedTempFile, PathPersistError, TempPath};

/// A file of mode 0600. It has no name while it is written, so a process that is killed leaves
/// none of it behind. Starting one before long work finds a wrong path early.
pub struct Draft {
    path: PathBuf,
    file: File,
}

/// The same with a temporary name, for a library that opens the file itself. Only for ciphertext.
pub struct NamedDraft {
    path: PathBuf,
    temporary: TempPath,
}

impl Draft {
    pub fn new(path: &Path) -> Result<Self> {
        let path = regular_file(path)?;
        let file = tempfile::tempfile_in(folder_of(&path)).map_err(unwritable(&path))?;
        Ok(Self { path, file })
    }

    /// For a path that a user chose, which [must not hold a key](crate::check_output).
    pub fn output(path: &Path) -> Result<Self> {
        crate::check_output(path)?;
        Self::new(path)
    }

    pub fn with(mut self, bytes: &[u8]) -> Result<Self> {
        self.write_all(bytes).map_err(|error| Error::file("write", &self.path, &error))?;
        Ok(self)
    }

    /// Fails if the file exists.
    pub fn create(self) -> Result<()> {
        self.named()?.create()
    }

    pub fn replace(self) -> Result<()> {
        self.named()?.finish(|temporary, path| temporary.persist(path))
    }

    fn named(mut self) -> Result<NamedDraft> {
        let temporary = self.file.sync_all().and_then(|()| self.link().or_else(|_| self.copy()));
        let temporary = temporary.map_err(|error| Error::file("write", &self.path, &error))?;
        Ok(NamedDraft { path: self.path, temporary })
    }

    /// Only Linux can give a name to a file that has none, and not on every file system.
    fn link(&self) -> io::Result<TempPath> {
        self.file.set_permissions(Permissions::from_mode(0o600))?;
        let open_file = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let linked = tempfile::Builder::new().make_in(folder_of(&self.path), |name| {
            Ok(rustix::fs::linkat(CWD, &open_file, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
        })?;
        Ok(linked.into_temp_path())
    }

    fn copy(&mut self) -> io::Result<TempPath> {
        let mut copy = NamedTempFile::new_in(folder_of(&self.path))?;
        self.file.rewind()?;
        io::copy(&mut self.file, copy.as_file_mut())?;
        Ok(copy.into_temp_path())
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

impl NamedDraft {
    pub fn new(path: &Path) -> Result<Self> {
        let path = regular_file(path)?;
        let file = NamedTempFile::new_in(folder_of(&path)).map_err(unwritable(&path))?;
        Ok(Self { path, temporary: file.into_temp_path() })
    }

    pub fn temporary_path(&self) -> &Path {
        &self.temporary
    }

    /// Fails if the file exists.
    pub fn create(self) -> Result<()> {
        self.finish(|temporary, path| temporary.persist_noclobber(path))
    }

    fn finish(
        self,
        rename: impl FnOnce(TempPath, &Path) -> Result<(), PathPersistError>,
    ) -> Result<()> {
        let Self { path, temporary } = self;
        let finish = || {
            File::open(&temporary)?.sync_all()?;
            rename(temporary, &path)?;
            File::open(folder_of(&path))?.sync_all()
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

/// Renaming over a link would cut it, and over a device would destroy it.
fn regular_file(path: &Path) -> Result<PathBuf> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        let cause = format!("{} is not a regular file", path.display());
        return Err(Code::Usage.error(cause, "name a file"));
    }
    Ok(path)
}

/// The temporary file's name would only confuse, so the error keeps just its kind.
fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::file("write", path, &error.kind().into())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_draft_has_no_name_until_it_is_whole_and_private() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rows.csv");
        let mut draft = Draft::new(&path).unwrap().with(b"a reading").unwrap();
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
        assert_eq!(fs::read(draft.copy().unwrap()).unwrap(), b"a reading");

        draft.replace().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"a reading");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(Draft::new(&path).unwrap().create().unwrap_err().code, Code::AlreadyExists);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
