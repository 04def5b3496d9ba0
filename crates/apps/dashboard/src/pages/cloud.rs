//! This owner's data, as its store has it.

use jiff::Timestamp;
use maud::{Markup, html};
use priviot_error::Result;
use priviot_sdk::{
    Place,
    exports::{ShowExposure, StoredFrame},
};

use super::{Visit, no_streams};
use crate::layout::count;

const SAMPLES: usize = 9;
const BODY_BYTES_SHOWN: usize = 28;

pub(super) fn render(mut visit: Visit<'_>) -> Result<Markup> {
    let exposure = visit.perform(ShowExposure { samples: SAMPLES })?;
    if exposure.senders.is_empty() {
        return Ok(no_streams());
    }
    let place = match &exposure.place {
        Place::Server(address) => format!("the server at {}", address.authority),
        Place::Embedded(_) => "the store in this home".into(),
    };
    let frames =
        exposure.senders.iter().fold(0_u64, |sum, (_, frames)| sum.saturating_add(*frames));
    let tiles = [
        ("sender ids", exposure.senders.len() as u64),
        ("sealed frames", frames),
        ("sealed catalogue entries", exposure.catalogue_entries),
    ];
    Ok(html! {
        p { "This page asked " (place) " for what it holds, and used no key. It has no value, no field's or device's name, and no result." }
        div.tiles { @for (label, number) in tiles { div { b { (count(number)) } (label) } } }
        div.card { table {
            thead { tr { th { "Sender" } th.n { "Epoch" } th.n { "Index" } th { "Arrived" } th.n { "Bytes" } th { "Ciphertext and tag" } } }
            tbody { @for StoredFrame { header, arrival_ms, body } in &exposure.frames { tr {
                td { code { (header.sender) } } td.n { (header.position.epoch.get()) } td.n { (header.position.index) }
                td { (Timestamp::from_millisecond(*arrival_ms as i64).unwrap_or_default().strftime("%Y-%m-%d %H:%M:%S UTC")) }
                td.n { (body.len()) } td { code { (hex::encode(&body[..body.len().min(BODY_BYTES_SHOWN)])) @if body.len() > BODY_BYTES_SHOWN { "…" } } }
            } } }
        } }
        h2 { "What it can tell from that" }
        ul {
            li { "How many devices you have, when each sends, how large its frames are, and when it restarts." }
            li { "Which devices you query together, when, and whether for statistics or a model." }
            li { "Everything that a job in the simulator reads. Use that with test data only." }
        }
    })
}
