//! Integers as their remainders modulo six primes. Remainders add up with no carry, so those of a
//! total depend on the total alone, and not on how the owners' values made it up.

use num_bigint::{BigInt, Sign};

/// Their product holds 254 bits of a product, 40 of rows, 16 of owners and a sign.
pub const PRIMES: [u64; 6] = [TOP - 93, TOP - 107, TOP - 173, TOP - 179, TOP - 257, TOP - 279];
const TOP: u64 = 1 << 60;

pub fn of(value: &BigInt, prime: u64) -> u64 {
    let rest = u64::try_from(value.magnitude() % prime).expect("it is below the prime");
    if value.sign() == Sign::Minus { (prime - rest) % prime } else { rest }
}

/// From one list of remainders for each prime, the integers nearest to zero that have them.
pub fn combine(lists: &[&[u64]]) -> Vec<BigInt> {
    let range: BigInt = PRIMES.into_iter().product();
    let units = PRIMES.map(|prime| {
        let others = &range / prime;
        others.modinv(&prime.into()).expect("the primes differ") * others
    });
    let half = &range >> 1;
    let value = |place: usize| {
        let sum: BigInt = units.iter().zip(lists).map(|(unit, list)| unit * list[place]).sum();
        (sum + &half) % &range - &half
    };
    (0..lists[0].len()).map(value).collect()
}
