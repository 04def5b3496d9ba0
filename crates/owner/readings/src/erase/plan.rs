//! Finds what an erasure would remove.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use priviot_api::{Span, Spans};
use priviot_catalogue::{Cause, Erased, Origin, SealedRows, Sender, Stream};
use priviot_error::{Code, Result};
use priviot_frame::Epoch;

use super::{Doomed, Erasure, RowId, age::Cutoff, division::Division};
use crate::{Readings, walk::total};

impl Erasure {
    fn new(index: usize, stream: &Stream, cause: Cause, rows: Doomed) -> Self {
        Self {
            stream: stream.name.clone(),
            cause,
            devices: BTreeSet::new(),
            frames: 0,
            imported_rows: 0,
            frames_whose_key_is_kept: 0,
            older_rows_kept: 0,
            warnings: Vec::new(),
            index,
            rows,
            senders: Vec::new(),
            resealed: HashSet::new(),
        }
    }

    /// Of imported rows for which a new import has other values.
    pub(crate) fn of_replaced_rows(index: usize, stream: &Stream, rows: &[RowId]) -> Self {
        let mut plan = Self::new(
            index,
            stream,
            Cause::Replaced,
            Doomed::These(rows.iter().copied().collect()),
        );
        let mut counts = HashMap::new();
        rows.iter().for_each(|row| *counts.entry(row.sender).or_insert(0) += 1);
        for sender in &stream.senders {
            if let (Some(&count), Origin::Import(_, Some(sealed))) =
                (counts.get(&sender.id), sender.origin)
            {
                plan.add_imported(sender, sealed, count);
            }
        }
        plan
    }

    fn add_imported(&mut self, sender: &Sender, sealed: SealedRows, rows: u64) {
        self.resealed.extend((rows < sealed.rows).then_some(sender.id));
        self.imported_rows += rows;
        let share = u128::from(rows) * u128::from(sealed.commitment.frames);
        self.add(sender, whole(sender, share.div_ceil(sealed.rows.max(1).into()) as u64));
    }

    fn add(&mut self, sender: &Sender, erased: Erased) {
        self.devices.insert(sender.device.clone());
        self.frames = self.frames.saturating_add(erased.frames);
        self.senders.push(erased);
    }
}

fn whole(sender: &Sender, frames: u64) -> Erased {
    Erased { sender: sender.id, before: None, cut: None, frames }
}

impl Readings<'_> {
    pub fn plan_device_erasure(
        &self,
        name: &str,
        stream: Option<&str>,
        before: Option<Timestamp>,
    ) -> Result<Erasure> {
        let stream = self.stream_to_erase_device_in(name, stream)?;
        self.plan(stream, Cause::DeviceErased, before, |sender| sender.device == name)
    }

    /// A device may be known only from an import that never finished.
    fn stream_to_erase_device_in(&self, name: &str, stream: Option<&str>) -> Result<usize> {
        let catalogue = self.catalogue();
        let is_begun = |sender: &Sender| {
            sender.device == name && matches!(sender.origin, Origin::Import(_, None))
        };
        let mut begun = catalogue.standing_streams().filter(|(_, found)| {
            stream.is_none_or(|stream| stream == found.name) && found.senders.iter().any(is_begun)
        });
        match self.catalogue().stream_of_device(name, stream) {
            Ok(found) => Ok(catalogue.stream(&found)?.0),
            Err(error) if error.code == Code::Ambiguous => Err(error),
            Err(error) => begun.next().map(|(index, _)| index).ok_or(error),
        }
    }

    pub fn plan_stream_deletion(&self, stream: &str) -> Result<Erasure> {
        self.plan(self.catalogue().begun_stream(stream)?, Cause::StreamDeleted, None, |_| true)
    }

    /// `id` is as the list of imports gives it.
    pub fn plan_import_undo(&self, id: &str) -> Result<Erasure> {
        let found =
            self.catalogue().imports(None)?.into_iter().find(|import| import.id == id).ok_or_else(
                || {
                    let hint = "`priviot import list` shows their ids";
                    Code::NotFound.error(format!("there is no import {id:?}"), hint)
                },
            )?;
        let (stream, undone) = found.indices;
        let imports = &self.catalogue().streams[stream].imports;
        self.plan(stream, Cause::ImportUndone, None, |sender| match sender.origin {
            Origin::Import(import, Some(_)) => import == undone,
            // An attempt that never finished has the same rows.
            Origin::Import(import, None) => imports[import].digest == imports[undone].digest,
            _ => false,
        })
    }

    /// What has outlived its stream's retention.
    pub fn plan_expiry(&self, now: Timestamp) -> Result<Vec<Erasure>> {
        let start = |seconds: u64| {
            Timestamp::from_second(now.as_second().checked_sub_unsigned(seconds)?).ok()
        };
        let mut plans = Vec::new();
        for (index, stream) in self.catalogue().standing_streams() {
            if let Some(before) = stream.retention_seconds.and_then(start) {
                plans.push(self.plan(index, Cause::Retention, Some(before), |_| true)?);
            }
        }
        Ok(plans)
    }

    pub(crate) fn plan(
        &self,
        index: usize,
        cause: Cause,
        before: Option<Timestamp>,
        pick: impl Fn(&Sender) -> bool,
    ) -> Result<Erasure> {
        self.session.require_admin()?;
        let stream = &self.catalogue().streams[index];
        let mut plan =
            Erasure::new(index, stream, cause, before.map_or(Doomed::All, Doomed::Before));
        let mut uncounted = Vec::new();
        let mut divided = Vec::new();
        for sender in stream.senders.iter().filter(|sender| !sender.is_erased() && pick(sender)) {
            let cutoff = before.map(|before| Cutoff::new(before, stream, sender));
            match (sender.origin, cutoff) {
                (Origin::Import(_, None), _) => uncounted.push(sender),
                (Origin::Import(_, Some(sealed)), None) => {
                    plan.add_imported(sender, sealed, sealed.rows)
                }
                (Origin::Import(_, Some(sealed)), Some(cutoff))
                    if !cutoff.reaches(sealed.times.map(|(earliest, _)| earliest)) => {}
                (_, Some(cutoff)) => divided.push((sender, cutoff)),
                (_, None) => uncounted.push(sender),
            }
        }
        self.add_whole(&mut plan, &uncounted)?;
        self.divide(&mut plan, &divided)?;
        Ok(plan)
    }

    /// No frame is opened, so a damaged store cannot hold up their erasure.
    fn add_whole(&self, plan: &mut Erasure, senders: &[&Sender]) -> Result<()> {
        let span =
            |sender: &&Sender| Span { sender: sender.id, first: sender.first, last: Epoch::LAST };
        let spans = senders.iter().map(span).collect();
        let mut epochs = self.session.cloud().inventory(Spans { spans })?.epochs.into_iter();
        for sender in senders {
            let frames = total(&epochs.next().unwrap_or_default());
            if sender.import().is_none() {
                plan.add(sender, whole(sender, frames));
                continue;
            }
            // No result has ever had an unfinished import's frames, so none counts them as erased.
            plan.senders.push(whole(sender, 0));
            plan.frames = plan.frames.saturating_add(frames);
            plan.devices.extend((frames > 0).then(|| sender.device.clone()));
        }
        Ok(())
    }

    /// An import's commitment covers all of it, so it goes whole, and the rows to keep are sealed again.
    fn divide(&self, plan: &mut Erasure, senders: &[(&Sender, Cutoff)]) -> Result<()> {
        let mut divisions = vec![Division::default(); senders.len()];
        let mut old_rows = vec![0; senders.len()];
        let scanned = Vec::from_iter(senders.iter().map(|(sender, _)| *sender));
        plan.warnings = self.scan_senders(&plan.stream, &scanned, &mut |place, _, row| {
            let (sender, cutoff) = senders[place];
            let is_old = cutoff.is_after(row);
            old_rows[place] += u64::from(is_old);
            if sender.import().is_none() {
                divisions[place].take(row.position, is_old);
                if let Some(run) = row.run.filter(|_| is_old) {
                    divisions[place].note_salted(run, row.arrival.cursor);
                }
            }
            Ok(())
        })?;
        for ((sender, division), old_rows) in scanned.into_iter().zip(divisions).zip(old_rows) {
            match sender.origin {
                _ if old_rows == 0 => {}
                Origin::Import(_, Some(sealed)) => plan.add_imported(sender, sealed, old_rows),
                _ => self.add_division(plan, sender, division),
            }
        }
        Ok(())
    }

    fn add_division(&self, plan: &mut Erasure, sender: &Sender, division: Division) {
        let erased = self.catalogue().registers.holes_of(sender.id);
        let divided = division.finish(sender.first, &erased, sender.epoch_length);
        plan.older_rows_kept += divided.older_rows_kept;
        // No frame can follow a revoked sender's last, so no key need stay for one.
        if matches!(sender.origin, Origin::Revoked(Some(last)) if divided.first > last) {
            plan.add(sender, whole(sender, divided.frames));
        } else if divided.frames > 0 {
            plan.frames_whose_key_is_kept += divided.frames_whose_key_is_kept;
            let cut = Some(divided.cut).filter(|cut| !cut.holes.is_empty());
            plan.add(
                sender,
                Erased {
                    sender: sender.id,
                    before: Some(divided.first),
                    cut,
                    frames: divided.frames,
                },
            );
        }
    }
}
