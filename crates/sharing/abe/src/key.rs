//! The key of a reader, a device or an agent.

use blstrs::Gt;
use priviot_error::{
    Code, Error, Result,
    setting::{ATTRIBUTES, POLICY},
};
use serde::{Deserialize, Serialize};

use crate::{
    Access, Capsule, Document, Parameters, Secret,
    capsule::altered,
    curve::Points,
    fabeo::{self, Failure, Side},
    formula::{Formula, Label},
};

/// What a key says of itself. Editing it gains nothing, since the key's points are made for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub name: String,
    pub serial: u32,
    /// None for a device that decrypts only through an agent.
    pub access: Option<Access>,
    pub authority: Parameters,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    pub holder: Holder,
    pub(crate) points: Points,
    /// Blinds the transformation key. A device derives its group key and its agents' secrets too.
    pub(crate) secret: Secret,
}

impl Document for Key {
    const KIND: &str = "attribute key";
    const SOURCE: &str = "priviot abe keygen";
}

impl Key {
    /// What this device shares with one agent, and with no other.
    pub fn pairing_secret(&self, agent: u32) -> Secret {
        pairing_secret(&self.secret, agent)
    }
}

pub(crate) fn pairing_secret(device: &Secret, agent: u32) -> Secret {
    Secret::derive("priviot 1 device and agent", &[device.expose(), &agent.to_le_bytes()])
}

impl Holder {
    pub(crate) fn side(&self) -> Option<Side> {
        let serial = Label::of_serial(self.serial);
        Some(match self.access.as_ref()? {
            Access::Policy(policy) => Side::Formula(Formula::of(policy).and_any(serial)),
            Access::Attributes(attributes) => Side::Labels(
                [Label::all_of(attributes), vec![Label::Holder(self.name.clone())], serial]
                    .concat(),
            ),
        })
    }

    /// The capsule's value, or under a transformation key a root of it.
    pub(crate) fn pair(&self, points: &Points, capsule: &Capsule) -> Result<Gt> {
        self.check_authority(capsule)?;
        let side = self.side().ok_or_else(|| self.refusal(capsule))?;
        let paired = fabeo::decapsulate(&side, points, &capsule.side(), &capsule.points);
        paired.map_err(|failure| match failure {
            Failure::Unsatisfied => self.refusal(capsule),
            Failure::BadKey => self.damaged(),
            Failure::BadCiphertext => Code::Tampered
                .error("the ciphertext has an invalid or missing curve point", altered().hint),
        })
    }

    /// With no cryptography, so it says only whether trying is worth while.
    pub fn check_can_open(&self, capsule: &Capsule) -> Result<()> {
        self.check_authority(capsule)?;
        let is_met = match (&self.access, &capsule.terms.access) {
            (Some(Access::Attributes(own)), Access::Policy(policy)) => {
                policy.admits(own, Some(&self.name))
            }
            (Some(Access::Policy(own)), Access::Attributes(attributes)) => {
                own.admits(attributes, None)
            }
            _ => false,
        };
        let is_revoked = capsule.terms.revoked.contains(&self.serial);
        if is_met && !is_revoked { Ok(()) } else { Err(self.refusal(capsule)) }
    }

    pub(crate) fn check_authority(&self, capsule: &Capsule) -> Result<()> {
        if capsule.terms.authority != self.authority.id() {
            return Err(Code::Denied.error(
                format!("the key of {:?} and the ciphertext have different authorities", self.name),
                "use a key from the authority whose public file it was encrypted with",
            ));
        }
        Ok(())
    }

    pub(crate) fn damaged(&self) -> Error {
        Code::BadInput.error(
            format!("the key of {:?} has an invalid or missing curve point", self.name),
            "ask the authority for a new key",
        )
    }

    /// Only explains: it is the missing points that keep the holder out.
    fn refusal(&self, capsule: &Capsule) -> Error {
        let name = &self.name;
        let wanted = &capsule.terms.access;
        let (cause, hint) = match (&self.access, wanted) {
            _ if capsule.terms.revoked.contains(&self.serial) => (
                format!("the key of {name:?} was revoked before this was encrypted"),
                "ask the authority for a new key".into(),
            ),
            (None, _) => (
                format!("the key of {name:?} has no attributes"),
                format!("decrypt through an agent, or issue the key with {ATTRIBUTES}"),
            ),
            (Some(own), _) if std::mem::discriminant(own) == std::mem::discriminant(wanted) => (
                format!("this has {wanted}, and the key of {name:?} has {own}"),
                format!(
                    "a key with {ATTRIBUTES} opens a {POLICY}, and a key with a {POLICY} opens {ATTRIBUTES}"
                ),
            ),
            (Some(own), _) => (
                format!("this has {wanted}, which the key of {name:?} does not meet with {own}"),
                "ask the authority for a key that does".into(),
            ),
        };
        Code::Denied.error(cause, hint)
    }
}
