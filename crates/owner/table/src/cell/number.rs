//! Numbers as people and spreadsheets write them.

use super::words;
use crate::Decimal;

/// Below this size every whole number is an exact `f64`.
const EXACT_MAX: f64 = 9_007_199_254_740_992.0;
const DIGITS_MAX: usize = 96;

/// The fast path: a number with a decimal point and no decoration, which loses no whole digit.
#[inline]
pub fn plain(text: &str) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|value: &f64| value.abs() < EXACT_MAX)
}

/// The same with a decimal comma.
#[inline]
pub fn plain_with_comma(text: &str) -> Option<f64> {
    let mut respelt = [0; 24];
    let respelt = respelt.get_mut(..text.len())?;
    for (place, byte) in respelt.iter_mut().zip(text.bytes()) {
        *place = match byte {
            b',' => b'.',
            b'0'..=b'9' | b'-' => byte,
            _ => return None,
        };
    }
    fast_float2::parse(respelt).ok().filter(|value: &f64| value.abs() < EXACT_MAX)
}

/// A number, respelt as a program would write it.
#[derive(Clone, Copy)]
pub struct Digits {
    bytes: [u8; DIGITS_MAX],
    len: usize,
    pub value: f64,
    pub unit: Option<&'static str>,
    /// Whether it had thousands separators.
    pub grouped: bool,
}

impl Digits {
    pub fn parse(text: &str, decimal: Decimal) -> Option<Self> {
        let (negative, unit, body) = undress(text)?;
        let mut digits = Self { bytes: [0; DIGITS_MAX], len: 0, value: 0.0, unit, grouped: false };
        if negative {
            digits.push('-')?;
        }
        let mark = if decimal == Decimal::Point { '.' } else { ',' };
        let mut letters = body.chars().map(narrow).peekable();
        let mut separator = None;
        let mut run = 0;
        while let Some(letter) = letters.next_if(|&c| c != mark && !matches!(c, 'e' | 'E')) {
            if letter.is_ascii_digit() {
                digits.push(letter)?;
                run += 1;
                continue;
            }
            // India groups by two digits above the first thousand.
            let fits = match separator {
                None => (1..=3).contains(&run) && digits.bytes[usize::from(negative)] != b'0',
                Some(earlier) => earlier == letter && (run == 3 || run == 2 && letter == ','),
            };
            if !fits || !matches!(letter, ',' | '.' | ' ' | '\'' | '’') {
                return None;
            }
            separator = Some(letter);
            run = 0;
        }
        digits.grouped = separator.is_some();
        if digits.grouped && run != 3 {
            return None;
        }
        for letter in letters {
            match letter {
                _ if letter == mark => digits.push('.')?,
                '0'..='9' | 'e' | 'E' | '+' | '-' => digits.push(letter)?,
                _ => return None,
            }
        }
        digits.value = fast_float2::parse(digits.as_str()).ok()?;
        digits.value.is_finite().then_some(digits)
    }

    fn push(&mut self, ascii: char) -> Option<()> {
        *self.bytes.get_mut(self.len)? = ascii as u8;
        self.len += 1;
        Some(())
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len]).unwrap_or_default()
    }

    /// Whether it was written with no fraction and no exponent.
    pub fn is_whole(&self) -> bool {
        self.bytes[..self.len].iter().all(|byte| byte.is_ascii_digit() || *byte == b'-')
    }

    pub fn integer(&self) -> Option<i64> {
        self.as_str().parse().ok()
    }

    /// The value, unless it is a whole number whose last digits an `f64` would change.
    pub fn float(&self) -> Option<f64> {
        let same = || self.value.to_string() == self.as_str().trim_start_matches('0');
        (self.value.abs() < EXACT_MAX || !self.is_whole() || same()).then_some(self.value)
    }

    /// The value times ten to the `power`, cut to a whole number without passing through a float.
    pub fn scaled(&self, power: i32) -> Option<i128> {
        let text = self.as_str();
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let fraction = &fraction[..fraction.len().min(18)];
        let mut digits = whole.bytes().chain(fraction.bytes()).filter(u8::is_ascii_digit);
        let size = digits.try_fold(0_i128, |sum, digit| {
            sum.checked_mul(10)?.checked_add(i128::from(digit - b'0'))
        })?;
        let shift = exponent.parse::<i32>().ok()?.checked_add(power - fraction.len() as i32)?;
        let factor = 10_i128.checked_pow(shift.unsigned_abs())?;
        let size = if shift < 0 { size / factor } else { size.checked_mul(factor)? };
        Some(if text.starts_with('-') { -size } else { size })
    }
}

/// Takes the sign and the unit off a number such as "-$5", "(3.2)", "7-" or "21.5 °C".
fn undress(text: &str) -> Option<(bool, Option<&'static str>, &str)> {
    let is_body = |c: char| matches!(narrow(c), '0'..='9' | '.' | ',');
    let start = text.find(is_body)?;
    let end = text.trim_end_matches(|c| !is_body(c)).len();
    if start == 0 && end == text.len() && !text.contains(['m', '/']) {
        return Some((false, None, text));
    }
    // A unit such as m3 ends in a digit, so the body ends at the first letter that no number has.
    let in_number =
        |c: char| is_body(c) || matches!(narrow(c), ' ' | '\'' | '’' | 'e' | 'E' | '+' | '-');
    let end = text[start..end].find(|c| !in_number(c)).map_or(end, |length| start + length);
    let body = text[start..end].trim_end_matches(|c| !is_body(c));
    let mut before = text[..start].trim();
    let mut after = text[start + body.len()..].trim();
    let is_minus = |c: char| narrow(c) == '-';
    let mut negative = true;
    if let (Some(left), Some(right)) = (before.strip_prefix('('), after.strip_suffix(')')) {
        before = left;
        after = right;
    } else if let Some(rest) = before.strip_prefix(is_minus).or(before.strip_suffix(is_minus)) {
        before = rest;
    } else if let Some(rest) = after.strip_prefix(is_minus).filter(|rest| rest.is_empty()) {
        after = rest;
    } else {
        negative = false;
        before = before.strip_prefix('+').unwrap_or(before);
    }
    let unit = match (before.trim(), after.trim()) {
        ("", "") => None,
        (currency @ ("$" | "€" | "£" | "¥" | "₹"), "") => words::unit(currency),
        ("", unit) => Some(words::unit(unit)?),
        _ => return None,
    };
    Some((negative, unit, body))
}

/// The ASCII twin of a full-width character, a typographic minus or a fixed space.
fn narrow(letter: char) -> char {
    match letter {
        '\0'..='\x7f' => letter,
        '！'..='～' => char::from((u32::from(letter) - 0xfee0) as u8),
        '−' | '–' => '-',
        '\u{a0}' | '\u{2009}' | '\u{202f}' => ' ',
        _ => letter,
    }
}
