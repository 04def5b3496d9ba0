//! Many values in one plaintext, which sums and products then treat one by one.
//!
//! Modulo a prime t the ring's polynomial splits into factors of one degree, and each is a slot that
//! holds a number modulo t. With t = 2, x^n + 1 has a single slot; other rings have hundreds.

use priviot_error::{Code, Result};

use super::{Parameters, check_values, extension};
use crate::{Modulus, Poly, Ring, number};

const FACTOR_DEGREE_MAX: usize = 64;

pub struct Batcher {
    ring: Ring,
    prime: u64,
    method: Method,
}

enum Method {
    /// x^n + 1 splits fully, and the slots are a number-theoretic transform.
    Transform { twiddles: Vec<u64> },
    /// A slot is the value at root^exponent. The tables are by power of the root.
    Traces { exponents: Vec<usize>, constant_terms: Vec<u64>, traces_over_index: Vec<u64> },
}

impl Batcher {
    pub fn new(parameters: &Parameters) -> Result<Self> {
        let ring = parameters.ring.clone();
        let prime = parameters.plain;
        let index = ring.index();
        let step = (prime % index as u64) as usize;
        let conjugates = |first: usize| {
            std::iter::successors(Some(first), move |last| Some(last * step % index))
        };
        let order = conjugates(step).take(FACTOR_DEGREE_MAX).position(|power| power == 1);
        let Some(order) = order.map(|place| place + 1).filter(|_| number::is_prime(prime)) else {
            return Err(Code::Usage.error(
                format!("batching needs a prime whose order modulo {index} is at most {FACTOR_DEGREE_MAX}, and {prime} is none"),
                "take a prime that is 1 modulo the index; for bits, an index such as 4369 or 32767",
            ));
        };
        if order == 1 && ring.is_negacyclic() {
            let method = Method::Transform { twiddles: number::twiddles(ring.degree(), prime) };
            return Ok(Self { ring, prime, method });
        }
        let constant_terms = extension::constant_terms(&ring, prime, order);
        let over_index = number::inverse(index as u64 % prime, prime);
        let trace = |power| {
            conjugates(power)
                .take(order)
                .fold(0, |sum, power| (sum + constant_terms[power]) % prime)
        };
        let traces_over_index =
            (0..index).map(|power| number::multiply(trace(power), over_index, prime)).collect();
        let leads = |&exponent: &usize| {
            are_coprime(exponent, index)
                && conjugates(exponent).take(order).all(|other| other >= exponent)
        };
        let exponents = (1..index).filter(leads).collect();
        Ok(Self {
            ring,
            prime,
            method: Method::Traces { exponents, constant_terms, traces_over_index },
        })
    }

    pub fn slots(&self) -> usize {
        match &self.method {
            Method::Transform { twiddles } => twiddles.len(),
            Method::Traces { exponents, .. } => exponents.len(),
        }
    }

    /// The message with these values in its first slots, and zero in the rest.
    pub fn encode(&self, values: &[u64]) -> Result<Vec<u64>> {
        check_values(values, self.slots(), self.prime)?;
        let index = self.ring.index();
        match &self.method {
            Method::Transform { twiddles } => Ok(self.interpolate(self.padded(values), twiddles)),
            Method::Traces { exponents, traces_over_index, .. } => {
                // A sum of idempotents modulo x^m - 1, which the ring's polynomial divides.
                let coefficient = |place: usize| {
                    self.dot(
                        values,
                        exponents
                            .iter()
                            .map(|exponent| traces_over_index[(index - exponent) * place % index]),
                    )
                };
                let cyclic = Poly { data: (0..index).map(coefficient).collect(), words: 1 };
                Ok(self.ring.reduce(cyclic, &Modulus::new(self.prime)?).data.clone())
            }
        }
    }

    pub fn decode(&self, message: &[u64]) -> Result<Vec<u64>> {
        check_values(message, self.ring.degree(), self.prime)?;
        let index = self.ring.index();
        Ok(match &self.method {
            Method::Transform { twiddles } => self.evaluate(self.padded(message), twiddles),
            Method::Traces { exponents, constant_terms, .. } => {
                let slot = |exponent| {
                    self.dot(
                        message,
                        (0..index).map(|place| constant_terms[exponent * place % index]),
                    )
                };
                exponents.iter().copied().map(slot).collect()
            }
        })
    }

    fn padded(&self, values: &[u64]) -> Vec<u64> {
        values.iter().copied().chain(std::iter::repeat(0)).take(self.ring.degree()).collect()
    }

    fn dot(&self, values: &[u64], weights: impl Iterator<Item = u64>) -> u64 {
        let prime = u128::from(self.prime);
        let sum = values.iter().zip(weights).fold(0, |sum: u128, (&value, weight)| {
            (if sum >> 127 == 0 { sum } else { sum % prime })
                + u128::from(value) * u128::from(weight)
        });
        (sum % prime) as u64
    }

    fn evaluate(&self, mut values: Vec<u64>, twiddles: &[u64]) -> Vec<u64> {
        let prime = self.prime;
        for groups in (0..values.len().ilog2()).map(|stage| 1 << stage) {
            butterflies(&mut values, groups, |group, a, b| {
                let turned = number::multiply(b, twiddles[groups + group], prime);
                ((a + turned) % prime, (a + prime - turned) % prime)
            });
        }
        values
    }

    fn interpolate(&self, mut values: Vec<u64>, twiddles: &[u64]) -> Vec<u64> {
        let prime = self.prime;
        for groups in (0..values.len().ilog2()).rev().map(|stage| 1 << stage) {
            butterflies(&mut values, groups, |group, a, b| {
                (
                    (a + b) % prime,
                    number::multiply(b + prime - a, twiddles[2 * groups - 1 - group], prime),
                )
            });
        }
        let scale = number::inverse(values.len() as u64, prime);
        values.iter().map(|&value| number::multiply(value, scale, prime)).collect()
    }
}

fn butterflies(values: &mut [u64], groups: usize, work: impl Fn(usize, u64, u64) -> (u64, u64)) {
    let half = values.len() / groups / 2;
    for (group, values) in values.chunks_exact_mut(2 * half).enumerate() {
        for place in 0..half {
            (values[place], values[half + place]) =
                work(group, values[place], values[half + place]);
        }
    }
}

fn are_coprime(a: usize, b: usize) -> bool {
    if a == 0 { b == 1 } else { are_coprime(b % a, a) }
}
