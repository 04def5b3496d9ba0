//! A series as it is over a window of periods that ends with each.

use serde::{Deserialize, Serialize};

use super::gather::Entry;
use crate::oblivious::{larger, masked, opaque, select, smaller};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Window {
    pub rolling: Rolling,
    pub periods: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rolling {
    /// These three are of the periods that have a value.
    Mean,
    Min,
    Max,
    /// The value less that of so many periods before.
    Diff,
}

impl Window {
    /// For each entry. A difference takes an earlier value from up to `reach` periods before.
    pub(super) fn values(self, entries: &[Entry], reach: i64) -> Vec<f64> {
        let each = |blank: f64, figure: &dyn Fn(f64) -> f64, join: fn(f64, f64) -> f64| {
            let own = entries.iter().map(Entry::own_value);
            let figures = own.map(|value| select(opaque(value.is_nan()), blank, figure(value)));
            self.folded(entries, &Vec::from_iter(figures), join)
        };
        let add = |a, b| a + b;
        let figures = match self.rolling {
            Rolling::Min => each(f64::INFINITY, &|value| value, smaller),
            Rolling::Max => each(f64::NEG_INFINITY, &|value| value, larger),
            Rolling::Mean => {
                let sums = each(0.0, &|value| value, add).into_iter();
                sums.zip(each(0.0, &|_| 1.0, add)).map(|(sum, count)| sum / count).collect()
            }
            Rolling::Diff => {
                let earlier = |entry: &Entry| {
                    let period = entry.period - i64::from(self.periods);
                    let known = &entries[..entries.partition_point(|own| own.period <= period)];
                    known.last().map_or(f64::NAN, |own| own.value_at(period, reach))
                };
                entries.iter().map(|entry| entry.own_value() - earlier(entry)).collect()
            }
        };
        let if_known = |(figure, entry): (f64, &Entry)| {
            figure + masked(opaque(entry.own_value().is_nan()), f64::NAN)
        };
        figures.into_iter().zip(entries).map(if_known).collect()
    }

    /// By van Herk's method: time is cut into stretches as long as the window, so each window is the
    /// end of one stretch and the start of the next.
    fn folded(self, entries: &[Entry], figures: &[f64], join: fn(f64, f64) -> f64) -> Vec<f64> {
        let length = i64::from(self.periods.max(1));
        let stretch = |place: usize| entries[place].period.div_euclid(length);
        let mut starts = figures.to_vec();
        let mut ends = figures.to_vec();
        let goes_on = |place: &usize| stretch(place - 1) == stretch(*place);
        for place in (1..entries.len()).filter(goes_on) {
            starts[place] = join(starts[place - 1], figures[place]);
        }
        for place in (1..entries.len()).rev().filter(goes_on) {
            ends[place - 1] = join(ends[place], figures[place - 1]);
        }
        let window = |(place, entry): (usize, &Entry)| {
            let first = entries.partition_point(|own| own.period <= entry.period - length);
            if stretch(first) == stretch(place) {
                starts[place]
            } else {
                join(ends[first], starts[place])
            }
        };
        entries.iter().enumerate().map(window).collect()
    }
}
