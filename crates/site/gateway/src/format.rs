//! The kinds of message that a link may carry.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Frame,
    ThingsStack,
    Chirpstack,
    Json,
    Senml,
}

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }
}
