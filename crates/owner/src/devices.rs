//! Enrolling and revoking live devices.

use std::collections::HashSet;

use jiff::Timestamp;
use priviot_engine::Task;
use priviot_error::{Code, Error, Result};
use priviot_frame::{
    Chain, Cipher, EPOCH_LENGTH_DEFAULT, EPOCH_LENGTH_MAX, Epoch, Key, Position, Sealer, SenderId,
    Suite,
};
use serde::Serialize;
use zeroize::Zeroizing;

use crate::{
    Owner, RunOptions, Scope,
    catalogue::{Change, NewSender, Origin, Sender},
    query::Query,
};

#[derive(Clone, Debug)]
pub struct Enrolment {
    pub stream: String,
    pub devices: Vec<String>,
    pub suite: Suite,
    pub epoch_length: u32,
}

impl Enrolment {
    pub fn new(stream: &str, devices: Vec<String>) -> Self {
        Self {
            stream: stream.into(),
            devices,
            suite: Suite::default(),
            epoch_length: EPOCH_LENGTH_DEFAULT,
        }
    }
}

/// All that a device needs. It must reach exactly one device: two would repeat nonces.
#[derive(Debug)]
pub struct Enrolled {
    pub device: String,
    pub sender: SenderId,
    pub suite: Suite,
    pub epoch_length: u32,
    pub schema_version: u8,
    pub root_key: Key,
}

impl Enrolled {
    /// For a device that lives only as long as this process.
    pub fn into_sealer(self) -> Sealer {
        Sealer::new(
            Chain::new(self.sender, self.suite, Epoch::FIRST, self.root_key),
            self.epoch_length,
        )
    }

    /// JSON with the root key, for firmware that keeps its own state.
    pub fn key_file(&self) -> Zeroizing<Vec<u8>> {
        #[derive(Serialize)]
        struct KeyFile<'a> {
            format: u8,
            sender_id: SenderId,
            cipher: Cipher,
            tag_bytes: usize,
            epoch_length: u32,
            schema_version: u8,
            root_key: &'a str,
        }
        let file = KeyFile {
            format: 1,
            sender_id: self.sender,
            cipher: self.suite.cipher(),
            tag_bytes: self.suite.tag_bytes(),
            epoch_length: self.epoch_length,
            schema_version: self.schema_version,
            root_key: &Zeroizing::new(hex::encode(self.root_key.expose())),
        };
        let mut json = Zeroizing::new(Vec::with_capacity(1 << 10));
        serde_json::to_writer_pretty(&mut *json, &file).expect("a key file has only string keys");
        json
    }
}

/// One sender.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceInfo {
    pub name: String,
    pub stream: String,
    pub sender_id: SenderId,
    pub cipher: Cipher,
    pub tag_bytes: usize,
    /// "active", "revoked" or "imported".
    pub status: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct Revoked {
    pub name: String,
    pub stream: String,
    /// The frames that still count, the last of them, and the newest time in them.
    pub frames: u64,
    pub last: Option<Position>,
    pub newest: Option<Timestamp>,
}

fn is_active(sender: &Sender) -> bool {
    matches!(sender.origin, Origin::Live)
}

impl Owner {
    /// The keys are in the catalogue before they are returned.
    pub fn enrol(&mut self, enrolment: &Enrolment) -> Result<Vec<Enrolled>> {
        let Enrolment { stream: name, devices, suite, epoch_length } = enrolment;
        if !(1..=EPOCH_LENGTH_MAX).contains(epoch_length) {
            return Err(Code::Usage.error(
                format!("an epoch has 1 to {EPOCH_LENGTH_MAX} frames"),
                "leave out --epoch-length",
            ));
        }
        self.commit(|draft| {
            let (_, stream) = draft.catalogue.stream(name)?;
            let schema_version = stream.versions.len() as u8;
            if schema_version == 0 {
                let hint =
                    format!("say what devices send, with `priviot stream add {name} --field ...`");
                return Err(Code::Usage.error(format!("stream {name:?} holds only imports"), hint));
            }
            let mut taken: HashSet<_> =
                stream.senders.iter().filter(|s| is_active(s)).map(|s| &s.device).collect();
            if let Some(device) = devices.iter().find(|device| !taken.insert(device)) {
                let cause = format!("stream {name:?} has a device named {device:?} already");
                return Err(Code::AlreadyExists
                    .error(cause, "choose another name, or revoke that device first"));
            }
            let (index, key) = draft.stream(name)?;
            let senders =
                draft.add_senders((index, &key), None, (*suite, *epoch_length), devices)?;
            let enrolled = |(NewSender { id, root_key }, device): (_, &String)| Enrolled {
                device: device.clone(),
                sender: id,
                suite: *suite,
                epoch_length: *epoch_length,
                schema_version,
                root_key,
            };
            Ok(senders.into_iter().zip(devices).map(enrolled).collect())
        })
    }

    pub fn devices(&self, stream: Option<&str>) -> Result<Vec<DeviceInfo>> {
        let describe = |(stream, sender): (&str, &Sender)| DeviceInfo {
            name: sender.device.clone(),
            stream: stream.into(),
            sender_id: sender.id,
            cipher: sender.suite.cipher(),
            tag_bytes: sender.suite.tag_bytes(),
            status: match sender.origin {
                Origin::Live => "active",
                Origin::Revoked(_) => "revoked",
                Origin::Import(..) => "imported",
            },
        };
        Ok(self.senders_of(stream)?.map(describe).collect())
    }

    /// Each visible sender with its stream's name, of one stream or of all.
    fn senders_of(&self, stream: Option<&str>) -> Result<impl Iterator<Item = (&str, &Sender)>> {
        let streams = match stream {
            Some(name) => std::slice::from_ref(self.catalogue.stream(name)?.1),
            None => &self.catalogue.streams,
        };
        Ok(streams.iter().flat_map(|stream| {
            stream.visible_senders().map(|sender| (stream.name.as_str(), sender))
        }))
    }

    /// The authentic frames that the store has now still count. No later one does.
    pub fn revoke_device(&mut self, name: &str, stream: Option<&str>) -> Result<Revoked> {
        let (stream, sender) = self.active_sender(name, stream)?;
        let scope = Scope { devices: vec![name.into()], ..Scope::of(&stream) };
        let mut query = Query::new(&self.catalogue, &scope)?;
        query.parts.retain(|part| part.sender.id == sender);
        let ran = self.run(
            &query,
            query.plan(Task::Coverage, Vec::new(), false)?,
            &RunOptions::default(),
        )?;
        let seen = ran.coverage.into_iter().next().unwrap_or_default();
        self.commit(|draft| {
            let (index, current) = draft.catalogue.stream(&stream)?;
            // A second revocation must not move the end that another member has just set.
            if current.senders.iter().any(|known| known.id == sender && is_active(known)) {
                draft.changes.push(Change::SenderRevoked {
                    stream: index,
                    sender,
                    last: seen.last,
                });
            }
            Ok(())
        })?;
        let newest = seen.newest_time.and_then(|time| Timestamp::from_microsecond(time).ok());
        Ok(Revoked { name: name.into(), stream, frames: seen.used, last: seen.last, newest })
    }

    fn active_sender(&self, name: &str, stream: Option<&str>) -> Result<(String, SenderId)> {
        let active: Vec<_> =
            self.senders_of(stream)?.filter(|(_, sender)| is_active(sender)).collect();
        match active.iter().filter(|(_, sender)| sender.device == name).collect::<Vec<_>>()[..] {
            [&(stream, sender)] => Ok((stream.into(), sender.id)),
            [] => Err(Error::unknown_name(
                "live device",
                name,
                active.iter().map(|(_, sender)| sender.device.as_str()),
            )),
            _ => Err(Code::Ambiguous.error(
                format!("several streams have a device named {name:?}"),
                "say which, with --stream",
            )),
        }
    }
}
