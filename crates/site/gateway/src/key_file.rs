//! A sender's key chain in a file. The file may be restored from a backup at any time and nothing
//! here could tell, so every frame is salted.

use std::path::{Path, PathBuf};

use priviot_error::{Code, Result};
use priviot_frame::{
    Chain, Cipher, EPOCH_LENGTH_MAX, Epoch, Key, RunId, Salt, Sealer, SenderId, Suite,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use zeroize::Zeroizing;

use crate::admission::Rejection;

const FILE_BYTES_MAX: u64 = 16 << 20;
const FORMAT: u8 = 1;
/// The reason for a rejection that is the gateway's fault, so that the source should try again.
pub const KEY_NOT_SAVED: &str = "key_not_saved";

const HOUR_SECONDS: u64 = 3600;
/// After a shorter absence no epoch is skipped, since each one costs the owner a step.
const ABSENCE_HOURS_MIN: u64 = 24;

/// What `device add` writes, and what replaces it at each new epoch.
#[derive(Serialize, Deserialize)]
struct KeyFile {
    format: u8,
    sender_id: SenderId,
    cipher: Cipher,
    tag_bytes: u8,
    epoch_length: u32,
    schema_version: u8,
    #[serde(default)]
    by_gateway: bool,
    #[serde(default)]
    epoch: u32,
    #[serde(default)]
    written_unix: Option<u64>,
    #[serde(alias = "root_key", with = "hex")]
    chain_key: [u8; 16],
}

impl Drop for KeyFile {
    fn drop(&mut self) {
        zeroize::Zeroize::zeroize(&mut self.chain_key);
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path, command: &str) -> Result<T> {
    let file = priviot_files::read(path, FILE_BYTES_MAX)?;
    let name = path.display().to_string();
    priviot_json::parse(&name, FORMAT.into(), &file, |error| {
        // The error's own text could quote a key.
        let cause = format!("{name} is not as expected, at line {}", error.line());
        Code::BadInput.error(cause, format!("use the file from `priviot {command}`"))
    })
}

impl KeyFile {
    fn read(path: &Path) -> Result<(Self, Chain)> {
        let mut file: Self = read_json(path, "device add")?;
        let suite = Suite::try_from((file.cipher, file.tag_bytes)).ok();
        let (suite, epoch) = suite.zip(Epoch::try_from(file.epoch).ok()).ok_or_else(|| {
            let cause = format!("{} is damaged or used up", path.display());
            Code::BadInput.error(cause, "get a new key with `priviot device rekey`")
        })?;
        file.written_unix = file.written_unix.or_else(|| {
            let modified = path.metadata().and_then(|metadata| metadata.modified()).ok()?;
            Some(modified.duration_since(std::time::UNIX_EPOCH).ok()?.as_secs())
        });
        let chain = Chain::new(file.sender_id, suite, epoch, Key::new(file.chain_key));
        Ok((file, chain))
    }
}

pub fn is_for_a_gateway(key_file: &Path) -> Result<bool> {
    Ok(KeyFile::read(key_file)?.0.by_gateway)
}

/// Opens an epoch only once the next one's key is on disk, so a stolen disk opens no past frame.
pub struct StoredChain {
    path: PathBuf,
    open: Option<OpenEpoch>,
    pub sender: SenderId,
    pub schema_version: u8,
}

struct OpenEpoch {
    sealer: Sealer,
    frames_left: u32,
    run: RunId,
    skipped_epochs: u16,
    opened: std::time::Instant,
    written_unix: u64,
}

impl OpenEpoch {
    /// Up to when this process has watched over the chain.
    fn watched_until_unix(&self) -> u64 {
        self.written_unix.saturating_add(self.opened.elapsed().as_secs())
    }
}

/// In a time that this copy of the chain has not seen, another copy may have gone on, and the owner
/// may have erased the keys of its epochs since. One epoch for each hour gets past those.
fn epochs_to_skip(watched_until_unix: u64, now_unix: u64) -> u16 {
    match now_unix.saturating_sub(watched_until_unix) / HOUR_SECONDS {
        ..ABSENCE_HOURS_MIN => 0,
        hours => hours.min(Salt::SKIPPED_EPOCHS_MAX.into()) as u16,
    }
}

fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| {
        Code::Io.error(format!("the system gives no random numbers: {error}"), "check its kernel")
    })?;
    Ok(bytes)
}

impl StoredChain {
    pub fn open(path: PathBuf) -> Result<Self> {
        let (file, _) = KeyFile::read(&path)?;
        Ok(Self { path, open: None, sender: file.sender_id, schema_version: file.schema_version })
    }

    pub fn seal(&mut self, payload: &[u8], now_unix: u64) -> Result<Vec<u8>, Rejection> {
        let failed = |error: priviot_error::Error| Rejection::new(KEY_NOT_SAVED, error.cause);
        let fresh = random().map_err(failed)?;
        // A board with no clock of its own learns the time only after it has started.
        let open = match self.open.take() {
            Some(open)
                if open.frames_left > 0
                    && epochs_to_skip(open.watched_until_unix(), now_unix) == 0 =>
            {
                open
            }
            ended => self.next_epoch(ended.as_ref(), now_unix).map_err(failed)?,
        };
        let open = self.open.insert(open);
        let salt = Salt { run: open.run, skipped_epochs: open.skipped_epochs, fresh };
        let mut frame = Vec::new();
        open.sealer
            .seal_salted(salt, payload, &mut frame)
            .map_err(|error| Rejection::new("does_not_fit", error.to_string()))?;
        open.frames_left -= 1;
        Ok(frame)
    }

    fn next_epoch(&self, ended: Option<&OpenEpoch>, now_unix: u64) -> Result<OpenEpoch> {
        let (mut file, mut chain) = KeyFile::read(&self.path)?;
        let unusable =
            |cause: String| Code::Conflict.error(cause, "restart the gateway with a new key");
        if (file.sender_id, file.schema_version) != (self.sender, self.schema_version) {
            return Err(unusable(format!(
                "{} was replaced; restart the gateway",
                self.path.display()
            )));
        }
        let run = RunId(random()?);
        let last_written_unix = file.written_unix.unwrap_or(now_unix);
        let watched_until_unix = ended.map_or(last_written_unix, OpenEpoch::watched_until_unix);
        let skipped_epochs = epochs_to_skip(watched_until_unix, now_unix);
        let epoch = Epoch::try_from(file.epoch + u32::from(skipped_epochs))
            .map_err(|error| unusable(error.to_string()))?;
        chain.seek(epoch);
        let mut next = chain.clone();
        next.advance().map_err(|error| unusable(error.to_string()))?;
        // A clock that starts in the past at each boot must not look like a long absence each time.
        let written_unix = last_written_unix.max(now_unix);
        file.epoch = epoch.get() + 1;
        file.chain_key = *next.key().expose();
        file.written_unix = Some(written_unix);
        let mut json = Zeroizing::new(Vec::with_capacity(1 << 10));
        serde_json::to_writer_pretty(&mut *json, &file).expect("a key file has only string keys");
        priviot_files::replace_private(&self.path, &json)?;
        let frames = file.epoch_length.clamp(1, EPOCH_LENGTH_MAX);
        Ok(OpenEpoch {
            sealer: Sealer::new(chain, frames),
            frames_left: frames,
            run,
            skipped_epochs,
            opened: std::time::Instant::now(),
            written_unix,
        })
    }
}

#[cfg(test)]
mod tests {
    use priviot_frame::{Frame, HEADER_BYTES, SALT_BYTES};

    use super::*;

    const WRITTEN: u64 = 1_800_000_000;
    const DAY: u64 = 24 * HOUR_SECONDS;

    fn restored(folder: &tempfile::TempDir) -> StoredChain {
        let path = folder.path().join("key");
        let backup = serde_json::json!({
            "format": 1, "sender_id": 7, "cipher": "ascon-aead128", "tag_bytes": 16,
            "epoch_length": 100, "schema_version": 1, "epoch": 5, "written_unix": WRITTEN,
            "chain_key": "000102030405060708090a0b0c0d0e0f",
        });
        std::fs::write(&path, backup.to_string()).unwrap();
        StoredChain::open(path).unwrap()
    }

    fn epoch_at(chain: &mut StoredChain, now_unix: u64) -> u32 {
        let frame = chain.seal(b"\x01", now_unix).ok().unwrap();
        Frame::parse(&frame).unwrap().header.position.epoch.get()
    }

    #[test]
    fn a_restored_file_seals_under_another_key_even_if_the_clock_is_restored_too() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] =
            [(); 2].map(|()| restored(&folder).seal(&[0; 16], WRITTEN).ok().unwrap());
        let key_stream = HEADER_BYTES + SALT_BYTES..HEADER_BYTES + SALT_BYTES + 16;
        assert_ne!(first[key_stream.clone()], second[key_stream]);
    }

    #[test]
    fn an_old_file_skips_ahead_once_and_within_bounds() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(epoch_at(&mut restored(&folder), WRITTEN + DAY - 1), 5);
        assert_eq!(epoch_at(&mut restored(&folder), u64::MAX), 5 + 32_768);
        let mut chain = restored(&folder);
        assert_eq!([(); 2].map(|()| epoch_at(&mut chain, WRITTEN + 10 * DAY)), [245; 2]);
    }

    #[test]
    fn a_clock_that_is_set_after_the_start_skips_only_the_time_that_was_missed() {
        let folder = tempfile::tempdir().unwrap();
        let mut chain = restored(&folder);
        assert_eq!(epoch_at(&mut chain, 0), 5);
        assert_eq!(epoch_at(&mut chain, WRITTEN), 5);
        assert_eq!(epoch_at(&mut chain, WRITTEN + 2 * DAY + HOUR_SECONDS / 2), 6 + 48);
    }
}
