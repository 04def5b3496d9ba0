//! Short group signatures (Boneh, Boyen and Shacham, CRYPTO 2004, section 6). A signature shows that
//! some current device made it, and only the authority can tell which.
//!
//! To revoke a device, the authority starts a new generation with a new key, and publishes a new
//! certificate `A` for each other device. A certificate is useless without the device's own `x`.

use std::{fmt, str::FromStr};

use blstrs::{G1Projective, G2Projective, Gt, Scalar};
use ff::Field;
use group::Group as _;
use priviot_error::{Code, Error, Result, setting::DEVICE};
use priviot_job::{Digest, encode};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Bulletin, Key, Secret,
    curve::{Coins, G1_BYTES, Points, Target, invalid_point, pairing_product, powers, read_g1},
    decode_exact,
};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Group {
    pub key: GroupKey,
    /// By serial number.
    pub certificates: Vec<(u32, Certificate)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct GroupKey {
    pub generation: u32,
    /// `u`, `v` and `h`; `w`.
    points: Points,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Certificate(#[serde(with = "priviot_job::bytes")] [u8; G1_BYTES]);

/// The authority's secrets for one generation.
pub(crate) struct Manager {
    generation: u32,
    gamma: Zeroizing<Scalar>,
    xi: Zeroizing<[Scalar; 2]>,
    h: G1Projective,
}

/// All that a device needs to sign with no pairing. It holds no secret, so an agent can compute it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SigningKit {
    key: GroupKey,
    certificate: Certificate,
    /// `e(A, g₂)`, `e(h, w)` and `e(h, g₂)`.
    pairings: [Target; 3],
}

pub struct Signer {
    key: GroupKey,
    bases: [G1Projective; 3],
    certificate: G1Projective,
    pairings: [Gt; 3],
    x: Zeroizing<Scalar>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GroupSignature {
    generation: u32,
    /// `T₁`, `T₂` and `T₃`: the certificate, encrypted to the authority.
    encrypted: Points,
    /// The challenge, then the responses for `α`, `β`, `x`, `δ₁` and `δ₂`.
    scalars: [[u8; 32]; 6],
}

/// A signature with what it signs, for the authority to open. As text it is hexadecimal.
#[derive(Clone, Serialize, Deserialize)]
pub struct Proof {
    pub digest: Digest,
    pub signature: GroupSignature,
}

fn member_secret(device: &Secret) -> Zeroizing<Scalar> {
    Coins::new("priviot 1 group member", &[device.expose()]).scalar().into()
}

fn inverse(scalar: &Scalar) -> Scalar {
    scalar.invert().expect("a random scalar is not zero")
}

impl Manager {
    pub fn new(seed: &Secret, generation: u32, salt: Digest) -> Self {
        let mut coins =
            Coins::new("priviot 1 group", &[seed.expose(), &generation.to_le_bytes(), &salt.0]);
        let [gamma, xi_1, xi_2, h] = std::array::from_fn(|_| coins.scalar());
        let h = G1Projective::generator() * h;
        Self { generation, gamma: gamma.into(), xi: [xi_1, xi_2].into(), h }
    }

    pub fn key(&self) -> GroupKey {
        let [u, v] = self.xi.map(|xi| self.h * inverse(&xi));
        let points = Points::new(&[u, v, self.h], &[G2Projective::generator() * *self.gamma]);
        GroupKey { generation: self.generation, points }
    }

    pub fn certify(&self, device: &Secret) -> Certificate {
        let exponent = Zeroizing::new(inverse(&(*self.gamma + *member_secret(device))));
        Certificate((G1Projective::generator() * *exponent).to_compressed())
    }

    /// The signer's certificate, if the signature is valid.
    pub fn open(&self, proof: &Proof) -> Option<Certificate> {
        let [t1, t2, t3] = self.key().verify(proof)?;
        Some(Certificate((t3 - t1 * self.xi[0] - t2 * self.xi[1]).to_compressed()))
    }
}

fn first_three(points: &Points) -> Option<[G1Projective; 3]> {
    Some([points.g1(0)?, points.g1(1)?, points.g1(2)?])
}

impl GroupKey {
    fn challenge(&self, digest: Digest, t: &Points, r: [G1Projective; 4], r3: &Gt) -> Scalar {
        let r = Points::new(&r, &[]);
        let r3 = Target::new(r3);
        Coins::new("priviot 1 group signature", &[&encode(self), &digest.0, &t.g1, &r.g1, &r3.0])
            .scalar()
    }

    /// `T₁`, `T₂` and `T₃`, if the signature is valid.
    fn verify(&self, Proof { digest, signature }: &Proof) -> Option<[G1Projective; 3]> {
        (signature.generation == self.generation && signature.encrypted.has_counts(3, 0))
            .then_some(())?;
        let [u, v, h] = first_three(&self.points)?;
        let w = self.points.g2(0)?;
        let [t1, t2, t3] = first_three(&signature.encrypted)?;
        let [c, alpha, beta, x, delta_1, delta_2] =
            signature.scalars.map(|bytes| Scalar::from_bytes_be(&bytes).into_option());
        let c = c?;
        let alpha = alpha?;
        let beta = beta?;
        let x = x?;
        let delta_1 = delta_1?;
        let delta_2 = delta_2?;
        let r = [u * alpha - t1 * c, v * beta - t2 * c, t1 * x - u * delta_1, t2 * x - v * delta_2];
        let with_g2 = t3 * x - h * (delta_1 + delta_2) - G1Projective::generator() * c;
        let with_w = t3 * c - h * (alpha + beta);
        let r3 = pairing_product(&[(with_g2, G2Projective::generator()), (with_w, w)]);
        (self.challenge(*digest, &signature.encrypted, r, &r3) == c).then_some([t1, t2, t3])
    }
}

impl Bulletin {
    /// It takes three pairings.
    pub fn signing_kit(&self, device: u32) -> Result<SigningKit> {
        let Group { key, certificates } = &self.notice.group;
        let Some((_, certificate)) = certificates.iter().find(|(serial, _)| *serial == device)
        else {
            return Err(Code::Denied.error(
                "the authority's public file does not list this key as a current device",
                format!("it is revoked, newer than that file, or was not issued with {DEVICE}"),
            ));
        };
        let points = || Some((read_g1(&certificate.0)?, key.points.g1(2)?, key.points.g2(0)?));
        let (a, h, w) = points().ok_or_else(invalid_point)?;
        let g2 = G2Projective::generator();
        let pairings =
            [(a, g2), (h, w), (h, g2)].map(|pair| Target::new(&pairing_product(&[pair])));
        Ok(SigningKit { key: key.clone(), certificate: certificate.clone(), pairings })
    }

    /// Succeeds if a device that this bulletin lists has signed.
    pub fn verify(&self, proof: &Proof) -> Result<()> {
        let theirs = proof.signature.generation;
        let ours = self.generation();
        let (cause, hint) = match self.notice.group.key.verify(proof) {
            Some(_) => return Ok(()),
            None if theirs < ours => (
                "the peer signs with a key from before the last revocation",
                "it is revoked, or needs the authority's newest public file",
            ),
            None if theirs > ours => (
                "the peer claims a newer revocation than is known here",
                "bring the authority's newest public file here, or run `priviot abe provision`",
            ),
            None => (
                "the peer's group signature is not valid",
                "it is no device of this authority, or the conversation was tampered with",
            ),
        };
        Err(Code::Denied.error(cause, hint))
    }
}

impl Signer {
    pub fn new(device: &Key, kit: SigningKit) -> Result<Self> {
        let read = || {
            let [a, b, c] = kit.pairings.each_ref().map(Target::read);
            Some((first_three(&kit.key.points)?, read_g1(&kit.certificate.0)?, [a?, b?, c?]))
        };
        let (bases, certificate, pairings) = read().ok_or_else(invalid_point)?;
        Ok(Self { key: kit.key, bases, certificate, pairings, x: member_secret(&device.secret) })
    }

    pub fn sign(&self, digest: Digest) -> GroupSignature {
        let [u, v, h] = self.bases;
        let x = *self.x;
        let mut coins = Coins::fresh();
        let [alpha, beta, r_alpha, r_beta, r_x, r_delta_1, r_delta_2] =
            std::array::from_fn(|_| coins.scalar());
        let t1 = u * alpha;
        let t2 = v * beta;
        let t3 = self.certificate + h * (alpha + beta);
        let r =
            [u * r_alpha, v * r_beta, u * (alpha * r_x - r_delta_1), v * (beta * r_x - r_delta_2)];
        let [a_g2, h_w, h_g2] = self.pairings;
        let r3 = powers(&[
            (a_g2, r_x),
            (h_w, -(r_alpha + r_beta)),
            (h_g2, (alpha + beta) * r_x - r_delta_1 - r_delta_2),
        ]);
        let encrypted = Points::new(&[t1, t2, t3], &[]);
        let c = self.key.challenge(digest, &encrypted, r, &r3);
        let scalars = [
            c,
            r_alpha + c * alpha,
            r_beta + c * beta,
            r_x + c * x,
            r_delta_1 + c * x * alpha,
            r_delta_2 + c * x * beta,
        ];
        let scalars = scalars.map(|scalar| scalar.to_bytes_be());
        GroupSignature { generation: self.key.generation, encrypted, scalars }
    }
}

impl Proof {
    pub fn generation(&self) -> u32 {
        self.signature.generation
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(encode(self)))
    }
}

impl FromStr for Proof {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        hex::decode(text.trim()).ok().as_deref().and_then(decode_exact).ok_or_else(|| {
            Code::BadInput
                .error("this is not a group signature", "copy all of the one that a device logged")
        })
    }
}
