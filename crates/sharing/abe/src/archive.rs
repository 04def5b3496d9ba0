//! A file that grows by parts, each under its own capsule. After each part the authority signs all
//! bytes so far, so a reader, who could encrypt, still cannot forge, splice or reorder.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use priviot_error::{
    Code, Error, Result,
    setting::{AUTHORITY, TO},
};
use priviot_files::Draft;
use priviot_job::{Digest, Signature, encode};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Access, Authority, Capsule, Key, Parameters, Secret, Sequence, decode_exact};

const MAGIC: &[u8; 13] = b"priviot share";
const FORMAT: u8 = 1;
const RECORD_BYTES_MAX: usize = 1 << 30;

/// A part is a `Begin`, any number of `Batch`, an `End` and a `Signature`.
#[derive(Serialize, Deserialize)]
enum Record {
    Begin(#[serde(with = "priviot_job::bytes")] Vec<u8>),
    Batch(#[serde(with = "priviot_job::bytes")] Vec<u8>),
    End {
        /// Unix seconds.
        time: u64,
        salt: [u8; 32],
        /// For the authority alone.
        #[serde(with = "priviot_job::bytes")]
        ledger: Vec<u8>,
    },
    Signature(Signature),
}

fn head(authority: &Parameters) -> Vec<u8> {
    [MAGIC, &[FORMAT][..], &authority.id().0].concat()
}

fn signed_digest(so_far: &blake3::Hasher) -> Digest {
    Digest::of("priviot 1 share", &[so_far.finalize().as_bytes()])
}

fn ledger_sequence(authority: &Authority, salt: &[u8; 32]) -> Sequence {
    Sequence::new(&authority.derive("priviot 1 share ledger", salt))
}

fn altered(path: &Path) -> Error {
    let cause = format!("{} was altered or cut short after its owner signed it", path.display());
    Code::Tampered.error(cause, "get it again from its owner")
}

/// Shows each record, and returns the hash of the file. Nothing is authentic unless this succeeds.
fn scan(
    path: &Path,
    authority: &Parameters,
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<blake3::Hasher> {
    let unreadable = |error: io::Error| Error::file("read", path, &error);
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let read = |file: &mut BufReader<File>, count: usize| {
        let mut bytes = Vec::new();
        file.take(count as u64).read_to_end(&mut bytes).map(|_| bytes).map_err(unreadable)
    };
    let expected = head(authority);
    let name = path.display();
    let found = read(&mut file, expected.len())?;
    match found.strip_prefix(MAGIC) {
        _ if found == expected => {}
        Some(&[format, ..]) if format > FORMAT => {
            return Err(Error::newer_format(&name.to_string(), format));
        }
        Some(&[FORMAT, ..]) if found.len() == expected.len() => {
            let hint = format!("use the key, or the {AUTHORITY}, that it was made for");
            return Err(Code::Denied.error(format!("{name} is another authority's share"), hint));
        }
        Some(_) => return Err(altered(path)),
        None => {
            let hint = "check the path; `priviot share` writes one";
            return Err(Code::BadInput.error(format!("{name} is not a share"), hint));
        }
    }
    let mut so_far = blake3::Hasher::new();
    let mut is_signed = false;
    so_far.update(&found);
    while !file.fill_buf().map_err(unreadable)?.is_empty() {
        let prefix = read(&mut file, 4)?;
        let length = prefix[..].try_into().ok().map(|length| u32::from_be_bytes(length) as usize);
        let length = length.filter(|length| *length <= RECORD_BYTES_MAX);
        let length = length.ok_or_else(|| altered(path))?;
        let bytes = read(&mut file, length)?;
        let record = decode_exact(&bytes).filter(|_| bytes.len() == length);
        let record = record.ok_or_else(|| altered(path))?;
        is_signed = match &record {
            Record::Signature(signature) if authority.signed(signed_digest(&so_far), signature) => {
                true
            }
            Record::Signature(_) => return Err(altered(path)),
            _ => false,
        };
        so_far.update(&prefix).update(&bytes);
        visit(record)?;
    }
    is_signed.then_some(so_far).ok_or_else(|| altered(path))
}

/// Adds one part. The file changes only when that is finished, and then at once.
pub struct Appender<'a> {
    authority: &'a Authority,
    access: Access,
    draft: BufWriter<Draft>,
    so_far: blake3::Hasher,
    /// From the first batch on.
    sequence: Option<Sequence>,
}

impl<'a> Appender<'a> {
    /// With the ledgers of the parts that the file has, if it exists.
    pub fn open(
        path: &Path,
        authority: &'a Authority,
        access: Access,
    ) -> Result<(Self, Vec<Zeroizing<Vec<u8>>>)> {
        let parameters = authority.bulletin().parameters();
        let draft = Draft::output(path)?;
        let draft = BufWriter::new(draft);
        let so_far = blake3::Hasher::new();
        let mut appender = Self { authority, access, draft, so_far, sequence: None };
        let mut ledgers = Vec::new();
        appender.write(&head(parameters))?;
        if path.exists() {
            scan(path, parameters, |record| {
                if let Record::End { salt, ledger, .. } = &record {
                    let ledger = ledger_sequence(authority, salt).open(&[], ledger);
                    ledgers.push(ledger.ok_or_else(|| altered(path))?);
                }
                appender.add(&record)
            })?;
        }
        Ok((appender, ledgers))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.so_far.update(bytes);
        self.draft.write_all(bytes).map_err(Error::output)
    }

    fn add(&mut self, record: &Record) -> Result<()> {
        let bytes = encode(record);
        if bytes.len() > RECORD_BYTES_MAX {
            let cause = "one run's record of what it shares is larger than 1 GiB";
            return Err(Code::Limit.error(cause, format!("share a shorter time first, with {TO}")));
        }
        self.write(&(bytes.len() as u32).to_be_bytes()).and_then(|()| self.write(&bytes))
    }

    pub fn push(&mut self, batch: &[u8]) -> Result<()> {
        let mut sequence = match self.sequence.take() {
            Some(sequence) => sequence,
            None => {
                let (capsule, secret) = Capsule::seal(self.authority.bulletin(), &self.access)?;
                self.add(&Record::Begin(capsule.to_bytes()))?;
                Sequence::new(&secret)
            }
        };
        let sealed = sequence.seal(MAGIC, batch);
        self.sequence = Some(sequence);
        self.add(&Record::Batch(sealed))
    }

    /// The next [`Self::open`] returns `ledger`. No reader can open it.
    pub fn finish(mut self, time: u64, ledger: &[u8]) -> Result<()> {
        let salt = priviot_job::random();
        let ledger = ledger_sequence(self.authority, &salt).seal(&[], ledger);
        self.add(&Record::End { time, salt, ledger })?;
        self.add(&Record::Signature(self.authority.sign(signed_digest(&self.so_far))))?;
        self.draft.into_inner().map_err(|error| Error::output(error.into_error()))?.replace()
    }
}

/// A file whose signatures are right, and of which a key opens at least one part.
pub struct Archive {
    path: PathBuf,
    authority: Parameters,
    hash: blake3::Hash,
    /// For each part, its secret or why the key does not open it.
    parts: Vec<Result<Secret>>,
    /// When the last part was signed, in Unix seconds.
    pub time: u64,
}

impl Archive {
    pub fn open(path: &Path, key: &Key) -> Result<Self> {
        let authority = key.holder.authority.clone();
        let mut capsules = Vec::new();
        let mut time = 0;
        let hash = scan(path, &authority, |record| {
            match record {
                Record::Begin(capsule) => capsules.push(capsule),
                Record::End { time: own, .. } => time = own,
                _ => {}
            }
            Ok(())
        })?;
        let open = |capsule: &Vec<u8>| Capsule::from_bytes(capsule)?.open(key);
        let parts: Vec<_> = capsules.iter().map(open).collect();
        let archive = Self { path: path.into(), authority, hash: hash.finalize(), parts, time };
        let is_closed = archive.parts.iter().all(Result::is_err);
        let refusal = archive.refusals().next().filter(|_| is_closed).cloned();
        refusal.map_or(Ok(archive), Err)
    }

    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    /// One for each part that stays closed.
    pub fn refusals(&self) -> impl Iterator<Item = &Error> {
        self.parts.iter().filter_map(|part| part.as_ref().err())
    }

    /// Shows the batches of the open parts. They are authentic only if this succeeds.
    pub fn read(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut parts = self.parts.iter();
        let mut sequence = None;
        let hash = scan(&self.path, &self.authority, |record| match (record, &mut sequence) {
            (Record::Begin(_), sequence) => {
                *sequence = parts.next().and_then(|part| part.as_ref().ok()).map(Sequence::new);
                Ok(())
            }
            (Record::Batch(sealed), Some(sequence)) => {
                visit(&sequence.open(MAGIC, &sealed).ok_or_else(|| altered(&self.path))?)
            }
            _ => Ok(()),
        })?;
        if hash.finalize() != self.hash {
            let cause = format!("{} changed while it was read", self.path.display());
            return Err(Code::Conflict.error(cause, "try again"));
        }
        Ok(())
    }
}
