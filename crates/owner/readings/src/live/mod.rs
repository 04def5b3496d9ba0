//! Readings as they are now, and as they arrive. They are opened at home, where they are going.

mod cursor;
mod follow;
mod latest;
mod tail;

use jiff::Timestamp;
use priviot_engine::Row;
use priviot_frame::{Cell, Layout};
use priviot_model::{Named, converted, json_value};
use serde::Serialize;

use crate::{export, query::Query};

pub use cursor::Cursor;
pub use latest::{Aged, Latest};
pub use tail::Tail;

#[derive(Clone, Debug, Serialize)]
pub struct Reading {
    pub device: String,
    /// Its own time, or else when it arrived.
    pub time: Option<Timestamp>,
    pub time_authenticated: bool,
    /// By the word of a gateway or the server. None for an import.
    pub arrived: Option<Timestamp>,
    /// Its sender, and its frame's place among that sender's. A repeat has the same.
    pub frame: String,
    pub values: Named<serde_json::Value>,
    #[serde(skip)]
    pub units: Named<String>,
    #[serde(skip)]
    pub recency: Recency,
}

/// Orders a device's readings. A live sender's go by their frames, so a wrong clock hides none.
/// A sealer that salts its frames may be restored and repeat positions, so its readings go by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
pub struct Recency {
    /// Later enrolments are greater. Imports are all least, and go by time.
    enrolment: Option<usize>,
    /// Only of a salted frame.
    time: Option<i64>,
    rank: i64,
}

impl Recency {
    fn of(query: &Query<'_>, row: &Row<'_>, future: i64) -> Self {
        let part = &query.parts[row.sender as usize];
        match part.sender.commitment() {
            None => {
                let arrival = row.arrival.time_ms as i64 * 1_000;
                let is_plausible = (YEAR_MICROSECONDS..future).contains(&row.time);
                let time = row.run.map(|_| if is_plausible { row.time } else { arrival });
                Self { enrolment: Some(part.enrolment), time, rank: row.position.rank() as i64 }
            }
            Some(_) => {
                let rank = if row.time < future { row.time } else { i64::MIN };
                Self { enrolment: None, time: None, rank }
            }
        }
    }
}

/// How far a device's clock may run ahead of the owner's before it is called wrong.
pub const CLOCK_SLACK_MICROSECONDS: i64 = 300_000_000;

/// A clock that was never set shows the first year after 1970.
const YEAR_MICROSECONDS: i64 = 365 * 24 * 3600 * 1_000_000;

fn future() -> i64 {
    Timestamp::now().as_microsecond() + CLOCK_SLACK_MICROSECONDS
}

impl Reading {
    fn new(query: &Query<'_>, layout: &Layout, row: &Row<'_>) -> Self {
        let sender = query.parts[row.sender as usize].sender;
        let slots = layout.slots();
        let arrived = Timestamp::from_millisecond(row.arrival.time_ms as i64).ok();
        let fields = || {
            slots
                .iter()
                .filter(|slot| layout.time_slot().is_none_or(|time| !std::ptr::eq(time, *slot)))
        };
        let run = row.run.map(|run| format!("-{run:08x}")).unwrap_or_default();
        Self {
            device: sender.device.clone(),
            time: Timestamp::from_microsecond(row.time).ok(),
            time_authenticated: layout
                .time_slot()
                .is_some_and(|slot| slot.read(row.bytes) != Cell::Missing),
            arrived: arrived.filter(|_| sender.commitment().is_none()),
            frame: format!(
                "{}-{}-{}{run}",
                sender.id,
                row.position.epoch.get(),
                row.position.index
            ),
            values: fields()
                .map(|slot| {
                    (
                        slot.field().name.clone(),
                        json_value(converted(
                            export::value(slot, row.bytes),
                            query.shown_unit(slot.field()).1,
                        )),
                    )
                })
                .collect(),
            units: fields()
                .filter_map(|slot| {
                    Some((slot.field().name.clone(), query.shown_unit(slot.field()).0?.into()))
                })
                .collect(),
            recency: Recency::of(query, row, future()),
        }
    }
}
