//! The mode, for one message or for one in each lane. All of it is inlined into its callers, so
//! that it is compiled for the instructions that they enable.

use priviot_secrecy::declassify;

use super::{
    lanes::{LANES_MAX, Lanes},
    permutation::permute,
};
use crate::{Opening, block, mode::Direction};

const INITIAL_VALUE: u64 = 0x0000_1000_808c_0001;

struct Duplex<L> {
    state: [L; 5],
    key: [L; 2],
}

impl<L: Lanes> Duplex<L> {
    #[inline(always)]
    fn new(key: [L; 2], nonce: [L; 2]) -> Self {
        let mut state = [L::splat(INITIAL_VALUE), key[0], key[1], nonce[0], nonce[1]];
        permute::<12, L>(&mut state);
        let mut duplex = Self { state, key };
        duplex.add(3, key);
        duplex
    }

    #[inline(always)]
    fn words(&self, first: usize) -> [L; 2] {
        [self.state[first], self.state[first + 1]]
    }

    #[inline(always)]
    fn add(&mut self, first: usize, words: [L; 2]) {
        [self.state[first], self.state[first + 1]] = xor(self.words(first), words);
    }

    #[inline(always)]
    fn end_associated_data(&mut self) {
        self.state[4] = self.state[4].xor(L::splat(1 << 63));
    }

    #[inline(always)]
    fn pad(&mut self, length: usize) {
        self.add(0, splat(block::padding(1, length)));
    }

    #[inline(always)]
    fn tag(mut self) -> [L; 2] {
        self.add(2, self.key);
        permute::<12, L>(&mut self.state);
        xor(self.words(3), self.key)
    }
}

#[inline(always)]
fn xor<L: Lanes>(left: [L; 2], right: [L; 2]) -> [L; 2] {
    [left[0].xor(right[0]), left[1].xor(right[1])]
}

#[inline(always)]
fn splat<L: Lanes>(block: u128) -> [L; 2] {
    let [low, high] = block::halves(block);
    [L::splat(low), L::splat(high)]
}

/// Clears all but the first `length` bytes of each lane.
#[inline(always)]
fn truncated<L: Lanes>(words: [L; 2], length: usize) -> [L; 2] {
    let cleared = splat::<L>(!block::mask(length));
    [cleared[0].and_not(words[0]), cleared[1].and_not(words[1])]
}

#[inline(always)]
pub fn crypt(
    key: &[u8; 16],
    direction: Direction,
    nonce: &[u8; 16],
    associated_data: &[u8],
    message: &mut [u8],
) -> [u8; 16] {
    let words = |bytes: &[u8]| block::halves(block::load(bytes));
    let mut duplex = Duplex::new(words(key), words(nonce));
    if !associated_data.is_empty() {
        let (blocks, tail) = associated_data.as_chunks::<16>();
        for bytes in blocks.iter().map(|bytes| &bytes[..]).chain([tail]) {
            duplex.add(0, words(bytes));
            duplex.pad(bytes.len());
            permute::<8, u64>(&mut duplex.state);
        }
    }
    duplex.end_associated_data();
    let (blocks, tail) = message.as_chunks_mut::<16>();
    for bytes in blocks {
        let plaintext = block::crypt(direction, block::from_halves(duplex.words(0)), bytes);
        duplex.add(0, block::halves(plaintext));
        permute::<8, u64>(&mut duplex.state);
    }
    let plaintext = block::crypt(direction, block::from_halves(duplex.words(0)), tail);
    duplex.add(0, block::halves(plaintext));
    duplex.pad(tail.len());
    block::from_halves(duplex.tag()).to_le_bytes()
}

/// Opens neighbours of one length in the lanes of `L`, and the others one by one.
#[inline(always)]
pub fn open_many<L: Lanes>(mut openings: &mut [Opening<'_>], tag_bytes: usize) {
    while let Some(first) = openings.first() {
        let length = first.plaintext.len();
        let fits =
            |next: &Opening<'_>| next.plaintext.len() == length && next.has_tag_of(tag_bytes);
        let opened = if openings.get(..L::COUNT).is_some_and(|group| group.iter().all(fits)) {
            open_group::<L>(&mut openings[..L::COUNT], length, tag_bytes);
            L::COUNT
        } else if fits(first) {
            open_group::<u64>(&mut openings[..1], length, tag_bytes);
            1
        } else {
            openings[0].conclude(false);
            1
        };
        openings = &mut openings[opened..];
    }
}

#[inline(always)]
fn open_group<L: Lanes>(group: &mut [Opening<'_>], length: usize, tag_bytes: usize) {
    let mut duplex = Duplex::new(
        L::gather(|lane| block::load(group[lane].key.expose())),
        L::gather(|lane| block::load(&group[lane].nonce)),
    );
    duplex.end_associated_data();
    let tail_start = length / 16 * 16;
    let tail_bytes = length % 16;
    for start in (0..tail_start).step_by(16) {
        let ciphertext = L::gather(|lane| block::load(&group[lane].sealed[start..start + 16]));
        L::scatter(xor(duplex.words(0), ciphertext), |lane, plaintext| {
            block::store(plaintext, &mut group[lane].plaintext[start..start + 16]);
        });
        [duplex.state[0], duplex.state[1]] = ciphertext;
        permute::<8, L>(&mut duplex.state);
    }
    if tail_bytes > 0 {
        // Reading on into the tag is cheaper than stopping at the right byte.
        let ciphertext = L::gather(|lane| block::load(&group[lane].sealed[tail_start..]));
        let plaintext = truncated(xor(duplex.words(0), ciphertext), tail_bytes);
        L::scatter(plaintext, |lane, plaintext| {
            block::store(plaintext, &mut group[lane].plaintext[tail_start..]);
        });
        duplex.add(0, plaintext);
    }
    duplex.pad(tail_bytes);
    let expected = duplex.tag();
    let received = L::gather(|lane| block::load(&group[lane].sealed[length..]));
    let mut verdicts = [false; LANES_MAX];
    L::scatter(truncated(xor(expected, received), tag_bytes), |lane, difference| {
        verdicts[lane] = difference == 0;
    });
    declassify(&mut verdicts);
    for (opening, authentic) in group.iter_mut().zip(verdicts) {
        opening.conclude(authentic);
    }
}
