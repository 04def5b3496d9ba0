//! Which rows a share has already. Frames arrive late and out of order, so no single mark will do.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use priviot_catalogue::Origin;
use priviot_engine::Row;
use priviot_frame::SenderId;
use priviot_job::Digest;
use priviot_readings::Query;
use serde::{Deserialize, Serialize};

/// One run has shared each row of these frames that lies in its window, unless an earlier one had.
#[derive(Serialize, Deserialize)]
pub struct Ledger {
    pub choice: Digest,
    pub rows: u64,
    /// In microseconds, without its end.
    window: Option<(i64, i64)>,
    /// The first and last rank of each run of frames, in order.
    frames: BTreeMap<Sequence, Vec<(u64, u64)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Sequence {
    Live(u32),
    /// It counts as one frame, since it lands whole, and retention seals its rows under new senders.
    Import(usize),
    /// One start of a sender that salts its frames, and may repeat positions after a restore.
    Salted(u32, u32),
}

#[derive(Clone, Copy)]
struct Run {
    first: u64,
    last: u64,
    window: Option<(i64, i64)>,
}

/// Sorts the rows of one pass into old and new, and records the new.
pub struct Novelty {
    /// By the query's devices, each of which is one sender.
    sources: Vec<Sequence>,
    /// In the order of their first frames.
    earlier: HashMap<Sequence, Vec<Run>>,
    /// For each source, how many of its earlier runs have begun, and those that have not ended.
    sweeps: BTreeMap<Sequence, (usize, Vec<Run>)>,
    ledger: Ledger,
}

impl Ledger {
    /// None if the run took rows of any age.
    pub fn start(&self) -> Option<Timestamp> {
        Timestamp::from_microsecond(self.window?.0).ok()
    }
}

impl Novelty {
    pub fn new(query: &Query<'_>, choice: Digest, ledgers: &[Ledger]) -> Self {
        let source = |(SenderId(id), origin)| match origin {
            Origin::Import(import, _) => Sequence::Import(import),
            _ => Sequence::Live(id),
        };
        let sources = query.parts.iter().map(|part| source((part.sender.id, part.sender.origin)));
        let mut earlier = HashMap::<_, Vec<_>>::new();
        for Ledger { window, frames, .. } in ledgers {
            for (source, runs) in frames {
                let runs = runs.iter().map(|&(first, last)| Run { first, last, window: *window });
                earlier.entry(*source).or_default().extend(runs);
            }
        }
        earlier.values_mut().for_each(|runs| runs.sort_by_key(|run| run.first));
        let ledger =
            Ledger { choice, rows: 0, window: query.scope.times(), frames: BTreeMap::new() };
        Self { sources: sources.collect(), earlier, sweeps: BTreeMap::new(), ledger }
    }

    /// Whether the row is new. A sender's rows must come together, in the order of their frames.
    pub fn admit(&mut self, row: &Row<'_>) -> bool {
        let source = match (self.sources[row.device as usize], row.run) {
            (Sequence::Live(sender), Some(run)) => Sequence::Salted(sender, run.get()),
            (source, _) => source,
        };
        let rank = if matches!(source, Sequence::Import(_)) { 0 } else { row.position.rank() };
        let (begun, open) = self.sweeps.entry(source).or_default();
        let runs = self.earlier.get(&source).map_or(&[][..], Vec::as_slice);
        while let Some(run) = runs.get(*begun).filter(|run| run.first <= rank) {
            open.push(*run);
            *begun += 1;
        }
        open.retain(|run| run.last >= rank);
        let has_time = row.time != priviot_frame::NO_TIME;
        let was_in = |(from, to)| has_time && (from..to).contains(&row.time);
        if open.iter().any(|run| run.window.is_none_or(was_in)) {
            return false;
        }
        let runs = self.ledger.frames.entry(source).or_default();
        match runs.last_mut() {
            Some((_, last)) if rank <= *last + 1 => *last = rank,
            _ => runs.push((rank, rank)),
        }
        self.ledger.rows += 1;
        true
    }

    pub fn into_ledger(self) -> Ledger {
        self.ledger
    }
}
