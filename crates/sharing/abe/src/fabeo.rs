//! FABEO (Riepel and Wee, CCS 2022, figure 1) as a key encapsulation against chosen plaintexts.
//!
//! With `λ` the shares of a formula, `ρ` the number of earlier rows with a row's label, `B` the hash
//! of the anchor, and `e(g₁, g₂)^(αs)` the encapsulated value:
//!
//! | | Side with the formula | Side with the labels |
//! |---|---|---|
//! | ciphertext-policy | `λ·B + tᵨ·H(row)` sharing `s`; each `tᵨ·g₂`, `s·g₂` | each `r·H(label)`, `α·g₁ + r·B`; `r·g₂` |
//! | key-policy | `λ·g₁ + tᵨ·H(row)` sharing `α`; each `tᵨ·g₂` | each `s·H(label)`; `s·g₂` |

use std::collections::{BTreeMap, HashMap};

use blstrs::{G1Projective, G2Projective, Gt, Scalar};
use ff::Field;
use group::Group;
use priviot_job::encode;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::{
    curve::{Coins, Points, pairing_product},
    formula::{Formula, Label, Solution},
};

/// Each has its own master secret and its own hash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    CiphertextPolicy,
    KeyPolicy,
}

/// What a key or a ciphertext is made for.
pub enum Side {
    Formula(Formula),
    /// All different.
    Labels(Vec<Label>),
}

pub enum Failure {
    /// The labels do not satisfy the formula.
    Unsatisfied,
    BadKey,
    BadCiphertext,
}

impl Scheme {
    /// RFC 9380, with the suite that the tag names.
    fn hash(self, label: &Label) -> G1Projective {
        let tag: &[u8] = match self {
            Self::CiphertextPolicy => b"PRIVIOT-V01-CPABE-with-BLS12381G1_XMD:SHA-256_SSWU_RO_",
            Self::KeyPolicy => b"PRIVIOT-V01-KPABE-with-BLS12381G1_XMD:SHA-256_SSWU_RO_",
        };
        G1Projective::hash_to_curve(&encode(label), tag, &[])
    }

    /// The points of each row, and of each repeat.
    fn spread(
        self,
        formula: &Formula,
        base: G1Projective,
        secret: &Scalar,
        coins: &mut Coins,
    ) -> (Vec<G1Projective>, Vec<G2Projective>) {
        let rows = formula.rows();
        let mut shares = Zeroizing::new(Vec::with_capacity(rows.len()));
        formula.share(*secret, coins, &mut shares);
        let masks = Zeroizing::new(Vec::from_iter((0..repeats(&rows)).map(|_| coins.scalar())));
        let mut points = Vec::with_capacity(rows.len());
        let mut shared = G1Projective::identity();
        for (row, (label, repeat)) in rows.iter().enumerate() {
            // The rows of an `or` have one share. Which shares are equal follows from the formula.
            if row == 0 || bool::from(shares[row].ct_ne(&shares[row - 1])) {
                shared = base * shares[row];
            }
            points.push(shared + self.hash(label) * masks[*repeat]);
        }
        (points, masks.iter().map(|mask| G2Projective::generator() * mask).collect())
    }

    fn mask(self, labels: &[Label], mask: &Scalar) -> (Vec<G1Projective>, Vec<G2Projective>) {
        let points = labels.iter().map(|label| self.hash(label) * mask);
        (points.collect(), vec![G2Projective::generator() * mask])
    }
}

fn repeats(rows: &[(&Label, usize)]) -> usize {
    rows.iter().map(|(_, repeat)| repeat + 1).max().unwrap_or(0)
}

/// `alpha` is the master secret of the scheme whose keys have such a side.
pub fn issue(alpha: &Scalar, side: &Side) -> Points {
    let coins = &mut Coins::fresh();
    let generator = G1Projective::generator();
    let (g1, g2) = match side {
        Side::Formula(formula) => Scheme::KeyPolicy.spread(formula, generator, alpha, coins),
        Side::Labels(labels) => {
            let scheme = Scheme::CiphertextPolicy;
            let r = Zeroizing::new(coins.scalar());
            let (mut g1, g2) = scheme.mask(labels, &r);
            g1.push(generator * alpha + scheme.hash(&Label::Anchor) * *r);
            (g1, g2)
        }
    };
    Points::new(&g1, &g2)
}

pub fn encapsulate(side: &Side, s: &Scalar, coins: &mut Coins) -> Points {
    let (g1, g2) = match side {
        Side::Formula(formula) => {
            let scheme = Scheme::CiphertextPolicy;
            let (g1, mut g2) = scheme.spread(formula, scheme.hash(&Label::Anchor), s, coins);
            g2.push(G2Projective::generator() * s);
            (g1, g2)
        }
        Side::Labels(labels) => Scheme::KeyPolicy.mask(labels, s),
    };
    Points::new(&g1, &g2)
}

/// The encapsulated value, from three pairings or two, and one more for each repeat that is used.
pub fn decapsulate(
    key_side: &Side,
    key: &Points,
    ciphertext_side: &Side,
    ciphertext: &Points,
) -> Result<Gt, Failure> {
    let key_part = Part { points: key, is_key: true };
    let ciphertext_part = Part { points: ciphertext, is_key: false };
    let (scheme, formula, by_row, labels, by_label) = match (key_side, ciphertext_side) {
        (Side::Labels(labels), Side::Formula(formula)) => {
            (Scheme::CiphertextPolicy, formula, ciphertext_part, labels, key_part)
        }
        (Side::Formula(formula), Side::Labels(labels)) => {
            (Scheme::KeyPolicy, formula, key_part, labels, ciphertext_part)
        }
        _ => return Err(Failure::Unsatisfied),
    };
    let rows = formula.rows();
    let anchors = usize::from(scheme == Scheme::CiphertextPolicy);
    by_row.check_counts(rows.len(), repeats(&rows) + anchors)?;
    by_label.check_counts(labels.len() + anchors, 1)?;
    let places: HashMap<_, _> = labels.iter().zip(0..).collect();
    let solution: Solution =
        formula.solve(&|label| places.contains_key(label)).ok_or(Failure::Unsatisfied)?;

    let mut row_sum = G1Projective::identity();
    let mut label_sums = BTreeMap::new();
    for (row, factor) in solution {
        let (label, repeat) = rows[row];
        let scaled =
            |point: G1Projective| if factor == Scalar::ONE { point } else { point * factor };
        row_sum += scaled(by_row.g1(row)?);
        *label_sums.entry(repeat).or_insert(G1Projective::identity()) +=
            scaled(by_label.g1(places[label])?);
    }
    // The masks cancel, and leave the shared secret paired with the labels' side.
    let mut pairs = vec![(row_sum, by_label.g2(0)?)];
    for (repeat, sum) in label_sums {
        pairs.push((-sum, by_row.g2(repeat)?));
    }
    if scheme == Scheme::CiphertextPolicy {
        pairs.iter_mut().for_each(|(point, _)| *point = -*point);
        pairs.push((by_label.g1(labels.len())?, by_row.g2(repeats(&rows))?));
    }
    Ok(pairing_product(&pairs))
}

#[derive(Clone, Copy)]
struct Part<'a> {
    points: &'a Points,
    is_key: bool,
}

impl Part<'_> {
    fn failure(self) -> Failure {
        if self.is_key { Failure::BadKey } else { Failure::BadCiphertext }
    }

    fn check_counts(self, g1: usize, g2: usize) -> Result<(), Failure> {
        self.points.has_counts(g1, g2).then_some(()).ok_or(self.failure())
    }

    fn g1(self, index: usize) -> Result<G1Projective, Failure> {
        self.points.g1(index).ok_or(self.failure())
    }

    fn g2(self, index: usize) -> Result<G2Projective, Failure> {
        self.points.g2(index).ok_or(self.failure())
    }
}
