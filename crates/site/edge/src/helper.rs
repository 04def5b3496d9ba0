//! An agent with no enclave. It holds transformation keys, does the pairings for anyone who asks,
//! and learns nothing from them. It sees only capsules, and never a payload.

use std::net::{TcpListener, TcpStream};

use priviot_abe::{Capsule, Key, Secret, TransformKey};
use priviot_agent::frame;
use priviot_error::{Code, Result};
use priviot_job::{Digest, encode};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::socket::{ANSWER_TIME, Socket, accept_each};

#[derive(Serialize, Deserialize)]
struct Question {
    authority: Digest,
    serial: u32,
    capsule: ByteBuf,
}

/// Never returns.
pub fn serve(listener: TcpListener, keys: Vec<TransformKey>) {
    let keys: Vec<_> = keys.into_iter().map(|key| (key.holder.authority.id(), key)).collect();
    accept_each(listener, move |stream| {
        if let Err(error) = answer(stream, &keys) {
            tracing::warn!("{error}");
        }
    });
}

fn answer(stream: TcpStream, keys: &[(Digest, TransformKey)]) -> Result<()> {
    let mut socket = Socket::accept("a reader", stream)?;
    let answer = frame::parse(&socket.read()?).and_then(|question: Question| {
        let is_asked = |(authority, key): &&(Digest, TransformKey)| {
            (*authority, key.holder.serial) == (question.authority, question.serial)
        };
        let (_, key) = keys.iter().find(is_asked).ok_or_else(|| {
            let hint = "give it the file that `priviot abe blind` writes";
            Code::NotFound.error("the agent has no transformation key for this key", hint)
        })?;
        key.transform(&Capsule::from_bytes(&question.capsule)?)
    });
    socket.write(&encode(&answer))
}

/// The capsule's secret, with the pairings done at `address`.
pub fn open(address: &str, key: &Key, capsule: &Capsule) -> Result<Secret> {
    // So that a refusal is explained from here, and not by the agent's word.
    key.holder.check_can_open(capsule)?;
    let authority = key.holder.authority.id();
    let serial = key.holder.serial;
    let mut socket = Socket::connect("the agent", address)?;
    socket.wait_at_most(Some(ANSWER_TIME))?;
    let question = Question { authority, serial, capsule: capsule.to_bytes().into() };
    capsule.finish(key, &socket.ask(&question)?)
}
