//! The C library against the Rust one, on the host and on emulated chips.
//! `device/tests/build` makes the programs that these tests run.

mod chips;
mod examples;
mod power_cuts;
mod probe;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use priviot_cipher::Opening;
use priviot_firmware::storage::Record;
use priviot_frame::{Chain, Epoch, Frame, FrameKey, Key, SenderId, Suite};
use priviot_link::{Decoder, Kind};

fn built(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../target/device").join(name);
    assert!(path.exists(), "run device/tests/build to make {name}");
    path
}

/// A sender as its owner knows it.
struct Sender {
    id: SenderId,
    suite: Suite,
    root_key: Key,
}

impl Sender {
    fn new(seed: u64, suite: Suite) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self {
            id: SenderId(random.u32(..)),
            suite,
            root_key: Key::new(random.u128(..).to_be_bytes()),
        }
    }

    fn record(&self, epoch_length: u32) -> Record {
        Record::new(self.id, self.suite, epoch_length, &self.root_key)
    }

    fn chain(&self) -> Chain {
        Chain::new(self.id, self.suite, Epoch::FIRST, self.root_key.clone())
    }

    /// The payloads of frames that must all be authentic, with no header twice.
    fn open(&self, frames: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let mut chain = self.chain();
        let mut keys = Vec::<FrameKey>::new();
        let mut seen = HashSet::new();
        let open = |bytes: &Vec<u8>| {
            let Frame { header, body } = Frame::parse(bytes).unwrap();
            assert!(seen.insert(header.to_bytes()), "{header:?} repeats");
            let epoch = header.position.epoch.get() as usize;
            keys.resize_with(keys.len().max(epoch + 1), || chain.advance().unwrap().1);
            let mut payload = vec![0; body.len() - self.suite.tag_bytes()];
            let mut opening = [Opening {
                key: &keys[epoch].0,
                nonce: header.to_bytes(),
                sealed: body,
                plaintext: &mut payload,
                authentic: false,
            }];
            self.suite.open_many(&mut opening);
            assert!(opening[0].authentic, "{header:?} does not open");
            payload
        };
        frames.iter().map(open).collect()
    }
}

fn frames_in(link_bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut decoder = Decoder::new(255);
    decoder.push(link_bytes);
    decoder.silence();
    let packets = std::iter::from_fn(|| decoder.next_packet());
    packets.filter(|packet| packet.kind == Kind::FRAME).map(|packet| packet.body).collect()
}
