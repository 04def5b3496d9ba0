//! A number as decimal digits of one width, with no branch or look-up that depends on it. They are
//! not the shortest, but enough to read back as the very same number.

use priviot_learn::oblivious::{Mask, opaque};

const DIGITS: usize = 19;
/// A sign, `0.`, the digits, and an exponent such as `e-012`.
pub const WIDTH: usize = 3 + DIGITS + 5;
/// Of the last bit of a subnormal number.
const LOWEST_EXPONENT: i32 = -1074;

/// A power of two, as a number from 1 to 10 with 60 bits after its point, and a power of ten.
#[derive(Clone, Copy)]
struct Power {
    mantissa: u64,
    exponent: i64,
}

/// Each power of two that an `f64` can have is the product of one of each.
const COARSE: [Power; 64] = powers(LOWEST_EXPONENT, 32);
const FINE: [Power; 32] = powers(0, 1);

const fn powers<const COUNT: usize>(first: i32, step: i32) -> [Power; COUNT] {
    const ONE: u128 = 1 << 120;
    let mut powers = [Power { mantissa: 0, exponent: 0 }; COUNT];
    let mut mantissa = ONE;
    let mut exponent = 0;
    let mut twos = 0;
    let mut index = 0;
    while index < COUNT {
        let wanted = first + index as i32 * step;
        if twos == wanted {
            powers[index] = Power { mantissa: (mantissa >> 60) as u64, exponent };
            index += 1;
        } else if twos < wanted {
            mantissa *= 2;
            twos += 1;
        } else {
            mantissa /= 2;
            twos -= 1;
        }
        if mantissa >= 10 * ONE {
            mantissa /= 10;
            exponent += 1;
        } else if mantissa < ONE {
            mantissa *= 10;
            exponent -= 1;
        }
    }
    powers
}

fn pick<const COUNT: usize>(powers: &[Power; COUNT], wanted: u64) -> Power {
    let masks: [Mask; COUNT] = std::array::from_fn(|index| opaque(index as u64 == wanted));
    powers.iter().zip(masks).fold(Power { mantissa: 0, exponent: 0 }, |picked, (own, is_it)| {
        Power {
            mantissa: picked.mantissa | own.mantissa & is_it,
            exponent: picked.exponent | own.exponent & is_it as i64,
        }
    })
}

fn write_digits(mut number: u64, digits: &mut [u8]) {
    for digit in digits.iter_mut().rev() {
        *digit = b'0' | (number % 10) as u8;
        number /= 10;
    }
}

fn choose(mask: Mask, set: u8, clear: u8) -> u8 {
    set & mask as u8 | clear & !mask as u8
}

/// `null` and spaces, unless it is finite.
pub fn digits(number: f64) -> [u8; WIDTH] {
    let bits = number.to_bits();
    let biased = bits >> 52 & 0x7ff;
    let is_normal = opaque(biased != 0);
    let mantissa = bits & ((1 << 52) - 1) | is_normal & 1 << 52;
    let twos = biased.wrapping_add(is_normal);
    let coarse = pick(&COARSE, twos / 32);
    let fine = pick(&FINE, twos % 32);
    // The mantissa's last bit is then worth 10 to 1,000 of the last digit, and the error below two.
    let scale = (u128::from(coarse.mantissa) * u128::from(fine.mantissa)) >> 63;
    let decimal = (u128::from(mantissa) * scale * 10 + (1 << 56)) >> 57;
    let exponent = coarse.exponent + fine.exponent - 1 + DIGITS as i64;

    let mut text = *b" 0.0000000000000000000e+000";
    text[0] = choose(opaque(bits >> 63 == 1), b'-', b' ');
    write_digits(decimal as u64, &mut text[3..][..DIGITS]);
    text[WIDTH - 4] = choose(opaque(exponent < 0), b'-', b'+');
    write_digits(exponent.unsigned_abs(), &mut text[WIDTH - 3..]);
    let is_finite = opaque(biased != 0x7ff);
    let null = b"null".iter().chain(std::iter::repeat(&b' '));
    text.iter_mut().zip(null).for_each(|(own, null)| *own = choose(is_finite, *own, *null));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_exponent_read_back_to_the_bit() {
        let mut random = fastrand::Rng::with_seed(1);
        for exponent in 0..0x7ff {
            let edges = [0, 1, (1 << 52) - 1];
            for fraction in edges.into_iter().chain([(); 20].map(|()| random.u64(..1 << 52))) {
                let bits = random.u64(..2) << 63 | exponent << 52 | fraction;
                let read: f64 = serde_json::from_slice(&digits(f64::from_bits(bits))).unwrap();
                assert_eq!(read.to_bits(), bits);
            }
        }
    }
}
