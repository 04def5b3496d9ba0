//! What becomes of a subscription's messages, across its connections.

use std::{io, sync::Arc, time::Instant};

use jiff::Timestamp;
use priviot_error::Result;
use priviot_service::{Backoff, Stop, mqtt::Packet};

use super::{
    Connection, Dialler, Handover, LINK, Mqtt,
    cached::CachedStates,
    connection::SILENCE_MAX,
    resends::{Delivery, Resends, mark},
};
use crate::{
    admission::{Found, Rejection, admit},
    adoption::{NOT_HELD, is_for_frames},
    format::Format,
    intake::Intake,
    journal::Group,
    key_file::KEY_NOT_SAVED,
    links::{GROUP_BYTES, POLL_TIME},
    lock,
    message::{self, MESSAGE_BYTES_MAX},
    spool::Patience,
};

/// Files of held messages that one group takes in, so that new messages get their turn.
const RELEASES_MAX: usize = 256;

pub struct Subscription {
    config: Mqtt,
    intake: Arc<Intake>,
    /// It outlives a connection, since what it holds is not taken a second time.
    group: Group,
    /// Acknowledged once `group` is durable.
    owed: Vec<u16>,
    resends: Resends,
    cached: CachedStates,
    has_warned: bool,
}

struct Incoming<'a> {
    topic: &'a str,
    payload: &'a [u8],
    is_retained: bool,
    arrived: Timestamp,
}

impl Subscription {
    pub fn new(config: Mqtt, intake: Arc<Intake>) -> Self {
        let subscription = mark(&[config.part().as_bytes()]);
        let inherited = lock(&intake.journal).marks(subscription);
        Self {
            resends: Resends::new(subscription, inherited),
            config,
            intake,
            group: Group::default(),
            owed: Vec::new(),
            cached: CachedStates::default(),
            has_warned: false,
        }
    }

    pub fn run(mut self, dialler: &Dialler, handover: Option<Handover>, stop: &Stop) {
        let mut open = handover.and_then(|handover| self.take_over(handover));
        let mut backoff = Backoff::default();
        while !stop.is_due() {
            let started = Instant::now();
            self.owed.clear();
            let connection = open.take().map_or_else(|| dialler.connect(), Ok);
            if let Err(error) = connection.and_then(|connection| self.follow(connection, stop)) {
                self.intake.report(&self.config.part(), Some(&error.to_string()));
            }
            // What is held or has been heard must not wait for the broker. A failure is in the log.
            self.tend();
            let _ = self.save(Patience::CanWait);
            self.intake.finish_journal(LINK);
            if started.elapsed() > SILENCE_MAX {
                backoff = Backoff::default();
            }
            stop.pause(backoff.pause());
        }
        // A failure is in the log, and nothing more can be done.
        let _ = self.save(Patience::CannotWait);
        self.intake.finish_journal(LINK);
    }

    fn take_over(&mut self, Handover { connection, messages, .. }: Handover) -> Option<Connection> {
        for message in &messages {
            let found = self.take(&Incoming {
                topic: &message.topic,
                payload: &message.payload,
                is_retained: message.is_retained,
                arrived: message.arrived,
            });
            self.intake.count(LINK, found);
        }
        connection.inspect(|_| self.intake.report(&self.config.part(), None))
    }

    fn follow(&mut self, mut connection: Connection, stop: &Stop) -> io::Result<()> {
        while !stop.is_due() {
            let handled =
                connection.receive().and_then(|()| self.handle_all(&mut connection, stop));
            self.tend();
            self.commit(&mut connection, stop)?;
            handled?;
            self.keep_alive(&mut connection)?;
        }
        connection.disconnect()
    }

    fn keep_alive(&mut self, connection: &mut Connection) -> io::Result<()> {
        if connection.keep_alive()? {
            self.resends.note_ping();
        }
        Ok(())
    }

    /// Seals the messages that were held, as far as the home now answers.
    fn tend(&mut self) {
        let Some(adopter) = self.intake.adopter.as_ref().filter(|_| self.adopts()) else { return };
        let mut adopter = lock(adopter);
        adopter.save_announcements();
        while adopter.can_release()
            && self.group.bytes() < GROUP_BYTES
            && self.group.released.len() < RELEASES_MAX
            && let Some(held) = self.intake.claim_held()
        {
            match adopter.release(&held.messages, &mut self.group.frames) {
                Some(outcomes) => {
                    outcomes.into_iter().for_each(|found| self.intake.count(LINK, found));
                    self.group.released.push(held.number);
                }
                None => lock(&self.intake.journal).give_back(&held),
            }
        }
        let is_holding = lock(&self.intake.journal).held_bytes() > 0;
        self.intake.report("adoption", adopter.problem(is_holding));
    }

    fn adopts(&self) -> bool {
        self.config.format == Format::Json
    }

    fn handle_all(&mut self, connection: &mut Connection, stop: &Stop) -> io::Result<()> {
        while let Some(packet) = connection.next_packet()? {
            match packet {
                Packet::Connected { has_session } => {
                    self.resends.note_connection(has_session);
                    if !has_session {
                        tracing::warn!(
                            part = self.config.part(),
                            "the session is new, so the broker has queued nothing from before now"
                        );
                    }
                }
                Packet::Subscribed => self.intake.report(&self.config.part(), None),
                Packet::Message { topic, id, is_retained, is_resent, payload } => {
                    let arrived = Timestamp::now();
                    match &payload {
                        Some(payload) => {
                            let message = Incoming { topic: &topic, payload, is_retained, arrived };
                            self.take_once(&message, id, is_resent)?;
                        }
                        None => self.intake.count(LINK, Err(too_large(&topic))),
                    }
                    self.owed.extend(id);
                    if self.group.bytes() >= GROUP_BYTES {
                        self.commit(connection, stop)?;
                    }
                }
                Packet::Pong => self.resends.note_pong(),
                Packet::Acknowledged => {}
            }
        }
        Ok(())
    }

    /// A message that can never be used is counted and acknowledged, or it would block the rest.
    fn take_once(
        &mut self,
        message: &Incoming<'_>,
        id: Option<u16>,
        is_resent: bool,
    ) -> io::Result<()> {
        // The store itself drops a frame that it has.
        let id_if_plain = id.filter(|_| self.config.format != Format::Frame);
        let delivery = id_if_plain.map(|id| Delivery::of(id, message.topic, message.payload));
        let found = match delivery {
            Some(delivery) if is_resent && self.resends.has(delivery) => Ok(Found::OtherEvent),
            _ => self.take(message),
        };
        match &found {
            Err(rejection) if [KEY_NOT_SAVED, NOT_HELD].contains(&rejection.reason) => {
                self.cached.forget(message.topic);
                return Err(io::Error::other(rejection.detail.clone()));
            }
            Ok(Found::Frames) if id.is_none() && !std::mem::replace(&mut self.has_warned, true) => {
                tracing::warn!(
                    topic = message.topic,
                    "a message came at QoS 0, so the broker keeps none like it while the gateway is away"
                );
            }
            _ => {}
        }
        delivery.into_iter().for_each(|delivery| self.resends.note(delivery, is_resent));
        self.intake.count(LINK, found);
        Ok(())
    }

    fn take(&mut self, message: &Incoming<'_>) -> Result<Found, Rejection> {
        let Incoming { topic, payload, is_retained, arrived } = *message;
        let format = self.config.format;
        let mut adopter = self.intake.adopter.as_ref().filter(|_| self.adopts()).map(lock);
        if format == Format::Frame || adopter.is_some() && is_for_frames(topic) {
            return admit(payload, &mut self.group.frames).map(|()| Found::Frames);
        }
        let is_announcement = adopter.as_mut().is_some_and(|adopter| adopter.learn(topic, payload));
        if payload.len() > MESSAGE_BYTES_MAX && !is_announcement {
            return Err(too_large(topic));
        }
        let is_cached = self.adopts() && self.cached.repeats(topic, payload, is_retained, arrived);
        // The broker repeats a retained message at each subscription.
        if is_announcement || is_retained || is_cached {
            return Ok(Found::OtherEvent);
        }
        let sealers = self.intake.sealers();
        match adopter.as_mut().filter(|_| sealers.find([topic]).is_err()) {
            Some(adopter) => {
                adopter.take(topic, payload, arrived, &mut self.group, || self.intake.can_hold())
            }
            None => message::unpack(format, topic, payload, &sealers, &mut self.group.frames),
        }
    }

    /// While the spool is full this reads nothing, and the broker keeps the queue.
    fn commit(&mut self, connection: &mut Connection, stop: &Stop) -> io::Result<()> {
        while let Err(error) = self.save(Patience::CanWait) {
            if stop.is_due() {
                return Err(io::Error::other(error));
            }
            self.keep_alive(connection)?;
            stop.pause(POLL_TIME);
        }
        let acknowledged = connection.acknowledge(self.owed.drain(..));
        self.intake.finish_journal(LINK);
        acknowledged
    }

    fn save(&mut self, patience: Patience) -> Result<()> {
        self.intake.commit(LINK, self.resends.change(), &self.group, patience)?;
        self.resends.note_saved();
        self.group = Group::default();
        Ok(())
    }
}

fn too_large(topic: &str) -> Rejection {
    Rejection::new("too_large", format!("on {topic:?}"))
}
