//! These need the simulators that `scripts/checks/lattice` builds. It runs them.

use std::path::{Path, PathBuf};

use priviot_error::Code;
use priviot_lattice::{
    Backend, BigUint, Gaussian, Modulus, Multiplier, Ring, Rtl, Software,
    backend::{Simulation, Stalls},
};

use crate::{fv, sampler, seeded};

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../target/lattice/check").join(name)
}

fn start(name: &str, percent: u8) -> Rtl {
    Rtl::start(&folder(name), Stalls { percent, seed: percent.into() }).unwrap()
}

fn assert_equals_software(rtl: &Rtl, index: usize, modulus: BigUint) {
    let ring = Ring::new(index).unwrap();
    let mut random = seeded(6);
    let largest = vec![&modulus - 1u8; ring.degree()];
    let modulus = Modulus::new(modulus).unwrap();
    let drawn = [(); 2].map(|()| modulus.uniform(ring.degree(), &mut random));
    for [a, b] in [drawn, [(); 2].map(|()| modulus.reduce(&largest))] {
        let product = |backend: &dyn Backend| {
            Multiplier::new(&ring, &modulus, backend).unwrap().multiply(&a, &b).unwrap()
        };
        assert!(product(rtl) == product(&Software::default()), "index {index}, {modulus:?}");
    }
}

#[test]
#[ignore = "needs a simulator"]
fn one_channel_equals_the_software_under_back_pressure() {
    let cycles = [0, 10, 50, 90].map(|percent| {
        let rtl = start("direct", percent);
        for index in [2048, 4096, 257, 1155] {
            assert_equals_software(&rtl, index, rtl.primes()[0].into());
        }
        rtl.cycles()
    });
    assert!(cycles.is_sorted_by(|fewer, more| fewer < more), "{cycles:?}");
}

#[test]
#[ignore = "needs a simulator"]
fn rns_channels_equal_the_software_under_back_pressure() {
    for percent in [0, 30, 80] {
        let rtl = start("rns", percent);
        for (index, bits) in [(64, 60), (128, 26), (17, 59), (105, 60)] {
            assert_equals_software(&rtl, index, (BigUint::from(1u8) << bits) - 1u8);
        }
    }
}

#[test]
#[ignore = "needs a simulator"]
fn a_modulus_that_the_channels_cannot_hold_is_refused() {
    for (name, modulus) in [("direct", 1 << 25), ("rns", 1u64 << 61)] {
        let refused = Multiplier::new(
            &Ring::new(64).unwrap(),
            &Modulus::new(modulus).unwrap(),
            &start(name, 0),
        );
        assert_eq!(refused.err().unwrap().code, Code::Limit);
    }
}

#[test]
#[ignore = "needs a simulator"]
fn an_fv_product_through_the_rtl_decrypts() {
    let rtl = start("rns", 20);
    assert_eq!(fv::multiplies_slot_by_slot(fv::toy(64, 60, 193), &rtl), 32);
    assert_eq!(fv::multiplies_slot_by_slot(fv::toy(31, 60, 2), &rtl), 6);
    assert!(rtl.cycles() > 0);
}

#[test]
#[ignore = "needs a simulator"]
fn the_sampler_equals_the_software_and_fits() {
    const DRAWN: usize = 200_000;
    let mut random = seeded(7);
    let mut inputs: Vec<_> = (0..DRAWN).map(|_| u128::from_le_bytes(random.bytes())).collect();
    // Chance never reaches the far tails, so both sides of every threshold are added.
    for magnitude in 0..Gaussian::bound() as i64 {
        let raised = |last: u128, bit: u32| {
            if Gaussian::from_bits(last | 1 << bit) > magnitude { last | 1 << bit } else { last }
        };
        let last = (0..127).rev().fold(0, raised);
        inputs.extend([last, last + 1, last | 1 << 127]);
    }
    let bytes = inputs.iter().flat_map(|bits| bits.to_le_bytes()).collect::<Vec<_>>();
    let mut output = vec![0; inputs.len()];
    let mut simulation =
        Simulation::start(&folder("sampler"), Stalls { percent: 20, seed: 1 }).unwrap();
    simulation.exchange(inputs.len() as u32, &bytes, &mut output).unwrap();
    let samples: Vec<_> = output.iter().map(|&byte| i64::from(byte as i8)).collect();
    assert!(samples.iter().copied().eq(inputs.into_iter().map(Gaussian::from_bits)));
    sampler::assert_gaussian(&samples[..DRAWN]);
}
