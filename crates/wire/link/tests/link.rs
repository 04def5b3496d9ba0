use priviot_link::{Decoder, Kind, encode};

fn bodies(decoder: &mut Decoder) -> Vec<Vec<u8>> {
    std::iter::from_fn(|| decoder.next_packet()).map(|packet| packet.body).collect()
}

#[test]
fn every_whole_packet_is_found_among_noise_and_broken_ones() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut line = Vec::new();
    let mut sent = Vec::new();
    let mut noise_bytes = 0;
    for _ in 0..2_000 {
        let body: Vec<u8> = (0..random.u8(..)).map(|_| random.u8(..)).collect();
        let mut packet = encode(Kind::FRAME, &body).unwrap();
        let at = random.usize(..packet.len() - 2);
        match random.u8(..5) {
            0 => packet[at] ^= 1 << random.u8(..8),
            1 => packet.truncate(at),
            2 => packet = body,
            _ => {
                line.extend(packet);
                sent.push(body);
                continue;
            }
        }
        noise_bytes += packet.len() as u64;
        line.extend(packet);
    }
    for chunk_bytes in [1, 7, line.len()] {
        let mut decoder = Decoder::new(255);
        let mut found = Vec::new();
        for chunk in line.chunks(chunk_bytes) {
            decoder.push(chunk);
            found.extend(bodies(&mut decoder));
        }
        decoder.silence();
        found.extend(bodies(&mut decoder));
        assert_eq!((found, decoder.skipped_bytes()), (sent.clone(), noise_bytes));
    }
}

#[test]
fn silence_releases_what_waits_behind_a_cut_packet() {
    let long = encode(Kind::FRAME, &[0; 200]).unwrap();
    let short = encode(Kind(9), b"a").unwrap();
    let mut decoder = Decoder::new(255);
    decoder.push(&[&long[..20], &short].concat());
    assert!(bodies(&mut decoder).is_empty());
    decoder.silence();
    assert_eq!(bodies(&mut decoder), [b"a"]);
    decoder.push(&long[..20]);
    assert!(bodies(&mut decoder).is_empty());
    decoder.push(&long[20..]);
    assert_eq!(bodies(&mut decoder), [[0; 200]]);
}

#[test]
fn lengths_are_bounded() {
    assert!(encode(Kind::FRAME, &vec![0; 65_536]).is_none());
    let mut decoder = Decoder::new(3);
    decoder.push(&[b"four".as_slice(), b"one"].map(|b| encode(Kind::FRAME, b).unwrap()).concat());
    assert_eq!(bodies(&mut decoder), [b"one"]);
}
