use std::collections::BTreeSet;

use priviot_error::Result;
use priviot_sdk::exports;
use serde_json::Value;

use crate::{context::Context, output};

#[derive(clap::Args)]
pub struct Latest {
    /// The stream to read
    stream: String,
    /// Only this device; may be repeated
    #[arg(long, value_name = "NAME")]
    device: Vec<String>,
}

impl Latest {
    pub fn run(self, context: &Context) -> Result<()> {
        context.show(exports::ShowLatest { stream: self.stream, devices: self.device }, text)
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => {
            priviot_model::short(number.as_f64().unwrap_or_default())
        }
        other => other.to_string(),
    }
}

fn text(latest: &exports::Latest) -> String {
    if latest.readings.is_empty() {
        return "No reading yet.".into();
    }
    let mut seen = BTreeSet::new();
    let fields = Vec::from_iter(
        latest
            .readings
            .iter()
            .flat_map(|aged| aged.reading.values.keys())
            .filter(|name| seen.insert(*name)),
    );
    let header = ["device", "time", "age"]
        .map(String::from)
        .into_iter()
        .chain(fields.iter().copied().cloned());
    let rows = latest.readings.iter().map(|aged| {
        let reading = &aged.reading;
        let time = reading.time.map_or("-".into(), |time| format!("{time:.0}"));
        let values = fields.iter().map(|name| reading.values.get(*name).map_or("-".into(), cell));
        Vec::from_iter(
            [reading.device.clone(), time, aged.age_seconds.map_or("-".into(), priviot_model::age)]
                .into_iter()
                .chain(values),
        )
    });
    output::table([Vec::from_iter(header)].into_iter().chain(rows), 2)
}
