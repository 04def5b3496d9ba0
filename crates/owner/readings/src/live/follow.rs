//! Reads what has arrived since a cursor. The store numbers arrivals, so a late frame is new too.

use std::collections::HashMap;

use jiff::Timestamp;
use priviot_api::NewsSince;
use priviot_catalogue::{Action, Origin};
use priviot_engine::Row;
use priviot_error::{Doubt, Result, Warning};
use priviot_frame::{Layout, Position};

use super::{Cursor, Reading};
use crate::{Checked, Engine, Readings, Scope, query::Query};

/// The frames that one round of following reads.
pub(super) struct Round<'a> {
    pub query: Query<'a>,
    after: u64,
    /// Imports that the cursor lists, though perhaps of a former stream. They go by their arrival.
    doubted_imports: Vec<usize>,
    pub next: Cursor,
    warnings: Vec<Warning>,
}

/// A store that was put back numbers its next batch by the clock, which is past the cursor unless
/// batches once came faster than the clock ticks.
fn may_reuse_numbers(news: &priviot_api::News, cursor: &Cursor) -> bool {
    let now_ms = Timestamp::now().as_millisecond().unsigned_abs();
    cursor.batch > news.cursor.max(priviot_api::batch_number_at(now_ms))
}

impl Readings<'_> {
    /// Puts a follower on record in the audit trail, with the other streams that it will read.
    pub fn begin_following(&mut self, scope: &Scope, others: &[&str]) -> Result<()> {
        let streams = [&[scope.stream.as_str()], others].concat();
        let detail = scope.summary() + ", as they arrive";
        self.note_query(Action::Export, &streams, Engine::Local, &detail)
    }

    /// Past everything that the stream has now.
    pub fn present_cursor(&mut self, stream: &str) -> Result<Cursor> {
        let news = self.news(u64::MAX >> 1, false)?;
        Ok(self.round(&Scope::of(stream), &self.first_cursor(stream), &news)?.next)
    }

    /// Shows the readings since `cursor`, and returns the next one. With `wait`, it waits up to a
    /// second for some. They count as read only if this succeeds.
    pub fn read_new(
        &mut self,
        scope: &Scope,
        cursor: &Cursor,
        wait: bool,
        visit: &mut dyn FnMut(Reading) -> Result<()>,
    ) -> Result<(Cursor, Vec<Warning>)> {
        let news = self.news_for(cursor, wait)?;
        let round = self.round(scope, cursor, &news)?;
        let warnings = self.read_round(&round, &mut |layout, row| {
            visit(Reading::new(&round.query, layout, row))
        })?;
        Ok((round.next, warnings))
    }

    /// The devices of a stream that have not been erased, and a number that changes when they may have.
    pub fn standing_devices(&self, stream: &str) -> (u64, impl Iterator<Item = &str>) {
        let senders = self
            .catalogue()
            .stream(stream)
            .into_iter()
            .flat_map(|(_, stream)| stream.visible_senders());
        (
            self.catalogue().erased_at,
            senders.filter(|sender| !sender.is_erased()).map(|sender| sender.device.as_str()),
        )
    }

    pub(super) fn news_for(&mut self, cursor: &Cursor, wait: bool) -> Result<priviot_api::News> {
        let news = self.news(cursor.batch, wait)?;
        if may_reuse_numbers(&news, cursor) { self.news(0, false) } else { Ok(news) }
    }

    fn news(&mut self, after: u64, wait: bool) -> Result<priviot_api::News> {
        let news = self.session.cloud().news(NewsSince { after, wait })?;
        // A sender is in the catalogue before its first frame is in the store.
        self.refresh().map(|()| news)
    }

    pub(super) fn round<'a>(
        &'a self,
        scope: &'a Scope,
        cursor: &Cursor,
        news: &priviot_api::News,
    ) -> Result<Round<'a>> {
        let mut query = Query::new(self.catalogue(), scope)?;
        let mut next = cursor.clone();
        let firsts: HashMap<_, _> = news.senders.iter().copied().collect();
        let (index, stream) = self.catalogue().stream(&scope.stream)?;
        let has_former_namesake =
            self.catalogue().streams[..index].iter().any(|former| former.name == stream.name);
        let is_own = cursor.stream_index.map_or(!has_former_namesake, |own| own == index);
        query.parts.retain_mut(|part| match part.sender.origin {
            Origin::Import(import, _) => !is_own || cursor.imports.binary_search(&import).is_err(),
            _ => firsts
                .get(&part.sender.id)
                .map(|first: &Position| part.resume = Some(*first))
                .is_some(),
        });
        let imports = stream.imports.iter().enumerate();
        next.imports = imports
            .filter(|(_, import)| import.finished_at.is_some())
            .map(|(index, _)| index)
            .collect();
        next.stream_index = Some(index);
        let went_back = may_reuse_numbers(news, cursor);
        let after = if went_back { 0 } else { cursor.batch };
        next.batch = news.cursor.max(after);
        let warnings = Vec::from_iter(went_back.then(|| {
            Doubt::StoreRestored
                .warning("the store is older than the cursor, so all of its readings come again")
        }));
        let doubted_imports = if is_own { Vec::new() } else { cursor.imports.clone() };
        Ok(Round { query, after, doubted_imports, next, warnings })
    }

    pub(super) fn read_round(
        &self,
        round: &Round<'_>,
        visit: &mut dyn FnMut(&Layout, &Row<'_>) -> Result<()>,
    ) -> Result<Vec<Warning>> {
        let mut warnings = round.warnings.clone();
        if round.query.parts.is_empty() {
            return Ok(warnings);
        }
        let Checked { warnings: of_frames, .. } =
            self.read_rows(&round.query, &|_| {}, &mut |layout, row| {
                let import = round.query.parts[row.sender as usize].sender.import();
                let is_new = import.is_some_and(|import| !round.doubted_imports.contains(&import))
                    || row.arrival.cursor > round.after && row.arrival.cursor <= round.next.batch;
                if is_new { visit(layout, row) } else { Ok(()) }
            })?;
        // Each reading says for itself whether its time is its own.
        warnings.extend(of_frames.into_iter().filter(|warning| {
            !matches!(warning.code, Doubt::UnauthenticatedTime | Doubt::SealedByGateway)
        }));
        Ok(warnings)
    }
}
