//! Whole numbers as leaves of a binary tree. Whoever has a number holds each node above its leaf,
//! so a set of numbers is an `or` of the few nodes that cover it.
//!
//! A leaf's path is a sign and an Elias gamma code. Small numbers lie near the root and so cost few
//! labels, no path starts another, and paths sort as their numbers do.

use std::{cmp::Ordering, collections::BTreeSet};

/// The turns from the root, as `0` and `1`.
pub type Node = String;

fn leaf(number: i64) -> Node {
    let magnitude = if number < 0 { !number } else { number } as u64 + 1;
    let digits = format!("{magnitude:b}");
    let path = format!("{}0{}", "1".repeat(digits.len()), &digits[1..]);
    if number < 0 { path.chars().map(opposite).collect() } else { path }
}

fn opposite(turn: char) -> char {
    if turn == '0' { '1' } else { '0' }
}

/// From the root down to the leaf.
pub fn ancestors(number: i64) -> Vec<Node> {
    let leaf = leaf(number);
    (0..=leaf.len()).map(|depth| leaf[..depth].into()).collect()
}

/// The nodes that branch off the way to a leaf.
fn branches(leaf: &str) -> impl Iterator<Item = Node> {
    leaf.char_indices().map(|(depth, turn)| format!("{}{}", &leaf[..depth], opposite(turn)))
}

/// Covers the numbers that stand to `bound` in one of these ways. It is never empty.
pub fn cover_comparison(orders: &[Ordering], bound: i64) -> Vec<Node> {
    let leaf = leaf(bound);
    branches(&leaf).chain([leaf.clone()]).filter(|node| orders.contains(&node.cmp(&leaf))).collect()
}

/// Covers every number but these: the complete-subtree method of Naor, Naor and Lotspiech.
pub fn cover_all_but(excluded: &[u32]) -> Vec<Node> {
    let barred: BTreeSet<_> =
        excluded.iter().flat_map(|&number| ancestors(number.into())).collect();
    let children = barred.iter().flat_map(|node| branches(node).last());
    children.chain([Node::new()]).filter(|node| !barred.contains(node)).collect()
}

#[cfg(test)]
mod tests {
    use Ordering::{Equal, Greater, Less};

    use super::*;

    fn covered(cover: &[Node], number: i64) -> usize {
        ancestors(number).iter().filter(|node| cover.contains(node)).count()
    }

    #[test]
    fn a_comparison_covers_exactly_its_numbers() {
        let edges = [i64::MIN, i64::MIN + 1, -(1 << 32), 1 << 32, i64::MAX - 1, i64::MAX];
        let numbers: Vec<i64> = (-18..=18).chain(edges).collect();
        let all: [&[Ordering]; 6] =
            [&[Less], &[Equal], &[Greater], &[Less, Equal], &[Equal, Greater], &[Less, Greater]];
        for (orders, &bound) in all.iter().flat_map(|o| numbers.iter().map(move |n| (o, n))) {
            let cover = cover_comparison(orders, bound);
            assert!(!cover.is_empty());
            for &number in &numbers {
                let expected = usize::from(orders.contains(&number.cmp(&bound)));
                assert_eq!(covered(&cover, number), expected, "{number} {orders:?} {bound}");
            }
        }
    }

    #[test]
    fn a_revocation_cover_leaves_out_exactly_the_revoked() {
        for subset in 0..1_u32 << 9 {
            let revoked: Vec<_> = (0..9).filter(|serial| subset >> serial & 1 == 1).collect();
            let cover = cover_all_but(&revoked);
            for serial in (0..20).chain([u32::MAX]) {
                assert_eq!(covered(&cover, serial.into()), usize::from(!revoked.contains(&serial)));
            }
        }
    }
}
