//! The ciphers by name, with their parameters.

use aead::array::typenum::Unsigned;
use serde::{Deserialize, Serialize};

use crate::{Suite, mode::Mode};

macro_rules! catalogue {
    ($($(#[$attribute:meta])* $variant:ident $name:literal $title:literal $tags:expr,)*) => {
        /// The order of the variants is part of the job protocol: add new ones at the end.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Cipher {
            $($(#[$attribute])* #[serde(rename = $name)] $variant,)*
        }

        impl Cipher {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The exact member and version, as its designers write it.
            pub fn title(self) -> &'static str {
                match self { $(Self::$variant => $title,)* }
            }

            /// The tag lengths that a sender may choose, shortest first.
            pub fn tag_lengths(self) -> &'static [u8] {
                match self { $(Self::$variant => &$tags,)* }
            }
        }
    };
}

catalogue! {
    #[default]
    AsconAead128 "ascon-aead128" "Ascon-AEAD128" [8, 9, 10, 11, 12, 13, 14, 15, 16],
    Aes128Gcm "aes-128-gcm" "AES-128-GCM" [16],
    Aes128Ccm "aes-128-ccm" "AES-128-CCM" [8, 10, 12, 14, 16],
    Ascon128V12 "ascon-128-v1.2" "Ascon-128 v1.2" [16],
    Elephant "elephant" "Elephant v2 (Dumbo)" [8],
    GiftCofb "gift-cofb" "GIFT-COFB" [16],
    Grain128Aead "grain-128aead" "Grain-128AEADv2" [8],
    Isap "isap" "ISAP-A-128a" [16],
    PhotonBeetle "photon-beetle" "PHOTON-Beetle-AEAD[128]" [16],
    Romulus "romulus" "Romulus-N v1.3" [16],
    Sparkle "sparkle" "Schwaemm256-128" [16],
    TinyJambu "tinyjambu" "TinyJAMBU-128 v2" [8],
    Xoodyak "xoodyak" "Xoodyak" [16],
}

/// Evaluates `$body` with `$mode` naming the [`Mode`] of `$suite`.
macro_rules! with_mode {
    ($suite:expr, $mode:ident => $body:expr) => {
        with_mode!($suite, $mode, $body;
            (AsconAead128, _) => crate::ascon::Aead128,
            (Aes128Gcm, _) => crate::gcm::Gcm,
            // CCM authenticates its tag length, so a short tag is not a prefix of the long one.
            (Aes128Ccm, 8) => crate::stream::Ccm<aead::consts::U8>,
            (Aes128Ccm, 10) => crate::stream::Ccm<aead::consts::U10>,
            (Aes128Ccm, 12) => crate::stream::Ccm<aead::consts::U12>,
            (Aes128Ccm, 14) => crate::stream::Ccm<aead::consts::U14>,
            (Aes128Ccm, _) => crate::stream::Ccm<aead::consts::U16>,
            (Ascon128V12, _) => crate::ascon::Ascon128V12,
            (Elephant, _) => crate::elephant::Dumbo,
            (GiftCofb, _) => crate::gift_cofb::GiftCofb,
            (Grain128Aead, _) => crate::grain::Grain128AeadV2,
            (Isap, _) => crate::stream::Isap,
            (PhotonBeetle, _) => crate::photon_beetle::PhotonBeetle128,
            (Romulus, _) => crate::romulus::RomulusN,
            (Sparkle, _) => crate::sparkle::Schwaemm256,
            (TinyJambu, _) => crate::tinyjambu::TinyJambu128,
            (Xoodyak, _) => crate::xoodyak::Xoodyak,
        )
    };
    ($suite:expr, $mode:ident, $body:expr; $(($cipher:ident, $tag:pat) => $type:ty,)*) => {
        match ($suite.cipher(), $suite.tag_bytes()) {
            $((Cipher::$cipher, $tag) => {
                type $mode = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_mode;

impl Cipher {
    pub fn nonce_bytes(self) -> usize {
        with_mode!(Suite::full(self), M => <M as Mode>::NonceSize::USIZE)
    }

    /// The publication that makes it a standard, if there is one.
    pub fn standard(self) -> Option<&'static str> {
        match self {
            Self::AsconAead128 => Some("NIST SP 800-232"),
            Self::Aes128Gcm => Some("NIST SP 800-38D"),
            Self::Aes128Ccm => Some("NIST SP 800-38C"),
            _ => None,
        }
    }
}
