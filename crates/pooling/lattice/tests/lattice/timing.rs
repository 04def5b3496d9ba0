//! `scripts/checks/lattice` runs these under valgrind, which reports each branch and address that
//! depends on a classified value.

use std::hint::black_box;

use priviot_lattice::{Gaussian, Random, Software, fv::Scheme};
use priviot_secrecy::{classify, declassify};

use crate::fv::toy;

fn secret_generator() -> Random {
    let mut seed = [9; 32];
    classify(&mut seed);
    Random::from_seed(&seed)
}

#[test]
fn secrets_steer_nothing() {
    for (index, bits) in [(128, 27), (128, 54), (128, 109), (105, 218), (37, 54)] {
        let scheme = Scheme::new(toy(index, bits, 17), &Software::default()).unwrap();
        let random = &mut secret_generator();
        let mut message = [3, 0, 16];
        classify(&mut message);
        let (secret, public) = scheme.generate(random).unwrap();
        black_box(scheme.relinearisation_key(&secret, random).unwrap());
        let ciphertext = scheme.encrypt(&public, &message, random).unwrap();
        let mut opened = scheme.decrypt(&secret, &ciphertext).unwrap();
        declassify(&mut opened[..]);
        assert_eq!(opened[..4], [3, 0, 16, 0]);
    }
}

#[test]
#[ignore = "valgrind must report it"]
fn control_looks_up_a_sample() {
    let sample = Gaussian::sample(&mut secret_generator());
    assert!(black_box([true; 43])[sample.unsigned_abs() as usize]);
}
