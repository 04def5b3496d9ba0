//! BLS12-381 as the schemes here need it. A point that is read from bytes lies in its prime-order
//! group and is not the identity.

use blstrs::{
    Bls12, Compress, G1Affine, G1Projective, G2Affine, G2Prepared, G2Projective, Gt, Scalar,
};
use group::Group;
use pairing::{MillerLoopResult, MultiMillerLoop};
use priviot_error::{Code, Error};
use serde::{Deserialize, Serialize};
use subtle::{ConditionallySelectable, ConstantTimeEq};
use zeroize::{Zeroize, ZeroizeOnDrop, Zeroizing};

pub const G1_BYTES: usize = 48;
const G2_BYTES: usize = 96;
const GT_BYTES: usize = 288;

/// Compressed points, each checked only when it is used.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, Zeroize, ZeroizeOnDrop)]
pub struct Points {
    #[serde(with = "priviot_job::bytes")]
    pub g1: Vec<u8>,
    #[serde(with = "priviot_job::bytes")]
    pub g2: Vec<u8>,
}

/// A compressed element of the target group.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, Zeroize, ZeroizeOnDrop)]
pub struct Target(#[serde(with = "priviot_job::bytes")] pub [u8; GT_BYTES]);

/// Uniform scalars, drawn from a seed.
pub struct Coins(blake3::OutputReader);

impl Coins {
    pub fn new(purpose: &str, parts: &[&[u8]]) -> Self {
        let seed = crate::Secret::derive(purpose, parts);
        Self(blake3::Hasher::new_keyed(seed.expose()).finalize_xof())
    }

    pub fn fresh() -> Self {
        Self::new("priviot 1 fresh coins", &[crate::Secret::generate().expose()])
    }

    pub fn scalar(&mut self) -> Scalar {
        let mut wide = Zeroizing::new([0; 64]);
        self.0.fill(&mut *wide);
        Scalar::from_be_bytes_mod_order(&*wide)
    }
}

impl Points {
    pub fn new(g1: &[G1Projective], g2: &[G2Projective]) -> Self {
        let mut points = Self {
            g1: Vec::with_capacity(g1.len() * G1_BYTES),
            g2: Vec::with_capacity(g2.len() * G2_BYTES),
        };
        points.g1.extend(g1.iter().flat_map(G1Projective::to_compressed));
        points.g2.extend(g2.iter().flat_map(G2Projective::to_compressed));
        points
    }

    pub fn has_counts(&self, g1: usize, g2: usize) -> bool {
        (self.g1.len(), self.g2.len()) == (g1 * G1_BYTES, g2 * G2_BYTES)
    }

    pub fn g1(&self, index: usize) -> Option<G1Projective> {
        read_g1(self.g1.as_chunks().0.get(index)?)
    }

    pub fn g2(&self, index: usize) -> Option<G2Projective> {
        let point = G2Affine::from_compressed(self.g2.as_chunks().0.get(index)?).into_option()?;
        Some(G2Projective::from(point)).filter(|point| !bool::from(point.is_identity()))
    }

    pub fn times(&self, factor: &Scalar) -> Option<Self> {
        let g1 = (0..self.g1.len() / G1_BYTES).map(|index| Some(self.g1(index)? * factor));
        let g2 = (0..self.g2.len() / G2_BYTES).map(|index| Some(self.g2(index)? * factor));
        Some(Self::new(&g1.collect::<Option<Vec<_>>>()?, &g2.collect::<Option<Vec<_>>>()?))
    }
}

impl ConstantTimeEq for Points {
    fn ct_eq(&self, other: &Self) -> subtle::Choice {
        self.g1.ct_eq(&other.g1) & self.g2.ct_eq(&other.g2)
    }
}

pub fn read_g1(bytes: &[u8; G1_BYTES]) -> Option<G1Projective> {
    let point = G1Projective::from(G1Affine::from_compressed(bytes).into_option()?);
    (!bool::from(point.is_identity())).then_some(point)
}

impl Target {
    /// The identity has no compressed form, and blstrs would panic. It gets zeros, which never read.
    pub fn new(element: &Gt) -> Self {
        let mut bytes = Self([0; GT_BYTES]);
        if !bool::from(element.is_identity()) {
            element.write_compressed(&mut bytes.0[..]).expect("the buffer has an element's size");
        }
        bytes
    }

    pub fn read(&self) -> Option<Gt> {
        Gt::read_compressed(&self.0[..]).ok()
    }
}

/// With one final exponentiation for all of them.
pub fn pairing_product(pairs: &[(G1Projective, G2Projective)]) -> Gt {
    let prepared: Vec<(G1Affine, G2Prepared)> =
        pairs.iter().map(|(p, q)| (p.into(), G2Affine::from(q).into())).collect();
    let terms: Vec<_> = prepared.iter().map(|(p, q)| (p, q)).collect();
    Bls12::multi_miller_loop(&terms).final_exponentiation()
}

/// The product of powers, with no branch or address that depends on an exponent. blstrs's own
/// `Gt * Scalar` branches on each bit.
pub fn powers(terms: &[(Gt, Scalar)]) -> Gt {
    let windows: Vec<([Gt; 16], _)> = (terms.iter())
        .map(|(base, exponent)| {
            let mut table = [Gt::identity(); 16];
            (1..16).for_each(|digit| table[digit] = table[digit - 1] + base);
            (table, Zeroizing::new(exponent.to_bytes_be()))
        })
        .collect();
    let mut product = Gt::identity();
    for (byte, shift) in (0..32).flat_map(|byte| [(byte, 4), (byte, 0)]) {
        product = product.double().double().double().double();
        for (table, exponent) in &windows {
            product += look_up(table, exponent[byte] >> shift & 15);
        }
    }
    product
}

#[expect(unsafe_code, reason = "blstrs has no constant-time selection in the target group")]
fn look_up(table: &[Gt; 16], digit: u8) -> Gt {
    type Limbs = [u64; 72];
    let mut chosen: Limbs = [0; 72];
    for (entry, place) in table.iter().zip(0_u8..) {
        // SAFETY: `Gt` is a transparent wrapper of blst's C struct of 72 limbs, with no padding.
        let limbs = unsafe { std::mem::transmute::<Gt, Limbs>(*entry) };
        let is_chosen = place.ct_eq(&digit);
        chosen
            .iter_mut()
            .zip(&limbs)
            .for_each(|(own, limb)| own.conditional_assign(limb, is_chosen));
    }
    // SAFETY: these are the limbs of one entry, since the digit is below 16.
    unsafe { std::mem::transmute::<Limbs, Gt>(chosen) }
}

pub(crate) fn invalid_point() -> Error {
    Code::BadInput
        .error("the authority's public key has an invalid curve point", "ask for the file again")
}

#[cfg(test)]
mod tests {
    use ff::Field;

    use super::*;

    #[test]
    fn powers_agree_with_the_library() {
        let mut coins = Coins::new("test", &[]);
        let base = Gt::generator() * coins.scalar();
        let other = coins.scalar();
        for exponent in [Scalar::ZERO, Scalar::ONE, -Scalar::ONE, coins.scalar()] {
            let found = powers(&[(base, exponent), (Gt::generator(), other)]);
            assert_eq!(found, base * exponent + Gt::generator() * other);
        }
    }

    #[test]
    fn the_identity_and_strangers_do_not_read_as_targets() {
        assert_eq!(Target::new(&Gt::generator()).read(), Some(Gt::generator()));
        assert_eq!(Target::new(&Gt::identity()).read(), None);
        assert_eq!(Target([1; GT_BYTES]).read(), None);
        assert_eq!(Target([0xff; GT_BYTES]).read(), None);
    }
}
