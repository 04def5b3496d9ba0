//! Posts notices on a thread of its own, so that a slow receiver holds up no reading.

use std::{
    collections::{HashMap, HashSet},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use priviot_service::Backoff;
use ureq::{Agent, tls::TlsConfig};

use super::ledger::{Ledger, Untold};

const TIMEOUT: Duration = Duration::from_secs(10);
/// To each receiver in one go. What it has taken is on record after so many.
const NOTICES_MAX: usize = 50;

#[derive(Default)]
pub struct Courier {
    trip: Option<JoinHandle<Trip>>,
    backoff: Backoff,
    /// Until then, the receivers that failed are left alone.
    rest: Option<(Instant, HashSet<String>)>,
    pub problem: Option<String>,
}

#[derive(Default)]
struct Trip {
    told: Vec<Untold>,
    failed: HashSet<String>,
    problem: Option<String>,
}

impl Courier {
    /// Strikes what has arrived, and sets out with more.
    pub fn tend(&mut self, ledger: &mut Ledger) {
        if self.trip.as_ref().is_some_and(|trip| !trip.is_finished()) {
            return;
        }
        self.wait(ledger);
        self.rest.take_if(|(until, _)| *until <= Instant::now());
        let mut counts = HashMap::<&str, usize>::new();
        let due = ledger.untold.iter().filter(|untold| {
            let Some(address) = &untold.webhook else { return false };
            let count = counts.entry(address).or_default();
            *count += 1;
            *count <= NOTICES_MAX && self.rest.iter().all(|(_, failed)| !failed.contains(address))
        });
        let due = Vec::from_iter(due.cloned());
        self.trip = (!due.is_empty()).then(|| std::thread::spawn(|| deliver(due)));
    }

    /// For the trip under way.
    pub fn wait(&mut self, ledger: &mut Ledger) {
        let Some(Ok(Trip { told, failed, problem })) = self.trip.take().map(JoinHandle::join)
        else {
            return;
        };
        ledger.strike(&told);
        if problem.is_some() {
            self.rest = Some((Instant::now() + self.backoff.pause(), failed));
            self.problem = problem;
        } else if self.rest.is_none() {
            self.backoff = Backoff::default();
            self.problem = None;
        }
    }
}

/// A receiver gets its notices in order, so none after one that failed.
fn deliver(due: Vec<Untold>) -> Trip {
    let provider = priviot_api::crypto_provider();
    let agent: Agent = Agent::config_builder()
        .timeout_global(Some(TIMEOUT))
        .max_redirects(0)
        .proxy(None)
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build())
        .build()
        .into();
    let mut trip = Trip::default();
    for untold in due {
        let Some(address) = untold.webhook.as_ref().filter(|own| !trip.failed.contains(*own))
        else {
            continue;
        };
        let body = serde_json::json!(untold.notice).to_string();
        let cause = match agent.post(address).content_type("application/json").send(body) {
            Ok(answer) if answer.status().is_success() => {
                trip.told.push(untold);
                continue;
            }
            Ok(answer) => format!("it answers {}", answer.status()),
            Err(error) => error.to_string(),
        };
        // The address may hold a secret, so the log names the alert.
        trip.problem = Some(format!("the webhook of {:?}: {cause}", untold.notice.alert));
        trip.failed.insert(address.clone());
    }
    trip
}
