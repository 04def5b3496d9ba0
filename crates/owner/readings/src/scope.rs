//! Which rows of a stream are asked for, in names and times.

use jiff::Timestamp;
use priviot_model::Derived;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub stream: String,
    pub from: Option<Timestamp>,
    /// Rows at this very time are left out.
    pub to: Option<Timestamp>,
    /// All, if empty.
    pub devices: Vec<String>,
    /// In the language of `--where`. All must hold.
    pub filters: Vec<String>,
    /// Of periods, and of times in the filter that name no offset. UTC unless set.
    pub timezone: Option<String>,
    /// How many empty epochs to walk past a sender's last authenticated one.
    pub walk: Option<u32>,
    /// Further columns. The first of a name hides any other, and a field.
    pub derived: Vec<Derived>,
    /// Devices that wait to be accepted count only if this is set, or `devices` names them.
    pub with_waiting: bool,
}

impl Scope {
    pub fn of(stream: &str) -> Self {
        Self { stream: stream.into(), ..Self::default() }
    }

    /// For keeping house, which must miss no frame.
    pub fn of_every_sender(stream: &str) -> Self {
        Self { with_waiting: true, ..Self::of(stream) }
    }

    /// For the audit trail. Every member can read that, so it leaves out the filters' values.
    pub fn summary(&self) -> String {
        let devices =
            if self.devices.is_empty() { "all devices".into() } else { self.devices.join(", ") };
        let times = [("from", self.from), ("to", self.to)]
            .into_iter()
            .filter_map(|(word, time)| Some(format!(" {word} {}", time?)));
        [devices]
            .into_iter()
            .chain(times)
            .chain((!self.filters.is_empty()).then(|| ", filtered".into()))
            .collect()
    }

    /// In microseconds.
    pub fn times(&self) -> Option<(i64, i64)> {
        let bound = |time: Option<Timestamp>, open| time.map_or(open, |time| time.as_microsecond());
        self.from.or(self.to).map(|_| (bound(self.from, i64::MIN), bound(self.to, i64::MAX)))
    }
}
