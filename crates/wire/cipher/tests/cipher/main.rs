//! What holds for every cipher. The known answers are tested with `priviot-cipher-tools`.

use priviot_cipher::{
    Cipher, Key, Opening, Operation, Suite, Trial,
    aead::{AeadInOut, KeyInit, inout::InOutBuf},
    algorithms,
};

fn suites() -> impl Iterator<Item = Suite> {
    Cipher::ALL.iter().flat_map(|&cipher| {
        cipher.tag_lengths().iter().map(move |&bytes| Suite::try_from((cipher, bytes)).unwrap())
    })
}

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index * 31 % 255 + 1) as u8).collect()
}

fn seal(suite: Suite, key: &Key, plaintext: &[u8]) -> Vec<u8> {
    let mut message = plaintext.to_vec();
    let mut tag = vec![0; suite.tag_bytes()];
    suite.seal(key, &[9; 10], &mut message, &mut tag);
    [message, tag].concat()
}

#[test]
fn any_flipped_bit_fails_and_releases_nothing() {
    for (suite, length) in suites().flat_map(|suite| [0, 1, 32, 45].map(|length| (suite, length))) {
        let key = pattern(16);
        let nonce = pattern(suite.cipher().nonce_bytes());
        let data = pattern(19);
        let mut message = pattern(length);
        let mut tag = vec![0; suite.tag_bytes()];
        let as_key = |bytes: Vec<u8>| Key::new(bytes.try_into().unwrap());
        suite.encrypt(&as_key(key.clone()), &nonce, &data, &mut message, &mut tag).unwrap();
        let decrypt = |[key, nonce, data, mut message, tag]: [Vec<u8>; 5]| {
            (suite.decrypt(&as_key(key), &nonce, &data, &mut message, &tag).is_ok(), message)
        };
        let intact = [key, nonce, data, message, tag];
        assert_eq!(decrypt(intact.clone()), (true, pattern(length)), "{suite:?}");
        for (part, bytes) in intact.iter().enumerate() {
            for bit in 0..8 * bytes.len() {
                let mut damaged = intact.clone();
                damaged[part][bit / 8] ^= 1 << (bit % 8);
                assert_eq!(decrypt(damaged), (false, vec![0; length]), "{suite:?} {part} {bit}");
            }
        }
    }
}

#[test]
fn a_run_may_mix_keys_lengths_and_bad_messages() {
    let keys = [Key::new([1; 16]), Key::new([2; 16])];
    // The key that seals, the key that opens, the length, and bytes cut from the end.
    let cases = [
        (0, 0, 20, 0),
        (0, 0, 256, 0),
        (1, 1, 257, 0),
        (0, 1, 20, 0),
        (0, 1, 300, 0),
        (1, 1, 20, 1),
        (1, 1, 0, 0),
        (0, 0, 0, 8),
        (0, 0, 65_535, 0),
    ];
    for suite in suites() {
        let sealed = cases.map(|(key, _, length, _)| seal(suite, &keys[key], &pattern(length)));
        let mut outputs = cases.map(|(_, _, length, _)| vec![0xff; length]);
        let mut openings: Vec<_> = (cases.iter().zip(&sealed).zip(&mut outputs))
            .map(|((&(_, key, _, cut), sealed), plaintext)| {
                let sealed = &sealed[..sealed.len() - cut];
                Opening { key: &keys[key], nonce: [9; 10], sealed, plaintext, authentic: true }
            })
            .collect();
        suite.open_many(&mut openings);
        for (opening, (sealer, opener, length, cut)) in openings.iter().zip(cases) {
            assert_eq!(opening.authentic, sealer == opener && cut == 0, "{suite:?} {length}");
            let expected = if opening.authentic { pattern(length) } else { vec![0; length] };
            assert!(*opening.plaintext == expected, "{suite:?} {length}");
        }
    }
}

#[test]
fn a_tag_length_that_a_cipher_does_not_allow_is_refused() {
    for &cipher in Cipher::ALL {
        let allowed: Vec<u8> =
            (0..=255).filter(|&bytes| Suite::try_from((cipher, bytes)).is_ok()).collect();
        let expected = match cipher {
            Cipher::AsconAead128 => (8..=16).collect(),
            Cipher::Aes128Ccm => vec![8, 10, 12, 14, 16],
            Cipher::Elephant | Cipher::Grain128Aead | Cipher::TinyJambu => vec![8],
            _ => vec![16],
        };
        assert_eq!(allowed, expected, "{cipher:?}");
    }
}

#[test]
fn a_prefix_of_the_right_tag_or_nonce_is_refused() {
    for suite in suites() {
        let key = Key::new([1; 16]);
        let nonce = vec![0; suite.cipher().nonce_bytes()];
        let mut tag = vec![0; suite.tag_bytes()];
        suite.encrypt(&key, &nonce, &[], &mut [], &mut tag).unwrap();
        assert!(suite.decrypt(&key, &nonce[1..], &[], &mut [], &tag).is_err());
        for length in 0..tag.len() {
            assert!(suite.decrypt(&key, &nonce, &[], &mut [], &tag[..length]).is_err());
        }
    }
}

fn agrees_with_its_suite<A: AeadInOut + KeyInit>(cipher: Cipher) {
    let algorithm = A::new_from_slice(&[1; 16]).unwrap();
    let plaintext = pattern(40);
    let mut nonce = priviot_cipher::aead::Nonce::<A>::default();
    nonce[..10].fill(9);
    let mut message = vec![0; plaintext.len()];
    let buffer = InOutBuf::new(&plaintext, &mut message).unwrap();
    let tag = algorithm.encrypt_inout_detached(&nonce, &[], buffer).unwrap();
    let sealed = seal(Suite::full(cipher), &Key::new([1; 16]), &plaintext);
    assert_eq!([&message[..], &tag].concat(), sealed, "{cipher:?}");
    algorithm.decrypt_inout_detached(&nonce, &[], message.as_mut_slice().into(), &tag).unwrap();
    assert_eq!(message, plaintext);
    let again = algorithm.decrypt_inout_detached(&nonce, &[], message.as_mut_slice().into(), &tag);
    assert!(again.is_err() && message == [0; 40]);
}

#[test]
fn every_cipher_has_the_aead_traits() {
    use algorithms::*;
    for &cipher in Cipher::ALL {
        let check = match cipher {
            Cipher::AsconAead128 => agrees_with_its_suite::<AsconAead128>,
            Cipher::Aes128Gcm => agrees_with_its_suite::<Aes128Gcm>,
            Cipher::Aes128Ccm => agrees_with_its_suite::<Aes128Ccm>,
            Cipher::Ascon128V12 => agrees_with_its_suite::<Ascon128V12>,
            Cipher::Elephant => agrees_with_its_suite::<Dumbo>,
            Cipher::GiftCofb => agrees_with_its_suite::<GiftCofb>,
            Cipher::Grain128Aead => agrees_with_its_suite::<Grain128AeadV2>,
            Cipher::Isap => agrees_with_its_suite::<IsapA128a>,
            Cipher::PhotonBeetle => agrees_with_its_suite::<PhotonBeetle128>,
            Cipher::Romulus => agrees_with_its_suite::<RomulusN>,
            Cipher::Sparkle => agrees_with_its_suite::<Schwaemm256>,
            Cipher::TinyJambu => agrees_with_its_suite::<TinyJambu128>,
            Cipher::Xoodyak => agrees_with_its_suite::<Xoodyak>,
        };
        check(cipher);
    }
}

#[test]
fn a_trial_runs_up_to_its_limits_and_no_further() {
    let run = |cipher, message_bytes, messages| {
        Trial { cipher, operation: Operation::Decrypt, message_bytes, messages }.run().is_ok()
    };
    assert!(Cipher::ALL.iter().all(|&cipher| run(cipher, 16_384, 1)));
    assert!(run(Cipher::default(), 16_384, 256));
    assert!(!run(Cipher::default(), 16_384, 257));
    assert!(!run(Cipher::default(), 16_385, 0));
}
