//! The plain list of rows that the store is held to.

use std::collections::{BTreeMap, BTreeSet};

pub const DAY: i64 = 24 * 3600;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Values {
    /// No two rows have the same, and later ones have greater.
    pub n: i64,
    pub device: String,
    pub time: i64,
    /// The field that a later schema version adds.
    pub extra: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Key(usize),
    Import(usize),
}

#[derive(Clone)]
pub struct Row {
    pub values: Values,
    pub source: Origin,
    pub arrival: i64,
    /// The step at which its frame was stored.
    pub stored_at: usize,
}

#[derive(Default)]
pub struct List {
    pub rows: BTreeMap<i64, Row>,
    erased: BTreeSet<i64>,
    /// Those that the cursor has yet to show.
    unseen: BTreeSet<i64>,
}

impl Row {
    pub fn is_older_than(&self, time: i64) -> bool {
        let has_wrong_clock = (self.values.time - self.arrival).abs() > 20 * 365 * DAY;
        (if has_wrong_clock { self.arrival } else { self.values.time }) < time
    }
}

impl List {
    pub fn add(&mut self, row: Row) {
        let n = row.values.n;
        if !self.erased.contains(&n) && !self.rows.contains_key(&n) {
            self.rows.insert(n, row);
            self.unseen.insert(n);
        }
    }

    pub fn erase(&mut self, goes: impl Fn(&Row) -> bool) -> Vec<Row> {
        let erased = Vec::from_iter(self.rows.values().filter(|row| goes(row)).cloned());
        self.erased.extend(erased.iter().map(|row| row.values.n));
        self.rows.retain(|_, row| !goes(row));
        erased
    }

    pub fn was_erased(&self, n: i64) -> bool {
        self.erased.contains(&n)
    }

    pub fn during(&self, from: Option<i64>, to: Option<i64>) -> Vec<Values> {
        let times = from.unwrap_or(i64::MIN)..to.unwrap_or(i64::MAX);
        let all = self.rows.values().map(|row| &row.values);
        all.filter(|values| times.contains(&values.time)).cloned().collect()
    }

    pub fn take_unseen(&mut self) -> Vec<i64> {
        std::mem::take(&mut self.unseen).into_iter().filter(|n| self.rows.contains_key(n)).collect()
    }
}
