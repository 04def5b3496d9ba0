//! A form that trains a model, and the model with its plots.

use std::sync::PoisonError;

use maud::{Markup, html};
use priviot_error::{Code, Result};
use priviot_sdk::{
    Rows,
    training::{Fit, Grid, ModelKind, Train},
    values::{parse_choice, parse_duration},
};

use super::{Visit, no_streams, or_error};
use crate::{
    layout::{choice, entry},
    wording,
};

const HOLDOUTS: [(&str, &str); 3] = [("0.2", "a fifth"), ("0.5", "half"), ("0", "nothing")];

pub(super) fn render(mut visit: Visit<'_>) -> Result<Markup> {
    let Some((streams, stream)) = visit.streams()? else { return Ok(no_streams()) };
    let fields = visit.catalogue()?.model_fields(&stream.name)?;
    let result = visit.is_submitted.then(|| or_error(train(&mut visit, &stream.name)));
    let form = &visit.form;
    let target = fields
        .iter()
        .find(|field| *field == form.get("target"))
        .or(fields.last())
        .map_or("", String::as_str);
    let kinds = ModelKind::ALL.iter().map(|kind| kind.about());
    let models =
        [("", "by the target")].into_iter().chain(kinds.map(|kind| (kind.name, kind.noun)));
    Ok(html! {
        form.controls data-follows="stream" { (choice("Stream", "stream", streams.iter().map(|name| (&**name, &**name)), &stream.name)) noscript { button { "Choose" } } }
        form.card method="post" action="train#result" {
            input type="hidden" name="stream" value=(stream.name);
            div.controls {
                (choice(wording::TARGET, "target", fields.iter().map(|name| (&**name, &**name)), target))
                (entry(wording::HORIZON, "horizon", form.get("horizon"), "now, or such as 1h"))
                (choice(wording::MODEL, "model", models, form.get("model")))
                (choice(wording::HOLDOUT, "holdout", HOLDOUTS, form.get("holdout")))
                (entry(wording::WHERE, "where", form.get("where"), "temperature > 20"))
            }
            fieldset {
                legend { (wording::FEATURES) }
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
    let horizon =
        form.filled("horizon").filter(|text| *text != "now").map(parse_duration).transpose()?;

    // A forecast may use the target's own past.
    let is_feature = |name: &&str| horizon.is_some() || *name != form.get("target");
    let request = Train {
        stream: stream.into(),
        rows: Rows {
            filters: Vec::from_iter(form.filled("where").map(String::from)),
            ..Rows::default()
        },
        target: form.get("target").into(),
        features: form.all("feature").filter(is_feature).map(String::from).collect(),
        fit: Fit { model: form.filled("model").map(parse_choice).transpose()?, ..Fit::default() },
        holdout: form.get("holdout").parse().ok().filter(|share| *share > 0.0 || horizon.is_some()),
        grid: Grid { horizon: horizon.into_iter().collect(), ..Grid::default() },
        plots: true,
        ..Train::default()
    };
    if request.features.is_empty() {
        return Err(Code::Usage
            .error("no field is chosen to predict from", "tick at least one beside the target"));
    }
    let trained = visit.perform(request)?;
    let shown = html! {
        section.card.model.simulated-result[trained.model.provenance.trust == priviot_attest::Trust::Simulated] {
            div.bar { h2 { (trained.model.title()) } a href="model.json" download { "Save the model" } }
            (trained.model.findings(Some(&trained.plots)))
        }
    };
    *visit.site.last_model.lock().unwrap_or_else(PoisonError::into_inner) = Some(trained.model);
    Ok(shown)
}
