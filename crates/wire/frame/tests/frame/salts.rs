use priviot_cipher::Opening;
use priviot_frame::*;

const PAYLOAD: &[u8] = b"\x01a reading that is longer than a salt";
const SALT: Salt = Salt { run: RunId([1; 8]), skipped_epochs: 515, fresh: [4; 8] };

fn chain(suite: Suite) -> Chain {
    Chain::new(SenderId(7), suite, Epoch::FIRST, Key::new([0xab; 16]))
}

fn first_frame(suite: Suite, salt: Option<Salt>) -> Vec<u8> {
    let mut sealer = Sealer::new(chain(suite), 4);
    let mut frame = Vec::new();
    match salt {
        Some(salt) => sealer.seal_salted(salt, PAYLOAD, &mut frame).unwrap(),
        None => sealer.seal(PAYLOAD, &mut frame).unwrap(),
    }
    frame
}

/// For each frame, its payload and its salt if it is authentic.
fn open(suite: Suite, frames: &[Vec<u8>]) -> Vec<Option<(Vec<u8>, Option<Salt>)>> {
    let (_, key) = chain(suite).advance().unwrap();
    let overhead = HEADER_BYTES + suite.tag_bytes();
    let mut buffers = Vec::from_iter(frames.iter().map(|frame| vec![0; frame.len() - overhead]));
    let mut openings = Vec::from_iter(frames.iter().zip(&mut buffers).map(|(frame, plaintext)| {
        let Frame { header, body } = Frame::parse(frame).unwrap();
        Opening { key: &key.0, nonce: header.to_bytes(), sealed: body, plaintext, authentic: false }
    }));
    open_frames(suite, &mut openings);
    let opened = |opening: &Opening<'_>| {
        opening.authentic.then(|| (opening.plaintext.to_vec(), Salt::of(opening, suite)))
    };
    openings.iter().map(opened).collect()
}

#[test]
fn salted_and_plain_frames_open_side_by_side_under_every_cipher() {
    for &cipher in Cipher::ALL {
        let suite = Suite::full(cipher);
        let salts = [Some(SALT), None, Some(Salt { fresh: [5; 8], ..SALT })];
        let frames = salts.map(|salt| first_frame(suite, salt));
        assert_eq!(open(suite, &frames), salts.map(|salt| Some((PAYLOAD.to_vec(), salt))));
        let ciphertext = |frame: &[u8]| frame[HEADER_BYTES + SALT_BYTES..][..16].to_vec();
        assert_ne!(ciphertext(&frames[0]), ciphertext(&frames[2]));
    }
}

#[test]
fn a_salted_frame_that_is_changed_or_cut_anywhere_is_refused() {
    let suite = Suite::default();
    let frame = first_frame(suite, Some(SALT));
    let mut spoiled = Vec::new();
    for byte in 1..frame.len() {
        let mut changed = frame.clone();
        changed[byte] ^= 1;
        spoiled.push(changed);
    }
    spoiled
        .extend((HEADER_BYTES + suite.tag_bytes()..frame.len()).map(|end| frame[..end].to_vec()));
    spoiled.push([&frame[..HEADER_BYTES], &frame[HEADER_BYTES + SALT_BYTES..]].concat());
    assert!(open(suite, &spoiled).iter().all(Option::is_none));
}

#[test]
fn the_bytes_of_a_salted_frame_are_frozen() {
    assert_eq!(
        hex::encode(first_frame(Suite::default(), Some(SALT))),
        concat!(
            "01000000070000000000",
            "010101010101010102030404040404040404",
            "efb4449c926c4efd89aaf3ce36a54826baa3a7fdabd64eb420df378dec90bd293529a7f9fe",
            "b37837c823a157461ca6f8351ce9924b"
        )
    );
}
