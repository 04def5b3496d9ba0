//! A member's key opens a stream's key, which opens the root keys of its senders.

use priviot_api::Blob;
use priviot_error::{Code, Result};
use priviot_frame::{Key, SenderId};
use priviot_job::{Digest, Identity, PublicKeys, Sealed, SecretKey};

use super::{Catalogue, Sender, unusable};

pub struct StreamKeys {
    pub(super) stream: SecretKey,
    enrolments: Vec<Option<SecretKey>>,
}

fn sender_context(sender: SenderId) -> Vec<u8> {
    [&b"priviot 1 root key"[..], &sender.0.to_be_bytes()].concat()
}

fn context(purpose: &str, stream: usize) -> Digest {
    Digest::of(purpose, &[&(stream as u64).to_le_bytes()])
}

fn grant_context(stream: usize) -> Digest {
    context("priviot 1 stream key", stream)
}

fn enrolment_context(stream: usize) -> Digest {
    context("priviot 1 enrolment key", stream)
}

fn identity(stream_key: &SecretKey) -> Identity {
    Identity::from_seed(blake3::derive_key("priviot 1 stream identity", &stream_key.0).into())
}

pub(super) fn public_half(stream_key: &SecretKey) -> PublicKeys {
    identity(stream_key).public().clone()
}

pub(super) fn grant(stream: usize, stream_key: &SecretKey, member: &PublicKeys) -> Result<Sealed> {
    member.seal(grant_context(stream), &stream_key.0)
}

pub(super) fn seal_enrolment_key(
    stream: usize,
    public: &PublicKeys,
    key: &SecretKey,
) -> Result<Sealed> {
    public.seal(enrolment_context(stream), &key.0)
}

pub(super) fn wrap(wrapping: &SecretKey, sender: SenderId, key: &Key) -> Blob {
    Blob(wrapping.seal(&sender_context(sender), key.expose()))
}

pub(super) fn wrapped_digest(wrapped: &Blob) -> Digest {
    Digest::of("priviot 1 wrapped key", &[&wrapped.0])
}

impl Catalogue {
    pub(super) fn stream_key(&self, index: usize, member: &Identity) -> Result<SecretKey> {
        let stream = &self.streams[index];
        let fingerprint = member.public().fingerprint();
        let grant = stream.grants.iter().find(|(holder, _)| *holder == fingerprint);
        grant
            .and_then(|(_, sealed)| {
                SecretKey::from_slice(&member.open(grant_context(index), sealed)?)
            })
            .ok_or_else(|| {
                Code::Denied.error(
                    format!("this member has no key for stream {:?}", stream.name),
                    "ask an admin for a role that reads it",
                )
            })
    }

    pub fn stream_keys(&self, index: usize, member: &Identity) -> Result<StreamKeys> {
        let stream = self.stream_key(index, member)?;
        let sealed = &self.streams[index].enrolment_keys;
        let own = (!sealed.is_empty()).then(|| identity(&stream));
        let open =
            |sealed| SecretKey::from_slice(&own.as_ref()?.open(enrolment_context(index), sealed)?);
        Ok(StreamKeys { enrolments: sealed.iter().map(open).collect(), stream })
    }
}

impl StreamKeys {
    /// The chain key of the sender's first epoch: its root key, unless early frames were erased.
    pub fn first_key(&self, sender: &Sender) -> Result<Key> {
        let wrapping = sender
            .enrolment_key
            .map_or(Some(&self.stream), |index| self.enrolments.get(index)?.as_ref());
        let key = wrapping
            .and_then(|wrapping| wrapping.open(&sender_context(sender.id), &sender.wrapped_key));
        key.and_then(|key| key[..].try_into().ok().map(Key::new)).ok_or_else(|| {
            let error = unusable(format!("the key of device {:?} does not open", sender.device));
            Code::Tampered.error(
                error.cause,
                "whoever enrolled it wrapped it wrongly; `priviot device erase` removes it",
            )
        })
    }
}
