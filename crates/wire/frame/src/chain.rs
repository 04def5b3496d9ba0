use alloc::vec::Vec;

use priviot_cipher::{KEY_BYTES, Key, Suite};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Epoch, Error, FRAME_BYTES_MAX, HEADER_BYTES, Header, SALT_BYTES, Salt, SenderId,
    salt::salted_key,
};

pub const EPOCH_LENGTH_DEFAULT: u32 = 1024;
pub const EPOCH_LENGTH_MAX: u32 = 1 << 16;

/// Opens, and could forge, the frames of one epoch. It leads to no other key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrameKey(pub Key);

/// A sender's chain key at one epoch. It leads to every later key and to no earlier one.
#[derive(Clone, Debug)]
pub struct Chain {
    sender: SenderId,
    suite: Suite,
    /// `None` once the last epoch is spent.
    epoch: Option<Epoch>,
    key: Key,
}

impl Chain {
    /// At [`Epoch::FIRST`], `key` is the root key.
    pub fn new(sender: SenderId, suite: Suite, epoch: Epoch, key: Key) -> Self {
        Self { sender, suite, epoch: Some(epoch), key }
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Gives this epoch's frame key, and forgets this epoch's chain key.
    pub fn advance(&mut self) -> Result<(Epoch, FrameKey), Error> {
        let epoch = self.epoch.ok_or(Error::EpochsExhausted)?;
        let mut nonce = Header { sender: self.sender, position: epoch.at(0) }.to_bytes();
        // No frame has format 0, so no frame has this nonce.
        nonce[0] = 0;
        let mut keys = Zeroizing::new([[0; KEY_BYTES]; 2]);
        let mut tag = Zeroizing::new([0; 16]);
        let tag = &mut tag[..self.suite.tag_bytes()];
        self.suite.seal(&self.key, &nonce, keys.as_flattened_mut(), tag);
        self.key = Key::new(keys[1]);
        self.epoch = epoch.next();
        Ok((epoch, FrameKey(Key::new(keys[0]))))
    }

    /// Walks forward until `target` is the current epoch. The caller bounds the distance.
    pub fn seek(&mut self, target: Epoch) {
        while self.epoch.is_some_and(|epoch| epoch < target) && self.advance().is_ok() {}
    }
}

/// Seals as a device does. Its state lives in memory only, so a chain that may reach a second
/// sealer must seal salted frames only: plain ones would repeat nonces.
#[derive(Debug)]
pub struct Sealer {
    chain: Chain,
    epoch_length: u32,
    open_epoch: Option<(Epoch, FrameKey)>,
    next_index: u32,
}

impl Sealer {
    pub fn new(chain: Chain, epoch_length: u32) -> Self {
        let epoch_length = epoch_length.clamp(1, EPOCH_LENGTH_MAX);
        Self { chain, epoch_length, open_epoch: None, next_index: 0 }
    }

    /// Ends the epoch, as a cold boot does.
    pub fn reboot(&mut self) {
        self.open_epoch = None;
    }

    /// Replaces the content of `frame` with the next frame.
    pub fn seal(&mut self, payload: &[u8], frame: &mut Vec<u8>) -> Result<(), Error> {
        self.seal_with(None, payload, frame)
    }

    /// The same, under a key that no other frame has.
    pub fn seal_salted(
        &mut self,
        salt: Salt,
        payload: &[u8],
        frame: &mut Vec<u8>,
    ) -> Result<(), Error> {
        self.seal_with(Some(salt.to_bytes()), payload, frame)
    }

    #[inline]
    fn seal_with(
        &mut self,
        salt: Option<[u8; SALT_BYTES]>,
        payload: &[u8],
        frame: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let suite = self.chain.suite;
        let payload_start = HEADER_BYTES + salt.map_or(0, |salt| salt.len());
        let frame_bytes = payload_start + payload.len() + suite.tag_bytes();
        if frame_bytes > FRAME_BYTES_MAX {
            return Err(Error::TooLong);
        }
        let (epoch, key) = match &self.open_epoch {
            Some(open) if self.next_index < self.epoch_length => open,
            _ => {
                let opened = self.chain.advance()?;
                self.next_index = 0;
                self.open_epoch.insert(opened)
            }
        };
        let position = epoch.at(self.next_index as u16);
        self.next_index += 1;
        let header = Header { sender: self.chain.sender, position }.to_bytes();
        frame.clear();
        frame.extend_from_slice(&header);
        frame.extend(salt.iter().flatten());
        frame.extend_from_slice(payload);
        frame.resize(frame_bytes, 0);
        let (message, tag) = frame[payload_start..].split_at_mut(payload.len());
        match salt {
            Some(salt) => suite.seal(&salted_key(&key.0, &salt), &header, message, tag),
            None => suite.seal(&key.0, &header, message, tag),
        }
        Ok(())
    }
}
