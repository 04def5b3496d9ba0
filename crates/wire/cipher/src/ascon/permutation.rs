use super::lanes::Lanes;

/// The round constants, complemented: see [`permute`].
const CONSTANTS: [u64; 12] = {
    let mut constants = [0; 12];
    let mut round = 0;
    while round < 12 {
        constants[round] = !(0xf0 - 0x0f * round as u64);
        round += 1;
    }
    constants
};

/// The last `ROUNDS` rounds of the Ascon permutation.
///
/// The S-box ends by complementing word 2, and that commutes with the linear layer. So word 2 is
/// kept complemented between rounds, and the next constant puts it right at no cost.
#[inline(always)]
pub fn permute<const ROUNDS: usize, L: Lanes>(state: &mut [L; 5]) {
    let ones = L::splat(u64::MAX);
    let [mut x0, mut x1, mut x2, mut x3, mut x4] = *state;
    x2 = x2.xor(ones);
    for &constant in &CONSTANTS[12 - ROUNDS..] {
        x0 = x0.xor(x4);
        x4 = x4.xor(x3);
        x2 = x2.xor(L::splat(constant)).xor(x1);
        let t0 = x0.xor(x1.and_not(x2));
        let t1 = x1.xor(x2.and_not(x3));
        let t2 = x2.xor(x3.and_not(x4));
        let t3 = x3.xor(x4.and_not(x0));
        let t4 = x4.xor(x0.and_not(x1));
        x0 = diffuse(t0.xor(t4), 19, 28);
        x1 = diffuse(t1.xor(t0), 61, 39);
        x2 = diffuse(t2, 1, 6);
        x3 = diffuse(t3.xor(t2), 10, 17);
        x4 = diffuse(t4, 7, 41);
    }
    *state = [x0, x1, x2.xor(ones), x3, x4];
}

#[inline(always)]
fn diffuse<L: Lanes>(word: L, first: u32, second: u32) -> L {
    word.xor(word.rotate(first)).xor(word.rotate(second))
}
