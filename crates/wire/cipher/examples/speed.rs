//! Times every cipher beside the `ascon-aead` crate. `bench/run ciphers` runs it.

use std::{hint::black_box, time::Instant};

use ascon_aead::{
    AsconAead128,
    aead::{AeadInOut, KeyInit},
};
use priviot_cipher::{Cipher, Key, Opening, Suite};

const KEY: [u8; 16] = [7; 16];
const SAMPLES: usize = 2001;
/// Few enough that most samples of the slowest cipher run without being preempted.
const SEALS: usize = 64;
const BATCH: usize = 512;
/// What the optimised C of rweather/lwc-finalists takes, as a multiple of the crate's time.
const TARGETS: [(Cipher, f64); 6] = [
    (Cipher::Sparkle, 2.0),
    (Cipher::TinyJambu, 3.2),
    (Cipher::GiftCofb, 4.0),
    (Cipher::PhotonBeetle, 10.0),
    (Cipher::Romulus, 10.5),
    (Cipher::Elephant, 91.0),
];

fn open_many_target() -> f64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        return 0.3;
    }
    0.55
}

/// Times `ours` and `peer`, which each handle `count` messages, in turn, so that a change in the
/// machine's load falls on both. Prints a row, and gives the median ratio.
fn compare(label: &str, count: usize, mut ours: impl FnMut(), mut peer: impl FnMut()) -> f64 {
    let time = |work: &mut dyn FnMut()| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64() * 1e9 / count as f64
    };
    let samples: Vec<_> = (0..SAMPLES).map(|_| (time(&mut ours), time(&mut peer))).collect();
    let quartiles = |value: fn(&(f64, f64)) -> f64| {
        let mut values: Vec<_> = samples.iter().map(value).collect();
        values.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| values[quarter * SAMPLES / 4])
    };
    let [low, ratio, high] = quartiles(|(ours, peer)| ours / peer);
    let ours = quartiles(|pair| pair.0)[1];
    let peer = quartiles(|pair| pair.1)[1];
    println!("{label:<40}{ours:>9.0}{peer:>10.0}{ratio:>8.2}  {low:.2} to {high:.2}");
    ratio
}

/// Both sides start from the key's bytes for every message.
fn seal(cipher: Cipher) -> f64 {
    let suite = Suite::full(cipher);
    let key = Key::new(KEY);
    let mut tag = vec![0; suite.tag_bytes()];
    let ours = || {
        for index in 0..SEALS {
            let (nonce, mut message) = black_box(([index as u8; 10], [0; 16]));
            suite.seal(black_box(&key), &nonce, &mut message, &mut tag);
            black_box((&message, &tag));
        }
    };
    let peer = || {
        for index in 0..SEALS {
            let (nonce, mut message) = black_box(([index as u8; 16], [0; 16]));
            let tag = AsconAead128::new(black_box(&KEY).into())
                .encrypt_inout_detached(&nonce.into(), &[], black_box(&mut message[..]).into())
                .unwrap();
            black_box((&message, &tag));
        }
    };
    compare(&format!("seal 16 bytes, {}", cipher.name()), SEALS, ours, peer)
}

/// `BATCH` nonces, each with its ciphertext and tag.
fn sealed_batch(suite: Suite, length: usize) -> Vec<([u8; 16], Vec<u8>)> {
    let seal_one = |index: usize| {
        let nonce = (index as u128).to_le_bytes();
        let mut sealed = vec![1; length + 16];
        let (message, tag) = sealed.split_at_mut(length);
        suite.seal(&Key::new(KEY), nonce.first_chunk().unwrap(), message, tag);
        (nonce, sealed)
    };
    (0..BATCH).map(seal_one).collect()
}

fn open_many(cipher: Cipher, length: usize) -> f64 {
    let suite = Suite::full(cipher);
    let key = Key::new(KEY);
    let batch = sealed_batch(suite, length);
    let mut output = vec![0; BATCH * length];
    let ours = || {
        let mut openings: Vec<_> = (batch.iter().zip(output.chunks_mut(length)))
            .map(|((nonce, sealed), plaintext)| {
                let nonce = *nonce.first_chunk().unwrap();
                Opening { key: &key, nonce, sealed, plaintext, authentic: false }
            })
            .collect();
        suite.open_many(black_box(&mut openings));
        assert!(openings.iter().all(|opening| opening.authentic));
    };
    let batch = sealed_batch(Suite::default(), length);
    let mut output = vec![0; BATCH * length];
    let peer = || {
        let ascon = AsconAead128::new(black_box(&KEY).into());
        for ((nonce, sealed), plaintext) in batch.iter().zip(output.chunks_mut(length)) {
            let (ciphertext, tag) = sealed.split_last_chunk::<16>().unwrap();
            let buffer = ascon_aead::aead::inout::InOutBuf::new(ciphertext, plaintext).unwrap();
            ascon.decrypt_inout_detached(nonce.into(), &[], buffer, tag.into()).unwrap();
        }
        black_box(&mut output);
    };
    compare(&format!("open many of {length} bytes, {}", cipher.name()), BATCH, ours, peer)
}

fn main() {
    println!("{:<40}{:>9}{:>10}{:>8}  quartiles", "per message", "ours, ns", "crate, ns", "ratio");
    let mut figures = Vec::new();
    let mut record = |figure: String, value: f64, target: f64| {
        let holds = value <= target;
        figures.push(format!(
            r#"{{"figure":"{figure}","value":{value:.3},"target":{target},"holds":{holds}}}"#
        ));
    };
    for &cipher in Cipher::ALL {
        let ratio = seal(cipher);
        if let Some(&(_, target)) = TARGETS.iter().find(|target| target.0 == cipher) {
            record(format!("{}, 16 bytes / ascon-aead", cipher.name()), ratio, target);
        }
    }
    let ratio = open_many(Cipher::AsconAead128, 32);
    record("open many 32-byte frames / ascon-aead".into(), ratio, open_many_target());
    open_many(Cipher::AsconAead128, 168);
    open_many(Cipher::Aes128Gcm, 32);
    open_many(Cipher::Aes128Gcm, 168);
    println!("[{}]", figures.join(","));
}
