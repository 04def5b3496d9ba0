//! Giving readings to statistics or a model: the consent that this takes, and its entry in the budget.

use priviot_catalogue::{Disclosure, Epsilon};
use priviot_error::{Code, Result};
use priviot_job::{Digest, PublicKeys, encode};
use priviot_readings::Scope;

use super::{Invitation, Jobs, Joining};
use crate::noise::{self, PublicSize};

impl Invitation {
    fn name_in_budget(&self) -> String {
        format!("job {}", self.job.hash())
    }

    pub(super) fn check_noise(&self, joining: &Joining) -> Result<()> {
        let gives_figures = self.terms.work.dataset().is_some() && joining.scope.is_some();
        // Even a party that gets no result may have written the filter, and may watch the enclave.
        match gives_figures && (self.job.parties.len() > 1 || self.terms.privacy.is_some()) {
            true => joining.consent.check(self.terms.privacy.as_ref(), "job"),
            false => Ok(()),
        }
    }
}

impl Jobs<'_> {
    /// Comes before [`Self::join`], and reads no frame. Only the spending itself is proof against a race.
    pub fn check_affordable(&self, invitation: &Invitation, joining: &Joining) -> Result<()> {
        let terms = &invitation.terms;
        let (Some(scope), Some(privacy), Some(outlook), Some(dataset)) =
            (&joining.scope, &terms.privacy, terms.outlook(), terms.work.dataset())
        else {
            return Ok(());
        };
        let budget = self.catalogue().budget(&scope.stream)?;
        if budget.attempts(&invitation.name_in_budget()).next().is_some() {
            return Ok(());
        }
        budget.require(&scope.stream, Epsilon::new(privacy.epsilon)?)?;
        let size = PublicSize::of(self.catalogue(), &scope.stream)?;
        invitation.check_room(privacy, &size)?;
        joining.consent.check_worth(&size, privacy, &outlook, dataset.owners.len())
    }

    /// Returns what a private job leaves of the budget. An enclave takes one input of each party, so
    /// sending in the same role to the same one again is free. All else is refused, even if the home has forgotten.
    pub(super) fn spend(
        &mut self,
        invitation: &Invitation,
        scope: &Scope,
        enclave: &PublicKeys,
    ) -> Result<Option<f64>> {
        let terms = &invitation.terms;
        if terms.work.dataset().is_none() {
            return Ok(None);
        }
        let recipients = invitation.parties().into_iter().filter(|party| party.receives);
        let disclosure = Disclosure {
            to: invitation.name_in_budget(),
            attempt: Digest::of(
                "priviot 1 disclosure",
                &[&encode(enclave), &invitation.role.to_le_bytes()],
            ),
            cost: noise::cost(terms.privacy.as_ref())?,
            protects: terms.privacy.as_ref().map(|privacy| privacy.protects.to_string()),
            recipients: recipients
                .map(|party| format!("{} ({})", party.name, party.fingerprint))
                .collect(),
            terms: format!(
                "{} This owner brought {}.",
                invitation.computation().join(" "),
                scope.summary()
            ),
        };
        self.readings.commit(|draft| {
            let budget = draft.catalogue.budget(&scope.stream)?;
            if budget.attempts(&disclosure.to).any(|earlier| earlier != disclosure.attempt) {
                return Err(Code::TrustRefused.error(
                    format!("{:?} has gone to that job already, from another home or to another enclave", scope.stream),
                    "a stream goes to a job once; `priviot budget` shows who brought it",
                ));
            }
            draft.disclose(&scope.stream, &disclosure)
        })?;
        let left = self.catalogue().budget(&scope.stream)?.left();
        Ok(disclosure.cost.map(|_| left.value()))
    }
}
