//! Statistics as they leave the engine: columns of figures, whose lengths depend on no reading.

use serde::{Deserialize, Deserializer, Serialize};

use super::GroupKey;
use crate::{
    aggregate::{Figure, Total},
    kernel::count,
    oblivious::{Mask, Mode, compact, masked, opaque, reveal},
};

pub const QUANTILES: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];

/// The same number of figures for each group, or none at all. NaN, which JSON writes as null,
/// stands for one that is not known.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Figures(pub Vec<f64>);

/// Some of its groups may have no rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub device: Figures,
    pub level: Figures,
    /// Of the period, in microseconds.
    pub start: Figures,
    pub rows: Figures,
    /// Empty if there is no group.
    pub fields: Vec<FieldFigures>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FieldFigures {
    pub count: Figures,
    pub mean: Figures,
    /// Of the sample: divided by one less than the count.
    pub deviation: Figures,
    pub min: Figures,
    pub max: Figures,
    /// At each of [`QUANTILES`].
    pub quantiles: Figures,
    /// The counts between the edges that [`crate::bin_edge`] gives.
    pub bins: Figures,
    /// The most by which a quantile's rank or a bin's edge can be off, as a share of the count.
    pub rank_error: Figures,
    /// The count of each level of a category.
    pub levels: Figures,
    /// It is the category that the rows are grouped by, so its levels are not counted.
    pub is_key: bool,
}

impl Figures {
    /// Those of one among so many groups.
    pub fn of(&self, group: usize, groups: usize) -> &[f64] {
        let width = self.0.len() / groups.max(1);
        self.0.get(group * width..(group + 1) * width).unwrap_or_default()
    }
}

impl FromIterator<f64> for Figures {
    fn from_iter<I: IntoIterator<Item = f64>>(figures: I) -> Self {
        Self(figures.into_iter().collect())
    }
}

impl<'de> Deserialize<'de> for Figures {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let figures = Vec::<Option<f64>>::deserialize(deserializer)?;
        Ok(figures.into_iter().map(|figure| figure.unwrap_or(f64::NAN)).collect())
    }
}

impl FieldFigures {
    /// Its count comes first.
    pub(super) fn new<'t>(
        totals: impl Iterator<Item = (&'t Total, Vec<f64>)>,
        is_key: bool,
    ) -> Self {
        let mut field = Self { is_key, ..Self::default() };
        for (total, mut figures) in totals {
            let column = match total {
                Total::Of(_, Figure::Count) => &mut field.count,
                Total::Of(_, Figure::Mean) => &mut field.mean,
                Total::Of(_, Figure::Least) => &mut field.min,
                Total::Of(_, Figure::Greatest) => &mut field.max,
                Total::Of(_, Figure::Quantiles { .. }) => &mut field.quantiles,
                Total::Of(_, Figure::Bins) => &mut field.bins,
                Total::Of(_, Figure::RankError) => &mut field.rank_error,
                Total::Of(_, Figure::Squares) => {
                    for (squares, count) in figures.iter_mut().zip(&field.count.0) {
                        *squares = (*squares / (count - 1.0)).sqrt();
                    }
                    &mut field.deviation
                }
                _ => &mut field.levels,
            };
            *column = Figures(figures);
        }
        field
    }

    fn columns(&mut self) -> [&mut Figures; 9] {
        let Self { count, mean, deviation, min, max, quantiles, bins, rank_error, levels, .. } =
            self;
        [count, mean, deviation, min, max, quantiles, bins, rank_error, levels]
    }

    /// Takes out the levels that no group has, and says of each whether it stays. That is revealed.
    pub fn drop_absent_levels(&mut self, level_count: usize) -> Vec<bool> {
        let counts = &mut self.levels.0;
        let occurs = |level: usize| {
            let own = counts.iter().skip(level).step_by(level_count);
            reveal(own.fold(0, |any, count| any | opaque(*count > 0.0)) != 0)
        };
        let stays = Vec::from_iter((0..level_count).map(occurs));
        let mut each = stays.iter().cycle();
        counts.retain(|_| each.next() == Some(&true));
        stays
    }
}

impl Summary {
    /// `keys` has a column for each part of a key.
    pub(super) fn new(keys: Vec<Vec<f64>>, rows: Vec<f64>, mut fields: Vec<FieldFigures>) -> Self {
        let [device, level, start] =
            keys.try_into().map(|keys: [_; 3]| keys.map(Figures)).unwrap_or_default();
        fields.retain(|_| !rows.is_empty());
        Self { device, level, start, rows: Figures(rows), fields }
    }

    pub fn len(&self) -> usize {
        self.rows.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn key(&self, group: usize) -> GroupKey {
        let parts = [&self.device, &self.level, &self.start];
        GroupKey::of(parts.map(|column| column.0.get(group).copied().unwrap_or(f64::NAN)))
    }

    /// Takes out the groups that are thin or have no rows, and returns how many of them had rows.
    /// The number of those that stay is revealed, but only as the next power of two.
    pub fn withhold(&mut self, mode: Mode, is_thin: impl Fn(GroupKey) -> Mask) -> f64 {
        let groups = self.len();
        let has_rows = |group: usize| opaque(self.rows.0[group] > 0.0);
        let thin = Vec::from_iter((0..groups).map(|group| is_thin(self.key(group))));
        let keep = Vec::from_iter((0..groups).map(|group| has_rows(group) & !thin[group]));
        let withheld = (0..groups).map(|group| masked(has_rows(group) & thin[group], 1.0)).sum();
        let shown = count(&keep);
        let slots = (0..).map(|power| 1 << power).find(|slots| reveal(shown <= *slots as f64));
        for column in self.columns() {
            let width = column.0.len() / groups.max(1);
            compact(mode, &mut column.0, width, &keep);
            column.0.resize(width * slots.unwrap_or(groups), f64::NAN);
        }
        withheld
    }

    /// Whether some group is of this level, which is revealed.
    pub fn has_level(&self, level: usize) -> bool {
        reveal(self.level.0.iter().fold(0, |any, own| any | opaque(*own == level as f64)) != 0)
    }

    fn columns(&mut self) -> impl Iterator<Item = &mut Figures> {
        let Self { device, level, start, rows, fields, .. } = self;
        let of_fields = fields.iter_mut().flat_map(FieldFigures::columns);
        [device, level, start, rows].into_iter().chain(of_fields)
    }
}
