//! Each device's health, with those that need attention first.

use jiff::Timestamp;
use maud::{Markup, html};
use priviot_error::Result;
use priviot_owner::DeviceActivity;

use super::{Visit, no_streams, series::link};
use crate::layout::{self, count};

const SHOWN_MAX: usize = 500;
const SILENT_SECONDS: f64 = 3_600.0;

fn age(row: &DeviceActivity) -> Option<f64> {
    Some(Timestamp::now().duration_since(row.heard?.last_seen?).as_secs_f64().max(0.0))
}

/// How much it matters, from 0, and a word for it.
fn health(row: &DeviceActivity) -> (usize, &'static str) {
    match row.heard.filter(|_| row.device.status == "active") {
        None => (0, row.device.status),
        Some(heard) if heard.cloned > 0 => (3, "cloned"),
        Some(_) if row.device.needs_rekey => (3, "needs a new key"),
        Some(heard) if heard.rejected > 0 => (2, "rejected frames"),
        Some(heard) if heard.frames == 0 => (2, "never heard"),
        Some(_) if age(row) > Some(SILENT_SECONDS) => (2, "silent"),
        Some(heard) if heard.gaps > 0 => (2, "gaps"),
        Some(_) => (1, "healthy"),
    }
}

pub(super) fn render(visit: Visit<'_>) -> Result<Markup> {
    let (mut rows, warnings) = visit.owner.activity(None)?;
    if rows.is_empty() {
        return Ok(no_streams());
    }
    rows.sort_by_key(|row| std::cmp::Reverse(health(row).0));
    let total = |part: fn(priviot_owner::Heard) -> u64| {
        rows.iter().filter_map(|row| row.heard).map(part).sum()
    };
    let tiles = [
        ("devices", rows.len() as u64),
        ("need attention", rows.iter().filter(|row| health(row).0 > 1).count() as u64),
        ("live frames", total(|heard| heard.frames)),
        ("lost or withheld", total(|heard| heard.gaps)),
    ];
    Ok(html! { div #live {
        div.tiles { @for (label, number) in tiles { div { b { (count(number)) } (label) } } }
        (layout::warnings(&warnings))
        div.card { table {
            thead { tr { th { "Device" } th { "Stream" } th { "Health" } th.n { "Last seen" } th.n { "Frames" } th.n { "Gaps" } th.n { "Rejected" } th.n { "Clones" } } }
            tbody { @for row in rows.iter().take(SHOWN_MAX) { tr {
                td { a href=(link(&[("stream", &row.device.stream), ("device", &row.device.name)])) { (row.device.name) } }
                td { (row.device.stream) }
                td { span.badge.(["plain", "good", "doubtful", "bad"][health(row).0]) { (health(row).1) } }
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
