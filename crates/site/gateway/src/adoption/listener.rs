//! Hears a broker before there is a gateway. It keeps the messages in memory and the connection
//! open, and hands both over, so that nothing is lost while the owner decides.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread::JoinHandle,
};

use jiff::Timestamp;
use priviot_error::{Code, Error, Result};
use priviot_service::mqtt::Packet;

use super::{Family, Survey};
use crate::{
    links::mqtt::{Connection, Dialler, Handover, Message},
    lock,
};

/// Past this it reads no more, and the broker keeps what it can.
const HEARD_BYTES_MAX: usize = 256 << 20;

pub struct Listener {
    dialler: Dialler,
    client_id: String,
    heard: Arc<Mutex<Heard>>,
    is_done: Arc<AtomicBool>,
    /// It gives the connection back, unless that broke.
    thread: Option<JoinHandle<io::Result<Connection>>>,
}

#[derive(Default)]
struct Heard {
    messages: Vec<Message>,
    bytes: usize,
    is_subscribed: bool,
}

impl Listener {
    /// Returns once it has subscribed.
    pub(super) fn start(dialler: Dialler, client_id: &str, broker: &str) -> Result<Self> {
        let failed = |error| unheard(broker, &error);
        let heard = Arc::<Mutex<Heard>>::default();
        let mut connection = dialler.connect().map_err(failed)?;
        while !lock(&heard).is_subscribed {
            hear(&mut connection, &heard).map_err(failed)?;
        }
        let is_done = Arc::<AtomicBool>::default();
        let shared = heard.clone();
        let stops = is_done.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            while !stops.load(Ordering::Relaxed) && lock(&shared).bytes < HEARD_BYTES_MAX {
                hear(&mut connection, &shared)?;
            }
            Ok(connection)
        });
        let thread = Some(thread.map_err(failed)?);
        Ok(Self { dialler, client_id: client_id.into(), heard, is_done, thread })
    }

    /// Of what has been heard so far.
    pub fn survey(&self, covered: &[Family]) -> Survey {
        Survey::of(&lock(&self.heard).messages, covered)
    }

    pub(crate) fn hand_over(mut self) -> Handover {
        let connection = self.stop();
        let messages = std::mem::take(&mut lock(&self.heard).messages);
        Handover { client_id: self.client_id.clone(), connection, messages }
    }

    fn stop(&mut self) -> Option<Connection> {
        self.is_done.store(true, Ordering::Relaxed);
        self.thread.take()?.join().ok()?.ok()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.thread.is_some() {
            drop(self.stop());
            // If the broker cannot be reached, the session ends when the broker expires it.
            let _ = self.dialler.end_session();
        }
    }
}

fn hear(connection: &mut Connection, heard: &Mutex<Heard>) -> io::Result<()> {
    connection.receive()?;
    while let Some(packet) = connection.next_packet()? {
        match packet {
            Packet::Subscribed => lock(heard).is_subscribed = true,
            Packet::Message { topic, id, is_retained, payload, .. } => {
                connection.acknowledge(id)?;
                let payload = Vec::from(payload.unwrap_or_default());
                let mut heard = lock(heard);
                heard.bytes += size_of::<Message>() + topic.len() + payload.len();
                heard.messages.push(Message {
                    topic,
                    payload,
                    is_retained,
                    arrived: Timestamp::now(),
                });
            }
            _ => {}
        }
    }
    connection.keep_alive().map(drop)
}

fn unheard(broker: &str, error: &io::Error) -> Error {
    Code::Unavailable.error(
        format!("cannot listen to {broker}: {error}"),
        "check the broker's address and login",
    )
}
