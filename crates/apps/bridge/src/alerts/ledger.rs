//! What a restart must not forget of a stream's alerts: which fire, and who has yet to be told.

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
};

use jiff::Timestamp;
use priviot_alerts::{Standing, describe};
use priviot_catalogue::Alert;
use priviot_error::{Code, Error, Result};
use priviot_readings::Recency;
use serde::{Deserialize, Serialize};

const FORMAT: u64 = 1;
const BYTES_MAX: u64 = 1 << 30;
const UNTOLD_MAX: usize = 100_000;

#[derive(Serialize, Deserialize)]
pub struct Ledger {
    format: u64,
    /// By the name of each alert.
    pub entries: BTreeMap<String, Entry>,
    /// Oldest first.
    pub untold: VecDeque<Untold>,
    /// Whether it differs from its file.
    #[serde(skip)]
    pub is_changed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub alert: Alert,
    /// A device that was never heard is silent from then on.
    pub watched_since: Timestamp,
    /// By device. A forecast's is under the empty name.
    pub accounts: BTreeMap<String, Account>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Account {
    pub standing: Standing,
    /// Of the newest reading that was judged. A late one, or a repeat, changes nothing.
    pub newest: Option<Recency>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Untold {
    pub notice: Notice,
    /// None for the broker.
    pub webhook: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub alert: String,
    pub state: State,
    pub stream: String,
    pub device: Option<String>,
    pub time: Timestamp,
    pub rule: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Firing,
    Recovered,
}

impl Notice {
    pub fn new(
        alert: &Alert,
        is_firing: bool,
        stream: &str,
        device: Option<&str>,
        time: Timestamp,
    ) -> Self {
        Self {
            alert: alert.name.clone(),
            state: if is_firing { State::Firing } else { State::Recovered },
            stream: stream.into(),
            device: device.map(String::from),
            time,
            rule: describe(alert),
        }
    }
}

impl Ledger {
    /// An empty one, if there is no such file.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self {
                format: FORMAT,
                entries: BTreeMap::new(),
                untold: VecDeque::new(),
                is_changed: false,
            });
        }
        priviot_json::parse(
            "the state of the alerts",
            FORMAT,
            &priviot_files::read(path, BYTES_MAX)?,
            |error| {
                Code::BadInput.error(
                    format!("{} is damaged: {error}", path.display()),
                    "delete it; alerts that are firing will then be reported once more",
                )
            },
        )
    }

    pub fn save(&mut self, path: &Path) -> Result<()> {
        if self.is_changed {
            let json = serde_json::to_vec(self)
                .map_err(|error| Error::file("write", path, &error.into()))?;
            priviot_files::replace_private(path, &json)?;
            self.is_changed = false;
        }
        Ok(())
    }

    pub fn queue(&mut self, untold: Untold) {
        if self.untold.len() == UNTOLD_MAX {
            tracing::error!("{UNTOLD_MAX} notices are not delivered, so the oldest is dropped");
            self.untold.pop_front();
        }
        self.untold.push_back(untold);
    }

    /// `told` are in the order in which they were queued.
    pub fn strike(&mut self, told: &[Untold]) {
        for own in told {
            let place = self.untold.iter().position(|untold| untold == own);
            self.is_changed |= place.and_then(|place| self.untold.remove(place)).is_some();
        }
    }
}
