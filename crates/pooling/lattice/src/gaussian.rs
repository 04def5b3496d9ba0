//! The discrete Gaussian of the Homomorphic Encryption Standard, by a table that is read whole.

use std::{hint::black_box, sync::LazyLock};

use num_bigint::BigUint;

use crate::Random;

/// Entry k is 2^127 times the chance of a magnitude above k.
static TAILS: LazyLock<Vec<u128>> = LazyLock::new(tails);

pub struct Gaussian;

impl Gaussian {
    pub const SIGMA: f64 = 3.2;

    /// No sample has a greater magnitude.
    pub fn bound() -> usize {
        TAILS.len()
    }

    pub fn sample(random: &mut Random) -> i64 {
        Self::from_bits(u128::from_le_bytes(random.bytes()))
    }

    /// The top bit is the sign, and the rest is compared with every tail.
    pub fn from_bits(bits: u128) -> i64 {
        let rest = bits & (u128::MAX >> 1);
        let magnitude: i64 =
            TAILS.iter().map(|&tail| (rest.wrapping_sub(tail) >> 127) as i64).sum();
        let sign = black_box((bits as i128 >> 127) as i64);
        (magnitude ^ sign) - sign
    }
}

/// In fixed point, since a double holds less than half of an entry.
fn tails() -> Vec<u128> {
    const POINT: usize = 320;
    let one = BigUint::from(1u8) << POINT;
    // exp(1 / (2 sigma^2)) is exp(25 / 512).
    let terms = (1..60u32).scan(one.clone(), |term, k| {
        *term = &*term * 25u8 / (512 * k);
        Some(term.clone())
    });
    let growth = terms.sum::<BigUint>() + &one;
    let decay = (&one << POINT) / growth;
    let mut weights = vec![one.clone()];
    for x in 1..64 {
        let weight =
            (0..2 * x - 1).fold(weights[x - 1].clone(), |weight, _| (weight * &decay) >> POINT);
        weights.push(weight);
    }
    let total = weights.iter().sum::<BigUint>() * 2u8 - one;
    let tail = |from: usize| (weights[from..].iter().sum::<BigUint>() << 128) / &total;
    (1..64).filter_map(|from| u128::try_from(tail(from)).ok().filter(|&tail| tail > 0)).collect()
}
