//! The same 64-bit word of several independent messages.

pub const LANES_MAX: usize = 8;

pub trait Lanes: Copy {
    const COUNT: usize;

    /// Two words from each lane's block: the low halves, then the high halves.
    fn gather(block_of: impl Fn(usize) -> u128) -> [Self; 2];
    /// The reverse of [`Lanes::gather`].
    fn scatter(words: [Self; 2], take: impl FnMut(usize, u128));
    fn splat(word: u64) -> Self;
    fn xor(self, other: Self) -> Self;
    /// `!self & other`.
    fn and_not(self, other: Self) -> Self;
    fn rotate(self, right: u32) -> Self;
}

impl Lanes for u64 {
    const COUNT: usize = 1;

    #[inline(always)]
    fn gather(block_of: impl Fn(usize) -> u128) -> [Self; 2] {
        crate::block::halves(block_of(0))
    }

    #[inline(always)]
    fn scatter(words: [Self; 2], mut take: impl FnMut(usize, u128)) {
        take(0, crate::block::from_halves(words));
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        word
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        self ^ other
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        !self & other
    }

    #[inline(always)]
    fn rotate(self, right: u32) -> Self {
        self.rotate_right(right)
    }
}

/// Two independent streams of instructions, which the processor overlaps.
impl<A: Lanes, B: Lanes> Lanes for (A, B) {
    const COUNT: usize = A::COUNT + B::COUNT;

    #[inline(always)]
    fn gather(block_of: impl Fn(usize) -> u128) -> [Self; 2] {
        let a = A::gather(&block_of);
        let b = B::gather(|lane| block_of(A::COUNT + lane));
        [(a[0], b[0]), (a[1], b[1])]
    }

    #[inline(always)]
    fn scatter([low, high]: [Self; 2], mut take: impl FnMut(usize, u128)) {
        A::scatter([low.0, high.0], &mut take);
        B::scatter([low.1, high.1], |lane, block| take(A::COUNT + lane, block));
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        (A::splat(word), B::splat(word))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        (self.0.xor(other.0), self.1.xor(other.1))
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        (self.0.and_not(other.0), self.1.and_not(other.1))
    }

    #[inline(always)]
    fn rotate(self, right: u32) -> Self {
        (self.0.rotate(right), self.1.rotate(right))
    }
}
