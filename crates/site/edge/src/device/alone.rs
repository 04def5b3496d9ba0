//! The pairings, done on the device itself.

use std::{fs, os::unix::fs::MetadataExt, path::PathBuf, sync::Arc};

use priviot_abe::{Access, Bulletin, Document, Key, Proof, SigningKit};
use priviot_agent::conversation::Place;
use priviot_error::{Code, Error, Result};

use super::held::Pairings;

#[derive(Clone)]
pub struct Alone {
    key: Arc<Key>,
    path: PathBuf,
    bulletin: Arc<Bulletin>,
    /// Of the file when it was last read.
    stamp: Option<Stamp>,
}

#[derive(Clone, PartialEq)]
struct Stamp {
    inode: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl Alone {
    pub fn new(key: Arc<Key>, path: PathBuf) -> Result<Self> {
        let mut alone = Self { key, bulletin: Bulletin::read(&path)?.into(), path, stamp: None };
        alone.refresh().map(|()| alone)
    }

    /// A revocation takes effect when its file arrives, even in the middle of a conversation.
    fn refresh(&mut self) -> Result<()> {
        let file =
            fs::metadata(&self.path).map_err(|error| Error::file("read", &self.path, &error))?;
        let stamp = Some(Stamp {
            inode: file.ino(),
            changed_seconds: file.ctime(),
            changed_nanoseconds: file.ctime_nsec(),
        });
        if stamp == self.stamp {
            return Ok(());
        }
        let found = Bulletin::read(&self.path)?;
        let path = self.path.display();
        if *found.parameters() != self.key.holder.authority {
            let cause = format!("{path} is from another authority than the key");
            return Err(Code::Denied.error(cause, "use the public file of the key's authority"));
        }
        if found.version() < self.bulletin.version() {
            let cause = format!("{path} was replaced by an older one");
            return Err(
                Code::Rollback.error(cause, "bring the authority's newest public file here")
            );
        }
        self.bulletin = found.into();
        self.stamp = stamp;
        Ok(())
    }
}

impl Pairings for Alone {
    fn kit(&mut self) -> Result<SigningKit> {
        self.refresh()?;
        self.bulletin.signing_kit(self.key.holder.serial)
    }

    fn verify(&mut self, proof: &Proof) -> Result<()> {
        self.refresh()?;
        self.bulletin.verify(proof)
    }

    fn encrypt(&mut self, policy: &Access, place: Place, message: &[u8]) -> Result<Vec<u8>> {
        self.refresh()?;
        place.encrypt(&self.bulletin, policy, message)
    }

    fn decrypt(&mut self, place: Place, sealed: Vec<u8>) -> Result<Result<Vec<u8>>> {
        self.refresh()?;
        Ok(place.decrypt(&self.bulletin, &self.key, &sealed))
    }
}
