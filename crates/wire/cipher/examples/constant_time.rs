//! Seals and opens with secret keys and plaintexts, for valgrind to watch.
//!
//! With no argument it covers every cipher. `leaky-branch` and `leaky-table` are controls: each
//! misuses an opened plaintext, and valgrind must object.

use std::{env, hint::black_box};

use priviot_cipher::{Cipher, Key, Opening, Suite};
use priviot_secrecy::{classify, declassify};

/// Enough to fill the widest set of lanes and leave some over.
const MESSAGES: usize = 11;
const FORGED: usize = 3;

fn secret_key() -> Key {
    let mut key = Key::new([0x42; 16]);
    classify(&mut key);
    key
}

fn secret_message(length: usize) -> Vec<u8> {
    let mut message = vec![0x17; length];
    classify(message.as_mut_slice());
    message
}

/// Gives the first plaintext, which is secret only because the key is.
fn seal_and_open_many(suite: Suite, length: usize) -> Vec<u8> {
    let key = secret_key();
    let nonce = [1; 10];
    let mut sealed = secret_message(length);
    let mut tag = vec![0; suite.tag_bytes()];
    suite.seal(&key, &nonce, &mut sealed, &mut tag);
    sealed.extend(tag);
    declassify(sealed.as_mut_slice());
    let mut forged = sealed.clone();
    forged[0] ^= 1;
    let mut plaintexts = vec![vec![0; length]; MESSAGES];
    let mut openings: Vec<_> = (plaintexts.iter_mut().enumerate())
        .map(|(index, plaintext)| {
            let sealed = if index == FORGED { &forged } else { &sealed };
            Opening { key: &key, nonce, sealed, plaintext, authentic: false }
        })
        .collect();
    suite.open_many(&mut openings);
    for (index, opening) in openings.iter().enumerate() {
        assert_eq!(opening.authentic, index != FORGED);
    }
    plaintexts.swap_remove(0)
}

fn encrypt_and_decrypt(suite: Suite, length: usize) {
    let key = secret_key();
    let nonce = vec![2; suite.cipher().nonce_bytes()];
    let data = vec![3; length];
    let mut message = secret_message(length);
    let mut tag = vec![0; suite.tag_bytes()];
    suite.encrypt(&key, &nonce, &data, &mut message, &mut tag).unwrap();
    suite.decrypt(&key, &nonce, &data, &mut message, &tag).unwrap();
    suite.decrypt(&key, &nonce, b"other", &mut message, &tag).unwrap_err();
}

fn check(cipher: Cipher) {
    for &tag_bytes in cipher.tag_lengths() {
        let suite = Suite::try_from((cipher, tag_bytes)).unwrap();
        for length in [0, 1, 7, 8, 15, 16, 20, 27, 32, 33, 64, 300] {
            black_box(seal_and_open_many(suite, length));
            encrypt_and_decrypt(suite, length);
        }
    }
    println!("ran {}", cipher.name());
}

fn main() {
    let secret_byte = || seal_and_open_many(Suite::default(), 16)[0];
    match env::args().nth(1).as_deref() {
        None => Cipher::ALL.iter().copied().for_each(check),
        Some("leaky-branch") => {
            if secret_byte() > 9 {
                println!("the first byte is large");
            }
        }
        Some("leaky-table") => {
            black_box(black_box(&[0u8; 256])[usize::from(secret_byte())]);
        }
        Some(other) => panic!("there is no control named {other}"),
    }
}
