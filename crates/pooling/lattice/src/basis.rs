//! Level 2: the primes that a product is computed modulo.

use num_bigint::BigUint;
use priviot_error::{Code, Result};

use crate::{
    backend::{Channels, Task},
    number,
};

pub struct Basis {
    pub primes: Vec<u64>,
    /// The one prime is the task's own modulus, so nothing is converted.
    pub is_direct: bool,
}

impl Basis {
    pub fn choose(task: &Task, channels: Channels<'_>) -> Result<Self> {
        let order = 2 * task.length as u64;
        let own = task.product.as_word().filter(|_| task.operands == task.product);
        let direct = |prime| Ok(Self { primes: vec![prime], is_direct: true });
        // Of a coefficient of the integer product, which has either sign.
        let magnitude = (task.operands.value() - 1u8).pow(2) * task.length;
        match channels {
            Channels::Any { bits } => {
                if let Some(own) =
                    own.filter(|&own| own >> bits == 0 && own % order == 1 && number::is_prime(own))
                {
                    return direct(own);
                }
                // Twice what the signs need, so that a rough quotient rounds the right way.
                let needed = magnitude * 4u8;
                let mut product = BigUint::from(1u8);
                let wanted = |&prime: &u64| {
                    let is_short = product <= needed;
                    product *= prime;
                    is_short
                };
                Ok(Self {
                    primes: number::primes(bits, order).take_while(wanted).collect(),
                    is_direct: false,
                })
            }
            Channels::Fixed { primes: &[prime], .. } if own == Some(prime) => direct(prime),
            Channels::Fixed { primes, operand_bits } => {
                let basis = Self { primes: primes.into(), is_direct: false };
                let bits = task.operands.bits();
                if bits <= operand_bits && basis.product() > magnitude * 2u8 {
                    return Ok(basis);
                }
                Err(Code::Limit.error(
                    format!(
                        "the accelerator's channels do not hold products of {bits}-bit coefficients"
                    ),
                    format!("configure it with --width {bits} --any-modulus"),
                ))
            }
        }
    }

    pub fn product(&self) -> BigUint {
        self.primes.iter().product()
    }
}
