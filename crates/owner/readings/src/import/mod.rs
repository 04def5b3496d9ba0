//! Importing files. One entry reserves the senders and their keys; the frames follow; a second entry
//! commits to those frames and makes them visible. Whatever stops in between leaves nothing to see.

mod file;
mod known;
mod overlap;

use std::{collections::HashSet, path::PathBuf};

use priviot_api::Senders;
use priviot_catalogue::{
    Catalogue, Change, Draft, Import, NewSender, NewSenders, Origin, SealedRows, fields, units,
};
use priviot_error::{
    Code, Result, Warning, name_key,
    setting::{AGAIN, STREAM},
};
use priviot_frame::{Schema, SenderId, Suite};
use priviot_table::{Detected, Options, Recipe};
use serde::Serialize;

use self::file::File;
use crate::{Erasure, Progress, Readings, sealing};

pub use self::overlap::OnConflict;

#[derive(Clone, Debug, Default)]
pub struct ImportRequest {
    pub stream: String,
    pub files: Vec<PathBuf>,
    pub options: Options,
    /// The device of a file with no device column. The default is the file's name.
    pub device: Option<String>,
    pub suite: Suite,
    /// As many as fill a long frame, unless set.
    pub rows_per_frame: Option<usize>,
    /// Pad every text to the longest, even if that makes the rows many times as large.
    pub pad_text: bool,
    /// Import every row, even if the stream has it already.
    pub again: bool,
    /// Without it, a row that has other values than the stream for its device and time is an error.
    pub on_conflict: Option<OnConflict>,
    /// Forget how the stream's last file was read.
    pub fresh: bool,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileReport {
    pub file: String,
    /// Those that are added.
    pub rows: u64,
    /// Those that the stream had already, with the same values and with others.
    pub repeated_rows: u64,
    pub conflicting_rows: u64,
    pub skipped_rows: u64,
    pub frames: u64,
    pub devices: usize,
    pub detected: Detected,
    pub schema: Schema,
    pub warnings: Vec<Warning>,
}

/// The index of an import in its stream, and its senders.
type Reserved = (usize, Vec<NewSender>);
/// The same once their rows are in the store.
type Uploaded = (usize, Vec<(SenderId, SealedRows)>);

impl ImportRequest {
    /// What the files hold, with no home to compare them with.
    pub fn inspect(&self) -> Result<Vec<FileReport>> {
        Ok(self.open(Vec::new(), None)?.iter().map(File::report).collect())
    }

    /// Reads every file once, so that any error in them comes before anything is stored.
    fn open(&self, mut schemas: Vec<Schema>, mut recipe: Option<Recipe>) -> Result<Vec<File>> {
        let mut files = Vec::new();
        for path in &self.files {
            let mut options = self.options.clone();
            options.last_time = recipe.filter(|_| !self.fresh);
            if let Some(recipe) = options.last_time.as_mut().filter(|_| self.device.is_some()) {
                recipe.device_column = None;
            }
            let known = schemas.iter().flat_map(|schema| &schema.fields);
            options.expected = known
                .filter_map(|field| Some((field.name.clone(), fields::class(&field.kind)?)))
                .collect();
            let mut seen = HashSet::new();
            options.expected.retain(|(name, _)| seen.insert(name_key(name)));
            let mut file = File::open(path, &options, self)?;
            if !self.pad_text {
                file.check_padding()?;
            }
            file.warnings = units::admit(&schemas, &file.import.schema)?;
            sealing::check_frame_size(
                &fields::layout(&file.import.schema)?,
                self.rows_per_frame.unwrap_or(1),
                self.suite,
            )?;
            schemas.push(file.import.schema.clone());
            recipe = Some(file.table.recipe().clone());
            files.push(file);
        }
        Ok(files)
    }

    /// Checked again with each entry, since another import may have landed meanwhile.
    fn check_fits(&self, catalogue: &Catalogue, files: &[File]) -> Result<()> {
        let stream = catalogue.stream(&self.stream).ok().map(|(_, stream)| stream);
        let schemas = stream.into_iter().flat_map(|stream| stream.schemas());
        fields::merge(schemas.chain(files.iter().map(|file| &file.import.schema)))?;
        let mut known: Vec<_> =
            stream.into_iter().flat_map(|stream| stream.finished_imports()).collect();
        for File { import, .. } in files.iter().filter(|_| !self.again) {
            if let Some(same) = known.iter().find(|known| known.digest == import.digest) {
                return Err(Code::AlreadyExists.error(
                    format!("{} is already in stream {:?}: it has the content of {}", import.file, self.stream, same.file),
                    format!("nothing was added; pass {AGAIN} to count its rows twice, or name another {STREAM}"),
                ));
            }
            known.push(import);
        }
        Ok(())
    }
}

impl Readings<'_> {
    /// All the files land, or none does.
    pub fn import(
        &mut self,
        request: &ImportRequest,
        progress: &dyn Fn(Progress),
    ) -> Result<Vec<FileReport>> {
        progress(Progress { stage: "reading", done: 0, total: 0 });
        let existing = self.catalogue().stream(&request.stream).ok();
        let schemas = existing.iter().flat_map(|(_, stream)| stream.schemas()).cloned().collect();
        let recipe = existing.and_then(|(index, _)| self.catalogue().registers.recipes.get(&index));
        let mut files = request.open(schemas, recipe.cloned())?;
        if self.concerns_older_senders(&request.stream, &files) {
            self.session.load_all_senders()?;
            self.settle_replaced_keys()?;
        }
        request.check_fits(self.catalogue(), &files)?;
        let compared = overlap::Compared::new(self.catalogue(), &request.stream);
        let replacement = self.settle_overlaps(request, &mut files)?;
        let mut reports: Vec<_> = files.iter().map(File::report).collect();
        let recipe = files.last().map(|file| file.table.recipe().clone());
        files.retain(|file| file.new_rows() > 0);
        if request.dry_run || files.is_empty() {
            return Ok(reports);
        }

        let (stream, reserved) = self.reserve(request, &files)?;
        let ids: Vec<_> =
            reserved.iter().flat_map(|(_, senders)| senders).map(|sender| sender.id).collect();
        let sealed = self
            .seal_files(request, &files, reserved, progress)
            .inspect_err(|_| self.discard(ids.clone()))?;
        for (report, (_, senders)) in
            reports.iter_mut().filter(|report| report.rows > 0).zip(&sealed)
        {
            report.frames = senders.iter().map(|(_, sender)| sender.commitment.frames).sum();
        }
        let landed = self.land(replacement, |draft| {
            draft.catalogue.streams[stream].check_reserved(ids.iter().copied())?;
            request.check_fits(draft.catalogue, &files)?;
            compared.check_still_holds(&draft.catalogue.streams[stream], &files)?;
            for (import, senders) in sealed.clone() {
                draft.changes.push(Change::ImportFinished { stream, import, senders });
            }
            let is_news =
                |recipe: &Recipe| draft.catalogue.registers.recipes.get(&stream) != Some(recipe);
            let kept = recipe
                .clone()
                .filter(is_news)
                .map(|recipe| Change::RecipeKept { stream, recipe: recipe.into() });
            draft.changes.extend(kept);
            Ok(())
        });
        match &landed {
            Err(error) if matches!(error.code, Code::AlreadyExists | Code::Conflict) => {
                self.discard(ids)
            }
            // After any other error the entry may have landed all the same, so the frames stay.
            Err(_) => {}
            Ok(()) => self.discard(self.abandoned_attempts(stream, &files)),
        }
        landed.map(|()| reports)
    }

    /// They may have some of the files' rows, or be left from an attempt that was abandoned.
    fn concerns_older_senders(&self, stream: &str, files: &[File]) -> bool {
        let Some(stream) = self.catalogue().stream_index(stream) else { return false };
        let imports = &self.catalogue().streams[stream].imports;
        files.iter().any(|file| {
            file.times().is_some_and(|times| self.session.may_lack_rows(stream, times))
                || imports.iter().any(|import| import.digest == file.import.digest)
        })
    }

    fn seal_files(
        &self,
        request: &ImportRequest,
        files: &[File],
        reserved: Vec<Reserved>,
        progress: &dyn Fn(Progress),
    ) -> Result<Vec<Uploaded>> {
        let upload = |(file, (import, senders)): (&File, Reserved)| {
            let senders = senders.into_iter().map(|sender| (sender, request.suite)).collect();
            let fill = |outbox: &mut sealing::Outbox| file.seal(outbox, progress);
            Ok((
                import,
                sealing::upload(self.session.cloud(), senders, request.rows_per_frame, fill)?,
            ))
        };
        files.iter().zip(reserved).map(upload).collect()
    }

    /// Replaced rows go in the same entry that brings the new ones.
    fn land(
        &mut self,
        replacement: Option<Erasure>,
        finish: impl Fn(&mut Draft<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some(plan) = replacement else { return self.session.commit(finish) };
        let resealed = self.reseal(&plan)?;
        self.session
            .commit_and_tidy(|draft| finish(draft).and_then(|()| plan.draft(draft, &resealed)))
    }

    fn reserve(
        &mut self,
        request: &ImportRequest,
        files: &[File],
    ) -> Result<(usize, Vec<Reserved>)> {
        self.session.commit(|draft| {
            request.check_fits(draft.catalogue, files)?;
            let (stream, key) = draft.stream(&request.stream)?;
            let first =
                draft.catalogue.streams.get(stream).map_or(0, |stream| stream.imports.len());
            let mut reserved = Vec::new();
            for (import, file) in (first..).zip(files) {
                draft.begin_import(stream, &key, import, &file.import)?;
                let senders = NewSenders::of_import(import, request.suite, &file.devices);
                reserved.push((import, draft.add_senders(stream, &key, senders)?));
            }
            Ok((stream, reserved))
        })
    }

    /// The senders of unfinished imports of the same files, which can no longer finish.
    fn abandoned_attempts(&self, stream: usize, files: &[File]) -> Vec<SenderId> {
        let stream = &self.catalogue().streams[stream];
        let superseded = |import: &Import| {
            !import.again && files.iter().any(|file| file.import.digest == import.digest)
        };
        let abandoned = stream.senders.iter().filter(|sender| matches!(sender.origin, Origin::Import(import, None) if superseded(&stream.imports[import])));
        abandoned.map(|sender| sender.id).collect()
    }

    /// Frames that no query can see only take room, so a failure to remove them is no error.
    fn discard(&self, senders: Vec<SenderId>) {
        if !senders.is_empty() {
            let _ = self.session.cloud().discard(Senders { senders, ..Senders::default() });
        }
    }
}
