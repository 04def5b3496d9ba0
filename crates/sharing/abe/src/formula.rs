//! A policy as threshold gates over labels, and the linear secret sharing along them. Its leaves,
//! from left to right, are the rows of a monotone span program.

use std::collections::HashMap;

use blstrs::Scalar;
use ff::Field;
use serde::Serialize;

use crate::{
    curve::Coins,
    tree::{self, Node},
};

/// What is hashed to the curve. No name that a user writes can pass for a label of another kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Label {
    /// No key or ciphertext has it. The ciphertext-policy scheme ties its shares to it.
    Anchor,
    Name(String),
    Number(String, Node),
    Holder(String),
    Serial(Node),
}

#[derive(Serialize)]
pub enum Formula {
    Leaf(Label),
    AtLeast(usize, Vec<Formula>),
}

/// Rows, each with the factor of its share in the secret.
pub type Solution = Vec<(usize, Scalar)>;

impl Label {
    /// What the key with this serial number has.
    pub fn of_serial(serial: u32) -> Vec<Self> {
        tree::ancestors(serial.into()).into_iter().map(Self::Serial).collect()
    }

    /// Each key has one of these, unless it is revoked.
    pub fn of_unrevoked(revoked: &[u32]) -> Vec<Self> {
        tree::cover_all_but(revoked).into_iter().map(Self::Serial).collect()
    }
}

impl Formula {
    pub fn any(labels: impl IntoIterator<Item = Label>) -> Self {
        Self::AtLeast(1, labels.into_iter().map(Self::Leaf).collect())
    }

    pub fn and_any(self, labels: Vec<Label>) -> Self {
        Self::AtLeast(2, vec![self, Self::any(labels)])
    }

    /// One for each row.
    pub fn labels(&self) -> Vec<&Label> {
        match self {
            Self::Leaf(label) => vec![label],
            Self::AtLeast(_, parts) => parts.iter().flat_map(Self::labels).collect(),
        }
    }

    /// Each row's label, and how many earlier rows have it too.
    pub fn rows(&self) -> Vec<(&Label, usize)> {
        let mut seen = HashMap::new();
        let count =
            |label| (label, *seen.entry(label).and_modify(|count| *count += 1).or_insert(0));
        self.labels().into_iter().map(count).collect()
    }

    /// Appends one share for each row. An `and` splits by sums, so that its factors are all 1; other
    /// gates split by Shamir's polynomials.
    pub fn share(&self, secret: Scalar, coins: &mut Coins, shares: &mut Vec<Scalar>) {
        match self {
            Self::Leaf(_) => shares.push(secret),
            Self::AtLeast(count, parts) if *count == parts.len() => {
                let mut rest = secret;
                for (place, part) in parts.iter().enumerate() {
                    let share = if place + 1 == parts.len() { rest } else { coins.scalar() };
                    rest -= share;
                    part.share(share, coins, shares);
                }
            }
            Self::AtLeast(count, parts) => {
                let coefficients: Vec<_> = (1..*count).map(|_| coins.scalar()).collect();
                for (place, part) in parts.iter().enumerate() {
                    let x = abscissa(place);
                    let higher = coefficients.iter().fold(Scalar::ZERO, |sum, c| (sum + c) * x);
                    part.share(secret + higher, coins, shares);
                }
            }
        }
    }

    /// The fewest rows with labels that one `has` whose shares give the secret.
    pub fn solve(&self, has: &dyn Fn(&Label) -> bool) -> Option<Solution> {
        self.solve_from(&mut 0, has)
    }

    fn solve_from(&self, row: &mut usize, has: &dyn Fn(&Label) -> bool) -> Option<Solution> {
        let (count, parts) = match self {
            Self::Leaf(label) => {
                *row += 1;
                return has(label).then(|| vec![(*row - 1, Scalar::ONE)]);
            }
            Self::AtLeast(count, parts) => (*count, parts),
        };
        let solve = |(place, part): (usize, &Self)| Some((place, part.solve_from(row, has)?));
        let mut solved: Vec<_> = parts.iter().enumerate().filter_map(solve).collect();
        solved.sort_by_key(|(_, rows)| rows.len());
        let chosen = solved.get(..count)?;
        let scaled = chosen.iter().flat_map(|(place, rows)| {
            let others = chosen.iter().map(|(other, _)| *other).filter(|other| other != place);
            let factor = if count == parts.len() { Scalar::ONE } else { lagrange(*place, others) };
            rows.iter().map(move |(row, inner)| (*row, inner * factor))
        });
        Some(scaled.collect())
    }
}

fn abscissa(place: usize) -> Scalar {
    Scalar::from(place as u64 + 1)
}

/// The weight of the value at `place` in a polynomial's value at zero.
fn lagrange(place: usize, others: impl Iterator<Item = usize>) -> Scalar {
    let (above, below) =
        others.map(abscissa).fold((Scalar::ONE, Scalar::ONE), |(above, below), x| {
            (above * x, below * (x - abscissa(place)))
        });
    above * below.invert().expect("the places differ")
}
