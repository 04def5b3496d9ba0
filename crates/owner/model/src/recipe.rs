//! How readings become a model's inputs on a grid of time. It holds names, so it outlives devices.

use std::fmt;

use jiff::SignedDuration;
use priviot_learn::{Aggregate, CalendarFeature, Window};
use serde::{Deserialize, Serialize};

use crate::Named;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    /// What the model was trained on.
    pub stream: String,
    pub every_microseconds: i64,
    /// In periods, as are `fill` and the lags.
    pub horizon: u32,
    pub fill: u32,
    pub nearest: bool,
    pub timezone: String,
    /// Aligns periods that are not whole days.
    pub standard_offset_seconds: i32,
    /// These two narrow the main stream, as `--device` and `--where`.
    pub devices: Vec<String>,
    pub filters: Vec<String>,
    pub target: Signal,
    pub features: Named<Ingredient>,
    pub calendar: Named<CalendarFeature>,
    /// Whether its lags were chosen for it.
    #[serde(default)]
    pub automatic: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Start>,
}

/// The forecast is this feature plus a share of the change that was modelled. Its parameters
/// already hold both.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    pub feature: String,
    pub share: f64,
}

/// One field, of all devices unless a device or a label's value is named.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    /// None for the main stream.
    pub stream: Option<String>,
    pub device: Option<String>,
    pub label: Option<(String, String)>,
    pub field: String,
    pub aggregate: Aggregate,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ingredient {
    #[serde(flatten)]
    pub source: Signal,
    pub lag: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// In a gap it has the last value, however old.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub carried: bool,
}

/// As people write it: `90s` is `1m30s`, and `48h` is `2d`.
pub fn period_name(microseconds: i64) -> String {
    const DAY: i64 = 86_400_000_000;
    if microseconds > 0 && microseconds % DAY == 0 {
        return format!("{}d", microseconds / DAY);
    }
    format!("{:#}", SignedDuration::from_micros(microseconds)).replace(' ', "")
}

impl Recipe {
    fn length_of(&self, periods: u32) -> String {
        period_name(self.every_microseconds.saturating_mul(periods.into()))
    }

    /// How many periods before its own a period's features reach.
    pub fn reach(&self) -> i64 {
        let fill = i64::from(self.fill);
        let own = |feature: &Ingredient| {
            i64::from(feature.lag)
                + feature.window.map_or(0, |window| i64::from(window.periods) + fill)
        };
        self.features.values().map(own).max().unwrap_or(0) + fill
    }

    /// How far ahead it looks, if it does.
    pub fn lead(&self) -> Option<String> {
        (self.horizon > 0).then(|| self.length_of(self.horizon))
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let matching = if self.nearest { ", by the nearest time" } else { "" };
        write!(formatter, "every {} in {}{matching}; ", self.length_of(1), self.timezone)?;
        match self.fill {
            0 => formatter.write_str("gaps are not filled"),
            fill => {
                write!(formatter, "features are carried up to {} into a gap", self.length_of(fill))
            }
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stream.iter().try_for_each(|stream| write!(formatter, "{stream}/"))?;
        self.device.iter().try_for_each(|device| write!(formatter, "{device}."))?;
        self.label.iter().try_for_each(|(name, value)| write!(formatter, "{name}={value}."))?;
        formatter.write_str(&self.field)
    }
}
