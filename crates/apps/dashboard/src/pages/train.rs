//! A form that trains a model, and the model with its plots.

use std::sync::PoisonError;

use maud::{Markup, html};
use priviot_error::{Code, Result};
use priviot_learn::{ModelKind, Training};
use priviot_owner::{GridRequest, Holdout, Scope, TrainRequest};

use super::{Visit, no_streams, or_error};
use crate::layout::{choice, entry};

const MODELS: [(&str, &str); 4] = [
    ("", "by the target"),
    ("linear", "linear"),
    ("logistic", "logistic"),
    ("mlp", "neural network"),
];
const HOLDOUTS: [(&str, &str); 3] = [("0.2", "a fifth"), ("0.5", "half"), ("0", "nothing")];

pub(super) fn render(mut visit: Visit<'_>) -> Result<Markup> {
    let Some((streams, stream)) = visit.streams()? else { return Ok(no_streams()) };
    let fields = visit.owner.model_fields(&stream.name)?;
    let result = visit.is_submitted.then(|| or_error(train(&mut visit, &stream.name)));
    let form = &visit.form;
    let target = fields
        .iter()
        .find(|field| *field == form.get("target"))
        .or(fields.last())
        .map_or("", String::as_str);
    Ok(html! {
        form.controls data-follows="stream" { (choice("Stream", "stream", streams.iter().map(|name| (&**name, &**name)), &stream.name)) noscript { button { "Choose" } } }
        form.card method="post" action="train#result" {
            input type="hidden" name="stream" value=(stream.name);
            div.controls {
                (choice("Predict", "target", fields.iter().map(|name| (&**name, &**name)), target))
                (entry("How far ahead", "horizon", form.get("horizon"), "now, or such as 1h"))
                (choice("Model", "model", MODELS, form.get("model")))
                (choice("Hold out", "holdout", HOLDOUTS, form.get("holdout")))
                (entry("Only rows where", "where", form.get("where"), "temperature > 20"))
            }
            fieldset {
                legend { "From" }
                @for field in &fields {
                    label { input type="checkbox" name="feature" value=(field) checked[!visit.is_submitted || form.all("feature").any(|name| name == field)]; (field) }
                }
            }
            button { "Train" }
        }
        div #result { (result.unwrap_or_default()) }
    })
}

fn train(visit: &mut Visit<'_>, stream: &str) -> Result<Markup> {
    let form = &visit.form;
    let filled =
        |name| Some(form.get(name).trim()).filter(|text| !text.is_empty() && *text != "now");
    let horizon = filled("horizon")
        .map(priviot_table::parse_duration)
        .transpose()?
        .map(|horizon| horizon.unsigned_abs());
    let model =
        [("linear", ModelKind::Linear), ("logistic", ModelKind::Logistic), ("mlp", ModelKind::Mlp)]
            .into_iter()
            .find(|(name, _)| *name == form.get("model"));
    let request = TrainRequest {
        scope: Scope {
            filters: filled("where").map(String::from).into_iter().collect(),
            ..Scope::of(stream)
        },
        target: form.get("target").into(),
        // A forecast may use the target's own past.
        features: form
            .all("feature")
            .filter(|name| horizon.is_some() || *name != form.get("target"))
            .map(String::from)
            .collect(),
        holdout: form
            .get("holdout")
            .parse()
            .ok()
            .filter(|share| *share > 0.0 || horizon.is_some())
            .map(Holdout::Usual),
        grid: horizon.map(|horizon| GridRequest {
            every: horizon,
            horizon,
            ..GridRequest::default()
        }),
        training: Training {
            model: model.map(|(_, kind)| kind),
            plots: true,
            ..Training::default()
        },
        ..TrainRequest::default()
    };
    if request.features.is_empty() {
        return Err(Code::Usage
            .error("no field is chosen to predict from", "tick at least one beside the target"));
    }
    let trained = visit.owner.train(&request, &visit.options())?;
    let shown = html! {
        section.card.model.simulated-result[trained.model.provenance.trust == priviot_attest::Trust::Simulated] {
            div.bar { h2 { (trained.model.title()) } a href="model.json" download { "Save the model" } }
            (trained.model.findings(Some(&trained.plots)))
        }
    };
    *visit.site.last_model.lock().unwrap_or_else(PoisonError::into_inner) = Some(trained.model);
    Ok(shown)
}
