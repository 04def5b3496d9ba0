use std::collections::HashSet;

use jiff::Timestamp;
use priviot_error::{Code, Result};
use priviot_frame::Schema;
use serde::Serialize;

use crate::{
    Owner,
    catalogue::{Change, Origin, Stream},
    fields,
};

#[derive(Clone, Debug, Serialize)]
pub struct StreamInfo {
    pub name: String,
    pub fields: Vec<String>,
    pub devices: usize,
    pub imported_rows: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct StreamDetails {
    #[serde(flatten)]
    pub info: StreamInfo,
    /// The schemas of live devices, from version 1.
    pub versions: Vec<Schema>,
    pub imports: Vec<ImportInfo>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ImportInfo {
    pub file: String,
    pub imported_at: Timestamp,
    pub rows: u64,
    pub schema: Schema,
}

/// The rows of each of the stream's imports.
fn imported_rows(stream: &Stream) -> Vec<u64> {
    let mut rows = vec![0; stream.imports.len()];
    for sender in &stream.senders {
        if let Origin::Import(import, Some(sealed)) = sender.origin {
            rows[import] += sealed.rows;
        }
    }
    rows
}

fn info(stream: &Stream) -> Result<StreamInfo> {
    Ok(StreamInfo {
        name: stream.name.clone(),
        fields: fields::merge(stream.schemas())?.into_iter().map(|column| column.name).collect(),
        devices: stream
            .visible_senders()
            .map(|sender| &sender.device)
            .collect::<HashSet<_>>()
            .len(),
        imported_rows: imported_rows(stream).iter().sum(),
    })
}

impl Owner {
    /// Gives a stream the schema of its live devices. It may hold imports already.
    pub fn add_stream(&mut self, name: &str, schema: &Schema) -> Result<()> {
        fields::layout(schema)?;
        self.commit(|draft| {
            if let Ok((_, stream)) = draft.catalogue.stream(name) {
                if !stream.versions.is_empty() {
                    let hint = format!("`priviot stream show {name}` lists its fields; choose another name for a new one");
                    return Err(Code::AlreadyExists.error(format!("there is a stream named {name:?} already"), hint));
                }
                fields::merge(stream.schemas().chain([schema]))?;
            }
            let (stream, _) = draft.stream(name)?;
            draft.changes.push(Change::VersionAdded { stream, schema: schema.clone() });
            Ok(())
        })
    }

    pub fn streams(&self) -> Result<Vec<StreamInfo>> {
        self.catalogue.streams.iter().filter(|stream| stream.exists()).map(info).collect()
    }

    pub fn stream(&self, name: &str) -> Result<StreamDetails> {
        let (_, stream) = self.catalogue.stream(name)?;
        let imports =
            stream.imports.iter().zip(imported_rows(stream)).filter_map(|(import, rows)| {
                let imported_at = Timestamp::from_second(import.finished_at?).unwrap_or_default();
                Some(ImportInfo {
                    file: import.file.clone(),
                    imported_at,
                    rows,
                    schema: import.schema.clone(),
                })
            });
        Ok(StreamDetails {
            info: info(stream)?,
            versions: stream.versions.clone(),
            imports: imports.collect(),
        })
    }
}
