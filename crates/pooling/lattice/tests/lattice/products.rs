//! Against the definition, and at full size against FLINT.

use num_bigint::BigInt;
use priviot_error::Code;
use priviot_lattice::{BigUint, Modulus, Multiplier, Poly, Ring, Software, number};

use crate::{flint, seeded};

fn by_definition(ring: &Ring, modulus: &Modulus, a: &Poly, b: &Poly) -> Vec<BigUint> {
    let degree = ring.degree();
    let b = b.coefficients();
    let mut product = vec![BigInt::ZERO; 2 * degree];
    for (i, a) in a.coefficients().iter().enumerate() {
        b.iter().enumerate().for_each(|(j, b)| product[i + j] += BigInt::from(a * b));
    }
    let polynomial = ring.polynomial();
    for start in (0..degree).rev() {
        let top = product[start + degree].clone();
        polynomial.iter().enumerate().for_each(|(j, own)| product[start + j] -= &top * own);
    }
    let modulus = BigInt::from(modulus.value().clone());
    product[..degree]
        .iter()
        .map(|value| ((value % &modulus + &modulus) % &modulus).into_parts().1)
        .collect()
}

fn power(bits: usize) -> BigUint {
    BigUint::from(1u8) << bits
}

#[test]
fn products_are_right_for_every_kind_of_ring_modulus_and_plan() {
    let friendly =
        [26, 32, 47, 48].map(|bits| number::primes(bits, 1 << 12).next().unwrap().into());
    let others = [
        2u8.into(),
        97u8.into(),
        power(26) - 3u8,
        power(47) - 2u8,
        power(48),
        power(64) - 1u8,
        power(64),
        power(128) - 1u8,
        power(400) + 7u8,
    ];
    let usual = Software::default();
    let mut random = seeded(1);
    for index in [3, 4, 6, 9, 32, 64, 128, 256, 31, 37, 67, 79, 101, 105, 210, 255, 180] {
        let ring = Ring::new(index).unwrap();
        for modulus in friendly.iter().chain(&others) {
            let largest = vec![modulus - 1u8; ring.degree()];
            let modulus = Modulus::new(modulus.clone()).unwrap();
            let drawn = [(); 2].map(|()| modulus.uniform(ring.degree(), &mut random));
            for [a, b] in [drawn, [(); 2].map(|()| modulus.reduce(&largest))] {
                let expected = by_definition(&ring, &modulus, &a, &b);
                for backend in [usual, usual.without_vectors(), usual.with_length_max(32)] {
                    let product = Multiplier::new(&ring, &modulus, &backend)
                        .unwrap()
                        .multiply(&a, &b)
                        .unwrap();
                    assert_eq!(product.coefficients(), expected, "index {index}, {modulus:?}");
                }
            }
        }
    }
}

#[test]
fn the_largest_operands_at_the_largest_degree_do_not_overflow() {
    let ring = Ring::new(65_536).unwrap();
    let degree = 32_768;
    for value in [number::primes(47, 1 << 16).next().unwrap().into(), power(62) - 1u8] {
        let modulus = Modulus::new(value.clone()).unwrap();
        let minus_ones = modulus.reduce(&vec![&value - 1u8; degree]);
        let expected: Vec<_> =
            (0..degree).map(|k| (&value + 2 * k + 2u8 - degree) % &value).collect();
        for backend in [Software::default(), Software::default().without_vectors()] {
            let multiplier = Multiplier::new(&ring, &modulus, &backend).unwrap();
            assert!(
                multiplier.multiply(&minus_ones, &minus_ones).unwrap().coefficients() == expected
            );
        }
    }
}

#[test]
fn rings_have_their_known_polynomials_and_expansions() {
    assert_eq!(Ring::new(12).unwrap().polynomial(), [1, 0, -1, 0, 1]);
    assert_eq!(Ring::new(105).unwrap().polynomial()[..9], [1, 1, 1, 0, 0, -1, -1, -2, -1]);
    assert_eq!(Ring::new(64).unwrap().expansion(), 32.0);
    assert_eq!(Ring::new(101).unwrap().expansion(), 199.0);
}

#[test]
fn what_is_out_of_range_is_refused() {
    for index in [0, 1, 2, 65_537, 131_072, usize::MAX] {
        assert_eq!(Ring::new(index).unwrap_err().code, Code::Limit);
    }
    assert!(Modulus::new(1u8).is_err() && Modulus::new(power(2048)).is_err());
    let [modulus, larger] = [17u8, 250].map(|value| Modulus::new(value).unwrap());
    let multiplier =
        Multiplier::new(&Ring::new(64).unwrap(), &modulus, &Software::default()).unwrap();
    for wrong in [modulus.zero(31), larger.uniform(32, &mut seeded(1))] {
        assert_eq!(
            multiplier.multiply(&modulus.zero(32), &wrong).unwrap_err().code,
            Code::BadInput
        );
    }
}

#[test]
#[ignore = "needs FLINT; scripts/checks/lattice runs it"]
fn products_equal_flints() {
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../target/lattice/flint").as_ref();
    let mut random = seeded(8);
    let small = [2048, 1031, 1155, 4369, 2187, 30_030]
        .map(|index| (index, &[26, 32, 63, 65, 128, 218, 400][..]));
    let large = [65_536, 32_749, 65_535].map(|index| (index, &[26, 32, 400][..]));
    for (index, widths) in small.into_iter().chain(large) {
        let ring = Ring::new(index).unwrap();
        for &bits in widths {
            let value = match bits {
                26 | 32 => number::primes(bits as u32, 1 << 16).next().unwrap().into(),
                _ => power(bits) - 1u8 - (random.word() >> 8),
            };
            let modulus = Modulus::new(value).unwrap();
            let [a, b] = [(); 2].map(|()| modulus.uniform(ring.degree(), &mut random));
            let ours = Multiplier::new(&ring, &modulus, &Software::default())
                .unwrap()
                .multiply(&a, &b)
                .unwrap();
            let (_, theirs) = flint::multiply(program, &ring, &modulus, [&a, &b], 1);
            assert!(ours.as_words() == theirs, "index {index}, {bits} bits");
        }
    }
}
