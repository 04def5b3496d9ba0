//! Privacy: the noise that a job or a study asks for, and each stream's budget for it.

use std::num::NonZeroU64;

use jiff::Timestamp;
use priviot_catalogue::{Catalogue, Disclosed, Epsilon};
use priviot_error::{
    Code, Result,
    setting::{EPSILON, LEVELS, MAX_ROWS, PROTECT, QUANTILES, RANGE, first_given, needs},
};
use priviot_privacy::{Privacy, Protected, Range};
use serde::{Deserialize, Serialize};

use crate::{Owner, Request, User};

pub use priviot_catalogue::StatedSize;

/// With no `epsilon`, the figures are exact.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NoiseTerms {
    pub epsilon: Option<f64>,
    /// "device" unless set, "row", or a column.
    pub protect: Option<String>,
    /// A protected unit counts as up to so many rows in a period; one unless set.
    pub max_rows: Option<u32>,
    pub ranges: Vec<(String, [f64; 2])>,
    pub levels: Vec<(String, Vec<String>)>,
    /// With histograms.
    pub quantiles: bool,
}

impl NoiseTerms {
    pub(crate) fn privacy(self) -> Result<Option<Privacy>> {
        let given = first_given([
            (PROTECT, self.protect.is_some()),
            (MAX_ROWS, self.max_rows.is_some()),
            (RANGE, !self.ranges.is_empty()),
            (LEVELS, !self.levels.is_empty()),
            (QUANTILES, self.quantiles),
        ]);
        needs(given, EPSILON, self.epsilon.is_some())?;
        let Some(epsilon) = self.epsilon else { return Ok(None) };
        let mut privacy = Privacy {
            protects: protected(self.protect.as_deref()),
            max_rows: self.max_rows.unwrap_or(1),
            has_quantiles: self.quantiles,
            ..Privacy::new(epsilon)
        };
        for (name, [from, to]) in self.ranges {
            if privacy.ranges.insert(name.trim().into(), Range { from, to }).is_some() {
                return Err(Code::Usage
                    .error(format!("{name:?} has two ranges"), format!("give it one {RANGE}")));
            }
        }
        for (name, levels) in self.levels {
            privacy.levels.entry(name.trim().into()).or_default().extend(levels);
        }
        Ok(Some(privacy))
    }
}

pub(crate) fn protected(name: Option<&str>) -> Protected {
    name.map(Protected::named).unwrap_or_default()
}

#[derive(Serialize)]
pub struct StreamBudget {
    pub stream: String,
    pub budget: f64,
    pub spent: f64,
    pub left: f64,
    #[serde(flatten)]
    pub size: StatedSize,
    /// Oldest first.
    pub disclosures: Vec<DisclosureInfo>,
}

#[derive(Serialize)]
pub struct DisclosureInfo {
    pub disclosed_at: Timestamp,
    pub member: String,
    /// "job" or "study", and its hash.
    pub to: String,
    pub recipients: Vec<String>,
    /// None for exact figures, which no budget bounds.
    pub epsilon: Option<f64>,
    pub protects: Option<String>,
    pub terms: String,
}

impl StreamBudget {
    fn of(catalogue: &Catalogue, stream: &str) -> Result<Self> {
        let budget = catalogue.budget(stream)?;
        let info = |Disclosed { time, member, disclosure }: Disclosed| DisclosureInfo {
            disclosed_at: Timestamp::from_second(time).unwrap_or_default(),
            member,
            to: disclosure.to,
            recipients: disclosure.recipients,
            epsilon: disclosure.cost.map(Epsilon::value),
            protects: disclosure.protects,
            terms: disclosure.terms,
        };
        Ok(Self {
            stream: stream.into(),
            budget: budget.total.value(),
            spent: budget.spent().value(),
            left: budget.left().value(),
            size: budget.size,
            disclosures: budget.disclosures.iter().cloned().map(info).collect(),
        })
    }
}

/// What is left of each stream's budget, and who got what.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShowBudgets {
    /// All, unless set.
    pub stream: Option<String>,
}

impl Request for ShowBudgets {
    type Reply = Vec<StreamBudget>;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Self::Reply> {
        let catalogue = owner.session(user)?.catalogue();
        let all = || {
            catalogue
                .streams
                .iter()
                .filter(|stream| stream.exists())
                .map(|stream| stream.name.clone())
                .collect()
        };
        let streams = self.stream.map_or_else(all, |stream| vec![stream]);
        streams.iter().map(|stream| StreamBudget::of(catalogue, stream)).collect()
    }
}

/// Only an admin may. What is spent stays spent, and what is left out stays as it was.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetBudget {
    pub stream: String,
    pub epsilon: Option<f64>,
    /// The most that the stream brings to a private result. Other parties may learn these.
    pub devices: Option<NonZeroU64>,
    pub rows: Option<NonZeroU64>,
}

impl Request for SetBudget {
    type Reply = StreamBudget;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<StreamBudget> {
        let total = self.epsilon.map(Epsilon::new).transpose()?;
        let size = StatedSize { devices: self.devices, rows: self.rows };
        let session = owner.session(user)?;
        session.require_admin()?;
        session.commit(|draft| {
            if size != StatedSize::default() {
                draft.state_size(&self.stream, size)?;
            }
            total.map_or(Ok(()), |total| draft.set_budget(&self.stream, total))
        })?;
        StreamBudget::of(session.catalogue(), &self.stream)
    }
}
