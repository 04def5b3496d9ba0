//! A joint job's result, as a page and as a file.

use maud::{Markup, html};
use priviot_error::{Error, Message, Result, setting};
use priviot_model::short;
use priviot_sdk::{
    jobs::{JobDescription, JointResult, OpenResult},
    statistics::Statistics,
};

use super::{PAGE, noisy};
use crate::{
    controls::button,
    layout,
    pages::{Done, model},
    shelf,
    text::{count, without_flags},
    visit::Visit,
};

pub const GROUPS_SHOWN_MAX: usize = 500;

/// A job's settings are its maker's, so no form here has them, and its reader can pass no flag.
fn in_words(message: &Message) -> String {
    without_flags(message, |name| {
        setting::ALL.iter().any(|known| known.name() == name).then(|| name.replace('-', " "))
    })
}

pub fn show(visit: &mut Visit<'_>, job: &JobDescription) -> Result<Markup> {
    let hash = job.job_hash.to_string();
    let content = match visit.perform(OpenResult { job: hash.clone(), wait: false })? {
        JointResult::NotForThisParty => {
            return Ok(html! { p.notice { "The job has run. Its result is not for this party." } });
        }
        JointResult::Model(mut own) => {
            for warning in &mut own.warnings {
                warning.message = in_words(&warning.message).into();
            }
            html! { h2 { (own.title()) } (model::findings(visit, &own, None)) }
        }
        JointResult::Statistics(own) => {
            html! { p { (layout::trust(own.provenance.trust)) } (visit.warnings_worded(in_words)) (statistics(visit, &own)) }
        }
        JointResult::PrivateStatistics(own) => {
            html! { p { (layout::trust(own.provenance.trust)) } (visit.warnings_worded(in_words)) (noisy::statistics(visit, &own)) }
        }
        JointResult::Outputs(own) => html! {
            p { (layout::trust(own.trust)) } (visit.warnings_worded(in_words))
            section.card { @for output in &own.outputs { p { code { (output) } } } }
        },
        JointResult::Rule(own) => {
            html! { p { (layout::trust(own.provenance.trust)) " The file has a row for each reading." } (visit.warnings_worded(in_words)) }
        }
    };
    Ok(
        html! { div.bar { h2 { "Result" } (button(PAGE.path, "Save the result", [("hash", hash.as_str())])) } (content) },
    )
}

fn statistics(visit: &Visit<'_>, statistics: &Statistics) -> Markup {
    let is_grouped =
        statistics.groups.iter().any(|group| group.level.is_some() || group.start.is_some());
    let head = html! { @if is_grouped { th { "Group" } } th { "Field" } @for title in ["Count", "Mean", "Deviation", "Least", "Greatest"] { th.n { (title) } } };
    let body = html! { @for group in statistics.groups.iter().take(GROUPS_SHOWN_MAX) { @for (name, field) in &group.fields { tr {
        @if is_grouped { td { (group.level.as_deref().unwrap_or_default()) " " (group.start.map(|start| visit.time(start)).unwrap_or_default()) } }
        td { (name) @if let Some(unit) = statistics.units.get(name) { " (" (unit) ")" } }
        td.n { (count(field.count)) }
        @for figure in [field.mean, field.deviation, field.min, field.max] { td.n { (figure.map_or("–".into(), short)) } }
    } } } };
    html! {
        (layout::table("Result", head, body))
        @if statistics.groups.len() > GROUPS_SHOWN_MAX { p.note { "These are the first " (GROUPS_SHOWN_MAX) " groups. The file has them all." } }
    }
}

pub fn download(visit: &mut Visit<'_>) -> Result<Done> {
    let result = visit.perform(OpenResult { job: visit.form.get("hash").into(), wait: false })?;
    let shelf = &visit.site.shelf;
    let id = match &result {
        JointResult::Rule(rule) => shelf.put("result", "csv", |out| {
            rule.write(out, shelf::CSV.format, shelf::CSV.escapes_formulas).map_err(Error::output)
        }),
        other => shelf.put("result", "json", |out| {
            serde_json::to_writer_pretty(out, other).map_err(|error| Error::output(error.into()))
        }),
    };
    Ok(Done::download(&id?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_names_no_flag_even_after_json() {
        let marked = Message::from(format!("in \"--x\", lower {}.", setting::LEARNING_RATE));
        for message in [Message::from(&*marked), marked] {
            assert_eq!(in_words(&message), "in \"--x\", lower “learning rate”.");
        }
    }
}
