//! Level 1: cuts operands to the back end's length, adds up their products, and reduces the sum.

use priviot_error::{Code, Result};

use crate::{
    Backend, Modulus, Poly, Ring,
    backend::{Basis, Kernel, Task},
};

pub struct Multiplier {
    ring: Ring,
    task: Task,
    kernel: Box<dyn Kernel>,
    /// For the few top coefficients of a linear product that is just too long for `kernel`.
    overhang: Option<Box<dyn Kernel>>,
}

impl Multiplier {
    pub fn new(ring: &Ring, modulus: &Modulus, backend: &dyn Backend) -> Result<Self> {
        Self::widening(ring, modulus, modulus, backend)
    }

    /// Takes operands below one modulus as integers, and gives their product modulo another.
    pub fn widening(
        ring: &Ring,
        operands: &Modulus,
        product: &Modulus,
        backend: &dyn Backend,
    ) -> Result<Self> {
        let prepare = |wanted: usize| -> Result<_> {
            let task = Task {
                length: backend.length(wanted),
                operands: operands.clone(),
                product: product.clone(),
            };
            Ok((backend.prepare(&task, &Basis::choose(&task, backend.channels())?), task))
        };
        // Any ring but x^n + 1 needs the whole linear product. Where that barely passes a power of two,
        // a second, short product is cheaper than twice the length.
        let linear = 2 * ring.degree() - 1;
        let shorter = linear.next_power_of_two() / 2;
        let top = (2 * (linear - shorter)).next_power_of_two();
        let (wanted, overhang) = if ring.is_negacyclic() {
            (ring.degree(), None)
        } else if backend.length(shorter) == shorter && backend.length(top) < shorter {
            (shorter, Some(prepare(top)?.0))
        } else {
            (2 * shorter, None)
        };
        let (kernel, task) = prepare(wanted)?;
        Ok(Self { ring: ring.clone(), task, kernel, overhang })
    }

    pub fn multiply(&self, a: &Poly, b: &Poly) -> Result<Poly> {
        let Task { length, operands, product: modulus } = &self.task;
        let degree = self.ring.degree();
        if [a, b].iter().any(|poly| poly.len() != degree || !operands.holds(poly)) {
            let cause = format!("an operand is not {degree} coefficients below the modulus");
            return Err(Code::BadInput.error(cause, "make it with the multiplier's own modulus"));
        }
        if self.ring.is_negacyclic() && degree == *length {
            return self.kernel.multiply(&a.data, &b.data);
        }
        if let Some(overhang) = &self.overhang {
            let excess = 2 * degree - 1 - length;
            let words = modulus.words();
            let start = (degree - excess) * a.words;
            let top = overhang.multiply(&a.data[start..], &b.data[start..])?;
            let top = &top.data[(excess - 1) * words..][..excess * words];
            let wrapped = self.kernel.multiply(&a.data, &b.data)?;
            let mut product = modulus.zero(2 * degree - 1);
            product.data[..length * words].copy_from_slice(&wrapped.data);
            product.data[length * words..].copy_from_slice(top);
            // They wrapped round with their signs changed.
            modulus.add(&mut product.data, top);
            return Ok(self.ring.reduce(product, modulus));
        }
        // Two halves' product is too short to wrap round.
        let half = length / 2;
        if degree <= half {
            let mut product = self.kernel.multiply(&a.data, &b.data)?;
            product.truncate(2 * degree - 1);
            return Ok(self.ring.reduce(product, modulus));
        }
        let mut sum = modulus.zero(2 * degree - 1);
        for (i, left) in a.data.chunks(half * a.words).enumerate() {
            for (j, right) in b.data.chunks(half * b.words).enumerate() {
                let part = self.kernel.multiply(left, right)?;
                modulus.add(&mut sum.data[(i + j) * half * part.words..], &part.data);
            }
        }
        Ok(self.ring.reduce(sum, modulus))
    }
}
