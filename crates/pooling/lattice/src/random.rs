use zeroize::{Zeroize, Zeroizing};

/// A cryptographic generator: BLAKE3's keyed output.
pub struct Random {
    seed: Zeroizing<[u8; 32]>,
    refills: u64,
    buffer: [u8; 1024],
    used: usize,
}

impl Random {
    pub fn from_system() -> Self {
        let mut seed = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *seed).expect("the operating system gives random bytes");
        Self::from_seed(&seed)
    }

    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self { seed: Zeroizing::new(*seed), refills: 0, buffer: [0; 1024], used: 1024 }
    }

    pub fn word(&mut self) -> u64 {
        u64::from_le_bytes(self.bytes())
    }

    pub fn bytes<const COUNT: usize>(&mut self) -> [u8; COUNT] {
        const { assert!(COUNT <= 1024) };
        if self.used + COUNT > self.buffer.len() {
            let mut hasher = blake3::Hasher::new_keyed(&self.seed);
            hasher.update(&self.refills.to_le_bytes()).finalize_xof().fill(&mut self.buffer);
            self.refills += 1;
            self.used = 0;
        }
        self.used += COUNT;
        std::array::from_fn(|index| self.buffer[self.used - COUNT + index])
    }

    /// Uniform to within `bound` / 2^64, in constant time.
    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        self.word().carrying_mul(bound, 0).1
    }
}

impl Drop for Random {
    fn drop(&mut self) {
        self.buffer.zeroize();
    }
}
