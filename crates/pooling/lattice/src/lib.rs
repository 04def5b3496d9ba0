//! Products modulo any cyclotomic polynomial and any integer, and the FV scheme on them.
//!
//! | Level | Work | Where |
//! |---|---|---|
//! | 1 | splitting, recombination and reduction | [`Multiplier`], [`Ring`] |
//! | 2 | the choice of RNS basis | [`backend::Basis`] |
//! | 3, 4 | small products, and into and out of the RNS | a [`Backend`]: [`Software`] or [`Rtl`] |

pub mod backend;
mod basis;
pub mod fv;
mod gaussian;
mod modulus;
mod multiplier;
pub mod number;
mod poly;
mod random;
mod ring;
mod words;

pub use backend::{Backend, Rtl, Software};
pub use gaussian::Gaussian;
pub use modulus::Modulus;
pub use multiplier::Multiplier;
pub use num_bigint::BigUint;
pub use poly::Poly;
pub use random::Random;
pub use ring::Ring;
