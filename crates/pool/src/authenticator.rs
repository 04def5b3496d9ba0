//! A MAC that adds up: a secret linear form of the limbs, plus a secret pad for each contribution,
//! modulo 2^127 - 1. FV alone would let whoever adds ciphertexts add anything.

use num_bigint::BigUint;
use priviot_job::Digest;
use priviot_lattice::Random;

use crate::{ContributionId, moments};

pub const LIMBS: usize = 4;
const PRIME: u128 = u128::MAX >> 1;

fn value(secret: &[u8; 32], limbs: &[u64], contributions: &[ContributionId]) -> BigUint {
    let mut weights = Random::from_seed(&Digest::of("priviot 1 pool weights", &[secret]).0);
    let form: BigUint =
        limbs.iter().map(|&limb| BigUint::from(u128::from_le_bytes(weights.bytes())) * limb).sum();
    let pad = |id: &ContributionId| {
        BigUint::from_bytes_le(&Digest::of("priviot 1 pool pad", &[secret, &id.0]).0)
    };
    (form + contributions.iter().map(pad).sum::<BigUint>()) % PRIME
}

pub fn tag(secret: &[u8; 32], limbs: &[u64], id: ContributionId) -> Vec<u64> {
    moments::split(&value(secret, limbs, &[id]), LIMBS)
}

pub fn holds(
    secret: &[u8; 32],
    limbs: &[u64],
    contributions: &[ContributionId],
    tag: &[u64],
) -> bool {
    // Hashes are compared, so the time that this takes says nothing about the right tag.
    let digest = |value: BigUint| Digest::of("priviot 1 pool tag", &[secret, &value.to_bytes_le()]);
    digest(value(secret, limbs, contributions)) == digest(moments::join(tag) % PRIME)
}
