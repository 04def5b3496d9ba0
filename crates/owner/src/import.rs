//! Importing files. One entry reserves the senders and their keys; the frames follow; a second entry
//! commits to those frames and makes them visible. Whatever stops in between leaves nothing to see.

use std::path::{Path, PathBuf};

use priviot_api::Senders;
use priviot_error::{Code, Result, Warning, name_key};
use priviot_frame::{
    EPOCH_LENGTH_DEFAULT, Field, FieldType, Schema, SenderId, Suite, TimeUnit, Width,
};
use priviot_job::Digest;
use priviot_table::{Column, Detected, Kind, Options, Table};
use serde::Serialize;

use crate::{
    Owner, Progress,
    catalogue::{Catalogue, Change, Import, NewSender, Origin},
    fields, sealing, units,
};

#[derive(Clone, Debug, Default)]
pub struct ImportRequest {
    pub stream: String,
    pub files: Vec<PathBuf>,
    pub options: Options,
    /// The device of a file with no device column. The default is the file's name.
    pub device: Option<String>,
    pub suite: Suite,
    /// One, unless set.
    pub rows_per_frame: Option<usize>,
    /// Import a file even if the stream has it already.
    pub again: bool,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileReport {
    pub file: String,
    pub rows: u64,
    pub skipped_rows: u64,
    pub frames: u64,
    pub devices: usize,
    pub detected: Detected,
    pub schema: Schema,
    pub warnings: Vec<Warning>,
}

struct Source {
    table: Table,
    import: Import,
    devices: Vec<String>,
    unit_warnings: Vec<Warning>,
}

/// The index of an import in its stream, and its senders.
type Reserved = (usize, Vec<NewSender>);

impl ImportRequest {
    /// What the files hold, with no home to compare them with.
    pub fn inspect(&self) -> Result<Vec<FileReport>> {
        Ok(self.open(Vec::new())?.iter().map(Source::report).collect())
    }

    /// Reads every file once, so that any error in them comes before anything is stored.
    fn open(&self, mut schemas: Vec<Schema>) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        for path in &self.files {
            let mut options = self.options.clone();
            let known = schemas.iter().flat_map(|schema| &schema.fields);
            options.expected = known
                .filter_map(|field| Some((field.name.clone(), fields::class(&field.kind)?)))
                .collect();
            let mut seen = std::collections::HashSet::new();
            options.expected.retain(|(name, _)| seen.insert(name_key(name)));
            let mut source = Source::open(path, &options, self)?;
            source.unit_warnings = units::admit(&schemas, &source.import.schema)?;
            sealing::check_frame_size(
                &fields::layout(&source.import.schema)?,
                self.rows_per_frame(),
                self.suite,
            )?;
            schemas.push(source.import.schema.clone());
            sources.push(source);
        }
        Ok(sources)
    }

    fn rows_per_frame(&self) -> usize {
        self.rows_per_frame.unwrap_or(1)
    }

    /// Checked again with each entry, since another import may have landed meanwhile.
    fn check_fits(&self, catalogue: &Catalogue, sources: &[Source]) -> Result<()> {
        let stream = catalogue.stream(&self.stream).ok().map(|(_, stream)| stream);
        let schemas = stream.into_iter().flat_map(|stream| stream.schemas());
        fields::merge(schemas.chain(sources.iter().map(|source| &source.import.schema)))?;
        let mut known: Vec<_> =
            stream.into_iter().flat_map(|stream| stream.finished_imports()).collect();
        for Source { import, .. } in sources.iter().filter(|_| !self.again) {
            if let Some(same) = known.iter().find(|known| known.digest == import.digest) {
                return Err(Code::AlreadyExists.error(
                    format!("{} is already in stream {:?}: it has the content of {}", import.file, self.stream, same.file),
                    "nothing was added; pass --again to count its rows twice, or name another --stream",
                ));
            }
            known.push(import);
        }
        Ok(())
    }
}

impl Source {
    fn open(path: &Path, options: &Options, request: &ImportRequest) -> Result<Self> {
        let table = Table::open(path, options)?;
        let name = |part: Option<&std::ffi::OsStr>| match part.filter(|_| path != Path::new("-")) {
            Some(part) => part.to_string_lossy().into_owned(),
            None => "stdin".into(),
        };
        let device_column = table.device_column().map(|index| (&table.columns()[index], index));
        let devices = match device_column {
            Some((Column { kind: Kind::Category { levels }, .. }, _)) => levels.clone(),
            _ => vec![request.device.clone().unwrap_or_else(|| name(path.file_stem()))],
        };
        let stored = || {
            table
                .columns()
                .iter()
                .enumerate()
                .filter(|(index, _)| Some(*index) != table.device_column())
        };
        let schema = Schema {
            fields: stored().map(|(_, column)| field(column)).collect(),
            time_field: stored().position(|(index, column)| {
                Some(index) == table.time_column() && column.kind != Kind::Empty
            }),
        };
        let device_column = device_column.map(|(column, index)| (column.name.clone(), index));
        let import = Import {
            file: name(path.file_name()),
            digest: Digest(table.digest()),
            schema,
            device_column,
            again: request.again,
            finished_at: None,
            undone: false,
        };
        Ok(Self { table, import, devices, unit_warnings: Vec::new() })
    }

    fn report(&self) -> FileReport {
        FileReport {
            file: self.import.file.clone(),
            rows: self.table.row_count(),
            skipped_rows: self.table.skipped_rows(),
            frames: 0,
            devices: self.devices.len(),
            detected: self.table.detected().clone(),
            schema: self.import.schema.clone(),
            warnings: [self.table.warnings(), &self.unit_warnings].concat(),
        }
    }
}

/// The narrowest type that holds every value. Each import has its own schema, so a later file may
/// go past an earlier one's ranges and levels.
fn field(column: &Column) -> Field {
    let kind = match &column.kind {
        Kind::Integer { min, max } => FieldType::whole(
            Width::ALL
                .into_iter()
                .find(|width| width.holds(*min) && width.holds(*max))
                .unwrap_or(Width::I64),
        ),
        Kind::Number => FieldType::F64,
        Kind::Bool => FieldType::Bool,
        Kind::Time { nanoseconds: true } => FieldType::Time(TimeUnit::Nanoseconds),
        Kind::Time { nanoseconds: false } => FieldType::Time(TimeUnit::Microseconds),
        Kind::Category { levels } => FieldType::Category { levels: levels.clone() },
        // Rounded up, so that the size of a frame does not give the longest text's length.
        Kind::Text { bytes_max } => {
            FieldType::Text { bytes_max: bytes_max.max(&1).next_multiple_of(16) as u16 }
        }
        Kind::Empty => fields::EMPTY,
    };
    Field {
        name: column.name.clone(),
        kind,
        optional: column.missing > 0,
        unit: column.unit.clone(),
    }
}

impl Owner {
    /// All the files land, or none does.
    pub fn import(
        &mut self,
        request: &ImportRequest,
        progress: &dyn Fn(Progress),
    ) -> Result<Vec<FileReport>> {
        progress(Progress { stage: "reading", done: 0, total: 0 });
        let existing = self.catalogue().stream(&request.stream).ok();
        let sources = request
            .open(existing.iter().flat_map(|(_, stream)| stream.schemas()).cloned().collect())?;
        request.check_fits(self.catalogue(), &sources)?;
        let mut reports: Vec<_> = sources.iter().map(Source::report).collect();
        if request.dry_run {
            return Ok(reports);
        }

        let (stream, reserved) = self.reserve(request, &sources)?;
        let ids: Vec<_> =
            reserved.iter().flat_map(|(_, senders)| senders).map(|sender| sender.id).collect();
        let mut finished = Vec::new();
        for ((source, (import, senders)), report) in sources.iter().zip(reserved).zip(&mut reports)
        {
            let (layout, senders) = (
                fields::layout(&source.import.schema)?,
                senders.into_iter().map(|sender| (sender, request.suite)),
            );
            let fill = |outbox: &mut sealing::Outbox| {
                outbox.add_table(&source.table, &layout, &source.devices, progress)
            };
            let sealed =
                sealing::upload(&*self.cloud, senders.collect(), request.rows_per_frame(), fill)
                    .inspect_err(|_| self.discard(ids.clone()))?;
            report.frames = sealed.iter().map(|(_, sender)| sender.commitment.frames).sum();
            finished.push((import, sealed));
        }
        let landed = self.commit(|draft| {
            draft.catalogue.streams[stream].check_reserved(ids.iter().copied())?;
            request.check_fits(draft.catalogue, &sources)?;
            let changes = finished.iter().map(|(import, senders)| Change::ImportFinished {
                stream,
                import: *import,
                senders: senders.clone(),
            });
            draft.changes.extend(changes);
            Ok(())
        });
        match &landed {
            Err(error) if matches!(error.code, Code::AlreadyExists | Code::Conflict) => {
                self.discard(ids)
            }
            // After any other error the entry may have landed all the same, so the frames stay.
            Err(_) => {}
            Ok(()) => self.discard(self.abandoned_attempts(stream, &sources)),
        }
        landed.map(|()| reports)
    }

    fn reserve(
        &mut self,
        request: &ImportRequest,
        sources: &[Source],
    ) -> Result<(usize, Vec<Reserved>)> {
        self.commit(|draft| {
            request.check_fits(draft.catalogue, sources)?;
            let (stream, key) = draft.stream(&request.stream)?;
            let first =
                draft.catalogue.streams.get(stream).map_or(0, |stream| stream.imports.len());
            let mut reserved = Vec::new();
            for (import, source) in (first..).zip(sources) {
                draft.begin_import(stream, &key, import, &source.import)?;
                let settings = (request.suite, EPOCH_LENGTH_DEFAULT, false);
                reserved.push((
                    import,
                    draft.add_senders((stream, &key), Some(import), settings, &source.devices)?,
                ));
            }
            Ok((stream, reserved))
        })
    }

    /// The senders of unfinished imports of the same files, which can no longer finish.
    fn abandoned_attempts(&self, stream: usize, sources: &[Source]) -> Vec<SenderId> {
        let stream = &self.catalogue().streams[stream];
        let superseded = |import: &Import| {
            !import.again && sources.iter().any(|source| source.import.digest == import.digest)
        };
        let abandoned = stream.senders.iter().filter(|sender| matches!(sender.origin, Origin::Import(import, None) if superseded(&stream.imports[import])));
        abandoned.map(|sender| sender.id).collect()
    }

    /// Frames that no query can see only take room, so a failure to remove them is no error.
    fn discard(&self, senders: Vec<SenderId>) {
        if !senders.is_empty() {
            let _ = self.cloud.discard(Senders { senders, ..Senders::default() });
        }
    }
}
