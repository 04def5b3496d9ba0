//! Row filters, evaluated with no branch on a value.

use serde::{Deserialize, Serialize};

use crate::{
    BLOCK_ROWS, Block, NO_TIME,
    oblivious::{Mask, mask},
};

/// No comparison holds for a missing value. There is no `Not`: a parser pushes it down to the
/// comparisons, which gives SQL's treatment of missing values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Compare {
        column: usize,
        comparison: Comparison,
        value: f64,
    },
    Present {
        column: usize,
        present: bool,
    },
    /// The row's time in microseconds is at least `from` and less than `to`.
    During {
        from: i64,
        to: i64,
    },
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

impl Comparison {
    pub fn opposite(self) -> Self {
        match self {
            Self::Less => Self::AtLeast,
            Self::AtMost => Self::Greater,
            Self::Equal => Self::Unequal,
            Self::Unequal => Self::Equal,
            Self::AtLeast => Self::Less,
            Self::Greater => Self::AtMost,
        }
    }
}

impl Condition {
    pub const ALWAYS: Self = Self::All(Vec::new());

    /// Whether it reads only the first `columns` columns.
    pub fn fits(&self, columns: usize) -> bool {
        match self {
            Self::Compare { column, .. } | Self::Present { column, .. } => *column < columns,
            Self::During { .. } => true,
            Self::All(parts) | Self::Any(parts) => parts.iter().all(|part| part.fits(columns)),
        }
    }

    pub fn uses_time(&self) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::uses_time),
            other => matches!(other, Self::During { .. }),
        }
    }

    /// What it demands of a row's time and of the public columns. Each row that passes meets that.
    pub fn public_part(&self, is_public: &dyn Fn(usize) -> bool) -> Self {
        let of_each =
            |parts: &[Self]| parts.iter().map(|part| part.public_part(is_public)).collect();
        match self {
            Self::Compare { column, .. } | Self::Present { column, .. } if !is_public(*column) => {
                Self::ALWAYS
            }
            Self::All(parts) => Self::All(of_each(parts)),
            Self::Any(parts) => Self::Any(of_each(parts)),
            public => public.clone(),
        }
    }

    /// Sets `keep` of the block, and `eligible` by the condition's [`Self::public_part`].
    pub fn apply(&self, public_part: &Self, block: &mut Block) {
        *block.keep = self.holds(block);
        *block.eligible = public_part.holds(block).map(|holds| holds != 0);
        block.keep[block.rows..].fill(0);
        block.eligible[block.rows..].fill(false);
    }

    fn holds(&self, block: &Block) -> [Mask; BLOCK_ROWS] {
        let fold = |parts: &[Self], start: Mask, join: fn(Mask, Mask) -> Mask| {
            parts.iter().fold([start; BLOCK_ROWS], |total, part| {
                let part = part.holds(block);
                std::array::from_fn(|row| join(total[row], part[row]))
            })
        };
        match *self {
            Self::Compare { column, comparison, value } => {
                let [below, same, above] = match comparison {
                    Comparison::Less => [!0, 0, 0],
                    Comparison::AtMost => [!0, !0, 0],
                    Comparison::Equal => [0, !0, 0],
                    Comparison::Unequal => [!0, 0, !0],
                    Comparison::AtLeast => [0, !0, !0],
                    Comparison::Greater => [0, 0, !0],
                };
                block.columns[column].map(|x| {
                    mask(x < value) & below | mask(x == value) & same | mask(x > value) & above
                })
            }
            Self::Present { column, present } => {
                block.columns[column].map(|x| mask(x.is_nan()) ^ mask(present))
            }
            Self::During { from, to } => {
                let from = from.max(NO_TIME + 1);
                block.time.map(|time| mask(time >= from) & mask(time < to))
            }
            Self::All(ref parts) => fold(parts, !0, |a, b| a & b),
            Self::Any(ref parts) => fold(parts, 0, |a, b| a | b),
        }
    }
}
