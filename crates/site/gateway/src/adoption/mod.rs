//! Sensors that the gateway finds and enrols by itself.
//!
//! A [`Listener`] hears what a broker carries, and a [`Survey`] of that proposes streams and
//! [`Family`] rules. Once the gateway runs, its `Adopter` follows the rules: it enrols each new
//! device and adds each new field, through a [`Home`] with the enroller's role.

mod adopter;
mod announcements;
mod arrival;
mod family;
mod fields;
mod holding;
mod listener;
mod setup;
mod survey;
mod topics;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use priviot_api::Ingested;
use priviot_error::Result;
use priviot_frame::{Batch, Field, Schema, SenderId};
use priviot_job::Digest;
use zeroize::Zeroizing;

pub(crate) use self::{
    adopter::{Adopter, NOT_HELD},
    topics::{is_filter, is_for_frames},
};
pub use self::{
    family::Family,
    listener::Listener,
    setup::Setup,
    survey::{Proposed, Survey},
};
pub use crate::links::mqtt::Message;

/// The gateway's membership of its owner's catalogue. It opens no stream.
pub trait Home: Send + Sync {
    /// The key file of a new device, which then waits for the owner.
    fn enrol(&self, stream: &str, device: &str, waiting_max: usize) -> Result<Zeroizing<Vec<u8>>>;

    /// Adds those that the stream lacks, and gives all its versions.
    fn add_fields(&self, stream: &str, fields: &[Field]) -> Result<Vec<Schema>>;

    /// Those that the owner has revoked or erased.
    fn ended_senders(&self) -> Result<HashSet<SenderId>>;

    /// Has the store keep its share of the key to held messages.
    fn deposit_share(&self, digest: Digest, share: &[u8]) -> Result<()>;

    /// From the store itself. Nothing of it may be cached on disk.
    fn fetch_share(&self, digest: Digest) -> Result<Option<Zeroizing<Vec<u8>>>>;

    fn ingest(&self, batch: Batch<'_>) -> Result<Ingested>;
}

/// Even with each byte escaped, such a name fits a file's.
const NAME_BYTES_MAX: usize = 80;

fn file_name(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(name, ESCAPED).to_string()
}

fn stream_folder(state: &Path, stream: &str) -> PathBuf {
    state.join("adopted").join(file_name(stream))
}

fn key_path(state: &Path, stream: &str, device: &str) -> PathBuf {
    stream_folder(state, stream).join(format!("{}.key.json", file_name(device)))
}

fn save_key(state: &Path, stream: &str, device: &str, key_file: &[u8]) -> Result<()> {
    priviot_files::create_folder(&stream_folder(state, stream))?;
    priviot_files::create_private(&key_path(state, stream, device), key_file)
}

fn versions_path(state: &Path, stream: &str) -> PathBuf {
    stream_folder(state, stream).join("versions")
}

/// With them the gateway seals even if it starts while its server is away.
fn save_versions(state: &Path, stream: &str, versions: &[Schema]) -> Result<()> {
    priviot_files::create_folder(&stream_folder(state, stream))?;
    let json = serde_json::to_vec(versions).expect("a schema has only string keys");
    priviot_files::replace_private(&versions_path(state, stream), &json)
}
