//! The next entry, while it is being put together.

use std::collections::HashSet;

use priviot_api::Blob;
use priviot_error::{Code, Result};
use priviot_frame::{EPOCH_LENGTH_DEFAULT, Key, NAME_BYTES_MAX, SenderId, Suite};
use priviot_home::store_token;
use priviot_job::{Identity, PublicKeys, SecretKey};

use super::{
    Catalogue, Cause, Change, Erased, Member, Role,
    change::AddedSender,
    keys::{self, wrap, wrapped_digest},
};

pub struct Draft<'a> {
    pub catalogue: &'a Catalogue,
    pub author: &'a Identity,
    pub changes: Vec<Change>,
    unloaded: Option<&'a dyn OlderSenders>,
    pub(super) secrets: Vec<(SenderId, Blob)>,
    pub(super) destroys: Vec<SenderId>,
    /// Those who get the catalogue's key with this entry.
    pub(super) recipients: Vec<PublicKeys>,
    /// Seals this entry and the later ones.
    pub(super) new_key: Option<SecretKey>,
    sender_ids: Option<HashSet<SenderId>>,
}

/// The senders that a catalogue has beside those in memory.
pub trait OlderSenders {
    fn has_id(&self, id: SenderId) -> Result<bool>;
    fn has_active(&self, stream: usize, device: &str) -> Result<bool>;
}

/// Senders that one entry adds to a stream.
pub struct NewSenders<'a> {
    pub devices: &'a [String],
    /// The import whose rows they seal. None for live devices.
    pub import: Option<usize>,
    pub suite: Suite,
    pub epoch_length: u32,
    pub by_gateway: bool,
}

impl<'a> NewSenders<'a> {
    pub fn of_import(import: usize, suite: Suite, devices: &'a [String]) -> Self {
        let epoch_length = EPOCH_LENGTH_DEFAULT;
        Self { devices, import: Some(import), suite, epoch_length, by_gateway: false }
    }
}

pub struct NewSender {
    pub id: SenderId,
    pub root_key: Key,
}

impl<'a> Draft<'a> {
    pub fn new(
        catalogue: &'a Catalogue,
        author: &'a Identity,
        unloaded: Option<&'a dyn OlderSenders>,
    ) -> Self {
        Self {
            catalogue,
            author,
            changes: Vec::new(),
            unloaded,
            secrets: Vec::new(),
            destroys: Vec::new(),
            recipients: Vec::new(),
            new_key: None,
            sender_ids: None,
        }
    }

    fn standing_streams(&self) -> impl Iterator<Item = usize> + use<'a> {
        let streams = &self.catalogue.streams;
        (0..streams.len()).filter(|&index| !streams[index].deleted)
    }

    /// The new member gets the keys that its role reads.
    pub fn add_member(&mut self, member: Member) -> Result<()> {
        check_name("member", &member.name)?;
        let clash = |known: &Member| {
            known.keys == member.keys || !known.removed && known.name == member.name
        };
        if let Some(known) = self.catalogue.members.iter().find(|known| clash(known)) {
            let cause = format!("member {:?} has that name or that key already", known.name);
            return Err(Code::AlreadyExists
                .error(cause, "choose another name; a member who left needs a new home"));
        }
        self.recipients.push(member.keys.clone());
        for stream in self.standing_streams().filter(|&stream| member.role.reads(stream)) {
            self.grant(stream, &self.catalogue.stream_key(stream, self.author)?, &member.keys)?;
        }
        self.changes.push(Change::MemberAdded(member));
        Ok(())
    }

    /// It gets the catalogue's key here, and the streams' keys from [`Self::rotate`].
    pub fn add_recovery_key(&mut self, key: &Identity) {
        let member = Member {
            name: "recovery key".into(),
            role: Role::Recovery,
            keys: key.public().clone(),
            token: store_token(key).hash(),
            removed: false,
        };
        self.recipients.push(member.keys.clone());
        self.changes.push(Change::RecoveryKeyAdded {
            member,
            endorsement: key.sign(self.catalogue.endorsement_digest()),
        });
    }

    /// Removes members, and gives the catalogue and every stream a new key that they do not get.
    pub fn rotate(
        &mut self,
        leaving: &[usize],
        exposes: bool,
        new_recovery_key: Option<&Identity>,
    ) -> Result<()> {
        self.changes
            .extend(leaving.iter().map(|&member| Change::MemberRemoved { member, exposes }));
        let staying =
            self.catalogue.current_members().filter(|(index, _)| !leaving.contains(index));
        let mut readers: Vec<_> = staying.map(|(_, member)| (&member.keys, &member.role)).collect();
        self.recipients.extend(readers.iter().map(|(keys, _)| (*keys).clone()));
        if let Some(key) = new_recovery_key {
            self.add_recovery_key(key);
            readers.push((key.public(), &Role::Recovery));
        }
        self.new_key = Some(SecretKey::generate());
        for stream in self.standing_streams() {
            let old = self.catalogue.stream_keys(stream, self.author)?;
            let new = SecretKey::generate();
            self.changes
                .push(Change::StreamKeyReplaced { stream, public: keys::public_half(&new) });
            readers
                .iter()
                .filter(|(_, role)| role.reads(stream))
                .try_for_each(|(keys, _)| self.grant(stream, &new, keys))?;
            let kept =
                self.catalogue.streams[stream].senders.iter().filter(|sender| !sender.is_erased());
            // A key that does not open stays as it is, so that its enroller cannot block their own removal.
            self.rewrap(
                stream,
                &new,
                kept.filter_map(|sender| Some((sender.id, old.first_key(sender).ok()?))),
            );
            self.reseal_levels(stream, &new)?;
        }
        Ok(())
    }

    fn rewrap(
        &mut self,
        stream: usize,
        stream_key: &SecretKey,
        keys: impl IntoIterator<Item = (SenderId, Key)>,
    ) {
        let start = self.secrets.len();
        self.secrets
            .extend(keys.into_iter().map(|(sender, key)| (sender, wrap(stream_key, sender, &key))));
        let senders: Vec<_> = self.secrets[start..]
            .iter()
            .map(|(sender, wrapped)| (*sender, wrapped_digest(wrapped)))
            .collect();
        self.changes
            .extend((!senders.is_empty()).then_some(Change::KeysRewrapped { stream, senders }));
    }

    /// `later_keys` replace the keys of the senders that lose only their early frames.
    pub fn erase(
        &mut self,
        stream: usize,
        cause: Cause,
        senders: Vec<Erased>,
        later_keys: Vec<(SenderId, Key)>,
    ) -> Result<()> {
        self.destroys.extend(
            senders.iter().filter(|erased| erased.before.is_none()).map(|erased| erased.sender),
        );
        self.changes.push(Change::Erased { stream, cause, senders });
        self.rewrap(stream, &self.catalogue.stream_key(stream, self.author)?, later_keys);
        Ok(())
    }

    /// Sends every key again as it is, and has the store forget the erased ones.
    pub fn store_keys_again(&mut self) -> Result<()> {
        for stream in self.standing_streams() {
            let keys = self.catalogue.stream_keys(stream, self.author)?;
            let kept =
                self.catalogue.streams[stream].senders.iter().filter(|sender| !sender.is_erased());
            self.rewrap(
                stream,
                &keys.stream,
                kept.filter_map(|sender| Some((sender.id, keys.first_key(sender).ok()?))),
            );
            self.reseal_levels(stream, &keys.stream)?;
        }
        self.destroys.extend(self.catalogue.erased_levels_ids());
        let senders = self.catalogue.streams.iter().flat_map(|stream| &stream.senders);
        self.destroys.extend(senders.filter(|sender| sender.is_erased()).map(|sender| sender.id));
        Ok(())
    }

    fn grant(&mut self, stream: usize, key: &SecretKey, member: &PublicKeys) -> Result<()> {
        let key = keys::grant(stream, key, member)?;
        self.changes.push(Change::StreamKeyGranted { stream, member: member.fingerprint(), key });
        Ok(())
    }

    /// The stream's index, and its key if the author has it. A new stream is added, at most one to an entry.
    pub fn stream(&mut self, name: &str) -> Result<(usize, Option<SecretKey>)> {
        if let Some(index) = self.catalogue.stream_index(name) {
            return Ok((index, self.catalogue.stream_key(index, self.author).ok()));
        }
        check_name("stream", name)?;
        let index = self.catalogue.streams.len();
        let key = SecretKey::generate();
        self.changes
            .push(Change::StreamAdded { name: name.into(), public: keys::public_half(&key) });
        let mut readers =
            self.catalogue.current_members().filter(|(_, member)| member.role.reads(index));
        readers.try_for_each(|(_, member)| self.grant(index, &key, &member.keys))?;
        Ok((index, Some(key)))
    }

    /// The first of `names` that an active sender of the stream has, other than `except`.
    pub fn taken_name<'n>(
        &self,
        stream: usize,
        names: &'n [String],
        except: Option<SenderId>,
    ) -> Result<Option<&'n String>> {
        let active = self.catalogue.streams[stream]
            .senders
            .iter()
            .filter(|sender| sender.is_active() && Some(sender.id) != except);
        let active: HashSet<_> = active.map(|sender| &sender.device).collect();
        for name in names {
            if active.contains(name)
                || self.unloaded.map_or(Ok(false), |unloaded| unloaded.has_active(stream, name))?
            {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    pub(super) fn unused_id(&mut self) -> Result<SenderId> {
        let all = self.catalogue.streams.iter().flat_map(|stream| &stream.senders);
        let all = all.map(|sender| sender.id).chain(self.catalogue.levels_ids());
        let taken = self.sender_ids.get_or_insert_with(|| all.collect());
        loop {
            let id = SenderId(u32::from_le_bytes(priviot_job::random()));
            if taken.insert(id)
                && !self.unloaded.map_or(Ok(false), |unloaded| unloaded.has_id(id))?
            {
                return Ok(id);
            }
        }
    }

    /// One sender for each name, with a random key and an id that the catalogue has never had.
    pub fn add_senders(
        &mut self,
        stream: usize,
        stream_key: &Option<SecretKey>,
        NewSenders { devices, import, suite, epoch_length, by_gateway }: NewSenders<'_>,
    ) -> Result<Vec<NewSender>> {
        let wrapping = stream_key.clone().unwrap_or_else(SecretKey::generate);
        let seal =
            || keys::seal_enrolment_key(stream, &self.catalogue.streams[stream].public, &wrapping);
        let enrolment_key = stream_key.is_none().then(seal).transpose()?;
        let mut senders = Vec::new();
        let mut new = Vec::with_capacity(devices.len());
        for device in devices {
            check_name("device", device)?;
            let id = self.unused_id()?;
            let root_key = Key::new(priviot_job::random());
            let wrapped = wrap(&wrapping, id, &root_key);
            senders.push(AddedSender {
                id,
                device: device.clone(),
                secret: wrapped_digest(&wrapped),
            });
            self.secrets.push((id, wrapped));
            new.push(NewSender { id, root_key });
        }
        self.changes.push(Change::SendersAdded {
            stream,
            import,
            suite,
            epoch_length,
            by_gateway,
            enrolment_key,
            senders,
        });
        Ok(new)
    }
}

pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.len() > NAME_BYTES_MAX {
        let cause = format!("a {what}'s name is not blank, and has at most {NAME_BYTES_MAX} bytes");
        return Err(Code::Usage.error(cause, "choose another name"));
    }
    Ok(())
}
