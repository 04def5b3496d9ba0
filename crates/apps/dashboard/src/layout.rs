//! What every page shares.

use maud::{DOCTYPE, Markup, html};
use priviot_attest::Trust;
use priviot_error::{Doubt, Error, Warning};
use priviot_sdk::Engine;

use crate::wording::worded;

pub const FLEET: &str = "Fleet";
pub const READINGS: &str = "Readings";
pub const TRAIN: &str = "Train";
pub const JOBS: &str = "Jobs";
pub const CLOUD: &str = "What the cloud sees";

const PAGES: [(&str, &str); 5] =
    [("./", FLEET), ("series", READINGS), ("train", TRAIN), ("jobs", JOBS), ("cloud", CLOUD)];

pub fn page(title: &str, engine: Engine, content: Markup) -> Markup {
    let (class, statement) = match engine {
        Engine::Local => ("local", "Local: readings are decrypted on this machine"),
        Engine::Enclave => ("enclave", "Enclave: keys go only to attested hardware"),
        Engine::InsecureSimulator => {
            ("simulated", "SIMULATOR: no enclave, and the server can read all that it computes")
        }
    };
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · priviot" }
                link rel="stylesheet" href="style.css";
                link rel="icon" href="icon.svg";
                script src="app.js" type="module" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header {
                    b.brand { "priviot" }
                    nav aria-label="Pages" { @for (link, name) in PAGES { a href=(link) aria-current=[(name == title).then_some("page")] { (name) } } }
                    span #engine .trust.(class) { (statement) }
                    div #progress role="status" hidden { "Working…" }
                }
                main #main { h1 { (title) } (content) }
            }
        }
    }
}

/// Of one result, from its evidence.
pub fn trust(trust: Trust) -> Markup {
    let class = match trust {
        Trust::Local => "local",
        Trust::Simulated => "simulated",
        _ => "enclave",
    };
    html! { span.trust.(class) { (trust.statement()) } }
}

pub fn warnings(warnings: &[Warning]) -> Markup {
    html! { @for warning in warnings.iter().filter(|warning| warning.code != Doubt::Simulated) { p.warning { (worded(&warning.message)) } } }
}

pub fn error(error: &Error) -> Markup {
    html! { div.error role="alert" { p { b { (worded(&error.cause)) } } p { (worded(&error.hint)) } } }
}

pub fn empty(what: &str, command: &str) -> Markup {
    html! { div.empty { p { (what) } code { (command) } } }
}

pub fn choice<'a>(
    label: &str,
    name: &str,
    options: impl IntoIterator<Item = (&'a str, &'a str)>,
    chosen: &str,
) -> Markup {
    html! { label { (label) select name=(name) { @for (value, text) in options { option value=(value) selected[value == chosen] { (text) } } } } }
}

pub fn entry(label: &str, name: &str, value: &str, example: &str) -> Markup {
    html! { label { (label) input name=(name) value=(value) placeholder=(example); } }
}

/// With its thousands apart.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy)).join(",")
}
