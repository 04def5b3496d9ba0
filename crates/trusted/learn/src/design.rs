//! The design matrix: a column of ones, the standardised features, and the target. A row that is not
//! used is all zeros, so it adds nothing to any sum.

use std::collections::BTreeMap;

use priviot_error::{Code, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Block, Column, Input, Rows, Term,
    block::{LANES, accumulate},
    classes::CLASSES_MAX,
    gram::{Gathering, Recast},
    kernel::{Strip, TILE_ROWS, ZEROS, add_scaled},
    moments::Moments,
    oblivious::{Mask, Mode, larger, mask, masked, opaque, reveal, select},
    processor::{vectorized, widest},
    scan::Scan,
    split::Partition,
    tile::Tile,
    triangle::Triangle,
};

pub const TERMS_MAX: usize = 2_000;
/// Joint jobs merge the levels of many owners.
const LEVELS_MAX: u32 = 1 << 24;
/// So many rows make any design large.
pub const LARGE_ROWS: f64 = 65_536.0;
/// And so does this product of the rows and the square of the columns.
pub const LARGE_WORK: f64 = 1e7;

/// One column of the matrix: `(value - mean) / deviation`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feature {
    /// No shard needs it.
    #[serde(skip)]
    pub term: Term,
    /// Of the block.
    pub column: usize,
    pub value: Value,
    pub mean: f64,
    /// One for a constant.
    pub deviation: f64,
    pub constant: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Value {
    Number,
    /// Whether a category has this level.
    Level(u32),
    /// The index of a classifier's target among these values, which are secrets.
    Class(Vec<f64>),
}

impl Feature {
    /// Reveals whether the column is constant, and whether its values are usable.
    pub fn number(column: usize, name: &str, moments: &Moments) -> Result<Self> {
        let feature = Self::standardising(column, moments);
        let Self { mean, deviation, .. } = feature;
        if !reveal((deviation >= 1e-140) & (larger(mean.abs(), deviation) <= 1e140)) {
            return Err(Code::Limit.error(
                format!("the values of {name:?} are too large or too small to fit a model"),
                "use a unit in which they lie between 1e-140 and 1e140, or leave the column out",
            ));
        }
        let term = Term { field: name.into(), level: None };
        Ok(Self { term, constant: reveal(moments.min == moments.max), ..feature })
    }

    /// With no name, and nothing revealed.
    pub fn standardising(column: usize, moments: &Moments) -> Self {
        let varies = opaque(moments.min < moments.max);
        let deviation = select(varies, (moments.squares / moments.count).sqrt(), 1.0);
        let mean = select(opaque(moments.min == moments.max), moments.min, moments.mean);
        Self { mean, deviation, ..Self::bare(column, Value::Number) }
    }

    pub fn bare_level(column: usize, level: u32) -> Self {
        Self::bare(column, Value::Level(level))
    }

    /// The target of a classifier.
    pub fn label(name: &str, classes: Vec<f64>) -> Self {
        let term = Term { field: name.into(), level: None };
        Self { term, ..Self::bare(0, Value::Class(classes)) }
    }

    /// A number as it is, or whether a category has the level of this index.
    pub fn in_file_units(columns: &[Column], column: usize, level: Option<usize>) -> Self {
        let own = &columns[column];
        let name = level.and_then(|level| own.levels().get(level).cloned());
        let value = level.map_or(Value::Number, |level| Value::Level(level as u32));
        Self { term: Term { field: own.name.clone(), level: name }, ..Self::bare(column, value) }
    }

    fn bare(column: usize, value: Value) -> Self {
        Self { term: Term::default(), column, value, mean: 0.0, deviation: 1.0, constant: false }
    }

    pub fn level(&self) -> Option<u32> {
        if let Value::Level(level) = self.value { Some(level) } else { None }
    }

    #[inline(always)]
    fn stored<'b>(&self, block: &'b Block, tile: usize) -> &'b Strip {
        &block.columns[self.column].as_chunks().0[tile]
    }

    /// The values of one tile of a block, in the file's units.
    #[inline(always)]
    pub fn raw(&self, block: &Block, tile: usize) -> Strip {
        let stored = self.stored(block, tile);
        match &self.value {
            Value::Number => *stored,
            Value::Level(level) => equal(stored, (*level).into()),
            Value::Class(classes) => {
                let mut indices = ZEROS;
                for (index, class) in classes.iter().enumerate().skip(1) {
                    add_scaled(&mut indices, index as f64, &equal(stored, *class));
                }
                indices
            }
        }
    }

    pub fn standardise(
        &self,
        block: &Block,
        tile: usize,
        used: &[Mask; TILE_ROWS],
        strip: &mut Strip,
    ) {
        let indicators;
        let raw = if let Value::Number = self.value {
            self.stored(block, tile)
        } else {
            indicators = vectorized!(self.raw(block, tile));
            &indicators
        };
        let mean = self.mean;
        let scale = 1.0 / self.deviation;
        widest!(for row in 0..TILE_ROWS {
            strip[row] = masked(used[row], (raw[row] - mean) * scale);
        });
    }
}

/// 1 where the value is that one, and else 0.
#[inline(always)]
fn equal(values: &Strip, wanted: f64) -> Strip {
    let mut truths = ZEROS;
    truths.iter_mut().zip(values).for_each(|(own, x)| *own = masked(mask(*x == wanted), 1.0));
    truths
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Design {
    pub partition: Partition,
    pub features: Vec<Feature>,
    pub target: Feature,
    /// How much a row of each class counts. Empty if all count once.
    pub class_weights: Vec<f64>,
    /// The number of training rows, which is public. No shard needs it.
    #[serde(skip)]
    pub rows: f64,
    /// Its levels are 1 or 0 and not standardised, so most of their products are zero.
    pub is_bare: bool,
    pub mode: Mode,
}

impl Design {
    /// With no weights, and of no rows yet.
    pub fn new(partition: Partition, features: Vec<Feature>, target: Feature, mode: Mode) -> Self {
        let class_weights = Vec::new();
        Self { partition, features, target, class_weights, rows: 0.0, is_bare: false, mode }
    }

    /// In the file's units, with the first column as its target. None if a term is of no other.
    /// A held-out row counts only if each category of `known` has its level.
    pub fn of_terms(
        columns: &[Column],
        terms: &[Term],
        known: &[Input],
        mut partition: Partition,
        mode: Mode,
    ) -> Option<Self> {
        let places = BTreeMap::from_iter(columns.iter().map(|own| &own.name).zip(0..).skip(1));
        let feature = |term: &Term| {
            let column = *places.get(&term.field)?;
            let levels = columns[column].levels();
            let level = |name| levels.binary_search(name).unwrap_or(levels.len());
            Some(Feature::in_file_units(columns, column, term.level.as_ref().map(level)))
        };
        for input in known {
            let column = *places.get(&input.name)?;
            let levels = columns[column].levels();
            if input.levels() != levels {
                let found = input.levels().iter().filter_map(|own| levels.binary_search(own).ok());
                partition.known_levels.push((column, found.map(|level| level as u32).collect()));
            }
        }
        let features = terms.iter().map(feature).collect::<Option<_>>()?;
        let target = columns.first().map(|_| Feature::in_file_units(columns, 0, None))?;
        Some(Self::new(partition, features, target, mode))
    }

    pub fn fits(&self, columns: usize) -> bool {
        let fits = |own: &Feature| own.column < columns && own.level() < Some(LEVELS_MAX);
        self.partition.fits(columns)
            && self.features.len() <= TERMS_MAX
            && (!self.is_bare || self.features.is_sorted_by_key(|feature| feature.column))
            && self.classes().is_none_or(|classes| (2..=CLASSES_MAX).contains(&classes.len()))
            && self.features.iter().chain([&self.target]).all(fits)
    }

    /// A classifier's values of the target.
    pub fn classes(&self) -> Option<&[f64]> {
        if let Value::Class(classes) = &self.target.value { Some(classes) } else { None }
    }

    pub fn classifies(&self) -> bool {
        self.classes().is_some()
    }

    /// The number of a model's scores of each row.
    pub fn outputs(&self) -> usize {
        self.classes().map(<[f64]>::len).filter(|classes| *classes > 2).unwrap_or(1)
    }

    /// The number of coefficients, which is also the index of the target's column.
    pub fn unknowns(&self) -> usize {
        1 + self.features.len()
    }

    /// The columns of its factor: the unknowns', and then a regression's target.
    fn factored_columns(&self) -> usize {
        self.unknowns() + usize::from(!self.classifies())
    }

    /// How many ways its sums are split. Those of a wide design are too large for many.
    pub fn lanes(&self) -> usize {
        (LANES * 500 / self.unknowns()).clamp(2, LANES)
    }

    /// The design that a scan works on, and how this one's factored columns follow from that.
    pub fn scanned(&self, is_bare: bool) -> (Self, Vec<Recast>) {
        if !is_bare {
            return (self.clone(), (0..self.factored_columns()).map(Recast::unchanged).collect());
        }
        let bare = |own: &Feature| {
            own.level().map_or(own.clone(), |level| Feature::bare_level(own.column, level))
        };
        let features = self.features.iter().map(bare).collect();
        let scanned = Self { features, is_bare, ..self.clone() };
        let columns = self.recast_from(&scanned).expect("it has the same features");
        (scanned, columns)
    }

    /// How its factored columns follow from another design's. None if that lacks one.
    pub fn recast_from(&self, other: &Self) -> Option<Vec<Recast>> {
        let key = |feature: &Feature| (feature.column, feature.level());
        let all = other.features.iter().chain([&other.target]).zip(1..);
        let places: BTreeMap<_, _> =
            all.map(|(feature, from)| (key(feature), (feature, from))).collect();
        let recast = |own: &Feature| {
            let &(early, from) = places.get(&key(own))?;
            let shift = (early.mean - own.mean) / own.deviation;
            Some(Recast { from, scale: early.deviation / own.deviation, shift })
        };
        let columns = self.features.iter().chain([&self.target]).map(recast);
        [Some(Recast::unchanged(0))]
            .into_iter()
            .chain(columns)
            .take(self.factored_columns())
            .collect()
    }

    /// One scan over the tiles of the training rows, on all cores.
    pub fn accumulate<A: Send>(
        &self,
        rows: &mut dyn Rows,
        start: impl Fn() -> A,
        add: impl Fn(&mut A, &mut Tile<'_>, (&Block, usize)) + Sync,
        merge: impl Fn(&mut A, A),
    ) -> Result<A> {
        let add_block = |(sums, tile): &mut (A, Tile<'_>), block: &Block| {
            let (used, eligible) = self.partition.roles(block);
            let visit = |number, tile: &mut Tile<'_>| add(sums, tile, (block, number));
            tile.each(block, &used.training, &eligible.training, visit);
        };
        let lanes = Vec::from_iter((0..self.lanes()).map(|_| (start(), Tile::new(self))));
        Ok(accumulate(rows, lanes, add_block, |total, lane| merge(&mut total.0, lane.0))?.0)
    }

    /// Whether QR would take long enough for cross products to be worth a try.
    pub fn is_large(&self) -> bool {
        self.rows > LARGE_ROWS || self.rows * (self.unknowns() as f64).powi(2) > LARGE_WORK
    }

    /// The error allowed in the factor. Only a linear model takes its coefficients from it.
    pub fn tolerance(&self) -> f64 {
        if self.classifies() { 1e-9 } else { 1e-12 }
    }

    /// The R of the factored columns, with `penalty` on the features.
    pub fn factor(&self, rows: &mut dyn Rows, penalty: f64) -> Result<Triangle> {
        let mut by_products = self.is_large();
        loop {
            let (design, columns) = self.scanned(by_products);
            let gathered = Factoring(design).over(rows)?;
            match gathered.finish(&columns, 1..self.unknowns(), penalty, self.tolerance()) {
                Some(factor) => return Ok(factor),
                None => by_products = false,
            }
        }
    }

    /// A bare design is gathered by products, and any other by reflections.
    pub fn gathering(&self) -> Gathering {
        Gathering::new(self.gathered_columns(), self.is_bare)
    }

    pub fn could_gather(&self, gathering: &Gathering) -> bool {
        gathering.is_like(self.gathered_columns(), self.is_bare)
    }

    fn gathered_columns(&self) -> usize {
        if self.is_bare { self.unknowns() + 1 } else { self.factored_columns() }
    }

    /// The intercept in the file's units is this combination of the standardised weights.
    pub fn intercept_combination(&self) -> Vec<f64> {
        let shifts = self.features.iter().map(|feature| -feature.mean / feature.deviation);
        [1.0].into_iter().chain(shifts).collect()
    }

    /// Standardised weights as a change of the intercept and the coefficients in the file's units.
    pub fn in_file_units(&self, weights: &[f64]) -> Vec<f64> {
        let intercept = crate::kernel::dot(&self.intercept_combination(), weights);
        self.rescaled(intercept, &weights[1..])
    }

    pub fn rescaled(&self, intercept: f64, slopes: &[f64]) -> Vec<f64> {
        let slopes = slopes.iter().zip(&self.features).map(|(slope, x)| slope / x.deviation);
        [intercept].into_iter().chain(slopes).map(|value| value * self.target.deviation).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Factoring(Design);

impl Scan for Factoring {
    const NAME: &str = "factor";
    type Sums = Gathering;

    fn fits(&self, columns: usize) -> bool {
        self.0.fits(columns)
    }

    fn could_give(&self, sums: &Gathering) -> bool {
        self.0.could_gather(sums)
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Gathering> {
        let add = |sums: &mut Gathering, tile: &mut Tile<'_>, _: (&Block, usize)| tile.gather(sums);
        self.0.accumulate(rows, || self.0.gathering(), add, Gathering::merge)
    }

    fn merge(&self, total: &mut Gathering, later: Gathering) -> Result<()> {
        total.merge(later);
        Ok(())
    }
}
