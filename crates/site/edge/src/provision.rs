//! The authority's side: an agent's key goes only into an enclave that has just been attested.

use std::{
    sync::{Arc, mpsc},
    thread,
    time::Instant,
};

use priviot_abe::{Authority, Record, Role, Secret};
use priviot_agent::admission::{Introduction, Provisions, provisions_digest};
use priviot_attest::Trust;
use priviot_error::{Code, Result};
use serde::Serialize;

use crate::{
    Verifier,
    socket::{ANSWER_TIME, Socket},
};

const AGENTS_AT_ONCE: usize = 64;

#[derive(Debug, Serialize)]
pub struct Provisioned {
    pub trust: Trust,
    /// False if the enclave had all of it already.
    pub changed: bool,
}

impl Verifier {
    /// Gives the named agents, or all, their keys, the newest revocations and their devices. No
    /// agent can hold up another, or a revocation.
    pub fn provision_all(
        &self,
        authority: Authority,
        names: &[String],
    ) -> Result<Vec<(String, Result<Provisioned>)>> {
        let authority = Arc::new(authority.into_snapshot());
        let is_agent =
            |record: &&Record| record.is_current() && matches!(record.role, Role::Agent { .. });
        let agents: Vec<&Record> = match names {
            [] => authority.records().iter().filter(is_agent).collect(),
            _ => names.iter().map(|name| authority.record(name)).collect::<Result<_>>()?,
        };
        let mut outcomes = Vec::new();
        for agents in agents.chunks(AGENTS_AT_ONCE) {
            let start = |agent: &&Record| {
                let (done, outcome) = mpsc::channel();
                let verifier = self.clone();
                let authority = authority.clone();
                let own = (*agent).clone();
                thread::spawn(move || drop(done.send(verifier.provision(&authority, &own))));
                (agent.name.clone(), outcome)
            };
            let started = Vec::from_iter(agents.iter().map(start));
            let deadline = Instant::now() + ANSWER_TIME;
            outcomes.extend(started.into_iter().map(|(name, outcome)| {
                let outcome =
                    outcome.recv_timeout(deadline.saturating_duration_since(Instant::now()));
                let stalled = |_| Err(Code::Unavailable.error("the agent stalls", "see its log"));
                (name, outcome.unwrap_or_else(stalled))
            }));
        }
        Ok(outcomes)
    }

    fn provision(&self, authority: &Authority, agent: &Record) -> Result<Provisioned> {
        let Role::Agent { address, .. } = &agent.role else {
            let cause = format!("{:?} is no agent", agent.name);
            return Err(Code::Usage.error(cause, "issue an agent's key with --agent"));
        };
        let mut socket = Socket::connect("the agent", address)?;
        let attested = self.attest(&mut socket)?;
        let trust = attested.trust;
        let fresh = Secret::generate();
        let sealed = attested.seal(&Provisions {
            key: authority.key(agent),
            bulletin: authority.bulletin().clone(),
            pairings: authority.pairings(agent),
            fresh: fresh.clone(),
        })?;
        // It is sent in any case: an enclave with these numbers may have them from another authority.
        let changed =
            attested.claims.provisioned != Some((agent.serial, authority.bulletin().version()));
        let signature = authority.sign(provisions_digest(attested.claims.digest(), &sealed));
        attested.introduce(&mut socket, &Introduction::Authority(sealed, signature), &fresh)?;
        Ok(Provisioned { trust, changed })
    }
}
