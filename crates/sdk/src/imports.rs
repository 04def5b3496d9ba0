//! Readings on their way into the store: the rows of files, and frames that devices sealed.

use std::path::PathBuf;

use priviot_api::{Cloud, Ingested};
use priviot_client::Client;
use priviot_error::{
    Code, Result,
    setting::{AGAIN, DEVICE, DEVICE_COLUMN, ON_CONFLICT, one_at_most},
};
use priviot_frame::{BatchBuilder, Cipher, Frame};
use priviot_readings::{ImportRequest, Readings};
use priviot_table::Options;
use serde::{Deserialize, Serialize};

use crate::{Owner, Request, User, values};

pub use priviot_catalogue::ImportInfo;
pub use priviot_readings::{FileReport, OnConflict};

/// Seals the rows of files, as devices would. All the files land, or none does.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImportFiles {
    /// It is created if it is new. Only a dry run needs none.
    pub stream: Option<String>,
    pub files: Vec<PathBuf>,
    /// Each overrides a guess about the files.
    pub reading: Options,
    /// Of a file with no device column. The default is the file's name.
    pub device: Option<String>,
    #[serde(deserialize_with = "values::cipher")]
    pub cipher: Option<Cipher>,
    pub tag_bytes: Option<u8>,
    pub rows_per_frame: Option<usize>,
    /// Pad every text to the longest, even if that makes the rows many times as large.
    pub pad_text: bool,
    /// Import every row, even if the stream has it already.
    pub again: bool,
    pub on_conflict: Option<OnConflict>,
    /// Forget how the stream's last file was read.
    pub fresh: bool,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct Imported {
    pub stream: Option<String>,
    pub rows: u64,
    pub repeated_rows: u64,
    pub skipped_rows: u64,
    pub frames: u64,
    pub dry_run: bool,
    pub files: Vec<FileReport>,
}

impl Request for ImportFiles {
    type Reply = Imported;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Imported> {
        let has_device_column = self.reading.device_column.is_some();
        one_at_most([(DEVICE, self.device.is_some()), (DEVICE_COLUMN, has_device_column)])?;
        one_at_most([(ON_CONFLICT, self.on_conflict.is_some()), (AGAIN, self.again)])?;
        let stream = self.stream.filter(|stream| !stream.is_empty());
        // On a server that is AES-GCM for long frames, but it has only one length of tag.
        let quickest = if self.tag_bytes.is_some() { Cipher::default() } else { Cipher::Aes128Gcm };
        let request = ImportRequest {
            stream: stream.clone().unwrap_or_default(),
            files: self.files,
            options: Options { usual_timezone: owner.timezone()?, ..self.reading },
            device: self.device,
            suite: values::suite(self.cipher.unwrap_or(quickest), self.tag_bytes)?,
            rows_per_frame: self.rows_per_frame,
            pad_text: self.pad_text,
            again: self.again,
            on_conflict: self.on_conflict,
            fresh: self.fresh,
            dry_run: self.dry_run,
        };
        let files = if self.dry_run && (stream.is_none() || !owner.has_home()) {
            request.inspect()?
        } else {
            let mut light = None;
            let mut readings = Readings::of(owner.light_session(&mut light, user)?);
            readings.import(&request, &|progress| user.progress(progress))?
        };
        for file in &files {
            for warning in &file.warnings {
                let message = format!("{}: {}", file.file, warning.message.marked());
                user.warn(&warning.code.clone().warning(message));
            }
        }
        let total = |count: fn(&FileReport) -> u64| files.iter().map(count).sum();
        Ok(Imported {
            stream,
            rows: total(|file| file.rows),
            repeated_rows: total(|file| file.repeated_rows),
            skipped_rows: total(|file| file.skipped_rows),
            frames: total(|file| file.frames),
            dry_run: self.dry_run,
            files,
        })
    }
}

/// Those that have not finished are among them.
#[derive(Deserialize)]
pub struct ListImports {
    pub stream: Option<String>,
}

impl Request for ListImports {
    type Reply = Vec<ImportInfo>;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Self::Reply> {
        owner.catalogue(user)?.imports(self.stream.as_deref())
    }
}

pub enum SealedFrames {
    /// One in hexadecimal on each line.
    File(PathBuf),
    Bytes(Vec<Vec<u8>>),
}

/// Stores frames, and replies once they are durable.
pub struct Ingest {
    pub frames: SealedFrames,
    /// Of an ingest token, for a machine with no home.
    pub invite: Option<String>,
}

impl Request for Ingest {
    type Reply = Ingested;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Ingested> {
        let client = self.invite.map(|invite| invite.parse().map(Client::new)).transpose()?;
        let cloud = match &client {
            Some(client) => client,
            None => owner.session(user)?.cloud(),
        };
        match self.frames {
            SealedFrames::File(path) => priviot_api::ingest_hex_lines(cloud, &path),
            SealedFrames::Bytes(frames) => ingest(cloud, &frames),
        }
    }
}

fn ingest(cloud: &dyn Cloud, frames: &[Vec<u8>]) -> Result<Ingested> {
    const FRAMES_AT_ONCE: usize = 200;
    let malformed = |error: priviot_frame::Error| {
        Code::BadInput
            .error(format!("this is no frame: {error}"), "pass frames as a device sealed them")
    };
    let mut ingested = Ingested::default();
    for frames in frames.chunks(FRAMES_AT_ONCE) {
        let mut batch = BatchBuilder::default();
        for frame in frames {
            Frame::parse(frame).and_then(|_| batch.push(None, frame)).map_err(malformed)?;
        }
        ingested.stored += cloud.ingest(batch.batch())?.stored;
    }
    Ok(ingested)
}
