//! A receipt's file: in the clear where the user asked for one, and sealed in a home.

use std::path::Path;

use priviot_api::Blob;
use priviot_error::{Code, Result};
use priviot_home::file_key;
use priviot_job::{Identity, Receipt};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::chain::Catalogue;

const FORMAT: u64 = 2;
const FILE_BYTES_MAX: u64 = 1 << 30;

/// A receipt's file in a home.
#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    format: u64,
    /// With no disclosure, so it shows nothing of the readings.
    pub receipt: Receipt,
    /// The indices of the streams that its job read, and the catalogue's length at that time.
    pub streams: Vec<usize>,
    length: u64,
    /// The disclosure as JSON, under the home's key.
    sealed: Blob,
}

impl Kept {
    pub fn new(identity: &Identity, receipt: &Receipt, streams: Vec<usize>, length: u64) -> Self {
        let mut receipt = receipt.clone();
        let disclosure = Zeroizing::new(priviot_api::to_json(&receipt.disclosure.take()));
        let sealed = Blob(file_key(identity).seal(&receipt.job.hash().0, &disclosure));
        Self { format: FORMAT, receipt, streams, length, sealed }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&priviot_files::read(path, FILE_BYTES_MAX)?)
    }

    fn parse(json: &[u8]) -> Result<Self> {
        priviot_json::parse("the receipt", FORMAT, json, |error| {
            Code::BadInput.error(format!("this is not a receipt: {error}"), "delete it")
        })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        priviot_files::replace_private(path, &priviot_api::to_json(self))
    }

    /// Its disclosure stays out unless `identity` is that of its home.
    fn open(self, identity: &Identity) -> Receipt {
        let json = file_key(identity).open(&self.receipt.job.hash().0, &self.sealed.0);
        let disclosure = json.and_then(|json| serde_json::from_slice(&json).ok()?);
        Receipt { disclosure, ..self.receipt }
    }

    pub fn holds_erased_readings(&self, catalogue: &Catalogue) -> bool {
        self.streams.iter().any(|index| {
            catalogue.streams.get(*index).is_some_and(|stream| stream.deleted)
                || catalogue.registers.erased_at.get(index).is_some_and(|at| *at > self.length)
        })
    }
}

/// A receipt as a file has it.
pub struct ReceiptFile(pub(super) Content);

pub(super) enum Content {
    Plain(Receipt),
    Kept(Kept),
}

impl ReceiptFile {
    pub fn read(path: &Path) -> Result<Self> {
        let json = priviot_files::read(path, FILE_BYTES_MAX)?;
        let kept = Kept::parse(&json).map(Content::Kept);
        kept.or_else(|_| Receipt::from_json(&json).map(Content::Plain)).map(Self)
    }

    pub fn is_sealed(&self) -> bool {
        matches!(self.0, Content::Kept(_))
    }

    /// All that needs no key.
    pub fn into_receipt(self) -> Receipt {
        match self.0 {
            Content::Plain(receipt) | Content::Kept(Kept { receipt, .. }) => receipt,
        }
    }

    /// With its disclosure, if it is one of this member's.
    pub fn open(self, identity: &Identity) -> Receipt {
        match self.0 {
            Content::Plain(receipt) => receipt,
            Content::Kept(kept) => kept.open(identity),
        }
    }
}
