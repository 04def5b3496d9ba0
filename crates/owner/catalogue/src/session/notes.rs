//! The audit trail's notes of queries. While the store cannot be written they wait in the home, so
//! that a full disk never keeps an owner from their readings.

use jiff::Timestamp;
use priviot_error::Result;
use serde::{Deserialize, Serialize};

use super::Session;
use crate::chain::{Action, Change};

const FILE: &str = "unsent-notes";
const LOCK: &str = "notes.lock";

#[derive(Clone, Serialize, Deserialize)]
pub struct Note {
    pub streams: Vec<usize>,
    pub action: Action,
    pub engine: String,
    pub detail: String,
}

impl Session {
    pub fn append_note(&mut self, mut note: Note) -> Result<()> {
        let has_unsent = self.home().folder().join(FILE).exists();
        let lock = has_unsent.then(|| self.home().lock(LOCK)).transpose()?;
        let unsent = if has_unsent { self.unsent_notes()? } else { Vec::new() };
        let appended = self.commit(|draft| {
            for Note { streams, action, engine, detail } in unsent.iter().chain([&note]).cloned() {
                draft.changes.push(Change::Queried { streams, action, engine, detail });
            }
            Ok(())
        });
        match appended {
            Ok(()) if has_unsent => self.home().remove(FILE),
            Err(error) if error.is_failure_to_write() => {
                let _lock = lock.map_or_else(|| self.home().lock(LOCK), Ok)?;
                note.detail += &format!("; made at {:.0}", Timestamp::now());
                let unsent = [self.unsent_notes()?, vec![note]].concat();
                self.save(FILE, &unsent)
            }
            appended => appended,
        }
    }

    fn unsent_notes(&self) -> Result<Vec<Note>> {
        Ok(self.load(FILE)?.unwrap_or_default())
    }
}
