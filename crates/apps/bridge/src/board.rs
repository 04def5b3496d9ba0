//! The newest value of everything, and the same as Prometheus metrics.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use priviot_analytics::Predicted;
use priviot_readings::Reading;
use priviot_service::{Metrics, Status};
use serde_json::Value;

#[derive(Default)]
pub struct Board(Mutex<Values>);

#[derive(Default)]
pub struct Values {
    /// By stream, then by device. The values of a stream as a whole are under None.
    pub subjects: BTreeMap<String, BTreeMap<Option<String>, Subject>>,
    /// By the part that has it.
    pub problems: BTreeMap<&'static str, String>,
}

#[derive(Clone, Default)]
pub struct Subject {
    pub reading: Option<Reading>,
    /// Of any authentic frame, even a late one.
    pub last_seen: Option<Timestamp>,
    /// By model.
    pub predictions: BTreeMap<String, Predicted>,
    /// Whether each fires.
    pub alerts: BTreeMap<String, bool>,
}

impl Board {
    pub fn lock(&self) -> MutexGuard<'_, Values> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn edit<T>(
        &self,
        stream: &str,
        device: Option<&str>,
        edit: impl FnOnce(&mut Subject) -> T,
    ) -> T {
        edit(
            self.lock()
                .subjects
                .entry(stream.into())
                .or_default()
                .entry(device.map(String::from))
                .or_default(),
        )
    }

    /// Logs a problem when it begins, changes or ends.
    pub fn report(&self, part: &'static str, problem: Option<String>) {
        let problems = &mut self.lock().problems;
        match (problems.remove(part), &problem) {
            (Some(_), None) => tracing::info!(part, "works again"),
            (before, Some(cause)) if before != problem => {
                tracing::warn!(part, cause, "does not work; trying again")
            }
            _ => {}
        }
        problems.extend(problem.map(|problem| (part, problem)));
    }
}

impl Subject {
    pub fn take(&mut self, reading: Reading) {
        self.last_seen = self.last_seen.max(reading.arrived);
        if self.reading.as_ref().is_none_or(|known| known.recency <= reading.recency) {
            self.reading = Some(reading);
        }
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or(value.as_bool().map(f64::from))
}

fn seconds(time: Timestamp) -> f64 {
    time.as_millisecond() as f64 / 1e3
}

/// The samples of one subject, each with the labels that it adds to the subject's.
type Samples = fn(&Subject) -> Vec<(Vec<(&'static str, &str)>, f64)>;

fn fields(subject: &Subject) -> impl Iterator<Item = (&str, &Value)> {
    subject
        .reading
        .iter()
        .flat_map(|reading| &reading.values)
        .map(|(name, value)| (name.as_str(), value))
}

fn of_models(
    subject: &Subject,
    value: fn(&Predicted) -> Option<f64>,
) -> Vec<(Vec<(&'static str, &str)>, f64)> {
    subject
        .predictions
        .iter()
        .filter_map(|(model, predicted)| Some((vec![("model", model.as_str())], value(predicted)?)))
        .collect()
}

const FAMILIES: [(&str, &str, Samples); 7] = [
    ("priviot_alert", "Whether an alert fires.", |subject| {
        subject
            .alerts
            .iter()
            .map(|(name, fires)| (vec![("alert", name.as_str())], f64::from(*fires)))
            .collect()
    }),
    ("priviot_reading", "A number or bool in a device's newest reading.", |subject| {
        fields(subject)
            .filter_map(|(name, value)| Some((vec![("field", name)], number(value)?)))
            .collect()
    }),
    (
        "priviot_reading_text",
        "One, with a level or text in a device's newest reading.",
        |subject| {
            fields(subject)
                .filter_map(|(name, value)| {
                    Some((vec![("field", name), ("text", value.as_str()?)], 1.0))
                })
                .collect()
        },
    ),
    ("priviot_reading_time_seconds", "When a device's newest reading was measured.", |subject| {
        subject
            .reading
            .iter()
            .filter_map(|reading| Some((vec![], seconds(reading.time?))))
            .collect()
    }),
    ("priviot_last_seen_seconds", "When an authentic frame of a device last arrived.", |subject| {
        subject.last_seen.iter().map(|time| (vec![], seconds(*time))).collect()
    }),
    (
        "priviot_prediction",
        "A model's newest prediction, or a classifier's probability.",
        |subject| {
            of_models(subject, |predicted| {
                predicted.estimate.probability.or(number(&predicted.estimate.prediction))
            })
        },
    ),
    ("priviot_prediction_time_seconds", "The time that a prediction is for.", |subject| {
        of_models(subject, |predicted| predicted.time.map(seconds))
    }),
];

impl Status for Board {
    fn problems(&self) -> Vec<String> {
        self.lock().problems.iter().map(|(part, problem)| format!("{part}: {problem}")).collect()
    }

    fn measure(&self, metrics: &mut Metrics) {
        let values = self.lock();
        metrics
            .family(
                "priviot_bridge_healthy",
                "Whether the store and the broker answer, and alerts work.",
            )
            .value(u8::from(values.problems.is_empty()));
        for (name, help, samples) in FAMILIES {
            metrics.family(name, help);
            for (stream, subjects) in &values.subjects {
                for (device, subject) in subjects {
                    let whose = Vec::from_iter(
                        [("stream", stream.as_str())]
                            .into_iter()
                            .chain(device.as_deref().map(|device| ("device", device))),
                    );
                    samples(subject).into_iter().for_each(|(labels, value)| {
                        metrics.labelled(&[&whose[..], &labels].concat(), value)
                    });
                }
            }
        }
    }
}
