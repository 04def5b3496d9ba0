//! Secret strings of bits.

use priviot_error::{Code, Result};
use serde::{Deserialize, Serialize};
use zeroize::{Zeroize, ZeroizeOnDrop};

/// Bit `i` of a number is bit `i` here, and goes on the `i`-th wire of its value.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, Zeroize, ZeroizeOnDrop)]
pub struct Bits {
    count: usize,
    bytes: Vec<u8>,
}

impl std::fmt::Debug for Bits {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Bits({})", self.count)
    }
}

fn digits(hex: &str) -> impl DoubleEndedIterator<Item = char> {
    let hex = hex.trim();
    hex.strip_prefix("0x")
        .or(hex.strip_prefix("0X"))
        .unwrap_or(hex)
        .chars()
        .filter(|sign| !sign.is_whitespace() && *sign != '_')
}

impl Bits {
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Zero or one. Past the end it is zero.
    #[inline]
    pub fn get(&self, index: usize) -> u8 {
        self.bytes.get(index / 8).map_or(0, |byte| byte >> (index % 8) & 1)
    }

    /// Only the lowest bit counts.
    #[inline]
    pub fn push(&mut self, bit: u8) {
        self.bytes.resize(self.count / 8 + 1, 0);
        self.bytes[self.count / 8] |= (bit & 1) << (self.count % 8);
        self.count += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = u8> {
        (0..self.count).map(|index| self.get(index))
    }

    /// For valgrind, which follows what is marked as secret.
    pub fn classify(&mut self) {
        priviot_secrecy::classify(&mut self.bytes[..]);
    }

    pub fn hex_digits(hex: &str) -> usize {
        digits(hex).count()
    }

    /// The error does not quote the value, which is a secret.
    pub fn from_hex(hex: &str, width: usize) -> Result<Self> {
        let nibbles: Option<Vec<u32>> = digits(hex).rev().map(|digit| digit.to_digit(16)).collect();
        let nibbles = nibbles.filter(|nibbles| !nibbles.is_empty() || width == 0);
        let nibbles = nibbles.ok_or_else(|| {
            Code::Usage.error("an input is not hexadecimal", "write it as 1f or 0x1f")
        })?;
        let mut bits =
            nibbles.iter().flat_map(|nibble| (0..4).map(move |place| (nibble >> place & 1) as u8));
        let value = bits.by_ref().chain(std::iter::repeat(0)).take(width).collect();
        if bits.any(|bit| bit == 1) {
            return Err(Code::Usage.error(
                format!("an input does not fit in its {width} bits"),
                "`priviot circuit info` shows the widths, in order",
            ));
        }
        Ok(value)
    }

    /// One number for each width, with no branch or table that depends on a bit.
    pub fn to_hex(&self, widths: &[usize]) -> Vec<String> {
        let mut start = 0;
        let number = |&width: &usize| {
            let value = Self::from_iter((start..start + width).map(|index| self.get(index)));
            start += width;
            let bytes = Vec::from_iter(value.bytes.iter().rev().copied());
            hex(&bytes).split_off(2 * bytes.len() - width.div_ceil(4))
        };
        widths.iter().map(number).collect()
    }
}

/// In constant time. The digits count as public from here on, since they are only copied and sealed.
pub fn hex(bytes: &[u8]) -> String {
    let mut digits = vec![0; 2 * bytes.len()];
    base16ct::lower::encode(bytes, &mut digits).expect("there are two digits for each byte");
    priviot_secrecy::declassify(&mut digits[..]);
    String::from_utf8(digits).expect("digits are ASCII")
}

impl Extend<u8> for Bits {
    fn extend<I: IntoIterator<Item = u8>>(&mut self, bits: I) {
        bits.into_iter().for_each(|bit| self.push(bit));
    }
}

impl FromIterator<u8> for Bits {
    fn from_iter<I: IntoIterator<Item = u8>>(bits: I) -> Self {
        let mut all = Self::default();
        all.extend(bits);
        all
    }
}
