//! Levels 3 and 4: small products, and the way into and out of the RNS.

mod rtl;
mod software;

use priviot_error::Result;

pub use crate::basis::Basis;
use crate::{Modulus, Poly};
pub use rtl::{Rtl, Simulation, Stalls};
pub use software::Software;

/// Products modulo x^`length` + 1 and `product`, of coefficients below `operands`.
#[derive(Clone)]
pub struct Task {
    pub length: usize,
    pub operands: Modulus,
    pub product: Modulus,
}

/// The primes that a back end can compute modulo.
pub enum Channels<'a> {
    /// Any below 2^`bits` that is 1 modulo twice the length.
    Any { bits: u32 },
    /// All of these at once, as in hardware.
    Fixed { primes: &'a [u64], operand_bits: usize },
}

pub trait Backend {
    /// The power of two that it will work at, when asked for this one.
    fn length(&self, wanted: usize) -> usize;

    fn channels(&self) -> Channels<'_>;

    fn prepare(&self, task: &Task, basis: &Basis) -> Box<dyn Kernel>;
}

pub trait Kernel: Send + Sync {
    /// Operands are the words of at most the task's length of coefficients. The rest are zero.
    fn multiply(&self, a: &[u64], b: &[u64]) -> Result<Poly>;
}
