//! The ways in which one cell can be read.

pub mod calendar;
pub mod clock;
pub mod names;
pub mod number;
pub mod time;
pub mod words;
pub mod zone;

use crate::Decimal;

/// Whether a cell can be read as anything but a label.
pub fn is_typed(text: &str) -> bool {
    is_number(text)
        || words::boolean(text).is_some()
        || calendar::Written::parse(text).is_some()
        || clock::Clock::parse(text).is_some()
}

pub fn is_number(text: &str) -> bool {
    [Decimal::Point, Decimal::Comma].iter().any(|&mark| number::Digits::parse(text, mark).is_some())
}
