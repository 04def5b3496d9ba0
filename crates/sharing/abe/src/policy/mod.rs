//! Policies and attributes as people write them, and what they plainly mean.

mod lexer;
mod parse;

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use priviot_error::{Code, Error, Result};
use priviot_job::{Digest, encode};
use serde::{Deserialize, Serialize};

use crate::{
    formula::{Formula, Label},
    tree,
};

/// Of a policy or a list of attributes, once its numbers are spelled out as nodes of a tree.
const LABELS_MAX: usize = 4096;

/// One side of a match: a key has one kind, and what it opens has the other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Policy(Policy),
    Attributes(Attributes),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Policy {
    text: String,
    pub(crate) root: Condition,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Has(String),
    /// `@name`: the key was issued under that name.
    Holder(String),
    /// The attribute's number stands to this one in one of these ways.
    Compare(String, &'static [Ordering], i64),
    AtLeast(usize, Vec<Condition>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Attributes {
    text: String,
    pub(crate) names: BTreeSet<String>,
    pub(crate) numbers: BTreeMap<String, i64>,
}

impl Policy {
    /// Only keys that were issued under `name`.
    pub fn only(name: &str) -> Result<Self> {
        format!("@{}", lexer::quote(name)).parse()
    }

    /// With no cryptography. `holder` is the name on the key that has the attributes, if a key does.
    pub fn admits(&self, attributes: &Attributes, holder: Option<&str>) -> bool {
        self.root.holds(attributes, holder)
    }

    /// The same for two policies that differ only in spacing, quotes or spare parentheses.
    pub fn digest(&self) -> Digest {
        Digest::of("priviot 1 policy", &[&encode(&Formula::of(self))])
    }

    pub(crate) fn names_a_holder(&self) -> bool {
        Formula::of(self).labels().iter().any(|label| matches!(label, Label::Holder(_)))
    }
}

impl Condition {
    fn holds(&self, attributes: &Attributes, holder: Option<&str>) -> bool {
        match self {
            Self::Has(name) => attributes.names.contains(name),
            Self::Holder(name) => holder == Some(name),
            Self::Compare(name, orders, bound) => {
                attributes.numbers.get(name).is_some_and(|value| orders.contains(&value.cmp(bound)))
            }
            Self::AtLeast(count, parts) => {
                parts.iter().filter(|part| part.holds(attributes, holder)).count() >= *count
            }
        }
    }
}

impl Label {
    pub fn all_of(attributes: &Attributes) -> Vec<Self> {
        let numbers = attributes.numbers.iter().flat_map(|(name, &value)| {
            // No comparison is covered by the root.
            tree::ancestors(value).into_iter().skip(1).map(|node| Self::Number(name.clone(), node))
        });
        attributes.names.iter().cloned().map(Self::Name).chain(numbers).collect()
    }
}

impl Formula {
    pub fn of(policy: &Policy) -> Self {
        Self::lower(&policy.root)
    }

    fn lower(condition: &Condition) -> Self {
        match condition {
            Condition::Has(name) => Self::Leaf(Label::Name(name.clone())),
            Condition::Holder(name) => Self::Leaf(Label::Holder(name.clone())),
            Condition::Compare(name, orders, bound) => Self::any(
                tree::cover_comparison(orders, *bound)
                    .into_iter()
                    .map(|node| Label::Number(name.clone(), node)),
            ),
            Condition::AtLeast(count, parts) => {
                Self::AtLeast(*count, parts.iter().map(Self::lower).collect())
            }
        }
    }
}

fn check_size(what: &str, labels: usize) -> Result<()> {
    if labels > LABELS_MAX {
        return Err(Code::Limit.error(
            format!("{what} would take {labels} curve points, and the limit is {LABELS_MAX}"),
            "shorten it: a name takes one, and a number up to two for each of its bits",
        ));
    }
    Ok(())
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let policy = Self { root: parse::policy(text)?, text: text.into() };
        check_size("the policy", Formula::of(&policy).labels().len()).map(|()| policy)
    }
}

impl FromStr for Attributes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let attributes = Self { text: text.into(), ..parse::attributes(text)? };
        check_size("the attributes", Label::all_of(&attributes).len()).map(|()| attributes)
    }
}

/// Both are stored as they were written, and parsed again when read.
macro_rules! stored_as_text {
    ($($kind:ty),*) => {$(
        impl TryFrom<String> for $kind {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl From<$kind> for String {
            fn from(parsed: $kind) -> Self {
                parsed.text
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(self.text.trim())
            }
        }
    )*};
}

stored_as_text!(Policy, Attributes);

impl fmt::Display for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy(policy) => write!(formatter, "the policy `{policy}`"),
            Self::Attributes(attributes) => write!(formatter, "the attributes `{attributes}`"),
        }
    }
}
