//! Erasure. It is planned first, so that it can be shown; then one entry destroys the keys and
//! leaves a tombstone; then the frames are removed.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use priviot_api::{Span, Spans};
use priviot_engine::Row;
use priviot_error::{Code, Result, Warning};
use priviot_frame::{Chain, Epoch, NO_TIME, Position, SenderId};
use serde::Serialize;

use crate::{
    Owner, Scope,
    catalogue::{Cause, Change, Erased, Origin, SealedRows, Sender, Stream},
    fields,
    query::Query,
    sealing,
};

/// What would go. Nothing has gone yet.
#[derive(Debug, Serialize)]
pub struct Erasure {
    pub stream: String,
    pub cause: Cause,
    pub devices: BTreeSet<String>,
    pub frames: u64,
    /// Erased frames whose epoch has kept frames too, so that their key lives on.
    pub frames_whose_key_is_kept: u64,
    /// Older rows that a live device sent after a newer one, and that therefore stay.
    pub older_rows_kept: u64,
    /// Frames that the store does not show cannot be dated, so their keys may be kept.
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    index: usize,
    #[serde(skip)]
    senders: Vec<Erased>,
    /// Of those, the imported ones whose later rows are sealed anew, and the time that divides them.
    #[serde(skip)]
    resealed: (Vec<SenderId>, i64),
}

/// What a scan saw of one sender, around a time.
#[derive(Clone, Copy, Default)]
struct Division {
    first_kept: Option<Position>,
    last_old: Option<Position>,
    old_frames: u64,
    old_frames_in_last_epoch: u64,
    older_rows_later: u64,
}

impl Erasure {
    pub fn is_empty(&self) -> bool {
        self.senders.is_empty() && self.cause != Cause::StreamDeleted
    }

    fn add(&mut self, sender: &Sender, before: Option<Position>, frames: u64) {
        self.devices.extend(
            (!matches!(sender.origin, Origin::Import(_, None))).then(|| sender.device.clone()),
        );
        self.frames = self.frames.saturating_add(frames);
        self.senders.push(Erased { sender: sender.id, before, frames });
    }
}

fn is_old(row: &Row<'_>, time: i64) -> bool {
    row.time < time && row.time != NO_TIME
}

impl Owner {
    pub fn plan_device_erasure(
        &self,
        name: &str,
        stream: Option<&str>,
        before: Option<Timestamp>,
    ) -> Result<Erasure> {
        self.plan(&self.stream_of_device(name, stream)?, Cause::DeviceErased, before, |sender| {
            sender.device == name
        })
    }

    pub fn plan_stream_deletion(&self, stream: &str) -> Result<Erasure> {
        self.plan(stream, Cause::StreamDeleted, None, |_| true)
    }

    /// `id` is as [`Self::imports`] gives it.
    pub fn plan_import_undo(&self, id: &str) -> Result<Erasure> {
        let imports = self.imports(None)?;
        let found = imports.iter().find(|import| import.id == id);
        let found = found.ok_or_else(|| {
            Code::NotFound.error(
                format!("there is no import {id:?}"),
                "`priviot import list` shows their ids",
            )
        })?;
        let imports = &self.catalogue().stream(&found.stream)?.1.imports;
        self.plan(&found.stream, Cause::ImportUndone, None, |sender| match sender.origin {
            Origin::Import(import, Some(_)) => import == found.index,
            Origin::Import(import, None) => imports[import].digest == imports[found.index].digest,
            _ => false,
        })
    }

    /// What has outlived its stream's retention.
    pub fn plan_expiry(&self, now: Timestamp) -> Result<Vec<Erasure>> {
        let mut plans = Vec::new();
        for stream in self.catalogue().streams.iter().filter(|stream| stream.exists()) {
            let start = |seconds: u64| {
                Timestamp::from_second(now.as_second().checked_sub_unsigned(seconds)?).ok()
            };
            if let Some(before) = stream.retention_seconds.and_then(start) {
                plans.push(self.plan(&stream.name, Cause::Retention, Some(before), |_| true)?);
            }
        }
        Ok(plans)
    }

    pub(crate) fn plan(
        &self,
        name: &str,
        cause: Cause,
        before: Option<Timestamp>,
        pick: impl Fn(&Sender) -> bool,
    ) -> Result<Erasure> {
        self.require_admin()?;
        let (index, stream) = self.catalogue().stream(name)?;
        let time = before.map_or(i64::MAX, |time| time.as_microsecond());
        let (devices, senders) = Default::default();
        let mut plan = Erasure {
            stream: name.into(),
            cause,
            devices,
            frames: 0,
            frames_whose_key_is_kept: 0,
            older_rows_kept: 0,
            warnings: Vec::new(),
            index,
            senders,
            resealed: (Vec::new(), time),
        };
        let (mut live, mut divided) = (Vec::new(), Vec::new());
        for sender in stream.senders.iter().filter(|sender| !sender.is_erased() && pick(sender)) {
            match (sender.origin, before) {
                // An attempt that never finished has the same rows, and copies of its frames may be about.
                (Origin::Import(_, None), _) => plan.add(sender, None, 0),
                (Origin::Import(_, Some(sealed)), None) => {
                    plan.add(sender, None, sealed.commitment.frames)
                }
                (Origin::Import(_, Some(SealedRows { times: Some((first, _)), .. })), _)
                    if first < time =>
                {
                    divided.push(sender)
                }
                (Origin::Import(..), _) => {}
                (_, None) => live.push(sender),
                (_, Some(_)) => divided.push(sender),
            }
        }
        // No frame is opened for these, so a damaged store cannot hold up their erasure.
        let spans = live
            .iter()
            .map(|sender| Span { sender: sender.id, first: sender.first, last: Epoch::LAST })
            .collect();
        let mut epochs = self.cloud.inventory(Spans { spans })?.epochs.into_iter();
        live.into_iter().for_each(|sender| {
            plan.add(sender, None, crate::release::total(&epochs.next().unwrap_or_default()))
        });
        self.divide(&mut plan, &divided)?;
        Ok(plan)
    }

    /// Shows the rows of some senders, each with its sender's place among them.
    fn scan_senders(
        &self,
        stream: &str,
        senders: &[SenderId],
        visit: &mut dyn FnMut(usize, &Row<'_>) -> Result<()>,
    ) -> Result<Vec<Warning>> {
        let (scope, places) = (
            Scope::of(stream),
            senders.iter().zip(0..).collect::<std::collections::HashMap<_, u32>>(),
        );
        let mut query = Query::new(self.catalogue(), &scope)?;
        query.parts.retain_mut(|part| {
            places.get(&part.sender.id).map(|&place| part.device = place).is_some()
        });
        self.read_rows(&query, &|_| {}, &mut |_, row| visit(row.device as usize, row))
            .map(|(_, warnings)| warnings)
    }

    /// A live sender loses its frames up to the first that has a row to keep. An import has no
    /// order in time, so it is erased whole, and the rows to keep are sealed again.
    fn divide(&self, plan: &mut Erasure, senders: &[&Sender]) -> Result<()> {
        let (time, ids) =
            (plan.resealed.1, senders.iter().map(|sender| sender.id).collect::<Vec<_>>());
        let mut divisions = vec![Division::default(); senders.len()];
        plan.warnings = self.scan_senders(&plan.stream, &ids, &mut |place, row| {
            let (seen, at) = (&mut divisions[place], row.position);
            match (is_old(row, time), seen.first_kept) {
                (true, Some(_)) => seen.older_rows_later += 1,
                (true, None) if seen.last_old != Some(at) => {
                    let same_epoch =
                        seen.last_old.replace(at).is_some_and(|last| last.epoch == at.epoch);
                    seen.old_frames_in_last_epoch =
                        if same_epoch { seen.old_frames_in_last_epoch + 1 } else { 1 };
                    seen.old_frames += 1;
                }
                (false, None) => seen.first_kept = Some(at),
                _ => {}
            }
            Ok(())
        })?;
        for (sender, seen) in senders.iter().zip(divisions) {
            if let Origin::Import(_, Some(sealed)) = sender.origin {
                let old_rows = seen.old_frames + seen.older_rows_later;
                plan.resealed.0.extend(seen.first_kept.map(|_| sender.id));
                plan.add(
                    sender,
                    None,
                    if seen.first_kept.is_some() {
                        old_rows.min(sealed.commitment.frames)
                    } else {
                        sealed.commitment.frames
                    },
                );
                continue;
            }
            plan.older_rows_kept += seen.older_rows_later;
            let Some(last) = seen.last_old else { continue };
            // A frame with rows on both sides of the time stays.
            let straddles = u64::from(seen.first_kept == Some(last));
            let ends_epoch = u32::from(last.index) + 1 == sender.epoch_length
                || seen.first_kept.is_some_and(|kept| kept.epoch > last.epoch);
            let first = match last.epoch.next() {
                Some(next) if ends_epoch && straddles == 0 => next.at(0),
                _ => last.epoch.at(last.index.saturating_add(1 - straddles as u16)),
            };
            if seen.old_frames > straddles {
                plan.frames_whose_key_is_kept += if first.epoch == last.epoch {
                    seen.old_frames_in_last_epoch - straddles
                } else {
                    0
                };
                plan.add(sender, Some(first), seen.old_frames - straddles);
            }
        }
        Ok(())
    }

    pub fn erase(&mut self, plan: &Erasure) -> Result<()> {
        let finished = self.reseal(plan)?;
        let stream = plan.index;
        self.commit_and_tidy(|draft| {
            let (current, keys) = (
                &draft.catalogue.streams[stream],
                draft.catalogue.stream_keys(stream, draft.author)?,
            );
            let by_id: std::collections::HashMap<_, _> =
                current.senders.iter().map(|sender| (sender.id, sender)).collect();
            check_unchanged(plan, current, &by_id)?;
            current.check_reserved(finished.iter().map(|(_, sender, _)| *sender))?;
            let mut later_keys = Vec::new();
            for (sender, first) in plan
                .senders
                .iter()
                .filter_map(|erased| Some((by_id[&erased.sender], erased.before?)))
            {
                let mut chain = Chain::new(
                    sender.id,
                    sender.suite,
                    sender.first.epoch,
                    keys.first_key(sender)?,
                );
                chain.seek(first.epoch);
                later_keys.push((sender.id, chain.key().clone()));
            }
            draft.changes.extend(finished.iter().map(|&(import, sender, sealed)| {
                Change::ImportFinished { stream, import, senders: vec![(sender, sealed)] }
            }));
            draft.erase(stream, plan.cause, plan.senders.clone(), later_keys)?;
            draft.changes.extend(
                (plan.cause == Cause::StreamDeleted).then_some(Change::StreamDeleted { stream }),
            );
            Ok(())
        })
    }

    /// Seals the rows that stay under new senders, which no query sees until their import names them.
    fn reseal(&mut self, plan: &Erasure) -> Result<Vec<(usize, SenderId, SealedRows)>> {
        let (ids, time) = &plan.resealed;
        let wanted: HashSet<_> = ids.iter().collect();
        let import_of = |sender: &Sender| {
            if let Origin::Import(import, _) = sender.origin {
                Some((import, sender.clone()))
            } else {
                None
            }
        };
        let old: Vec<_> = self.catalogue().streams[plan.index]
            .senders
            .iter()
            .filter(|sender| wanted.contains(&sender.id))
            .filter_map(import_of)
            .collect();
        if old.is_empty() {
            return Ok(Vec::new());
        }
        let new = self.commit(|draft| {
            let (stream, key) = draft.stream(&plan.stream)?;
            let add = |(import, sender): &(usize, Sender)| {
                let new = draft.add_senders(
                    (stream, &key),
                    Some(*import),
                    (sender.suite, sender.epoch_length, false),
                    std::slice::from_ref(&sender.device),
                )?;
                Ok(new.into_iter().map(|new| (new, sender.suite)).collect::<Vec<_>>())
            };
            Ok(old
                .iter()
                .map(add)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect::<Vec<_>>())
        })?;
        let imports = &self.catalogue().streams[plan.index].imports;
        let layouts = imports
            .iter()
            .map(|import| fields::layout(&import.schema))
            .collect::<Result<Vec<_>>>()?;
        let ids: Vec<_> = old.iter().map(|(_, sender)| sender.id).collect();
        let sealed = sealing::upload(&*self.cloud, new, 1, |outbox| {
            self.scan_senders(&plan.stream, &ids, &mut |place, row| {
                if is_old(row, *time) {
                    Ok(())
                } else {
                    outbox.add(place, &layouts[old[place].0], row.bytes)
                }
            })
            .map(drop)
        })?;
        Ok(old
            .iter()
            .zip(sealed)
            .map(|((import, _), (sender, sealed))| (*import, sender, sealed))
            .collect())
    }
}

/// What was shown and confirmed must still be what the entry does.
fn check_unchanged(
    plan: &Erasure,
    stream: &Stream,
    by_id: &std::collections::HashMap<SenderId, &Sender>,
) -> Result<()> {
    let is_due = |erased: &Erased| {
        by_id.get(&erased.sender).is_some_and(|sender| {
            let has_just_landed = erased.frames == 0 && sender.commitment().is_some();
            !sender.is_erased()
                && !has_just_landed
                && erased.before.is_none_or(|first| first > sender.first)
        })
    };
    let standing = stream.senders.iter().filter(|sender| !sender.is_erased()).count();
    if stream.deleted
        || !plan.senders.iter().all(is_due)
        || plan.cause == Cause::StreamDeleted && standing != plan.senders.len()
    {
        return Err(Code::Conflict.error(
            "another member changed the stream meanwhile",
            "nothing was erased; run the command again",
        ));
    }
    Ok(())
}
