//! A file that can be read many times, and that notices when it changes between readings.

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
    sync::{Mutex, OnceLock, PoisonError},
    time::SystemTime,
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use flate2::bufread::MultiGzDecoder;
use priviot_error::{Code, Error, Message, Result, setting::ENCODING, shown};
use priviot_text::{Encoding, UTF_8};

pub const BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct Input {
    /// The file's name in messages.
    pub label: String,
    pub gzip: bool,
    pub encoding: &'static Encoding,
    /// Another that fits the bytes as well.
    rival_encoding: Option<&'static Encoding>,
    file: Mutex<File>,
    stamp: Stamp,
    /// Set by the first reading that reaches the end, and checked by every later one.
    digest: OnceLock<blake3::Hash>,
}

impl Input {
    /// The `usual` encoding counts where the file leaves it open.
    pub fn open(path: &Path, encoding: Option<&str>, usual: Option<&str>) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let label = if is_stdin { "standard input".into() } else { path.display().to_string() };
        let failed = |error| Error::file("read", Path::new(&label), &error);
        let file = if is_stdin { spool(io::stdin().lock()) } else { open_seekable(path) };
        let file = file.map_err(failed)?;
        let stamp = stamp(&file).map_err(failed)?;
        let mut input = Self {
            label,
            gzip: false,
            encoding: UTF_8,
            rival_encoding: None,
            file: Mutex::new(file),
            stamp,
            digest: OnceLock::new(),
        };
        let mut magic = [0; 2];
        input.gzip = input.stored().read_exact(&mut magic).is_ok() && magic == [0x1f, 0x8b];
        let marked = Encoding::for_bom(&input.head()?).map(|(encoding, _)| encoding);
        let known = marked.or(encoding.map(encoding_named).transpose()?);
        let [guess, western] =
            known.map_or_else(|| input.guess_encoding(), |known| Ok([known; 2]))?;
        let usual = usual.filter(|_| guess != western).map(encoding_named).transpose()?;
        input.encoding = usual.unwrap_or(guess);
        input.rival_encoding = (guess != western && usual.is_none()).then_some(western);
        Ok(input)
    }

    pub fn check_encoding(&self) -> Result<()> {
        let Some(rival) = self.rival_encoding else { return Ok(()) };
        let [one, other] = [self.encoding, rival].map(Encoding::name);
        let cause = format!("the text is not UTF-8, and may be {one} or {other}");
        Err(self.error(
            Code::Ambiguous,
            cause,
            format!(
                "pass {} for a Western language, else {}",
                ENCODING.to(other),
                ENCODING.to(one)
            ),
        ))
    }

    /// The library judges by the first stretch of the file that is not plain ASCII. A few signs such
    /// as µ and ³ mislead it, so it is asked once for any country, and once for a Western one.
    fn guess_encoding(&self) -> Result<[&'static Encoding; 2]> {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let mut content = self.decompressed();
        let mut stretch = Vec::new();
        loop {
            stretch.clear();
            let read = content.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut stretch);
            let is_last = read.map_err(|error| self.read_error(&error))? < BUFFER_BYTES;
            if detector.feed(&stretch, is_last) || is_last {
                return Ok([None, Some(&b"de"[..])]
                    .map(|domain| detector.guess(domain, Utf8Detection::Allow)));
            }
        }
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

    fn decompressed(&self) -> Box<dyn Read + '_> {
        if self.gzip {
            Box::new(MultiGzDecoder::new(BufReader::with_capacity(BUFFER_BYTES, self.stored())))
        } else {
            Box::new(self.stored())
        }
    }

    /// The bytes after decompression.
    pub fn content(&self) -> impl Read + '_ {
        Hashed { inner: self.decompressed(), hasher: blake3::Hasher::new(), digest: &self.digest }
    }

    /// The content as UTF-8. Each piece of it goes through [`Self::append`].
    pub fn text(&self) -> impl BufRead + '_ {
        let encoding = Some(self.encoding).filter(|encoding| *encoding != UTF_8);
        BufReader::with_capacity(
            BUFFER_BYTES,
            priviot_text::decode_stream(self.content(), encoding),
        )
    }

    /// Appends a piece of the text, and says what is wrong with it, if anything.
    pub fn append(&self, piece: &[u8], text: &mut String) -> Option<String> {
        let is_sound = match str::from_utf8(piece) {
            Ok(piece) => {
                text.push_str(piece);
                self.encoding == UTF_8 || !piece.contains(char::REPLACEMENT_CHARACTER)
            }
            Err(_) => {
                text.push_str(&String::from_utf8_lossy(piece));
                false
            }
        };
        let name = self.encoding.name();
        (!is_sound).then(|| format!("the text is not {name}; name its encoding with {ENCODING}"))
    }

    /// The start of the file's text.
    pub fn head_text(&self) -> Result<String> {
        let mut head = Vec::new();
        let read = self.text().take(BUFFER_BYTES as u64).read_to_end(&mut head);
        read.map_err(|error| self.read_error(&error))?;
        Ok(priviot_text::decode(&head).into_owned())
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

    pub fn error(&self, code: Code, cause: impl Display, hint: impl Into<Message>) -> Error {
        code.error(format!("{}: {cause}", self.label), hint)
    }

    pub fn error_at(
        &self,
        code: Code,
        line: u64,
        cause: impl Display,
        hint: impl Into<Message>,
    ) -> Error {
        code.error(format!("{}, line {line}: {cause}", self.label), hint)
    }
}

fn encoding_named(label: &str) -> Result<&'static Encoding> {
    // Python's spellings are the ones that people know.
    let standard = label.to_ascii_lowercase().replace("latin-1", "latin1").replace("-sig", "");
    Encoding::for_label_no_replacement(standard.as_bytes()).ok_or_else(|| {
        Code::Usage.error(
            format!("there is no encoding named {}", shown(label)),
            "give a name such as utf-8, utf-16le, windows-1252, gbk or shift_jis",
        )
    })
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

#[derive(Debug, PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
}

fn stamp(file: &File) -> io::Result<Stamp> {
    file.metadata()
        .map(|metadata| Stamp { bytes: metadata.len(), modified: metadata.modified().ok() })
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
            SeekFrom::End(offset) => self.input.stamp.bytes.checked_add_signed(offset),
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
