//! Prints one line of JSON for each ring, with the least microseconds that a product took.

#[path = "../../../../crates/pooling/lattice/tests/lattice/flint.rs"]
mod flint;

use std::{error::Error, hint::black_box, time::Instant};

use priviot_lattice::{BigUint, Modulus, Multiplier, Poly, Random, Ring, Software, number};

const FLINT: &str = "target/lattice/flint";
/// The libraries take turns, so that a busy moment does not fall on one of them alone.
const TURNS: usize = 3;

fn least_microseconds<T>(rounds: u64, mut work: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64() * 1e6
    };
    (0..rounds).map(time).fold(f64::INFINITY, f64::min)
}

fn tfhe_ntt(prime: u32, [a, b]: [&Poly; 2], expected: &Poly, rounds: u64) -> f64 {
    let narrow = |poly: &Poly| poly.as_words().iter().map(|&word| word as u32).collect::<Vec<_>>();
    let a = narrow(a);
    let b = narrow(b);
    let plan =
        tfhe_ntt::prime32::Plan::try_new(a.len(), prime).expect("the prime suits the degree");
    let multiply = || {
        let mut a = a.clone();
        let mut b = b.clone();
        plan.fwd(&mut a);
        plan.fwd(&mut b);
        plan.mul_assign_normalize(&mut a, &b);
        plan.inv(&mut a);
        a
    };
    assert!(multiply() == narrow(expected), "tfhe-ntt disagrees");
    least_microseconds(rounds, multiply)
}

fn measure(index: usize, bits: u32, is_friendly: bool) -> Result<(), Box<dyn Error>> {
    let prime = is_friendly.then(|| number::primes(bits, index as u64).next()).flatten();
    let modulus = Modulus::new(prime.map_or((BigUint::from(1u8) << bits) - 5u8, BigUint::from))?;
    let ring = Ring::new(index)?;
    let mut random = Random::from_seed(&[0; 32]);
    let [a, b] = [(); 2].map(|()| modulus.uniform(ring.degree(), &mut random));
    let multiplier = Multiplier::new(&ring, &modulus, &Software::default())?;
    let product = multiplier.multiply(&a, &b)?;

    let rounds = (200_000 / ring.degree() / modulus.words().pow(2)).max(2) as u64;
    let [mut ours, mut flint, mut tfhe] = [f64::INFINITY; 3];
    for _ in 0..TURNS {
        ours = ours.min(least_microseconds(rounds, || multiplier.multiply(&a, &b)));
        let (nanoseconds, theirs) =
            flint::multiply(FLINT.as_ref(), &ring, &modulus, [&a, &b], rounds);
        assert!(theirs == product.as_words(), "FLINT disagrees");
        flint = flint.min(nanoseconds as f64 / 1e3);
        if let Some(prime) = prime {
            tfhe = tfhe.min(tfhe_ntt(prime.try_into()?, [&a, &b], &product, rounds));
        }
    }
    let degree = ring.degree();
    let tfhe = prime.map_or("null".into(), |_| tfhe.to_string());
    println!(
        r#"{{"index":{index},"degree":{degree},"bits":{bits},"ours":{ours},"flint":{flint},"tfhe":{tfhe}}}"#
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    measure(2048, 26, true)?;
    measure(65_536, 32, true)?;
    // The degrees of 1031 and 1283 are the least that need a second, and a longer, transform.
    for index in [257, 2048, 1031, 1283, 1155, 4369, 30_030, 65_536, 32_749, 65_535] {
        for bits in [26, 60, 128, 400] {
            measure(index, bits, false)?;
        }
    }
    Ok(())
}
