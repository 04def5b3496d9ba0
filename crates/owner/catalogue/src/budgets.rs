//! What others have got of each stream, and how much of its privacy budget that has cost. A spend is
//! an entry of the log, so all homes agree on one order of them.

use std::{fmt, num::NonZeroU64};

use priviot_error::{Code, Result};
use priviot_job::Digest;
use serde::{Deserialize, Serialize};

use crate::{Catalogue, Draft, chain::Change};

const MILLION: f64 = 1e6;
const EPSILON_MAX: f64 = 1e6;

/// In millionths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Epsilon(u64);

/// Entries hold it, so its names are a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Disclosure {
    /// "job" or "study", and its hash.
    pub to: String,
    /// Of the enclave's keys, or of a contribution. One that is sent again costs nothing more.
    pub attempt: Digest,
    /// None for exact figures.
    pub cost: Option<Epsilon>,
    pub protects: Option<String>,
    pub recipients: Vec<String>,
    /// What is computed over which rows, in words.
    pub terms: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Disclosed {
    /// Unix seconds, by the member's clock.
    pub time: i64,
    pub member: String,
    pub disclosure: Disclosure,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Budget {
    pub total: Epsilon,
    pub disclosures: Vec<Disclosed>,
    #[serde(default)]
    pub size: StatedSize,
}

/// The most that a stream brings to a private result, by an admin's word. Other parties may learn
/// it. Entries hold it, so its names are a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct StatedSize {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<NonZeroU64>,
}

static UNTOUCHED: Budget = Budget {
    total: Epsilon(5_000_000),
    disclosures: Vec::new(),
    size: StatedSize { devices: None, rows: None },
};

impl Epsilon {
    /// Rounded up, but for the error of writing a decimal in binary.
    pub fn new(epsilon: f64) -> Result<Self> {
        if !(0.0..=EPSILON_MAX).contains(&epsilon) {
            let cause = format!("a budget is from 0 to {EPSILON_MAX}, and not {epsilon}");
            return Err(Code::Usage.error(cause, format!("the default is {}", UNTOUCHED.total)));
        }
        Ok(Self((epsilon * MILLION * (1.0 - 1e-14)).ceil() as u64))
    }

    pub fn value(self) -> f64 {
        self.0 as f64 / MILLION
    }
}

impl fmt::Display for Epsilon {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(formatter)
    }
}

impl fmt::Display for StatedSize {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices = self.devices.map(|count| format!("{count} devices"));
        let rows = self.rows.map(|count| format!("{count} rows"));
        formatter.write_str(&Vec::from_iter(devices.into_iter().chain(rows)).join(" and "))
    }
}

impl Default for Budget {
    fn default() -> Self {
        UNTOUCHED.clone()
    }
}

impl Budget {
    pub fn spent(&self) -> Epsilon {
        let costs = self.disclosures.iter().filter_map(|past| past.disclosure.cost);
        Epsilon(costs.fold(0, |sum, cost| sum.saturating_add(cost.0)))
    }

    pub fn left(&self) -> Epsilon {
        Epsilon(self.total.0.saturating_sub(self.spent().0))
    }

    pub fn attempts(&self, to: &str) -> impl Iterator<Item = Digest> {
        self.disclosures
            .iter()
            .filter(move |past| past.disclosure.to == to)
            .map(|past| past.disclosure.attempt)
    }

    pub fn require(&self, stream: &str, cost: Epsilon) -> Result<()> {
        if cost <= self.left() {
            return Ok(());
        }
        Err(Code::Denied.error(
            format!("that costs ε = {cost}, and the stream {stream:?} has {} left of its budget of {}", self.left(), self.total),
            "ask for a smaller epsilon; only an admin can raise the budget, with `priviot budget set`",
        ))
    }
}

impl Catalogue {
    pub fn budget(&self, stream: &str) -> Result<&Budget> {
        Ok(self.registers.budgets.get(&self.stream(stream)?.0).unwrap_or(&UNTOUCHED))
    }
}

impl Draft<'_> {
    pub fn set_budget(&mut self, stream: &str, total: Epsilon) -> Result<()> {
        self.changes.push(Change::BudgetSet { stream: self.catalogue.stream(stream)?.0, total });
        Ok(())
    }

    /// What `size` leaves out stays as it was.
    pub fn state_size(&mut self, stream: &str, size: StatedSize) -> Result<()> {
        let earlier = self.catalogue.budget(stream)?.size;
        let size = StatedSize {
            devices: size.devices.or(earlier.devices),
            rows: size.rows.or(earlier.rows),
        };
        self.changes.push(Change::SizeStated { stream: self.catalogue.stream(stream)?.0, size });
        Ok(())
    }

    /// Nothing may leave the home before this is committed.
    pub fn disclose(&mut self, stream: &str, disclosure: &Disclosure) -> Result<()> {
        let budget = self.catalogue.budget(stream)?;
        if budget.attempts(&disclosure.to).any(|attempt| attempt == disclosure.attempt) {
            return Ok(());
        }
        budget.require(stream, disclosure.cost.unwrap_or_default())?;
        let stream = self.catalogue.stream(stream)?.0;
        self.changes.push(Change::Disclosed { stream, disclosure: disclosure.clone().into() });
        Ok(())
    }
}

impl fmt::Display for Disclosure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cost = match self.cost.zip(self.protects.as_ref()) {
            Some((cost, unit)) => format!("ε = {cost}, protecting each {unit}"),
            None => "exact".into(),
        };
        write!(formatter, "{}; for {}; {cost}; {}", self.to, self.recipients.join(", "), self.terms)
    }
}
