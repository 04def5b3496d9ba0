//! Brings the store in line with the catalogue: tokens, and frames under tombstones.
//! It can be repeated, and a marker in the home has the next command finish what a killed one began.

use std::collections::{BTreeMap, HashMap};

use priviot_api::{Nothing, Scope, Senders, Stretch, TokenRecord};
use priviot_engine::Hole;
use priviot_error::Result;
use priviot_frame::Position;
use priviot_home::Home;

use super::Session;
use crate::chain::Draft;

const MARKER: &str = "untidy";

impl Session {
    pub fn commit_and_tidy<T>(
        &mut self,
        build: impl FnMut(&mut Draft<'_>) -> Result<T>,
    ) -> Result<T> {
        self.mark_untidy()?;
        let built = self.commit(build)?;
        self.tidy().map(|()| built)
    }

    pub(crate) fn mark_untidy(&self) -> Result<()> {
        priviot_files::replace_private(&self.home().folder().join(MARKER), &[])
    }

    pub(crate) fn tidy(&self) -> Result<()> {
        let known: HashMap<_, _> = self
            .cloud()
            .tokens(Nothing {})?
            .into_iter()
            .map(|token| (token.hash.0.0, token.revoked))
            .collect();
        let members = self.catalogue().members.iter().map(|member| member.token_record());
        let issued = self.catalogue().registers.tokens.iter().map(|token| TokenRecord {
            hash: token.hash,
            scope: Scope::Ingest,
            revoked: token.revoked,
        });
        let wanted = members.chain(issued);
        for token in wanted.filter(|token| {
            known.get(&token.hash.0.0).is_none_or(|revoked| token.revoked && !revoked)
        }) {
            self.cloud().put_token(token)?;
        }
        let all = || self.catalogue().streams.iter().flat_map(|stream| &stream.senders);
        let senders: Vec<_> =
            all().filter(|sender| sender.is_erased()).map(|sender| sender.id).collect();
        let before: Vec<_> = all()
            .filter(|sender| sender.first > Position::FIRST)
            .map(|sender| (sender.id, sender.first))
            .collect();
        // A batch bounds only cuts of salted frames, so that replays of all others go too.
        let mut requests =
            BTreeMap::from([(None, Senders { senders, before, ..Senders::default() })]);
        for (&sender, cuts) in &self.catalogue().registers.cuts {
            for cut in cuts {
                let last_batch = (!cut.runs.is_empty()).then_some(cut.last_batch);
                let request = requests
                    .entry(last_batch)
                    .or_insert_with(|| Senders { last_batch, ..Senders::default() });
                request.stretches.extend(cut.holes.iter().map(|&Hole { first, last }| Stretch {
                    sender,
                    first,
                    last,
                }));
            }
        }
        for request in requests.into_values() {
            if !request.senders.is_empty()
                || !request.before.is_empty()
                || !request.stretches.is_empty()
            {
                self.cloud().discard(request)?;
            }
        }
        self.home().remove(MARKER)
    }
}

pub(super) fn is_due(home: &Home) -> bool {
    home.folder().join(MARKER).exists()
}
