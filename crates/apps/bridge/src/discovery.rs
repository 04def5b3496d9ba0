//! The retained messages of a device: its values, and what tells Home Assistant of each.
//!
//! Each value has a topic of its own, so no template is needed and no name becomes code.

use priviot_job::Digest;
use serde_json::{Value, json};

use crate::{BrokerSettings, board::Subject, quantity::Quantity, topics::topic};

/// Home Assistant reads this as unknown.
const UNKNOWN: &str = "None";
const STATE_CHARACTERS_MAX: usize = 255;

struct Entity {
    topic: String,
    name: String,
    value: Value,
    /// Of a field's number. A prediction is no measurement, and gets no statistics.
    quantity: Option<Quantity>,
    /// Home Assistant's `device_class`.
    class: Option<&'static str>,
}

fn id(text: &str) -> String {
    format!("priviot_{:.24}", Digest::of("priviot 1 entity", &[text.as_bytes()]).to_string())
}

fn entities(prefix: &str, whose: &[&str], subject: &Subject) -> Vec<Entity> {
    let entity = |kind, last: Option<&str>, name: String, value| Entity {
        topic: topic(prefix, kind, whose.iter().copied().chain(last)),
        name,
        value,
        quantity: None,
        class: None,
    };
    let mut entities = Vec::new();
    if let Some(reading) = &subject.reading {
        for (field, value) in &reading.values {
            entities.push(Entity {
                quantity: Some(Quantity::of(field, reading.units.get(field).map(String::as_str))),
                ..entity("state", Some(field), field.clone(), value.clone())
            });
        }
    }
    entities.extend(subject.last_seen.map(|time| Entity {
        class: Some("timestamp"),
        ..entity("last_seen", None, "last seen".into(), json!(time))
    }));
    for (model, predicted) in &subject.predictions {
        entities.push(entity(
            "prediction",
            Some(model),
            format!("{model} prediction"),
            predicted.estimate.prediction.clone(),
        ));
        entities.extend(predicted.estimate.probability.map(|probability| {
            entity("probability", Some(model), format!("{model} probability"), json!(probability))
        }));
    }
    entities.extend(subject.alerts.iter().map(|(alert, fires)| Entity {
        class: Some("problem"),
        ..entity("alert", Some(alert), alert.clone(), json!(fires))
    }));
    entities
}

impl Entity {
    /// None while there is no value, whose type decides what kind of entity it is.
    fn announcement(&self, settings: &BrokerSettings, whose: &[&str]) -> Option<(String, String)> {
        let discovery = settings.discovery_prefix.as_ref().filter(|_| !self.value.is_null())?;
        let device = id(&topic(&settings.prefix, "state", whose.iter().copied()));
        let entity = id(&self.topic);
        let mut config = json!({
            "name": self.name, "unique_id": entity, "state_topic": self.topic, "availability_topic": settings.status_topic(),
            "device": {"identifiers": [device], "name": whose.join(" ")}, "origin": {"name": "priviot"},
        });
        match &self.value {
            Value::Bool(_) => {
                config["payload_on"] = "true".into();
                config["payload_off"] = "false".into();
            }
            Value::Number(_) => {
                self.quantity.iter().for_each(|quantity| quantity.describe(&mut config))
            }
            _ => {}
        }
        self.class.iter().for_each(|class| config["device_class"] = json!(class));
        let component = if self.value.is_boolean() { "binary_sensor" } else { "sensor" };
        Some((format!("{discovery}/{component}/{entity}/config"), config.to_string()))
    }

    fn payload(&self) -> String {
        match &self.value {
            // An empty message would only remove the retained one.
            Value::String(text) if !text.is_empty() => {
                text.chars().take(STATE_CHARACTERS_MAX).collect()
            }
            Value::Null | Value::String(_) => UNKNOWN.into(),
            other => other.to_string(),
        }
    }
}

/// Topics with their payloads. `whose` is the stream, then the device if there is one.
pub fn retained(
    settings: &BrokerSettings,
    whose: &[&str],
    subject: &Subject,
) -> Vec<(String, String)> {
    let messages = |entity: Entity| {
        entity
            .announcement(settings, whose)
            .into_iter()
            .chain([(entity.topic.clone(), entity.payload())])
    };
    entities(&settings.prefix, whose, subject).into_iter().flat_map(messages).collect()
}
