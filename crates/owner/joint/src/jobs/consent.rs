//! Jobs that can give another party more than an aggregate, which a party must allow by name.

use priviot_engine::joint::{Wiring, Work};
use priviot_error::{
    Code, Result,
    setting::{ALLOW, CIRCUIT},
};
use priviot_learn::About;

use super::{Invitation, Joining};

impl Invitation {
    /// Fails if the party's copy of the circuit is not the job's, or if it needs one and has none.
    pub fn check_circuit(&self, joining: &Joining) -> Result<()> {
        let stored = match &self.terms.work {
            Work::Circuit { wiring: Wiring::Stored(header), .. } => Some(header),
            _ => None,
        };
        let is_programmer = self.terms.work.programmer() == Some(self.role);
        match &joining.circuit {
            Some(own) if stored != Some(own) => Err(Code::TrustRefused.error(
                "the job's circuit is not the one in that file",
                "do not join; `priviot circuit info` shows a file's hash",
            )),
            None if stored.is_some() && is_programmer => Err(Code::Usage.error(
                "the job would run your function on a circuit that you have not seen, which could reveal it",
                format!("pass your own copy of the universal circuit as {CIRCUIT}"),
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn check_consent(&self, joining: &Joining) -> Result<()> {
        let own_keys = &self.job.parties[usize::from(self.role)];
        let others_receive = self.job.recipients.iter().any(|keys| keys != own_keys);
        let risks_input = joining.input.is_some() && !joining.allows_unseen_circuit;
        let risks_rows = joining.scope.is_some() && !joining.allows_mlp && others_receive;
        match &self.terms.work {
            Work::Circuit { programmer: None, .. } if risks_input && joining.circuit.is_none() => {
                Err(Code::Usage.error(
                    "you have not seen the job's circuit, which could put out your input",
                    format!("get its file and pass it as {CIRCUIT}, or consent with {}", ALLOW.to("unseen-circuit")),
                ))
            }
            Work::Circuit { programmer: Some(role), .. }
                if risks_input && others_receive && *role != self.role =>
            {
                Err(Code::Usage.error(
                    format!(
                        "only {:?} knows the job's function, which could give your input to another party",
                        self.terms.name(*role)
                    ),
                    format!("consent with {}, or do not join", ALLOW.to("unseen-circuit")),
                ))
            }
            Work::Training { training, .. } if risks_rows => match training.model.map(|kind| kind.about()) {
                Some(About { noun, can_memorise_rows: true, .. }) => Err(Code::Usage.error(
                    format!("another party would get a {noun}, which can memorise your rows"),
                    format!("consent with {}, or do not join", ALLOW.to("mlp")),
                )),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }
}
