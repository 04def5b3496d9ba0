//! The digest of one sender's admitted bodies.

use priviot_job::Digest;

/// BLAKE3 is several times quicker on whole multiples of this, at multiples of this.
const RUN_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Bodies {
    hasher: blake3::Hasher,
    waiting: Vec<u8>,
}

impl Bodies {
    /// In order, in pieces of any size.
    pub fn add(&mut self, mut bodies: &[u8]) {
        if !self.waiting.is_empty() {
            let missing = bodies.len().min(RUN_BYTES - self.waiting.len());
            self.waiting.extend_from_slice(bodies.split_off(..missing).unwrap_or_default());
            if self.waiting.len() < RUN_BYTES {
                return;
            }
            self.hasher.update(&self.waiting);
            self.waiting.clear();
        }
        let (runs, rest) = bodies.split_at(bodies.len() / RUN_BYTES * RUN_BYTES);
        self.hasher.update(runs);
        self.waiting.extend_from_slice(rest);
    }

    /// It is then ready for the next sender.
    pub fn finish(&mut self) -> Digest {
        let digest = Digest(self.hasher.update(&self.waiting).finalize().into());
        self.hasher.reset();
        self.waiting.clear();
        digest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_of_any_size_give_the_digest_of_the_whole() {
        let whole = Vec::from_iter((0..200_000_u32).map(|place| (place % 251) as u8));
        let mut bodies = Bodies::default();
        for size in [1_000, RUN_BYTES - 1, RUN_BYTES, 70_001, 200_000] {
            whole.chunks(size).for_each(|piece| bodies.add(piece));
            assert_eq!(blake3::hash(&whole), bodies.finish().0);
        }
    }
}
