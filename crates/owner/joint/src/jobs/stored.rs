//! Inputs that are sent once and used in many jobs. The host keeps the ciphertext and the home the
//! key, so it needs no enclave's sealing, and works on all of them.

use std::collections::BTreeMap;

use priviot_api::{Blob, BlobRef, PIECE_BYTES, Piece};
use priviot_catalogue::check_name;
use priviot_circuit::Bits;
use priviot_engine::joint::{STORED_CONTEXT, Secret};
use priviot_error::{Code, Error, Result};
use priviot_job::{Digest, SecretKey, encode};

use super::Jobs;

const FILE: &str = "stored-inputs";

type Stored = BTreeMap<String, (Digest, SecretKey)>;

impl Jobs<'_> {
    /// Sends the pieces that the host lacks.
    pub(super) fn upload(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        let held = self.session().cloud().count_pieces(BlobRef { digest })?;
        let mut lacking = (0..).zip(bytes.chunks(PIECE_BYTES)).skip(held as usize);
        lacking.try_for_each(|(number, piece)| {
            self.session()
                .cloud()
                .put_piece(Piece { digest, number, bytes: Blob(piece.into()) })
                .map(drop)
        })
    }

    fn stored(&self) -> Result<Stored> {
        Ok(self.session().load(FILE)?.unwrap_or_default())
    }

    pub fn store_input(&self, name: &str, bits: &Bits) -> Result<()> {
        self.require_server().and_then(|()| check_name("stored input", name))?;
        let _lock = self.session().home().lock("stored.lock")?;
        let mut stored = self.stored()?;
        if stored.contains_key(name) {
            return Err(Code::AlreadyExists.error(
                format!("an input is stored as {name:?} already"),
                "choose another name, or run `priviot job forget` on that one",
            ));
        }
        let key = SecretKey::generate();
        let sealed = key.seal(STORED_CONTEXT, &encode(bits));
        let digest = Digest(blake3::hash(&sealed).into());
        self.upload(digest, &sealed)?;
        stored.insert(name.into(), (digest, key));
        self.session().save(FILE, &stored)
    }

    pub(super) fn stored_secret(&self, name: &str) -> Result<Secret> {
        let stored = self.stored()?;
        let (digest, key) = stored.get(name).cloned().ok_or_else(|| {
            Error::unknown_name("stored input", name, stored.keys().map(String::as_str))
        })?;
        Ok(Secret::Stored(digest, key))
    }

    /// Destroys the key, and has the host drop the ciphertext.
    pub fn forget_input(&self, name: &str) -> Result<()> {
        let _lock = self.session().home().lock("stored.lock")?;
        let mut stored = self.stored()?;
        let Some((digest, _)) = stored.remove(name) else {
            return self.stored_secret(name).map(drop);
        };
        self.session().save(FILE, &stored)?;
        // Only an admin's token removes anything. Without its key the ciphertext is mere waste.
        self.session()
            .cloud()
            .remove_pieces(BlobRef { digest })
            .map(drop)
            .or_else(|error| if error.code == Code::Denied { Ok(()) } else { Err(error) })
    }
}
