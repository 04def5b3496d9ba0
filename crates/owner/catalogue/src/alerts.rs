//! Rules that a bridge watches.

use std::path::PathBuf;

use priviot_error::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Catalogue, Draft,
    chain::{Change, check_name},
};

const ALERTS_MAX: usize = 1_000;

/// As it was asked for. Entries hold it, so its names are a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Alert {
    pub name: String,
    /// All, if empty.
    pub devices: Vec<String>,
    /// A condition in SQL, on a reading and on what `model` predicts.
    pub when: Option<String>,
    /// It recovers once this holds, or once `when` is false by `hysteresis`.
    pub until: Option<String>,
    pub hysteresis: Option<f64>,
    /// The bridge reads it anew when it changes.
    pub model: Option<PathBuf>,
    /// It fires when the model's target is far from its prediction.
    pub anomaly: bool,
    pub silent_seconds: Option<f64>,
    /// For so long it must hold before it fires.
    pub for_seconds: f64,
    pub timezone: Option<String>,
    pub webhook: Option<String>,
}

impl Catalogue {
    /// By name, each with its stream.
    pub fn alerts(&self) -> impl Iterator<Item = (&str, &Alert)> {
        self.registers.alerts.values().filter_map(|(stream, alert)| {
            Some((self.streams.get(*stream).filter(|stream| stream.exists())?.name.as_str(), alert))
        })
    }
}

impl Draft<'_> {
    pub fn add_alert(&mut self, stream: &str, alert: Alert) -> Result<()> {
        check_name("alert", &alert.name)?;
        let (stream, _) = self.catalogue.stream(stream)?;
        if self.catalogue.alerts().any(|(_, known)| known.name == alert.name) {
            return Err(Code::AlreadyExists.error(
                format!("there is an alert named {:?} already", alert.name),
                "choose another name, or remove that one with `priviot alert remove`",
            ));
        }
        if self.catalogue.alerts().count() >= ALERTS_MAX {
            let cause = format!("there are {ALERTS_MAX} alerts, which is the limit");
            return Err(Code::Limit
                .error(cause, "remove some; one alert can watch all of a stream's devices"));
        }
        self.changes.push(Change::AlertAdded { stream, alert: alert.into() });
        Ok(())
    }

    pub fn remove_alert(&mut self, name: &str) -> Result<()> {
        let names = || self.catalogue.alerts().map(|(_, alert)| alert.name.as_str());
        if !names().any(|known| known == name) {
            return Err(Error::unknown_name("alert", name, names()));
        }
        let (stream, _) = self.catalogue.registers.alerts[name];
        self.changes.push(Change::AlertRemoved { stream, name: name.into() });
        Ok(())
    }
}
