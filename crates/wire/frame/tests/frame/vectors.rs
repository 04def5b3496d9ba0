use std::collections::HashSet;

use priviot_cipher::{Cipher, Opening};
use priviot_frame::{Chain, Epoch, Error, Frame, Key, Sealer, SenderId, Suite};
use serde_json::Value;

fn bytes(value: &Value) -> Vec<u8> {
    hex::decode(value.as_str().unwrap()).unwrap()
}

fn open(suite: Suite, key: &Key, frame: &[u8]) -> Option<Vec<u8>> {
    let frame = Frame::parse(frame).ok()?;
    let mut plaintext = vec![0xff; frame.body.len() - suite.tag_bytes()];
    let nonce = frame.header.to_bytes();
    let mut openings =
        [Opening { key, nonce, sealed: frame.body, plaintext: &mut plaintext, authentic: false }];
    suite.open_many(&mut openings);
    if openings[0].authentic {
        return Some(plaintext);
    }
    assert!(plaintext.iter().all(|&byte| byte == 0), "a refused frame released plaintext");
    None
}

/// Seals and opens every vector of a file, and returns how many it has.
fn check_vectors(json: &str) -> usize {
    let mut checked = 0;
    for sender in serde_json::from_str::<Vec<Value>>(json).unwrap() {
        let suite = serde_json::json!([sender["cipher"], sender["tag_bytes"]]);
        let suite: Suite = serde_json::from_value(suite).unwrap();
        let id = SenderId(sender["sender_id"].as_u64().unwrap() as u32);
        let root = Key::new(bytes(&sender["root_key"]).try_into().unwrap());
        for vector in sender["frames"].as_array().unwrap() {
            let mut chain = Chain::new(id, suite, Epoch::FIRST, root.clone());
            chain.seek((vector["epoch"].as_u64().unwrap() as u32).try_into().unwrap());
            let mut sealer = Sealer::new(chain.clone(), 1 << 16);
            let (_, key) = chain.advance().unwrap();
            assert_eq!(key.0.expose()[..], bytes(&vector["frame_key"]));
            assert_eq!(chain.key().expose()[..], bytes(&vector["next_chain_key"]));

            let payload = bytes(&vector["payload"]);
            let mut frame = Vec::new();
            for _ in 0..=vector["index"].as_u64().unwrap() {
                sealer.seal(&payload, &mut frame).unwrap();
            }
            assert_eq!(frame, bytes(&vector["frame"]));
            assert_eq!(open(suite, &key.0, &frame), Some(payload));
            for bit in 0..frame.len() * 8 {
                let mut flipped = frame.clone();
                flipped[bit / 8] ^= 1 << (bit % 8);
                assert_eq!(open(suite, &key.0, &flipped), None, "bit {bit}");
            }
            checked += 1;
        }
    }
    checked
}

#[priviot_testdata::needs_data]
#[test]
fn reference_vectors_match_byte_for_byte() {
    let path = priviot_testdata::reference("frames/vectors.json");
    assert_eq!(check_vectors(&std::fs::read_to_string(path).unwrap()), 8);
}

#[test]
fn every_cipher_matches_the_committed_vectors() {
    let json = include_str!("vectors.json");
    assert_eq!(check_vectors(json), 75);
    for cipher in Cipher::ALL {
        assert!(json.contains(&format!("{:?}", cipher.name())), "{cipher:?} has no vectors");
    }
}

fn chain_at(epoch: Epoch) -> Chain {
    Chain::new(SenderId(7), Suite::default(), epoch, Key::new([0xab; 16]))
}

#[test]
fn no_header_repeats_across_rotations_and_reboots() {
    let mut sealer = Sealer::new(chain_at(Epoch::FIRST), 4);
    let mut seen = HashSet::new();
    let mut frame = Vec::new();
    for count in 0..100 {
        if count % 7 == 0 {
            sealer.reboot();
        }
        sealer.seal(b"x", &mut frame).unwrap();
        assert!(Frame::parse(&frame).unwrap().header.position.index < 4);
        assert!(seen.insert(frame[..10].to_vec()));
    }
}

#[test]
fn a_sealer_refuses_past_the_last_epoch_and_the_largest_frame() {
    let mut sealer = Sealer::new(chain_at(Epoch::LAST), 1);
    let mut frame = Vec::new();
    assert_eq!(sealer.seal(&[0; 65_510], &mut frame), Err(Error::TooLong));
    assert_eq!(sealer.seal(&[0; 65_509], &mut frame), Ok(()));
    for _ in 0..2 {
        assert_eq!(sealer.seal(b"", &mut frame), Err(Error::EpochsExhausted));
    }
}

#[test]
fn debug_output_holds_no_key() {
    let printed = format!("{:?}", Sealer::new(chain_at(Epoch::FIRST), 1));
    assert!(printed.contains("Key(..)") && !printed.contains("171"), "{printed}");
}
