//! Each device's health, with those that need attention first.

use std::cell::RefCell;

use jiff::Timestamp;
use maud::{Markup, html};
use priviot_error::{Result, Warning};
use priviot_sdk::{
    User,
    devices::{DeviceActivity, DeviceStatus, Heard, ListDevices},
};

use super::{Visit, no_streams, series::link};
use crate::layout::{self, count};

const SHOWN_MAX: usize = 500;
const SILENT_SECONDS: f64 = 3_600.0;

fn age(row: &DeviceActivity) -> Option<f64> {
    Some(Timestamp::now().duration_since(row.heard?.last_seen?).as_secs_f64().max(0.0))
}

/// For a reply that does not hold its warnings.
#[derive(Default)]
struct Gathered(RefCell<Vec<Warning>>);

impl User for Gathered {
    fn warn(&self, warning: &Warning) {
        self.0.borrow_mut().push(warning.clone());
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Concern {
    Inactive,
    Good,
    Doubtful,
    Bad,
}

impl Concern {
    fn class(self) -> &'static str {
        match self {
            Self::Inactive => "plain",
            Self::Good => "good",
            Self::Doubtful => "doubtful",
            Self::Bad => "bad",
        }
    }
}

/// With a word for it.
fn health(row: &DeviceActivity) -> (Concern, &'static str) {
    match row.heard.filter(|_| row.device.status == DeviceStatus::Active) {
        None => (Concern::Inactive, row.device.status.into()),
        Some(heard) if heard.cloned > 0 => (Concern::Bad, "cloned"),
        Some(_) if row.device.needs_rekey => (Concern::Bad, "needs a new key"),
        Some(heard) if heard.rejected > 0 => (Concern::Doubtful, "rejected frames"),
        Some(heard) if heard.frames == 0 => (Concern::Doubtful, "never heard"),
        Some(_) if age(row) > Some(SILENT_SECONDS) => (Concern::Doubtful, "silent"),
        Some(heard) if heard.gaps > 0 => (Concern::Doubtful, "gaps"),
        Some(_) => (Concern::Good, "healthy"),
    }
}

pub(super) fn render(visit: Visit<'_>) -> Result<Markup> {
    let warnings = Gathered::default();
    let mut rows = visit.owner.perform(ListDevices { stream: None }, &warnings)?;
    if rows.is_empty() {
        return Ok(no_streams());
    }
    rows.sort_by_key(|row| std::cmp::Reverse(health(row).0));
    let total = |part: fn(Heard) -> u64| rows.iter().filter_map(|row| row.heard).map(part).sum();
    let tiles = [
        ("devices", rows.len() as u64),
        ("need attention", rows.iter().filter(|row| health(row).0 > Concern::Good).count() as u64),
        ("live frames", total(|heard| heard.frames)),
        ("lost or withheld", total(|heard| heard.gaps)),
    ];
    Ok(html! { div #live {
        div.tiles { @for (label, number) in tiles { div { b { (count(number)) } (label) } } }
        (layout::warnings(&warnings.0.take()))
        div.card { table {
            thead { tr { th { "Device" } th { "Stream" } th { "Health" } th.n { "Last seen" } th.n { "Frames" } th.n { "Gaps" } th.n { "Rejected" } th.n { "Clones" } } }
            tbody { @for row in rows.iter().take(SHOWN_MAX) { tr {
                td { a href=(link(&[("stream", &row.device.stream), ("device", &row.device.name)])) { (row.device.name) } }
                td { (row.device.stream) }
                td { span.badge.(health(row).0.class()) { (health(row).1) } }
                td.n { (age(row).map_or("–".into(), |seconds| priviot_model::age(seconds) + " ago")) }
                @for number in row.heard.map_or([None; 4], |heard| [heard.frames, heard.gaps, heard.rejected, heard.cloned].map(Some)) {
                    td.n { (number.map_or("–".into(), count)) }
                }
            } } }
        } }
        @if rows.len() > SHOWN_MAX { p.note { "These are the first " (SHOWN_MAX) "; " code { "priviot device list" } " has them all." } }
        p.note { "Every frame was authenticated on this machine. Arrival times are the cloud's word." }
    } })
}
