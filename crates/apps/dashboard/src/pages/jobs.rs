//! Jobs that wait for this home's consent, and the receipts of past ones.

use maud::{Markup, html};
use priviot_catalogue::{Catalogue, Receipts};
use priviot_error::Result;
use priviot_job::{JobKind, Receipt};
use priviot_sdk::{
    Unattended,
    jobs::{JobDescription, ListJobs},
};

use super::{Visit, or_error};
use crate::layout::{self, count};

const RECEIPTS_SHOWN: usize = 50;

pub(super) fn render(mut visit: Visit<'_>) -> Result<Markup> {
    let waiting = visit.perform(ListJobs {});
    let (receipts, total) =
        Receipts::of(visit.owner.session(&Unattended)?.home()).newest(RECEIPTS_SHOWN)?;
    let catalogue = visit.catalogue()?;
    Ok(html! {
        h2 { "Waiting for your approval" }
        (or_error(waiting.map(|waiting| html! {
            @if waiting.is_empty() { (layout::empty("No one has asked you to compute with them. Others need your card for that:", "priviot job card")) }
            @for job in &waiting { (invited(&job.description)) }
        })))
        h2 { "Past jobs" }
        @if receipts.is_empty() { (layout::empty("Each model and each set of statistics leaves a receipt here.", "priviot stats STREAM")) } @else {
            div.card { table {
                thead { tr { th { "When" } th { "Kind" } th.n { "Frames" } th { "Receipt" } th { "Trust, from its evidence" } } }
                tbody { @for receipt in &receipts { (row(catalogue, receipt)) } }
            } }
            p.note { "The newest " (receipts.len()) " of " (count(total as u64)) ". " code { "priviot receipt verify RECEIPT --json" } " shows one whole." }
        }
    })
}

fn invited(job: &JobDescription) -> Markup {
    html! { section.card.simulated-result[job.simulated] {
        @if job.simulated { p { (layout::trust(priviot_attest::Trust::Simulated)) } }
        @for line in &job.explanation { p.verbatim { (line) } }
        table {
            thead { tr { th { "Party" } th { "Brings" } th { "Gets the result" } th { "Card" } } }
            tbody { @for party in &job.parties { tr {
                td { (party.name) @if party.this_home { " (you)" } } td { (party.brings) } td { (if party.receives { "yes" } else { "no" }) } td { code { (party.fingerprint) } }
            } } }
        }
        p.note { "Anyone with your card can ask, the server too. Compare the hash with the one that its maker gave you, then run:" }
        code { "priviot job join " (job.job_hash) }
    } }
}

fn row(catalogue: &Catalogue, receipt: &Receipt) -> Markup {
    let kind = match receipt.job.kind {
        JobKind::Coverage => "check",
        JobKind::Statistics => "statistics",
        JobKind::Training => "training",
        JobKind::Prediction => "prediction",
        JobKind::JointStatistics => "joint statistics",
        JobKind::JointTraining => "joint training",
        JobKind::Circuit => "circuit",
        JobKind::Rule => "rule",
    };
    let at = jiff::Timestamp::from_second(receipt.attested_at as i64).unwrap_or_default();
    html! { tr {
        td { time { (at.strftime("%Y-%m-%d %H:%M:%S UTC")) } } td { (kind) } td.n { (count(receipt.statement.frames.used)) } td { code { (receipt.job.id) } }
        td { @match catalogue.verify_receipt(receipt) { Ok(trust) => (layout::trust(trust)), Err(error) => span.badge.bad { (error.cause) } } }
    } }
}
