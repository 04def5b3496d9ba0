//! What a store lacks after it is put back from a backup.

use std::collections::BTreeSet;

use priviot_api::{Span, Spans};
use priviot_catalogue::{Cause, Origin, Sender};
use priviot_error::Result;
use priviot_frame::Epoch;
use serde::Serialize;

use crate::{Readings, erase::Erasure, walk::total};

/// What the store lacks of what this home knows.
#[derive(Debug, Serialize)]
pub struct Losses {
    /// Entries of the catalogue, which the home sends again.
    pub entries: u64,
    /// Imported frames, which get a tombstone so that the stream can be queried again.
    pub imports: Vec<Erasure>,
    pub files: BTreeSet<String>,
    /// Live devices whose latest frames this home has read, and the store no longer has.
    pub devices: BTreeSet<String>,
}

impl Readings<'_> {
    pub fn losses(&self) -> Result<Losses> {
        let catalogue = self.catalogue();
        let checkpoints = self.checkpoints();
        let mut losses = Losses {
            entries: catalogue.length - self.session.stored_length()?,
            imports: Vec::new(),
            files: BTreeSet::new(),
            devices: BTreeSet::new(),
        };
        for (index, stream) in catalogue.standing_streams() {
            let senders: Vec<_> =
                stream.visible_senders().filter(|sender| !sender.is_erased()).collect();
            let start = |sender: &Sender| checkpoints.last(sender.id).unwrap_or(sender.first);
            let spans = senders
                .iter()
                .map(|sender| Span { sender: sender.id, first: start(sender), last: Epoch::LAST })
                .collect();
            let mut lost = BTreeSet::new();
            for (sender, epochs) in
                senders.iter().zip(self.session.cloud().inventory(Spans { spans })?.epochs)
            {
                match sender.origin {
                    Origin::Import(import, Some(sealed))
                        if total(&epochs) < sealed.commitment.frames =>
                    {
                        losses.files.insert(stream.imports[import].file.clone());
                        lost.insert(import);
                    }
                    _ if epochs.is_empty() && checkpoints.last(sender.id).is_some() => {
                        losses.devices.extend([sender.device.clone()])
                    }
                    _ => {}
                }
            }
            if !lost.is_empty() {
                let is_lost =
                    |origin| matches!(origin, Origin::Import(import, _) if lost.contains(&import));
                losses.imports.push(
                    self.plan(index, Cause::LostInRestore, None, |sender| is_lost(sender.origin))?,
                );
            }
        }
        Ok(losses)
    }

    /// Makes the store's catalogue current, with a tombstone for each lost import.
    pub fn republish(&mut self, losses: &Losses) -> Result<()> {
        self.session.republish()?;
        losses.imports.iter().try_for_each(|plan| self.erase(plan))
    }
}
