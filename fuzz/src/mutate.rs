//! Changes that libFuzzer's own would seldom hit upon: extreme numbers in text, and deep nesting.

const NUMBERS: &str = "0 1 2 3 -1 255 256 65535 65536 1000000 2147483647 -2147483648 4294967295 \
    4294967296 253402300800 9007199254740993 9223372036854775807 -9223372036854775808 \
    18446744073709551615 170141183460469231731687303715884105727 0.5 -0.0 1e-320 1e-30 1e19 1e308 \
    -1e308 1e999 1e2147483647 1e-2147483648 null";

/// `None` leaves the input to libFuzzer.
pub fn mutate_text(input: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let place = random.choice(1..input.len())?;
    let (replaced, new) = match random.u8(..100) {
        0..30 => {
            let digit = place + input[place..].iter().position(u8::is_ascii_digit)?;
            let is_numeric = |byte: &&u8| byte.is_ascii_digit() || **byte == b'.';
            let before = input[1..digit].iter().rev().take_while(is_numeric).count();
            let after = input[digit..].iter().take_while(is_numeric).count();
            let number = random.choice(Vec::from_iter(NUMBERS.split(' ')))?;
            (digit - before..digit + after, number.as_bytes().to_vec())
        }
        30 => {
            let piece = input.get(place..place + random.usize(1..12))?;
            (place..place, piece.repeat(1 << random.u8(..15)))
        }
        _ => return None,
    };
    Some([&input[..replaced.start], &new, &input[replaced.end..]].concat())
}
