//! The cyclotomic polynomial of an index m, and reduction by it.
//!
//! It is a quotient of products of binomials 1 - x^d, over divisors d of m. As a power series, each
//! of those is applied or undone by one pass of additions, so reduction multiplies nothing.

use priviot_error::{Code, Result};

use crate::{Modulus, Poly};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ring {
    index: usize,
    degree: usize,
    numerator: Vec<usize>,
    denominator: Vec<usize>,
}

impl Ring {
    const DEGREE_MAX: usize = 32_768;

    pub fn new(index: usize) -> Result<Self> {
        let refusal = || {
            let cause =
                format!("the ring of index {index} has no degree from 2 to {}", Self::DEGREE_MAX);
            Code::Limit
                .error(cause, "the degree is Euler's totient of the index; x^n + 1 has index 2n")
        };
        // No larger index has so small a totient.
        if !(3..=6 * Self::DEGREE_MAX).contains(&index) {
            return Err(refusal());
        }
        let mut numerator = vec![index];
        let mut denominator = Vec::new();
        let mut degree = index;
        let mut rest = index;
        for prime in 2..=index {
            if rest.is_multiple_of(prime) {
                while rest.is_multiple_of(prime) {
                    rest /= prime;
                }
                degree = degree / prime * (prime - 1);
                let divided =
                    |steps: &[usize]| steps.iter().map(|step| step / prime).collect::<Vec<_>>();
                let above = divided(&denominator);
                let below = divided(&numerator);
                numerator.extend(above);
                denominator.extend(below);
            }
        }
        (degree <= Self::DEGREE_MAX)
            .then_some(Self { index, degree, numerator, denominator })
            .ok_or_else(refusal)
    }

    pub fn index(&self) -> usize {
        self.index
    }

    pub fn degree(&self) -> usize {
        self.degree
    }

    /// Whether the polynomial is x^n + 1.
    pub fn is_negacyclic(&self) -> bool {
        self.index.is_power_of_two()
    }

    /// Lowest first, with the leading 1.
    pub fn polynomial(&self) -> Vec<i64> {
        // Values on the way may wrap. Those at the end are small.
        let mut series = vec![0i64; self.degree + 1];
        series[0] = 1;
        for &step in &self.numerator {
            (step..series.len())
                .rev()
                .for_each(|i| series[i] = series[i].wrapping_sub(series[i - step]));
        }
        for &step in &self.denominator {
            (step..series.len()).for_each(|i| series[i] = series[i].wrapping_add(series[i - step]));
        }
        series
    }

    /// No coefficient of a product exceeds this times the largest of each factor.
    pub fn expansion(&self) -> f64 {
        let degree = self.degree;
        if self.is_negacyclic() {
            return degree as f64;
        }
        // A linear product has this many terms in x^k, once x^m is 1.
        let terms = |k: usize| (k + 1).min((2 * degree - 1).saturating_sub(k));
        let folded = |k: usize| (terms(k) + terms(k + self.index)) as f64;
        let polynomial: Vec<f64> = self.polynomial().iter().map(|&value| value as f64).collect();
        let mut sums: Vec<f64> = (0..degree).map(folded).collect();
        let mut power = vec![0.0; degree];
        power[degree - 1] = 1.0;
        for k in degree..self.index.min(2 * degree - 1) {
            power.rotate_right(1);
            let top = std::mem::take(&mut power[0]);
            let weight = folded(k);
            for ((value, sum), own) in power.iter_mut().zip(&mut sums).zip(&polynomial) {
                *value -= top * own;
                *sum += weight * value.abs();
            }
        }
        sums.into_iter().fold(0.0, f64::max)
    }

    /// The remainder of a polynomial with at least `degree` coefficients.
    pub(crate) fn reduce(&self, mut poly: Poly, modulus: &Modulus) -> Poly {
        let degree = self.degree;
        let words = poly.words;
        // The polynomial divides x^m - 1, and x^(m/2) + 1 if m is even.
        let is_even = self.index.is_multiple_of(2);
        let period = if is_even { self.index / 2 } else { self.index };
        if let Some((low, high)) = poly.data.split_at_mut_checked(period * words) {
            for (turn, part) in high.chunks(period * words).enumerate() {
                if is_even && turn % 2 == 0 {
                    modulus.subtract(low, part)
                } else {
                    modulus.add(low, part)
                }
            }
            poly.truncate(period);
        }
        let excess = poly.len() - degree;
        if excess > 0 {
            // The polynomial reads the same backwards, so the quotient is a division of series.
            let mut quotient = modulus.zero(excess.max(degree));
            quotient
                .iter_mut()
                .zip(poly.iter().rev().take(excess))
                .for_each(|(to, from)| to.copy_from_slice(from));
            let backwards = &mut quotient.data[..excess * words];
            apply(backwards, &self.denominator, &self.numerator, modulus);
            backwards.reverse();
            backwards.chunks_exact_mut(words).for_each(<[u64]>::reverse);
            apply(
                &mut quotient.data[..degree * words],
                &self.numerator,
                &self.denominator,
                modulus,
            );
            poly.truncate(degree);
            modulus.subtract(&mut poly.data, &quotient.data);
        }
        poly
    }
}

/// Multiplies a series by 1 - x^d for each d of `times`, and divides it for each of `over`.
fn apply(series: &mut [u64], times: &[usize], over: &[usize], modulus: &Modulus) {
    let length = series.len();
    let words = modulus.words();
    let mut before = modulus.zero(length / words);
    for step in times.iter().map(|step| step * words).filter(|&step| step < length) {
        before.data.copy_from_slice(series);
        modulus.subtract(&mut series[step..], &before.data);
    }
    for step in over.iter().map(|step| step * words) {
        for start in (step..length).step_by(step) {
            let (done, rest) = series.split_at_mut(start);
            modulus.add(rest, &done[start - step..]);
        }
    }
}
