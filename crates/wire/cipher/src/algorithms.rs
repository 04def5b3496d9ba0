//! Each cipher as a type with the RustCrypto [`aead`] traits.

use aead::{AeadCore, AeadInOut, KeyInit, KeySizeUser, TagPosition, consts::U16, inout::InOutBuf};

use crate::mode::{Direction, Mode, Nonce, Tag};

pub type AsconAead128 = Algorithm<crate::ascon::Aead128>;
pub type Aes128Gcm = Algorithm<crate::gcm::Gcm>;
pub type Aes128Ccm<TagSize = U16> = Algorithm<crate::stream::Ccm<TagSize>>;
pub type Ascon128V12 = Algorithm<crate::ascon::Ascon128V12>;
pub type Dumbo = Algorithm<crate::elephant::Dumbo>;
pub type GiftCofb = Algorithm<crate::gift_cofb::GiftCofb>;
pub type Grain128AeadV2 = Algorithm<crate::grain::Grain128AeadV2>;
pub type IsapA128a = Algorithm<crate::stream::Isap>;
pub type PhotonBeetle128 = Algorithm<crate::photon_beetle::PhotonBeetle128>;
pub type RomulusN = Algorithm<crate::romulus::RomulusN>;
pub type Schwaemm256 = Algorithm<crate::sparkle::Schwaemm256>;
pub type TinyJambu128 = Algorithm<crate::tinyjambu::TinyJambu128>;
pub type Xoodyak = Algorithm<crate::xoodyak::Xoodyak>;

/// A cipher with its key. A decryption that fails leaves zeros in the output.
pub struct Algorithm<M>(M);

impl<M> KeySizeUser for Algorithm<M> {
    type KeySize = U16;
}

impl<M: Mode> KeyInit for Algorithm<M> {
    fn new(key: &aead::Key<Self>) -> Self {
        Self(M::new(&key.0))
    }
}

impl<M: Mode> AeadCore for Algorithm<M> {
    type NonceSize = M::NonceSize;
    type TagSize = M::TagSize;
    const TAG_POSITION: TagPosition = TagPosition::Postfix;
}

impl<M: Mode> AeadInOut for Algorithm<M> {
    fn encrypt_inout_detached(
        &self,
        nonce: &Nonce<M>,
        associated_data: &[u8],
        buffer: InOutBuf<'_, '_, u8>,
    ) -> aead::Result<Tag<M>> {
        self.0.crypt(Direction::Encrypt, nonce, associated_data, buffer.into_out_with_copied_in())
    }

    fn decrypt_inout_detached(
        &self,
        nonce: &Nonce<M>,
        associated_data: &[u8],
        buffer: InOutBuf<'_, '_, u8>,
        tag: &Tag<M>,
    ) -> aead::Result<()> {
        self.0.open(nonce, associated_data, buffer.into_out_with_copied_in(), tag)
    }
}
