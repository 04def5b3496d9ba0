//! A MAC that adds up: secret linear forms of the remainders, plus secret pads for each
//! contribution, modulo their prime. FV alone would let whoever adds ciphertexts add anything.

use priviot_job::Digest;
use priviot_lattice::Random;

use crate::ContributionId;

/// A forger guesses each with a chance of 2^-60.
pub const FORMS: usize = 3;

pub fn tag(
    secret: &[u8; 32],
    prime: u64,
    remainders: &[u64],
    contributions: &[ContributionId],
) -> [u64; FORMS] {
    let source = |purpose, id: &[u8]| {
        Random::from_seed(&Digest::of(purpose, &[secret, &prime.to_le_bytes(), id]).0)
    };
    let mut tag = [0; FORMS];
    let prime = u128::from(prime);
    let mut add = |random: &mut Random, factor: u64| {
        for form in &mut tag {
            let weight = u128::from_le_bytes(random.bytes()) % prime;
            *form = ((u128::from(*form) + weight * u128::from(factor)) % prime) as u64;
        }
    };
    let weights = &mut source("priviot 1 pool weights", &[]);
    remainders.iter().for_each(|&remainder| add(weights, remainder));
    contributions.iter().for_each(|id| add(&mut source("priviot 1 pool pad", &id.0), 1));
    tag
}
