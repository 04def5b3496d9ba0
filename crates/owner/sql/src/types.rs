//! The types of SQL's values, and how those are held.

use std::cmp::Ordering;

/// Among numbers, and among times, each converts to those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    /// Of `NULL` and of a quoted literal, until their use decides.
    Unknown,
    /// Held as 0 or 1.
    Bool,
    Integer,
    BigInt,
    /// A whole number that divides exactly, as PostgreSQL's `numeric` does. A field of whole numbers
    /// has this type, so that no result changes when the first fraction arrives.
    Whole,
    Float,
    Text,
    /// These three are held as microseconds from 1970, the first two on a local clock.
    Date,
    Local,
    Instant,
    /// Held as microseconds from midnight.
    TimeOfDay,
    /// Held as microseconds.
    Interval,
    /// Of texts, held as JSON.
    List,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Integer(i64),
    Float(f64),
    Text(String),
}

impl Type {
    pub const ALL: [Self; 13] = [
        Self::Unknown,
        Self::Bool,
        Self::Integer,
        Self::BigInt,
        Self::Whole,
        Self::Float,
        Self::Text,
        Self::Date,
        Self::Local,
        Self::Instant,
        Self::TimeOfDay,
        Self::Interval,
        Self::List,
    ];

    pub fn is_number(self) -> bool {
        (Self::Integer..=Self::Float).contains(&self)
    }

    pub fn is_whole_number(self) -> bool {
        (Self::Integer..=Self::Whole).contains(&self)
    }

    pub fn is_time(self) -> bool {
        (Self::Date..=Self::Instant).contains(&self)
    }

    pub fn is_held_as_integer(self) -> bool {
        !matches!(self, Self::Unknown | Self::Float | Self::Text | Self::List)
    }

    /// What both convert to, if anything.
    pub fn common(self, other: Self) -> Option<Self> {
        let are_kin = self == other
            || self.min(other) == Self::Unknown
            || self.is_number() && other.is_number()
            || self.is_time() && other.is_time();
        are_kin.then(|| self.max(other))
    }

    /// As PostgreSQL spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown | Self::Text => "text",
            Self::Bool => "boolean",
            Self::Integer => "integer",
            Self::BigInt => "bigint",
            Self::Whole => "numeric",
            Self::Float => "double precision",
            Self::Date => "date",
            Self::Local => "timestamp without time zone",
            Self::Instant => "timestamp with time zone",
            Self::TimeOfDay => "time without time zone",
            Self::Interval => "interval",
            Self::List => "text[]",
        }
    }
}

impl Value {
    /// Null unless it is finite.
    pub fn of_number(number: f64) -> Self {
        if number.is_finite() { Self::Float(number) } else { Self::Null }
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Float(number) => Some(number),
            Self::Null | Self::Text(_) => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(integer) = *self { Some(integer) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Of two values of one type. Texts are in the order of their bytes.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Integer(own), Self::Integer(other)) => own.cmp(other),
            (Self::Text(own), Self::Text(other)) => own.cmp(other),
            _ => self.number().partial_cmp(&other.number()).unwrap_or(Ordering::Equal),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}
