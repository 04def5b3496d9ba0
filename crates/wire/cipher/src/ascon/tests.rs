//! Each path against the `ascon-aead` crate. Callers cannot choose a path, so these tests live here.

extern crate std;

use std::{vec, vec::Vec};

use aead::{AeadInOut, KeyInit};

use super::aead128;
use crate::{Key, Opening, mode::Direction};

type OpenMany = fn(&mut [Opening<'_>], usize);
/// The portable path, the best one without AVX-512, and the one chosen for this processor.
const PATHS: [OpenMany; 3] =
    [aead128::open_many::<u64>, super::open_many_narrowly, super::open_many];

struct Message {
    key: Key,
    nonce: [u8; 16],
    plaintext: Vec<u8>,
    sealed: Vec<u8>,
}

fn message(seed: usize, length: usize, associated_data: &[u8], tag_bytes: usize) -> Message {
    let byte = |index: usize| ((seed * 7919 + index).pow(2) / 5) as u8;
    let key = Key::new(core::array::from_fn(byte));
    let nonce = core::array::from_fn(|index| if index < 10 { byte(index + 16) } else { 0 });
    let plaintext: Vec<u8> = (32..32 + length).map(byte).collect();
    let mut sealed = plaintext.clone();
    let tag = ascon_aead::AsconAead128::new(key.expose().into())
        .encrypt_inout_detached(&nonce.into(), associated_data, sealed.as_mut_slice().into())
        .unwrap();
    sealed.extend(&tag[..tag_bytes]);
    Message { key, nonce, plaintext, sealed }
}

/// Every path must open all of `messages` but the one at `forged`.
fn check(messages: &[Message], tag_bytes: usize, forged: Option<usize>) {
    for open_many in PATHS {
        let mut outputs: Vec<_> = messages.iter().map(|m| vec![0xff; m.plaintext.len()]).collect();
        let mut openings: Vec<_> = (messages.iter().zip(&mut outputs))
            .map(|(Message { key, nonce, sealed, .. }, plaintext)| {
                let nonce = *nonce.first_chunk().unwrap();
                Opening { key, nonce, sealed, plaintext, authentic: forged.is_some() }
            })
            .collect();
        open_many(&mut openings, tag_bytes);
        for (index, (opening, message)) in openings.iter().zip(messages).enumerate() {
            assert_eq!(opening.authentic, forged != Some(index), "message {index}");
            let zeros = vec![0; message.plaintext.len()];
            assert_eq!(
                opening.plaintext,
                if opening.authentic { &message.plaintext } else { &zeros }
            );
        }
    }
}

#[test]
fn one_message_matches_in_both_directions() {
    for crypt in [aead128::crypt, super::crypt] {
        for (length, data_bytes) in (0..50).flat_map(|a| (0..35).map(move |b| (a, b))) {
            let data = vec![0x5a; data_bytes];
            let Message { key, nonce, plaintext, sealed } = message(length, length, &data, 16);
            let mut buffer = plaintext.clone();
            let tag = crypt(key.expose(), Direction::Encrypt, &nonce, &data, &mut buffer);
            assert_eq!([&buffer[..], &tag].concat(), sealed);
            assert_eq!(crypt(key.expose(), Direction::Decrypt, &nonce, &data, &mut buffer), tag);
            assert_eq!(buffer, plaintext);
        }
    }
}

#[test]
fn runs_of_every_length_open_with_every_tag_length() {
    for tag_bytes in 8..=16 {
        let lengths = (0..70).chain([200, 1000]).flat_map(|length| vec![length; 8 + length % 11]);
        let messages: Vec<_> = lengths
            .enumerate()
            .map(|(seed, length)| message(seed, length, &[], tag_bytes))
            .collect();
        check(&messages, tag_bytes, None);
    }
}

#[test]
fn lengths_may_change_with_every_message() {
    let messages: Vec<_> = (0..100).map(|seed| message(seed, seed * 13 % 40, &[], 16)).collect();
    check(&messages, 16, None);
    check(&[], 16, None);
}

#[test]
fn a_damaged_message_fails_alone_in_any_lane() {
    for (length, tag_bytes) in [(32, 16), (19, 8), (5, 11)] {
        let mut messages: Vec<_> = (0..11).map(|n| message(n, length, &[], tag_bytes)).collect();
        for forged in 0..messages.len() {
            let intact = messages[forged].sealed.clone();
            for bit in 0..intact.len() * 8 {
                messages[forged].sealed[bit / 8] ^= 1 << (bit % 8);
                check(&messages, tag_bytes, Some(forged));
                messages[forged].sealed.clone_from(&intact);
            }
            for wrong_length in [0, intact.len() - 1, intact.len() + 1] {
                messages[forged].sealed.resize(wrong_length, 0);
                check(&messages, tag_bytes, Some(forged));
                messages[forged].sealed.clone_from(&intact);
            }
        }
    }
}
