//! Arithmetic on single words. It takes variable time.

pub(crate) fn multiply(a: u64, b: u64, modulus: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(modulus)) as u64
}

pub(crate) fn power(base: u64, exponent: u64, modulus: u64) -> u64 {
    (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |result, bit| {
        let square = multiply(result, result, modulus);
        if exponent >> bit & 1 == 1 { multiply(square, base, modulus) } else { square }
    })
}

pub(crate) fn inverse(value: u64, prime: u64) -> u64 {
    power(value, prime - 2, prime)
}

/// Miller and Rabin's test, with bases that decide every 64-bit number.
pub fn is_prime(number: u64) -> bool {
    const BASES: [u64; 12] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37];
    if number < 2 || BASES.iter().any(|&base| number.is_multiple_of(base)) {
        return BASES.contains(&number);
    }
    let twos = (number - 1).trailing_zeros();
    BASES.iter().all(|&base| {
        let first = power(base, (number - 1) >> twos, number);
        let squares = std::iter::successors(Some(first), |&x| Some(multiply(x, x, number)));
        first == 1 || squares.take(twos as usize).any(|x| x == number - 1)
    })
}

/// The primes below 2^`bits` that are 1 modulo `step`, largest first.
pub fn primes(bits: u32, step: u64) -> impl Iterator<Item = u64> {
    let below = 1u64.checked_shl(bits).map_or(u64::MAX, |limit| limit - 1).saturating_sub(1);
    let most = below.checked_div(step).unwrap_or(0);
    (1..=most).rev().map(move |times| times * step + 1).filter(|&number| is_prime(number))
}

/// The powers of a root of x^`length` + 1, in bit-reversed order. The length is a power of two, and
/// the prime is 1 modulo twice that.
pub(crate) fn twiddles(length: usize, prime: u64) -> Vec<u64> {
    let root = (2..prime)
        .map(|base| power(base, (prime - 1) / (2 * length as u64), prime))
        .find(|&root| power(root, length as u64, prime) == prime - 1)
        .expect("half of all bases give a root");
    let mut table = vec![1];
    while table.len() < length {
        let step = power(root, (length / table.len() / 2) as u64, prime);
        let more: Vec<_> = table.iter().map(|&earlier| multiply(earlier, step, prime)).collect();
        table.extend(more);
    }
    table
}
