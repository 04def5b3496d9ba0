//! Where a server is, how to know it, and the token that it asks for.

use std::{fmt, str::FromStr};

use priviot_error::{Code, Error, Result};
use priviot_job::Digest;
use rustls::{pki_types::CertificateDer, server::ParsedCertificate};
use serde::{Deserialize, Serialize};
use zeroize::{Zeroize, ZeroizeOnDrop, Zeroizing};

const SCHEME: &str = "priviot://";

/// A bearer token. The server keeps only its hash.
#[derive(Clone, Serialize, Deserialize, Zeroize, ZeroizeOnDrop)]
pub struct Token(#[serde(with = "priviot_job::bytes")] pub [u8; 32]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenHash(pub Digest);

impl Token {
    pub fn generate() -> Self {
        Self(priviot_job::random())
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        let mut token = Self([0; 32]);
        hex::decode_to_slice(text, &mut token.0).ok().map(|()| token)
    }

    pub fn expose_hex(&self) -> Zeroizing<String> {
        Zeroizing::new(hex::encode(self.0))
    }

    pub fn hash(&self) -> TokenHash {
        TokenHash(Digest::of("priviot 1 token", &[&self.0]))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Token({})", self.hash().id())
    }
}

impl TokenHash {
    /// What people call the token by.
    pub fn id(&self) -> String {
        hex::encode(&self.0.0[..6])
    }
}

/// The SHA-256 of a certificate's public key, so that a renewal with the same key keeps the pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin(#[serde(with = "priviot_job::bytes")] [u8; 32]);

impl Pin {
    pub fn of(certificate: &CertificateDer<'_>) -> Result<Self, rustls::Error> {
        let key = ParsedCertificate::try_from(certificate)?.subject_public_key_info();
        let digest = ring::digest::digest(&ring::digest::SHA256, &key);
        Ok(Self(std::array::from_fn(|byte| digest.as_ref()[byte])))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// `host:port`.
    pub authority: String,
    /// Without one, the system's certificate authorities vouch for the host.
    pub pin: Option<Pin>,
}

impl Address {
    pub fn new(authority: &str, pin: Option<Pin>) -> Result<Self> {
        let parsed = authority.parse::<http::uri::Authority>().ok();
        if parsed.is_none_or(|parsed| parsed.port().is_none() || parsed.host().is_empty())
            || authority.contains('@')
        {
            return Err(Code::Usage
                .error(format!("{authority:?} is not an address"), "write it as HOST:PORT"));
        }
        Ok(Self { authority: authority.into(), pin })
    }
}

/// `priviot://TOKEN@HOST:PORT/PIN`, with nothing in it that a shell would expand.
#[derive(Clone, Debug)]
pub struct Invite {
    pub address: Address,
    pub token: Token,
}

impl Invite {
    pub fn expose(&self) -> String {
        let pin =
            self.address.pin.map(|pin| format!("/{}", hex::encode(pin.0))).unwrap_or_default();
        format!("{SCHEME}{}@{}{pin}", *self.token.expose_hex(), self.address.authority)
    }
}

impl FromStr for Invite {
    type Err = Error;

    /// The words around an invite do not count, so a command's whole output will do.
    fn from_str(text: &str) -> Result<Self> {
        let mut invites = text.split_whitespace().filter_map(|word| word.strip_prefix(SCHEME));
        let invite = invites.next();
        let another = invites.next();
        if another.is_some() {
            return Err(Code::Ambiguous.error("there are two invites here", "keep one"));
        }
        let parse = || {
            let (token, rest) = invite?.split_once('@')?;
            let (authority, pin) = match rest.split_once('/') {
                Some((authority, pin)) => (authority, Some(Pin(hex::FromHex::from_hex(pin).ok()?))),
                None => (rest, None),
            };
            Some(Self {
                address: Address::new(authority, pin).ok()?,
                token: Token::from_hex(token)?,
            })
        };
        parse().ok_or_else(|| {
            Code::Usage.error(
                "this is not a whole invite",
                format!("copy the whole line that starts with {SCHEME} from `priviot serve` or `priviot token add`"),
            )
        })
    }
}
