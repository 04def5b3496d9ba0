//! Health and metrics. Neither names an owner, a token or a sender.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::http::StatusCode;
use priviot_api::Ingested;
use priviot_error::Result;
use priviot_host::{Host, unix_time};
use priviot_service::{Metrics, Status};
use priviot_store::Member;

pub struct Monitor {
    host: Arc<Host>,
    member: Option<Arc<Member>>,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    frames: Ingested,
    requests: u64,
    refusals: BTreeMap<&'static str, u64>,
    last_write_failed: bool,
}

impl Monitor {
    pub fn new(host: Arc<Host>, member: Option<Arc<Member>>) -> Self {
        Self { host, member, counts: Mutex::default() }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn answered(&self, status: StatusCode) {
        let mut counts = self.counts();
        counts.requests += 1;
        if !status.is_success() {
            *counts.refusals.entry(status.canonical_reason().unwrap_or_default()).or_default() += 1;
        }
    }

    pub fn ingested(&self, outcome: &Result<Ingested>) {
        let mut counts = self.counts();
        counts.last_write_failed = outcome.is_err();
        if let Ok(ingested) = outcome {
            counts.frames.stored += ingested.stored;
            counts.frames.malformed += ingested.malformed;
        }
    }
}

impl Status for Monitor {
    fn problems(&self) -> Vec<String> {
        let unreadable = self.host.store.usage().err().map(|error| error.to_string());
        // A load balancer sends no batch to a server that is unwell, so none would clear this.
        let has_failed = self.counts().last_write_failed;
        if has_failed && self.member.as_ref().is_some_and(|member| member.try_writing().is_ok()) {
            self.counts().last_write_failed = false;
        }
        let unwritable =
            self.counts().last_write_failed.then(|| "the last batch was not stored".into());
        unreadable.into_iter().chain(unwritable).collect()
    }

    fn measure(&self, metrics: &mut Metrics) {
        if let Ok(usage) = self.host.store.usage() {
            let now_ms = unix_time().as_millis() as i64;
            let age =
                usage.oldest_uncompacted_ms.map_or(0, |oldest| (now_ms - oldest).max(0) / 1_000);
            for (name, help, value) in [
                ("priviot_server_store_bytes", "The size of the store", usage.file_bytes),
                (
                    "priviot_server_backlog_bytes",
                    "Batches that await compaction",
                    usage.uncompacted_bytes,
                ),
                ("priviot_server_oldest_frame_seconds", "How long the oldest has waited", age),
            ] {
                metrics.family(name, help).value(value);
            }
        }
        let counts = self.counts();
        for (name, help, value) in [
            ("priviot_server_requests_total", "Requests answered", counts.requests),
            ("priviot_server_stored_frames_total", "Frames made durable", counts.frames.stored),
            (
                "priviot_server_malformed_frames_total",
                "Items that were no frames",
                counts.frames.malformed,
            ),
        ] {
            metrics.family(name, help).value(value);
        }
        metrics.family("priviot_server_rejected_total", "Requests refused");
        counts
            .refusals
            .iter()
            .for_each(|(reason, count)| metrics.labelled(&[("reason", reason)], count));
    }
}
