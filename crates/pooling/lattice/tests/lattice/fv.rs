use priviot_error::Code;
use priviot_lattice::{
    Backend, Ring, Software,
    fv::{Batcher, Parameters, STANDARD, Scheme, Security},
};

use crate::seeded;

pub fn toy(index: usize, bits: usize, plain: u64) -> Parameters {
    Parameters::new(Ring::new(index).unwrap(), bits, plain, Security::Insecure).unwrap()
}

/// Computes a * b + a in every slot, and returns the number of slots.
pub fn multiplies_slot_by_slot(parameters: Parameters, backend: &dyn Backend) -> usize {
    let batcher = Batcher::new(&parameters).unwrap();
    let plain = parameters.plain();
    let random = &mut seeded(2);
    let scheme = Scheme::new(parameters, backend).unwrap();
    let (secret, public) = scheme.generate(random).unwrap();
    let key = scheme.relinearisation_key(&secret, random).unwrap();
    let [a, b] =
        [(); 2].map(|()| (0..batcher.slots()).map(|_| random.word() % plain).collect::<Vec<_>>());
    let [x, y] = [&a, &b]
        .map(|values| scheme.encrypt(&public, &batcher.encode(values).unwrap(), random).unwrap());
    let result = scheme.add(&scheme.multiply(&x, &y, &key).unwrap(), &x).unwrap();
    let expected: Vec<_> = a.iter().zip(&b).map(|(a, b)| (a * b + a) % plain).collect();
    assert_eq!(batcher.decode(&scheme.decrypt(&secret, &result).unwrap()).unwrap(), expected);
    batcher.slots()
}

#[test]
fn numbers_and_bits_are_batched_added_and_multiplied() {
    let slots = |parameters| multiplies_slot_by_slot(parameters, &Software::default());
    assert_eq!(slots(Parameters::preset(4096, 65_537).unwrap()), 4096);
    assert_eq!(
        slots(Parameters::new(Ring::new(4369).unwrap(), 109, 2, Security::Standard).unwrap()),
        256
    );
    assert_eq!(slots(toy(127, 64, 2)), 18);
    assert_eq!(slots(toy(64, 128, 31)), 16);
    assert_eq!(slots(toy(90, 127, 181)), 24);
    assert!(Batcher::new(&toy(64, 64, 2)).is_err() && Batcher::new(&toy(64, 64, 65)).is_err());
}

#[test]
fn every_result_is_right_until_the_budget_refuses() {
    for index in [64, 105, 101] {
        let scheme = Scheme::new(toy(index, 200, 251), &Software::default()).unwrap();
        let random = &mut seeded(3);
        let (secret, public) = scheme.generate(random).unwrap();
        let key = scheme.relinearisation_key(&secret, random).unwrap();
        let mut value = scheme.encrypt(&public, &[7], random).unwrap();
        let mut expected = 7;
        let mut steps = [0, 0];
        for (kind, count) in steps.iter_mut().enumerate() {
            let refusal = loop {
                let next = if kind == 0 {
                    scheme.multiply(&value, &value, &key)
                } else {
                    scheme.add(&value, &value)
                };
                match next {
                    Ok(next) => value = next,
                    Err(error) => break error,
                }
                expected = expected * if kind == 0 { expected } else { 2 } % 251;
                let message = scheme.decrypt(&secret, &value).unwrap();
                assert!(message[0] == expected && message[1..].iter().all(|&rest| rest == 0));
                *count += 1;
            };
            assert!(refusal.cause.contains("noise budget"));
        }
        assert!(steps[0] >= 4 && scheme.budget_bits(&value) < 1.0, "{steps:?}");
    }
}

#[test]
fn anything_below_the_standard_must_be_called_insecure() {
    for (degree, bits) in STANDARD {
        let new =
            |bits, security| Parameters::new(Ring::new(2 * degree).unwrap(), bits, 2, security);
        assert_eq!(Parameters::preset(degree, 2), new(bits, Security::Standard));
        assert_eq!(new(bits + 1, Security::Standard).unwrap_err().code, Code::TrustRefused);
        assert!(new(bits + 1, Security::Insecure).is_ok());
    }
    assert!(Parameters::new(Ring::new(1021).unwrap(), 27, 2, Security::Standard).is_err());
    assert!(Scheme::new(Parameters::preset(1024, 65_537).unwrap(), &Software::default()).is_err());
}

#[test]
fn bytes_round_trip_and_damage_or_another_key_is_refused() {
    let scheme = Scheme::new(Parameters::preset(1024, 16).unwrap(), &Software::default()).unwrap();
    let random = &mut seeded(4);
    let (secret, public) = scheme.generate(random).unwrap();
    let (stranger, _) = scheme.generate(random).unwrap();
    let public = scheme.read_public_key(&scheme.write_public_key(&public)).unwrap();
    let mut bytes = scheme.write_ciphertext(&scheme.encrypt(&public, &[15, 0, 3], random).unwrap());
    let open = |key, bytes: &[u8]| scheme.decrypt(key, &scheme.read_ciphertext(bytes)?);
    assert_eq!(open(&secret, &bytes).unwrap()[..4], [15, 0, 3, 0]);
    assert_eq!(open(&stranger, &bytes).unwrap_err().code, Code::BadInput);
    assert_eq!(open(&secret, &bytes[1..]).unwrap_err().code, Code::BadInput);
    bytes[40 + 4096 + 2] ^= 0x10;
    assert_eq!(open(&secret, &bytes).unwrap_err().code, Code::Tampered);
    assert!(scheme.encrypt(&public, &[16], random).is_err());
}
