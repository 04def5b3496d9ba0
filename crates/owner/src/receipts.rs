//! The receipts of this home's jobs. Each discloses its result, so the files are private.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use priviot_error::{Error, Result};
use priviot_job::{JobKind, Receipt};
use serde::Serialize;

use crate::Home;

const BYTES_MAX: u64 = 1 << 30;

#[derive(Clone, Debug, Serialize)]
pub struct ReceiptInfo {
    pub job: String,
    pub kind: JobKind,
    pub at: Timestamp,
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
        Some(self.receipts_folder().join(name).with_extension("json")).filter(|path| path.is_file())
    }

    /// Oldest first.
    pub fn receipts(&self) -> Result<Vec<ReceiptInfo>> {
        self.settings()?;
        let (folder, mut receipts) = (self.receipts_folder(), Vec::new());
        if !folder.exists() {
            return Ok(receipts);
        }
        let unreadable = |error| Error::file("read", &folder, &error);
        for entry in folder.read_dir().map_err(unreadable)? {
            let path = entry.map_err(unreadable)?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                let receipt = Self::read_receipt(&path)?;
                let at = Timestamp::from_second(receipt.attested_at as i64).unwrap_or_default();
                receipts.push(ReceiptInfo {
                    job: receipt.job.id.to_string(),
                    kind: receipt.job.kind,
                    at,
                    path,
                });
            }
        }
        receipts.sort_by(|a, b| (a.at, &a.job).cmp(&(b.at, &b.job)));
        Ok(receipts)
    }
}
