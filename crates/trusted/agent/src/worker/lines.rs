//! The agent's side of a device's [`crate::line`].

use priviot_abe::Access;
use priviot_error::{Code, Result, setting::INBOX};
use serde_bytes::ByteBuf;

use super::{Worker, holdings, peers::hung_up};
use crate::{
    Channel,
    conversation::check_inbox,
    events::{Action, ConnectionId},
    line::{Notice, Request},
};

pub struct Line {
    /// Its serial number.
    pub device: u32,
    channel: Channel,
    /// Until its first message opens, it may be a replay of the device's `Hello`.
    is_admitted: bool,
    pub inbox: Option<String>,
    pub outgoing: Option<ConnectionId>,
}

impl Line {
    pub fn new(device: u32, channel: Channel) -> Self {
        Self { device, channel, is_admitted: false, inbox: None, outgoing: None }
    }
}

impl Worker<'_> {
    pub(super) fn hear_device(&mut self, id: ConnectionId, bytes: &[u8]) {
        let Some(line) = self.lines.get_mut(&id) else { return };
        let request = match line.channel.open(bytes) {
            Ok(request) => request,
            Err(error) => {
                self.log_refusal(id, &error);
                return self.end_line(id);
            }
        };
        if !std::mem::replace(&mut line.is_admitted, true) {
            self.actions.push(Action::Admit(id));
        }
        let answer = self.answer(id, request).unwrap_or_else(|error| Some(Notice::Failed(error)));
        answer.into_iter().for_each(|notice| self.notify(id, &notice));
    }

    fn answer(&mut self, id: ConnectionId, request: Request) -> Result<Option<Notice>> {
        let held = holdings(&self.holdings)?;
        let done = |bytes: Vec<u8>| Some(Notice::Done(ByteBuf::from(bytes)));
        match request {
            Request::Kit => {
                let kit = held.bulletin.signing_kit(self.lines[&id].device)?;
                Ok(Some(Notice::Kit(kit.into())))
            }
            Request::Verify(proof) => held.bulletin.verify(&proof).map(|()| done(Vec::new())),
            Request::Encrypt { policy, place, message } => {
                place.encrypt(&held.bulletin, &Access::Policy(policy.parse()?), &message).map(done)
            }
            Request::Decrypt { place, sealed } => {
                place.decrypt(&held.bulletin, &held.key, &sealed).map(done)
            }
            Request::Listen { inbox } => self.listen(id, inbox).map(|()| done(Vec::new())),
            Request::Dial { address, inbox, policy } => {
                self.dial(id, address, inbox, policy.parse()?).map(|()| None)
            }
            request => {
                self.relay(id, request);
                Ok(None)
            }
        }
    }

    fn listen(&mut self, id: ConnectionId, inbox: String) -> Result<()> {
        check_inbox(&inbox)?;
        match self.listener(&inbox).filter(|other| *other != id) {
            // A device that has restarted need not wait for its old connection to time out.
            Some(other) if self.lines[&other].device == self.lines[&id].device => {
                self.end_line(other)
            }
            Some(_) => {
                let cause = format!("another device has the inbox {inbox:?} at this agent");
                return Err(
                    Code::AlreadyExists.error(cause, format!("choose another with {INBOX}"))
                );
            }
            None => {}
        }
        self.lines.entry(id).and_modify(|line| line.inbox = Some(inbox));
        Ok(())
    }

    pub(super) fn listener(&self, inbox: &str) -> Option<ConnectionId> {
        self.lines.iter().find(|(_, line)| line.inbox.as_deref() == Some(inbox)).map(|(id, _)| *id)
    }

    pub(super) fn notify(&mut self, id: ConnectionId, notice: &Notice) {
        if let Some(line) = self.lines.get_mut(&id) {
            self.actions.push(Action::Send(id, line.channel.seal(notice).into()));
        }
    }

    /// With all of its conversations.
    pub(super) fn end_line(&mut self, id: ConnectionId) {
        if self.lines.remove(&id).is_some() {
            self.actions.push(Action::Close(id));
            let own = self.peers.iter().filter(|(_, peer)| peer.line == id);
            for peer in Vec::from_iter(own.map(|(peer, _)| *peer)) {
                self.end_peer(peer, Some(hung_up()));
            }
        }
    }
}
