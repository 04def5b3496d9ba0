//! A device's line to its agent. It attests the enclave once, and keeps the session in a file.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use priviot_abe::{Access, Document, Key, Proof, Secret, SigningKit};
use priviot_agent::{
    Channel,
    admission::{Enrolment, Hello, Introduction, Session},
    conversation::Place,
    frame::violation,
    line::{Notice, Request},
};
use priviot_attest::Trust;
use priviot_error::{Code, Result};
use priviot_job::{Digest, encode, random};
use serde::{Deserialize, Serialize};

use super::held::Pairings;
use crate::{
    Verifier,
    socket::{ANSWER_TIME, Socket},
};

pub struct AgentAccess {
    pub address: String,
    pub verifier: Verifier,
    /// Where the session is kept between runs.
    pub session: PathBuf,
}

pub struct Agent {
    key: Arc<Key>,
    access: AgentAccess,
    kept: Mutex<Option<Kept>>,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    /// Of the device, the agent's address and the verifier. Under any other, the session is void.
    terms: Digest,
    trust: Trust,
    session: Session,
}

pub struct Line {
    pub socket: Socket,
    channel: Channel,
}

impl Document for Kept {
    const KIND: &str = "session with an agent";
    const SOURCE: &str = "priviot agent send";
}

impl Agent {
    pub fn new(key: Arc<Key>, access: AgentAccess) -> Result<Self> {
        // Any other error stands, so that a wrong path overwrites nothing.
        let kept = match Kept::read(&access.session) {
            Err(error) if error.code == Code::NotFound => None,
            Err(error) => {
                return Err(error.code.error(error.cause, "remove it, or pass --session"));
            }
            Ok(kept) => Some(kept),
        };
        Ok(Self { key, access, kept: kept.into() })
    }

    pub fn address(&self) -> &str {
        &self.access.address
    }

    fn kept(&self) -> MutexGuard<'_, Option<Kept>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn trust(&self) -> Option<Trust> {
        self.kept().as_ref().map(|kept| kept.trust)
    }

    pub fn line(&self) -> Result<Line> {
        let holder = &self.key.holder;
        let mut kept = self.kept();
        let terms =
            (&holder.authority, holder.serial, self.address(), self.access.verifier.digest());
        let terms = Digest::of("priviot 1 session terms", &[&encode(&terms)]);
        let connect = || Socket::connect("the agent", self.address());
        if let Some(kept) = kept.as_ref().filter(|kept| kept.terms == terms) {
            match Line::resume(connect()?, &kept.session) {
                // The enclave has restarted.
                Err(error) if error.code == Code::NotFound => {}
                resumed => return resumed,
            }
        }
        let mut socket = connect()?;
        let (trust, session) = self.enrol(&mut socket)?;
        let kept = kept.insert(Kept { terms, trust, session });
        priviot_files::replace_private(&self.access.session, &kept.to_json())?;
        Line::resume(socket, &kept.session)
    }

    fn enrol(&self, socket: &mut Socket) -> Result<(Trust, Session)> {
        let attested = self.access.verifier.attest(socket)?;
        let (agent, _) = attested.claims.provisioned.ok_or_else(|| {
            let cause = format!("the agent at {} has no key yet", self.address());
            Code::Unavailable.error(cause, "run `priviot abe provision` for it")
        })?;
        let trust = attested.trust;
        let fresh = Secret::generate();
        let session =
            Session::new(&self.key.pairing_secret(agent), &fresh, attested.claims.digest());
        let serial = self.key.holder.serial;
        let proof = session.proof();
        let sealed = attested.seal(&Enrolment { serial, fresh: fresh.clone(), proof })?;
        attested.introduce(socket, &Introduction::Device(sealed), &fresh).map(|()| (trust, session))
    }
}

impl Line {
    fn resume(mut socket: Socket, session: &Session) -> Result<Self> {
        let nonce = random();
        let theirs = socket.ask(&Hello::Resume { ticket: session.ticket(), nonce })?;
        socket.wait_at_most(Some(ANSWER_TIME))?;
        Ok(Self { socket, channel: session.channel(&nonce, &theirs, true) })
    }

    pub fn send(&mut self, request: &Request) -> Result<()> {
        self.socket.send(&mut self.channel, request)
    }

    pub fn receive(&mut self) -> Result<Notice> {
        self.socket.receive(&mut self.channel)
    }

    /// The outer error is the line's, and the inner one the agent's answer.
    pub fn call(&mut self, request: &Request) -> Result<Result<Vec<u8>>> {
        self.send(request)?;
        match self.receive()? {
            Notice::Done(bytes) => Ok(Ok(bytes.into_vec())),
            Notice::Failed(error) => Ok(Err(error)),
            _ => Err(violation()),
        }
    }
}

impl Pairings for Line {
    fn kit(&mut self) -> Result<SigningKit> {
        self.send(&Request::Kit)?;
        match self.receive()? {
            Notice::Kit(kit) => Ok(*kit),
            Notice::Failed(error) => Err(error),
            _ => Err(violation()),
        }
    }

    fn verify(&mut self, proof: &Proof) -> Result<()> {
        self.call(&Request::Verify(proof.clone().into()))?.map(drop)
    }

    fn encrypt(&mut self, policy: &Access, place: Place, message: &[u8]) -> Result<Vec<u8>> {
        let Access::Policy(policy) = policy else { return Err(violation()) };
        let policy = policy.to_string();
        let message = message.to_vec().into();
        self.call(&Request::Encrypt { policy, place, message })?
    }

    fn decrypt(&mut self, place: Place, sealed: Vec<u8>) -> Result<Result<Vec<u8>>> {
        self.call(&Request::Decrypt { place, sealed: sealed.into() })
    }
}
