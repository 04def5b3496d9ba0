//! Attesting an agent. Nothing is sealed to keys that have not passed here.

use std::time::{SystemTime, UNIX_EPOCH};

use priviot_abe::Secret;
use priviot_agent::admission::{Claims, Greeting, Hello, Introduction, receipt};
use priviot_attest::{Policy, Trust, verify_hardware, verify_insecure_simulator};
use priviot_error::{Code, Result};
use priviot_job::{Digest, Sealed, encode, random};
use serde::Serialize;

use crate::socket::Socket;

/// Only the caller chooses. Nothing falls back from one to the other.
#[derive(Clone, Serialize)]
pub enum Verifier {
    Hardware(Policy),
    InsecureSimulator,
}

pub(crate) struct Attested {
    pub claims: Claims,
    pub trust: Trust,
}

pub(crate) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl Verifier {
    pub(crate) fn attest(&self, socket: &mut Socket) -> Result<Attested> {
        let nonce = random();
        let Greeting { claims, evidence, collateral } = socket.ask(&Hello::Attest(nonce))?;
        let verified = match self {
            Self::Hardware(policy) => verify_hardware(&evidence, &collateral, policy, now()),
            Self::InsecureSimulator => verify_insecure_simulator(&evidence, &collateral, now()),
        };
        let verified = verified.map_err(|error| {
            let hint = "run the agent in an enclave that the trust policy allows; \
                        for development only, pass --engine insecure-simulator";
            error.code.error(format!("the agent is refused: {error}"), hint)
        })?;
        if *verified.report_data() != claims.report_data(&nonce) {
            return Err(Code::TrustRefused.error(
                "the agent is refused: its evidence is replayed, or is for other keys",
                "do not trust whatever answers at that address",
            ));
        }
        Ok(Attested { claims, trust: verified.trust() })
    }

    /// Changes with what is accepted. A session outlives neither a change nor an expiry.
    pub(crate) fn digest(&self) -> Digest {
        let expired = match self {
            Self::Hardware(policy) => (policy.enclaves().iter())
                .filter(|allowed| allowed.until_unix.is_some_and(|until| until <= now()))
                .count(),
            Self::InsecureSimulator => 0,
        };
        Digest::of("priviot 1 verifier", &[&encode(&(self, expired))])
    }
}

impl Attested {
    pub fn seal(&self, message: &impl Serialize) -> Result<Sealed> {
        self.claims.keys.seal(self.claims.digest(), &encode(message))
    }

    /// `fresh` is the secret that the introduction has sealed.
    pub fn introduce(
        self,
        socket: &mut Socket,
        message: &Introduction,
        fresh: &Secret,
    ) -> Result<()> {
        if socket.ask::<Digest>(message)? != receipt(fresh) {
            let cause = "the agent's answer does not come from its enclave";
            return Err(Code::Tampered.error(cause, "do not trust its host"));
        }
        Ok(())
    }
}
