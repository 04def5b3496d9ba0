//! A provisioned agent, with a hostile host, hostile strangers and a hostile device of its own.

use std::{
    cell::RefCell,
    io::{PipeReader, PipeWriter, pipe, sink},
    rc::Rc,
};

use priviot_abe::{Access, Authority, Role, Secret};
use priviot_agent::{
    admission::{Claims, Enrolment, Hello, Introduction, Provisions, Session, provisions_digest},
    events::{Action, ConnectionId, Event},
    frame,
    line::Request,
    serve,
};
use priviot_attest::InsecureSimulator;
use priviot_error::Result;
use priviot_job::{Digest, encode};
use serde::{Serialize, Serializer, de::DeserializeOwned, ser::SerializeTuple};

use crate::{Parser, parser};

const CONNECTION: ConnectionId = 0;

/// It runs on a thread, and a panic there closes the pipes.
struct Agent(RefCell<(PipeWriter, PipeReader)>);

/// Encodes as exactly these bytes.
struct Raw<'a>(&'a [u8]);

impl Serialize for Raw<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tuple = serializer.serialize_tuple(self.0.len())?;
        self.0.iter().try_for_each(|byte| tuple.serialize_element(byte))?;
        tuple.end()
    }
}

impl Agent {
    fn start(authority: Digest) -> Self {
        let (mut from, to_agent) = pipe().unwrap();
        let (from_agent, mut to) = pipe().unwrap();
        std::thread::spawn(move || {
            serve(&mut from, &mut to, Ok(&InsecureSimulator::default()), &[])
        });
        let agent = Self(RefCell::new((to_agent, from_agent)));
        agent.ask::<Result<Vec<String>>>(&authority).unwrap();
        agent
    }

    fn ask<T: DeserializeOwned>(&self, message: &impl Serialize) -> T {
        let (to, from) = &mut *self.0.borrow_mut();
        frame::write(to, &encode(message)).unwrap();
        frame::parse(&frame::read(from, usize::MAX).unwrap()).unwrap()
    }

    fn send(&self, message: &impl Serialize) -> Vec<Action> {
        self.ask(&Event::Received(CONNECTION, encode(message).to_vec().into()))
    }

    fn reconnect(&self) {
        for event in [Event::Closed(CONNECTION), Event::Accepted(CONNECTION)] {
            self.ask::<Vec<Action>>(&event);
        }
    }

    fn attest(&self) -> Claims {
        self.reconnect();
        match self.send(&Hello::Attest([0; 32])).pop() {
            Some(Action::Greet(_, greeting)) => greeting.claims,
            _ => panic!("the agent did not greet"),
        }
    }

    fn request(&self, session: &Session, request: &[u8]) -> Option<()> {
        self.reconnect();
        let resumed = self.send(&Hello::Resume { ticket: session.ticket(), nonce: [0; 32] });
        let [Action::Send(_, answer)] = &resumed[..] else { panic!("the agent did not resume") };
        let nonce = frame::parse::<Result<_>>(answer).unwrap().unwrap();
        is_heard(self.send(&Raw(&session.channel(&[0; 32], &nonce, true).seal(&Raw(request)))))
    }
}

fn is_heard(actions: Vec<Action>) -> Option<()> {
    (!actions.iter().any(|action| matches!(action, Action::Close(_)))).then_some(())
}

/// Issues the keys of an "agent" and a "device".
pub fn parsers(authority: &mut Authority) -> Vec<Parser> {
    let device = authority.issue("device", Role::Device, None).unwrap();
    let role = Role::Agent { address: "agent.invalid:1".into(), serves: Vec::new() };
    let access = Access::Attributes("a".parse().unwrap());
    let key = authority.issue("agent", role, Some(access)).unwrap();
    authority.attach("agent", &["device".into()]).unwrap();
    let bulletin = authority.bulletin().clone();
    let fresh = Secret::generate();
    let id = bulletin.parameters().id();
    let pairing = device.pairing_secret(key.holder.serial);
    let pairings = authority.pairings(authority.record("agent").unwrap());
    let provisions = encode(&Provisions { key, bulletin, pairings, fresh: fresh.clone() });

    let agent = Rc::new(Agent::start(id));
    let claims = agent.attest();
    let sealed = claims.keys.seal(claims.digest(), &provisions).unwrap();
    let signature = authority.sign(provisions_digest(claims.digest(), &sealed));
    is_heard(agent.send(&Introduction::Authority(sealed, signature))).unwrap();
    let claims = agent.attest();
    let session = Session::new(&pairing, &fresh, claims.digest());
    let enrolment = Enrolment { serial: device.holder.serial, fresh, proof: session.proof() };
    let sealed = claims.keys.seal(claims.digest(), &encode(&enrolment)).unwrap();
    is_heard(agent.send(&Introduction::Device(sealed))).unwrap();

    let place = (Digest::default(), authority.bulletin().generation(), 0_u64);
    let place = frame::parse(&encode(&place)).unwrap();
    let policy = String::from("a or b");
    let message = b"reading".to_vec().into();
    let encrypt = Request::Encrypt { policy: policy.clone(), place, message };
    let access = Access::Policy(policy.parse().unwrap());
    let sealed = place.encrypt(authority.bulletin(), &access, b"reading").unwrap().into();
    let requests = [
        Request::Kit,
        encrypt,
        Request::Decrypt { place, sealed },
        Request::Dial { address: "peer.invalid:1".into(), inbox: "in".into(), policy },
        Request::Listen { inbox: "in".into() },
        Request::Confirm { is_last: true },
    ];
    let hello = encode(&Hello::Converse { inbox: "in".into(), share: [9; 32] }).to_vec().into();
    let mut stream = Vec::new();
    frame::write(&mut stream, &encode(&id)).unwrap();
    for event in [Event::Accepted(0), Event::Received(0, hello), Event::Closed(0)] {
        frame::write(&mut stream, &encode(&event)).unwrap();
    }
    let stranger = agent.clone();
    vec![
        parser("agent", [stream], |mut input| {
            serve(&mut input, &mut sink(), Ok(&InsecureSimulator::default()), &[]).ok()
        }),
        // The agent parses provisions before it checks who signed them.
        parser("agent", [provisions], move |input| {
            let claims = stranger.attest();
            let sealed = claims.keys.seal(claims.digest(), input).unwrap();
            is_heard(stranger.send(&Introduction::Authority(sealed, signature))).or(Some(()))
        }),
        parser("agent", requests.iter().map(encode), move |input| agent.request(&session, input)),
    ]
}
