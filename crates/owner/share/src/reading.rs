//! A reader's side. The share becomes the one stream of a scratch home, whose keys are never
//! written down, so that every query works on it as on any other.

use std::{collections::HashMap, path::Path};

use jiff::Timestamp;
use priviot_abe::{Archive, Key};
use priviot_catalogue::{Change, Import, NewSender, NewSenders, Session, fields};
use priviot_error::{Code, Doubt, Result, Warning};
use priviot_frame::{Schema, Suite};
use priviot_job::{Digest, decode};
use priviot_readings::sealing;

use crate::batch::{Batch, Content, levels_mut, repack};

const LEVELS_MAX: usize = 1 << 16;

/// Batches that differ only in their levels. Each becomes one import.
struct Kind {
    schema: Schema,
    device_column: Option<(String, usize)>,
    devices: Vec<String>,
    places: HashMap<String, usize>,
}

impl Kind {
    /// Widens this kind to hold the batch, if it can.
    fn absorb(&mut self, batch: &Batch) -> bool {
        let mut own = self.schema.clone();
        let mut theirs = batch.schema.clone();
        let take = |schema: &mut Schema| {
            Vec::from_iter(levels_mut(schema).map(|(_, levels)| std::mem::take(levels)))
        };
        let own_levels = take(&mut own);
        let their_levels = take(&mut theirs);
        if own != theirs || self.device_column != batch.device_column {
            return false;
        }
        for ((_, levels), (a, b)) in
            levels_mut(&mut own).zip(own_levels.into_iter().zip(their_levels))
        {
            *levels =
                std::collections::BTreeSet::from_iter(a.into_iter().chain(b)).into_iter().collect();
            if levels.len() > LEVELS_MAX {
                return false;
            }
        }
        self.schema = own;
        for (device, _) in &batch.runs {
            if !self.places.contains_key(device) {
                self.places.insert(device.clone(), self.devices.len());
                self.devices.push(device.clone());
            }
        }
        true
    }
}

fn malformed() -> priviot_error::Error {
    Code::BadInput.error("the share's rows are malformed", "get it again from its owner")
}

/// The rows that a reader's key opens.
pub struct OpenShare {
    archive: Archive,
    kinds: Vec<Kind>,
    /// The kind of each batch.
    order: Vec<usize>,
    /// For each result of these rows.
    pub warnings: Vec<Warning>,
}

fn survey(archive: Archive) -> Result<OpenShare> {
    let mut kinds = Vec::<Kind>::new();
    let mut order = Vec::new();
    let mut doubts = std::collections::BTreeSet::new();
    archive.read(|bytes| {
        match decode("the share", bytes)? {
            Content::Doubts(codes) => doubts.extend(codes),
            Content::Rows(batch) => {
                let known = kinds.iter_mut().position(|kind| kind.absorb(&batch));
                order.push(known.unwrap_or(kinds.len()));
                if known.is_none() {
                    let schema = batch.schema.clone();
                    let device_column = batch.device_column.clone();
                    let mut kind =
                        Kind { schema, device_column, devices: Vec::new(), places: HashMap::new() };
                    kind.absorb(&batch).then(|| kinds.push(kind)).ok_or_else(malformed)?;
                }
            }
        }
        Ok(())
    })?;
    let parts = archive.parts();
    let closed = archive.refusals().count();
    let mut warnings = Vec::from_iter(archive.refusals().next().map(|refusal| {
        let message = format!("{closed} of the share's {parts} parts are left out: {refusal}");
        Doubt::ClosedParts.warning(message)
    }));
    if !doubts.is_empty() {
        let codes = Vec::from_iter(doubts).join(", ");
        let message = format!("when it shared these rows, their owner was warned of: {codes}");
        warnings.push(Doubt::OwnerWasWarned.warning(message));
    }
    Ok(OpenShare { archive, kinds, order, warnings })
}

impl OpenShare {
    pub fn open(path: &Path, key: &Key) -> Result<Self> {
        survey(Archive::open(path, key)?)
    }

    /// Of its last part. That is all that tells an older copy from the newest.
    pub fn time(&self) -> Timestamp {
        Timestamp::from_second(self.archive.time as i64).unwrap_or_default()
    }

    /// Seals its rows into the first stream of a new catalogue.
    pub fn import(&self, session: &mut Session, stream: &str) -> Result<()> {
        let Self { archive, kinds, order, .. } = self;
        let senders = Self::reserve(session, stream, kinds)?;
        let layouts = kinds.iter().map(|kind| fields::layout(&kind.schema));
        let layouts: Vec<_> = layouts.collect::<Result<_>>()?;
        let firsts = kinds
            .iter()
            .scan(0, |next, kind| Some(std::mem::replace(next, *next + kind.devices.len())));
        let firsts: Vec<_> = firsts.collect();

        let fill = |outbox: &mut sealing::Outbox| {
            let mut order = order.iter();
            let mut row = Vec::new();
            archive.read(|bytes| {
                let Content::Rows(batch) = decode("the share", bytes)? else { return Ok(()) };
                let kind = *order.next().ok_or_else(malformed)?;
                let own = fields::layout(&batch.schema)?;
                let mut rows = batch.rows.chunks_exact(own.row_bytes());
                for (device, count) in &batch.runs {
                    let place =
                        firsts[kind] + kinds[kind].places.get(device).ok_or_else(malformed)?;
                    for source in rows.by_ref().take(*count) {
                        row.clear();
                        repack(&own, source, &layouts[kind], &mut row)?;
                        outbox.add(place, &layouts[kind], &row)?;
                    }
                }
                Ok(())
            })
        };
        let sealed = sealing::upload(session.cloud(), senders, None, fill)?;
        session.commit(|draft| {
            for (import, (kind, &first)) in kinds.iter().zip(&firsts).enumerate() {
                let senders = sealed[first..][..kind.devices.len()].to_vec();
                draft.changes.push(Change::ImportFinished { stream: 0, import, senders });
            }
            Ok(())
        })
    }

    fn reserve(
        session: &mut Session,
        name: &str,
        kinds: &[Kind],
    ) -> Result<Vec<(NewSender, Suite)>> {
        session.commit(|draft| {
            let (stream, key) = draft.stream(name)?;
            let suite = Suite::default();
            let mut all = Vec::new();
            for (number, kind) in kinds.iter().enumerate() {
                let import = Import {
                    file: name.into(),
                    digest: Digest::default(),
                    schema: kind.schema.clone(),
                    device_column: kind.device_column.clone(),
                    again: true,
                    finished_at: None,
                    undone: false,
                };
                draft.changes.push(Change::ImportBegun { stream, import });
                let senders = NewSenders::of_import(number, suite, &kind.devices);
                let senders = draft.add_senders(stream, &key, senders)?;
                all.extend(senders.into_iter().map(|sender| (sender, suite)));
            }
            Ok(all)
        })
    }
}
