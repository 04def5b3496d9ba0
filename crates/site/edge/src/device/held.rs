//! The direct and the reference route: the device holds the conversation itself.

use std::{
    net::{TcpListener, TcpStream},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    thread,
};

use priviot_abe::{Access, Policy, Proof, Signer, SigningKit};
use priviot_agent::{
    admission::Hello,
    conversation::{
        FromReceiver, FromSender, Link, Offer, Place, Side, Tally, refused_by_receiver,
    },
    frame::{parse, violation},
};
use priviot_error::{Code, Error, Result};
use priviot_job::encode;

use super::{Device, Event, Outgoing, Sink};
use crate::socket::{ANSWER_TIME, Socket, accept_each};

/// The work that takes pairings.
pub trait Pairings {
    fn kit(&mut self) -> Result<SigningKit>;
    fn verify(&mut self, proof: &Proof) -> Result<()>;
    fn encrypt(&mut self, policy: &Access, place: Place, message: &[u8]) -> Result<Vec<u8>>;
    /// The inner error is about the message.
    fn decrypt(&mut self, place: Place, sealed: Vec<u8>) -> Result<Result<Vec<u8>>>;
}

struct Peer {
    socket: Socket,
    link: Link,
}

struct Sending {
    peer: Peer,
    pairings: Box<dyn Pairings>,
    policy: Access,
    place: Place,
}

impl Peer {
    fn tell(&mut self, message: &impl serde::Serialize) -> Result<()> {
        self.socket.send(&mut self.link.channel, message)
    }

    fn hear_receiver(&mut self) -> Result<FromReceiver> {
        match self.socket.receive(&mut self.link.channel)? {
            FromReceiver::Refused(error) => Err(refused_by_receiver(error)),
            message => Ok(message),
        }
    }

    /// A receiver that has stopped listening has usually said why.
    fn tell_receiver(&mut self, message: &FromSender) -> Result<()> {
        self.tell(message).map_err(|lost| self.hear_receiver().err().unwrap_or(lost))
    }

    fn hear_sender(&mut self) -> Result<FromSender> {
        self.socket.receive(&mut self.link.channel)
    }

    /// `error` must not describe the receiver.
    fn refuse(&mut self, error: Error) -> Error {
        // If this fails too, the sender has gone.
        let _ = self.tell(&FromReceiver::Refused(error.clone()));
        error
    }
}

pub fn connect(
    device: &Device,
    address: &str,
    inbox: &str,
    policy: &Policy,
) -> Result<(Box<dyn Outgoing>, Proof)> {
    let mut pairings = device.pairings()?;
    let signer = Signer::new(&device.key, pairings.kit()?)?;
    let offer = Offer::generate();
    let mut socket = Socket::connect("the receiver", address)?;
    let theirs = socket.ask(&Hello::Converse { inbox: inbox.into(), share: offer.share() })?;
    socket.wait_at_most(Some(ANSWER_TIME))?;
    let mut peer = Peer { socket, link: offer.agree(Side::Sender, inbox, theirs)? };
    peer.tell_receiver(&FromSender::Signature(signer.sign(peer.link.own_digest()).into()))?;
    let FromReceiver::Signature(signature) = peer.hear_receiver()? else { return Err(violation()) };
    let proof = peer.link.peer_proof(*signature);
    pairings.verify(&proof)?;
    let place = peer.link.first_place(&proof);
    let policy = Access::Policy(policy.clone());
    Ok((Box::new(Sending { peer, pairings, policy, place }), proof))
}

impl Outgoing for Sending {
    fn post(&mut self, message: &[u8]) -> Result<()> {
        let sealed = self.pairings.encrypt(&self.policy, self.place.take(), message)?;
        self.peer.tell_receiver(&FromSender::Envelope(sealed.into()))
    }

    fn confirm(&mut self, is_last: bool) -> Result<Tally> {
        self.peer.tell_receiver(&FromSender::Confirm { is_last })?;
        match self.peer.hear_receiver()? {
            FromReceiver::Confirmed(tally) => Ok(tally),
            _ => Err(violation()),
        }
    }
}

/// Shows events from many threads to one sink, until that has had enough.
struct Audience {
    sink: Mutex<Option<Sink>>,
    ending: mpsc::Sender<Result<()>>,
}

impl Audience {
    fn show(&self, event: Event) -> Result<()> {
        let mut sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner);
        match sink.as_mut().map(|sink| sink(event)) {
            Some(Ok(flow)) if flow.is_continue() => return Ok(()),
            // `receive` waits for this one result.
            Some(ending) => drop(self.ending.send(ending.map(drop))),
            None => {}
        }
        *sink = None;
        Err(Code::Unavailable.error("the receiver has stopped", "start it again"))
    }
}

pub fn receive(device: Device, listener: TcpListener, sink: Sink) -> Result<()> {
    let (ending, ended) = mpsc::channel();
    let audience = Audience { sink: Mutex::new(Some(sink)), ending };
    let count = AtomicU64::new(0);
    let serve = move |stream| {
        let event = match Receiving::admit(&device, stream) {
            Ok((mut receiving, proof)) => {
                let number = count.fetch_add(1, Ordering::Relaxed);
                let opened = audience.show(Event::Opened(number, proof.into()));
                Event::Ended(number, opened.and_then(|()| receiving.run(number, &audience)).err())
            }
            Err(error) => Event::Refused(error),
        };
        // It fails only once the sink has had enough.
        let _ = audience.show(event);
    };
    thread::spawn(move || accept_each(listener, serve));
    ended.recv().unwrap_or(Ok(()))
}

struct Receiving {
    peer: Peer,
    pairings: Box<dyn Pairings>,
    place: Place,
}

impl Receiving {
    fn admit(device: &Device, stream: TcpStream) -> Result<(Self, Proof)> {
        let mut socket = Socket::accept("the sender", stream)?;
        let offer = Offer::generate();
        let Hello::Converse { inbox, share } = parse(&socket.read()?)? else {
            let error = Code::Usage.error("this is a device, not an agent", "check the address");
            return socket.write(&encode(&Err::<(), _>(&error))).and(Err(error));
        };
        socket.write(&encode(&Ok::<_, Error>(offer.share())))?;
        let mut peer = Peer { socket, link: offer.agree(Side::Receiver, &inbox, share)? };
        let FromSender::Signature(signature) = peer.hear_sender()? else { return Err(violation()) };
        let proof = peer.link.peer_proof(*signature);
        let mut pairings = device.pairings()?;
        pairings.verify(&proof).map_err(|error| match error.code {
            Code::Denied => peer.refuse(error),
            _ => error,
        })?;
        let signature = Signer::new(&device.key, pairings.kit()?)?.sign(peer.link.own_digest());
        peer.tell(&FromReceiver::Signature(signature.into()))?;
        peer.socket.wait_at_most(None)?;
        Ok((Self { place: peer.link.first_place(&proof), peer, pairings }, proof))
    }

    fn run(&mut self, number: u64, audience: &Audience) -> Result<()> {
        let mut tally = Tally::default();
        loop {
            match self.peer.hear_sender()? {
                FromSender::Envelope(sealed) => {
                    audience.show(
                        match self.pairings.decrypt(self.place.take(), sealed.into_vec())? {
                            Ok(message) => {
                                tally.delivered += 1;
                                Event::Message(number, message)
                            }
                            Err(error) if error.code == Code::Conflict => {
                                return Err(self.peer.refuse(error));
                            }
                            Err(error) => {
                                tally.undecryptable += 1;
                                Event::Undecryptable(number, error)
                            }
                        },
                    )?;
                }
                FromSender::Confirm { is_last } => {
                    self.peer.tell(&FromReceiver::Confirmed(tally))?;
                    if is_last {
                        return Ok(());
                    }
                }
                FromSender::Signature(_) => return Err(violation()),
            }
        }
    }
}
