//! The agent's side of [`crate::admission`].

use std::collections::HashMap;

use priviot_abe::Secret;
use priviot_attest::Collateral;
use priviot_error::{Code, Result};
use priviot_job::{Digest, Sealed, Signature, random};
use serde::de::DeserializeOwned;

use super::{Holdings, Line, Worker, unprovisioned};
use crate::{
    admission::{
        Claims, Enrolment, Greeting, Hello, Introduction, Nonce, Provisions, Session,
        provisions_digest, receipt,
    },
    events::{Action, ConnectionId},
    frame::{parse, violation},
};

impl Worker<'_> {
    pub(super) fn hear_stranger(&mut self, id: ConnectionId, claims: Option<Digest>, bytes: &[u8]) {
        let heard = match claims {
            Some(claims) => parse(bytes).and_then(|message| self.introduce(id, claims, message)),
            None => parse(bytes).and_then(|hello| match hello {
                Hello::Attest(nonce) => self.greet(id, &nonce),
                Hello::Resume { ticket, nonce } => self.resume(id, ticket, &nonce),
                Hello::Converse { inbox, share } => self.accept_peer(id, &inbox, share),
            }),
        };
        if let Err(error) = heard {
            self.log_refusal(id, &error);
            self.send_clear(id, Err::<(), _>(error));
            self.actions.push(Action::Close(id));
        }
    }

    fn greet(&mut self, id: ConnectionId, nonce: &Nonce) -> Result<()> {
        let provisioned =
            self.holdings.as_ref().map(|held| (held.key.holder.serial, held.bulletin.version()));
        let claims =
            Claims { keys: self.identity.public().clone(), challenge: random(), provisioned };
        let evidence = self.attester.evidence(&claims.report_data(nonce))?;
        self.strangers.insert(id, Some(claims.digest()));
        let greeting = Greeting { claims, evidence, collateral: Collateral::default() };
        self.actions.push(Action::Greet(id, greeting.into()));
        Ok(())
    }

    fn resume(&mut self, id: ConnectionId, ticket: Digest, nonce: &Nonce) -> Result<()> {
        let session = self.holdings.as_ref().and_then(|held| held.sessions.get(&ticket.0));
        let (serial, session) = session.ok_or_else(|| {
            Code::NotFound.error("the agent does not know this session", "attest it again")
        })?;
        let own = random();
        self.lines.insert(id, Line::new(*serial, session.channel(nonce, &own, false)));
        self.send_clear(id, Ok(own));
        Ok(())
    }

    fn introduce(&mut self, id: ConnectionId, claims: Digest, message: Introduction) -> Result<()> {
        let fresh = match message {
            Introduction::Device(sealed) => self.enrol(claims, &sealed)?,
            Introduction::Authority(sealed, signature) => self.take(claims, &sealed, &signature)?,
        };
        self.strangers.insert(id, None);
        self.send_clear(id, Ok(receipt(&fresh)));
        Ok(())
    }

    fn unseal<T: DeserializeOwned>(&self, claims: Digest, sealed: &Sealed) -> Result<T> {
        parse(&self.identity.open(claims, sealed).ok_or_else(violation)?)
    }

    fn enrol(&mut self, claims: Digest, sealed: &Sealed) -> Result<Secret> {
        let Enrolment { serial, fresh, proof } = self.unseal(claims, sealed)?;
        let held = self.holdings.as_mut().ok_or_else(unprovisioned)?;
        let session =
            held.pairings.get(&serial).map(|pairing| Session::new(pairing, &fresh, claims));
        let session = session.filter(|session| session.proof() == proof).ok_or_else(|| {
            Code::Denied.error(
                "the agent does not serve this device",
                "unless it is revoked, run `priviot abe attach` and `priviot abe provision`",
            )
        })?;
        held.sessions.retain(|_, (device, _)| *device != serial);
        held.sessions.insert(session.ticket().0, (serial, session));
        Ok(fresh)
    }

    fn take(&mut self, claims: Digest, sealed: &Sealed, signature: &Signature) -> Result<Secret> {
        let Provisions { key, bulletin, pairings, fresh } = self.unseal(claims, sealed)?;
        let authority = bulletin.parameters();
        if authority.id() != self.authority
            || !authority.signed(provisions_digest(claims, sealed), signature)
        {
            let hint = "start it with this authority's public file";
            return Err(Code::Denied.error("the agent belongs to another authority", hint));
        }
        let version = bulletin.version();
        let known = self.holdings.as_ref().map(|held| held.bulletin.version());
        if known > Some(version) {
            let cause = "the agent knows newer revocations than the authority does";
            return Err(Code::Rollback.error(cause, "use the authority's newest backup"));
        }
        let pairings: HashMap<_, _> = pairings.into_iter().collect();
        let (former, mut sessions) =
            self.holdings.take().map(|held| (held.pairings, held.sessions)).unwrap_or_default();
        let stays = |device: &u32| former.get(device) == pairings.get(device);
        sessions.retain(|_, (device, _)| stays(device));
        let leaving = self.lines.iter().filter(|(_, line)| !stays(&line.device));
        for id in Vec::from_iter(leaving.map(|(id, _)| *id)) {
            self.end_line(id);
        }
        self.holdings = Some(Holdings { key, bulletin, pairings, sessions });
        if known < Some(version) {
            self.actions
                .push(Action::Log(format!("provisioned, at the authority's version {version}")));
        }
        Ok(fresh)
    }
}
