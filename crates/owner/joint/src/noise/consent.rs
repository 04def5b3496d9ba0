//! What an owner must have allowed before figures of its stream go to others.

use priviot_catalogue::Epsilon;
use priviot_error::{
    Code, Result, Setting, name_key,
    setting::{ALLOW, EPSILON, PROTECT},
};
use priviot_privacy::{Outlook, Privacy, Protected};

use super::{Measure, PublicSize};

#[derive(Clone, Debug, Default)]
pub struct Consent {
    /// To figures with no noise.
    pub allows_exact: bool,
    /// To spending budget on figures that may be mostly noise.
    pub allows_noisy: bool,
    /// What, in this owner's stream, is one person.
    pub protects: Protected,
    /// The setting by which the owner demands a minimum, which only exact figures have.
    pub minimum: Option<Setting>,
}

impl Consent {
    /// `what` is "job" or "study".
    pub(crate) fn check(&self, privacy: Option<&Privacy>, what: &str) -> Result<()> {
        if let Some(minimum) = self.minimum.filter(|_| privacy.is_some()) {
            return Err(Code::Usage.error(
                format!(
                    "a private {what} has no minimum, since its failure would tell on single rows"
                ),
                format!("leave out {minimum}; the noise protects few rows as it does many"),
            ));
        }
        match privacy.map(|privacy| &privacy.protects) {
            None if self.allows_exact => Ok(()),
            None => Err(Code::Usage.error(
                format!("the {what} adds no noise, so two of its kind can give away a single reading"),
                format!("ask its maker for one with {EPSILON}; or, if you trust its recipients that far, consent with {}", ALLOW.to("exact")),
            )),
            Some(unit) if name_key(&unit.to_string()) == name_key(&self.protects.to_string()) => Ok(()),
            Some(unit) => Err(Code::Usage.error(
                format!("the {what} protects each {}, and not each {}", unit.singular(), self.protects.singular()),
                format!("if that is all that one person has in your stream, consent with {}", PROTECT.to(unit)),
            )),
        }
    }

    /// Refuses before anything is spent, on the guess that each of the `owners` is as large as this one.
    pub(crate) fn check_worth(
        &self,
        size: &PublicSize<'_>,
        privacy: &Privacy,
        outlook: &Outlook,
        owners: usize,
    ) -> Result<()> {
        let measure = Measure::of(&privacy.protects);
        let units = size.assumed(measure);
        if self.allows_noisy || units as f64 * owners as f64 >= outlook.units_needed {
            return Ok(());
        }
        let finer = match (measure, units) {
            (Measure::Devices, 1) => format!(
                "; if the stream holds many people, ask for {} with their column, or \"row\"",
                PROTECT
            ),
            _ => String::new(),
        };
        Err(Code::NoResult.error(
            format!(
                "the result would be mostly noise: it needs about {:.0} {} in all, and {:?} counts as having {units}; no budget was spent",
                outlook.units_needed.ceil(),
                privacy.protects.plural(),
                size.stream
            ),
            format!(
                "ask for a larger {EPSILON}, fewer fields, or declared ranges{finer}; if the stream is larger, have an admin state that with {}; if the owners bring enough, consent with {}",
                measure.command(),
                ALLOW.to("noisy")
            ),
        ))
    }
}

pub(crate) fn cost(privacy: Option<&Privacy>) -> Result<Option<Epsilon>> {
    privacy.map(|privacy| Epsilon::new(privacy.epsilon)).transpose()
}
