//! A measured amount of work on made-up data. It needs no clock, so an enclave can run it while
//! its host holds the watch.

use core::hint::black_box;

use serde::{Deserialize, Serialize};

use crate::{Cipher, Key, Suite};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Encrypt,
    Decrypt,
}

/// Messages one at a time, each from the key's bytes, with no associated data.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub cipher: Cipher,
    pub operation: Operation,
    pub message_bytes: u16,
    /// With none, a trial costs only what it takes to set up.
    pub messages: u16,
}

impl Trial {
    pub const MESSAGE_BYTES_MAX: u16 = 16 << 10;
    pub const TOTAL_BYTES_MAX: usize = 4 << 20;

    /// Fails if the trial is past a limit.
    pub fn run(self) -> aead::Result<()> {
        let length = usize::from(self.message_bytes);
        if self.message_bytes > Self::MESSAGE_BYTES_MAX
            || length * usize::from(self.messages) > Self::TOTAL_BYTES_MAX
        {
            return Err(aead::Error);
        }
        let suite = Suite::full(self.cipher);
        let key = Key::new([1; 16]);
        let nonce = &[2; 32][..self.cipher.nonce_bytes()];
        let tag = &mut [0; 16][..suite.tag_bytes()];
        let ciphertext = &mut [3; Self::MESSAGE_BYTES_MAX as usize][..length];
        let message = &mut [0; Self::MESSAGE_BYTES_MAX as usize][..length];
        if self.operation == Operation::Decrypt {
            suite.encrypt(&key, nonce, &[], ciphertext, tag)?;
        }
        for _ in 0..self.messages {
            message.copy_from_slice(ciphertext);
            let (key, message) = black_box((&key, &mut *message));
            match self.operation {
                Operation::Encrypt => suite.encrypt(key, nonce, &[], message, tag)?,
                Operation::Decrypt => suite.decrypt(key, nonce, &[], message, tag)?,
            }
        }
        Ok(())
    }
}
