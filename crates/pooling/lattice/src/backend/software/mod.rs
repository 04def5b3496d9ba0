//! The processor's back end: transforms on vectors of doubles, modulo primes of 47 bits.

mod field;
mod recombine;
mod transform;

use priviot_error::Result;
use pulp::{Arch, Simd, WithSimd};

use super::{Backend, Basis, Channels, Kernel, Task};
use crate::{Poly, number, words};
use field::{Field, PRIME_BITS, Scratch, centred, to_double, to_residue};
use recombine::Recombination;
use transform::{LANES_MAX, Transform};

/// A coefficient enters the RNS in chunks of this many bits.
const CHUNK_BITS: usize = 48;
/// Keeps the rows of a table from sharing sets of the cache.
const ROW_PADDING: usize = 24;

#[derive(Clone, Copy)]
pub struct Software {
    arch: Arch,
    length_max: usize,
}

impl Default for Software {
    fn default() -> Self {
        Self { arch: Arch::new(), length_max: 1 << 16 }
    }
}

impl Software {
    /// As on a processor that has none.
    pub fn without_vectors(self) -> Self {
        Self { arch: Arch::Scalar, ..self }
    }

    /// Longer products are split, as they are for a small accelerator.
    pub fn with_length_max(self, length_max: usize) -> Self {
        Self { length_max: length_max.min(self.length_max).next_power_of_two(), ..self }
    }
}

impl Backend for Software {
    fn length(&self, wanted: usize) -> usize {
        wanted.min(self.length_max).max(2 * LANES_MAX)
    }

    fn channels(&self) -> Channels<'_> {
        Channels::Any { bits: PRIME_BITS }
    }

    fn prepare(&self, task: &Task, basis: &Basis) -> Box<dyn Kernel> {
        let range = basis.product();
        let chunks = task.operands.bits().div_ceil(CHUNK_BITS);
        let channel = |&prime: &u64| {
            let cofactor = words::of(&(&range / prime % prime), 1)[0];
            let weight =
                |chunk| centred(number::power(2, (chunk * CHUNK_BITS) as u64, prime), prime);
            Channel {
                transform: Transform::new(task.length, prime, number::inverse(cofactor, prime)),
                weights: (1..chunks).map(weight).collect(),
            }
        };
        Box::new(Plan {
            arch: self.arch,
            task: task.clone(),
            chunks,
            channels: basis.primes.iter().map(channel).collect(),
            recombination: (!basis.is_direct).then(|| Recombination::new(basis, &task.product)),
        })
    }
}

struct Channel {
    transform: Transform,
    /// Of each chunk but the lowest.
    weights: Vec<f64>,
}

struct Plan {
    arch: Arch,
    task: Task,
    chunks: usize,
    channels: Vec<Channel>,
    recombination: Option<Recombination>,
}

impl Kernel for Plan {
    fn multiply(&self, a: &[u64], b: &[u64]) -> Result<Poly> {
        Ok(self.arch.dispatch(Product { plan: self, a, b }))
    }
}

struct Product<'a> {
    plan: &'a Plan,
    a: &'a [u64],
    b: &'a [u64],
}

impl WithSimd for Product<'_> {
    type Output = Poly;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Poly {
        let Self { plan, a, b } = self;
        let length = plan.task.length;
        let stride = plan.task.length + ROW_PADDING;
        let mut scratch = Scratch::new((plan.channels.len() + 1) * stride);
        let (other, residues) = scratch.aligned().split_at_mut(stride);
        let other = &mut other[..length];
        let mut product = plan.task.product.zero(length);

        let Some(recombination) = &plan.recombination else {
            let transform = &plan.channels[0].transform;
            let values = &mut residues[..length];
            for (doubles, operand) in [(&mut *values, a), (&mut *other, b)] {
                for (double, &word) in doubles.iter_mut().zip(operand) {
                    *double = to_double(word);
                }
            }
            transform.multiply(Field::new(simd, transform.prime), values, other);
            for (word, &value) in product.data.iter_mut().zip(&*values) {
                *word = to_residue(value, transform.prime);
            }
            return product;
        };

        let mut a = plan.cut::<S>(a);
        let mut b = plan.cut::<S>(b);
        for (channel, row) in plan.channels.iter().zip(residues.chunks_exact_mut(stride)) {
            let field = Field::new(simd, channel.transform.prime);
            let values = &mut row[..length];
            channel.reduce(field, a.aligned(), values);
            channel.reduce(field, b.aligned(), other);
            channel.transform.multiply(field, values, other);
        }
        recombination.apply(simd, residues, stride, &mut product);
        product
    }
}

impl Plan {
    /// For each vector of coefficients in turn, a vector for each chunk.
    #[inline(always)]
    fn cut<S: Simd>(&self, operand: &[u64]) -> Scratch {
        let lanes = S::F64_LANES;
        let width = self.task.operands.words();
        let mut scratch =
            Scratch::new((operand.len() / width).next_multiple_of(lanes) * self.chunks);
        if self.chunks == 1 {
            for (double, &word) in scratch.aligned().iter_mut().zip(operand) {
                *double = to_double(word);
            }
            return scratch;
        }
        let groups = scratch.aligned().chunks_exact_mut(lanes * self.chunks);
        for (group, coefficients) in groups.zip(operand.chunks(lanes * width)) {
            for (chunk, vector) in group.chunks_exact_mut(lanes).enumerate() {
                for (double, coefficient) in vector.iter_mut().zip(coefficients.chunks(width)) {
                    *double = to_double(words::bits(coefficient, chunk * CHUNK_BITS, CHUNK_BITS));
                }
            }
        }
        scratch
    }
}

impl Channel {
    #[inline(always)]
    fn reduce<S: Simd>(&self, field: Field<S>, chunks: &[f64], residues: &mut [f64]) {
        let groups = S::as_simd_f64s(chunks).0.chunks_exact(self.weights.len() + 1);
        let (residues, padding) = residues.split_at_mut(groups.len() * S::F64_LANES);
        padding.fill(0.0);
        for (residue, group) in S::as_mut_simd_f64s(residues).0.iter_mut().zip(groups) {
            let mut sum = group[0];
            for (&chunk, &weight) in group[1..].iter().zip(&self.weights) {
                sum = field.add(sum, field.multiply(chunk, field.splat(weight)));
            }
            *residue = field.reduce(sum);
        }
    }
}
