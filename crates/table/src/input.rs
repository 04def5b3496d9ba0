//! A file that can be read many times, and that notices when it changes between readings.

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    path::Path,
    sync::{Mutex, OnceLock, PoisonError},
    time::SystemTime,
};

use flate2::bufread::MultiGzDecoder;
use priviot_error::{Code, Error, Result};

pub const BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct Input {
    /// The file's name in messages.
    pub label: String,
    pub gzip: bool,
    file: Mutex<File>,
    stamp: (u64, Option<SystemTime>),
    /// Set by the first reading that reaches the end, and checked by every later one.
    digest: OnceLock<blake3::Hash>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let label = if is_stdin { "standard input".into() } else { path.display().to_string() };
        let failed = |error| Error::file("read", Path::new(&label), &error);
        let file = if is_stdin { spool(io::stdin().lock()) } else { open_seekable(path) };
        let file = file.map_err(failed)?;
        let stamp = stamp(&file).map_err(failed)?;
        let mut input =
            Self { label, gzip: false, file: Mutex::new(file), stamp, digest: OnceLock::new() };
        let mut magic = [0; 2];
        input.gzip = input.stored().read_exact(&mut magic).is_ok() && magic == [0x1f, 0x8b];
        Ok(input)
    }

    /// The bytes as they are on disk.
    pub fn stored(&self) -> Stored<'_> {
        Stored { input: self, position: 0 }
    }

    /// For a library that wants the file itself. Every reading here seeks first, so it may too.
    pub fn handle(&self) -> Result<File> {
        self.file
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .try_clone()
            .map_err(|error| self.read_error(&error))
    }

    /// The bytes after decompression.
    pub fn content(&self) -> impl Read + '_ {
        let inner: Box<dyn Read> = if self.gzip {
            Box::new(MultiGzDecoder::new(BufReader::with_capacity(BUFFER_BYTES, self.stored())))
        } else {
            Box::new(self.stored())
        };
        Hashed { inner, hasher: blake3::Hasher::new(), digest: &self.digest }
    }

    pub fn head(&self) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        let read = self.content().take(BUFFER_BYTES as u64).read_to_end(&mut head);
        read.map(|_| head).map_err(|error| self.read_error(&error))
    }

    /// Reads to the end, which fails if the content is not what it was.
    pub fn verify(&self) -> Result<()> {
        io::copy(&mut self.content(), &mut io::sink()).map(drop).map_err(|e| self.read_error(&e))
    }

    /// The hash of the content, once a reading has reached its end.
    pub fn digest(&self) -> Option<blake3::Hash> {
        self.digest.get().copied()
    }

    /// A quick check by size and date, so that most changes are found before any row is yielded.
    pub fn check_unchanged(&self) -> Result<()> {
        let now = stamp(&self.file.lock().unwrap_or_else(PoisonError::into_inner));
        match now.map_err(|error| self.read_error(&error))? {
            now if now == self.stamp => Ok(()),
            _ => self.verify(),
        }
    }

    pub fn changed(&self) -> Error {
        Code::Conflict.error(
            format!("{} changed while it was being read", self.label),
            "wait until it is complete, or use a copy of it",
        )
    }

    pub fn read_error(&self, error: &io::Error) -> Error {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        match error.kind() {
            _ if error.get_ref().is_some_and(|inner| inner.is::<Changed>()) => self.changed(),
            InvalidData | InvalidInput | UnexpectedEof if self.gzip => self.error(
                Code::BadInput,
                format!("the gzip data is damaged or cut short ({error})"),
                "copy or download the file again",
            ),
            _ => Error::file("read", Path::new(&self.label), error),
        }
    }

    pub fn error(&self, code: Code, cause: impl Display, hint: impl Into<String>) -> Error {
        code.error(format!("{}: {cause}", self.label), hint)
    }

    pub fn error_at(
        &self,
        code: Code,
        line: u64,
        cause: impl Display,
        hint: impl Into<String>,
    ) -> Error {
        code.error(format!("{}, line {line}: {cause}", self.label), hint)
    }
}

fn open_seekable(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { spool(file) }
}

fn spool(mut stream: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut stream, &mut file)?;
    Ok(file)
}

fn stamp(file: &File) -> io::Result<(u64, Option<SystemTime>)> {
    file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

/// A reader with a position of its own, so that readings do not disturb each other.
pub struct Stored<'a> {
    input: &'a Input,
    position: u64,
}

impl Read for Stored<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.input.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Stored<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.input.stamp.0.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

struct Hashed<'a> {
    inner: Box<dyn Read + 'a>,
    hasher: blake3::Hasher,
    digest: &'a OnceLock<blake3::Hash>,
}

impl Read for Hashed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        if count == 0 && !buffer.is_empty() {
            let digest = self.hasher.finalize();
            if *self.digest.get_or_init(|| digest) != digest {
                return Err(io::Error::other(Changed));
            }
        }
        Ok(count)
    }
}

#[derive(Debug)]
struct Changed;

impl Display for Changed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the file changed")
    }
}

impl std::error::Error for Changed {}
