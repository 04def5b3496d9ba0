//! The engine's columns of figures, as one record for each group that has rows.

use std::collections::BTreeMap;

use priviot_learn::{BINS, Column, FieldFigures, Figures, GroupKey, QUANTILES, Summary, bin_edge};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
pub struct Group {
    #[serde(flatten)]
    pub key: GroupKey,
    pub rows: u64,
    /// One for each column.
    pub fields: Vec<FieldStats>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FieldStats {
    pub count: u64,
    pub missing: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean: Option<f64>,
    /// Of the sample: divided by one less than the count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviation: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    #[serde(flatten)]
    pub distribution: Option<Distribution>,
    /// The count of each level of a category that occurs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levels: Option<BTreeMap<String, u64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Distribution {
    /// By share, written as a decimal.
    pub quantiles: BTreeMap<String, f64>,
    pub histogram: Vec<Bin>,
    /// The most by which a quantile's rank or a bin's edge can be off, as a share of the count.
    /// Zero when they are exact.
    pub rank_error: f64,
}

/// Holds `from` up to but not including `to`. The last bin includes it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bin {
    pub from: f64,
    pub to: f64,
    pub count: u64,
}

/// One group of a summary.
struct Place<'a> {
    summary: &'a Summary,
    index: usize,
}

/// In the order of their keys. `columns` name the levels of the first fields.
pub fn groups(summary: &Summary, columns: &[&Column]) -> Vec<Group> {
    let group = |index: usize| {
        let place = Place { summary, index };
        let rows = place.figure(&summary.rows).filter(|rows| *rows > 0.0)? as u64;
        let field = |(field, figures)| {
            place.field(figures, rows, columns.get(field).map_or(&[], |own: &&Column| own.levels()))
        };
        let fields = summary.fields.iter().enumerate().map(field).collect();
        Some(Group { key: summary.key(index), rows, fields })
    };
    let mut groups = Vec::from_iter((0..summary.len()).filter_map(group));
    groups.sort_by_key(|group| group.key);
    groups
}

impl Place<'_> {
    fn figures<'f>(&self, column: &'f Figures) -> &'f [f64] {
        column.of(self.index, self.summary.len())
    }

    fn figure(&self, column: &Figures) -> Option<f64> {
        self.figures(column).first().copied().filter(|figure| figure.is_finite())
    }

    fn field(&self, figures: &FieldFigures, rows: u64, levels: &[String]) -> FieldStats {
        let count = self.figure(&figures.count).unwrap_or_default() as u64;
        let levels = if figures.is_key {
            let level = self.summary.key(self.index).level;
            let name = level.and_then(|level| levels.get(level as usize));
            Some(name.map(|name| (name.clone(), count)).into_iter().collect())
        } else {
            let counts = levels.iter().zip(self.figures(&figures.levels));
            let present = counts.filter(|(_, count)| **count > 0.0);
            let named = present.map(|(name, count)| (name.clone(), *count as u64));
            (!levels.is_empty()).then(|| named.collect())
        };
        FieldStats {
            count,
            missing: rows.saturating_sub(count),
            mean: self.figure(&figures.mean),
            deviation: self.figure(&figures.deviation),
            min: self.figure(&figures.min),
            max: self.figure(&figures.max),
            distribution: self.distribution(figures),
            levels,
        }
    }

    fn distribution(&self, figures: &FieldFigures) -> Option<Distribution> {
        self.figure(&figures.quantiles)?;
        let shares = QUANTILES.iter().map(f64::to_string);
        let counts = self.figures(&figures.bins);
        let histogram = match self.figure(&figures.min).zip(self.figure(&figures.max)) {
            Some((min, max)) if min < max => {
                let edge = |bin| bin_edge(min, max, bin);
                let bin = |(bin, count): (usize, &f64)| Bin {
                    from: edge(bin),
                    to: edge(bin + 1),
                    count: *count as u64,
                };
                (0..BINS).zip(counts).map(bin).collect()
            }
            Some((from, to)) => vec![Bin { from, to, count: counts.iter().sum::<f64>() as u64 }],
            None => Vec::new(),
        };
        Some(Distribution {
            quantiles: shares.zip(self.figures(&figures.quantiles).iter().copied()).collect(),
            histogram,
            rank_error: self.figure(&figures.rank_error)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn the_groups_of_a_result_of_format_1_read_whole() {
        let receipt = include_bytes!("../../../cli/tests/released/format-1/simulated.receipt.json");
        let disclosure = priviot_job::Receipt::from_json(receipt).unwrap().disclosure.unwrap();
        let stored = disclosure.result.parse::<Value>().unwrap()["groups"][0].take();
        let group = Group::deserialize(&stored).unwrap();
        assert!(group.rows > 0 && group.fields.iter().any(|field| field.distribution.is_some()));
        assert_eq!(serde_json::to_value(&group.fields).unwrap(), stored["fields"]);
    }
}
