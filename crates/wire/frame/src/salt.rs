//! Frames of a sealer whose state is a file, and so can be copied or restored. Such a sealer cannot
//! know which positions it has used, so each frame gets a key of its own from a random salt.

use alloc::vec::Vec;

use priviot_cipher::{KEY_BYTES, Key, Opening, Suite};
use zeroize::Zeroizing;

/// A salted frame's body starts with these.
pub const SALT_BYTES: usize = 18;

/// Tells apart the copies of one sealer that have opened the same epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunId(pub [u8; 8]);

impl RunId {
    /// Enough to tell one sender's runs apart.
    pub fn abridged(self) -> core::num::NonZeroU32 {
        let [a, b, c, d, ..] = self.0;
        core::num::NonZeroU32::MIN | u32::from_le_bytes([a, b, c, d])
    }
}

/// It is in the clear, and authentic if its frame is, since the frame's key depends on all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Salt {
    /// Random, and drawn when the epoch is opened.
    pub run: RunId,
    /// The epochs just before this one that the sealer left out on purpose.
    pub skipped_epochs: u16,
    /// Random, and drawn for each frame, in case the sealer's memory is restored too.
    pub fresh: [u8; 8],
}

impl Salt {
    /// The most that a sealer skips at once: an owner walks that far at no notable cost.
    pub const SKIPPED_EPOCHS_MAX: u16 = 1 << 15;

    pub(crate) fn to_bytes(self) -> [u8; SALT_BYTES] {
        let mut bytes = [0; SALT_BYTES];
        bytes[..8].copy_from_slice(&self.run.0);
        bytes[8..10].copy_from_slice(&self.skipped_epochs.to_be_bytes());
        bytes[10..].copy_from_slice(&self.fresh);
        bytes
    }

    /// The salt of a frame that [`open_frames`] has found authentic, if it has one.
    #[inline]
    pub fn of(opening: &Opening<'_>, suite: Suite) -> Option<Self> {
        if opening.sealed.len() != SALT_BYTES + opening.plaintext.len() + suite.tag_bytes() {
            return None;
        }
        let (run, rest) = opening.sealed.split_first_chunk()?;
        let (skipped_epochs, rest) = rest.split_first_chunk()?;
        Some(Self {
            run: RunId(*run),
            skipped_epochs: u16::from_be_bytes(*skipped_epochs),
            fresh: *rest.first_chunk()?,
        })
    }
}

pub(crate) fn salted_key(frame_key: &Key, salt: &[u8; SALT_BYTES]) -> Key {
    let mut material = Zeroizing::new([0; KEY_BYTES + SALT_BYTES]);
    material[..KEY_BYTES].copy_from_slice(frame_key.expose());
    material[KEY_BYTES..].copy_from_slice(salt);
    let derived = Zeroizing::new(blake3::derive_key("priviot 1 salted frame", &*material));
    Key::new(core::array::from_fn(|byte| derived[byte]))
}

/// [`Suite::open_many`] for frames with or without a salt. Nothing on the wire tells which a frame
/// is, so one that does not open is tried as salted. If it is, its `plaintext` gets shorter.
pub fn open_frames(suite: Suite, openings: &mut [Opening<'_>]) {
    suite.open_many(openings);
    let mut unopened = Vec::new();
    for opening in openings {
        if !opening.authentic
            && opening.plaintext.len() >= SALT_BYTES
            && let Some(salt) = opening.sealed.first_chunk()
        {
            unopened.push((salt, opening));
        }
    }
    let keys = Vec::from_iter(unopened.iter().map(|(salt, opening)| salted_key(opening.key, salt)));
    let mut salted = Vec::from_iter(unopened.iter_mut().zip(&keys).map(|((_, opening), key)| {
        opening.plaintext = &mut core::mem::take(&mut opening.plaintext)[SALT_BYTES..];
        Opening {
            key,
            nonce: opening.nonce,
            sealed: &opening.sealed[SALT_BYTES..],
            plaintext: &mut *opening.plaintext,
            authentic: false,
        }
    }));
    suite.open_many(&mut salted);
    let verdicts = Vec::from_iter(salted.iter().map(|opening| opening.authentic));
    for ((_, opening), authentic) in unopened.into_iter().zip(verdicts) {
        opening.authentic = authentic;
    }
}
