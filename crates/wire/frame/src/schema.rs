//! What a row holds. `row` turns a schema into byte offsets.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

pub const FIELDS_MAX: usize = 2_000;
pub const NAME_BYTES_MAX: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub fields: Vec<Field>,
    /// The index of the field that says when a row was measured.
    pub time_field: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: FieldType,
    pub optional: bool,
    pub unit: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldType {
    /// The value is `stored * scale + offset`.
    Integer {
        width: Width,
        scale: f64,
        offset: f64,
    },
    F32,
    F64,
    Bool,
    /// Stores the index of a level.
    Category {
        levels: Vec<String>,
    },
    Time(TimeUnit),
    /// UTF-8, padded to its bound so that its length stays hidden.
    Text {
        bytes_max: u16,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Width {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    I64,
}

/// Counted from the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeUnit {
    Seconds,
    Microseconds,
    Nanoseconds,
}

impl Width {
    /// Narrowest first.
    pub const ALL: [Self; 7] =
        [Self::U8, Self::I8, Self::U16, Self::I16, Self::U32, Self::I32, Self::I64];

    pub fn name(self) -> &'static str {
        match self {
            Self::U8 => "u8",
            Self::I8 => "i8",
            Self::U16 => "u16",
            Self::I16 => "i16",
            Self::U32 => "u32",
            Self::I32 => "i32",
            Self::I64 => "i64",
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 => 4,
            Self::I64 => 8,
        }
    }

    pub fn holds(self, value: i64) -> bool {
        match self {
            Self::U8 => u8::try_from(value).is_ok(),
            Self::I8 => i8::try_from(value).is_ok(),
            Self::U16 => u16::try_from(value).is_ok(),
            Self::I16 => i16::try_from(value).is_ok(),
            Self::U32 => u32::try_from(value).is_ok(),
            Self::I32 => i32::try_from(value).is_ok(),
            Self::I64 => true,
        }
    }
}

impl TimeUnit {
    pub fn nanoseconds(self) -> i64 {
        match self {
            Self::Seconds => 1_000_000_000,
            Self::Microseconds => 1_000,
            Self::Nanoseconds => 1,
        }
    }
}

impl FieldType {
    /// A whole number, stored as it is.
    pub fn whole(width: Width) -> Self {
        Self::Integer { width, scale: 1.0, offset: 0.0 }
    }

    /// The integer that the field starts with: its value, a text's length or a float's bits.
    pub fn width(&self) -> Width {
        match self {
            Self::Integer { width, .. } => *width,
            Self::F32 | Self::Time(TimeUnit::Seconds) => Width::U32,
            Self::F64 | Self::Time(_) => Width::I64,
            Self::Bool | Self::Text { bytes_max: ..=255 } => Width::U8,
            Self::Category { levels } if levels.len() <= 256 => Width::U8,
            Self::Category { .. } | Self::Text { .. } => Width::U16,
        }
    }

    pub fn bytes(&self) -> usize {
        let text_bytes = if let Self::Text { bytes_max } = self { *bytes_max } else { 0 };
        self.width().bytes() + usize::from(text_bytes)
    }
}
