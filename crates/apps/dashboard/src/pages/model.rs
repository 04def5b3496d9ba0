//! One kept model, with its plots and its files.

use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};
use priviot_attest::Trust;
use priviot_error::{Message, Result};
use priviot_model::{Model, Plots};
use priviot_sdk::models::{KeptModel, OpenModel};

use super::{Done, Page, readings, receipt, train};
use crate::{controls::button, form::link, text::without_flags, visit::Visit};

pub static PAGE: Page =
    Page { under: Some("models"), act: Some(download), ..Page::new("model", "Model", view) };

fn view(visit: &mut Visit<'_>) -> Result<Markup> {
    let job = visit.form.get("job");
    let KeptModel { mut model, plots } = visit.perform(OpenModel { job: job.into() })?;
    for warning in &mut model.warnings {
        warning.message = in_terms_of_the_form(&warning.message).into();
    }
    visit.title = model.title();
    let stream = model.trained_on().stream.unwrap_or_default();
    Ok(html! {
        div.actions {
            @for (label, form) in [("Save the model", "json"), ("Save as ONNX", "onnx"), ("Save the report", "html")] {
                (button(PAGE.path, label, [("job", job), ("as", form)]))
            }
            a href=(link(readings::PAGE.path, &[("stream", &stream), ("model", job)])) {
                @if model.recipe.is_some() { "Its forecast and anomalies" } @else { "Its anomalies" }
            }
            a href=(receipt::link(job)) { "Its receipt" }
        }
        (findings(visit, &model, Some(&plots)))
    })
}

fn in_terms_of_the_form(message: &Message) -> String {
    without_flags(&train::PAGE.worded(message), |name| {
        let mut controls = train::PAGE.controls.iter().copied().flatten();
        controls.find(|control| control.name == name).map(|control| control.label.into())
    })
}

/// Those that its facts and scores name.
fn times(model: &Model) -> impl Iterator<Item = Timestamp> {
    let words = model.holdout.iter().flat_map(|holdout| holdout.chosen.split(' '));
    let folds = model.horizons().flat_map(|own| &own.folds).filter_map(|fold| fold.from);
    words.filter_map(|word| word.parse().ok()).chain(folds).chain(model.provenance.frames.newest)
}

/// With times in the home's zone.
pub fn findings(visit: &Visit<'_>, model: &Model, plots: Option<&Plots>) -> Markup {
    let findings = times(model).fold(model.findings(plots).into_string(), |html, time| {
        html.replace(&time.to_string(), &visit.clock(time))
    });
    html! { section #result .card.model.simulated-result[model.provenance.trust == Trust::Simulated] { (PreEscaped(findings)) } }
}

fn download(visit: &mut Visit<'_>) -> Result<Done> {
    let KeptModel { model, plots } =
        visit.perform(OpenModel { job: visit.form.get("job").into() })?;
    let (extension, bytes) = match visit.form.get("as") {
        "onnx" => ("onnx", model.to_onnx()?),
        "html" => ("html", model.report(&plots).into()),
        _ => ("json", model.to_json()),
    };
    Ok(Done::download(&visit.site.shelf.put_bytes(&model.target, extension, &bytes)?))
}
