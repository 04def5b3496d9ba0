//! The scheme of Fan and Vercauteren, with a power of two as its modulus.

mod batch;
mod bytes;
mod extension;
mod noise;
mod parameters;

use num_bigint::BigUint;
use priviot_error::{Code, Result};
use priviot_secrecy::declassified;
use zeroize::Zeroizing;

use crate::{Backend, Gaussian, Modulus, Multiplier, Poly, Random, words};
pub use batch::Batcher;
use noise::Noise;
pub use parameters::{Parameters, STANDARD, Security};

/// A hash of the parameters and the public key. It keeps different keys' ciphertexts apart.
type KeyId = [u8; 32];

pub struct SecretKey {
    id: KeyId,
    secret: Poly,
}

#[derive(Clone)]
pub struct PublicKey {
    id: KeyId,
    parts: [Poly; 2],
}

pub struct RelinearisationKey {
    id: KeyId,
    /// For each digit, an encryption of its weight times the secret's square.
    rows: Vec<[Poly; 2]>,
}

#[derive(Clone)]
pub struct Ciphertext {
    id: KeyId,
    parts: [Poly; 2],
    noise: f64,
}

pub struct Scheme {
    parameters: Parameters,
    modulus: Modulus,
    /// A scaled product depends on the integer product only modulo this, the modulus squared.
    square: Modulus,
    multiplier: Multiplier,
    tensor: Multiplier,
    noise: Noise,
}

impl Scheme {
    pub fn new(parameters: Parameters, backend: &dyn Backend) -> Result<Self> {
        let power = |bits: usize| Modulus::new(BigUint::from(1u8) << bits);
        let modulus = power(parameters.modulus_bits)?;
        let square = power(2 * parameters.modulus_bits)?;
        let noise = Noise::new(&parameters);
        noise.fresh()?;
        Ok(Self {
            multiplier: Multiplier::new(&parameters.ring, &modulus, backend)?,
            tensor: Multiplier::widening(&parameters.ring, &modulus, &square, backend)?,
            parameters,
            modulus,
            square,
            noise,
        })
    }

    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    pub fn generate(&self, random: &mut Random) -> Result<(SecretKey, PublicKey)> {
        let secret = self.ternary(random);
        let public = self.public_key(self.hidden_zero(&secret, random)?);
        Ok((SecretKey { id: public.id, secret }, public))
    }

    pub fn relinearisation_key(
        &self,
        key: &SecretKey,
        random: &mut Random,
    ) -> Result<RelinearisationKey> {
        let mut weighted = self.multiplier.multiply(&key.secret, &key.secret)?;
        let mut rows = Vec::new();
        for _ in 0..self.noise.digits() {
            let mut row = self.hidden_zero(&key.secret, random)?;
            self.modulus.add(&mut row[0].data, &weighted.data);
            rows.push(row);
            weighted = self.rescale(&weighted, 1 << self.noise.digit_bits(), 0);
        }
        Ok(RelinearisationKey { id: key.id, rows })
    }

    /// The message is a polynomial's coefficients, lowest first. Missing ones are zero.
    pub fn encrypt(
        &self,
        key: &PublicKey,
        message: &[u64],
        random: &mut Random,
    ) -> Result<Ciphertext> {
        let Parameters { modulus_bits, plain, .. } = self.parameters;
        check_values(message, self.degree(), plain)?;
        // q / t in fixed point, so that no message is divided.
        let ratio = words::of(&((self.modulus.value() << 64) / plain), self.modulus.words() + 1);
        let mut scaled = self.modulus.zero(message.len());
        let mut wide = Poly::zero(1, ratio.len() + 1);
        for (coefficient, &value) in scaled.iter_mut().zip(message) {
            words::scale(&ratio, value, &mut wide.data);
            words::extract(&wide.data, 64, modulus_bits, coefficient);
        }
        let blind = self.ternary(random);
        let mut parts = [self.error(random), self.error(random)];
        for (part, public) in parts.iter_mut().zip(&key.parts) {
            self.add_product(part, public, &blind)?;
        }
        self.modulus.add(&mut parts[0].data, &scaled.data);
        Ok(Ciphertext { id: key.id, parts, noise: self.noise.fresh()? })
    }

    pub fn add(&self, a: &Ciphertext, b: &Ciphertext) -> Result<Ciphertext> {
        self.check(a, &b.id)?;
        let mut sum = Ciphertext { noise: self.noise.sum(a.noise, b.noise)?, ..a.clone() };
        for (part, other) in sum.parts.iter_mut().zip(&b.parts) {
            self.modulus.add(&mut part.data, &other.data);
        }
        Ok(sum)
    }

    pub fn multiply(
        &self,
        a: &Ciphertext,
        b: &Ciphertext,
        key: &RelinearisationKey,
    ) -> Result<Ciphertext> {
        self.check(a, &key.id)?;
        self.check(b, &key.id)?;
        let noise = self.noise.product(a.noise, b.noise)?;
        let Parameters { modulus_bits, plain, .. } = self.parameters;
        let tensor = |i: usize, j: usize| self.tensor.multiply(&a.parts[i], &b.parts[j]);
        let mut middle = tensor(0, 1)?;
        self.square.add(&mut middle.data, &tensor(1, 0)?.data);
        let [low, middle, high] = [tensor(0, 0)?, middle, tensor(1, 1)?]
            .map(|part| self.rescale(&part, plain, modulus_bits));

        let mut parts = [low, middle];
        let digit_bits = self.noise.digit_bits();
        let mut digits = self.modulus.zero(self.degree());
        for (place, row) in key.rows.iter().enumerate() {
            for (digit, whole) in digits.iter_mut().zip(high.iter()) {
                digit[0] = words::bits(whole, place * digit_bits, digit_bits);
            }
            for (part, hidden) in parts.iter_mut().zip(row) {
                self.add_product(part, hidden, &digits)?;
            }
        }
        Ok(Ciphertext { id: key.id, parts, noise })
    }

    /// By how many bits the noise may still grow.
    pub fn budget_bits(&self, ciphertext: &Ciphertext) -> f64 {
        self.noise.budget_bits(ciphertext.noise)
    }

    /// Refuses a ciphertext with more noise than its bound. That catches damage, but no forgery.
    pub fn decrypt(&self, key: &SecretKey, ciphertext: &Ciphertext) -> Result<Zeroizing<Vec<u64>>> {
        self.check(ciphertext, &key.id)?;
        let Parameters { modulus_bits, plain, .. } = self.parameters;
        let mut phase = ciphertext.parts[0].clone();
        self.add_product(&mut phase, &ciphertext.parts[1], &key.secret)?;

        // Times t, the message is above bit log q, and below it is t times the noise, with its sign.
        let mut message = Zeroizing::new(Vec::with_capacity(self.degree()));
        let mut wide = Poly::zero(1, phase.words + 1);
        let mut noise_bits = Poly::zero(1, phase.words);
        for coefficient in phase.iter() {
            words::scale(coefficient, plain, &mut wide.data);
            let sign = words::bits(&wide.data, modulus_bits - 1, 1);
            let value = words::bits(&wide.data, modulus_bits, 64) + sign;
            message.push(value & words::mask(value != plain));
            for (seen, word) in noise_bits.data.iter_mut().zip(&wide.data) {
                *seen |= word ^ sign.wrapping_neg();
            }
        }
        let allowed_bits = (ciphertext.noise * plain as f64).log2() as usize + 1;
        let excess = (allowed_bits..modulus_bits)
            .fold(0, |any, bit| any | words::bits(&noise_bits.data, bit, 1));
        if declassified(excess != 0) {
            let cause = "a ciphertext has more noise than its history allows, so it was altered";
            return Err(Code::Tampered.error(cause, "get it again from where it was made"));
        }
        Ok(message)
    }

    fn degree(&self) -> usize {
        self.parameters.ring.degree()
    }

    fn ternary(&self, random: &mut Random) -> Poly {
        self.modulus.small(self.degree(), || random.below(3) as i64 - 1)
    }

    fn error(&self, random: &mut Random) -> Poly {
        self.modulus.small(self.degree(), || Gaussian::sample(random))
    }

    /// (e - a s, a) for a uniform a.
    fn hidden_zero(&self, secret: &Poly, random: &mut Random) -> Result<[Poly; 2]> {
        // It is public, and drawn by rejection, so it has a generator of its own.
        let public = &mut Random::from_seed(&declassified(random.bytes()));
        let uniform = self.modulus.uniform(self.degree(), public);
        let mut body = self.error(random);
        self.modulus.subtract(&mut body.data, &self.multiplier.multiply(&uniform, secret)?.data);
        Ok([body, uniform])
    }

    fn add_product(&self, sum: &mut Poly, a: &Poly, b: &Poly) -> Result<()> {
        self.modulus.add(&mut sum.data, &self.multiplier.multiply(a, b)?.data);
        Ok(())
    }

    /// Times `factor` over 2^`shift`, rounded, modulo q.
    fn rescale(&self, poly: &Poly, factor: u64, shift: usize) -> Poly {
        let mut result = self.modulus.zero(poly.len());
        let mut wide = Poly::zero(1, poly.words + 1);
        let half = words::of(&((BigUint::from(1u8) << shift) >> 1), wide.words);
        for (scaled, coefficient) in result.iter_mut().zip(poly.iter()) {
            words::scale(coefficient, factor, &mut wide.data);
            words::add(&mut wide.data, &half, u64::MAX);
            words::extract(&wide.data, shift, self.parameters.modulus_bits, scaled);
        }
        result
    }

    fn check(&self, ciphertext: &Ciphertext, id: &KeyId) -> Result<()> {
        let part = &ciphertext.parts[0];
        if ciphertext.id == *id && part.len() == self.degree() && self.modulus.holds(part) {
            return Ok(());
        }
        Err(Code::BadInput.error(
            "a ciphertext was made under another key",
            "use one key and one set of parameters throughout",
        ))
    }
}

fn check_values(values: &[u64], count_max: usize, plain: u64) -> Result<()> {
    if values.len() <= count_max
        && declassified(values.iter().fold(true, |all, &value| all & (value < plain)))
    {
        return Ok(());
    }
    let cause = format!("a plaintext holds at most {count_max} values, each below {plain}");
    Err(Code::Limit.error(cause, "split it, or raise the plaintext modulus"))
}
