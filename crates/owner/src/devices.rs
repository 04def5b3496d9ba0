//! Enrolling, rekeying and revoking live devices.

use std::collections::HashSet;

use jiff::Timestamp;
use priviot_engine::Task;
use priviot_error::{Code, Error, Result};
use priviot_frame::{
    Chain, Cipher, EPOCH_LENGTH_DEFAULT, EPOCH_LENGTH_MAX, Epoch, Key, Layout, Position, Schema,
    Sealer, SenderId, Suite,
};
use serde::Serialize;
use zeroize::Zeroizing;

use crate::{
    Access, Home, Owner, RunOptions, Scope,
    catalogue::{Change, Draft, NewSender, Origin, Sender, Stream},
    fields,
    query::Query,
};

#[derive(Clone, Debug)]
pub struct Enrolment {
    pub stream: String,
    pub devices: Vec<String>,
    pub suite: Suite,
    pub epoch_length: u32,
    /// A gateway seals for these devices, and results say so.
    pub by_gateway: bool,
}

impl Enrolment {
    pub fn new(stream: &str, devices: Vec<String>) -> Self {
        Self {
            stream: stream.into(),
            devices,
            suite: Suite::default(),
            epoch_length: EPOCH_LENGTH_DEFAULT,
            by_gateway: false,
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
    pub by_gateway: bool,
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
            /// A gateway takes only such a file, so that results mark all that it seals.
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            by_gateway: bool,
            root_key: &'a str,
        }
        let file = KeyFile {
            format: 1,
            sender_id: self.sender,
            cipher: self.suite.cipher(),
            tag_bytes: self.suite.tag_bytes(),
            epoch_length: self.epoch_length,
            schema_version: self.schema_version,
            by_gateway: self.by_gateway,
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
    /// "active", "revoked", "imported" or "erased".
    pub status: &'static str,
    /// It is active, and a former member could know its key.
    pub needs_rekey: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Revoked {
    pub name: String,
    pub stream: String,
    /// The frames that still count, the last of them, and the newest time in them.
    #[serde(rename = "frames_kept")]
    pub frames: u64,
    pub last: Option<Position>,
    pub newest: Option<Timestamp>,
    /// Of what is missing among those frames.
    pub warnings: Vec<priviot_error::Warning>,
}

/// The schemas that live devices may send, of which there is at least one.
fn live_versions(stream: &Stream) -> Result<&[Schema]> {
    if stream.versions.is_empty() {
        let name = &stream.name;
        let hint = format!("say what devices send, with `priviot stream add {name} --field ...`");
        return Err(Code::Usage.error(format!("stream {name:?} holds only imports"), hint));
    }
    Ok(&stream.versions)
}

/// `replaced` is a sender that the same entry revokes, so its name is free.
fn add_devices(
    draft: &mut Draft<'_>,
    enrolment: &Enrolment,
    replaced: Option<SenderId>,
) -> Result<Vec<Enrolled>> {
    let Enrolment { stream: name, devices, suite, epoch_length, by_gateway } = enrolment;
    if !(1..=EPOCH_LENGTH_MAX).contains(epoch_length) {
        return Err(Code::Usage.error(
            format!("an epoch has 1 to {EPOCH_LENGTH_MAX} frames"),
            "leave out --epoch-length",
        ));
    }
    let (index, stream) = draft.catalogue.stream(name)?;
    let schema_version = live_versions(stream)?.len() as u8;
    let mut named = HashSet::new();
    if let Some(device) = devices.iter().find(|device| !named.insert(*device)) {
        let cause = format!("two of the new devices are named {device:?}");
        return Err(Code::BadInput.error(cause, "give each its own name"));
    }
    if let Some(device) = draft.taken_name(index, devices, replaced)? {
        return Err(Code::AlreadyExists.error(
            format!("stream {name:?} has a device named {device:?} already"),
            "choose another name, or give that device a new key with `priviot device rekey`",
        ));
    }
    let (_, key) = draft.stream(name)?;
    let senders =
        draft.add_senders((index, &key), None, (*suite, *epoch_length, *by_gateway), devices)?;
    let enrolled = |(NewSender { id, root_key }, device): (_, &String)| Enrolled {
        device: device.clone(),
        sender: id,
        suite: *suite,
        epoch_length: *epoch_length,
        schema_version,
        by_gateway: *by_gateway,
        root_key,
    };
    Ok(senders.into_iter().zip(devices).map(enrolled).collect())
}

/// A home that is open only to enrol. It reads none of the senders that the catalogue has, so its
/// time does not grow with them.
pub struct Enrolling(Owner);

impl Enrolling {
    pub fn open(home: Home, access: Access<'_>) -> Result<Self> {
        let settings = home.settings()?;
        Owner::open_with(home, &settings, access, false).map(Self)
    }

    pub fn live_layout(&self, stream: &str) -> Result<Layout> {
        self.0.live_layout(stream)
    }

    pub fn enrol(&mut self, enrolment: &Enrolment) -> Result<Vec<Enrolled>> {
        self.0.enrol(enrolment)
    }
}

impl From<Owner> for Enrolling {
    fn from(owner: Owner) -> Self {
        Self(owner)
    }
}

impl Owner {
    /// The keys are in the catalogue before they are returned.
    pub fn enrol(&mut self, enrolment: &Enrolment) -> Result<Vec<Enrolled>> {
        self.commit(|draft| add_devices(draft, enrolment, None))
    }

    /// One version of what a stream's devices send, by default the newest.
    pub fn live_schema(&self, stream: &str, version: Option<u8>) -> Result<(u8, &Schema)> {
        let versions = live_versions(self.catalogue().stream(stream)?.1)?;
        let version = version.unwrap_or(versions.len() as u8);
        let schema = usize::from(version).checked_sub(1).and_then(|index| versions.get(index));
        schema.map(|schema| (version, schema)).ok_or_else(|| {
            Code::NotFound.error(
                format!("stream {stream:?} has no schema version {version}"),
                format!("choose one from 1 to {}", versions.len()),
            )
        })
    }

    /// The rows that a newly enrolled device sends.
    pub fn live_layout(&self, stream: &str) -> Result<Layout> {
        fields::layout(self.live_schema(stream, None)?.1)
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
                Origin::Erased(_) => "erased",
            },
            needs_rekey: sender.exposed && sender.is_active(),
        };
        Ok(self.senders_of(stream)?.map(describe).collect())
    }

    /// Each visible sender with its stream's name, of one stream or of all.
    pub(crate) fn senders_of(
        &self,
        stream: Option<&str>,
    ) -> Result<impl Iterator<Item = (&str, &Sender)>> {
        let streams = match stream {
            Some(name) => std::slice::from_ref(self.catalogue().stream(name)?.1),
            None => &self.catalogue().streams,
        };
        Ok(streams.iter().filter(|stream| !stream.deleted).flat_map(|stream| {
            stream.visible_senders().map(|sender| (stream.name.as_str(), sender))
        }))
    }

    /// The authentic frames that the store has now still count. No later one does.
    pub fn revoke_device(&mut self, name: &str, stream: Option<&str>) -> Result<Revoked> {
        Ok(self.revoke_and(name, stream, |_, _| Ok(()))?.0)
    }

    /// How a live device is enrolled now.
    pub fn enrolment_of(&self, name: &str, stream: Option<&str>) -> Result<Enrolment> {
        let (stream, &Sender { suite, epoch_length, by_gateway, .. }) =
            self.active_sender(name, stream)?;
        Ok(Enrolment {
            stream: stream.into(),
            devices: vec![name.into()],
            suite,
            epoch_length,
            by_gateway,
        })
    }

    /// Revokes a device's sender and gives its name to a new one, both or neither. `settings` is
    /// what [`Self::enrolment_of`] gave, perhaps with another suite or epoch length.
    pub fn rekey_device(
        &mut self,
        name: &str,
        settings: &Enrolment,
    ) -> Result<(Revoked, Enrolled)> {
        let enrolment = Enrolment { devices: vec![name.into()], ..settings.clone() };
        self.revoke_and(name, Some(&enrolment.stream), |draft, old| {
            Ok(add_devices(draft, &enrolment, Some(old))?.remove(0))
        })
    }

    /// `also` adds to the revocation's own catalogue entry.
    fn revoke_and<T>(
        &mut self,
        name: &str,
        stream: Option<&str>,
        also: impl Fn(&mut Draft<'_>, SenderId) -> Result<T>,
    ) -> Result<(Revoked, T)> {
        self.require_admin()?;
        let (stream, sender) = self.active_sender(name, stream)?;
        let (stream, sender) = (stream.to_owned(), sender.id);
        let scope = Scope { devices: vec![name.into()], ..Scope::of(&stream) };
        let mut query = Query::new(self.catalogue(), &scope)?;
        query.parts.retain(|part| part.sender.id == sender);
        let ran = self.run(
            &query,
            query.plan(Task::Coverage, Vec::new(), false)?,
            &RunOptions::default(),
        )?;
        let mut seen = ran.coverage.into_iter().next().unwrap_or_default();
        // A store that hides the latest frames now must not cut them off for good.
        seen.last = seen.last.max(self.checkpoints().last(sender));
        let added = self.commit(|draft| {
            let (index, current) = draft.catalogue.stream(&stream)?;
            // A second revocation must not move the end that another member has just set.
            if current.senders.iter().any(|known| known.id == sender && known.is_active()) {
                draft.changes.push(Change::SenderRevoked {
                    stream: index,
                    sender,
                    last: seen.last,
                    frames: seen.used,
                });
            }
            also(draft, sender)
        })?;
        let newest = seen.newest_time.and_then(|time| Timestamp::from_microsecond(time).ok());
        Ok((
            Revoked {
                name: name.into(),
                stream,
                frames: seen.used,
                last: seen.last,
                newest,
                warnings: ran.warnings,
            },
            added,
        ))
    }

    fn active_sender(&self, name: &str, stream: Option<&str>) -> Result<(&str, &Sender)> {
        let active: Vec<_> =
            self.senders_of(stream)?.filter(|(_, sender)| sender.is_active()).collect();
        match active.iter().filter(|(_, sender)| sender.device == name).collect::<Vec<_>>()[..] {
            [&found] => Ok(found),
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
