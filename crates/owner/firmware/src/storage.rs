//! What a device keeps in EEPROM or flash. `docs/reference/formats.md` gives the bytes.

use crc::{CRC_32_ISO_HDLC, Crc};
use priviot_error::{Code, Result};
use priviot_frame::{Cipher, EPOCH_LENGTH_MAX, Key, SenderId, Suite};
use zeroize::Zeroizing;

pub const RECORD_BYTES: usize = 32;
const FORMAT: u8 = 1;
const ERASED: u8 = 0xff;
const SLOT_BYTES_MAX: usize = 256 << 10;

/// In the order of their ids, from 1, as in `priviot.h`.
pub const CIPHER_NAMES: [&str; 13] = [
    "ascon-aead128",
    "aes-128-gcm",
    "aes-128-ccm",
    "ascon-128-v1.2",
    "elephant",
    "gift-cofb",
    "grain-128aead",
    "isap",
    "photon-beetle",
    "romulus",
    "sparkle",
    "tinyjambu",
    "xoodyak",
];

pub fn cipher_id(cipher: Cipher) -> u8 {
    let index = CIPHER_NAMES.iter().position(|name| *name == cipher.name());
    index.expect("every cipher is listed") as u8 + 1
}

/// A new sender as its device stores it. It may reach one device once: a second use starts the
/// key chain again, and repeats nonces.
pub struct Record(Zeroizing<[u8; RECORD_BYTES]>);

impl Record {
    pub fn new(sender: SenderId, suite: Suite, epoch_length: u32, root_key: &Key) -> Self {
        let last_index = (epoch_length.clamp(1, EPOCH_LENGTH_MAX) - 1) as u16;
        let mut bytes = Zeroizing::new([0; RECORD_BYTES]);
        bytes[..3].copy_from_slice(&[FORMAT, cipher_id(suite.cipher()), suite.tag_bytes() as u8]);
        bytes[3..7].copy_from_slice(&sender.0.to_be_bytes());
        bytes[10..12].copy_from_slice(&last_index.to_be_bytes());
        bytes[12..28].copy_from_slice(root_key.expose());
        let checksum = Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(&bytes[..28]);
        bytes[28..].copy_from_slice(&checksum.to_le_bytes());
        Self(bytes)
    }

    pub fn expose(&self) -> &[u8; RECORD_BYTES] {
        &self.0
    }

    pub(crate) fn sender_bytes(&self) -> &[u8] {
        &self.0[3..7]
    }

    /// Covers every slot, so that writing it also erases an earlier key.
    pub fn image(&self, geometry: Geometry) -> Zeroizing<Vec<u8>> {
        let mut image = Zeroizing::new(vec![ERASED; geometry.slots * geometry.slot_bytes]);
        image[..RECORD_BYTES].copy_from_slice(self.expose());
        image
    }
}

/// How a device's storage hooks lay out their slots.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    slots: usize,
    slot_bytes: usize,
}

impl Geometry {
    pub fn new(slots: usize, slot_bytes: usize) -> Result<Self> {
        if !(2..=255).contains(&slots) {
            return Err(Code::Usage.error(
                format!("a device has 2 to 255 storage slots, not {slots}"),
                "give the number in the firmware's priviot_storage",
            ));
        }
        if !(RECORD_BYTES..=SLOT_BYTES_MAX).contains(&slot_bytes) {
            return Err(Code::Usage.error(
                format!("a slot has {RECORD_BYTES} to {SLOT_BYTES_MAX} bytes, not {slot_bytes}"),
                "give 32 for EEPROM, or the size of an erase unit for flash",
            ));
        }
        Ok(Self { slots, slot_bytes })
    }
}
