use std::collections::HashSet;

use jiff::Timestamp;
use priviot_error::{Code, Result};
use priviot_frame::Schema;
use priviot_learn::ColumnKind;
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
    pub retention_seconds: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ImportInfo {
    /// What `import undo` takes.
    pub id: String,
    #[serde(skip)]
    pub(crate) index: usize,
    pub stream: String,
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
            .filter(|sender| !sender.is_erased())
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
                crate::units::admit(stream.schemas(), schema)?;
            }
            let (stream, _) = draft.stream(name)?;
            draft.changes.push(Change::VersionAdded { stream, schema: schema.clone() });
            Ok(())
        })
    }

    pub fn streams(&self) -> Result<Vec<StreamInfo>> {
        self.catalogue().streams.iter().filter(|stream| stream.exists()).map(info).collect()
    }

    /// Those that have a mean.
    pub fn numeric_fields(&self, stream: &str) -> Result<Vec<String>> {
        self.fields_that(stream, |kind| matches!(kind, ColumnKind::Number | ColumnKind::Bool))
    }

    /// Those that a model uses unless told otherwise.
    pub fn model_fields(&self, stream: &str) -> Result<Vec<String>> {
        self.fields_that(stream, |kind| !matches!(kind, ColumnKind::Time | ColumnKind::Text))
    }

    fn fields_that(&self, stream: &str, fits: fn(&ColumnKind) -> bool) -> Result<Vec<String>> {
        let columns = fields::merge(self.catalogue().stream(stream)?.1.schemas())?;
        Ok(columns
            .into_iter()
            .filter(|column| fits(&column.kind))
            .map(|column| column.name)
            .collect())
    }

    pub fn stream(&self, name: &str) -> Result<StreamDetails> {
        let (number, stream) = self.catalogue().stream(name)?;
        let imports = stream.imports.iter().zip(imported_rows(stream)).enumerate().filter_map(
            |(index, (import, rows))| {
                let imported_at =
                    Timestamp::from_second(import.finished_at.filter(|_| !import.undone)?)
                        .unwrap_or_default();
                let (id, stream, file) =
                    (format!("{}.{}", number + 1, index + 1), name.into(), import.file.clone());
                Some(ImportInfo {
                    id,
                    index,
                    stream,
                    file,
                    imported_at,
                    rows,
                    schema: import.schema.clone(),
                })
            },
        );
        Ok(StreamDetails {
            info: info(stream)?,
            versions: stream.versions.clone(),
            imports: imports.collect(),
            retention_seconds: stream.retention_seconds,
        })
    }

    /// Of one stream, or of all.
    pub fn imports(&self, stream: Option<&str>) -> Result<Vec<ImportInfo>> {
        let all = || {
            self.catalogue()
                .streams
                .iter()
                .filter(|stream| stream.exists())
                .map(|stream| stream.name.as_str())
                .collect()
        };
        let streams =
            stream.map_or_else(all, |name| vec![name]).into_iter().map(|name| self.stream(name));
        Ok(streams
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flat_map(|stream| stream.imports)
            .collect())
    }

    /// Adds a schema version: the newest one, and then `added`'s fields. Returns its number.
    pub fn evolve_stream(&mut self, name: &str, added: &Schema) -> Result<usize> {
        self.commit(|draft| {
            let (index, stream) = draft.catalogue.stream(name)?;
            let Some(mut schema) =
                stream.versions.last().filter(|_| stream.versions.len() < u8::MAX.into()).cloned()
            else {
                let cause = format!(
                    "stream {name:?} has {} schema versions; it takes 1 to 254 to add one",
                    stream.versions.len()
                );
                return Err(Code::Limit.error(cause, "declare fields with `priviot stream add`"));
            };
            schema.time_field =
                schema.time_field.or(added.time_field.map(|field| schema.fields.len() + field));
            schema.fields.extend(added.fields.iter().cloned());
            crate::units::admit(stream.schemas(), added)?;
            fields::layout(&schema)?;
            fields::merge(stream.schemas().chain([&schema]))?;
            draft.changes.push(Change::VersionAdded { stream: index, schema });
            Ok(stream.versions.len() + 1)
        })
    }

    /// Nothing is erased until [`Self::plan_expiry`] is carried out.
    pub fn set_retention(&mut self, name: &str, keep: Option<std::time::Duration>) -> Result<()> {
        self.commit(|draft| {
            draft.changes.push(Change::RetentionSet {
                stream: draft.catalogue.stream(name)?.0,
                seconds: keep.map(|keep| keep.as_secs()),
            });
            Ok(())
        })
    }
}
