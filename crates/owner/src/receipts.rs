//! The receipts of this home's jobs. Each discloses its result, so the files are private.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use priviot_attest::Trust;
use priviot_error::{Error, Result};
use priviot_job::{JobKind, Receipt};
use serde::Serialize;

use crate::{Home, Owner};

const BYTES_MAX: u64 = 1 << 30;

#[derive(Clone, Debug, Serialize)]
pub struct ReceiptInfo {
    pub job: String,
    pub kind: JobKind,
    #[serde(rename = "attested_at")]
    pub at: Timestamp,
    #[serde(rename = "receipt")]
    pub path: PathBuf,
}

impl Home {
    fn receipts_folder(&self) -> PathBuf {
        self.folder().join("receipts")
    }

    pub(crate) fn save_receipt(&self, receipt: &Receipt) -> Result<PathBuf> {
        priviot_files::create_folder(&self.receipts_folder())?;
        let path = self.receipts_folder().join(format!("{}.json", receipt.job.id));
        priviot_files::replace_private(&path, &receipt.to_json())?;
        Ok(path)
    }

    pub fn read_receipt(path: &Path) -> Result<Receipt> {
        Receipt::from_json(&priviot_files::read(path, BYTES_MAX)?)
    }

    /// The file of a job's receipt, if `name` is the id of one of this home's jobs.
    pub fn receipt_path(&self, name: &Path) -> Option<PathBuf> {
        let id = name.to_str().filter(|id| id.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
        Some(self.receipts_folder().join(format!("{id}.json"))).filter(|path| path.is_file())
    }

    /// Oldest first.
    pub fn receipts(&self) -> Result<Vec<ReceiptInfo>> {
        let describe = |path: PathBuf| {
            let receipt = Self::read_receipt(&path)?;
            let at = Timestamp::from_second(receipt.attested_at as i64).unwrap_or_default();
            Ok(ReceiptInfo { job: receipt.job.id.to_string(), kind: receipt.job.kind, at, path })
        };
        let mut receipts: Vec<_> =
            self.receipt_files()?.into_iter().map(describe).collect::<Result<_>>()?;
        receipts.sort_by(|a, b| (a.at, &a.job).cmp(&(b.at, &b.job)));
        Ok(receipts)
    }

    fn receipt_files(&self) -> Result<Vec<PathBuf>> {
        self.settings()?;
        let folder = self.receipts_folder();
        let entries =
            folder.exists().then(|| folder.read_dir()?.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries
            .transpose()
            .map_err(|error| Error::file("read", &folder, &error))?
            .unwrap_or_default();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        Ok(paths)
    }
}

impl Owner {
    /// Newest first, and how many there are in all.
    pub fn newest_receipts(&self, count: usize) -> Result<(Vec<Receipt>, usize)> {
        let mut paths = self.home.receipt_files()?;
        paths.sort_by_cached_key(|path| {
            std::cmp::Reverse(path.metadata().and_then(|metadata| metadata.modified()).ok())
        });
        Ok((
            paths.iter().take(count).map(|path| Home::read_receipt(path)).collect::<Result<_>>()?,
            paths.len(),
        ))
    }

    /// Under this home's policy, as of when its evidence was checked.
    pub fn verify_receipt(&self, receipt: &Receipt) -> Result<Trust> {
        let policy = if receipt.claims_hardware() { self.policy()? } else { Default::default() };
        Ok(receipt
            .verify(&policy, receipt.attested_at)?
            .map_or(Trust::Local, |verified| verified.trust()))
    }
}
