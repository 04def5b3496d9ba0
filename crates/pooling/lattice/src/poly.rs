use std::slice::{ChunksExact, ChunksExactMut};

use num_bigint::BigUint;
use zeroize::Zeroize;

use crate::words;

/// Coefficients of one width, lowest first. A [`crate::Modulus`] makes them. Any may be a secret, so
/// all are wiped when dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Poly {
    pub(crate) data: Vec<u64>,
    pub(crate) words: usize,
}

impl Poly {
    pub(crate) fn zero(length: usize, words: usize) -> Self {
        Self { data: vec![0; length * words], words }
    }

    pub(crate) fn len(&self) -> usize {
        self.data.len() / self.words
    }

    pub(crate) fn iter(&self) -> ChunksExact<'_, u64> {
        self.data.chunks_exact(self.words)
    }

    pub(crate) fn iter_mut(&mut self) -> ChunksExactMut<'_, u64> {
        self.data.chunks_exact_mut(self.words)
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        let kept = self.data.len().min(length * self.words);
        self.data[kept..].zeroize();
        self.data.truncate(kept);
    }

    /// The words of each coefficient in turn, lowest first.
    pub fn as_words(&self) -> &[u64] {
        &self.data
    }

    pub fn coefficients(&self) -> Vec<BigUint> {
        self.iter().map(words::number).collect()
    }
}

impl Drop for Poly {
    fn drop(&mut self) {
        self.data.as_mut_slice().zeroize();
    }
}
