use std::str::FromStr;

use bech32::{Bech32m, Hrp, primitives::decode::CheckedHrpstring};
use priviot_error::{Code, Error, Result};
use priviot_job::Identity;
use zeroize::Zeroizing;

const PREFIX: Hrp = Hrp::parse_unchecked("priviotrecovery");
const FORMAT: u8 = 1;

/// A member of the catalogue whose seed is kept on paper. It is written in Bech32m, which has no
/// look-alike characters, and whose checksum catches a slip of the pen.
#[derive(Debug)]
pub struct RecoveryKey(Identity);

impl RecoveryKey {
    pub fn generate() -> Self {
        Self(Identity::generate())
    }

    pub fn identity(&self) -> &Identity {
        &self.0
    }

    /// What it means that a new key could not be shown. Even a closed pipe is an error here.
    pub fn unseen(error: Error) -> Error {
        Code::Io.error(
            format!("the recovery key could not be shown: {error}"),
            "nothing was changed; run the command again where you can read its output",
        )
    }

    pub fn expose(&self) -> Zeroizing<String> {
        let bytes = Zeroizing::new([&[FORMAT], &self.0.expose_seed()[..]].concat());
        Zeroizing::new(bech32::encode::<Bech32m>(PREFIX, &bytes).expect("33 bytes fit in Bech32m"))
    }
}

impl FromStr for RecoveryKey {
    type Err = Error;

    /// Case, spaces and dashes do not count.
    fn from_str(text: &str) -> Result<Self> {
        let mut plain = Zeroizing::new(text.to_lowercase());
        plain.retain(|character| character.is_alphanumeric());
        let checked =
            CheckedHrpstring::new::<Bech32m>(&plain).ok().filter(|key| key.hrp() == PREFIX);
        let bytes = Zeroizing::new(checked.map_or_else(Vec::new, |key| key.byte_iter().collect()));
        match bytes.split_first().map(|(&format, seed)| (format, seed.try_into())) {
            Some((FORMAT, Ok(seed))) => Ok(Self(Identity::from_seed(Zeroizing::new(seed)))),
            Some((format, _)) if format > FORMAT => {
                Err(Error::newer_format("the recovery key", format))
            }
            _ => Err(Code::Denied.error(
                "this is not a recovery key, or it has a typing error",
                format!("type all of the key that `priviot init` showed; it starts with {PREFIX}1"),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_survives_being_copied_by_hand_but_not_a_slip_of_the_pen() {
        let key = RecoveryKey::generate();
        let text = key.expose();
        let groups = Vec::from_iter(text.as_bytes().chunks(4).map(String::from_utf8_lossy));
        let copied: RecoveryKey = groups.join("- ").to_uppercase().parse().unwrap();
        assert_eq!(copied.identity().public(), key.identity().public());
        for place in 0..text.len() {
            let mut slipped = text.to_string();
            slipped
                .replace_range(place..=place, if &text[place..=place] == "q" { "p" } else { "q" });
            assert_eq!(slipped.parse::<RecoveryKey>().unwrap_err().code, Code::Denied);
        }
    }
}
