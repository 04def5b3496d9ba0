//! What stays of an import that is partly erased: its other rows, and the levels that they have.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use priviot_catalogue::{NewSenders, SealedRows, Sender, has_levels};
use priviot_error::Result;
use priviot_frame::{Cell, FieldType, Layout, SenderId};

use super::Erasure;
use crate::{Readings, sealing};

#[derive(Default)]
pub(crate) struct Resealed {
    /// Each with its import. No query sees them until that import names them.
    pub senders: Vec<(usize, SenderId, SealedRows)>,
    /// For an import with categories, the levels that are left of each field.
    pub levels: BTreeMap<usize, Vec<HashSet<String>>>,
}

fn note_levels(used: &mut Vec<HashSet<String>>, layout: &Layout, row: &[u8]) {
    used.resize_with(layout.slots().len(), HashSet::new);
    for (slot, used) in layout.slots().iter().zip(used) {
        if let FieldType::Category { .. } = slot.field().kind
            && let Cell::Text(level) = slot.read(row)
            && !used.contains(level)
        {
            used.insert(level.into());
        }
    }
}

impl Readings<'_> {
    pub(crate) fn reseal(&mut self, plan: &Erasure) -> Result<Resealed> {
        let mut resealed = Resealed { senders: self.reseal_rows(plan)?, levels: BTreeMap::new() };
        let stream = &self.catalogue().streams[plan.index];
        let going: HashSet<_> = plan.senders.iter().map(|erased| erased.sender).collect();
        let imported = stream.senders.iter().filter(|sender| sender.commitment().is_some());
        let touched: BTreeSet<_> = (imported.clone())
            .filter(|sender| going.contains(&sender.id))
            .filter_map(Sender::import)
            .filter(|&import| has_levels(&stream.imports[import].schema))
            .collect();
        let staying = Vec::from_iter(imported.filter(|sender| {
            sender.import().is_some_and(|import| touched.contains(&import))
                && (plan.resealed.contains(&sender.id) || !going.contains(&sender.id))
        }));
        self.scan_senders(&plan.stream, &staying, &mut |place, layout, row| {
            let sender = staying[place];
            let goes = going.contains(&sender.id) && plan.rows.includes(stream, sender, row);
            if let Some(import) = sender.import().filter(|_| !goes) {
                note_levels(resealed.levels.entry(import).or_default(), layout, row.bytes);
            }
            Ok(())
        })?;
        Ok(resealed)
    }

    fn reseal_rows(&mut self, plan: &Erasure) -> Result<Vec<(usize, SenderId, SealedRows)>> {
        let senders = self.catalogue().streams[plan.index].senders.iter();
        let old = senders.filter(|sender| plan.resealed.contains(&sender.id));
        let old = Vec::from_iter(old.filter_map(|sender| Some((sender.import()?, sender.clone()))));
        if old.is_empty() {
            return Ok(Vec::new());
        }
        let new = self.session.commit(|draft| {
            let (stream, key) = draft.stream(&plan.stream)?;
            let mut new = Vec::new();
            for (import, sender) in &old {
                let device = std::slice::from_ref(&sender.device);
                let successor = NewSenders {
                    epoch_length: sender.epoch_length,
                    ..NewSenders::of_import(*import, sender.suite, device)
                };
                let added = draft.add_senders(stream, &key, successor)?;
                new.extend(added.into_iter().map(|added| (added, sender.suite)));
            }
            Ok(new)
        })?;
        let stream = &self.catalogue().streams[plan.index];
        let scanned = Vec::from_iter(old.iter().map(|(_, sender)| sender));
        let sealed = sealing::upload(self.session.cloud(), new, None, |outbox| {
            let scan = self.scan_senders(&plan.stream, &scanned, &mut |place, layout, row| {
                let goes = plan.rows.includes(stream, scanned[place], row);
                if goes { Ok(()) } else { outbox.add(place, layout, row.bytes) }
            });
            scan.map(drop)
        })?;
        let imports = old.iter().map(|(import, _)| *import);
        Ok(imports.zip(sealed).map(|(import, (sender, sealed))| (import, sender, sealed)).collect())
    }
}
